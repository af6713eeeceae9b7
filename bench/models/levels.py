"""Columns of numbers and category codes as levels, and the counts of those levels in each class.

Levels are numbered through all the columns, so one array holds every column's counts. The last number stands for a
value that training did not show.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import xlogy

from bench.models.threads import small_products
from bench.rows import blocks, spread_rows

Binning = Literal["mdl", "coarse", "fine"]
BINS = {"coarse": 5, "fine": 32}
FEW_VALUES = 10  # a column with no more is likely to hold codes or grades, and keeps each one apart
KERNEL_WIDTH = 0.35  # in ranks, for one row; it shrinks with the fifth root of the rows
MOST_ROWS_FOR_CUTS = 20_000
ONE_HOT_CELLS = 2**22


def mdl_cuts(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Split at the purest cut, again and again, while the gain pays for describing the cut."""
    distinct, position = np.unique(values, return_inverse=True)
    counts = level_counts(position[:, None], codes, len(distinct), codes.max() + 1)
    cuts, spans = [], [(0, len(distinct))]
    while spans:
        start, stop = spans.pop()
        if stop - start < 2:
            continue
        running = counts[start:stop].cumsum(axis=0)
        whole, left = running[-1], running[:-1]
        best = int(np.argmin(_bits(left) + _bits(whole - left)))
        parts = np.array([whole, left[best], whole - left[best]])
        bits, sizes, classes = _bits(parts), parts.sum(axis=1), (parts > 0).sum(axis=1)
        cost = np.log2(sizes[0] - 1) + np.log2(float(3 ** min(int(classes[0]), 600) - 2))
        cost -= (classes * bits / sizes) @ [1, -1, -1]
        if bits[0] - bits[1] - bits[2] > cost:
            middle = start + best + 1
            cuts.append((distinct[middle - 1] + distinct[middle]) / 2)
            spans += [(start, middle), (middle, stop)]
    return np.sort(cuts)


def _bits(counts: np.ndarray) -> np.ndarray:
    """Size times entropy of each row of class counts."""
    sizes = counts.sum(axis=1)
    return (xlogy(sizes, sizes) - xlogy(counts, counts).sum(axis=1)) / np.log(2)


def cuts_for(values: np.ndarray, codes: np.ndarray, binning: Binning) -> np.ndarray:
    """Where to cut a column of numbers, which may have NaN."""
    known = np.flatnonzero(~np.isnan(values))
    known = known[spread_rows(len(known), MOST_ROWS_FOR_CUTS)]
    ordered = np.sort(values[known])
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])  # the last place of each value but the largest
    if len(steps) >= FEW_VALUES:
        if binning == "mdl":
            return mdl_cuts(values[known], codes[known])
        marks = np.arange(1, BINS[binning]) * (len(ordered) - 1) // BINS[binning]
        steps = steps[np.unique(np.searchsorted(steps, marks).clip(max=len(steps) - 1))]
    return ordered[steps] / 2 + ordered[steps + 1] / 2


def learn_marks(X: np.ndarray, codes: np.ndarray, categorical: np.ndarray, binning: Binning) -> list[np.ndarray]:
    """For each column, its categories or its cuts."""
    return [
        np.unique(column[~np.isnan(column)]) if is_category else cuts_for(column, codes, binning)
        for column, is_category in zip(X.T, categorical, strict=True)
    ]


@dataclass(frozen=True)
class Binned:
    """Rows, and the level of each value (n_samples, n_columns)."""

    values: np.ndarray
    levels: np.ndarray
    categorical: np.ndarray
    starts: np.ndarray  # each column's first level, and then the number of levels; its last is for a missing value

    @classmethod
    def of(cls, X: np.ndarray, marks: list[np.ndarray], categorical: np.ndarray) -> Self:
        starts = np.append(0, np.cumsum([len(own) for own in marks] + np.where(categorical, 1, 2)))
        levels = np.empty(X.shape, np.int32)
        for index, (column, own) in enumerate(zip(X.T, marks, strict=True)):
            places = np.searchsorted(own, column)
            levels[:, index] = places + starts[index]
            if categorical[index]:
                levels[np.append(own, np.nan)[places] != column, index] = starts[-1]
        np.copyto(levels, starts[1:].astype(np.int32) - 1, where=np.isnan(X))
        return cls(X, levels, categorical, starts)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, values=self.values[rows], levels=self.levels[rows])

    def counts(self, codes: np.ndarray, n_classes: int) -> np.ndarray:
        """(n_levels + 1, n_classes)."""
        return level_counts(self.levels, codes, self.starts[-1] + 1, n_classes)

    def blurred(self, counts: np.ndarray) -> np.ndarray:
        """Each bin of numbers borrows from its neighbours, by a normal kernel on the ranks."""
        result, width = counts.copy(), KERNEL_WIDTH * len(self.levels) ** -0.2
        for index in np.flatnonzero(~self.categorical):
            bins = slice(self.starts[index], self.starts[index + 1] - 1)
            ranks = middle_ranks(counts[bins].sum(axis=1))
            result[bins] = np.exp(-0.5 * ((ranks[:, None] - ranks) / width) ** 2) @ counts[bins]
        return result


def middle_ranks(sizes: np.ndarray) -> np.ndarray:
    """From 0 to 1, for bins of these sizes."""
    return (sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1)


def class_shares(counts: np.ndarray, towards: np.ndarray, rows: float) -> np.ndarray:
    """Counts as shares along the second axis, drawn towards an expectation by some imaginary rows."""
    return (counts + rows * towards) / (counts.sum(axis=1, keepdims=True) + rows)


def level_counts(levels: np.ndarray, codes: np.ndarray, n_levels: int, n_classes: int) -> np.ndarray:
    """(n_levels, n_classes)."""
    cells = np.bincount((levels * np.int64(n_classes) + codes[:, None]).ravel(), minlength=n_levels * n_classes)
    return cells.reshape(n_levels, n_classes).astype(float)


@small_products()
def pair_counts(levels: np.ndarray, codes: np.ndarray, n_levels: int, n_classes: int) -> np.ndarray:
    """(n_levels, n_levels, n_classes). Each block's sums are small whole numbers, and so exact."""
    counts = np.zeros((n_classes, n_levels, n_levels))
    for code in range(n_classes):
        own = levels[codes == code]
        for block in blocks(len(own), ONE_HOT_CELLS // n_levels):
            hot = np.zeros((block.stop - block.start, n_levels), np.float32)
            np.put_along_axis(hot, own[block], 1, axis=1)
            counts[code] += hot.T @ hot
    return np.ascontiguousarray(counts.transpose(1, 2, 0))
