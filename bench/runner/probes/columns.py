"""Columns of numbers and categories in one form, and how strongly each is linked to the class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.data.dataset import Dataset
from bench.features.bins import Bins
from bench.features.tables import text_columns
from bench.models.bins import Binned
from bench.rows import take

MOST_COLUMNS = 2000
MOST_ROWS = 3000
MOST_VALUES = 1_000_000
LEAST_LEVEL_SHARE = 0.05  # a rarer category gets no axis, as two such may coincide by chance
TINY = 1e-12


@dataclass(frozen=True)
class Columns:
    """Some rows of them. No label has a part in the bins or the axes."""

    names: list[str]
    binned: Binned

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Numbers by their ranks on a normal scale, and categories one-hot; and the column that each axis is of."""
        values, categorical = self.binned.values, self.binned.categorical
        numbers = pd.DataFrame(values[:, ~categorical])
        parts = [np.nan_to_num(special.ndtri((numbers.rank() / (numbers.count() + 1)).to_numpy(dtype=float)))]
        owners = list(np.flatnonzero(~categorical))
        for column in np.flatnonzero(categorical):
            levels, sizes = np.unique(own := self.binned.levels[:, column], return_counts=True)
            parts.append(own[:, None] == levels[sizes >= LEAST_LEVEL_SHARE * len(own)])
            owners += [column] * parts[-1].shape[1]
        return np.hstack(parts), np.array(owners, dtype=int)

    def links(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each column, a z-score against its having nothing to do with the class, on these rows.

        It is the larger of two: Pearson's test on the bins, which sees any shape, and van der Waerden's on the means.
        """
        codes, starts = np.unique(y[rows], return_inverse=True)[1], self.binned.starts
        sizes = np.bincount(codes)
        counts = self.binned[rows].counts(codes, len(sizes))
        expected = counts.sum(axis=1, keepdims=True) * sizes / len(rows)
        pearson = np.add.reduceat(((counts - expected) ** 2 / (expected + TINY)).sum(axis=1), starts)
        filled = np.add.reduceat(counts.any(axis=1).astype(int), starts)
        links = _as_normal(pearson, (filled - 1) * (len(sizes) - 1))
        numbers = np.flatnonzero(~self.binned.categorical)
        scores = self.axes[0][rows, : len(numbers)]
        between = sizes @ class_means(scores - scores.mean(axis=0), codes) ** 2 / (scores.var(axis=0) + TINY)
        links[numbers] = np.maximum(links[numbers], _as_normal(between, len(sizes) - 1))
        return links


def _as_normal(chi_squared: np.ndarray, degrees: np.ndarray | int) -> np.ndarray:
    """By Wilson and Hilferty's cube root, which still ranks columns whose p-values would all round to 0."""
    degrees = np.maximum(degrees, 1)
    return (np.cbrt(chi_squared / degrees) - 1 + 2 / (9 * degrees)) / np.sqrt(2 / (9 * degrees))


def class_means(X: np.ndarray | sparse.csr_array, codes: np.ndarray) -> np.ndarray:
    """`codes` number the classes without a gap."""
    means = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes))))) @ X
    return means.toarray() if sparse.issparse(means) else means


def has_columns(dataset: Dataset) -> bool:
    """Whether there are some beside any text, and few enough to look at one by one."""
    X = dataset.X
    if dataset.kind not in ("table", "numbers") or sparse.issparse(X):
        return False
    return len(text_columns(X) if dataset.kind == "table" else ()) < X.shape[1] <= MOST_COLUMNS


def most_rows(dataset: Dataset) -> int:
    return min(MOST_ROWS, MOST_VALUES // dataset.X.shape[1]) if has_columns(dataset) else MOST_ROWS


def names_of(X: pd.DataFrame | np.ndarray) -> list[str]:
    return list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else [f"column {n}" for n in range(X.shape[1])]


def columns_of(dataset: Dataset, rows: np.ndarray) -> Columns:
    """Without the columns of text."""
    X, bins = take(dataset.X, rows), Bins(n_bins=5)
    binned = bins.fit_transform(X, np.zeros(len(rows), dtype=int))
    return Columns(bins.columns or names_of(X), binned)
