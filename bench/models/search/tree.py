"""A k-d tree for few columns and many rows, where it visits a small part of the data."""

import numpy as np
from scipy.spatial import cKDTree

from bench.models.search.distances import Space
from bench.models.threads import WORTH_THREADS, thread_count

SPARE = 1e-12  # far more than the tree's own rounding


def tree_search(space: Space, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distances and rows (n_queries, k), and the queries left open by too many ties at the k-th place."""
    _ = space.extent  # refuses values that would overflow
    n, n_queries = len(space.train), len(space.queries)
    tree = cKDTree(space.train, leafsize=24, balanced_tree=False)
    power, workers = (1 if space.metric == "manhattan" else 2), thread_count()
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)
    unsettled = np.arange(n_queries)
    for depth in (k + 1, min(n, 4 * k + 16)):
        threads = workers if n * len(unsettled) > 10 * WORTH_THREADS else 1
        rough, found = tree.query(space.queries[unsettled], depth, p=power, workers=threads)
        # If the farthest row found is clearly beyond the k-th, no row outside the list can tie with it.
        clear = rough[:, -1] > rough[:, k - 1] * (1 + SPARE)
        settled, found = unsettled[clear], np.sort(found[clear], axis=1)
        exact = space.between(np.repeat(settled, depth), found.ravel()).reshape(found.shape)
        order = np.argsort(exact, axis=1, kind="stable")[:, :k]
        distances[settled], rows[settled] = (np.take_along_axis(part, order, 1) for part in (exact, found))
        unsettled = unsettled[~clear]
        if not len(unsettled):
            break
    return distances, rows, unsettled
