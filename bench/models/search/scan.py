"""Walk the training rows tile by tile, keeping each query's best so far. Memory does not grow with the data."""

from functools import partial

import numpy as np

from bench.models.search.screens import Screen
from bench.models.search.shortlist import Shortlist
from bench.models.threads import parallel, threads_for
from bench.rows import blocks

PREPARED_BYTES = 2**26  # of queries at a time
KEPT_BYTES = 2**26  # of tiles; those beyond are prepared again for each search


def prepare(screen: Screen) -> None:
    """Make the tiles that are kept."""
    n = screen.space.train.shape[0]
    tiles = blocks(n, screen.tile_rows)[: KEPT_BYTES // (screen.row_bytes * min(n, screen.tile_rows))]
    if not screen.tiles:
        with parallel(screen.space.train.size) as each:
            screen.tiles[:] = [screen.prepare_tile(tile, each) for tile in tiles]


def scan(screen: Screen, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and row numbers (n_queries, k)."""
    (n, width), n_queries = screen.space.train.shape, screen.space.queries.shape[0]
    tiles, work = blocks(n, screen.tile_rows), n_queries * n * (1 + width // 512)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)
    threads = threads_for(work)
    prepare(screen)

    with parallel(work) as each:
        for batch in blocks(n_queries, max(threads, PREPARED_BYTES // (screen.row_bytes + 16 * k))):
            # Equal blocks, as many for each thread, so that none waits for another.
            size = batch.stop - batch.start
            count = threads * -(-size // (threads * screen.query_rows))
            lists = each(partial(Shortlist, screen, k), blocks(batch.stop, -(-size // count), batch.start))
            for number, tile in enumerate(tiles):
                ready = screen.tiles[number] if number < len(screen.tiles) else screen.prepare_tile(tile, each)
                each(partial(Shortlist.visit, rows=tile, tile=ready), lists)
            distances[batch] = np.concatenate([shortlist.distances for shortlist in lists])
            rows[batch] = np.concatenate([shortlist.rows for shortlist in lists])
    return distances, rows
