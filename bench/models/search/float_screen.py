"""A screen for dense rows that takes one matrix product, shrunk by more than its worst rounding error."""

import numpy as np

from bench.models.search.distances import Space, unit_rows
from bench.models.search.screens import EPSILON, Pairs, Screen
from bench.models.threads import Map, serial
from bench.rows import blocks

STRIP_ROWS = 512  # with `query_rows`, a block of bounds that stays in a core's cache


class FloatScreen(Screen):
    """|q - t|^2 as the product of [-2q, 1, |q|^2] and [t, |t|^2, 1], on centred rows."""

    query_rows = 256
    block_elements = 2**16

    def __init__(self, space: Space, dtype: type) -> None:
        super().__init__(space)
        self.dtype, self.replaceable = dtype, dtype is np.float32
        self.cosine = space.metric == "cosine"
        width, precision = space.train.shape[1], np.finfo(dtype)
        self.centre = self._directions(self._sample(64)).mean(axis=0)
        low, high = (-1.0, 1.0) if self.cosine else space.extent
        self.exact = not self.cosine and 4 * width * (high - low) ** 2 * float(precision.eps) < 1 and space.whole
        if self.exact:
            self.centre = np.rint(self.centre)
        # A power of two brings the values near 1, within the range of float32, without rounding them.
        self.factor = 1.0 if self.exact else 2.0 ** -int(np.clip(np.frexp(high - low)[1], -500, 500))
        self.scale = self.factor**2 * (2 if self.cosine else 1)
        self._allow_for_rounding(width)

    def _allow_for_rounding(self, width: int) -> None:
        precision = np.finfo(self.dtype)
        self.keep = 1.0 if self.exact else 1 - 4 * (width + 8) * float(precision.eps)
        self.slack = 0.0 if self.exact else width * float(precision.tiny) + self.cosine * 64 * EPSILON
        self._size_tiles((width + 2) * precision.bits // 8)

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

    def below(self, queries: np.ndarray, tile: np.ndarray, cut: np.ndarray, most: int) -> Pairs | None:
        """Strip by strip, so that the bounds are compared while they are in the cache."""
        places, bounds = [], []
        cuts = np.tile(cut, (min(STRIP_ROWS, len(tile)), 1))
        block, under = np.empty_like(cuts), np.empty(cuts.shape, dtype=bool)
        for strip in blocks(len(tile), STRIP_ROWS):
            size = strip.stop - strip.start
            np.matmul(tile[strip], queries.T, out=block[:size])
            found = np.less(block[:size], cuts[:size], out=under[:size]).ravel().nonzero()[0]
            if (most := most - len(found)) < 0:
                return None
            places.append(found + strip.start * len(cut))
            bounds.append(block.take(found))
        column, query = np.divmod(np.concatenate(places), len(cut))
        return query, column, np.concatenate(bounds)
