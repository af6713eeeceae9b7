"""Neighbourhood components analysis (Goldberger and others), learned from small random batches by Adam."""

from typing import Self

import numpy as np

from bench.features.chain import Transformer
from bench.features.library import check_narrow
from bench.models.threads import small_products

MAX_COLUMNS = 2000
STEPS = 40
QUERIES = 96  # in a batch
ROWS = 512  # among which a batch's queries look for neighbours
START_VARIANCE = 8.0  # of all columns together, so that a row starts with a few dozen likely neighbours
STRETCH_RATE = 0.2
MIXING_RATE = 0.1
PENALTY = 2.0  # towards a map of zeros, against the summed loss
MIN_PROBABILITY = 0.05  # added to a row's chance of being right, so that a hopeless row has little say
MIN_LOG_ODDS = -30  # smaller odds would be denormal numbers, which are slow


class NCA(Transformer):
    """A linear map under which near neighbours tend to share a class. A `diagonal` one only weighs columns."""

    learns = True

    def __init__(self, diagonal: bool = False) -> None:
        self.diagonal = diagonal

    @small_products()
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        check_narrow("nca", X, MAX_COLUMNS)
        (n, width), random = X.shape, np.random.default_rng(0)
        self.centre, unit = X.mean(axis=0), np.sqrt(X.var(axis=0).sum() / START_VARIANCE) or 1
        X, matrix = ((X - self.centre) / unit).astype(np.float32), np.eye(width, dtype=np.float32)
        rates = STRETCH_RATE * np.eye(width) + (0 if self.diagonal else MIXING_RATE / np.sqrt(width))
        mean, square = np.zeros((2, width, width), np.float32)
        for step in range(1, STEPS + 1):
            rows = random.choice(n, min(n, ROWS), replace=False)
            gradient = _gradient(matrix, X[rows], y[rows]) + PENALTY / n * matrix
            mean += 0.2 * (gradient - mean)
            square += 0.05 * (gradient**2 - square)
            usual = np.sqrt(square / (1 - 0.95**step)) + 1e-6
            matrix -= rates * (1 - step / (STEPS + 1)) * mean / usual
        self.matrix = matrix.astype(float) / unit
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) @ self.matrix


def _gradient(matrix: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of the first rows' mean log loss, when each picks a neighbour with the odds exp(-distance²)."""
    mapped, n = X @ matrix, min(QUERIES, len(X))
    odds = (2 * mapped[:n]) @ mapped.T
    odds -= np.einsum("ij,ij->i", mapped, mapped)
    np.fill_diagonal(odds, -np.finfo(np.float32).max / 2)
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, MIN_LOG_ODDS, out=odds), out=odds)
    alike, totals = (y[:n, None] == y).astype(np.float32), odds.sum(axis=1, keepdims=True)
    right = np.einsum("ij,ij->i", odds, alike)[:, None] / totals
    alike -= right
    odds *= alike
    odds /= totals * (right + MIN_PROBABILITY) * n
    # Each row of `odds` now sums to 0, which spares the queries' own term.
    cross = X[:n].T @ (odds @ X)
    return 2 * ((X.T * odds.sum(axis=0)) @ X - cross - cross.T) @ matrix
