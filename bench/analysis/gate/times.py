"""Whether a model has become slower."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.gate.findings import Finding
from bench.results.columns import PHASES

ADVISORY_FACTOR = 1.5
# Whole runs of the same code differ by up to this factor on a shared machine, which no one run's spread shows.
RUN_TO_RUN_NOISE = 2.0


def judge_times(dataset: str, model: str, cells: pd.DataFrame, settings: dict[str, Any]) -> Iterator[Finding]:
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
        if lately <= factor * usual or lately - usual <= settings["time_floor"]:
            continue
        # Noise only ever adds time, so the run's quickest cell is held against the baseline's slower ones.
        clear = now.min() > max(factor, RUN_TO_RUN_NOISE) * np.quantile(before, 0.75)
        detail = f"{usual * 1000:.3g} ms → {lately * 1000:.3g} ms ({lately / max(usual, 1e-6):.1f}x)"
        why = obstacle or (None if clear else "within the noise")
        subject = f"{phase.removesuffix('_seconds')} time"
        yield Finding(
            "advisory" if why else "slower", dataset, model, subject, f"{detail}; {why or f'limit {factor:g}x'}"
        )
