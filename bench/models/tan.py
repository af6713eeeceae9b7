"""Tree-augmented Naive Bayes."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.models.base import NonNegative, log_shares
from bench.models.discretized import CuttingNB
from bench.models.levels import FEW_VALUES, mdl_cuts
from bench.models.paired import strongest_tree
from bench.models.tabular import Missing, cross_counts, level_codes

MAX_TABLE_CELLS = 10_000_000


class TAN(CuttingNB):
    """Categorical NB in which each column may also depend on one other column.

    The dependencies form the tree of greatest mutual information given the class (Friedman, Geiger and
    Goldszmidt), rooted at the first column. Where a parent's value is unknown, its child falls back to NB.
    A column of more than ten different numbers is cut by the MDL rule.
    """

    MAX_COLUMNS = 1000

    def __init__(self, *, alpha: NonNegative = 1.0, missing: Missing = "category") -> None:
        self.alpha = alpha
        self.missing = missing

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
        return mdl_cuts(values, codes) if len(np.unique(values)) > FEW_VALUES else None

    def check_suitable(self, shape: tuple[int, int], n_classes: int) -> None:
        if shape[1] > self.MAX_COLUMNS:
            raise Unsuitable(f"it compares every pair of columns, and {shape[1]:,} are too many; add `select`")

    def _fit_columns(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        if X.shape[1] > self.MAX_COLUMNS:
            raise ValueError(f"TAN takes up to {self.MAX_COLUMNS} columns, got {X.shape[1]}")
        super()._fit_columns(X, codes)
        sizes = [len(levels) for levels in self.levels_]
        if len(self.classes_) * np.prod(sorted(sizes)[-2:]) > MAX_TABLE_CELLS:
            raise ValueError(f"TAN needs categories, but a column has {max(sizes):,} distinct values")
        columns = self._codes(X)

        def pair_counts(parent: int, child: int) -> np.ndarray:
            shape = (len(self.classes_), sizes[parent], sizes[child])
            return cross_counts(shape, codes, columns[parent], columns[child])

        information = np.zeros((len(sizes), len(sizes)))
        for first, second in combinations(range(len(sizes)), 2):
            information[first, second] = _information(pair_counts(first, second))
        self.parents_ = strongest_tree(information)
        self.pair_tables_ = [
            self._pair_table(pair_counts(parent, child), parent, child) if parent >= 0 else None
            for child, parent in enumerate(self.parents_)
        ]

    def _pair_table(self, counts: np.ndarray, parent: int, child: int) -> np.ndarray:
        """Bins are many, and most pairs of them are empty. Adding `alpha` to each would flatten the rest."""
        if parent in self.numeric_ or child in self.numeric_:
            without_parent = np.exp(self.log_tables_[child][:-1].T)[:, None]
            return log_shares(counts + self.alpha * without_parent, 0)
        return log_shares(counts, self.alpha)

    def _codes(self, X: pd.DataFrame) -> list[np.ndarray]:
        return list(map(level_codes, self._categories(X).values(), self.levels_))

    def _column_terms(self, X: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        columns = self._codes(X)
        for child, own in enumerate(columns):
            term = self.log_tables_[child][own]
            if (table := self.pair_tables_[child]) is not None:
                above = columns[self.parents_[child]]
                known = (above >= 0) & (own >= 0)
                term[known] = table[:, above[known], own[known]].T
            yield child, term


def _information(counts: np.ndarray) -> float:
    """I(A; B | class) from counts (n_classes, levels of A, levels of B)."""
    tables = [counts, counts.sum(axis=(1, 2)), counts.sum(axis=1), counts.sum(axis=2)]
    joint, classes, first, second = (xlogy(table, table).sum() for table in tables)
    return float((joint + classes - first - second) / max(counts.sum(), 1))
