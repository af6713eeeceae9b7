"""The scores that are held, and their judgement where the data is the baseline's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import some
from bench.gate.baseline import TIME_DECIMALS
from bench.gate.findings import Finding, FindingKind
from bench.registry import METRICS
from bench.results.manifest import StoredConfig
from bench.results.store import PHASES

DEFAULT_TOLERANCE = 0.005
DEFAULT_RECALL_TOLERANCE = 0.1  # beyond what chance explains, as a small class's recall moves in large steps
ROUNDING = 1e-9  # of the scores in a baseline file
RECALL_ROUNDING = 1e-6
RECALL = "recall"


@dataclass(frozen=True)
class Held:
    """One score of a model, on each split that both sides finished. With `of_class`, it is that class's recall."""

    dataset: str
    model: str
    cells: pd.DataFrame
    metric: str
    tolerance: float
    before: np.ndarray
    now: np.ndarray
    of_class: str | None = None
    is_latest: bool = False

    def latest(self) -> "Held":
        return replace(self, cells=self.cells[-1:], before=self.before[-1:], now=self.now[-1:], is_latest=True)

    @property
    def name(self) -> str:
        return self.metric if self.of_class is None else f"recall of '{self.of_class}'"

    @property
    def gains(self) -> np.ndarray:
        """On the splits where both have a score."""
        gains = (METRICS[self.metric].sign if self.of_class is None else 1) * (self.now - self.before)
        return gains[np.isfinite(gains)]

    @property
    def means(self) -> tuple[float, float]:
        both = np.isfinite(self.before + self.now)
        return (float(self.before[both].mean()), float(self.now[both].mean())) if both.any() else (np.nan, np.nan)

    def judged(self, noise: float | None = None) -> Finding:
        """By its mean. `noise` is how far chance may move that, beyond the tolerance."""
        share, (before, now) = self.cells.train_share.iloc[0], self.means
        subject = f"mean of {len(self.cells):,} splits" if len(self.cells) > 1 else "the split"
        place = (self.dataset, self.model, ("the latest period" if self.is_latest else subject) + share_text(share))
        if not len(self.gains):
            is_lost = self.of_class is None and np.isfinite(self.before).any()
            return Finding("regression" if is_lost else "same", *place, f"{self.name} is now undefined", self.name)
        limit = self.tolerance + (noise or 0) + (ROUNDING if self.of_class is None else RECALL_ROUNDING)
        allowance = f"tolerance {self.tolerance:g}" + ("" if noise is None else f", and {noise:.4f} for chance")
        kind, by_chance = _kind(self.gains.mean(), limit), abs(self.gains.mean()) > limit - (noise or 0)
        return Finding(kind, *place, _moved(self.name, before, now, allowance), self.name, kind == "same" and by_chance)


def tolerances(config: StoredConfig) -> dict[str, float]:
    """The configured ones. Without any for a metric, the run's own is held to the default."""
    given = {key: value for key, value in config.regression.items() if key in METRICS and value is not None}
    recall = config.regression.get(RECALL)
    return (given or {config.metric: DEFAULT_TOLERANCE}) | ({} if recall is None else {RECALL: recall})


def recall_tolerance(allowed: dict[str, float]) -> float:
    """The configured one. The default widens with a lenient tolerance for the labels, which it would overrule."""
    of_labels = [value for name, value in allowed.items() if name != RECALL and METRICS[name].needs == "labels"]
    return allowed.get(RECALL, max(DEFAULT_RECALL_TOLERANCE, 2 * max(of_labels, default=0)))


def metrics_for(cells: Any, allowed: dict[str, float]) -> dict[str, float]:
    """Accuracy stands in if the baseline has none of the gated metrics, or nothing would be checked."""
    gated = {metric: tolerance for metric, tolerance in allowed.items() if metric != RECALL}
    return (
        gated
        if any(np.any(pd.notna(cells[f"{metric}_before"])) for metric in gated)
        else {"accuracy": DEFAULT_TOLERANCE}
    )


def held_metrics(cells: pd.DataFrame, allowed: dict[str, float]) -> Iterator[Held]:
    """`cells` are one model's, at one training share."""
    for metric, tolerance in metrics_for(cells, allowed).items():
        before, now = (cells[name].to_numpy(dtype=float) for name in (f"{metric}_before", metric))
        yield Held(cells.dataset.iloc[0], cells.model.iloc[0], cells, metric, tolerance, before, now)


def held_recalls(cells: pd.DataFrame, old: list[str], new: list[str], tolerance: float) -> Iterator[Held]:
    """Of the classes that both sides have."""
    if cells.recall_before.isna().any():
        return
    before, now = (np.array(cells[name].tolist(), dtype=float).T for name in ("recall_before", RECALL))
    earlier = dict(zip(old, before, strict=True))
    for name, own in zip(new, now, strict=True):
        if name in earlier:
            yield Held(cells.dataset.iloc[0], cells.model.iloc[0], cells, RECALL, tolerance, earlier[name], own, name)


def judge_cell(cell: dict[str, Any], allowed: dict[str, float]) -> list[Finding]:
    """One that both sides finished."""
    place, changes = (cell["dataset"], cell["model"], cell_text(cell)), []
    for metric, tolerance in metrics_for(cell, allowed).items():
        before, now = cell[f"{metric}_before"], cell[metric]
        if pd.isna(now) and pd.notna(before):
            changes.append(Finding("regression", *place, f"{metric} was {before:.4f} and is now undefined", metric))
        elif (kind := _kind(METRICS[metric].sign * (now - before), tolerance + ROUNDING)) != "same":
            changes.append(Finding(kind, *place, _moved(metric, before, now, f"tolerance {tolerance:g}"), metric))
    return changes or [Finding("same", *place, "within tolerance")]


def cell_text(cell: dict[str, Any]) -> str:
    return f"seed {cell['seed']}, fold {cell['fold']}{share_text(cell['train_share'])}"


def share_text(share: float) -> str:
    return "" if share == 1 else f", share {share:g}"


def _kind(gain: float, limit: float) -> FindingKind:
    return "improvement" if gain > limit else "regression" if gain < -limit else "same"


def _moved(name: str, before: float, now: float, allowance: str) -> str:
    return f"{name} {before:.4f} → {now:.4f} ({now - before:+.4f}; {allowance})"


# JOINED: Whether a model has become slower.

ADVISORY_FACTOR = 1.5
# Whole runs of the same code differ by up to this factor on a shared machine, which no one run's spread shows.
RUN_TO_RUN_NOISE = 2.0


def judge_times(dataset: str, model: str, cells: pd.DataFrame, settings: dict[str, float | None]) -> Iterator[Finding]:
    obstacle = None if settings["time"] else "set `regression.time` to gate on it"
    if (cells.contended.astype(bool) | cells.contended_before.astype(bool)).any():
        obstacle = "not gated, as cells ran side by side"
    elif ((cells.cpu != cells.cpu_before) | (cells.threads != cells.threads_before)).any():
        obstacle = "not gated, as the CPU or the thread count differs from the baseline's"
    if obstacle and settings["time"]:
        yield Finding("advisory", dataset, model, "times", obstacle)
    factor = settings["time"] or ADVISORY_FACTOR
    for phase in PHASES:
        before, now = (cells[name].to_numpy(dtype=float) for name in (f"{phase}_before", phase))
        usual, lately = np.median(before), np.median(now)
        if lately <= factor * usual or lately - usual <= (settings["time_floor"] or 0):
            continue
        # Noise only ever adds time, so the run's quickest cell is held against the baseline's slower ones.
        clear = now.min() > max(factor, RUN_TO_RUN_NOISE) * np.quantile(before, 0.75)
        detail = f"{usual * 1000:.3g} ms → {lately * 1000:.3g} ms ({lately / max(usual, 1e-6):.1f}x)"
        why = obstacle or (None if clear else "within the noise")
        subject = f"{phase.removesuffix('_seconds')} time"
        yield Finding(
            "advisory" if why else "slower", dataset, model, subject, f"{detail}; {why or f'limit {factor:g}x'}"
        )


# JOINED: Ways in which a check passes without meaning what it seems to. None fails it, so that scripts keep running.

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
