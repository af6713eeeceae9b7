"""A table as one matrix of numbers and category codes, with NaN where a value is missing; and that matrix in bins."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from bench.features.chain import Transformer
from bench.models.levels import Binned, Binning, learn_marks


class Codes(Transformer):
    """A code is a category's place in the schema. Later steps only ask whether two codes are equal."""

    takes = "table"
    is_view = True

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(X), len(self.columns)))
        for index, column in enumerate(X[name] for name in self.columns):
            is_category = column.dtype == "category"
            matrix[:, index] = column.cat.codes.where(column.notna()) if is_category else column
        return matrix

    def names(self, given: list[str] | None) -> list[str]:
        return self.columns


class TextColumn(Transformer):
    """One column of a table, as documents."""

    takes = "table"
    is_view = True

    def __init__(self, column: str) -> None:
        self.column = column

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return X[self.column].fillna("").to_numpy(dtype=object)


class Bins(Transformer):
    """Numbers are cut by the MDL rule, or into five (`coarse`) or 32 (`fine`) equally full bins."""

    learns = True

    def __init__(self, categorical: Sequence[bool], binning: Binning) -> None:
        self.categorical, self.binning = np.array(categorical), binning

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.marks = learn_marks(np.asarray(X, dtype=float), y, self.categorical, self.binning)
        return self

    def transform(self, X: np.ndarray) -> Binned:
        return Binned.of(np.asarray(X, dtype=float), self.marks, self.categorical)

    def names(self, given: list[str] | None) -> list[str] | None:
        return given
