"""Screens in float32 for sparse rows with no negative value, such as word counts and TF-IDF.

A few columns are filled in many rows and make most of the work, so they are multiplied densely.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bench.models.search.distances import RowSet, Space, row_sums, with_values
from bench.models.search.screens import Groups, Screen
from bench.utils.rows import Map

COMMON_FRACTION = 0.06  # of the rows; a column that more of them fill is multiplied densely
MAX_COMMON = 768
GROUP = 16
QUERIES_AT_ONCE = 128
TERMS_AT_ONCE = 3 * 2**19
EPSILON32 = float(np.finfo(np.float32).eps)
FLOOR = 2.0**-12  # a smaller value in a unit row is raised to this, so that no product is lost in rounding

Queries = tuple[np.ndarray, sparse.csr_array]  # their common columns, then two for the squares; and their rare ones


@dataclass(frozen=True)
class Tile:
    """Training rows as columns, padded to whole groups."""

    rows: int
    common: np.ndarray  # then two lines for the squares
    columns: sparse.csr_array


class TextScreen(Screen[Queries, Tile]):
    """A screen that bounds the squared Euclidean distance as `FloatScreen` does."""

    dtype = np.float32
    replaceable = True
    query_rows = 1024
    usual_survivors = 0.01
    query_multiplier = -2.0

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        train: sparse.csr_array = space.train
        n, width = train.shape
        filled = np.bincount(train.indices, minlength=width)
        common = np.flatnonzero(filled > COMMON_FRACTION * n)
        self.common = common[np.argsort(-filled[common], kind="stable")[:MAX_COMMON]]
        self.places = np.full(width, -1, np.int32)
        self.places[self.common] = np.arange(len(self.common))
        self.row_bytes = 16 + 4 * len(self.common) + 8 * train.nnz // n
        self.longest = int(np.diff(train.indptr).max())  # no product has more terms
        self.rounding = 4 * (self.longest + 8) * EPSILON32
        self.exact = self._sums_exactly(space)
        self.factor = 1.0 if self.exact else 2.0 ** -int(np.clip(np.frexp(space.extent[1])[1], -500, 500))
        self.scale = self.factor**2

    def suits(self, space: Space) -> bool:
        return self._sums_exactly(space) if self.exact else space.extent[1] * self.factor < 2**20

    def _sums_exactly(self, space: Space) -> bool:
        queries: sparse.csr_array = space.queries
        longest = max(self.longest, int(np.diff(queries.indptr).max()))
        return 4 * longest * space.extent[1] ** 2 * EPSILON32 < 1 and space.whole

    def _scaled(self, side: RowSet, rows: slice, multiplier: float) -> tuple[sparse.csr_array, np.ndarray]:
        part: sparse.csr_array = side.matrix[rows]
        values = part.data * self.factor
        squares = row_sums(with_values(part, values * values))
        if not self.exact:
            squares = squares * (1 - self.rounding) - 2.0**-80
        return with_values(part, (values * multiplier).astype(np.float32)), squares

    def prepare_tile(self, rows: slice, parallel_map: Map) -> Tile:
        tile, squares = self._scaled(self.space.train_set, rows, 1)
        columns = sparse.csr_array(tile.T)
        columns.resize(columns.shape[0], GROUP * -(-len(squares) // GROUP))
        common = np.empty((len(self.common) + 2, columns.shape[1]), np.float32)
        columns[self.common].toarray(out=common[:-2])
        common[-2, : len(squares)] = squares
        common[-2, len(squares) :] = 2.0**100  # the padding is far from every query
        common[-1] = 1
        return Tile(len(squares), common, columns)

    def prepare_queries(self, rows: slice) -> Queries:
        queries, squares = self._scaled(self.space.query_set, rows, self.query_multiplier)
        row = np.repeat(np.arange(len(squares)), np.diff(queries.indptr))
        place = self.places[queries.indices]
        rare = place < 0
        common = np.zeros((len(squares), len(self.common) + 2), np.float32)
        common[row, place] = queries.data  # the rare ones land in the last column
        common[:, -2], common[:, -1] = 1, squares
        starts = np.append(0, rare.cumsum())[queries.indptr].astype(queries.indptr.dtype)
        return common, sparse.csr_array((queries.data[rare], queries.indices[rare], starts), queries.shape)

    def _padded(self, queries: Queries, tile: Tile) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the bounds of a few queries at a time. Each part overwrites the last."""
        common, rare = queries
        buffer = np.empty((min(len(common), QUERIES_AT_ONCE), tile.common.shape[1]), np.float32)
        for part in _parts(np.append(0, np.diff(tile.columns.indptr)[rare.indices].cumsum())[rare.indptr]):
            bounds = buffer[: part.stop - part.start]
            np.matmul(common[part], tile.common, out=bounds)
            # Each rare entry brings its column to add. That is quicker than a sparse product.
            starts = rare.indptr[part.start : part.stop + 1]
            entries = slice(starts[0], starts[-1])
            terms = tile.columns[rare.indices[entries]]
            terms.data *= np.repeat(rare.data[entries], np.diff(terms.indptr))
            places = np.repeat(np.arange(0, bounds.size, bounds.shape[1]), np.diff(terms.indptr[starts - starts[0]]))
            places += terms.indices
            np.add.at(bounds.reshape(-1), places, terms.data)
            yield part, bounds

    def bounds(self, queries: Queries, tile: Tile) -> np.ndarray:
        whole = np.empty((len(queries[0]), tile.rows), np.float32)
        for part, bounds in self._padded(queries, tile):
            whole[part] = bounds[:, : tile.rows]
        return whole

    def groups(self, queries: Queries, tile: Tile, k: int) -> Iterator[Groups]:
        if tile.rows >= 2 * k * GROUP:
            for part, bounds in self._padded(queries, tile):
                yield self._grouped(bounds, queries[0][part, -1], k)

    def _grouped(self, bounds: np.ndarray, squares: np.ndarray, k: int) -> Groups:
        return TextGroups(bounds, squares, 0 if self.exact else 8 * self.rounding)


class TextCosineScreen(TextScreen):
    """A screen that bounds minus the cosine, which is 0 just where two rows have no column in common."""

    shift = -1.0

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.exact, self.scale = False, 1.0
        self.query_multiplier = -1 - self.rounding

    def suits(self, space: Space) -> bool:
        return True

    def _scaled(self, side: RowSet, rows: slice, multiplier: float) -> tuple[sparse.csr_array, np.ndarray]:
        unit: sparse.csr_array = side.unit[rows]
        values = np.maximum(unit.data, FLOOR, dtype=np.float32)
        values *= multiplier
        return with_values(unit, values), np.zeros(unit.shape[0])

    def _grouped(self, bounds: np.ndarray, squares: np.ndarray, k: int) -> Groups:
        bounds[:, :k] -= 2.0**-100  # of the rows with nothing in common, only these can be neighbours
        return CosineGroups(bounds, 0, 3 * self.rounding)


def _parts(terms_before: np.ndarray) -> Iterator[slice]:
    """Cut the queries into runs, given the number of rare terms before each query and after the last."""
    start = 0
    while start < len(terms_before) - 1:
        fitting = int(np.searchsorted(terms_before, terms_before[start] + TERMS_AT_ONCE, "right")) - 1
        stop = min(start + QUERIES_AT_ONCE, max(fitting, start + 1))
        yield slice(start, stop)
        start = stop


class TextGroups(Groups):
    """Groups of evenly spaced rows, whose bounds are all at hand."""

    size = GROUP

    def __init__(self, bounds: np.ndarray, squares: np.ndarray | float, allowance: float) -> None:
        self.bounds, self.squares, self.allowance = bounds, squares, allowance
        self.minima = np.ascontiguousarray(bounds.reshape(len(bounds), GROUP, -1).min(axis=1).T)

    def open(self, group: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = group[:, None] + len(self.minima) * np.arange(GROUP)
        return columns, self.bounds.take(columns + (query * self.bounds.shape[1])[:, None])

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        return np.nextafter(bounds + self.allowance * (np.abs(bounds) + np.abs(self.squares)), np.inf)


class CosineGroups(TextGroups):
    """Groups in which a ceiling of 0 takes in every row that has a column in common with the query."""

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        return np.where(bounds < -FLOOR, super().ceiling(bounds), 0)

    def complete(self, ceiling: np.ndarray) -> np.ndarray:
        return ceiling == 0
