"""Who wins: every pair of models on a data set, compared on the splits that both finished."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.answers import answers_in
from bench.analysis.statistics import ALPHA, Estimate, holm
from bench.analysis.summary import full_cells, mean_over
from bench.catalogue.metrics import METRICS
from bench.results.columns import PHASES
from bench.results.store import StoredRun

COLUMNS = ["dataset", "model_a", "model_b", "difference", "low", "high", "p_value", "verdict"]
COLUMNS += ["metric", "test", "n_splits", "p_unadjusted", "fit_ratio", "predict_ratio", "total_ratio"]
CLOCK_TICK = 1e-9  # seconds


def comparison_table(run: StoredRun) -> pd.DataFrame:
    """`difference` is a's score less b's, and the ratios are a's time over b's."""
    rows, metric, margin = [], run.manifest["config"]["metric"], run.manifest["config"]["margin"]
    for dataset, planned in run.runs.groupby("dataset", sort=False):
        scored = full_cells(planned).dropna(subset=metric).set_index(["seed", "fold"], drop=False)
        scored["total_seconds"] = scored[["tune_seconds", *PHASES]].sum(axis=1)
        cells = {model: scored[scored.model == model] for model in planned.model.unique()}
        pairs: list[dict[str, Any]] = []
        for a, b in combinations(cells, 2):
            both = cells[a].index.intersection(cells[b].index)
            first, second = cells[a].loc[both], cells[b].loc[both]
            estimate, test = _difference(run, first, second, metric)
            estimate = estimate.within(-METRICS[metric].span, METRICS[metric].span)
            pairs.append(
                {"dataset": dataset, "model_a": a, "model_b": b, "metric": metric, "test": test}
                | {"difference": estimate.value, "low": estimate.low, "high": estimate.high}
                | {"p_unadjusted": estimate.p_value, "n_splits": len(both)}
                | {f"{part}_ratio": _ratio(first, second, f"{part}_seconds") for part in ("fit", "predict", "total")}
            )
        for pair, p_value in zip(pairs, holm(np.array([pair["p_unadjusted"] for pair in pairs])), strict=True):
            pair["p_value"] = p_value
            rows.append(pair | {"verdict": verdict_of(pair, margin)})
    return pd.DataFrame(rows, columns=COLUMNS)


def _difference(run: StoredRun, first: pd.DataFrame, second: pd.DataFrame, metric: str) -> tuple[Estimate, str]:
    """Of two models' cells on the same splits; and the name of the test."""
    differences = (first[metric] - second[metric]).to_numpy(dtype=float)
    if len(differences) > 1:
        return mean_over(run, first, differences, metric)
    if not len(differences):
        return Estimate(np.nan), "none"
    a, b = (answers_in(run, cells.iloc[0], metric) for cells in (first, second))
    return a.against(b) if a and b else (Estimate(differences[0]), "none")


def _ratio(first: pd.DataFrame, second: pd.DataFrame, column: str) -> float:
    return time_ratio(first[column].median(), second[column].median()) if len(first) else np.nan


def time_ratio(first: float, second: float) -> float:
    return max(first, CLOCK_TICK) / max(second, CLOCK_TICK)


def verdict_of(pair: dict, margin: float) -> str:
    if -margin <= pair["low"] and pair["high"] <= margin:
        return "equivalent"
    if pair["p_value"] < ALPHA:
        return pair["model_a"] if METRICS[pair["metric"]].sign * pair["difference"] > 0 else pair["model_b"]
    return "undecided"
