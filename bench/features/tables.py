"""Steps on a mixed table: picking its columns, encoding it as numbers, binning it, and giving it axes for KNN."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.features.chain import Branches, Chain, Fork, Transformer, side_by_side
from bench.features.numeric import centre_and_spread
from bench.features.text import Counts, Terms
from bench.models.bins import (
    MISSING,
    Binned,
    PlainColumns,
    category_levels,
    default_cuts,
    learn_marks,
    middle_ranks,
    observed_categories,
    text_columns,
)
from bench.utils.rows import Features, Matrix, Samples, blocks
from bench.utils.spelling import as_strings

MAX_DENSE_LEVELS = 1000
MAX_DEVIATIONS = 4.0  # standard deviations; an outlier beyond would have no neighbours
SMOOTHING_ROWS = 10.0  # a pseudo-count, which draws a level's class frequencies towards those of all rows
MIN_ROWS_FOR_A_LEVEL = 5
MAX_AXES_FOR_A_COLUMN = 24
ROWS_AT_ONCE = 8192
MAX_COORDINATES = 10_000_000  # of all rows; past it, each column gets fewer axes


class Columns(Transformer):
    """Pick some of a table's columns: those to `keep`, or all, without those to `drop`."""

    takes = gives = "table"
    column_options = ("keep", "drop")
    is_view = True

    def __init__(self, keep: list[str] | None = None, drop: list[str] | None = None) -> None:
        self.keep, self.drop = keep or [], drop or []

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X[self.names(list(X.columns))]

    def names(self, given: list[str] | None) -> list[str]:
        return [name for name in dict.fromkeys(self.keep or given or ()) if name not in self.drop]


class TextColumn(Transformer):
    """Take one of a table's text columns as the documents; by default, its first."""

    takes = "table"
    gives = "text"
    column_options = ("name",)
    is_view = True

    def __init__(self, name: str | None = None) -> None:
        self.column = name

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        names = text_columns(X) if self.column is None else [self.column]
        if not names:
            raise Unsuitable("text_column needs a column of text; name one under the data set's `text`")
        return as_strings(X[names[0]]).fillna("").to_numpy(dtype=object)


class CutColumns(Transformer):
    """Cut each of a table's text columns into terms."""

    takes = "table"

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def warm_up(self) -> None:
        self.terms.warm_up()

    def transform(self, X: pd.DataFrame) -> Branches:
        return Branches(tuple(self.terms.transform(X[name].fillna("")) for name in text_columns(X)))


class Uncategorise(Transformer):
    """Turn categories into plain strings, as `pandas.read_csv` would give them to a user's own pipeline."""

    takes = "table"
    learns = True  # nothing, but it is too quick to be worth sharing

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        plain = X.copy(deep=False)
        for name, column in X.select_dtypes("category").items():
            plain[name] = as_strings(column)
        return plain


class Unpack(Transformer):
    """Take a table's numbers and categories out of pandas, once for all splits. Other data passes through."""

    is_view = True

    def transform(self, X: Samples | PlainColumns) -> Features:
        return PlainColumns.of(X) if isinstance(X, pd.DataFrame) else X


class Encode(Transformer):
    """Turn a table into numbers: categories are one-hot, and text is counted.

    A missing number becomes the training median. A missing or unseen category is all zeros.
    """

    takes = "table"
    learns = True
    reads_labels = False

    def __init__(self, counts: Counts) -> None:
        self.counts: Any = counts  # `EncodeEmbedded` puts a stand-in here

    def divide(self) -> tuple[Transformer, Transformer]:
        return self._cutter(), self

    def _cutter(self) -> Fork:
        return Fork([Chain(["unpack"], [Unpack()]), Chain(["cut text"], [CutColumns(self.counts.tokenizer())])])

    def _table_and_bags(self, X: pd.DataFrame | Branches) -> tuple[PlainColumns, dict[str, Features]]:
        table, bags = (X if isinstance(X, Branches) else self._cutter().transform(X)).parts
        return table, dict(zip(table.texts, bags.parts, strict=True))

    def fit(self, X: pd.DataFrame | Branches, y: np.ndarray) -> Self:
        table, bags = self._table_and_bags(X)
        self.numeric = [name for name in table.names if name not in table.categories]
        self.medians = np.median(table.numbers, axis=1)
        for column in np.flatnonzero(np.isnan(self.medians)):
            present = table.numbers[column][~np.isnan(table.numbers[column])]
            self.medians[column] = np.median(present) if len(present) else 0
        self.levels = {name: sorted(observed_categories(codes)) for name, codes in table.categories.items()}
        self.texts = {name: copy(self.counts).fit(bag, y) for name, bag in bags.items()}
        return self

    def transform(self, X: pd.DataFrame | Branches) -> Matrix:
        table, bags = self._table_and_bags(X)
        parts = [np.where(np.isnan(table.numbers.T), self.medians, table.numbers.T)]
        is_dense = sum(map(len, self.levels.values())) <= MAX_DENSE_LEVELS
        for name, levels in self.levels.items():
            codes = category_levels(table.categories[name], levels)
            if is_dense:
                parts.append(codes[:, None] == np.arange(len(levels)))
            else:
                rows = np.flatnonzero(codes < len(levels)).astype(np.int32)
                ones = (np.ones(len(rows)), (rows, codes[rows].astype(np.int32)))
                parts.append(sparse.coo_array(ones, shape=(len(codes), len(levels))))
        parts += [counts.transform(bags[name]) for name, counts in self.texts.items()]
        return side_by_side(parts)

    def names(self, given: list[str] | None) -> list[str]:
        one_hot = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        words = [f"{name}:{term}" for name, counts in self.texts.items() for term in counts.terms]
        return [*self.numeric, *one_hot, *words]


class Bins(Transformer):
    """Cut numbers into `n_bins` equally full bins, or else by the MDL rule. Text columns are left out.

    Categories stay as they are, and so do the numbers of a column that has at most ten different ones.
    """

    takes = "columns"
    gives = "bins"
    learns = True
    columns: list[str] | None = None  # of a table

    def __init__(self, n_bins: Annotated[int, Field(ge=2, le=1000)] | None = None) -> None:
        self.n_bins, self.reads_labels = n_bins, n_bins is None

    def divide(self) -> tuple[Transformer, Transformer]:
        return Unpack(), self

    def fit(self, X: Samples | PlainColumns, y: np.ndarray) -> Self:
        if sparse.issparse(X):
            raise Unsuitable("`bins` and `coordinates` cannot take sparse features such as word counts")
        X = Unpack().transform(X)
        if isinstance(X, PlainColumns):
            self.columns = X.names
            if not self.columns:
                raise Unsuitable("`bins` and `coordinates` need a column of numbers or categories")
        self.marks = learn_marks(X, y, partial(default_cuts, n_bins=self.n_bins))
        return self

    def transform(self, X: Samples | PlainColumns) -> Binned:
        return Binned.of(Unpack().transform(X), self.marks)

    def names(self, given: list[str] | None) -> list[str] | None:
        return self.columns or given


class OneHotBins(Transformer):
    """Give each bin a column of its own, for a model or step that takes numbers."""

    takes = "bins"
    learns = True  # only the columns' sizes, for their names
    reads_labels = False

    def fit(self, X: Binned, y: np.ndarray) -> Self:
        self.sizes = X.sizes
        return self

    def names(self, given: list[str] | None) -> list[str]:
        columns = given or [f"x{column}" for column in range(len(self.sizes))]
        sizes = zip(columns, self.sizes, strict=True)
        return [f"{name} in bin {level + 1}" for name, size in sizes for level in range(size)]

    def transform(self, X: Binned) -> sparse.csr_array:
        n_rows, width = X.shape
        ones = (np.ones(X.levels.size), X.numbered.ravel(), np.arange(n_rows + 1) * width)
        return sparse.csr_array(ones, (n_rows, X.sizes.sum()))


class Coordinates(Transformer):
    """Place a table's rows in a space for KNN, in the way that `kind` names. Text columns are left out.

    standard: numbers standardised, and categories one-hot.
    informed: numbers as ranks and categories as class frequencies, each stretched by its mutual information.
    frequencies: every value as the class frequencies among the rows like it (the value difference metric).
    """

    takes = "bins"
    learns = True

    def __init__(self, kind: Literal["standard", "informed", "frequencies"] = "standard") -> None:
        self.kind, self.reads_labels = kind, kind != "standard"

    def fit(self, X: Binned, y: np.ndarray) -> Self:
        codes = np.unique(y, return_inverse=True)[1]
        prior = np.bincount(codes) / len(codes)
        counts = X.counts(codes, len(prior))
        sizes = counts.sum(axis=1)
        smoothed = X.blurred(counts) + SMOOTHING_ROWS * prior
        frequencies = smoothed / smoothed.sum(axis=1, keepdims=True)
        information = np.add.reduceat(sizes * xlogy(frequencies, frequencies / prior).sum(axis=1), X.starts).clip(min=0)
        stretch = np.sqrt(information / (information.max() or 1))
        max_axes = int(np.clip(MAX_COORDINATES // X.levels.size, 2, MAX_AXES_FOR_A_COLUMN))

        self.standardised = np.flatnonzero(~X.categorical & (self.kind == "standard"))
        self.centre, self.spread = centre_and_spread(X.values[:, self.standardised])
        self.spread[self.spread == 0] = np.inf
        # For each other column, a point for each of its levels.
        self.tabled = np.setdiff1d(np.arange(X.shape[1]), self.standardised)
        tables: dict[int, np.ndarray] = {}
        for columns, levels in X.in_blocks(self.tabled):
            rows = sizes[levels]
            if self.kind == "standard":
                block: Iterable[np.ndarray] = (_one_hot(of_column, max_axes) for of_column in rows)
            elif self.kind == "frequencies":
                block = _reduce_axes(frequencies[levels], rows, min(max_axes, len(prior)))
            else:
                points = frequencies[levels] / np.sqrt(prior) if X.categorical[columns[0]] else _ranks(rows)
                block = stretch[columns, None, None] * _unit_variance(_reduce_axes(points, rows, max_axes), rows)
            tables.update(zip(columns.tolist(), block, strict=True))
        self.tables = [tables[column] for column in self.tabled.tolist()]
        return self

    def transform(self, X: Binned) -> np.ndarray:
        output = np.empty((X.shape[0], len(self.standardised) + sum(table.shape[1] for table in self.tables)))
        for rows in blocks(len(output), ROWS_AT_ONCE):
            numbers = np.nan_to_num((X.values[rows, self.standardised] - self.centre) / self.spread)
            points = [table[X.levels[rows, column]] for column, table in zip(self.tabled, self.tables, strict=True)]
            np.concatenate([numbers.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), *points], axis=1, out=output[rows])
        return output

    def names(self, given: list[str] | None) -> list[str]:
        names = given or [f"x{column}" for column in range(len(self.standardised) + len(self.tabled))]
        tables = zip(self.tabled, self.tables, strict=True)
        axes = [f"{names[column]}, axis {axis + 1}" for column, table in tables for axis in range(table.shape[1])]
        return [*(names[column] for column in self.standardised), *axes]


def _one_hot(sizes: np.ndarray, max_axes: int) -> np.ndarray:
    """Give each common level an axis, as (n_levels, n_axes). Rare levels lie at the origin; two share one axis."""
    kept = np.argsort(-sizes, kind="stable")[:max_axes]
    kept = kept[: max(1, (sizes[kept] >= MIN_ROWS_FOR_A_LEVEL).sum())]
    table = (np.arange(len(sizes))[:, None] == kept).astype(float)
    is_binary = len(kept) == 2 and sizes[kept].sum() == sizes.sum()
    return (table[:, :1] - table[:, 1:]) / np.sqrt(2) if is_binary else table


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """Place each bin at its middle rank, as (n_columns, n_levels, 1). A missing or new value lies at 0.5."""
    return np.hstack([middle_ranks(sizes[:, :MISSING]), np.full((len(sizes), 2), 0.5)])[:, :, None]


def _reduce_axes(points: np.ndarray, sizes: np.ndarray, max_axes: int) -> np.ndarray:
    """Centre each column's points (n_columns, n_levels, n_axes), and keep at most `max_axes` principal axes."""
    points = points - _mean_over_rows(points, sizes)
    if points.shape[2] == 2:  # of two classes' frequencies, one is enough
        return points[:, :, 1:]
    if points.shape[2] <= max_axes:
        return points
    axes = np.linalg.svd(points * np.sqrt(sizes)[:, :, None], full_matrices=False)[2][:, :max_axes]
    return points @ axes.swapaxes(1, 2)


def _unit_variance(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return points / (np.sqrt(_mean_over_rows((points**2).sum(axis=2, keepdims=True), sizes)) + 1e-9)


def _mean_over_rows(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Average each column's points, counting each as often as its level occurs."""
    return sizes[:, None] @ points / sizes.sum(axis=1)[:, None, None]
