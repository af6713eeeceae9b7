"""Screens give a lower bound on the distance of every pair in a block, far faster than measuring them."""

from typing import Any

import numkong
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from bench.models.base import Matrix
from bench.models.search.distances import Space, byte_parts, cosine_from_dots, row_sums, unit_rows

EPSILON = float(np.finfo(np.float64).eps)
TILE_BYTES = 2**25


class Screen:
    """`bounds` compares a prepared block of queries with a prepared tile of training rows."""

    exact = False  # the bounds are the distances themselves
    scale = 1.0  # the bounds are on distance times this
    query_rows = 128
    tile_rows = 8192
    row_bytes = 8  # what a prepared row takes
    first_tries = 1  # rows measured for each neighbour, to set the first limit

    def __init__(self, space: Space) -> None:
        self.space = space

    def prepare_queries(self, rows: Matrix) -> Any:
        return self.prepare_tile(rows)

    def prepare_tile(self, rows: Matrix) -> Any:
        raise NotImplementedError

    def bounds(self, queries: Any, tile: Any) -> np.ndarray:
        """(queries, training rows), in C order."""
        raise NotImplementedError

    def _size_tiles(self, row_bytes: int) -> None:
        self.row_bytes = row_bytes
        self.tile_rows = int(np.clip(TILE_BYTES // row_bytes, 16, Screen.tile_rows))


class ByteScreen(Screen):
    """Pixels: integer dot products in SIMD are exact, and need no float copy."""

    exact = True
    query_rows = 160

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.row_bytes = space.train.shape[1]

    def prepare_queries(self, rows: np.ndarray) -> Any:
        # Packing the queries, which are fewer, leaves the training rows where they lie.
        return [numkong.dots_pack(rows[:, part]) for part in byte_parts(rows)], self.prepare_tile(rows)[1]

    def prepare_tile(self, rows: np.ndarray) -> Any:
        return rows, sum(np.asarray(numkong.dot(rows[:, part], rows[:, part])) for part in byte_parts(rows))

    def bounds(self, queries: Any, tile: Any) -> np.ndarray:
        (packs, query_squares), (rows, squares) = queries, tile
        dots = np.zeros((len(query_squares), len(rows)))
        for part, pack in zip(byte_parts(rows), packs, strict=True):
            dots += np.asarray(numkong.dots_packed(rows[:, part], pack)).T
        if self.space.metric == "cosine":
            return cosine_from_dots(dots, query_squares[:, None], squares)
        dots *= -2
        dots += squares
        dots += query_squares[:, None]
        return dots


class SparseScreen(Screen):
    """Sparse rows stay sparse; only a block of their dot products is dense."""

    query_rows = 64

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.exact = space.whole
        self.row_bytes = 16 + 12 * space.queries.nnz // space.queries.shape[0]
        self.unit = space.metric == "cosine" and not self.exact
        self.scale = 2.0 if self.unit else 1.0
        longest = max(int(np.diff(rows.indptr).max()) for rows in (space.train, space.queries))
        self.keep = 1.0 if self.exact else 1 - 8 * (longest + 8) * EPSILON

    def prepare_queries(self, rows: Matrix) -> Any:
        rows = unit_rows(rows) if self.unit else rows
        return rows, self.keep * row_sums(rows * rows)

    def prepare_tile(self, rows: Matrix) -> Any:
        rows, squares = self.prepare_queries(rows)
        return sparse.csr_array(rows.T), squares

    def bounds(self, queries: Any, tile: Any) -> np.ndarray:
        (rows, query_squares), (columns, squares) = queries, tile
        if self.space.metric == "cosine" and self.exact:
            return cosine_from_dots((rows @ columns).toarray(), query_squares[:, None], squares)
        dots = ((-2 * rows) @ columns).toarray()
        if self.unit:
            # Rows with no feature in common are at distance 1 exactly, so their many ties need no measuring.
            return np.add(dots, 2 * self.keep, out=np.full(dots.shape, 2.0), where=dots != 0)
        dots += squares
        dots += query_squares[:, None]
        return dots


class ManhattanScreen(Screen):
    """No product gives this distance, so the screen sums it in a quicker order and allows for the rounding."""

    query_rows = 64

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.exact = space.whole
        self.keep = 1 - 2 * (space.train.shape[1] + 8) * EPSILON
        if not sparse.issparse(space.train):
            self._size_tiles(8 * space.train.shape[1])

    def prepare_tile(self, rows: Matrix) -> Matrix:
        return rows.astype(np.float64, copy=False)

    def bounds(self, queries: Matrix, tile: Matrix) -> np.ndarray:
        sums = manhattan_distances(queries, tile) if sparse.issparse(tile) else cdist(queries, tile, "cityblock")
        return sums if self.exact else np.multiply(sums, self.keep, out=sums)
