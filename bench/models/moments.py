"""Per-class means and squared deviations, without a float copy of the data."""

import numpy as np
from scipy import sparse

from bench.models.base import Matrix
from bench.models.threads import parallel
from bench.rows import blocks

BLOCK_ELEMENTS = 2**18
LEAST_FOR_A_THREAD = 2**14  # elements in a class


def class_moments(X: Matrix, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Means and sums of squared deviations, each (n_classes, n_features), in float64."""
    if sparse.issparse(X):
        return _sparse_moments(X, codes, n_classes)
    means, deviations = np.empty((2, n_classes, X.shape[1]))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    measure = _byte_moments if X.dtype == np.uint8 else _float_moments

    def one_class(code: int) -> None:
        means[code], deviations[code] = measure(X, members[code])

    with parallel(X.size if X.size >= LEAST_FOR_A_THREAD * n_classes else 0) as each:
        each(one_class, range(n_classes))
    return means, deviations


def _byte_moments(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole-number sums are exact, so the one-pass formula loses nothing."""
    total, squares = np.zeros((2, X.shape[1]))
    # 257 bytes sum within 16 bits, and so does the square of one.
    for block in blocks(len(rows), min(257, 2**22 // X.shape[1])):
        part = X[rows[block]].astype(np.uint16)
        total += part.sum(axis=0, dtype=np.uint16)
        squares += np.multiply(part, part, out=part).sum(axis=0, dtype=np.uint32)
    n = len(rows)
    return total / n, np.maximum(squares * n - total * total, 0) / n


def _float_moments(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks are merged by Chan's update, around the first row, so a huge mean cancels nothing."""
    origin = X[rows[0]].astype(np.float64)
    mean, deviation = np.zeros((2, X.shape[1]))
    for block in blocks(len(rows), max(16, BLOCK_ELEMENTS // X.shape[1])):
        part = X[rows[block]] - origin
        centre = part.mean(axis=0)
        part -= centre
        shift, weight = centre - mean, len(part) / block.stop
        deviation += np.square(part, out=part).sum(axis=0) + shift * shift * (block.start * weight)
        mean += shift * weight
    return origin + mean, deviation


def _sparse_moments(X: Matrix, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(codes)[:, None]
    slots = np.repeat(codes, np.diff(X.indptr)) * X.shape[1] + X.indices

    def totals(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(slots, weights, n_classes * X.shape[1]).reshape(n_classes, -1)

    means = totals(X.data) / counts
    stored = totals((X.data - means.ravel()[slots]) ** 2)
    return means, stored + (counts - totals(None)) * means**2
