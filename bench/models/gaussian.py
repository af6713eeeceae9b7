"""Gaussian Naive Bayes, with prediction as matrix products."""

import numpy as np
from pydantic import NonNegativeInt
from scipy import sparse

from bench.models.base import Matrix, NaiveBayes, NonNegative, Priors
from bench.models.moments import class_moments
from bench.models.threads import parallel
from bench.rows import blocks

EPSILON = np.finfo(np.float64).eps
TRUSTED_ERROR = 1e-6  # in log-probability
NEGLIGIBLE = 40.0  # a class this far behind in log-probability has a share under 1e-17
TILE_COLUMNS = 1024
TILE_ELEMENTS = 2**17


def normal_terms(means: np.ndarray, variances: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The log-density of each value under each class's normal distribution."""
    return -0.5 * (np.log(2 * np.pi * variances) + (values - means) ** 2 / variances)


class GaussianNB(NaiveBayes):
    """Naive Bayes with one normal distribution for each class and feature.

    `priors` and `var_smoothing` are scikit-learn's. `ddof=1` gives the sample variances of textbooks.
    """

    _TIE = 8 * EPSILON

    def __init__(self, *, priors: Priors = None, var_smoothing: NonNegative = 1e-9, ddof: NonNegativeInt = 0) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.ddof = ddof

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        counts = np.bincount(codes)
        self._set_prior(counts, self.priors)
        self.theta_, self.var_ = class_moments(X, codes, len(counts))
        # Measured from the first class's mean, so that a huge common offset is not squared.
        offsets = self.theta_ - self.theta_[0]
        shift = np.einsum("c,cf->f", counts / len(codes), offsets)
        self.centre_ = self.theta_[0] + shift
        offsets -= shift
        overall = self.var_.sum(axis=0) + np.einsum("c,cf,cf->f", counts.astype(float), offsets, offsets)
        self.var_ /= np.maximum(counts - self.ddof, 1)[:, None]
        self.var_ += self.var_smoothing * overall.max() / len(codes)
        self._check_variances(len(codes))

    def _check_variances(self, n_samples: int) -> None:
        if not self.var_.all():
            raise ValueError(
                f"a feature has no variance within a class (n_samples={n_samples}): "
                "all features are constant, or var_smoothing is 0"
            )

    def _log_likelihood(self, X: Matrix) -> np.ndarray:
        squares, result, offsets, log_norms = self._sparse_sums(X) if sparse.issparse(X) else self._sums(X)
        squares += offsets
        result -= 0.5 * (squares + log_norms)
        # Expanding (x - mean)^2 cancels when a variance is tiny, so close contests are summed directly.
        rows, classes = self._contenders(result + self.class_log_prior_, squares, X.shape[1])
        for block in blocks(len(rows), TILE_ELEMENTS // X.shape[1]):
            row, code = rows[block], classes[block]
            values = X[row].toarray() if sparse.issparse(X) else X[row]
            distance = ((values - self.theta_[code]) ** 2 / self.var_[code]).sum(axis=1)
            result[row, code] = -0.5 * (distance + log_norms[code])
        return result

    def _row_terms(self, values: np.ndarray) -> np.ndarray:
        return normal_terms(self.theta_, self.var_, values)

    @staticmethod
    def _contenders(scores: np.ndarray, squares: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and classes where rounding could change the winner, or visibly move a probability."""
        rounding = (width + 8) * EPSILON
        worst = rounding * squares.max(axis=1, keepdims=True)
        # The errors of a long sum mostly cancel: they grow with the root of its length.
        margin = np.where(worst / np.sqrt(width) > TRUSTED_ERROR, NEGLIGIBLE, 0)
        near = scores >= scores.max(axis=1, keepdims=True) - 2 * worst - margin
        doubted = np.flatnonzero(np.bincount(np.flatnonzero(near) // near.shape[1]) > 1)
        scores, error = scores[doubted], rounding * squares[doubted]
        contending = scores + error + margin[doubted] >= (scores - error).max(axis=1, keepdims=True)
        contending[contending.sum(axis=1) < 2] = False
        rows, classes = np.nonzero(contending)
        return doubted[rows], classes

    def _column_terms(self, columns: slice, centre: np.ndarray | float) -> tuple[np.ndarray, ...]:
        variance = self.var_[:, columns]
        precision = 1 / variance
        mean = self.theta_[:, columns] - centre
        pull = mean * precision
        log_norm = np.log(variance).sum(axis=1) + variance.shape[1] * np.log(2 * np.pi)
        return precision, pull, np.einsum("cf,cf->c", mean, pull), log_norm

    def _sparse_sums(self, X: Matrix) -> tuple[np.ndarray, ...]:
        precision, pull, offsets, log_norms = self._column_terms(slice(None), 0.0)
        return X.power(2) @ precision.T, X @ pull.T, offsets, log_norms

    def _sums(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        """Sums of x^2 / var and x * mean / var for each row and class, in tiles that stay in the cache."""
        n_classes = len(self.classes_)

        def tile(job: tuple[slice, slice]) -> tuple[np.ndarray, ...]:
            rows, columns = job
            centre = self.centre_[columns]
            precision, pull, offset, log_norm = self._column_terms(columns, centre)
            part = X[rows, columns]
            square, linear = np.empty((2, len(part), n_classes))
            for block in blocks(len(part), TILE_ELEMENTS // part.shape[1]):
                values = part[block].astype(np.float64)
                values -= centre
                np.matmul(values, pull.T, out=linear[block])
                np.matmul(np.square(values, out=values), precision.T, out=square[block])
            return square, linear, offset, log_norm

        jobs = [(rows, part) for rows in blocks(len(X), 1024) for part in blocks(X.shape[1], TILE_COLUMNS)]
        with parallel(X.size) as each:
            if len(jobs) == 1:
                return tile(jobs[0])
            squares, cross = np.zeros((2, len(X), n_classes))
            offsets, log_norms = np.zeros((2, n_classes))
            for batch in blocks(len(jobs), 64):
                for (rows, _), sums in zip(jobs[batch], each(tile, jobs[batch]), strict=True):
                    squares[rows] += sums[0]
                    cross[rows] += sums[1]
                    if rows.start == 0:
                        offsets += sums[2]
                        log_norms += sums[3]
        return squares, cross, offsets, log_norms
