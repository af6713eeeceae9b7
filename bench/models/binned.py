"""Naive Bayes on a `Binned` table, with a learned weight for each column.

A term is the logarithm of how much likelier a value is in a class than in all the rows. Terms come as arrays
(n_columns, n_classes, n_samples). Every estimate is drawn towards a coarser one by `alpha` imaginary rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from bench.models.base import NaiveBayes
from bench.models.gaussian import normal_terms
from bench.models.levels import Binned, class_shares
from bench.models.weighing import learn_weights
from bench.rows import blocks, spread_rows

TERMS_AT_ONCE = 2**21
WEIGHT_PULL = 4.0
START_WEIGHT = 0.5  # less for a wide table, whose columns repeat each other more
START_WEIGHTS_IN_ALL = 10
FARTHEST = 4.0  # standard deviations; a number beyond counts as if it were there
VARIANCE_ROWS = 5  # imaginary rows with the variance that the classes have in common


class BinnedNB(NaiveBayes):
    """Each column is on its own. The weights maximise the conditional likelihood (Zaidi and others)."""

    def __init__(self, *, alpha: PositiveFloat = 3.0) -> None:
        self.alpha = alpha

    def _validate(self, X: Binned, *, reset: bool) -> Binned:
        return X

    def _fit(self, X: Binned, codes: np.ndarray) -> None:
        self.sizes_ = np.bincount(codes).astype(float)
        self._set_prior(self.sizes_)
        self.counts_ = X.counts(codes, len(self.sizes_))
        self._learn(X, codes)
        self._weigh(X, codes)

    def _learn(self, X: Binned, codes: np.ndarray) -> None:
        """Whatever a variant needs beside the counts."""

    def _weigh(self, X: Binned, codes: np.ndarray) -> None:
        """Each row is left out of its own counts, or a column of rare values would seem to know every label."""
        rows, width = spread_rows(len(codes), self._rows_at_once(X)), X.shape[1]
        own = (np.arange(len(self.sizes_))[:, None] == codes[rows]).astype(float)
        start = np.full(width, min(START_WEIGHT, START_WEIGHTS_IN_ALL / width))
        terms = self._terms(X[rows], own)
        self.weights_, offsets = learn_weights(terms, self.class_log_prior_, own, start, WEIGHT_PULL)
        self.class_log_prior_ = self.class_log_prior_ + offsets

    def _rows_at_once(self, X: Binned) -> int:
        return TERMS_AT_ONCE // (X.shape[1] * len(self.sizes_))

    @property
    def _prior(self) -> np.ndarray:
        return (self.sizes_ / self.sizes_.sum())[:, None]

    def _shares(self, levels: np.ndarray, own: Any = 0) -> np.ndarray:
        """The classes' shares among the rows with each value. `own` marks the class that counted a row, if any did."""
        counts = np.stack([own_counts[levels.T] for own_counts in self.counts_.T], axis=1)
        return class_shares(counts - own, self._prior, self.alpha)

    def _terms(self, X: Binned, own: Any = 0) -> np.ndarray:
        return np.log(self._shares(X.levels, own) / self._prior)

    def _weighted_terms(self, X: Binned) -> Iterator[np.ndarray]:
        for block in blocks(X.shape[0], self._rows_at_once(X)):
            yield self._terms(X[block]) * self.weights_[:, None, None]

    def _log_likelihood(self, X: Binned) -> np.ndarray:
        return np.concatenate([terms.sum(axis=0).T for terms in self._weighted_terms(X)])

    def terms(self, X: Binned) -> Iterator[np.ndarray]:
        return (row for terms in self._weighted_terms(X) for row in terms.T)


class KernelNB(BinnedNB):
    """Fine bins that borrow from their neighbours, which comes close to a kernel density."""

    def _learn(self, X: Binned, codes: np.ndarray) -> None:
        self.counts_ = X.blurred(self.counts_)


class NormalNB(BinnedNB):
    """Numbers follow a normal distribution in each class. A column with only two values is two categories."""

    def _learn(self, X: Binned, codes: np.ndarray) -> None:
        levels_of_two_values = 3  # with the one for a missing value
        self.normal_ = np.flatnonzero(~X.categorical & (np.diff(X.starts) > levels_of_two_values))
        values = X.values[:, self.normal_]
        self.centre_, self.spread_ = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        values, members = self._standard(X), (np.arange(len(self.sizes_))[:, None] == codes).astype(float)
        known = members @ ~np.isnan(values)
        self.means_ = members @ np.nan_to_num(values) / known.clip(min=1)
        squares = members @ np.nan_to_num(values - self.means_[codes]) ** 2
        common = (squares.sum(axis=0) + 1) / (known.sum(axis=0) + 1)
        self.variances_ = (squares + VARIANCE_ROWS * common) / (known + VARIANCE_ROWS)

    def _standard(self, X: Binned) -> np.ndarray:
        return ((X.values[:, self.normal_] - self.centre_) / self.spread_).clip(-FARTHEST, FARTHEST)

    def _terms(self, X: Binned, own: Any = 0) -> np.ndarray:
        terms, values = super()._terms(X, own), self._standard(X).T[:, None]
        normal = normal_terms(self.means_.T[..., None], self.variances_.T[..., None], values)
        terms[self.normal_] = np.where(np.isnan(values), terms[self.normal_], normal)
        return terms
