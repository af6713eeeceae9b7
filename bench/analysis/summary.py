"""One row for each data set and model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.answers import answers_in
from bench.analysis.statistics import Estimate, corrected_mean
from bench.catalogue.metrics import METRICS
from bench.results.store import StoredRun

MEANS = ["majority_accuracy", "bayes_optimal_accuracy", "n_test", "n_test_copies", "accuracy_without_copies"]
MEDIANS = ["features_seconds", "fit_seconds", "predict_seconds", "tune_seconds", "peak_mb", "model_mb"]
FEW_UNITS = 100  # in a test part
WORST_FIRST = ("error", "timeout", "skipped", "ok")


def full_cells(runs: pd.DataFrame) -> pd.DataFrame:
    """The cells that have scores and used all their training rows."""
    return runs[(runs.status == "ok") & (runs.train_share == 1)]


def best_first(run: StoredRun, dataset: str) -> list[str]:
    """The models that have a score, by the summary's means but without the work of its intervals."""
    metric, cells = run.manifest["config"]["metric"], full_cells(run.runs[run.runs.dataset == dataset])
    scores = cells[metric].dropna().groupby(cells.model, sort=False)
    means = {str(model): values.to_numpy(dtype=float).mean() for model, values in scores}
    return sorted(means, key=lambda model: -METRICS[metric].sign * means[model])


def summary_table(run: StoredRun) -> pd.DataFrame:
    """A model with no finished cell keeps its row, with its status and the reason."""
    runs = run.runs
    taken = ("pearson_low", "pearson_high")  # by the interval, even if a label is named `low`
    by_label = [name for name in runs.columns if name.startswith("pearson_") and name not in (*taken, *METRICS)]
    rows = []
    for (dataset, model), cells in runs[runs.train_share == 1].groupby(["dataset", "model"], sort=False):
        done = cells[cells.status == "ok"]
        status = next(status for status in WORST_FIRST if (cells.status == status).any())
        row: dict[str, Any] = {"dataset": dataset, "model": model, "status": status}
        row["message"] = next(filter(None, cells.message[cells.status == status]), "")
        row["engine"] = "+".join(filter(None, cells.engine.unique()))
        row |= {"n_splits": len(cells), "n_ok": len(done)}
        for metric in METRICS:
            mean = _mean(run, done, metric)
            row |= {metric: mean.value, f"{metric}_low": mean.low, f"{metric}_high": mean.high}
        row |= done[MEANS + by_label].astype(float).mean().to_dict()
        row |= {name: done[name].dropna().median() for name in MEDIANS}
        rows.append(row)
    return pd.DataFrame(rows)


def _mean(run: StoredRun, cells: pd.DataFrame, metric: str) -> Estimate:
    """On a single split, only accuracy and the run's own metric get an interval, as each takes resampling."""
    values = cells[metric].dropna().to_numpy(dtype=float)
    if not len(values):
        return Estimate(np.nan)
    is_wanted = len(values) == 1 and metric in ("accuracy", run.manifest["config"]["metric"])
    if is_wanted and (answers := answers_in(run, cells.dropna(subset=metric).iloc[0], metric)):
        return replace(answers.estimate(), value=values[0])
    return mean_over(run, cells, values, metric)[0].within(*METRICS[metric].limits)


def mean_over(run: StoredRun, cells: pd.DataFrame, values: np.ndarray, metric: str) -> tuple[Estimate, str]:
    """Of values on the splits of these cells; and the name of its test."""
    facts, n_test = run.manifest["datasets"][cells.dataset.iloc[0]], cells.n_test.mean()
    weight, test = overlap_weight(facts, metric, n_test)
    return corrected_mean(values, cells.n_train.mean(), n_test, weight), test


def overlap_weight(facts: dict[str, Any], metric: str, n_test: float) -> tuple[float, str]:
    """Both departures from 1 keep false winners under 5% in `benchmarks/false_winners.py`.

    Periods share training rows but no test rows. A few groups, or a few rows of a rare class, sway every model when
    they train and every score when they are tested, which can double the variance.
    """
    if facts["split"]["method"] == "time":
        return 0.5, "t over periods"
    rows, sizes = facts["shape"][0], facts["sizes"]
    units = min(facts["groups"] or rows, len(sizes) * min(sizes) if sizes and METRICS[metric].by_class else rows)
    is_few = units <= rows / 2 and units * n_test / rows < FEW_UNITS
    return (2, "doubly corrected t") if is_few else (1, "corrected t")
