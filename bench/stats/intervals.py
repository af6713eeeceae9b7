"""Intervals and tests for scores on overlapping splits, and on a single one."""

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
MAX_BLOCKS = 100
SCORE_ROUNDING = 1e-12  # scores that are closer than this are equal

Score = Callable[[np.ndarray, np.ndarray], float]  # of the truth and a model's answers


def quantile(degrees: float, tail: float = ALPHA / 2) -> float:
    """The value of Student's t that this share lies above."""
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
        reach = quantile(degrees) * error
        return cls(value, value - reach, value + reach, float(2 * special.stdtr(degrees, -abs(value) / error)))

    def among(self, picks: float, degrees: float) -> Self:
        """Allowing for its having been picked from so many, by Bonferroni's rule."""
        wider = quantile(degrees, ALPHA / 2 / picks) / quantile(degrees)
        low, high = (self.value + wider * (end - self.value) for end in (self.low, self.high))
        return replace(self, low=low, high=high, p_value=min(self.p_value * picks, 1.0)).agreeing()

    def agreeing(self) -> Self:
        """The interval leaves out 0 just when the test rejects it. If it did not, its near end follows from p."""
        if np.isnan(self.p_value) or (self.p_value < ALPHA) == (self.low > 0 or self.high < 0):
            return self
        z = max(float(-special.ndtri(self.p_value / 2)), SCORE_ROUNDING)
        near = self.value * (1 - Z / z)
        return replace(self, low=max(near, -self.high)) if self.value > 0 else replace(self, high=min(near, -self.low))

    def within(self, lowest: float, highest: float) -> Self:
        low, high = np.clip([self.low, self.high], lowest, highest).tolist()
        return replace(self, low=low, high=high)


def corrected_mean(values: np.ndarray, n_train: float, n_test: float, weight: float = 1) -> Estimate:
    """Nadeau and Bengio's t-test. Splits of one data set overlap, so their scores vary too little.

    `weight` scales their allowance for that.
    """
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean)
    # Equal scores on a few splits show only that the spread is below what the test rows can resolve.
    variance = values.var(ddof=1) if np.ptp(values) > SCORE_ROUNDING else 1 / (count * n_test**2)
    return Estimate.by_t(mean, float(np.sqrt(variance * (1 / count + weight * n_test / n_train))), count - 1)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> Estimate:
    """The exact test on the rows where only one model is right, with Bonett and Price's interval."""
    wins, losses, n = ((first_right & ~second_right).sum(), (second_right & ~first_right).sum(), len(first_right))
    p_value = min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))
    up, down = (wins + 1) / (n + 2), (losses + 1) / (n + 2)
    reach = Z * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return Estimate((wins - losses) / n, up - down - reach, up - down + reach, p_value).agreeing()


def jackknife(statistic: Callable[[np.ndarray], float], units: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The standard error of a function of some rows, and its degrees of freedom. NaN if it needs every unit.

    `units` numbers the independent parts from 0: rows, or groups. Many are dealt into blocks, class by class.
    """
    first = np.unique(units, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(0).random(len(first)), classes[first]))
    blocks, count = (np.argsort(order) % MAX_BLOCKS)[units], min(len(first), MAX_BLOCKS)
    if count < 2:
        return np.nan, np.nan
    values = np.array([statistic(blocks != block) for block in range(count)])
    squares = (values - values.mean()) ** 2
    # Where a few blocks make most of the spread, as with a rare class, it is known only as well as from so few.
    excess = (squares.var() / squares.mean() ** 2) if squares.mean() > 0 else 0
    return float(np.sqrt((count - 1) * squares.mean())), min(count - 1, 2 * count / max(excess, 2))


def least_error(rows: float) -> float:
    """Resampling shows no spread where models agree. This is McNemar's on so many rows without a disagreement."""
    return float(np.sqrt(2) / (rows + 2))


def permuted(score: Score, true: np.ndarray, a: np.ndarray, b: np.ndarray, units: np.ndarray) -> float:
    """The p-value of a's score less b's, by swapping their labels on whole units: in every way, if these are few."""
    differ = np.flatnonzero(a != b)
    own = np.unique(units[differ], return_inverse=True)[1]
    count, random = own.max(initial=-1) + 1, np.random.default_rng(0)

    def distance(swapped: np.ndarray) -> float:
        rows, first, second = differ[swapped[own]], a.copy(), b.copy()
        first[rows], second[rows] = b[rows], a[rows]
        return abs(score(true, first) - score(true, second))

    if count <= np.log2(PERMUTATIONS):
        chance = [distance(np.array(swapped, dtype=bool)) for swapped in product([False, True], repeat=count)]
    else:
        chance = [distance(random.random(count) < 0.5 * bool(draw)) for draw in range(PERMUTATIONS)]
    return float(np.mean(np.array(chance) >= chance[0] - SCORE_ROUNDING))  # the first swaps none


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted for making all these comparisons at once. NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted


# JOINED: What a model predicted of one split's test rows, and how far its score there could be chance.

STRETCHES = 10  # of a single period


@dataclass(frozen=True)
class SplitPredictions:
    """`true` and `predicted` are what the metric's function takes. Rows that go together share a number in `units`."""

    spec: MetricSpec
    score: Score
    true: np.ndarray
    predicted: np.ndarray
    classes: np.ndarray
    units: np.ndarray

    @property
    def is_grouped(self) -> bool:
        return bool(self.units.max() + 1 < len(self.units))

    def score_on(self, rows: np.ndarray | slice = slice(None)) -> float:
        return self.score(self.true[rows], self.predicted[rows])

    @property
    def least_error(self) -> float:
        sizes = np.unique(self.classes, return_counts=True)[1]  # a row of the rarest moves a mean over classes most
        return least_error(len(sizes) * sizes.min() if self.spec.by_class else len(self.classes))

    def error(self) -> tuple[float, float]:
        """The score's standard error, and its degrees of freedom."""
        error, degrees = jackknife(self.score_on, self.units, self.classes)
        return max(error, self.least_error), degrees

    def posterior(self) -> Beta:
        """The posterior of the share of right answers. Rows that are right or wrong by groups count for less."""
        rows, share = float(len(self.true)), self.score_on()
        if self.is_grouped:
            error, _ = jackknife(self.score_on, self.units, self.classes)
            groups = self.units.max() + 1
            rows = float(np.clip(share * (1 - share) / error**2, groups, rows)) if error > 0 else groups
        return Beta(1 + share * rows, 1 + (1 - share) * rows)

    def estimate(self) -> Estimate:
        value = self.score_on()
        if not self.spec.counts_hits:
            return Estimate.by_t(value, *self.error()).within(*self.spec.limits)
        low, high = self.posterior().interval()
        return Estimate(value, min(low, value), max(high, value))

    def against(self, other: "SplitPredictions") -> tuple[Estimate, str]:
        """This score less the other's, and the name of the test."""
        if self.spec.counts_hits and not self.is_grouped:
            return mcnemar(self.predicted == self.true, other.predicted == self.true), "McNemar"
        value = self.score_on() - other.score_on()
        error, degrees = jackknife(lambda rows: self.score_on(rows) - other.score_on(rows), self.units, self.classes)
        if np.isnan(error):
            return Estimate(value), "none"
        estimate = Estimate.by_t(value, max(error, self.least_error), degrees)
        if self.spec.needs != "labels":  # two models' probabilities have different scales, and cannot be swapped
            return estimate, "jackknife"
        p_value = permuted(self.score, self.true, self.predicted, other.predicted, self.units)
        return Estimate(value, estimate.low, estimate.high, p_value).agreeing(), "permutation"


def predictions_in(run: StoredRun, cell: pd.Series, metric: str) -> SplitPredictions | None:
    """`cell` is a row of `runs`. None if the run does not hold the probabilities that the metric needs."""
    spec, facts = METRICS[metric], run.info.datasets[cell.dataset]
    classes, rows = facts.classes, _rows_of(run.predictions, cell)
    true = codes = class_codes(rows.true, classes)
    if spec.needs == "labels":
        predicted = class_codes(rows.predicted, classes)
    else:
        shares = _rows_of(run.distributions, cell)[["true_share", "predicted_share"]].to_numpy(dtype=float)
        if not len(shares) or np.isnan(shares).any():
            return None
        true_shares, predicted = shares.T.reshape(2, -1, len(classes))
        true = true_shares if spec.needs == "soft_labels" else codes
    units = np.arange(len(rows)) if rows.group.isna().any() else pd.factorize(rows.group)[0]
    if facts.split.method == "time":  # the rows are in its order, and neighbours in time err alike
        units = pd.factorize(np.arange(len(rows)) * STRETCHES // len(rows))[0]
    positive = classes.index(facts.positive) if facts.positive is not None else None
    return SplitPredictions(spec, spec.scorer(positive), true, predicted, codes, units)


def class_codes(names: pd.Series, classes: list[str]) -> np.ndarray:
    codes, seen = pd.factorize(names)
    return pd.Index(classes, dtype=TEXT).get_indexer(seen)[codes]


def _rows_of(table: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    for key in reversed(SPLIT_KEYS):  # numbers first, as they are quick to compare
        table = table[table[key] == cell[key]]
    return table
