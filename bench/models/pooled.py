"""Gaussian Naive Bayes with one variance for all classes, which suits embeddings."""

import numpy as np
from scipy import sparse

from bench.models.base import LearnsDistributions, Matrix, NonNegative, Priors
from bench.models.gaussian import GaussianNB
from bench.models.moments import class_moments


class PooledNB(GaussianNB, LearnsDistributions):
    """Each feature has a mean for each class, and one variance around those means.

    A class then needs few rows, and may learn from rows that are only a share its own.
    """

    learns_shares = True

    def __init__(self, *, priors: Priors = None, var_smoothing: NonNegative = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        counts = np.bincount(codes)
        self.theta_, deviations = class_moments(X, codes, len(counts))
        self.centre_ = counts @ self.theta_ / len(codes)
        self._pool(counts, deviations.sum(axis=0))

    def _fit_shares(self, X: Matrix, shares: np.ndarray) -> None:
        [self.centre_], [total] = class_moments(X, np.zeros(len(shares), dtype=int), 1)
        counts = shares.sum(axis=0)
        sums = (
            (X.T @ shares).T - np.outer(counts, self.centre_) if sparse.issparse(X) else shares.T @ (X - self.centre_)
        )
        offsets = sums / np.where(counts > 0, counts, 1)[:, None]
        self.theta_ = self.centre_ + offsets
        self._pool(counts, np.maximum(total - counts @ offsets**2, 0))

    def _pool(self, counts: np.ndarray, within: np.ndarray) -> None:
        """`within` is each feature's sum of squared deviations from the classes' means."""
        self._set_prior(counts, self.priors)
        overall = within + counts @ (self.theta_ - self.centre_) ** 2
        self.var_ = np.tile((within + self.var_smoothing * overall.max()) / counts.sum(), (len(counts), 1))
        self._check_variances(round(counts.sum()))
