"""Stratified parts that keep groups together, and periods that follow one another."""

from itertools import pairwise

import numpy as np

from bench.errors import Unsuitable

Fold = tuple[np.ndarray, np.ndarray]  # the rows to fit on, and those to score on


def assign_groups(groups: np.ndarray, strata: np.ndarray, shares: list[float], seed: int | None) -> np.ndarray:
    """Each row's part. Shuffled groups go, one by one, to the part that most lacks their first row's class."""
    _, first, inverse, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    # Shuffled from file order, so that the result does not depend on how the groups are numbered.
    order = np.random.RandomState(seed).permutation(np.argsort(first))
    parts = range(len(shares))
    filled, totals = [[0] * len(shares) for _ in range(strata.max() + 1)], [0] * len(shares)
    homes = np.empty(len(first), dtype=int)
    for group, size, stratum in zip(order, sizes[order].tolist(), strata[first[order]].tolist(), strict=True):
        own = filled[stratum]
        home = min(parts, key=lambda part: ((own[part] + size / 2) / shares[part], totals[part]))
        homes[group] = home
        own[home] += size
        totals[home] += size
    for part in (part for part in parts if not totals[part]):  # with very few groups, a part may get none
        homes[order[homes[order] == np.bincount(homes).argmax()][-1]] = part
    return homes[inverse]


def folds_of(parts: np.ndarray) -> list[Fold]:
    return [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]


def inner_folds(
    train: np.ndarray, y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int | None
) -> list[Fold]:
    """Stratified folds for tuning, within the training rows and with groups kept together."""
    groups = train if groups is None else groups[train]
    if (folds := min(folds, len(np.unique(groups)))) < 2:
        raise Unsuitable("tuning needs at least two groups of training rows")
    parts = assign_groups(groups, y[train], [1 / folds] * folds, seed)
    return [(train[known], train[held]) for known, held in folds_of(parts)]


def forward_folds(rows: np.ndarray, times: np.ndarray, sizes: list[int]) -> list[Fold]:
    """The last rows as periods of about these sizes, each with all the rows before it.

    Rows of one time stay together, so ties may leave fewer periods than sizes.
    """
    rows = rows[np.argsort(times[rows], kind="stable")]
    changes = np.flatnonzero(np.diff(times[rows])) + 1
    wanted = len(rows) - np.cumsum(sizes[::-1])
    starts = sorted({int(changes[np.abs(changes - start).argmin()]) for start in wanted} if len(changes) else ())
    return [(rows[:start], rows[start:end]) for start, end in pairwise([*starts, len(rows)])]


def inner_periods(train: np.ndarray, times: np.ndarray, groups: np.ndarray | None, folds: int) -> list[Fold]:
    """For tuning by time: periods of the later half of the training rows, the latest first."""
    periods = forward_folds(train, times, [max(1, len(train) // (2 * folds))] * folds)[::-1]
    if groups is not None:
        periods = [(known[~np.isin(groups[known], groups[held])], held) for known, held in periods]
    if not (periods := [(known, held) for known, held in periods if len(known)]):
        raise Unsuitable("tuning by time needs training rows of at least two times, and of other groups before them")
    return periods
