"""One row for each data set and model, and the models' mean ranks."""

from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.statistics import corrected_mean
from bench.bayes.beta import Beta
from bench.catalogue.metrics import METRICS

MEANS = ["majority_accuracy", "bayes_optimal_accuracy", "n_test", "n_test_copies", "accuracy_without_copies"]
MEDIANS = ["features_seconds", "fit_seconds", "predict_seconds", "tune_seconds", "peak_mb", "model_mb"]
WORST_FIRST = ("error", "timeout", "skipped", "ok")


def full_cells(runs: pd.DataFrame) -> pd.DataFrame:
    """The cells that have scores and used all their training rows."""
    return runs[(runs.status == "ok") & (runs.train_share == 1)]


def summary_table(runs: pd.DataFrame) -> pd.DataFrame:
    """A model with no finished cell keeps its row, with its status and the reason."""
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
            row |= dict(zip((metric, f"{metric}_low", f"{metric}_high"), _interval(done, metric), strict=True))
        row |= done[MEANS + by_label].astype(float).mean().to_dict()
        row |= {name: done[name].dropna().median() for name in MEDIANS}
        rows.append(row)
    return pd.DataFrame(rows)


def _interval(cells: pd.DataFrame, metric: str) -> tuple[float, float, float]:
    values = cells[metric].dropna().to_numpy(dtype=float)
    if not len(values):
        return np.nan, np.nan, np.nan
    if len(values) == 1 and METRICS[metric].counts_hits:
        n = int(cells.n_test.iloc[0])
        right = round(values[0] * n)
        low, high = Beta(1, 1).updated(right, n - right).interval()
        return values[0], min(low, values[0]), max(high, values[0])
    mean = corrected_mean(values, cells.n_train.mean(), cells.n_test.mean())
    low, high = np.clip([mean.low, mean.high], *METRICS[metric].limits)
    return mean.value, low, high


def rank_table(summary: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Ranks are comparable only where every ranked model has a score, so other data sets are left out."""
    models = summary.model.unique()
    scores = summary.pivot(index="dataset", columns="model", values=metric)[models]
    scores = scores.dropna(axis=1, how="all").dropna()
    ranks = (-METRICS[metric].sign * scores.round(12)).rank(axis=1).mean().reindex(models)
    table = pd.DataFrame(
        {"model": models, "mean_rank": ranks.to_numpy(), "n_datasets": ranks.notna().to_numpy() * len(scores)}
    )
    return table.sort_values("mean_rank", kind="stable", ignore_index=True)
