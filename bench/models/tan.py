"""Tree-augmented Naive Bayes."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.models.base import NonNegative, log_shares
from bench.models.tabular import Missing, TableNB, cross_counts, level_codes

MAX_TABLE_CELLS = 10_000_000


class TAN(TableNB):
    """Categorical NB in which each column may also depend on one other column.

    The dependencies form the tree of greatest mutual information given the class (Friedman, Geiger and
    Goldszmidt), rooted at the first column. Where a parent's value is unknown, its child falls back to NB.
    """

    MAX_COLUMNS = 1000

    def __init__(self, *, alpha: NonNegative = 1.0, missing: Missing = "category") -> None:
        self.alpha = alpha
        self.missing = missing

    def check_suitable(self, shape: tuple[int, int], n_classes: int) -> None:
        if shape[1] > self.MAX_COLUMNS:
            raise Unsuitable(f"it compares every pair of columns, and {shape[1]:,} are too many; add `select`")

    def _fit(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        if X.shape[1] > self.MAX_COLUMNS:
            raise ValueError(f"TAN takes up to {self.MAX_COLUMNS} columns, got {X.shape[1]}")
        super()._fit(X, codes)
        sizes = [len(levels) for levels in self.levels_]
        if len(self.classes_) * np.prod(sorted(sizes)[-2:]) > MAX_TABLE_CELLS:
            raise ValueError(f"TAN needs categories, but a column has {max(sizes):,} distinct values")
        columns = self._codes(X)

        def pair_counts(parent: int, child: int) -> np.ndarray:
            shape = (len(self.classes_), sizes[parent], sizes[child])
            return cross_counts(shape, codes, columns[parent], columns[child])

        information = np.zeros((len(sizes), len(sizes)))
        for first, second in combinations(range(len(sizes)), 2):
            # Rounded, so that equal pairs tie on every CPU; plus 1, as a weight of 0 would mean no edge.
            information[first, second] = 1 + round(_information(pair_counts(first, second)), 12)
        tree = minimum_spanning_tree(-information)
        self.parents_ = np.maximum(breadth_first_order(tree, 0, directed=False)[1], -1)
        self.pair_tables_ = [
            log_shares(pair_counts(parent, child), self.alpha) if parent >= 0 else None
            for child, parent in enumerate(self.parents_)
        ]

    def _codes(self, X: pd.DataFrame) -> list[np.ndarray]:
        return [level_codes(X[position], levels) for position, levels in enumerate(self.levels_)]

    def _terms(self, X: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        columns = self._codes(X)
        for child, term in super()._terms(X):
            if (table := self.pair_tables_[child]) is not None:
                above, own = columns[self.parents_[child]], columns[child]
                known = (above >= 0) & (own >= 0)
                term[known] = table[:, above[known], own[known]].T
            yield child, term


def _information(counts: np.ndarray) -> float:
    """I(A; B | class) from counts (n_classes, levels of A, levels of B)."""
    tables = [counts, counts.sum(axis=(1, 2)), counts.sum(axis=1), counts.sum(axis=2)]
    joint, classes, first, second = (xlogy(table, table).sum() for table in tables)
    return float((joint + classes - first - second) / max(counts.sum(), 1))
