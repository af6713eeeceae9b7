"""Exact nearest-neighbour search: a fast screen rules pairs out, and the rest are measured directly.

`distances` defines what a distance is. Screens only bound it from below, so the choice of screen
changes the time and never the answer.
"""

import numpy as np
from scipy import sparse

from bench.models.base import Matrix
from bench.models.search.distances import Space
from bench.models.search.float_screens import FloatScreen, ProjectionScreen
from bench.models.search.scan import scan, survivors
from bench.models.search.screens import ByteScreen, ManhattanScreen, Screen, SparseScreen
from bench.models.search.tree import tree_search

# A pair that survives a screen costs about as much as a hundred that do not.
MOST_SURVIVORS = 0.015


def nearest(train: Matrix, queries: Matrix, k: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Distances and row numbers (n_queries, k) of the nearest training rows, by distance and then row."""
    space = Space(train, queries, metric)
    n, width = train.shape
    if metric != "cosine" and not sparse.issparse(train) and width <= 12 and n >= 40 * (k + 2 ** (width * 0.6)):
        distances, rows, tied = tree_search(space, k)
        if len(tied):
            rest = Space(train, queries[tied], metric)
            distances[tied], rows[tied] = scan(_screen_for(rest, k), k)
    else:
        distances, rows = scan(_screen_for(space, k), k)
    return (np.sqrt(distances) if metric == "euclidean" else distances), rows


def _screen_for(space: Space, k: int) -> Screen:
    """The cheapest screen that is tight enough on a small trial."""
    if space.metric == "manhattan":
        return ManhattanScreen(space)
    if sparse.issparse(space.train):
        return SparseScreen(space)
    (n, width), n_queries = space.train.shape, len(space.queries)
    if n >= 8000 and n_queries >= 1000 and 256 <= width <= 8192:
        projection = ProjectionScreen(space)
        if survivors(projection, k) < MOST_SURVIVORS:
            return projection
    if space.bytes and width >= 256:
        return ByteScreen(space)
    if n * n_queries >= 2**22:
        single = FloatScreen(space, np.float32)
        if single.exact or survivors(single, k) < MOST_SURVIVORS:
            return single
    return FloatScreen(space, np.float64)
