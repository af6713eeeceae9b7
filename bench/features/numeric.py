"""Steps from numbers to numbers: scaling, selecting columns, and linear projections."""

import warnings
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

from bench.errors import Unsuitable
from bench.features.chain import Chain, Transformer, as_matrix, check_narrow, float_copy
from bench.utils.rows import Matrix, blocks, sample_rows, small_products

MAX_PCA_ROWS = 5000  # to find the principal axes from
MAX_LDA_COLUMNS = 4000
BLOCK_ELEMENTS = 2**21

# Neighbourhood components analysis
MAX_NCA_COLUMNS = 2000
ADAM_STEPS = 40
BATCH_QUERIES = 96
BATCH_ROWS = 512  # among which a batch's queries look for neighbours
START_VARIANCE = 8.0  # of all columns together, so that a row starts with a few dozen likely neighbours
STRETCH_RATE = 0.2  # the learning rate of the map's diagonal
MIXING_RATE = 0.1  # and that of all its entries, before it is divided by the root of the number of columns
PENALTY = 2.0  # towards a map of zeros, against the summed loss
MIN_PROBABILITY = 0.05  # added to a row's probability of being right, so that a hopeless row has little say
MIN_LOG_ODDS = -30  # smaller odds would be denormal numbers, which are slow


class Scale(Transformer):
    """Standardise columns. Of a table, only the number columns.

    Standardising a rare category or word would make it outweigh every other column. Sparse rows are not centred.
    """

    learns = True
    reads_labels = False
    earlier: Chain | None = None  # the steps from a table to this one, until it is fitted

    def __init__(self, with_mean: bool = True, with_std: bool = True, copy: bool = True) -> None:
        self.with_mean, self.with_std = with_mean, with_std  # its input is never changed

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        centres = self.with_mean and not sparse.issparse(X)
        scaler = StandardScaler(with_mean=centres, with_std=self.with_std).fit(float_copy(X))
        self.centre = scaler.mean_ if centres else np.zeros(X.shape[1])
        self.spread = scaler.scale_ if self.with_std else np.ones(X.shape[1])
        if self.earlier and (names := self.earlier.names()):
            encode: Any = self.earlier.steps[0]  # an `Encode`, whose module imports this one
            unscaled = np.isin(names, encode.names(None)[len(encode.numeric) :])
            self.centre[unscaled], self.spread[unscaled] = 0, 1
        self.earlier = None
        return self

    def transform(self, X: Matrix) -> Matrix:
        X = as_matrix(float_copy(X))
        if isinstance(X, np.ndarray):
            X -= self.centre
            X /= self.spread
        else:
            X.data *= (1 / self.spread)[X.indices]
        return X

    def names(self, given: list[str] | None) -> list[str]:
        return given or [f"x{column}" for column in range(len(self.spread))]


def centre_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each column's mean and standard deviation, without its missing values. With no others, both are 0."""
    centre, spread = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    if (has_gaps := np.isnan(centre)).any():
        observed = np.ma.masked_invalid(X[:, has_gaps])
        centre[has_gaps], spread[has_gaps] = observed.mean(axis=0).filled(0), observed.std(axis=0).filled(0)
    return centre, spread


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """Find the positions of the k largest scores, in order of position. Ties go to the earlier."""
    return np.sort(np.argsort(-scores, kind="stable")[:k])


class Select(Transformer):
    """Keep the `k` columns with the best ANOVA F or chi-squared score on the training rows."""

    learns = True

    def __init__(self, k: PositiveInt = 10, score: Literal["f_classif", "chi2"] = "f_classif") -> None:
        self.k, self.score = k, score

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        from sklearn import feature_selection

        if self.score == "chi2" and X.min() < 0:
            raise Unsuitable("select's chi2 score needs counts, but the features have negative values")
        with warnings.catch_warnings(action="ignore"):  # a constant column scores NaN, and sorts last
            scores = getattr(feature_selection, self.score)(X.astype(np.float64, copy=False), y)[0]
        self.columns = largest(scores, self.k)
        return self

    def transform(self, X: Matrix) -> Matrix:
        return X[:, self.columns]

    def names(self, given: list[str] | None) -> list[str]:
        return [given[column] if given else f"x{column}" for column in self.columns]


class Principal(Transformer):
    """Project onto the first principal components, of the columns as they are or standardised.

    Unlike `pca`, it settles for as many components as the rows allow. A missing value counts as the mean.
    """

    learns = True
    reads_labels = False

    def __init__(self, n_components: PositiveInt = 200, standardise: bool = False) -> None:
        self.n_components, self.standardise = n_components, standardise

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        sample = X[sample_rows(X.shape[0], MAX_PCA_ROWS)]
        if not sparse.issparse(X):  # centring would make it dense
            self.centre, spread = centre_and_spread(sample)
            self.spread = np.where(spread > 0, spread if self.standardise else spread.max(), np.inf)
        with small_products(sample.size):
            n_axes = min(self.n_components, *sample.shape)
            self.axes = randomized_svd(self._centred(sample), n_axes, n_iter=2, random_state=0)[2].T
        return self

    def _centred(self, X: Matrix) -> Matrix:
        return X if sparse.issparse(X) else np.nan_to_num((X - self.centre) / self.spread).astype(np.float32)

    def transform(self, X: Matrix) -> np.ndarray:
        block_rows = X.shape[0] if sparse.issparse(X) else BLOCK_ELEMENTS // X.shape[1]
        axes = self.axes.astype(float)
        return np.concatenate([self._centred(X[block]) @ axes for block in blocks(X.shape[0], block_rows)])

    def names(self, given: list[str] | None) -> list[str]:
        return [f"component {number}" for number in range(1, self.axes.shape[1] + 1)]


class Discriminants(Transformer):
    """Project by LDA, after `shrinkage` of the classes' common covariance towards the identity.

    With `all_axes`, those along which the class means do not differ are kept too. `by_spread` turns the axes to where
    the classes differ most in their spread, which a model with a variance for each class and axis can then see.
    """

    learns = True

    def __init__(
        self, shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.1, all_axes: bool = False, by_spread: bool = False
    ) -> None:
        self.shrinkage, self.all_axes, self.by_spread = shrinkage, all_axes, by_spread

    @small_products()
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        check_narrow("shrunk_lda", X, MAX_LDA_COLUMNS)
        _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        means = sparse.csr_array((1 / sizes[codes], (codes, np.arange(len(y))))) @ X
        self.centre = X.mean(axis=0)
        within = means[codes]
        np.subtract(X, within, out=within)
        variances, axes = np.linalg.eigh(within.T @ within / len(X))
        mean_variance = variances.mean() if variances.mean() > 0 else 1
        self.axes = axes / np.sqrt((1 - self.shrinkage) * variances.clip(min=0) + self.shrinkage * mean_variance)
        if not self.all_axes:
            between = np.linalg.svd((means - self.centre) @ self.axes * np.sqrt(sizes)[:, None], full_matrices=False)[2]
            self.axes = self.axes @ between[: max(1, len(sizes) - 1)].T
        if self.by_spread:
            deviations = within @ self.axes
            pooled_covariance = deviations.T @ deviations / len(X)
            by_class = (deviations[codes == code] for code in range(len(sizes)))
            gaps = (rows.T @ rows / len(rows) - pooled_covariance for rows in by_class)
            squared_gaps = sum(size * gap @ gap for size, gap in zip(sizes, gaps, strict=True))
            self.axes = self.axes @ np.linalg.eigh(squared_gaps)[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return _projected(X, self.centre, self.axes)

    def names(self, given: list[str] | None) -> list[str]:
        return [f"discriminant {number}" for number in range(1, self.axes.shape[1] + 1)]


class NCA(Transformer):
    """Learn a linear map under which near neighbours tend to share a class. A `diagonal` one only weighs columns.

    This is neighbourhood components analysis (Goldberger and others, 2004), fitted by Adam on small random batches.
    """

    learns = True

    def __init__(self, diagonal: bool = False) -> None:
        self.diagonal = diagonal

    @small_products()
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        check_narrow("nca", X, MAX_NCA_COLUMNS)
        n_rows, width = X.shape
        sample = sample_rows(n_rows, ADAM_STEPS * BATCH_ROWS)  # the batches take no more
        X, y = X[sample], y[sample]
        self.centre = X.mean(axis=0)
        unit = np.sqrt(X.var(axis=0).sum() / START_VARIANCE) or 1
        X = ((X - self.centre) / unit).astype(np.float32)
        matrix = np.eye(width, dtype=np.float32)
        rates = STRETCH_RATE * np.eye(width) + (0 if self.diagonal else MIXING_RATE / np.sqrt(width))
        first_moment, second_moment = np.zeros((2, width, width), np.float32)
        random = np.random.default_rng(0)
        for step in range(1, ADAM_STEPS + 1):
            rows = random.choice(len(X), min(len(X), BATCH_ROWS), replace=False)
            gradient = _gradient(matrix, X[rows], y[rows]) + PENALTY / n_rows * matrix
            first_moment += 0.2 * (gradient - first_moment)
            second_moment += 0.05 * (gradient**2 - second_moment)
            gradient_scale = np.sqrt(second_moment / (1 - 0.95**step)) + 1e-6
            matrix -= rates * (1 - step / (ADAM_STEPS + 1)) * first_moment / gradient_scale
        self.matrix = matrix.astype(float) / unit
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return _projected(X, self.centre, self.matrix)


def _projected(X: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Centre and project the rows a block at a time, which spares a copy of them all."""
    projected = np.empty((len(X), axes.shape[1]))
    for block in blocks(len(X), BLOCK_ELEMENTS // X.shape[1]):
        np.matmul(X[block] - centre, axes, out=projected[block])
    return projected


def _gradient(matrix: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Differentiate the first rows' mean log loss, when each picks a neighbour with the odds exp(-distance²)."""
    n_queries = min(BATCH_QUERIES, len(X))
    mapped = X @ matrix
    odds = (2 * mapped[:n_queries]) @ mapped.T  # (n_queries, n_rows)
    odds -= np.einsum("ij,ij->i", mapped, mapped)
    np.fill_diagonal(odds, -np.finfo(np.float32).max / 2)
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, MIN_LOG_ODDS, out=odds), out=odds)
    totals = odds.sum(axis=1, keepdims=True)
    same_class = (y[:n_queries, None] == y).astype(np.float32)
    p_correct = np.einsum("ij,ij->i", odds, same_class)[:, None] / totals
    same_class -= p_correct
    odds *= same_class
    odds /= totals * (p_correct + MIN_PROBABILITY) * n_queries
    # Each row of `odds` now sums to 0, so the term of the queries with themselves drops out.
    cross = X[:n_queries].T @ (odds @ X)
    return 2 * ((X.T * odds.sum(axis=0)) @ X - cross - cross.T) @ matrix
