"""A quick search for many neighbours, among rows that are rounded to a grid of whole numbers.

No row is longer than `RADIUS`, so float32 holds every sum exactly. One product gives the distances themselves, in
whatever order BLAS adds them, and nothing needs measuring twice.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from bench.models.base import Matrix
from bench.models.threads import parallel
from bench.rows import blocks

RADIUS = 2000  # four times its square, with some rounding, is under 2^24
PAIRS_AT_ONCE = 2**18
LEAST_QUERIES_AT_ONCE = 48
COMMON_SHARE = 0.03  # of the rows; a sparse column that more of them fill is multiplied densely
MOST_DENSE_CELLS = 2**24
ROW_BITS, DISTANCE_BITS = 27, 25
ZERO_PRODUCT = 2**23  # less any product of two rows, it is still positive
MOST_QUERIES_AT_ONCE = 2 ** (63 - ROW_BITS - DISTANCE_BITS)


def on_grid(X: Matrix, length: float) -> Matrix:
    """Rows of this length reach the radius, and longer ones are shortened to it. With 0, every row reaches it."""
    if sparse.issparse(X):
        lengths = np.maximum(np.sqrt(X.power(2) @ np.ones(X.shape[1])), length or np.finfo(float).tiny)
        values = np.rint(X.data / np.repeat(lengths, np.diff(X.indptr)) * RADIUS).astype(np.float32)
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)
    lengths = np.maximum(np.linalg.norm(X, axis=1, keepdims=True), length or np.finfo(float).tiny)
    return np.rint(X / lengths * RADIUS).astype(np.float32)


def nearest_on_grid(train: Matrix, queries: Matrix, k: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Distances and row numbers (n_queries, k), by distance and then row. Sparse rows take the cosine only."""
    n, n_queries = train.shape[0], queries.shape[0]
    measure = _measurer(train, queries, metric)
    size = int(np.clip(PAIRS_AT_ONCE // n, LEAST_QUERIES_AT_ONCE, MOST_QUERIES_AT_ONCE))
    with parallel(n * n_queries) as each:
        keys = np.concatenate(each(lambda block: _least(measure(block), k), blocks(n_queries, size)))
    distances, rows = (keys >> ROW_BITS) % 2**DISTANCE_BITS, keys % 2**ROW_BITS
    if metric == "cosine":
        return (distances - ZERO_PRODUCT) / RADIUS**2 + 1, rows
    return np.sqrt(distances) if metric == "euclidean" else distances.astype(float), rows


def _measurer(train: Matrix, queries: Matrix, metric: str) -> Callable[[slice], np.ndarray]:
    """A function from a block of queries to whole numbers that grow with their distance from each training row."""
    if metric == "manhattan":
        train = train.astype(float)
        return lambda block: cdist(queries[block], train, "cityblock")
    if metric == "euclidean":
        train = np.vstack([train.T, (train**2).sum(axis=1), np.ones(len(train), np.float32)])
        queries = np.column_stack([-2 * queries, np.ones(len(queries), np.float32), (queries**2).sum(axis=1)])
        return lambda block: queries[block] @ train
    if not sparse.issparse(train):
        return lambda block: ZERO_PRODUCT - queries[block] @ train.T
    filled, columns = np.bincount(train.indices, minlength=train.shape[1]), train.T.tocsr()
    common = np.argsort(-filled, kind="stable")[: MOST_DENSE_CELLS // train.shape[0]]
    common = common[filled[common] > COMMON_SHARE * train.shape[0]]
    dense, is_rare = columns[common].toarray(), ~np.isin(queries.indices, common)
    rare = sparse.csr_array((queries.data * is_rare, queries.indices, queries.indptr), queries.shape, copy=True)
    rare.eliminate_zeros()
    queries = queries[:, common]

    def measure(block: slice) -> np.ndarray:
        products = (rare[block] @ columns).toarray()
        products += queries[block].toarray() @ dense
        return np.subtract(ZERO_PRODUCT, products, out=products)

    return measure


def _least(distances: np.ndarray, k: int) -> np.ndarray:
    """Each query's k least, as sorted keys that hold the query, the distance and the row."""
    size, n = distances.shape
    # The k-th least of many groups' minima is quick to find, and at least k rows are within it.
    count = min(n, max(128, 4 * k))
    minima = distances[:, : n - n % count].reshape(size, -1, count).min(axis=1)
    places = np.flatnonzero(distances <= np.partition(minima, k - 1, axis=1)[:, [k - 1]])
    query, row = np.divmod(places, n)
    keys = (query << DISTANCE_BITS | distances.ravel()[places].astype(np.int64)) << ROW_BITS | row
    keys.sort()
    return keys[np.searchsorted(query, np.arange(size))[:, None] + np.arange(k)]
