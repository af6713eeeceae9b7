"""Exact k-nearest-neighbours classification: the votes. `bench.models.search` finds the neighbours."""

from collections.abc import Iterator
from copy import copy
from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from bench.errors import Unsuitable
from bench.models.base import SCORES_AT_ONCE, SoftLabelClassifier
from bench.models.search import Index
from bench.utils.rows import Features, Matrix, Samples, blocks

DistanceName = Literal["minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "cosine"]


def check_enough_rows(n_neighbors: int, n_rows: int) -> None:
    """Raise `Unsuitable` if there are fewer training rows than neighbours."""
    if n_neighbors > n_rows:
        raise Unsuitable(f"n_neighbors is {n_neighbors}, but there are {n_rows} training rows")


class KNN(SoftLabelClassifier):
    """Exact KNN whose predictions do not depend on the CPU or the thread count.

    Neighbours are ordered by distance, then by training row. A tied vote goes to the first class.
    Parameters are scikit-learn's; `weights="similarity"` weighs by the cosine, and needs that metric.
    A `linear` vote fades from the nearest neighbour to nothing at the first that is left out (Dudani), and a `cubic`
    one faster. So a large k costs little where the nearest rows stand out, and ties for the last place do not matter.
    The training rows are kept as given, without a copy, and `fit` indexes them.
    """

    learns_soft_labels = True
    _index: Index | None = None

    def __init__(
        self,
        n_neighbors: PositiveInt = 5,
        *,
        weights: Literal["uniform", "distance", "similarity", "linear", "cubic"] = "uniform",
        metric: DistanceName = "minkowski",
        p: Literal[1, 2] = 2,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p

    def check_suitable(self, shape: tuple[int, int], n_classes: int) -> None:
        check_enough_rows(self.n_neighbors, shape[0])

    @classmethod
    def grid_scores(
        cls, variants: list[Self], X: Features, y: np.ndarray, test: Features
    ) -> Iterator[tuple[Self, np.ndarray]]:
        """Search once for each metric, which serves every k and every kind of weight."""
        max_depth = min(max(variant.n_neighbors for variant in variants) + 1, X.shape[0])
        searches: dict[str, tuple[Self, tuple[np.ndarray, np.ndarray]]] = {}
        for variant in variants:
            variant._check_parameters()  # noqa: SLF001
            check_enough_rows(variant.n_neighbors, X.shape[0])
            if (distance := _distance(variant)) not in searches:
                first = copy(variant).learn(X, y)
                searches[distance] = first, first.kneighbors(test, max_depth)
            first, neighbours = searches[distance]
            fitted = copy(first)
            fitted.__dict__.update(vars(variant))
            yield fitted, cls._votes(fitted, *neighbours)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.weights == "similarity" and self.metric != "cosine":
            raise ValueError("weights='similarity' needs metric='cosine'")

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        self.rows_, self.labels_ = X, codes
        self._index = Index(X, _distance(self), self.n_neighbors)

    def __getstate__(self) -> dict[str, object]:
        """Leave the index out of a saved model. The first search builds it again."""
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def _fit_soft_labels(self, X: Matrix, soft_labels: np.ndarray) -> None:
        self._fit(X, soft_labels)

    def kneighbors(self, X: Samples, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Find the distances and the row numbers of the nearest training rows, each (n_samples, n_neighbors)."""
        check_is_fitted(self)
        return self._search(self._validate(X, reset=False), n_neighbors or self.n_neighbors)

    def _search(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        n_train = self.rows_.shape[0]
        if not 0 < k <= n_train:
            raise ValueError(f"n_neighbors must be from 1 to the training rows (n_samples={n_train}), got {k}")
        if sparse.issparse(X) != sparse.issparse(self.rows_):
            X = sparse.csr_array(X, dtype=np.float64) if isinstance(X, np.ndarray) else X.toarray()
        if self._index is None or self._index.metric != _distance(self):
            self._index = Index(self.rows_, _distance(self), k)
        return self._index.nearest(X, int(k))

    @property
    def depth(self) -> int:
        """The number of neighbours to search for: one more than k if the vote fades towards the next."""
        is_fading = self.weights in ("linear", "cubic") and self.n_neighbors < self.rows_.shape[0]
        return self.n_neighbors + 1 if is_fading else self.n_neighbors

    def _score_blocks(self, X: Matrix) -> Iterator[np.ndarray]:
        distances, rows = self._search(X, self.depth)
        for part in blocks(len(rows), SCORES_AT_ONCE // len(self.classes_)):
            yield self._votes(distances[part], rows[part])

    def vote_weights(self, distances: np.ndarray) -> np.ndarray:
        """Weigh each neighbour's vote (n_samples, n_neighbors), given the distances of at least `depth` neighbours."""
        limit = distances[:, [self.depth - 1]]
        distances = distances[:, : self.n_neighbors]
        if self.weights in ("linear", "cubic"):
            closeness = limit - distances
            closeness[closeness[:, 0] == 0] = 1  # they are all equally far
            closeness /= closeness[:, [0]]
            return closeness if self.weights == "linear" else closeness * closeness * closeness
        if self.weights == "uniform":
            return np.ones(distances.shape)
        if self.weights == "similarity":  # where none is alike at all, they count the same
            return np.where(distances[:, :1] < 1, np.maximum(1 - distances, 0), 1)
        # As in scikit-learn, neighbours at distance 0 outvote all others.
        is_zero = distances == 0
        return np.where(is_zero[:, :1], is_zero, 1 / np.where(is_zero, 1, distances))

    def _votes(self, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Add up the weighted votes for each class (n_samples, n_classes)."""
        weights = self.vote_weights(distances)
        rows = rows[:, : self.n_neighbors]
        if self.labels_.ndim == 2:
            return (weights[:, :, None] * self.labels_[rows]).sum(axis=1)
        n_classes = len(self.classes_)
        slots = np.arange(len(rows))[:, None] * n_classes + self.labels_[rows]
        return np.bincount(slots.ravel(), weights.ravel(), len(rows) * n_classes).reshape(len(rows), -1)

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        return scores / scores.sum(axis=1, keepdims=True)


def _distance(model: KNN) -> str:
    if model.metric == "cosine":
        return "cosine"
    if model.metric in ("manhattan", "cityblock", "l1") or (model.metric, model.p) == ("minkowski", 1):
        return "manhattan"
    return "euclidean"
