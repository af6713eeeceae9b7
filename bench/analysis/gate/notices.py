"""Ways in which a check passes without meaning what it seems to. None fails it, so that scripts keep running."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.analysis.gate.findings import Finding
from bench.analysis.gate.scores import RECALL, Held
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.results.baseline import TIME_DECIMALS
from bench.results.columns import PHASES

NOTABLE_RECALL = 0.25


def notices(shared: pd.DataFrame, scores: list[Held], allowed: dict[str, float]) -> Iterator[Finding]:
    if _is_the_same_run(shared):
        detail = "is this very run, so the check cannot fail. Save a baseline before a change, and check a run after it"
        yield Finding("advisory", "", "", "the baseline", detail)
    for metric, tolerance in allowed.items():
        gated = [held for held in scores if held.metric == metric and np.isfinite(held.before).any()]
        if gated and not any(map(_can_fail, gated)):
            meant = f"For {tolerance:g}%, write {tolerance / 100:g}" if tolerance >= 1 else "It is not the least score"
            detail = f"can never fail, as it is how far a score may fall, and none can fall that far. {meant}"
            yield Finding("advisory", "", "", f"`{metric}: {tolerance:g}`", detail)
        if not gated and len(shared):
            detail = "is not checked, as the baseline has no such score. Save the baseline again, if this run has one"
            yield Finding("advisory", "", "", f"`{metric}: {tolerance:g}`", detail)
    lost = defaultdict(list)
    for held in scores:
        if held.metric == RECALL and RECALL not in allowed and held.means[0] >= NOTABLE_RECALL and held.means[1] == 0:
            lost[held.dataset, held.model].append(f"'{held.of_class}'")
    for place, classes in lost.items():
        detail = f"it no longer finds any {some(classes)}"
        yield Finding("advisory", *place, RECALL, detail)


def _is_the_same_run(shared: pd.DataFrame) -> bool:
    """No two runs take the same microseconds in every cell, unless `--resume` found that nothing had changed."""
    old, new = (shared[names].to_numpy(dtype=float) for names in ([f"{name}_before" for name in PHASES], PHASES))
    return len(shared) > 0 and not shared.reused.any() and np.allclose(old, new, rtol=0, atol=10**-TIME_DECIMALS)


def _can_fail(held: Held) -> bool:
    spec = METRICS.get(held.metric, METRICS["accuracy"])
    return bool(np.nanmax(np.abs(held.before - spec.limits[spec.sign < 0])) > held.tolerance)
