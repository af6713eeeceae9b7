"""The scan: walk the training rows tile by tile, keeping each query's nearest so far, in bounded memory."""

from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from bench.models.search.float_screens import Leaves, ProjectionScreen, join_pairs
from bench.models.search.screens import Groups, Pairs, Screen, pairs_below
from bench.utils.rows import blocks, parallel, threads_for

STAGES = (0.65, 0.82)  # fractions of the limit
USUAL_PAIRS = 8  # new to a query at once, for each of its k
ROW_BITS = 36
NO_ROW = 2**ROW_BITS - 1
PREPARED_BYTES = 2**26  # of queries at a time
KEPT_BYTES = 2**26  # of tiles; those beyond are prepared again for each search


class TooLoose(Exception):
    """The screen leaves so many pairs to be measured that a tighter one would be quicker."""


class Shortlist:
    """The k nearest rows so far for a block of queries, and the ways in which a tile improves on them."""

    def __init__(self, screen: Screen, k: int, queries: slice) -> None:
        self.screen, self.k, self.queries = screen, k, queries
        self.prepared = screen.prepare_queries(queries)
        size = queries.stop - queries.start
        self.distances = np.full((size, k), np.inf)
        self.rows = np.full((size, k), NO_ROW)

    def visit(self, rows: slice, tile: Any) -> None:
        """Take in a tile's nearer rows. Tiles must come in training order, as a tie goes to the earlier row."""
        if isinstance(self.screen, ProjectionScreen):
            self._take_from_leaves(self.screen, tile, rows)
            return
        if self._take_from_groups(self.screen.groups(self.prepared, tile, self.k), rows):
            return
        bounds = self.screen.bounds(self.prepared, tile)
        if rows.start >= self.k:
            candidates = pairs_below(bounds, self._cut(self.distances[:, -1]))
            if len(candidates[0]) <= self._budget(rows):
                self._consider(*candidates, rows.start)
                return
        # No limit is known yet, or this tile is much nearer than those before, as in rows sorted by class.
        (self._take_exact if self.screen.exact else self._take_bounded)(bounds, rows)

    def _take_from_groups(self, parts: Iterator[Groups], rows: slice) -> bool:
        """Try the groups. Change nothing and return False if there are none, too many pairs or too low a ceiling."""
        cut = self._cut(self.distances[:, -1])
        budget = self._budget(rows)
        ceiling, complete = np.empty_like(cut), np.empty(len(cut), bool)
        candidates: list[Pairs] = []
        start = 0
        for groups in parts:
            part = slice(start, start + groups.minima.shape[1])
            ceiling[part] = groups.ceiling(groups.kth(self.k))
            complete[part] = groups.complete(ceiling[part])
            pairs = groups.below(np.minimum(cut[part], ceiling[part]), budget)
            if pairs is None:
                return False
            candidates.append((pairs[0] + start, *pairs[1:]))
            budget -= len(pairs[0])
            start = part.stop
        if not candidates:
            return False
        before = self.distances.copy(), self.rows.copy()
        self._consider(*join_pairs(candidates), rows.start)
        # What was left out is at or above the ceiling. It cannot matter if the k-th is now under that.
        if ((cut <= ceiling) | (self._cut_with_ties() <= ceiling) | complete).all():
            return True
        self.distances, self.rows = before
        return False

    def _budget(self, rows: slice) -> int:
        """Count how many of a tile's pairs are affordable to measure."""
        per_query = 4 * self.screen.first_tries * self.k + self.screen.usual_survivors * (rows.stop - rows.start)
        return int(len(self.rows) * per_query)

    def _cut(self, limit: np.ndarray) -> np.ndarray:
        """Turn each distance limit into a cut: a nearer pair has a bound under it. Nothing is nearer than 0."""
        scaled = limit * self.screen.scale + self.screen.shift
        rounded = scaled.astype(self.screen.dtype)
        rounded = np.where(rounded < scaled, np.nextafter(rounded, np.inf), rounded)
        rounded[limit == 0] = -np.inf
        return rounded

    def _groups(self, bounds: np.ndarray) -> np.ndarray:
        """Group the columns. Each group's least is much quicker to find than the k least of all, and nearly as low."""
        size, width = bounds.shape
        count = min(width, max(128, 8 * self.k))
        return bounds[:, : width - width % count].reshape(size, -1, count)

    def _take_exact(self, bounds: np.ndarray, rows: slice) -> None:
        limit = np.full(len(bounds), np.inf, bounds.dtype)
        if bounds.shape[1] >= self.k:
            limit = np.partition(self._groups(bounds).min(axis=1), self.k - 1, axis=1)[:, self.k - 1]
        within = bounds <= limit[:, None]
        if np.count_nonzero(within) > within.size // 16:
            # Mass ties: only the first k at the limit can win, and sorting them all would be slow.
            tied = bounds == limit[:, None]
            within &= ~(tied & (tied.cumsum(axis=1, dtype=np.int32) > self.k))
        query, column = np.divmod(np.flatnonzero(within), bounds.shape[1])
        self._consider(query, column, bounds[query, column], rows.start)

    def _take_bounded(self, bounds: np.ndarray, rows: slice) -> None:
        """Measure each query's most promising rows; their distances then rule most of the others out."""
        grouped = self._groups(bounds)
        tries = min(grouped.shape[2], self.screen.first_tries * self.k)
        group = np.argpartition(grouped.min(axis=1), tries - 1, axis=1)[:, :tries].ravel()
        query = np.repeat(np.arange(len(bounds)), tries)
        column = grouped[query, :, group].argmin(axis=1) * grouped.shape[2] + group
        self._consider(query, column, bounds[query, column], rows.start)
        bounds[query, column] = np.inf

        pairs = self._still_open(*pairs_below(bounds, self._cut_with_ties()), rows.start)
        if self.screen.replaceable and len(pairs[0]) > self._budget(rows):
            raise TooLoose
        self._consider(*pairs, rows.start)

    def _take_from_leaves(self, screen: ProjectionScreen, leaves: Leaves, rows: slice) -> None:
        first, tried = leaves.promising(self.prepared, screen.first_tries * self.k)
        self._consider(*first, rows.start)
        cut = self._cut_with_ties()
        candidates = leaves.below(self.prepared, cut, screen.reach(self.prepared, cut), tried, self._budget(rows))
        if candidates is None:
            raise TooLoose
        # These bounds are loose. Measuring the lowest first brings the limits down before the many higher ones.
        query, column, bound = candidates
        stage = np.sum([bound >= (fraction * cut)[query] for fraction in STAGES], axis=0, dtype=np.uint8)
        for number in range(len(STAGES) + 1):
            due = np.flatnonzero(stage == number)
            self._consider(*self._still_open(query[due], column[due], bound[due], rows.start), rows.start)

    def _cut_with_ties(self) -> np.ndarray:
        return np.nextafter(np.maximum(self._cut(self.distances[:, -1]), self.screen.shift), np.inf)

    def _still_open(self, query: np.ndarray, column: np.ndarray, bound: np.ndarray, start: int) -> Pairs:
        """Keep the pairs that may be nearer than their query's k-th, or as near and earlier."""
        open_ = bound < self._cut(self.distances[:, -1])[query]
        open_ |= (bound < self._cut_with_ties()[query]) & (column < (self.rows[:, -1] - start)[query])
        kept = np.flatnonzero(open_)
        return query[kept], column[kept], bound[kept]

    def _consider(self, query: np.ndarray, column: np.ndarray, bound: np.ndarray, start: int) -> None:
        """Measure these pairs, and merge them into each query's k nearest."""
        order = np.argsort(query.astype(np.uint16), kind="stable")
        query, row = query[order], column[order] + start
        distance = bound[order] if self.screen.exact else self.screen.space.between(query + self.queries.start, row)
        near = np.flatnonzero(distance <= self.distances[query, -1])
        counts = np.bincount(query[near], minlength=len(self.rows))
        # Ties can bring one query thousands of pairs. Merged with it, every other would be padded to that length.
        magnitudes = np.frexp(counts // (USUAL_PAIRS * self.k))[1]
        for magnitude in np.unique(magnitudes[counts > 0]):
            is_due = magnitudes == magnitude
            due = near[is_due.repeat(counts)]
            self._merge(counts * is_due, row[due], distance[due])

    def _merge(self, counts: np.ndarray, row: np.ndarray, distance: np.ndarray) -> None:
        """Merge pairs, listed query by query with `counts` for each, into the k nearest."""
        # Each query's new pairs go into its own line of a matrix, after those that it has. Others need no line.
        k = self.k
        changed = np.flatnonzero(counts)
        counts = counts[changed]
        n_known = k if self.distances[changed, 0].min() < np.inf else 0
        width = max(k, n_known + counts.max())
        starts = np.arange(len(changed)) * width + n_known
        places = np.arange(len(row)) + np.repeat(starts - (counts.cumsum() - counts), counts)
        distances, rows = np.full((len(changed), width), np.inf), np.full((len(changed), width), NO_ROW)
        distances[:, :n_known], rows[:, :n_known] = self.distances[changed, :n_known], self.rows[changed, :n_known]
        distances.put(places, distance)
        rows.put(places, row)
        self.distances[changed], self.rows[changed] = _nearest_first(distances, rows, k)


def _nearest_first(distances: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep the k least of each line, by distance and then row. Two sorts are several times as quick as `lexsort`."""
    order = distances.argsort(axis=1) + np.arange(0, distances.size, distances.shape[1])[:, None]
    distances, keys = distances.take(order), rows.take(order)
    rises = distances[:, 1:] > distances[:, :-1]
    if rises[:, :k].all():  # no ties
        return distances[:, :k], keys[:, :k]
    keys[:, 1:] += rises.cumsum(axis=1) << ROW_BITS
    keys.sort(axis=1)
    return distances[:, :k], keys[:, :k] & NO_ROW


def prepare(screen: Screen) -> None:
    """Make the tiles that are kept."""
    n = screen.space.train.shape[0]
    tiles = blocks(n, screen.tile_rows)[: KEPT_BYTES // (screen.row_bytes * min(n, screen.tile_rows))]
    if not screen.tiles:
        with parallel(screen.space.train.size) as parallel_map:
            screen.tiles[:] = [screen.prepare_tile(tile, parallel_map) for tile in tiles]


def scan(screen: Screen, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the distances and the numbers (n_queries, k) of the nearest training rows."""
    n, width = screen.space.train.shape
    n_queries = screen.space.queries.shape[0]
    tiles = blocks(n, screen.tile_rows)
    work = n_queries * n * (1 + width // 512)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)
    threads = threads_for(work)
    prepare(screen)

    with parallel(work) as parallel_map:
        for batch in blocks(n_queries, max(threads, PREPARED_BYTES // (screen.row_bytes + 16 * k))):
            # Equal blocks, as many for each thread, so that none waits for another.
            size = batch.stop - batch.start
            count = threads * ceil(size / (threads * screen.query_rows))
            shortlists = parallel_map(
                partial(Shortlist, screen, k), blocks(batch.stop, ceil(size / count), batch.start)
            )
            for number, tile in enumerate(tiles):
                is_kept = number < len(screen.tiles)
                ready = screen.tiles[number] if is_kept else screen.prepare_tile(tile, parallel_map)
                parallel_map(partial(Shortlist.visit, rows=tile, tile=ready), shortlists)
            distances[batch] = np.concatenate([shortlist.distances for shortlist in shortlists])
            rows[batch] = np.concatenate([shortlist.rows for shortlist in shortlists])
    return distances, rows
