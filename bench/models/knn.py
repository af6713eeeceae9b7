"""Exact k-nearest-neighbours classification."""

from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from bench.models.base import LearnsDistributions, Matrix
from bench.models.search import nearest

Metric = Literal["minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "cosine"]


class KNN(LearnsDistributions):
    """Exact KNN whose answer does not depend on the CPU or the thread count.

    Neighbours are ordered by distance, then by training row. A tied vote goes to the first class.
    Parameters are scikit-learn's. The training rows are kept as given, without a copy.
    """

    def __init__(
        self,
        n_neighbors: PositiveInt = 5,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        metric: Metric = "minkowski",
        p: Literal[1, 2] = 2,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        self.rows_ = X
        self.labels_ = codes

    def _fit_shares(self, X: Matrix, shares: np.ndarray) -> None:
        self._fit(X, shares)

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Distances and training row numbers of the nearest rows, each (n_samples, n_neighbors)."""
        check_is_fitted(self)
        return self._search(self._validate(X, reset=False), n_neighbors or self.n_neighbors)

    def _search(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        n_train = self.rows_.shape[0]
        if not 0 < k <= n_train:
            raise ValueError(f"n_neighbors must be from 1 to the training rows (n_samples={n_train}), got {k}")
        if self.metric == "cosine":
            metric = "cosine"
        elif self.metric in ("manhattan", "cityblock", "l1") or (self.metric, self.p) == ("minkowski", 1):
            metric = "manhattan"
        else:
            metric = "euclidean"
        if sparse.issparse(X) != sparse.issparse(self.rows_):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X, dtype=np.float64)
        return nearest(self.rows_, X, int(k), metric)

    def _scores(self, X: Matrix) -> np.ndarray:
        return self._votes(*self._search(X, self.n_neighbors))

    def _votes(self, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Votes (n_samples, n_classes) from a search at least `n_neighbors` deep."""
        distances, rows = distances[:, : self.n_neighbors], rows[:, : self.n_neighbors]
        weights = np.ones(rows.shape)
        if self.weights == "distance":
            # As in scikit-learn, neighbours at distance 0 outvote all others.
            touching = distances == 0
            weights = np.where(touching[:, :1], touching, 1 / np.where(touching, 1, distances))
        if self.labels_.ndim == 2:
            return (weights[:, :, None] * self.labels_[rows]).sum(axis=1)
        n_classes = len(self.classes_)
        slots = np.arange(len(rows))[:, None] * n_classes + self.labels_[rows]
        return np.bincount(slots.ravel(), weights.ravel(), len(rows) * n_classes).reshape(len(rows), -1)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return scores / scores.sum(axis=1, keepdims=True)
