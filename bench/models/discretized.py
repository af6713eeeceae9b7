"""Naive Bayes on numeric columns cut into bins."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from bench.models.base import NonNegative
from bench.models.levels import mdl_cuts
from bench.models.tabular import TableNB, is_number


class CuttingNB(TableNB):
    """Cuts columns of numbers into bins, which then count as categories."""

    numeric_: Sequence[int] = ()
    cuts_: Sequence[np.ndarray] = ()

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
        """From the values that are not missing. None leaves the column as it is."""
        raise NotImplementedError

    def _fit_columns(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        found = {}
        for position, column in X.items():
            if is_number(column):
                values = column.astype(float).to_numpy()
                if (cuts := self._cuts(values[~np.isnan(values)], codes[~np.isnan(values)])) is not None:
                    found[position] = cuts
        self.numeric_, self.cuts_ = list(found), list(found.values())
        super()._fit_columns(X, codes)

    def _categories(self, X: pd.DataFrame) -> dict[int, pd.Series]:
        columns = dict(X.items())
        for position, cuts in zip(self.numeric_, self.cuts_, strict=True):
            values = columns[position].astype(float).to_numpy()
            bins = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
            columns[position] = pd.Series(pd.Categorical.from_codes(bins, pd.RangeIndex(len(cuts) + 1), validate=False))
        return columns


class DiscretizedNB(CuttingNB):
    """Categorical NB after binning each numeric column on the training rows.

    `strategy="quantile"` makes up to `n_bins` equally full bins. `"mdl"` lets the labels place the cuts
    and choose their number (Fayyad and Irani's minimum description length rule).
    """

    def __init__(
        self,
        *,
        strategy: Literal["quantile", "mdl"] = "quantile",
        n_bins: Annotated[int, Field(ge=2, le=10_000)] = 10,
        alpha: NonNegative = 1.0,
    ) -> None:
        self.strategy = strategy
        self.n_bins = n_bins
        self.alpha = alpha

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if not len(values):
            return values
        return mdl_cuts(values, codes) if self.strategy == "mdl" else quantile_cuts(values, self.n_bins)


def quantile_cuts(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Cuts between distinct values, so that a value which fills several quantiles gets a bin of its own."""
    distinct = np.unique(values)
    marks = np.searchsorted(distinct, np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower"))
    below = np.unique(np.minimum(marks, len(distinct) - 2)) if len(distinct) > 1 else marks[:0]
    return (distinct[below] + distinct[below + 1]) / 2
