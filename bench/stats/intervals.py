"""Intervals and tests for scores: `corrected_mean` over overlapping splits, and `SplitPredictions` on a single one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from bench.bayes.beta import Beta
from bench.registry import METRICS, MetricSpec
from bench.results.store import SPLIT_KEYS, StoredRun
from bench.utils.spelling import TEXT

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
PERMUTATIONS = 2048
MAX_BLOCKS = 100  # of the jackknife
BLOCKS_OF_A_PERIOD = 10  # runs of neighbouring rows, where the split is by time
SCORE_ROUNDING = 1e-12  # scores that are closer than this are equal

Score = Callable[[np.ndarray, np.ndarray], float]  # of the true labels and a model's predictions


def t_quantile(degrees: float, tail: float = ALPHA / 2) -> float:
    """Find the value that Student's t exceeds with probability `tail`."""
    return float(-special.stdtrit(degrees, tail))


@dataclass(frozen=True)
class Estimate:
    """A value, its 95% interval, and the two-sided p-value for the claim that it is 0."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan

    @classmethod
    def by_t(cls, value: float, error: float, degrees: float) -> Self:
        """Make the t interval and test of a value with this standard error."""
        margin = t_quantile(degrees) * error
        return cls(value, value - margin, value + margin, float(2 * special.stdtr(degrees, -abs(value) / error)))

    def bonferroni(self, picks: float, degrees: float) -> Self:
        """Apply Bonferroni's correction, for an estimate that was picked from so many."""
        wider = t_quantile(degrees, ALPHA / 2 / picks) / t_quantile(degrees)
        low, high = (self.value + wider * (end - self.value) for end in (self.low, self.high))
        return replace(self, low=low, high=high, p_value=min(self.p_value * picks, 1.0)).agreeing()

    def agreeing(self) -> Self:
        """Make the interval exclude 0 just when the test rejects it, if need be by deriving its near end from p."""
        if np.isnan(self.p_value) or (self.p_value < ALPHA) == (self.low > 0 or self.high < 0):
            return self
        z = max(float(-special.ndtri(self.p_value / 2)), SCORE_ROUNDING)
        near = self.value * (1 - Z / z)
        return replace(self, low=max(near, -self.high)) if self.value > 0 else replace(self, high=min(near, -self.low))

    def clipped(self, lowest: float, highest: float) -> Self:
        """Clip the interval to the values that are possible."""
        low, high = np.clip([self.low, self.high], lowest, highest).tolist()
        return replace(self, low=low, high=high)


def corrected_mean(values: np.ndarray, n_train: float, n_test: float, weight: float = 1) -> Estimate:
    """Estimate the mean of scores, (n_splits,), by the corrected resampled t-test of Nadeau and Bengio (2003).

    Splits of one data set overlap, so their scores vary too little. `weight` scales the correction for that.
    """
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean)
    # Equal scores on a few splits show only that the spread is below what the test rows can resolve.
    variance = values.var(ddof=1) if np.ptp(values) > SCORE_ROUNDING else 1 / (count * n_test**2)
    return Estimate.by_t(mean, float(np.sqrt(variance * (1 / count + weight * n_test / n_train))), count - 1)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> Estimate:
    """Compare two models' accuracy on the same rows, by McNemar's exact test and Bonett and Price's interval."""
    n = len(first_right)
    wins, losses = (first_right & ~second_right).sum(), (second_right & ~first_right).sum()
    p_value = min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))
    up, down = (wins + 1) / (n + 2), (losses + 1) / (n + 2)
    margin = Z * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return Estimate((wins - losses) / n, up - down - margin, up - down + margin, p_value).agreeing()


def jackknife(statistic: Callable[[np.ndarray], float], units: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """Estimate the standard error of a statistic of a row mask, and its degrees of freedom. NaN if it needs every unit.

    `units`, (n_rows,), numbers the independent rows or groups from 0. Many are assigned to blocks, class by class.
    """
    first = np.unique(units, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(0).random(len(first)), classes[first]))
    blocks = (np.argsort(order) % MAX_BLOCKS)[units]
    count = min(len(first), MAX_BLOCKS)
    if count < 2:
        return np.nan, np.nan
    values = np.array([statistic(blocks != block) for block in range(count)])
    squares = (values - values.mean()) ** 2
    # Where a few blocks make most of the spread, as with a rare class, it is known only as well as from so few.
    excess = (squares.var() / squares.mean() ** 2) if squares.mean() > 0 else 0
    return float(np.sqrt((count - 1) * squares.mean())), min(count - 1, 2 * count / max(excess, 2))


def permutation_test(score: Score, true: np.ndarray, a: np.ndarray, b: np.ndarray, units: np.ndarray) -> float:
    """Find the p-value of a's score less b's, by swapping their predictions on whole units: in every way, if few."""
    differ = np.flatnonzero(a != b)
    unit_of_row = np.unique(units[differ], return_inverse=True)[1]
    n_units = unit_of_row.max(initial=-1) + 1
    random = np.random.default_rng(0)

    def gap(swapped: np.ndarray) -> float:
        rows = differ[swapped[unit_of_row]]
        first, second = a.copy(), b.copy()
        first[rows], second[rows] = b[rows], a[rows]
        return abs(score(true, first) - score(true, second))

    if n_units <= np.log2(PERMUTATIONS):
        gaps = [gap(np.array(swapped, dtype=bool)) for swapped in product([False, True], repeat=n_units)]
    else:
        gaps = [gap(random.random(n_units) < (0.5 if draw else 0)) for draw in range(PERMUTATIONS)]
    return float(np.mean(np.array(gaps) >= gaps[0] - SCORE_ROUNDING))  # the first swaps none: it is the observed gap


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for making all these comparisons at once, by the method of Holm (1979). NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted


@dataclass(frozen=True)
class SplitPredictions:
    """What a model predicted for one split's test rows, from which to tell how far its score could be chance."""

    spec: MetricSpec
    score: Score
    true: np.ndarray  # this and `predicted` are what the metric takes: (n_rows,) or (n_rows, n_classes)
    predicted: np.ndarray
    classes: np.ndarray  # (n_rows,), the true class codes
    units: np.ndarray  # (n_rows,); rows that are not independent share a number

    @property
    def is_grouped(self) -> bool:
        return bool(self.units.max() + 1 < len(self.units))

    def score_on(self, rows: np.ndarray | slice = slice(None)) -> float:
        return self.score(self.true[rows], self.predicted[rows])

    @property
    def min_error(self) -> float:
        """The floor for a standard error: McNemar's with no disagreement, where resampling would show no spread."""
        sizes = np.unique(self.classes, return_counts=True)[1]  # a row of the rarest moves a mean over classes most
        n_rows = len(sizes) * sizes.min() if self.spec.by_class else len(self.classes)
        return float(np.sqrt(2) / (n_rows + 2))

    def error(self) -> tuple[float, float]:
        """Estimate the score's standard error, and its degrees of freedom."""
        error, degrees = jackknife(self.score_on, self.units, self.classes)
        return max(error, self.min_error), degrees

    def posterior(self) -> Beta:
        """Give the posterior of the accuracy. Rows that are right or wrong by groups count for less."""
        accuracy = self.score_on()
        n_rows = float(len(self.true))
        if self.is_grouped:
            error, _ = jackknife(self.score_on, self.units, self.classes)
            n_groups = self.units.max() + 1
            n_rows = float(np.clip(accuracy * (1 - accuracy) / error**2, n_groups, n_rows)) if error > 0 else n_groups
        return Beta(1 + accuracy * n_rows, 1 + (1 - accuracy) * n_rows)

    def estimate(self) -> Estimate:
        """Give the score with its interval: the posterior's for accuracy, or else the jackknife's."""
        value = self.score_on()
        if not self.spec.is_accuracy:
            return Estimate.by_t(value, *self.error()).clipped(*self.spec.limits)
        low, high = self.posterior().interval()
        return Estimate(value, min(low, value), max(high, value))

    def against(self, other: "SplitPredictions") -> tuple[Estimate, str]:
        """Estimate this score less the other's, and name the test."""
        if self.spec.is_accuracy and not self.is_grouped:
            return mcnemar(self.predicted == self.true, other.predicted == self.true), "McNemar"
        value = self.score_on() - other.score_on()
        error, degrees = jackknife(lambda rows: self.score_on(rows) - other.score_on(rows), self.units, self.classes)
        if np.isnan(error):
            return Estimate(value), "none"
        estimate = Estimate.by_t(value, max(error, self.min_error), degrees)
        if self.spec.needs != "labels":  # two models' probabilities have different scales, and cannot be swapped
            return estimate, "jackknife"
        p_value = permutation_test(self.score, self.true, self.predicted, other.predicted, self.units)
        return Estimate(value, estimate.low, estimate.high, p_value).agreeing(), "permutation"


def predictions_in(run: StoredRun, cell: pd.Series, metric: str) -> SplitPredictions | None:
    """Collect the predictions of a row of `runs`. None if the run lacks the probabilities that the metric needs."""
    spec, dataset = METRICS[metric], run.info.datasets[cell.dataset]
    classes = dataset.classes
    rows = _rows_of(run.predictions, cell)
    true = codes = class_codes(rows.true, classes)
    if spec.needs == "labels":
        predicted = class_codes(rows.predicted, classes)
    else:
        distributions = _rows_of(run.distributions, cell)[["true_share", "predicted_share"]].to_numpy(dtype=float)
        if not len(distributions) or np.isnan(distributions).any():
            return None
        soft_labels, predicted = distributions.T.reshape(2, -1, len(classes))
        true = soft_labels if spec.needs == "soft_labels" else codes
    units = np.arange(len(rows)) if rows.group.isna().any() else pd.factorize(rows.group)[0]
    if dataset.split.method == "time":  # the rows are in its order, and neighbours in time err alike
        units = pd.factorize(np.arange(len(rows)) * BLOCKS_OF_A_PERIOD // len(rows))[0]
    positive = classes.index(dataset.positive) if dataset.positive is not None else None
    return SplitPredictions(spec, spec.scorer(positive), true, predicted, codes, units)


def class_codes(names: pd.Series, classes: list[str]) -> np.ndarray:
    """Turn class names into their positions in `classes`."""
    codes, seen = pd.factorize(names)
    return pd.Index(classes, dtype=TEXT).get_indexer(seen)[codes]


def _rows_of(table: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    for key in reversed(SPLIT_KEYS):  # numbers first, as they are quick to compare
        table = table[table[key] == cell[key]]
    return table
