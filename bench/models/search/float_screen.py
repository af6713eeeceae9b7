"""A screen for dense rows that takes one matrix product, shrunk by more than its worst rounding error."""

from collections.abc import Iterator

import numpy as np

from bench.models.search.distances import Space, unit_rows
from bench.models.search.groups import Groups
from bench.models.search.screens import EPSILON, Screen
from bench.models.threads import Map, serial
from bench.rows import blocks

FARTHEST = 2**20  # a query may lie so many times the rows' span away before they are scaled anew
STRIP_ROWS = 1024  # with `query_rows`, a block of bounds that stays in a core's cache
PANEL_ROWS = 128  # OpenBLAS multiplies so small a matrix without copying it first
NARROW = 60  # columns, up to which panels are small enough for that


class FloatScreen(Screen):
    """|q - t|^2 as the product of [-2q, 1, |q|^2] and [t, |t|^2, 1], on centred rows."""

    query_rows = 512
    tile_rows = 16 * STRIP_ROWS
    block_elements = 2**16

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.cosine = space.metric == "cosine"
        self.centre = self._directions(self._sample(64)).mean(axis=0)
        self.exact = self._sums_exactly(space)
        if self.exact:
            self.centre = np.rint(self.centre)
        # A power of two brings the values near 1, within the range of float32, without rounding them.
        self.factor = 1.0 if self.exact else 2.0 ** -int(np.clip(np.frexp(self._span(space))[1], -500, 500))
        self.scale = self.factor**2 * (2 if self.cosine else 1)
        self._allow_for_rounding(space.train.shape[1])

    def suits(self, space: Space) -> bool:
        return self._sums_exactly(space) if self.exact else self._span(space) * self.factor < FARTHEST

    def _span(self, space: Space) -> float:
        low, high = (-1.0, 1.0) if self.cosine else space.extent
        return high - low

    def _sums_exactly(self, space: Space) -> bool:
        largest = 4 * space.train.shape[1] * self._span(space) ** 2
        return not self.cosine and largest * float(np.finfo(self.dtype).eps) < 1 and space.whole

    def _allow_for_rounding(self, width: int) -> None:
        precision = np.finfo(self.dtype)
        self.keep = 1.0 if self.exact else 1 - 4 * (width + 8) * float(precision.eps)
        self.slack = 0.0 if self.exact else width * float(precision.tiny) + self.cosine * 64 * EPSILON
        self._size_tiles((width + 2) * precision.bits // 8)
        if self.tile_rows > STRIP_ROWS:
            self.tile_rows -= self.tile_rows % STRIP_ROWS

    def _sample(self, size: int) -> np.ndarray:
        train = self.space.train
        return train[:: max(1, len(train) // size)][:size]

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        return unit_rows(rows.astype(np.float64, copy=False)) if self.cosine else rows

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        rows = np.subtract(self._directions(rows), self.centre, dtype=np.float64)
        rows *= self.factor
        return rows

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        return self._centred(rows)

    def _extended(self, rows: np.ndarray, each: Map) -> np.ndarray:
        extended: np.ndarray = np.empty((len(rows), self.row_bytes // np.dtype(self.dtype).itemsize), self.dtype)

        def fill(share: slice) -> None:
            for block in blocks(share.stop, self.block_elements // rows.shape[1], share.start):
                points = self._coordinates(rows[block])
                extended[block, :-2] = points
                extended[block, -2] = self.keep * np.einsum("ij,ij->i", points, points) - self.slack

        each(fill, blocks(len(rows), max(len(rows) // 8 + 1, 2**18 // rows.shape[1])))
        extended[:, -1] = 1
        return extended

    def prepare_tile(self, rows: slice, each: Map) -> np.ndarray:
        return self._extended(self.space.train[rows], each)

    def prepare_queries(self, rows: slice) -> np.ndarray:
        queries = self._extended(self.space.queries[rows], serial)
        queries[:, :-2] *= -2
        queries[:, -2:] = queries[:, [-1, -2]]
        return queries

    def bounds(self, queries: np.ndarray, tile: np.ndarray) -> np.ndarray:
        return queries @ tile.T

    def groups(self, queries: np.ndarray, tile: np.ndarray, k: int) -> Iterator[Groups]:
        # Larger groups leave fewer minima to look through, and more rows to multiply again.
        size = 2 ** int(np.clip(np.log2(3 * len(tile) / (k * (tile.shape[1] + 25))) / 2, 0, 4))
        if len(tile) >= max(STRIP_ROWS, 4 * k * size):
            for part in blocks(len(queries), PANEL_ROWS if tile.shape[1] <= NARROW else len(queries)):
                yield StripGroups(self, queries[part], tile, size)


class StripGroups(Groups):
    """Strip by strip, the bounds are reduced to their minima while they are in the cache, and then dropped."""

    def __init__(self, screen: FloatScreen, queries: np.ndarray, tile: np.ndarray, size: int) -> None:
        self.screen, self.queries, self.tile, self.size = screen, queries, tile, size
        strips, width = blocks(len(tile), STRIP_ROWS), tile.shape[1]
        minima = np.empty((len(strips), STRIP_ROWS // size, len(queries)), tile.dtype)
        columns, block = np.ascontiguousarray(queries.T), np.empty((STRIP_ROWS, len(queries)), tile.dtype)
        panel = PANEL_ROWS if width <= NARROW else STRIP_ROWS
        panels, members = block.reshape(-1, panel, len(queries)), block.reshape(size, -1, len(queries))
        for strip, least in zip(strips, minima, strict=True):
            if (filled := strip.stop - strip.start) == STRIP_ROWS:
                np.matmul(tile[strip].reshape(-1, panel, width), columns, out=panels)
            else:
                np.matmul(tile[strip], columns, out=block[:filled])
                block[filled:] = np.inf
            np.minimum.reduce(members, out=least)
        self.minima = minima.reshape(-1, len(queries))

    def open(self, group: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stride = STRIP_ROWS // self.size
        columns = (group // stride * STRIP_ROWS + group % stride)[:, None] + stride * np.arange(self.size)
        bounds = np.empty(columns.shape, self.tile.dtype)
        for block in blocks(len(group), 2**17 // (self.size * self.tile.shape[1])):
            rows, asking = self.tile.take(columns[block], 0, mode="clip"), self.queries.take(query[block], 0)
            np.matmul(rows, asking[:, :, None], out=bounds[block, :, None])
        bounds[columns >= len(self.tile)] = np.inf
        return columns, bounds

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        squares = np.abs(self.queries[:, -1]) + np.abs(bounds)
        return np.nextafter(bounds + 8 * ((1 - self.screen.keep) * squares + self.screen.slack), np.inf)


class Float32Screen(FloatScreen):
    dtype = np.float32
    replaceable = True
