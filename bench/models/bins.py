"""A table as levels: each category is one, and numbers are cut into bins. The table models count these levels.

A column's *marks* say how: a list of its categories, or an array of its cuts. After those levels, each column has
one for a missing value, and a last one for a category that training did not show.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import xlogy

from bench.utils.rows import as_floats, blocks, sample_rows

FEW_VALUES = 10  # a column with no more is likely to hold codes or grades, and keeps each one apart
KERNEL_WIDTH = 0.35  # in ranks, for one row; it shrinks with the fifth root of the rows
MAX_ROWS_FOR_CUTS = 20_000
LEVEL_PAIRS_AT_ONCE = 2**17
MISSING = -2  # its place among a column's levels


@dataclass(frozen=True)
class Codes:
    """A column of categories, as each row's position among them, or -1."""

    codes: np.ndarray
    categories: list[Hashable]

    def __getitem__(self, rows: slice | np.ndarray) -> "Codes":
        return Codes(self.codes[rows], self.categories)


def text_columns(X: pd.DataFrame) -> list[str]:
    """List the columns that hold text: those that are neither numbers nor categories."""
    return [name for name, dtype in X.dtypes.items() if dtype.kind not in "fiu" and dtype.name != "category"]


@dataclass(frozen=True)
class PlainColumns:
    """A table's numbers and categories outside pandas, which takes longer to hand out a column than binning it does."""

    names: list[str]  # of both, in the table's order
    numbers: np.ndarray  # (n_numeric_columns, n_rows)
    categories: dict[str, Codes]
    texts: list[str]  # the names of the columns that are left out

    @classmethod
    def of(cls, X: pd.DataFrame) -> Self:
        """Take the columns that are no text."""
        dtypes = dict(zip(X.columns.tolist(), X.dtypes.tolist(), strict=True))
        is_numeric = [dtype.kind in "fiu" for dtype in dtypes.values()]
        numbers = X.iloc[:, np.flatnonzero(is_numeric)].to_numpy(np.float64, na_value=np.nan).T
        arrays = {name: X[name].array for name, dtype in dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
        categories = {name: Codes(values.codes, values.categories.tolist()) for name, values in arrays.items()}
        texts = text_columns(X)
        return cls([name for name in dtypes if name not in texts], numbers, categories, texts)

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[1], len(self.names)

    def columns(self) -> list[np.ndarray | Codes]:
        """List the columns in the order of `names`."""
        numbers = iter(self.numbers)
        return [self.categories[name] if name in self.categories else next(numbers) for name in self.names]

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        numbers = self.numbers[:, rows] if isinstance(rows, slice) else self.numbers.take(rows, axis=1)
        return replace(self, numbers=numbers, categories={name: codes[rows] for name, codes in self.categories.items()})


Column: TypeAlias = pd.Series | np.ndarray | Codes
Table: TypeAlias = pd.DataFrame | np.ndarray | PlainColumns
Marks = list[Hashable] | np.ndarray
FindCuts = Callable[[np.ndarray, np.ndarray], np.ndarray | None]  # from values and classes; None makes categories


def mdl_cuts(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Find cuts by the MDL rule (Fayyad and Irani): split at the purest cut while the gain pays for describing it."""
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
    """Compute size times entropy for each row of class counts."""
    sizes = counts.sum(axis=1)
    return (xlogy(sizes, sizes) - xlogy(counts, counts).sum(axis=1)) / np.log(2)


def quantile_cuts(values: np.ndarray, n_bins: int, max_kept_apart: int = 1) -> np.ndarray:
    """Find cuts for equally full bins, or for a bin each if there are at most `max_kept_apart` different values.

    Cuts lie between distinct values, so a very common value gets its own bin.
    """
    ordered = np.sort(values)
    steps = (ordered[1:] > ordered[:-1]).nonzero()[0]  # the last place of each value but the largest
    if len(steps) >= max_kept_apart:
        quantiles = np.arange(1, n_bins) * (len(ordered) - 1) // n_bins
        is_cut = np.zeros(len(steps), dtype=bool)
        is_cut[steps[:-1].searchsorted(quantiles)] = True
        steps = steps[is_cut]
    return ordered[steps] / 2 + ordered[steps + 1] / 2


def default_cuts(values: np.ndarray, codes: np.ndarray, n_bins: int | None = None) -> np.ndarray:
    """Find a column's cuts: around each of a few values, else for `n_bins` equally full bins, else by the MDL rule."""
    rows = sample_rows(len(values), MAX_ROWS_FOR_CUTS)
    if n_bins or len(np.unique(values[rows])) <= FEW_VALUES:
        return quantile_cuts(values[rows], n_bins or FEW_VALUES, max_kept_apart=FEW_VALUES)
    return mdl_cuts(values[rows], codes[rows])


def is_number(column: Column) -> bool:
    """Tell whether a column holds floats or integers. Booleans do not count."""
    return not isinstance(column, Codes) and column.dtype.kind in "fiu"


def _factorized(column: Column) -> tuple[np.ndarray, list[Hashable]]:
    """Find each row's position among the distinct values (-1 if it is missing), and those values."""
    if isinstance(column, Codes):
        return column.codes, column.categories
    if not isinstance(column, np.ndarray) and isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    codes, values = pd.factorize(column)
    return codes, values.tolist()


def observed_categories(column: Column) -> list[Any]:
    """List the categories that occur in a column, in the order in which they first do."""
    codes, values = _factorized(column)
    return [values[code] for code in pd.unique(codes).tolist() if code >= 0]


def category_levels(column: Column, categories: list[Hashable]) -> np.ndarray:
    """Find each value's position in `categories`. A missing value gets the next number, an unseen one the last."""
    codes, values = _factorized(column)
    position = {category: index for index, category in enumerate(categories)}
    levels = [position.get(value, len(categories) + 1) for value in values]
    return np.array([*levels, len(categories)]).take(codes)


def _columns(X: Table) -> list[Column]:
    if isinstance(X, PlainColumns):
        return X.columns()
    return [column for _, column in X.items()] if isinstance(X, pd.DataFrame) else list(X.T)


def learn_marks(X: Table, codes: np.ndarray, find_cuts: FindCuts) -> list[Marks]:
    """Learn each column's marks: cuts where it holds numbers and `find_cuts` gives some, or else its categories."""
    marks: list[Marks] = []
    for column in _columns(X):
        cuts = None
        if is_number(column):
            values = as_floats(column)
            is_present = ~np.isnan(values)
            cuts = find_cuts(values[is_present], codes[is_present]) if is_present.any() else np.empty(0)
        marks.append(observed_categories(column) if cuts is None else cuts)
    return marks


@dataclass(frozen=True)
class Binned:
    """A binned table (n_samples, n_columns). Its `values` are the numbers as they were, and the categories' levels."""

    values: np.ndarray
    levels: np.ndarray
    categorical: np.ndarray  # for each column
    sizes: np.ndarray  # each column's number of levels

    @classmethod
    def of(cls, X: Table, marks: list[Marks]) -> Self:
        """Bin a table by the marks that `learn_marks` gave."""
        values, levels = np.empty(X.shape, order="F"), np.empty(X.shape, np.int32, order="F")
        for index, (column, column_marks) in enumerate(zip(_columns(X), marks, strict=True)):
            if isinstance(column_marks, list):
                values[:, index] = levels[:, index] = category_levels(column, column_marks)
            else:
                values[:, index] = numbers = as_floats(column)
                levels[:, index] = column_marks.searchsorted(numbers)
        levels += np.isnan(values)  # which sorts past the last cut
        categorical = np.array([isinstance(column_marks, list) for column_marks in marks], dtype=bool)
        return cls(values, levels, categorical, np.array(list(map(len, marks))) + np.where(categorical, 2, 3))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, values=self.values[rows], levels=self.levels[rows])

    def columns(self, picked: np.ndarray) -> "Binned":
        """Keep only the picked columns."""
        return Binned(self.values[:, picked], self.levels[:, picked], self.categorical[picked], self.sizes[picked])

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's levels start, in an array that has all columns' one after another."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def numbered(self) -> np.ndarray:
        """The levels as places in such an array."""
        return self.levels + self.starts

    def by_column(self, per_level: np.ndarray) -> list[np.ndarray]:
        """Split such an array into each column's part. The parts share its memory."""
        return [per_level[start : start + size] for start, size in zip(self.starts, self.sizes, strict=True)]

    def in_blocks(self, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield these columns in blocks of one kind and size, each with its levels' places (n_columns, size)."""
        kinds = 2 * self.sizes[columns] + self.categorical[columns]
        for kind in set(kinds.tolist()):
            alike, size = columns[kinds == kind], kind // 2
            for block in blocks(len(alike), LEVEL_PAIRS_AT_ONCE // size**2):
                yield alike[block], self.starts[alike[block], None] + np.arange(size)

    def varying_numbers(self) -> np.ndarray:
        """Tell for each column whether it holds numbers that are not all the same."""
        return ~self.categorical & (np.fmax.reduce(self.values) > np.fmin.reduce(self.values))

    def counts(self, codes: np.ndarray, n_classes: int) -> np.ndarray:
        """Count each level in each class (n_levels, n_classes)."""
        return level_counts(self.numbered, codes, self.sizes.sum(), n_classes)

    def blurred(self, counts: np.ndarray) -> np.ndarray:
        """Smooth the counts: each bin of numbers borrows from its neighbours, by a normal kernel on the ranks."""
        blurred = counts.copy()
        width = KERNEL_WIDTH * len(self.levels) ** -0.2
        for _, levels in self.in_blocks(np.flatnonzero(~self.categorical)):
            bins = levels[:, :MISSING]
            ranks = middle_ranks(counts[bins].sum(axis=2))
            blurred[bins] = np.exp(-0.5 * ((ranks[:, :, None] - ranks[:, None]) / width) ** 2) @ counts[bins]
        return blurred


def middle_ranks(sizes: np.ndarray) -> np.ndarray:
    """Find the rank, from 0 to 1, of the middle of each bin, given the bins' sizes (n_columns, n_bins)."""
    return (sizes.cumsum(axis=1) - sizes / 2) / sizes.sum(axis=1, keepdims=True).clip(min=1)


def level_counts(levels: np.ndarray, codes: np.ndarray, n_levels: int, n_classes: int) -> np.ndarray:
    """Count how often each level (n_samples, n_columns) occurs in each class (n_levels, n_classes)."""
    cells = (levels * np.int64(n_classes) + codes[:, None]).ravel(order="K")
    return np.bincount(cells, minlength=n_levels * n_classes).reshape(n_levels, n_classes).astype(float)
