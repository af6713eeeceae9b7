"""Naive Bayes on numeric columns cut into bins."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import xlogy

from bench.models.base import NonNegative
from bench.models.tabular import TableNB, is_number


class DiscretizedNB(TableNB):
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

    def _fit(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        self.numeric_ = [position for position, column in X.items() if is_number(column)]
        self.cuts_ = []
        for position in self.numeric_:
            values = X[position].astype(float).to_numpy()
            known = ~np.isnan(values)
            if not known.any():
                self.cuts_.append(np.empty(0))
            elif self.strategy == "mdl":
                self.cuts_.append(mdl_cuts(values[known], codes[known]))
            else:
                self.cuts_.append(quantile_cuts(values[known], self.n_bins))
        super()._fit(X, codes)

    def _categories(self, X: pd.DataFrame) -> pd.DataFrame:
        columns = dict(X.items())
        for position, cuts in zip(self.numeric_, self.cuts_, strict=True):
            values = X[position].astype(float)
            columns[position] = pd.Series(np.searchsorted(cuts, values), X.index).where(values.notna())
        return pd.DataFrame(columns)


def quantile_cuts(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Cuts between distinct values, so that a value which fills several quantiles gets a bin of its own."""
    distinct = np.unique(values)
    marks = np.searchsorted(distinct, np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower"))
    below = np.unique(np.minimum(marks, len(distinct) - 2)) if len(distinct) > 1 else marks[:0]
    return (distinct[below] + distinct[below + 1]) / 2


def mdl_cuts(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Split at the purest cut, again and again, while the gain pays for describing the cut."""
    distinct, position = np.unique(values, return_inverse=True)
    counts = np.zeros((len(distinct), codes.max() + 1))
    np.add.at(counts, (position, codes), 1)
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
