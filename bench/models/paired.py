"""Relatives of Naive Bayes on a `Binned` table, in which a column may depend on one other."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.models.binned import BinnedNB
from bench.models.levels import Binned, class_shares, pair_counts
from bench.models.weighing import softmax
from bench.rows import blocks

MOST_PAIRED_LEVELS = 50  # a column with more stays on its own, as its pairs would be too rare to count
MOST_PAIR_COUNTS = 10_000_000


def strongest_tree(information: np.ndarray) -> np.ndarray:
    """Each column's parent, or -1 for the first, in the spanning tree with the most information."""
    # Rounded, so that equal pairs tie on every CPU; raised, as a weight of 0 would mean no edge.
    weights = np.triu(1 - np.floor(information.min().round(12)) + information.round(12), 1)
    return np.maximum(breadth_first_order(minimum_spanning_tree(-weights), 0, directed=False)[1], -1)


class PairedNB(BinnedNB):
    def _count_pairs(self, X: Binned, codes: np.ndarray) -> np.ndarray:
        """Counts for each two levels of the `paired_` columns, as `_paired_levels` numbers them."""
        sizes = np.diff(X.starts)
        self.paired_ = np.flatnonzero(sizes <= MOST_PAIRED_LEVELS)
        self.starts_ = np.append(0, sizes[self.paired_].cumsum())
        if (n_levels := self.starts_[-1] + 1) ** 2 * len(self.sizes_) > MOST_PAIR_COUNTS:
            raise Unsuitable(
                f"it counts each pair of values in each class, and {n_levels:,} are too many; add `select`"
            )
        return pair_counts(self._paired_levels(X), codes, n_levels, len(self.sizes_))

    def _paired_levels(self, X: Binned) -> np.ndarray:
        levels = X.levels[:, self.paired_]
        return np.where(levels == X.starts[-1], self.starts_[-1], levels - X.starts[self.paired_] + self.starts_[:-1])


class TreeNB(PairedNB):
    """TAN with column weights. The tree is that of greatest mutual information given the class."""

    def _learn(self, X: Binned, codes: np.ndarray) -> None:
        self.pairs_ = self._count_pairs(X, codes)
        parents = strongest_tree(self._information() / len(codes)) if len(self.paired_) else self.paired_
        self.children_ = np.flatnonzero(parents >= 0)
        self.parents_ = parents[self.children_]

    def _information(self) -> np.ndarray:
        starts, counts = self.starts_[:-1], self.pairs_[:-1, :-1]

        def by_columns(cells: np.ndarray) -> np.ndarray:
            return np.add.reduceat(np.add.reduceat(cells.sum(axis=2), starts), starts, axis=1)

        def beyond_each_alone(pairs: np.ndarray, classes: float) -> np.ndarray:
            return pairs - pairs.diagonal() - pairs.diagonal()[:, None] + classes

        information = beyond_each_alone(by_columns(xlogy(counts, counts)), xlogy(self.sizes_, self.sizes_).sum())
        # Chance alone gives half a unit for each free count, which would favour columns with many values.
        return information - beyond_each_alone(by_columns(counts > 0), len(self.sizes_)) / 2

    def _terms(self, X: Binned, own: Any = 0) -> np.ndarray:
        shares, levels = self._shares(X.levels, own), self._paired_levels(X).T
        children, parents = self.paired_[self.children_], self.paired_[self.parents_]
        ratios = shares / self._prior
        if_independent = class_shares(shares[parents] * ratios[children], self._prior, 0)
        counts = self.pairs_[levels[self.children_], levels[self.parents_]].swapaxes(1, 2) - own
        ratios[children] = class_shares(np.ascontiguousarray(counts), if_independent, self.alpha) / shares[parents]
        return np.log(ratios)


class AveragedNB(PairedNB):
    """AODE: the mean of the models in which all columns depend on one, each in turn (Webb, Boughton and Wang)."""

    def _learn(self, X: Binned, codes: np.ndarray) -> None:
        pairs = self._count_pairs(X, codes)
        counts = pairs.diagonal().T
        self.seen_, columns = counts.any(axis=1), np.searchsorted(self.starts_, np.arange(len(counts)), "right")
        alone = (counts + 1) / (self.sizes_ + np.bincount(columns, self.seen_)[columns, None])
        # For a parent's level and a child's, P(child | class, parent); for a level with itself, P(level | class).
        given = (pairs + self.alpha * alone) / (counts[:, None] + self.alpha)
        given[np.diag_indices(len(counts))] = alone
        given[:, ~self.seen_] = 1
        self.log_given_ = np.log(given)

    def _weigh(self, X: Binned, codes: np.ndarray) -> None:
        self.weights_ = np.ones(X.shape[1])

    def _by_parent(self, levels: np.ndarray) -> np.ndarray:
        """Each model's log-likelihood (n_paired, n_classes, n_samples). A value that is new is no parent."""
        (n, width), n_levels = levels.shape, len(self.log_given_)
        table, sums = self.log_given_.reshape(n_levels**2, -1), np.empty((width, len(self.sizes_), n))
        picks = sparse.csr_array((np.ones(levels.size), levels.ravel(), np.arange(n + 1) * width), (n, len(table)))
        for parent in range(width):
            picks.indices = (levels + levels[:, [parent]] * n_levels).ravel().astype(picks.indptr.dtype)
            sums[parent] = (picks @ table).T
        seen = np.take(self.seen_, levels.T)
        return np.where((seen | ~seen.any(axis=0))[:, None], sums, -np.inf)

    def _log_likelihood(self, X: Binned) -> np.ndarray:
        parts = []
        for rows in (X[block] for block in blocks(X.shape[0], self._rows_at_once(X))):
            total = np.log(self._shares(np.delete(rows.levels, self.paired_, axis=1)) / self._prior).sum(axis=0)
            if len(self.paired_):
                models = self._by_parent(self._paired_levels(rows))
                best = models.max(axis=0)
                total += best + np.log(np.exp(models - best).sum(axis=0))
            parts.append(total.T)
        return np.concatenate(parts)

    def _terms(self, X: Binned, own: Any = 0) -> np.ndarray:
        """The log of a sum splits exactly: into each model's terms by its share of the sum, and the shares' entropy."""
        terms, levels = super()._terms(X), self._paired_levels(X)
        if len(self.paired_):
            shares = softmax(self._by_parent(levels))
            terms[self.paired_] = -xlogy(shares, shares)
            for parent, share in enumerate(shares):
                terms[self.paired_] += self.log_given_[levels[:, [parent]], levels].transpose(1, 2, 0) * share
        return terms
