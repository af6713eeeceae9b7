"""A mixed table as numbers."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bench.features.chain import Transformer, side_by_side
from bench.features.text import Counts
from bench.models.tabular import is_number, level_codes, observed_levels

MOST_DENSE_LEVELS = 1000


class Encode(Transformer):
    """A missing number becomes the training median, a category is one-hot, and text is counted.

    A missing or unseen category is all zeros.
    """

    takes = "table"
    learns = True

    def __init__(self, counts: Counts) -> None:
        self.counts = counts

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.numeric = [name for name, column in X.items() if is_number(column)]
        self.medians = X[self.numeric].median().fillna(0).to_numpy()
        self.levels: dict[str, list[Any]] = {}
        self.texts: dict[str, Counts] = {}
        for name, column in X.drop(columns=self.numeric).items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                self.levels[name] = sorted(observed_levels(column))
            else:
                self.texts[name] = copy(self.counts).fit(self._bag(column), y)
        return self

    def _bag(self, column: pd.Series) -> Any:
        return self.counts.cutter().transform(column.fillna(""))

    def transform(self, X: pd.DataFrame) -> Any:
        numbers = X[self.numeric].to_numpy(dtype=np.float64)
        parts = [np.where(np.isnan(numbers), self.medians, numbers)]
        dense = sum(map(len, self.levels.values())) <= MOST_DENSE_LEVELS
        for name, levels in self.levels.items():
            codes = level_codes(X[name], levels)
            rows = np.flatnonzero(codes >= 0).astype(np.int32)
            hot = (np.ones(len(rows)), (rows, codes[rows].astype(np.int32)))
            matrix = sparse.coo_array(hot, shape=(len(X), len(levels)))
            parts.append(matrix.toarray() if dense else matrix)
        parts += [counts.transform(self._bag(X[name])) for name, counts in self.texts.items()]
        return side_by_side(parts)

    def names(self, given: list[str] | None) -> list[str]:
        hot = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        words = [f"{name}:{term}" for name, counts in self.texts.items() for term in counts.terms]
        return [*self.numeric, *hot, *words]
