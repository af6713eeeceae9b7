"""Divide rows into folds: stratified ones that keep groups together, or periods that follow one another."""

import warnings
from itertools import pairwise

import numpy as np

from bench.errors import Unsuitable
from bench.utils.rows import count_groups

Fold = tuple[np.ndarray, np.ndarray]  # the training rows and the validation rows


def assign_groups(groups: np.ndarray, strata: np.ndarray, fractions: list[float], seed: int | None) -> np.ndarray:
    """Give each row a part's number. Shuffled groups go in turn to the part that most lacks their first row's class."""
    _, first, inverse, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    # Shuffled from file order, so that the result does not depend on how the groups are numbered.
    order = np.random.RandomState(seed).permutation(np.argsort(first))
    parts = range(len(fractions))
    counts_by_stratum = [[0] * len(parts) for _ in range(strata.max() + 1)]
    totals = [0] * len(parts)
    assigned = np.empty(len(first), dtype=int)
    for group, size, stratum in zip(order, sizes[order].tolist(), strata[first[order]].tolist(), strict=True):
        counts = counts_by_stratum[stratum]
        emptiest = min(parts, key=lambda part: ((counts[part] + size / 2) / fractions[part], totals[part]))
        assigned[group] = emptiest
        counts[emptiest] += size
        totals[emptiest] += size
    for part in parts:
        if not totals[part]:  # with very few groups a part may get none, so it takes one from the fullest
            assigned[order[assigned[order] == np.bincount(assigned).argmax()][-1]] = part
    return assigned[inverse]


def folds_of(parts: np.ndarray) -> list[Fold]:
    """Make a fold for each part, which validates on that part's rows and trains on all others."""
    return [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]


def shuffled_folds(strata: np.ndarray, folds: int, seed: int | None) -> list[Fold]:
    """Make the very folds that scikit-learn's shuffled `StratifiedKFold` makes."""
    from sklearn.model_selection import StratifiedKFold

    with warnings.catch_warnings():  # a small class is then missing from some folds, but each of its rows is tested
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(strata, strata))


def inner_folds(rows: np.ndarray, y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int | None) -> list[Fold]:
    """Divide the training rows into stratified folds for tuning, with groups kept together."""
    if groups is None and np.bincount(y[rows]).max() >= folds:
        return [(rows[train], rows[validation]) for train, validation in shuffled_folds(y[rows], folds, seed)]
    groups = rows if groups is None else groups[rows]
    folds = min(folds, count_groups(groups))
    if folds < 2:
        raise Unsuitable("tuning needs at least two groups of training rows")
    parts = assign_groups(groups, y[rows], [1 / folds] * folds, seed)
    return [(rows[train], rows[validation]) for train, validation in folds_of(parts)]


def forward_folds(rows: np.ndarray, times: np.ndarray, sizes: list[int]) -> list[Fold]:
    """Cut the last rows into periods of about these sizes, and pair each with all the rows before it.

    Rows of one time stay together, so ties may leave fewer periods than sizes.
    """
    rows = rows[np.argsort(times[rows], kind="stable")]
    changes = np.flatnonzero(np.diff(times[rows])) + 1
    wanted = len(rows) - np.cumsum(sizes[::-1])
    starts = sorted({int(changes[np.abs(changes - start).argmin()]) for start in wanted} if len(changes) else ())
    return [(rows[:start], rows[start:end]) for start, end in pairwise([*starts, len(rows)])]


def inner_periods(rows: np.ndarray, times: np.ndarray, groups: np.ndarray | None, folds: int) -> list[Fold]:
    """Cut the later half of the training rows into periods for tuning by time, the latest first."""
    periods = forward_folds(rows, times, [max(1, len(rows) // (2 * folds))] * folds)[::-1]
    if groups is not None:
        periods = [(train[~np.isin(groups[train], groups[validation])], validation) for train, validation in periods]
    periods = [(train, validation) for train, validation in periods if len(train)]
    if not periods:
        raise Unsuitable("tuning by time needs training rows of at least two times, and of other groups before them")
    return periods
