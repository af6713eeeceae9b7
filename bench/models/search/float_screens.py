"""Screens for dense rows, which take one matrix product and shrink it by more than its worst rounding error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.models.search.distances import MAX_WIDTH_FOR_COMPONENTS, Space, byte_dots, byte_squares, pack, unit_rows
from bench.models.search.screens import EPSILON, Groups, Pairs, Screen
from bench.utils.rows import Map, blocks, serial

MAX_SPANS = 2**20  # a query may lie so many times the rows' span away before they are scaled anew
STRIP_ROWS = 1024  # with `query_rows`, a block of bounds that stays in a core's cache
PANEL_ROWS = 128  # OpenBLAS multiplies so small a matrix without copying it first
NARROW = 60  # columns, up to which panels are small enough for that
LEAF_ROWS = 512
MIN_LEAVES = 8  # with fewer, little is skipped, and the whole tile gives a better first limit
BOX_COLUMNS = 12  # the leading coordinates, along which leaves are cut and bounded
PROJECTED = 93  # with the residual and two terms for the squares, 96 columns
PIVOTS = 64  # training rows that stand in for the components of very wide rows
MIN_STRENGTH = 1e-6  # of the strongest direction; a weaker one cannot be made orthogonal precisely enough

SearchedLeaves = list[tuple[np.ndarray, np.ndarray]]  # for each leaf: some queries, and places in the leaf for each


class FloatScreen(Screen[np.ndarray, np.ndarray]):
    """A screen that takes |q - t|^2 as the product of [-2q, 1, |q|^2] and [t, |t|^2, 1], on centred rows."""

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
        return self._sums_exactly(space) if self.exact else self._span(space) * self.factor < MAX_SPANS

    def _span(self, space: Space) -> float:
        low, high = (-1.0, 1.0) if self.cosine else space.extent
        return high - low

    def _sums_exactly(self, space: Space) -> bool:
        largest = 4 * space.train.shape[1] * self._span(space) ** 2
        return not self.cosine and largest * float(np.finfo(self.dtype).eps) < 1 and space.whole

    def _allow_for_rounding(self, width: int) -> None:
        precision = np.finfo(self.dtype)
        self.keep = 1.0 if self.exact else 1 - 4 * (width + 8) * float(precision.eps)
        self.slack = 0.0 if self.exact else width * float(precision.tiny) + (64 * EPSILON if self.cosine else 0)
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

    def _extended(self, rows: np.ndarray, parallel_map: Map) -> np.ndarray:
        extended: np.ndarray = np.empty((len(rows), self.row_bytes // np.dtype(self.dtype).itemsize), self.dtype)

        def fill(part: slice) -> None:
            for block in blocks(part.stop, self.block_elements // rows.shape[1], part.start):
                points = self._coordinates(rows[block])
                extended[block, :-2] = points
                extended[block, -2] = self.keep * np.einsum("ij,ij->i", points, points) - self.slack

        parallel_map(fill, blocks(len(rows), max(len(rows) // 8 + 1, 2**18 // rows.shape[1])))
        extended[:, -1] = 1
        return extended

    def prepare_tile(self, rows: slice, parallel_map: Map) -> np.ndarray:
        return self._extended(self.space.train[rows], parallel_map)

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
    """Groups whose bounds are reduced to their minima strip by strip, while in the cache, and then dropped."""

    def __init__(self, screen: FloatScreen, queries: np.ndarray, tile: np.ndarray, size: int) -> None:
        self.screen, self.queries, self.tile, self.size = screen, queries, tile, size
        strips, width = blocks(len(tile), STRIP_ROWS), tile.shape[1]
        minima = np.empty((len(strips), STRIP_ROWS // size, len(queries)), tile.dtype)
        columns = np.ascontiguousarray(queries.T)
        block = np.empty((STRIP_ROWS, len(queries)), tile.dtype)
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
            rows = self.tile.take(columns[block], 0, mode="clip")
            queries = self.queries.take(query[block], 0)
            np.matmul(rows, queries[:, :, None], out=bounds[block, :, None])
        bounds[columns >= len(self.tile)] = np.inf
        return columns, bounds

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        squares = np.abs(self.queries[:, -1]) + np.abs(bounds)
        return np.nextafter(bounds + 8 * ((1 - self.screen.keep) * squares + self.screen.slack), np.inf)


class Float32Screen(FloatScreen):
    """The same screen in float32, which is quicker but looser."""

    dtype = np.float32
    replaceable = True


class Leaves:
    """A tile's projected rows, cut into leaves of near neighbours, so that a query can skip whole leaves.

    Rows and queries are in the form of `FloatScreen`: their product is the bound.
    """

    def __init__(self, rows: np.ndarray) -> None:
        points = np.ascontiguousarray(rows[:, :BOX_COLUMNS])
        self.members = [np.arange(len(rows))]
        while len(self.members[0]) > LEAF_ROWS and len(rows) > MIN_LEAVES * LEAF_ROWS:
            self.members = [half for members in self.members for half in _halves(points, members)]
        self.rows = [rows[members] for members in self.members]
        boxes = [np.ascontiguousarray(points[members].T) for members in self.members]
        self.low = np.array([box.min(axis=1) for box in boxes])
        self.high = np.array([box.max(axis=1) for box in boxes])
        self.middle = np.array([box.mean(axis=1) for box in boxes])

    def promising(self, queries: np.ndarray, count: int) -> tuple[Pairs, SearchedLeaves]:
        """Find each query's `count` lowest bounds in the leaf that is nearest to it."""
        homes = (queries[:, :BOX_COLUMNS] @ self.middle.T + (self.middle**2).sum(axis=1)).argmin(axis=1)
        parts, tried = [], []
        for leaf, (rows, members) in enumerate(zip(self.rows, self.members, strict=True)):
            at_home = np.flatnonzero(homes == leaf)
            taken = min(count, len(rows))
            bounds = queries[at_home] @ rows.T
            places = np.argpartition(bounds, taken - 1, axis=1)[:, :taken]
            lowest = np.take_along_axis(bounds, places, 1)
            parts.append((at_home.repeat(taken), members[places].ravel(), lowest.ravel()))
            tried.append((at_home, places))
        return join_pairs(parts), tried

    def below(
        self, queries: np.ndarray, cut: np.ndarray, reach: np.ndarray, tried: SearchedLeaves, max_pairs: int
    ) -> Pairs | None:
        """Find the untried pairs under their query's cut, in the leaves within its reach; None if over `max_pairs`."""
        points = np.ascontiguousarray(queries[:, :BOX_COLUMNS].T) / -2
        parts = []
        leaves = zip(self.rows, self.members, self.low, self.high, tried, strict=True)
        for rows, members, low, high, (at_home, places) in leaves:
            gaps = np.maximum(np.maximum(low[:, None] - points, points - high[:, None]), 0)
            near = np.einsum("ij,ij->j", gaps, gaps) <= reach
            near[at_home] = True
            searching = np.flatnonzero(near)
            bounds = queries[searching] @ rows.T
            bounds[np.searchsorted(searching, at_home)[:, None], places] = np.inf
            under_cut = (bounds < cut[searching, None]).ravel().nonzero()[0]
            max_pairs -= len(under_cut)
            if max_pairs < 0:
                return None
            query = under_cut // len(rows)
            parts.append((searching[query], members[under_cut - query * len(rows)], bounds.take(under_cut)))
        return join_pairs(parts)


def _halves(points: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    widest = points[members[:: len(members) // 64 + 1]].var(axis=0).argmax()
    return np.array_split(members[np.argpartition(points[members, widest], len(members) // 2)], 2)


def join_pairs(parts: list[Pairs]) -> Pairs:
    """Concatenate several lists of pairs."""
    query, column, bound = map(np.concatenate, zip(*parts, strict=True))
    return query, column, bound


class ProjectionScreen(Float32Screen):
    """A screen that compares rows' leading principal components, plus the lengths of what is left of them.

    An orthogonal projection never lengthens a difference, so the bound holds for any basis. A good one makes it tight.
    """

    query_rows = 1024
    first_tries = 2

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.exact = False
        self.basis, error = self._find_basis()
        # The widest directions come first, as leaves are cut along those.
        leading = self._project(self._sample(128))[0]
        self.basis = self.basis @ np.linalg.eigh(leading.T @ leading)[1][:, ::-1]
        self._allow_for_rounding(self.basis.shape[1] + 1)
        self.keep -= 8 * float(np.sqrt(error))  # the residual is the root of a difference
        self.tile_rows = 2**16

    def _find_basis(self) -> tuple[np.ndarray, float]:
        """Find the basis, and the relative error that it leaves in a row's squared length."""
        return self._components(PROJECTED), self.space.train.shape[1] * EPSILON

    def _components(self, count: int) -> np.ndarray:
        sample = self._centred(self._sample(1024))
        basis = np.random.default_rng(0).standard_normal((sample.shape[1], count))
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        return basis

    def _project(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the centred rows' coordinates in the basis, and their whole squared lengths."""
        rows = self._centred(rows)
        return rows @ self.basis, np.einsum("ij,ij->i", rows, rows)

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        leading, squares = self._project(rows)
        residual = squares - np.einsum("ij,ij->i", leading, leading)
        return np.column_stack([leading, np.sqrt(np.maximum(residual, 0))])

    def prepare_tile(self, rows: slice, parallel_map: Map) -> Any:
        return Leaves(super().prepare_tile(rows, parallel_map))

    def reach(self, queries: np.ndarray, cut: np.ndarray) -> np.ndarray:
        """Find how far a leaf's box may be and still hold a row under the cut, whatever the rounding."""
        return cut + 8 * ((1 - self.keep) * (cut + np.abs(queries[:, -1])) + self.slack)


class ByteProjectionScreen(ProjectionScreen):
    """A screen that projects onto the span of a few byte rows, by integer dot products and without a float copy."""

    usual_survivors = 0.1
    block_elements = 2**21

    def _find_basis(self) -> tuple[np.ndarray, float]:
        if self.space.train.shape[1] > MAX_WIDTH_FOR_COMPONENTS:
            spanning = self._sample(PIVOTS - 1)
        else:
            components = self._components(PROJECTED - 1).T
            components *= 127 / np.abs(components).max(axis=1, keepdims=True)
            # A constant row in the span takes the offset of 128 out again.
            spanning = np.rint(128 + np.pad(components, ((0, 1), (0, 0)))).astype(np.uint8, order="C")
        spanning = np.ascontiguousarray(np.vstack([spanning, np.rint(self.centre).astype(np.uint8)]))
        self.packed = pack(spanning)
        products = byte_dots(spanning, self.packed)
        self.centre_dots = products[-1]
        strengths, directions = np.linalg.eigh(products[:-1, :-1])
        strong = strengths > MIN_STRENGTH * max(strengths[-1], 1)
        basis = np.zeros((len(spanning), max(len(strengths), BOX_COLUMNS)))
        basis[:-1, : strong.sum()] = directions[:, strong] / np.sqrt(strengths[strong])
        return basis, len(strengths) * EPSILON / MIN_STRENGTH

    def _project(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        dots = byte_dots(rows, self.packed)
        squares = byte_squares(rows) - 2 * dots[:, -1] + self.centre_dots[-1]
        dots -= self.centre_dots
        return dots @ (self.basis * self.factor), squares * self.factor**2
