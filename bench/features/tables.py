"""Steps on a mixed table: picking its columns, and turning it into numbers."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import Unsuitable
from bench.features.chain import Branches, Chain, Fork, Transformer, side_by_side
from bench.features.text import Counts, Terms
from bench.models.bins import category_levels, is_number, observed_categories
from bench.pandas_versions import as_strings

MOST_DENSE_LEVELS = 1000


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
        dense = sum(map(len, self.levels.values())) <= MOST_DENSE_LEVELS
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
