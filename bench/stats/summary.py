"""Summarise a run over its splits: each model's mean scores, and what happens to each class."""

import re
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bench.pipeline.metrics import ratio
from bench.registry import METRICS
from bench.results.manifest import DatasetInfo
from bench.results.store import StoredRun
from bench.stats.influence import ModelPredictions, class_codes, remembered
from bench.stats.intervals import Estimate

MEANS = ["majority_accuracy", "bayes_optimal_accuracy", "n_test", "n_test_copies", "accuracy_without_copies"]
MEDIANS = ["features_seconds", "fit_seconds", "predict_seconds", "tune_seconds", "peak_mb", "model_mb"]
WORST_FIRST = ("error", "timeout", "skipped", "ok")
PER_CLASS_COLUMNS = ["dataset", "model", "class", "precision", "recall", "f1", "support"]
RELIABILITY_BINS = 10
MIN_IN_A_BIN = 20
DIGITS = re.compile("([0-9]+)")


def full_cells(runs: pd.DataFrame) -> pd.DataFrame:
    """Select the cells that have scores and used all their training rows."""
    return runs[(runs.status == "ok") & (runs.train_share == 1)]


def timed_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Select those of a model's cells that give its costs: the ones that ran alone, or else all."""
    is_alone = ~cells.contended.astype(bool)
    return cells[is_alone] if is_alone.any() else cells


def summary_table(run: StoredRun) -> pd.DataFrame:
    """Make a row for each data set and model. One with no finished cell has its status and the reason."""
    runs = run.runs
    taken = ("pearson_low", "pearson_high")  # by the interval, even if a label is named `low`
    by_label = [name for name in runs.columns if name.startswith("pearson_") and name not in (*taken, *METRICS)]
    rows = []
    for (dataset, model), cells in runs[runs.train_share == 1].groupby(["dataset", "model"], sort=False):
        done = cells[cells.status == "ok"]
        status = next(status for status in WORST_FIRST if (cells.status == status).any())
        row: dict[str, object] = {"dataset": dataset, "model": model, "status": status}
        row["message"] = next(filter(None, cells.message[cells.status == status]), "")
        row["engine"] = "+".join(filter(None, cells.engine.unique()))
        row |= {"n_splits": len(cells), "n_ok": len(done)}
        for metric, mean in _means(run, done).items():
            row |= {metric: mean.value, f"{metric}_low": mean.low, f"{metric}_high": mean.high}
        row |= done[MEANS + by_label].astype(float).mean().to_dict()
        row |= timed_cells(done)[MEDIANS].astype(float).median().to_dict()
        rows.append(row)
    return pd.DataFrame(rows)


def _means(run: StoredRun, cells: pd.DataFrame) -> dict[str, Estimate]:
    """Average each metric over those of a model's cells in which it is defined."""
    means = dict.fromkeys(METRICS, Estimate(np.nan))
    predictions = remembered(partial(ModelPredictions.of, run))
    for metric, spec in METRICS.items():
        if (is_scored := cells[metric].notna()).any():
            scored = cells if is_scored.all() else cells[is_scored]
            means[metric] = predictions(scored).evidence(metric).own_score(spec)
    return means


def natural_order(classes: list[str]) -> list[str]:
    """Sort a copy of the classes for reading: s1, s2, s10. The manifest's order numbers them and breaks ties."""

    def key(name: str) -> list[tuple[int, str] | str]:
        parts = DIGITS.split(name.casefold())
        return [(len(part.lstrip("0")), part.lstrip("0")) if place % 2 else part for place, part in enumerate(parts)]

    are_numbers = pd.to_numeric(pd.Series(classes), errors="coerce").notna().all()  # these are in order already
    return classes if are_numbers else sorted(classes, key=key)


def confusions(predictions: pd.DataFrame, dataset: str, classes: list[str]) -> dict[str, sparse.csr_array]:
    """Count each model's confusion matrix, (n_classes, n_classes), with true classes in rows, tested or not."""
    matrices, size = {}, len(classes)
    for model, rows in predictions[predictions.dataset == dataset].groupby("model", sort=False):
        cells = class_codes(rows.true, classes), class_codes(rows.predicted, classes)
        matrices[str(model)] = sparse.csr_array((np.ones(len(rows), int), cells), (size, size))
    return matrices


def per_class_table(predictions: pd.DataFrame, datasets: dict[str, DatasetInfo]) -> pd.DataFrame:
    """Tabulate each model's precision, recall and F1 for each class, pooled over the splits."""
    parts = []
    for dataset, info in datasets.items():
        classes = natural_order(info.classes)
        matrices = confusions(predictions, dataset, classes)
        for model in info.pipelines:
            matrix = matrices.get(model, sparse.csr_array((len(classes), len(classes)), dtype=int))
            correct, support, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
            scores = (ratio(correct, predicted), ratio(correct, support), ratio(2 * correct, support + predicted))
            values = (dataset, model, classes, *scores, support)
            parts.append(pd.DataFrame(dict(zip(PER_CLASS_COLUMNS, values, strict=True))))
    return pd.concat(parts, ignore_index=True)


def top_confusions(matrix: sparse.csr_array, classes: list[str], limit: int = 5) -> list[tuple[str, str, int, float]]:
    """List the commonest errors, each as true class, predicted class, count, and fraction of the true class."""
    cells, support = matrix.tocoo(), matrix.sum(axis=1)
    wrong = np.flatnonzero(cells.row != cells.col)
    worst = wrong[np.argsort(-cells.data[wrong], kind="stable")[:limit]]
    errors = zip(cells.row[worst], cells.col[worst], cells.data[worst], strict=True)
    return [(classes[true], classes[predicted], int(count), count / support[true]) for true, predicted, count in errors]


def precision_recall(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute precision and recall at each distinct threshold, from the strictest down."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true_positives = np.cumsum(is_positive[order])[last]
    return true_positives / (last + 1), true_positives / true_positives[-1]


def accuracy_at_coverage(hits: ArrayLike, confidence: ArrayLike, coverage: np.ndarray | float) -> np.ndarray:
    """Find the accuracy on each such fraction of the rows, taking the surest first. Equally sure rows count alike."""
    _, levels, sizes = np.unique(-np.asarray(confidence, dtype=float), return_inverse=True, return_counts=True)
    answered, right = (np.append(0, counts).cumsum() / len(levels) for counts in (sizes, np.bincount(levels, hits)))
    return np.interp(coverage, answered, right) / coverage


def calibration_curve(is_true: np.ndarray, probabilities: np.ndarray) -> list[tuple[float, float]]:
    """Compute a calibration curve: each tenth's mean probability and observed frequency. Small bins join the next."""
    bins = np.minimum((probabilities * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    pooled: list[np.ndarray] = []
    for sums in np.column_stack([np.bincount(bins), np.bincount(bins, probabilities), np.bincount(bins, is_true)]):
        if pooled and pooled[-1][0] < MIN_IN_A_BIN:
            sums = pooled.pop() + sums
        pooled.append(sums)
    if len(pooled) > 1 and pooled[-1][0] < MIN_IN_A_BIN:
        pooled.append(pooled.pop() + pooled.pop())
    return [(float(expected / n_rows), float(observed / n_rows)) for n_rows, expected, observed in pooled]
