"""Steps on a mixed table: picking its columns, and turning it into numbers."""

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
from bench.features.text import Counts, Terms
from bench.models.bins import (
    MISSING,
    Binned,
    category_levels,
    default_cuts,
    is_number,
    learn_marks,
    middle_ranks,
    observed_categories,
)
from bench.utils.spelling import as_strings

MAX_DENSE_LEVELS = 1000


def text_columns(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in X.dtypes.items() if dtype.kind not in "fiu" and dtype.name != "category"]


class Columns(Transformer):
    """Some of a table's columns: those to `keep`, or all, without those to `drop`."""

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
    """A table's column of text, as documents; by default, its first."""

    takes = "table"
    gives = "text"
    column_options = ("name",)
    is_view = True

    def __init__(self, name: str | None = None) -> None:
        self.column = name

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        if not (names := text_columns(X) if self.column is None else [self.column]):
            raise Unsuitable("text_column needs a column of text; name one under the data set's `text`")
        return as_strings(X[names[0]]).fillna("").to_numpy(dtype=object)


class CutColumns(Transformer):
    """The terms of each of a table's text columns."""

    takes = "table"

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def warm_up(self) -> None:
        self.terms.warm_up()

    def transform(self, X: pd.DataFrame) -> Branches:
        return Branches(tuple(self.terms.transform(X[name].fillna("")) for name in text_columns(X)))


class Uncategorise(Transformer):
    """Categories as plain strings, as `pandas.read_csv` would give them to a user's own pipeline."""

    takes = "table"
    learns = True  # nothing, but it is too quick to be worth sharing

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        plain = X.copy(deep=False)
        for name, column in X.select_dtypes("category").items():
            plain[name] = as_strings(column)
        return plain


class Encode(Transformer):
    """A missing number becomes the training median, a category is one-hot, and text is counted.

    A missing or unseen category is all zeros.
    """

    takes = "table"
    learns = True
    reads_labels = False

    def __init__(self, counts: Counts) -> None:
        self.counts: Any = counts

    def divide(self) -> tuple[Transformer, Transformer]:
        return self._cutter(), self

    def _cutter(self) -> Fork:
        return Fork([Chain([], []), Chain(["cut text"], [CutColumns(self.counts.cutter())])])

    def _table_and_bags(self, X: pd.DataFrame | Branches) -> tuple[pd.DataFrame, dict[str, Any]]:
        table, bags = (X if isinstance(X, Branches) else self._cutter().transform(X)).parts
        return table, dict(zip(text_columns(table), bags.parts, strict=True))

    def fit(self, X: pd.DataFrame | Branches, y: np.ndarray) -> Self:
        table, bags = self._table_and_bags(X)
        self.numeric = [name for name, column in table.items() if is_number(column)]
        self.medians = table[self.numeric].median().fillna(0).to_numpy()
        categories = table.select_dtypes("category")
        self.levels = {name: sorted(observed_categories(column)) for name, column in categories.items()}
        self.texts = {name: copy(self.counts).fit(bag, y) for name, bag in bags.items()}
        return self

    def transform(self, X: pd.DataFrame | Branches) -> Any:
        table, bags = self._table_and_bags(X)
        numbers = table[self.numeric].to_numpy(dtype=np.float64)
        parts = [np.where(np.isnan(numbers), self.medians, numbers)]
        dense = sum(map(len, self.levels.values())) <= MAX_DENSE_LEVELS
        for name, levels in self.levels.items():
            codes = category_levels(table[name], levels)
            rows = np.flatnonzero(codes < len(levels)).astype(np.int32)
            hot = (np.ones(len(rows)), (rows, codes[rows].astype(np.int32)))
            matrix = sparse.coo_array(hot, shape=(len(table), len(levels)))
            parts.append(matrix.toarray() if dense else matrix)
        parts += [counts.transform(bags[name]) for name, counts in self.texts.items()]
        return side_by_side(parts)

    def names(self, given: list[str] | None) -> list[str]:
        hot = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        words = [f"{name}:{term}" for name, counts in self.texts.items() for term in counts.terms]
        return [*self.numeric, *hot, *words]


# JOINED: The `bins` step, which hands a table's levels to the table models and to `coordinates`.


class Bins(Transformer):
    """Cuts numbers into `n_bins` equally full bins, or else by the MDL rule. Text columns are left out.

    Categories stay as they are, and so do the numbers of a column that has at most ten different ones.
    """

    takes = "columns"
    gives = "bins"
    learns = True
    columns: list[str] | None = None  # of a table

    def __init__(self, n_bins: Annotated[int, Field(ge=2, le=1000)] | None = None) -> None:
        self.n_bins, self.reads_labels = n_bins, n_bins is None

    def fit(self, X: Any, y: np.ndarray) -> Self:
        if sparse.issparse(X):
            raise Unsuitable("`bins` and `coordinates` cannot take sparse features such as word counts")
        if isinstance(X, pd.DataFrame):
            self.columns = list(X.columns.drop(text_columns(X)))
            if not self.columns:
                raise Unsuitable("`bins` and `coordinates` need a column of numbers or categories")
        self.marks = learn_marks(self._picked(X), y, partial(default_cuts, n_bins=self.n_bins))
        return self

    def _picked(self, X: Any) -> Any:
        return X if self.columns is None or len(self.columns) == X.shape[1] else X[self.columns]

    def transform(self, X: Any) -> Binned:
        return Binned.of(self._picked(X), self.marks)

    def names(self, given: list[str] | None) -> list[str] | None:
        return self.columns or given


class OneHotBins(Transformer):
    """A column for each level, for a model or step that takes numbers."""

    takes = "bins"
    learns = True  # only the columns' sizes, for their names
    reads_labels = False

    def fit(self, X: Binned, y: np.ndarray) -> Self:
        self.sizes = X.sizes
        return self

    def names(self, given: list[str] | None) -> list[str]:
        columns = given or [f"x{column}" for column in range(len(self.sizes))]
        return [
            f"{name} in bin {level + 1}"
            for name, size in zip(columns, self.sizes, strict=True)
            for level in range(size)
        ]

    def transform(self, X: Binned) -> sparse.csr_array:
        n_rows, width = X.shape
        ones = (np.ones(X.levels.size), X.numbered.ravel(), np.arange(n_rows + 1) * width)
        return sparse.csr_array(ones, (n_rows, X.sizes.sum()))


# JOINED: Spaces in which to look for the neighbours of a `Binned` table's rows.

FARTHEST = 4.0  # standard deviations; an outlier beyond would have no neighbours
IMAGINARY_ROWS = 10.0  # which draw a level's class frequencies towards those of all rows
MIN_ROWS_FOR_A_LEVEL = 5
MAX_AXES_FOR_A_COLUMN = 24
MAX_COORDINATES = 10_000_000  # of all rows; past it, each column gets fewer axes


class Coordinates(Transformer):
    """Gives each of a table's numbers and categories its axes, by `kind`. Text columns are left out.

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
        sizes, smoothed = counts.sum(axis=1), X.blurred(counts) + IMAGINARY_ROWS * prior
        frequencies = smoothed / smoothed.sum(axis=1, keepdims=True)
        information = np.add.reduceat(sizes * xlogy(frequencies, frequencies / prior).sum(axis=1), X.starts).clip(min=0)
        stretch = np.sqrt(information / (information.max() or 1))
        most = int(np.clip(MAX_COORDINATES // X.levels.size, 2, MAX_AXES_FOR_A_COLUMN))

        self.standardised = np.flatnonzero(~X.categorical & (self.kind == "standard"))
        numbers = np.ma.masked_invalid(X.values[:, self.standardised])
        self.centre, self.spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
        self.spread[self.spread == 0] = np.inf
        # For each other column, a point for each of its levels.
        self.tabled, self.tables = np.setdiff1d(np.arange(X.shape[1]), self.standardised), []
        for column in self.tabled:
            own = X.starts[column] + np.arange(X.sizes[column])
            if self.kind == "standard":
                table = _one_hot(sizes[own], most)
            elif self.kind == "frequencies":
                table = _narrowed(frequencies[own], sizes[own], min(most, len(prior)))
            else:
                points = frequencies[own] / np.sqrt(prior) if X.categorical[column] else _ranks(sizes[own])
                table = stretch[column] * _unit_variance(_narrowed(points, sizes[own], most), sizes[own])
            self.tables.append(table)
        return self

    def transform(self, X: Binned) -> np.ndarray:
        numbers = np.nan_to_num((X.values[:, self.standardised] - self.centre) / self.spread)
        points = [table[X.levels[:, column]] for column, table in zip(self.tabled, self.tables, strict=True)]
        return np.hstack([numbers.clip(-FARTHEST, FARTHEST), *points])

    def names(self, given: list[str] | None) -> list[str]:
        names = given or [f"x{column}" for column in range(len(self.standardised) + len(self.tabled))]
        tables = zip(self.tabled, self.tables, strict=True)
        axes = [f"{names[column]}, axis {axis + 1}" for column, table in tables for axis in range(table.shape[1])]
        return [*(names[column] for column in self.standardised), *axes]


def _one_hot(sizes: np.ndarray, most: int) -> np.ndarray:
    """Rare levels all lie at the origin. Two levels need only one axis."""
    kept = np.argsort(-sizes, kind="stable")[:most]
    kept = kept[: max(1, (sizes[kept] >= MIN_ROWS_FOR_A_LEVEL).sum())]
    table = (np.arange(len(sizes))[:, None] == kept).astype(float)
    return (table[:, :1] - table[:, 1:]) / np.sqrt(2) if len(kept) == 2 and sizes[kept].sum() == sizes.sum() else table


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """A missing or new value lies in the middle."""
    return np.append(middle_ranks(sizes[:MISSING]), [0.5, 0.5])[:, None]


def _narrowed(points: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """On at most this many axes, the principal ones. Of two classes' frequencies, one says it all."""
    points = points - sizes @ points / sizes.sum()
    if points.shape[1] == 2:
        return points[:, 1:]
    if points.shape[1] <= most:
        return points
    return points @ np.linalg.svd(points * np.sqrt(sizes)[:, None], full_matrices=False)[2][:most].T


def _unit_variance(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return points / (np.sqrt(sizes @ (points**2).sum(axis=1) / sizes.sum()) + 1e-9)
