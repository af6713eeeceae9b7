"""Gaussian Naive Bayes, which predicts by matrix products and fits without a float copy of the data."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import NonNegativeInt
from scipy import sparse
from sklearn import naive_bayes
from sklearn.utils import Tags
from sklearn.utils.sparsefuncs import mean_variance_axis

from bench.models.base import NaiveBayes, NonNegative, Priors, SoftLabelClassifier
from bench.utils.rows import Features, Matrix, blocks, parallel

EPSILON = np.finfo(np.float64).eps
TRUSTED_ERROR = 1e-6  # in log-probability
NEGLIGIBLE = 40.0  # a class this far behind in log-probability has a probability under 1e-17
TILE_COLUMNS = 1024
TILE_ELEMENTS = 2**17  # at a time, in predicting
BLOCK_ELEMENTS = 2**18  # in fitting
BATCH_ELEMENTS = 2**22  # for scikit-learn
MIN_FOR_A_THREAD = 2**14  # elements in a class


def normal_terms(means: np.ndarray, variances: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Compute the log-density of each value under each class's normal distribution."""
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
            cause = "all features are constant, or var_smoothing is 0"
            raise ValueError(f"a feature has no variance within a class (n_samples={n_samples}): {cause}")

    def _log_likelihood(self, X: Matrix) -> np.ndarray:
        squares, log_likelihood, offsets, log_norms = self._sparse_sums(X) if sparse.issparse(X) else self._sums(X)
        squares += offsets
        log_likelihood -= 0.5 * (squares + log_norms)
        # Expanding (x - mean)^2 cancels when a variance is tiny, so close scores are summed directly.
        rows, classes = self._contenders(log_likelihood + self.class_log_prior_, squares, X.shape[1])
        for block in blocks(len(rows), TILE_ELEMENTS // X.shape[1]):
            row, code = rows[block], classes[block]
            values = X[row] if isinstance(X, np.ndarray) else X[row].toarray()
            distance = ((values - self.theta_[code]) ** 2 / self.var_[code]).sum(axis=1)
            log_likelihood[row, code] = -0.5 * (distance + log_norms[code])
        return log_likelihood

    def _row_terms(self, values: np.ndarray) -> np.ndarray:
        return normal_terms(self.theta_, self.var_, values)

    @staticmethod
    def _contenders(scores: np.ndarray, squares: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows and classes where rounding could change the winner, or visibly move a probability."""
        rounding = (width + 8) * EPSILON
        worst = rounding * squares.max(axis=1, keepdims=True)
        # The errors of a long sum mostly cancel: they grow with the root of its length.
        margin = np.where(worst / np.sqrt(width) > TRUSTED_ERROR, NEGLIGIBLE, 0)
        near = scores >= scores.max(axis=1, keepdims=True) - 2 * worst - margin
        in_doubt = np.flatnonzero(np.bincount(np.flatnonzero(near) // near.shape[1]) > 1)
        scores = scores[in_doubt]
        error = rounding * squares[in_doubt]
        contending = scores + error + margin[in_doubt] >= (scores - error).max(axis=1, keepdims=True)
        contending[contending.sum(axis=1) < 2] = False
        rows, classes = np.nonzero(contending)
        return in_doubt[rows], classes

    def _column_terms(self, columns: slice, centre: np.ndarray | float) -> tuple[np.ndarray, ...]:
        """Compute 1 / var and mean / var, and each class's sums of mean^2 / var and of log(2 pi var)."""
        variance = self.var_[:, columns]
        precision = 1 / variance
        mean = self.theta_[:, columns] - centre
        scaled_mean = mean * precision
        log_norm = np.log(variance).sum(axis=1) + variance.shape[1] * np.log(2 * np.pi)
        return precision, scaled_mean, np.einsum("cf,cf->c", mean, scaled_mean), log_norm

    def _sparse_sums(self, X: sparse.csr_array) -> tuple[np.ndarray, ...]:
        precision, scaled_mean, offsets, log_norms = self._column_terms(slice(None), 0.0)
        return X.power(2) @ precision.T, X @ scaled_mean.T, offsets, log_norms

    def _sums(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        """Sum x^2 / var and x * mean / var for each row and class, in tiles that stay in the cache."""
        n_classes = len(self.classes_)

        def tile(job: tuple[slice, slice]) -> tuple[np.ndarray, ...]:
            rows, columns = job
            centre = self.centre_[columns]
            precision, scaled_mean, offset, log_norm = self._column_terms(columns, centre)
            part = X[rows, columns]
            square, linear = np.empty((2, len(part), n_classes))
            for block in blocks(len(part), TILE_ELEMENTS // part.shape[1]):
                values = part[block].astype(np.float64)
                values -= centre
                np.matmul(values, scaled_mean.T, out=linear[block])
                np.matmul(np.square(values, out=values), precision.T, out=square[block])
            return square, linear, offset, log_norm

        jobs = [(rows, part) for rows in blocks(len(X), 1024) for part in blocks(X.shape[1], TILE_COLUMNS)]
        with parallel(X.size) as parallel_map:
            if len(jobs) == 1:
                return tile(jobs[0])
            squares, cross = np.zeros((2, len(X), n_classes))
            offsets, log_norms = np.zeros((2, n_classes))
            for batch in blocks(len(jobs), 64):
                for (rows, _), sums in zip(jobs[batch], parallel_map(tile, jobs[batch]), strict=True):
                    squares[rows] += sums[0]
                    cross[rows] += sums[1]
                    if rows.start == 0:
                        offsets += sums[2]
                        log_norms += sums[3]
        return squares, cross, offsets, log_norms


class PooledNB(GaussianNB, SoftLabelClassifier):
    """Gaussian Naive Bayes in which all classes have the same variance for a feature, which suits embeddings.

    A class then needs few rows, and can learn from soft labels.
    """

    learns_soft_labels = True

    def __init__(self, *, priors: Priors = None, var_smoothing: NonNegative = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        counts = np.bincount(codes)
        self.theta_, deviations = class_moments(X, codes, len(counts))
        self.centre_ = counts @ self.theta_ / len(codes)
        self._pool(counts, deviations.sum(axis=0))

    def _fit_soft_labels(self, X: Matrix, soft_labels: np.ndarray) -> None:
        [self.centre_], [total] = class_moments(X, np.zeros(len(soft_labels), dtype=int), 1)
        counts = soft_labels.sum(axis=0)
        if sparse.issparse(X):
            sums = (X.T @ soft_labels).T - np.outer(counts, self.centre_)
        else:
            sums = soft_labels.T @ (X - self.centre_)
        offsets = sums / np.where(counts > 0, counts, 1)[:, None]
        self.theta_ = self.centre_ + offsets
        self._pool(counts, np.maximum(total - counts @ offsets**2, 0))

    def _pool(self, counts: np.ndarray, within: np.ndarray) -> None:
        """Set the priors and the variances, from each feature's sum of squared deviations `within` the classes."""
        self._set_prior(counts, self.priors)
        overall = within + counts @ (self.theta_ - self.centre_) ** 2
        self.var_ = np.tile((within + self.var_smoothing * overall.max()) / counts.sum(), (len(counts), 1))
        self._check_variances(round(counts.sum()))


class BatchedGaussianNB(naive_bayes.GaussianNB):
    """scikit-learn's Gaussian NB, made to accept sparse rows. To bound memory, it makes a batch dense at a time."""

    var_smoothing: float

    def fit(self, X: Features, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if not sparse.issparse(X):
            return super().fit(X, y, sample_weight)
        # `partial_fit` would smooth by each batch's variance, so the smoothing is added once, afterwards.
        plain = naive_bayes.GaussianNB(priors=self.priors, var_smoothing=0)
        classes = np.unique(y)
        for rows in blocks(X.shape[0], BATCH_ELEMENTS // X.shape[1]):
            plain.partial_fit(X[rows].toarray(), y[rows], classes)
        self.__dict__.update({name: value for name, value in vars(plain).items() if name.endswith("_")})
        self.epsilon_ = self.var_smoothing * mean_variance_axis(X.astype(float), axis=0)[1].max()
        self.var_ = plain.var_ + self.epsilon_
        return self

    def predict(self, X: Features) -> np.ndarray:
        return _in_batches(super().predict, X)

    def predict_proba(self, X: Features) -> np.ndarray:
        return _in_batches(super().predict_proba, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _in_batches(method: Callable[[np.ndarray], np.ndarray], X: Features) -> np.ndarray:
    if not sparse.issparse(X):
        return method(X)
    return np.concatenate([method(X[rows].toarray()) for rows in blocks(X.shape[0], BATCH_ELEMENTS // X.shape[1])])


def class_moments(X: Matrix, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute each class's means and sums of squared deviations, both (n_classes, n_features), in float64."""
    if sparse.issparse(X):
        return _sparse_moments(X, codes, n_classes)
    means, deviations = np.empty((2, n_classes, X.shape[1]))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    measure = _byte_moments if X.dtype == np.uint8 else _float_moments

    def one_class(code: int) -> None:
        means[code], deviations[code] = measure(X, members[code])

    with parallel(X.size if X.size >= MIN_FOR_A_THREAD * n_classes else 0) as parallel_map:
        parallel_map(one_class, range(n_classes))
    return means, deviations


def _byte_moments(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Use the one-pass formula, which loses nothing here because sums of whole numbers are exact."""
    total, squares = np.zeros((2, X.shape[1]))
    # 257 bytes sum within 16 bits, and so does the square of one.
    for block in blocks(len(rows), min(257, 2**22 // X.shape[1])):
        part = X[rows[block]].astype(np.uint16)
        total += part.sum(axis=0, dtype=np.uint16)
        squares += np.multiply(part, part, out=part).sum(axis=0, dtype=np.uint32)
    n = len(rows)
    return total / n, np.maximum(squares * n - total * total, 0) / n


def _float_moments(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge blocks by Chan's update, around the first row, so that a huge mean cancels nothing."""
    origin = X[rows[0]].astype(np.float64)
    mean, deviation = np.zeros((2, X.shape[1]))
    for block in blocks(len(rows), max(16, BLOCK_ELEMENTS // X.shape[1])):
        part = X[rows[block]] - origin
        centre = part.mean(axis=0)
        part -= centre
        shift = centre - mean
        weight = len(part) / block.stop
        deviation += np.square(part, out=part).sum(axis=0) + shift * shift * (block.start * weight)
        mean += shift * weight
    return origin + mean, deviation


def _sparse_moments(X: sparse.csr_array, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(codes)[:, None]
    slots = np.repeat(codes, np.diff(X.indptr)) * X.shape[1] + X.indices

    def totals(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(slots, weights, n_classes * X.shape[1]).reshape(n_classes, -1)

    means = totals(X.data) / counts
    stored = totals((X.data - means.ravel()[slots]) ** 2)
    return means, stored + (counts - totals(None)) * means**2
