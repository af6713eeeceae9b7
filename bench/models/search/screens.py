"""Screens, which bound the distance of every pair in a block from below, far faster than measuring them."""

from collections.abc import Iterator
from copy import copy
from typing import Generic, Self, TypeVar

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from bench.models.search.distances import Packed, Space, byte_dots, byte_squares, cosine_from_dots, pack, row_sums
from bench.utils.rows import Map, Matrix, blocks

EPSILON = float(np.finfo(np.float64).eps)
TILE_BYTES = 2**25

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # queries, columns, and their bounds
WithSquares = tuple[Matrix, np.ndarray]  # rows, and their squared lengths
QueriesT = TypeVar("QueriesT")  # a block of queries, as a screen prepares it
TileT = TypeVar("TileT")  # a tile of training rows, likewise


class Groups:
    """The least bound in each small group of a tile's rows, which says which few can hold a query's neighbours."""

    minima: np.ndarray  # (groups, queries)
    size: int

    def open(self, group: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Get the columns and the bounds of the listed groups, each (len(group), size)."""
        raise NotImplementedError

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        """Guess, for each query, the most that a pair with this bound may measure. Measuring then checks it."""
        raise NotImplementedError

    def complete(self, ceiling: np.ndarray) -> np.ndarray | bool:
        """Tell for each query whether no row at or above this ceiling can be a neighbour, whatever others measure."""
        return False

    def kth(self, k: int) -> np.ndarray:
        """Find, for each query, a bound that k rows reach. It is seldom above the k-th least."""
        groups, queries = self.minima.shape
        count = min(groups, max(64, 12 * k))
        coarse = self.minima[: groups - groups % count].reshape(-1, count, queries).min(axis=0)
        return np.partition(np.ascontiguousarray(coarse.T), k - 1, axis=1)[:, k - 1]

    def below(self, cut: np.ndarray, max_pairs: int) -> Pairs | None:
        """Find the pairs whose bound is under their query's cut, or None if there are more than `max_pairs`."""
        group, query = np.divmod(np.flatnonzero(self.minima < cut), len(cut))
        if len(group) > max_pairs:
            return None
        columns, bounds = self.open(group, query)
        places = np.flatnonzero(bounds < cut[query, None])
        if len(places) > max_pairs:
            return None
        return query[places // self.size], columns.take(places), bounds.take(places)


def pairs_below(bounds: np.ndarray, cut: np.ndarray) -> Pairs:
    """Find the pairs whose bound is under their query's cut."""
    places = np.flatnonzero(bounds < cut[:, None])
    return *np.divmod(places, bounds.shape[1]), bounds.ravel()[places]


class Screen(Generic[QueriesT, TileT]):
    """The base of the screens. `bounds` compares a prepared block of queries with a prepared tile of training rows."""

    exact = False  # the bounds are the distances themselves
    replaceable = False  # a slower but tighter screen stands by
    scale, shift = 1.0, 0.0  # the bounds are on distance * scale + shift
    dtype: type = np.float64
    query_rows = 128
    tile_rows = 8192
    row_bytes = 8  # what a prepared row takes
    first_tries = 1  # rows measured for each neighbour, to set the first limit
    usual_survivors = 0.02  # measuring this share of the pairs costs about as much as screening them all

    def __init__(self, space: Space) -> None:
        self.space = space
        self.tiles: list[TileT] = []  # the first of them, once they are prepared

    def suits(self, space: Space) -> bool:
        """Tell whether the bounds hold for other queries than those that the screen was made for."""
        return space.whole == self.space.whole

    def with_queries(self, space: Space) -> Self:
        """Copy the screen for other queries, with the same tiles."""
        screen = copy(self)
        screen.space = space
        return screen

    def prepare_queries(self, rows: slice) -> QueriesT:
        """Put these queries into the form that `bounds` takes."""
        raise NotImplementedError

    def prepare_tile(self, rows: slice, parallel_map: Map) -> TileT:
        """Put these training rows into the form that `bounds` takes."""
        raise NotImplementedError

    def bounds(self, queries: QueriesT, tile: TileT) -> np.ndarray:
        """Bound each pair's distance from below (queries, training rows), in C order."""
        raise NotImplementedError

    def groups(self, queries: QueriesT, tile: TileT, k: int) -> Iterator[Groups]:
        """Group the bounds: a quicker way to the nearest pairs, for a screen whose bounds are nearly the distances.

        The queries may come in parts, each of which holds until the next is asked for.
        """
        return iter(())

    def _size_tiles(self, row_bytes: int) -> None:
        self.row_bytes = row_bytes
        self.tile_rows = int(np.clip(TILE_BYTES // row_bytes, 16, self.tile_rows))


class SparseScreen(Screen[WithSquares, WithSquares]):
    """A screen for sparse rows. They stay sparse, and only a block of their dot products is dense.

    For the Manhattan distance the rows' roots stand in, as (sqrt|a| - sqrt|b|)^2 is at max_pairs |a - b|.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        train: sparse.csr_array = space.train
        queries: sparse.csr_array = space.queries
        self.roots = self.replaceable = space.metric == "manhattan"
        self.exact = space.whole and not self.roots
        self.row_bytes = 16 + 12 * queries.nnz // queries.shape[0]
        self.unit = space.metric == "cosine" and not self.exact
        self.scale = 2.0 if self.unit else 1.0
        longest = max(int(np.diff(rows.indptr).max()) for rows in (train, queries))
        self.keep = 1.0 if self.exact else 1 - 8 * (longest + 8) * EPSILON

    def _with_squares(self, rows: sparse.csr_array) -> WithSquares:
        rows = abs(rows).sqrt() if self.roots else rows
        return rows, self.keep * row_sums(rows.power(2))

    def prepare_queries(self, rows: slice) -> WithSquares:
        return self._with_squares(self.space.measured_rows[0][rows])

    def prepare_tile(self, rows: slice, parallel_map: Map) -> WithSquares:
        tile, squares = self._with_squares(self.space.measured_rows[1][rows])
        return sparse.csr_array(tile.T), squares

    def bounds(self, queries: WithSquares, tile: WithSquares) -> np.ndarray:
        (rows, query_squares), (columns, squares) = queries, tile
        dots: sparse.csr_array = rows @ columns
        if self.space.metric == "cosine" and self.exact:
            return cosine_from_dots(dots.toarray(), query_squares[:, None], squares)
        dots.data *= -2
        if self.unit:
            # Rows with no feature in common are at distance 1 exactly, so their many ties need no measuring.
            dots.data -= 2 * (1 - self.keep)
        bounds = dots.toarray()
        bounds += 2 if self.unit else squares
        return bounds if self.unit else np.add(bounds, query_squares[:, None], out=bounds)


class ManhattanScreen(Screen[Matrix, Matrix]):
    """A screen for the Manhattan distance, which no product gives. It sums in a quicker order, and allows for that."""

    query_rows = 64

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.exact = space.whole
        self.keep = 1 - 2 * (space.train.shape[1] + 8) * EPSILON
        if not sparse.issparse(space.train):
            self._size_tiles(8 * space.train.shape[1])

    def prepare_queries(self, rows: slice) -> Matrix:
        return _as_floats(self.space.queries[rows])

    def prepare_tile(self, rows: slice, parallel_map: Map) -> Matrix:
        return _as_floats(self.space.train[rows])

    def bounds(self, queries: Matrix, tile: Matrix) -> np.ndarray:
        from sklearn.metrics.pairwise import manhattan_distances

        sums = manhattan_distances(queries, tile) if sparse.issparse(tile) else cdist(queries, tile, "cityblock")
        return sums if self.exact else np.multiply(sums, self.keep, out=sums)


def _as_floats(rows: Matrix) -> Matrix:
    if isinstance(rows, np.ndarray):
        return rows.astype(np.float64, copy=False)
    # scikit-learn's sparse distances take 32-bit indices only.
    return sparse.csr_array((rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)), rows.shape)


class ByteScreen(Screen[tuple[Packed, np.ndarray], WithSquares]):
    """A screen for pixels. Their dot products give exact distances, and need no float copy of the training rows."""

    exact = True
    query_rows = 72

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.row_bytes = space.train.shape[1]

    def prepare_queries(self, rows: slice) -> tuple[Packed, np.ndarray]:
        # Packing the queries, which are fewer, leaves the training rows where they lie.
        return pack(self.space.queries[rows]), byte_squares(self.space.queries[rows])

    def prepare_tile(self, rows: slice, parallel_map: Map) -> WithSquares:
        tile = self.space.train[rows]
        return tile, np.concatenate(parallel_map(byte_squares, [tile[block] for block in blocks(len(tile), 256)]))

    def bounds(self, queries: tuple[Packed, np.ndarray], tile: WithSquares) -> np.ndarray:
        (packed, query_squares), (rows, squares) = queries, tile
        dots = np.ascontiguousarray(byte_dots(rows, packed).T)
        if self.space.metric == "cosine":
            return cosine_from_dots(dots, query_squares[:, None], squares)
        dots *= -2
        dots += squares
        dots += query_squares[:, None]
        return dots
