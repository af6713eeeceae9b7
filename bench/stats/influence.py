"""Gather the `Evidence` for a score from a run's predictions: each test row's influence on it.

A row's influence is by how much the score is higher because the row is there: for accuracy, (hit - accuracy) / n_rows.
It is the derivative of the score by the row's weight. The influences add up to 0, and their squares to the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from bench.pipeline import metrics
from bench.registry import METRICS
from bench.results.store import StoredRun
from bench.stats.intervals import Design, Evidence, Influences, Unit
from bench.utils.spelling import TEXT

BLOCKS_OF_A_PERIOD = 10  # runs of neighbouring rows, where the split is by time
MEANS_OVER_CLASSES = ("balanced_accuracy", "macro_f1", "roc_auc", "average_precision")
WITH_PRECISION = ("macro_f1", "mcc")  # where a class's first hit may be worth far more than its misses cost
SEED_BITS = 32
MIN_UNITS_OF_A_CLASS = 5  # to trust their spread

Collected = TypeVar("Collected")


@dataclass(frozen=True)
class ModelPredictions:
    """What one model predicted in some of its cells. The arrays have an entry for each row of each split."""

    classes: list[str]
    positive: str | None
    unit: Unit
    cells: pd.DataFrame  # each split's `n_train`, `n_test` and scores
    splits: np.ndarray  # positions in `cells`
    samples: np.ndarray  # a row has the same number in every split
    units: np.ndarray  # likewise, but rows that are not independent share one
    true: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None = None  # this and `soft_labels` have a column for each class
    soft_labels: np.ndarray | None = None

    @classmethod
    def of(cls, run: StoredRun, cells: pd.DataFrame) -> Self:
        """Collect the predictions of these rows of `runs`, which are of one data set and model."""
        dataset = run.info.datasets[cells.dataset.iloc[0]]
        rows, splits = _rows_of(run.predictions, cells)
        samples = pd.factorize(rows["sample"])[0]
        units = samples if rows.group.isna().any() else rows.group
        unit: Unit = "groups" if dataset.split.grouped else "rows"
        if dataset.split.method == "time":  # the rows are in its order, and neighbours in time err alike
            unit = "periods"
            places = pd.Series(splits).groupby(splits).cumcount()
            units = splits * BLOCKS_OF_A_PERIOD + places * BLOCKS_OF_A_PERIOD // np.bincount(splits)[splits]
        soft_labels = probabilities = None
        shares = _rows_of(run.distributions, cells)[0][["true_share", "predicted_share"]].to_numpy(dtype=float)
        if len(shares) and not np.isnan(shares).any():
            soft_labels, probabilities = shares.T.reshape(2, -1, len(dataset.classes))
        elif dataset.positive is not None and rows.p_positive.notna().all():
            p_positive = rows.p_positive.to_numpy(dtype=float)[:, None]
            probabilities = np.where(np.array(dataset.classes) == dataset.positive, p_positive, 1 - p_positive)
        true, predicted = class_codes(rows.true, dataset.classes), class_codes(rows.predicted, dataset.classes)
        arrays = (splits, samples, pd.factorize(units)[0], true, predicted)
        return cls(dataset.classes, dataset.positive, unit, cells, *arrays, probabilities, soft_labels)

    def evidence(self, metric: str) -> Evidence:
        """Gather the evidence for a metric, which every cell has a score for."""
        spec, by_class = METRICS[metric], metric in MEANS_OVER_CLASSES
        scores, design = self.cells[metric].to_numpy(dtype=float), self._design(by_class)
        true = self.soft_labels if spec.needs == "soft_labels" else self.true
        predicted = self.predicted if spec.needs == "labels" else self.probabilities
        if true is None or predicted is None or metric not in INFLUENCES or self._n_units < 2:
            return Evidence(scores, design)
        # The splits are pooled, as one alone may have too few rows of a class to show their spread.
        options = {"positive": self.classes.index(self.positive)} if spec.of_positive and self.positive else {}
        influence = INFLUENCES[metric](true, predicted, **options)
        n_peers = self._units_by_class[self.true] if by_class else self._n_units
        influence *= np.sqrt(n_peers / np.maximum(n_peers - 1, 1))  # Bessel's correction
        if by_class:
            influence = self._with_small_classes(influence)
        evidence = self._evidence(scores, design, influence, is_smooth=spec.needs != "labels")
        return replace(evidence, unseen=self._worth_of_first_hits(metric)) if metric in WITH_PRECISION else evidence

    def _worth_of_first_hits(self, metric: str) -> float:
        """No row shows what a hit is worth in a class that has none, so imagine that one of its samples was found."""
        classes, first_rows = np.unique(self.true, return_index=True)
        is_found = np.isin(classes, self.true[self.true == self.predicted])
        missed = first_rows[~is_found & (self._samples_by_class[classes] * self._test_share >= 1)]  # in most splits
        imagined = np.where(np.isin(self.samples, self.samples[missed]), self.true, self.predicted)
        gain = METRICS[metric].score(self.true, imagined) - METRICS[metric].score(self.true, self.predicted)
        return gain / max(len(missed), 1) ** 0.5  # they are independent

    def _with_small_classes(self, influence: np.ndarray) -> np.ndarray:
        """A few units may all fare alike by chance, so they are also set against the rows of all classes."""
        hits, n_units = self.true == self.predicted, self._units_by_class[self.true]
        n_rows = np.bincount(self.true)[self.true]
        departure = np.bincount(self.true, hits)[self.true] / n_rows - hits.mean()
        weights = 1 / (n_rows * np.count_nonzero(self._units_by_class) * np.sqrt(n_units))
        influence = influence + np.where(n_units < MIN_UNITS_OF_A_CLASS, weights * departure, 0)
        return influence * np.minimum(1, n_rows / len(self.cells))  # a class counts only in the splits that have it

    def evidence_for_recall(self, name: str) -> Evidence:
        """Gather the evidence for a class's recall. Its scores are NaN on the splits that do not test the class."""
        is_member = self.true == self.classes.index(name)
        is_found = is_member & (self.predicted == self.true)
        influence = np.zeros(len(is_member))
        influence[is_member] = _of_mean(is_found[is_member])
        scores = metrics.ratio(np.bincount(self.splits, is_found), np.bincount(self.splits, is_member))
        design = replace(self._design(by_class=False), n_rows=len(np.unique(self.samples[is_member])))
        return self._evidence(scores, design, influence)

    def _evidence(self, scores: np.ndarray, design: Design, influence: np.ndarray, is_smooth: bool = False) -> Evidence:
        """Sum the rows' influences by unit and split. The score is a mean of splits, so a small one's weigh more."""
        sizes = np.bincount(self.splits)
        tests, places = self._tests
        sums = np.bincount(places, influence * sizes.mean() / sizes[self.splits])
        by_unit = Influences(sums, *divmod(tests, len(sizes)))
        instability = by_unit.instability(assumed=design.test_share)
        if is_smooth:  # a small change of a fit flips labels in proportion, but adds only its square to a variance
            instability = np.sqrt(instability * design.test_share)
        return Evidence(scores, design, by_unit, max(instability, self._instability_of_answers))

    def _design(self, by_class: bool) -> Design:
        sizes = self._samples_by_class[self._samples_by_class > 0]
        n_rows = sizes.sum()
        if by_class:
            sizes = np.maximum(sizes, n_rows / self.cells.n_test.mean())  # a split has one row of a class, or none
            n_rows = len(sizes) / np.sqrt(np.mean(1 / sizes**2))
        return Design(self._test_share, n_rows, self.unit)

    @cached_property
    def _test_share(self) -> float:
        return float(self.cells.n_test.mean() / (self.cells.n_train + self.cells.n_test).max())

    @cached_property
    def _instability_of_answers(self) -> float:
        """How often single rows' answers change, which the scores of groups or of probabilities may hide."""
        answers = Influences(_accuracy(self.true, self.predicted), self.samples, self.splits)
        return answers.instability(assumed=self._test_share)

    @cached_property
    def _tests(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each unit of each split, and each row's position among those."""
        return np.unique(self.units * len(self.cells) + self.splits, return_inverse=True)

    @cached_property
    def _n_units(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def _units_by_class(self) -> np.ndarray:
        return self._count_by_class(self.units)

    @cached_property
    def _samples_by_class(self) -> np.ndarray:
        return self._count_by_class(self.samples)

    def _count_by_class(self, numbers: np.ndarray) -> np.ndarray:
        """Count the different numbers among each class's rows."""
        return np.bincount(pd.unique(self.true * len(numbers) + numbers) // len(numbers))


def remembered(collect: Callable[[pd.DataFrame], Collected]) -> Callable[[pd.DataFrame], Collected]:
    """Make a function of some rows of `runs` do its work only once for the same rows."""
    collected: dict[tuple[int, ...], Collected] = {}

    def remembering(cells: pd.DataFrame) -> Collected:
        if (key := tuple(cells.index)) not in collected:
            collected[key] = collect(cells)
        return collected[key]

    return remembering


def _rows_of(table: pd.DataFrame, cells: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Pick the rows that belong to these cells of one model, and give the position of each one's cell."""
    rows = table[(table.dataset == cells.dataset.iloc[0]) & (table.model == cells.model.iloc[0])]
    keys, wanted = (part.fold.to_numpy(np.int64) << SEED_BITS | part.seed.to_numpy(np.int64) for part in (rows, cells))
    positions = pd.Index(wanted).get_indexer(keys)
    return rows[positions >= 0], positions[positions >= 0]


def class_codes(names: pd.Series, classes: list[str]) -> np.ndarray:
    """Turn class names into their positions in `classes`."""
    codes, seen = pd.factorize(names)
    return pd.Index(classes, dtype=TEXT).get_indexer(seen)[codes]


def _of_mean(values: np.ndarray) -> np.ndarray:
    """Find each value's influence on the mean of them all."""
    return (values - values.mean()) / len(values)


def _accuracy(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _of_mean(true == predicted)


def _balanced_accuracy(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    hits, support, _ = metrics.class_counts(true, predicted)
    recall = metrics.ratio(hits, support)
    return ((true == predicted) - recall[true]) / support[true] / np.count_nonzero(support)


def _macro_f1(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    hits, support, n_predicted = metrics.class_counts(true, predicted)
    sizes = support + n_predicted
    costs = metrics.ratio(2 * hits, sizes**2)  # to a class's F1, of one more row in its denominator
    return (2 * (true == predicted) / sizes[true] - costs[true] - costs[predicted]) / np.count_nonzero(sizes)


def _mcc(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    _, support, n_predicted = (counts / len(true) for counts in metrics.class_counts(true, predicted))
    true_spread, predicted_spread = 1 - support @ support, 1 - n_predicted @ n_predicted
    if true_spread * predicted_spread <= 0:
        return np.zeros(len(true))
    on_covariance = (true == predicted) - n_predicted[true] - support[predicted]
    on_spreads = support[true] / true_spread + n_predicted[predicted] / predicted_spread
    return _of_mean(on_covariance / np.sqrt(true_spread * predicted_spread) + metrics.mcc(true, predicted) * on_spreads)


def _roc_auc(true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """DeLong's placements: the fraction of the other side's rows against which a row is ranked rightly."""
    codes = [1] if probabilities.shape[1] == 2 else np.unique(true).tolist()
    influence = np.zeros(len(true))
    for code in codes:
        is_positive = true == code
        positives, negatives = probabilities[is_positive, code], probabilities[~is_positive, code]
        influence[is_positive] += _of_mean(_fraction_below(positives, negatives))
        influence[~is_positive] -= _of_mean(_fraction_below(negatives, positives))
    return influence / len(codes)


def _fraction_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Find the fraction of `others` that is below each score. A tie counts half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def _average_precision(true: np.ndarray, probabilities: np.ndarray, positive: int | None = None) -> np.ndarray:
    """A positive row adds its own precision to the mean. Any row also moves that of each positive at or below it."""
    codes = [1 if positive is None else positive] if probabilities.shape[1] == 2 else np.unique(true).tolist()
    influence = np.zeros(len(true))
    for code in codes:
        scores, is_positive = probabilities[:, code], true == code
        cuts = np.sort(scores[is_positive])
        n_predicted = len(scores) - np.searchsorted(np.sort(scores), cuts)
        precision = (len(cuts) - np.searchsorted(cuts, cuts)) / n_predicted
        n_below = np.searchsorted(cuts, scores, "right")
        gains, losses = (np.cumsum(np.append(0, part / n_predicted))[n_below] for part in (1, precision))
        own = precision[n_below - 1] - precision.mean()
        influence += (is_positive * (own + gains) - losses) / len(cuts)
    return influence / len(codes)


def _log_loss(true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return _of_mean(metrics.log_losses(true, probabilities))


def _brier(true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return _of_mean(metrics.squared_errors(true, probabilities))


def _pearson(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    r = metrics.pearson(true, predicted)
    varies = np.isfinite(r) & (np.ptp(predicted, axis=0) >= metrics.CONSTANT_SPREAD)
    a, b = ((side - side.mean(axis=0)) / side.std(axis=0) for side in (true[:, varies], predicted[:, varies]))
    return _of_mean((a * b - r[varies] * (a * a + b * b) / 2).sum(axis=1)) / np.isfinite(r).sum()


# Each takes what its metric takes. A metric that is not listed is judged by the spread of its splits alone.
INFLUENCES: dict[str, Callable[..., np.ndarray]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "macro_f1": _macro_f1,
    "mcc": _mcc,
    "roc_auc": _roc_auc,
    "average_precision": _average_precision,
    "log_loss": _log_loss,
    "brier": _brier,
    "pearson": _pearson,
}
