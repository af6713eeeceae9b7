"""Exact nearest-neighbour search: a fast screen rules pairs out, and the rest are measured directly.

`distances` defines what a distance is. Screens only bound it from below, so the choice of screen
changes the time and never the answer.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import sparse

from bench.models.base import Matrix
from bench.models.search.byte_screen import ByteScreen
from bench.models.search.distances import LONG_ROW, Space
from bench.models.search.float_screen import FloatScreen
from bench.models.search.projection import WIDEST_FOR_COMPONENTS, ByteProjectionScreen, ProjectionScreen
from bench.models.search.scan import scan
from bench.models.search.screens import ManhattanScreen, Screen, SparseScreen
from bench.models.search.shortlist import TooLoose
from bench.models.search.tree import tree_search

# Where each method starts to pay. These change the time, never the answer.
WIDEST_FOR_TREE = 12
TREE_ROWS_PER_VISIT = 40
TREE_GROWTH = 0.6  # the rows that a query visits double with every 1 / 0.6 columns
LEAST_TO_PROJECT = (8000, 1000)  # training rows and queries
LEAST_TO_PROJECT_WIDE_PIXELS = (1000, 400)


def nearest(train: Matrix, queries: Matrix, k: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Distances and row numbers (n_queries, k) of the nearest training rows, by distance and then row."""
    space = Space(train, queries, metric)
    if _tree_pays(space, k):
        distances, rows, tied = tree_search(space, k)
        if len(tied):
            distances[tied], rows[tied] = _screened(Space(train, queries[tied], metric), k)
    elif metric == "cosine" and (whole := space.whole_queries()).any() and not whole.all():
        # Whole numbers have a formula of their own, and a query's answer must not depend on its batch.
        distances, rows = np.empty((len(whole), k)), np.empty((len(whole), k), dtype=np.intp)
        for part in (whole, ~whole):
            distances[part], rows[part] = _screened(Space(train, queries[part], metric), k)
    else:
        distances, rows = _screened(space, k)
    return (np.sqrt(distances) if metric == "euclidean" else distances), rows


def _tree_pays(space: Space, k: int) -> bool:
    n, width = space.train.shape
    if space.metric == "cosine" or sparse.issparse(space.train) or width > WIDEST_FOR_TREE:
        return False
    visited = k + 2 ** (width * TREE_GROWTH)
    return n >= TREE_ROWS_PER_VISIT * visited


def _screened(space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
    for screen in _screens(space):
        with suppress(TooLoose):
            return scan(screen, k)
    raise AssertionError("the last screen is never replaceable")


def _screens(space: Space) -> Iterator[Screen]:
    """From the quickest to the tightest."""
    (n, width), n_queries = space.train.shape, space.queries.shape[0]
    if sparse.issparse(space.train):
        yield SparseScreen(space)
    if space.metric == "manhattan":
        yield ManhattanScreen(space)
    # Projecting costs as much as a brute-force search for a hundred queries, so it needs many to pay.
    wide, pixels = width > WIDEST_FOR_COMPONENTS, space.bytes and space.metric == "euclidean"
    projectable = pixels if wide else width >= LONG_ROW
    least_rows, least_queries = LEAST_TO_PROJECT_WIDE_PIXELS if wide else LEAST_TO_PROJECT
    if projectable and n >= least_rows and n_queries >= least_queries:
        yield ByteProjectionScreen(space) if pixels else ProjectionScreen(space)
    if space.bytes and width >= LONG_ROW:
        yield ByteScreen(space)
    if not wide:
        yield FloatScreen(space, np.float32)
    yield FloatScreen(space, np.float64)
