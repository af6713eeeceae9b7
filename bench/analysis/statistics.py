"""Intervals and tests for scores on overlapping splits, and on a single one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy import special

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
PERMUTATIONS = 2048
MOST_BLOCKS = 100
ROUNDING = 1e-12  # scores that are closer than this are equal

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
        z = max(float(-special.ndtri(self.p_value / 2)), ROUNDING)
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
    variance = values.var(ddof=1) if np.ptp(values) > ROUNDING else 1 / (count * n_test**2)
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
    blocks, count = (np.argsort(order) % MOST_BLOCKS)[units], min(len(first), MOST_BLOCKS)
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
    return float(np.mean(np.array(chance) >= chance[0] - ROUNDING))  # the first swaps none


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted for making all these comparisons at once. NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted
