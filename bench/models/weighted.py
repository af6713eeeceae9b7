"""AODE and weighted Naive Bayes, on a table as it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from bench.models.binned import BinnedNB
from bench.models.levels import Binned, learn_marks
from bench.models.paired import AveragedNB, TreeNB
from bench.models.tabular import TableNB, is_number, level_codes, observed_levels


class CodedTableNB(TableNB):
    """Cuts numbers by the MDL rule, and hands the levels to a model of them. A missing value is a level too."""

    def _model(self) -> BinnedNB:
        raise NotImplementedError

    def _fit_columns(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        self.categorical_ = np.array([not is_number(column) for _, column in X.items()])
        self.levels_ = [[] if is_number(column) else observed_levels(column) for _, column in X.items()]
        self.marks_ = learn_marks(self._values(X), codes, self.categorical_, "mdl")
        self.model_ = self._model().fit(self._binned(X), codes)
        self.class_log_prior_ = self.model_.class_log_prior_

    def _values(self, X: pd.DataFrame) -> np.ndarray:
        def values(column: pd.Series, is_category: Any, levels: list[Any]) -> np.ndarray:
            if not is_category:
                return column.astype(float).to_numpy()
            return np.where(column.isna(), np.nan, level_codes(column, levels))

        return np.column_stack(list(map(values, (column for _, column in X.items()), self.categorical_, self.levels_)))

    def _binned(self, X: pd.DataFrame) -> Binned:
        return Binned.of(self._values(X), self.marks_, self.categorical_)

    def _column_terms(self, X: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        return enumerate(np.array(list(self.model_.terms(self._binned(X)))).transpose(2, 0, 1))

    def _column_sums(self, X: pd.DataFrame) -> np.ndarray:
        return self.model_.evidence(self._binned(X)) - self.class_log_prior_


class AODE(CodedTableNB):
    """The mean of the Naive Bayes models in which all columns depend on one, each column in turn.

    A column's chances given its parent are drawn towards those without it by `alpha` imaginary rows.
    """

    def __init__(self, *, alpha: PositiveFloat = 1.0) -> None:
        self.alpha = alpha

    def _model(self) -> BinnedNB:
        return AveragedNB(alpha=self.alpha)


class WeightedNB(CodedTableNB):
    """Naive Bayes with a learned weight for each column, so that columns which repeat each other count once.

    With `tree`, each column also depends on one other, as in TAN.
    """

    def __init__(self, *, alpha: PositiveFloat = 1.0, tree: bool = False) -> None:
        self.alpha = alpha
        self.tree = tree

    def _model(self) -> BinnedNB:
        return (TreeNB if self.tree else BinnedNB)(alpha=self.alpha)
