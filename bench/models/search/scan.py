"""Walk the training rows tile by tile, keeping each query's best so far. Memory does not grow with the data."""

from functools import partial
from typing import Any

import numpy as np

from bench.models.search.screens import Screen
from bench.models.threads import blocks, parallel, thread_count

PREPARED_BYTES = 2**26


class Shortlist:
    """The k nearest rows found so far for one block of queries."""

    def __init__(self, screen: Screen, k: int, queries: slice) -> None:
        self.screen, self.k, self.queries = screen, k, queries
        self.prepared = screen.prepare_queries(screen.space.queries[queries])
        size = queries.stop - queries.start
        self.distances = np.full((size, k), np.inf)
        self.rows = np.zeros((size, k), dtype=np.intp)
        self.measured = 0

    def visit(self, tiles: list[tuple[slice, Any]]) -> None:
        """Tiles must come in training order: a later row then needs a strictly smaller distance."""
        for rows, tile in tiles:
            bounds = self.screen.bounds(self.prepared, tile)
            limit = self.distances[:, -1]
            if rows.start < self.k:
                limit = np.nextafter(self._first_limit(bounds, rows.start), np.inf)
            query, column = self._below(bounds, limit)
            distance = self._measure(bounds, query, column, rows.start)
            better = distance < limit[query]
            self._merge(query[better], column[better] + rows.start, distance[better])

    def _measure(self, bounds: np.ndarray, query: np.ndarray, column: np.ndarray, start: int) -> np.ndarray:
        if self.screen.exact:
            return bounds[query, column].astype(np.float64)
        self.measured += len(query)
        return self.screen.space.between(query + self.queries.start, column + start)

    def _first_limit(self, bounds: np.ndarray, start: int) -> np.ndarray:
        """A distance within which each query surely has k rows."""
        size, width = bounds.shape
        if width < self.k:
            return np.full(size, np.inf)
        # The least of each of many groups is much quicker to find than the k least of all, and nearly as low.
        groups = min(width, max(128, 8 * self.k))
        grouped = bounds[:, : width - width % groups].reshape(size, -1, groups)
        least = grouped.min(axis=1)
        if self.screen.exact:
            return np.partition(least, self.k - 1, axis=1)[:, self.k - 1].astype(np.float64)
        tries = min(groups, self.screen.first_tries * self.k)
        group = np.argpartition(least, tries - 1, axis=1)[:, :tries].ravel()
        query = np.repeat(np.arange(size), tries)
        column = grouped[query, :, group].argmin(axis=1) * groups + group
        return np.sort(self._measure(bounds, query, column, start).reshape(size, -1))[:, self.k - 1]

    def _below(self, bounds: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs whose bound is under the limit, by query and then by column."""
        scaled = limit * self.screen.scale
        rounded = scaled.astype(bounds.dtype)
        rounded = np.where(rounded < scaled, np.nextafter(rounded, np.inf), rounded)
        rounded[limit == 0] = -np.inf  # nothing beats a distance of 0
        under = bounds < rounded[:, None]
        if self.screen.exact and np.count_nonzero(under) > under.size // 16:
            # Mass ties: only the first k at the limit can win, and sorting them all would be slow.
            tied = bounds == np.nextafter(rounded, -np.inf)[:, None]
            under &= ~(tied & (tied.cumsum(axis=1, dtype=np.int32) > self.k))
        return np.divmod(np.flatnonzero(under), bounds.shape[1])

    def _merge(self, query: np.ndarray, row: np.ndarray, distance: np.ndarray) -> None:
        size, k = self.rows.shape
        query = np.concatenate([np.repeat(np.arange(size), k), query])
        row = np.concatenate([self.rows.ravel(), row])
        distance = np.concatenate([self.distances.ravel(), distance])
        order = np.lexsort((distance, query.astype(np.uint16)))  # stable, so ties stay in training order
        counts = np.bincount(query)
        best = order[(counts.cumsum() - counts)[:, None] + np.arange(k)]
        self.rows, self.distances = row[best], distance[best]


def scan(screen: Screen, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and row numbers (n_queries, k)."""
    train, n_queries, threads = screen.space.train, screen.space.queries.shape[0], thread_count()
    tiles = blocks(train.shape[0], screen.tile_rows)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)

    def prepare(tile: slice) -> tuple[slice, Any]:
        return tile, screen.prepare_tile(train[tile])

    with parallel(n_queries * train.shape[0] * (1 + screen.row_bytes // 512)) as each:
        for batch in blocks(n_queries, max(threads, PREPARED_BYTES // (screen.row_bytes + 16 * k))):
            # Equal blocks, as many for each thread, so that none waits for another.
            size = batch.stop - batch.start
            count = threads * -(-size // (threads * screen.query_rows))
            lists = each(partial(Shortlist, screen, k), blocks(batch.stop, -(-size // count), batch.start))
            for group in blocks(len(tiles), min(threads, 4)):
                each(partial(Shortlist.visit, tiles=each(prepare, tiles[group])), lists)
            distances[batch] = np.concatenate([shortlist.distances for shortlist in lists])
            rows[batch] = np.concatenate([shortlist.rows for shortlist in lists])
    return distances, rows


def survivors(screen: Screen, k: int) -> float:
    """The share of pairs, beyond the unavoidable, that this screen leaves to be measured in a small trial."""
    train = screen.space.train
    tile = slice(0, min(len(train), screen.tile_rows))
    trial = Shortlist(screen, k, slice(0, min(len(screen.space.queries), 16)))
    trial.visit([(tile, screen.prepare_tile(train[tile]))])
    return (trial.measured / len(trial.rows) - (screen.first_tries + 2) * k) / tile.stop
