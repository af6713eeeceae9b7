"""The KNN that `auto_knn` tries: it may ask a hundred neighbours, and lets their votes fade."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from bench.models.base import Matrix
from bench.models.knn import KNN
from bench.models.search.grid import nearest_on_grid, on_grid

Distance = Literal["euclidean", "manhattan", "cosine"]
Votes = Literal["uniform", "distance", "similarity", "linear", "cubic"]


class GridKNN(KNN):
    """Rows are rounded to about a two-thousandth of the longest, which makes a deep search several times as quick.

    A `linear` vote fades from the nearest neighbour to nothing at the first that is left out (Dudani), and a `cubic`
    one faster. So a large k costs little where the nearest rows stand out, and ties for the last place do not matter.
    """

    weights: Any

    def __init__(
        self, n_neighbors: PositiveInt = 5, *, weights: Votes = "linear", metric: Distance = "euclidean"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric

    @property
    def depth(self) -> int:
        return self.n_neighbors + (self.weights in ("linear", "cubic"))

    @classmethod
    def grid_evidence(cls, variants: list[Self], X: Any, y: np.ndarray, held: Any) -> Iterator[tuple[Self, np.ndarray]]:
        """The variants share a metric, so one fit and one search serve them all."""
        first = copy(variants[0]).learn(X, y)
        found = first.kneighbors(held, max(variant.depth for variant in variants))
        for variant in variants:
            fitted = copy(first)
            fitted.n_neighbors, fitted.weights = variant.n_neighbors, variant.weights
            yield fitted, cls._votes(fitted, *found)

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        if self.metric == "cosine":
            self.length_ = 0.0
        else:
            self.centre_ = X.mean(axis=0)
            self.length_ = float(np.linalg.norm(X - self.centre_, axis=1).max()) or 1.0
        self.rows_, self.labels_ = self._on_grid(X), codes

    def _on_grid(self, X: Matrix) -> Matrix:
        return on_grid(X if self.metric == "cosine" else X - self.centre_, self.length_)

    def _search(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        return nearest_on_grid(self.rows_, self._on_grid(X), k, self.metric)

    def vote_weights(self, distances: np.ndarray) -> np.ndarray:
        if self.depth == self.n_neighbors:
            return super().vote_weights(distances.clip(min=0))
        closeness = distances[:, [self.n_neighbors]] - distances[:, : self.n_neighbors]
        closeness[closeness[:, 0] == 0] = 1  # they are all equally far
        closeness /= closeness[:, [0]]
        return closeness if self.weights == "linear" else closeness * closeness * closeness
