"""Screens for dense rows that take one matrix product, shrunk by more than its worst rounding error."""

import numpy as np

from bench.models.search.distances import Space, unit_rows
from bench.models.search.screens import EPSILON, Screen
from bench.models.threads import blocks

PROJECTED = 62  # with the residual and two terms for the squares, about 64 columns


class FloatScreen(Screen):
    """|q - t|^2 as the product of [-2q, 1, |q|^2] and [t, |t|^2, 1], on centred rows."""

    def __init__(self, space: Space, dtype: type) -> None:
        super().__init__(space)
        self.dtype = dtype
        self.cosine = space.metric == "cosine"
        width, precision = space.train.shape[1], np.finfo(dtype)
        self.centre = self._directions(self._sample(256)).mean(axis=0)
        low, high = (-1.0, 1.0) if self.cosine else space.extent
        self.exact = not self.cosine and 4 * width * (high - low) ** 2 * precision.eps < 1 and space.whole
        if self.exact:
            self.centre = np.rint(self.centre)
        # A power of two brings the values near 1, within the range of float32, without rounding them.
        self.factor = 1.0 if self.exact else 2.0 ** -int(np.clip(np.frexp(high - low)[1], -500, 500))
        self.scale = self.factor**2 * (2 if self.cosine else 1)
        self._allow_for_rounding(width)

    def _allow_for_rounding(self, width: int) -> None:
        precision = np.finfo(self.dtype)
        self.keep = 1.0 if self.exact else 1 - 4 * (width + 8) * float(precision.eps)
        self.slack = 0.0 if self.exact else width * float(precision.tiny) + self.cosine * 16 * EPSILON
        self._size_tiles((width + 2) * precision.bits // 8)

    def _sample(self, size: int) -> np.ndarray:
        train = self.space.train
        return train[:: max(1, len(train) // size)][:size]

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float64)
        return unit_rows(rows) if self.cosine else rows

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        rows = self._directions(rows)
        rows -= self.centre
        rows *= self.factor
        return rows

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        return self._centred(rows)

    def prepare_tile(self, rows: np.ndarray) -> np.ndarray:
        tile: np.ndarray = np.empty((len(rows), self.row_bytes // np.dtype(self.dtype).itemsize), self.dtype)
        for block in blocks(len(rows), 2**17 // rows.shape[1]):
            points = self._coordinates(rows[block])
            tile[block, :-2] = points
            tile[block, -2] = self.keep * np.einsum("ij,ij->i", points, points) - self.slack
        tile[:, -1] = 1
        return tile

    def prepare_queries(self, rows: np.ndarray) -> np.ndarray:
        queries = self.prepare_tile(rows)
        queries[:, :-2] *= -2
        queries[:, -2:] = queries[:, [-1, -2]]
        return queries

    def bounds(self, queries: np.ndarray, tile: np.ndarray) -> np.ndarray:
        return queries @ tile.T


class ProjectionScreen(FloatScreen):
    """Distances between rows' leading principal components, plus the gap between their residuals' lengths.

    An orthogonal projection never lengthens a difference, so this bound holds for any basis; a good basis
    only makes it tight.
    """

    query_rows = 256
    first_tries = 3

    def __init__(self, space: Space) -> None:
        super().__init__(space, np.float32)
        self.exact = False
        self._allow_for_rounding(PROJECTED + 1)
        self.keep -= 8 * np.sqrt(space.train.shape[1] * EPSILON)  # the residual is the root of a difference
        sample = self._centred(self._sample(1024))
        basis = np.random.default_rng(0).standard_normal((sample.shape[1], PROJECTED))
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        self.basis = basis

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        rows = self._centred(rows)
        leading = rows @ self.basis
        residual = np.einsum("ij,ij->i", rows, rows) - np.einsum("ij,ij->i", leading, leading)
        return np.column_stack([leading, np.sqrt(np.maximum(residual, 0))])
