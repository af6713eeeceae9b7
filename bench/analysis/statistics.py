"""Intervals and tests for scores on overlapping splits, and on a single one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
RESAMPLES = 2000
ROUNDING = 1e-12  # scores that are closer than this are equal

Score = Callable[[np.ndarray, np.ndarray], float]  # of the truth and a model's answers


@dataclass(frozen=True)
class Estimate:
    """A value, its 95% interval, and the two-sided p-value for the claim that it is 0."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


def corrected_mean(values: np.ndarray, n_train: float, n_test: float) -> Estimate:
    """Nadeau and Bengio's t-test. Splits of one data set overlap, so their scores vary too little."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean)
    # Equal scores on a few splits show only that the spread is below what the test rows can resolve.
    variance = values.var(ddof=1) if np.ptp(values) > ROUNDING else 1 / (count * n_test**2)
    error = float(np.sqrt(variance * (1 / count + n_test / n_train)))
    reach = float(special.stdtrit(count - 1, 1 - ALPHA / 2)) * error
    return Estimate(mean, mean - reach, mean + reach, float(2 * special.stdtr(count - 1, -abs(mean) / error)))


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> Estimate:
    """The exact test on the rows where only one model is right, with Bonett and Price's interval."""
    wins, losses, n = ((first_right & ~second_right).sum(), (second_right & ~first_right).sum(), len(first_right))
    p_value = min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))
    up, down = (wins + 1) / (n + 2), (losses + 1) / (n + 2)
    reach = Z * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return Estimate((wins - losses) / n, max(-1, up - down - reach), min(1, up - down + reach), p_value)


def resampled(score: Score, true: np.ndarray, a: np.ndarray, b: np.ndarray, resolving_rows: int) -> Estimate:
    """A bootstrap interval for a's score less b's, and a test that swaps their answers on random rows.

    Resampling shows no spread where the models agree, so the interval is at least as wide as McNemar's would
    be on `resolving_rows` rows without a disagreement.
    """
    random, n, value = np.random.default_rng(0), len(true), score(true, a) - score(true, b)
    samples = (random.integers(n, size=n) for _ in range(RESAMPLES))
    draws = np.array([score(true[rows], a[rows]) - score(true[rows], b[rows]) for rows in samples])
    if not np.isfinite(draws).any():
        return Estimate(value)
    (low, high), least = np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2]), Z * np.sqrt(2) / (resolving_rows + 2)
    swaps = ((random.random(n) < 0.5).reshape(n, *[1] * (a.ndim - 1)) for _ in range(RESAMPLES))
    chance = np.array([score(true, np.where(swap, b, a)) - score(true, np.where(swap, a, b)) for swap in swaps])
    p_value = ((np.abs(chance) >= abs(value) - ROUNDING).sum() + 1) / (RESAMPLES + 1)
    return Estimate(value, min(low, value - least), max(high, value + least), p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted for making all these comparisons at once. NaN is no comparison."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted
