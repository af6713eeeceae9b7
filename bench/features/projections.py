"""Wide rows on fewer axes. Unlike `pca` and `lda`, these take as many axes as the rows allow."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from bench.features.chain import Transformer
from bench.features.library import check_narrow
from bench.models.threads import small_products
from bench.rows import blocks, spread_rows

MAX_ROWS = 5000  # to find the principal axes from
MAX_LDA_COLUMNS = 4000
BLOCK_ELEMENTS = 2**21


class Principal(Transformer):
    """The first principal components, of the columns as they are or standardised. A missing value is the mean."""

    learns = True
    reads_labels = False

    def __init__(self, n_components: PositiveInt = 200, standardise: bool = False) -> None:
        self.n_components, self.standardise = n_components, standardise

    def fit(self, X: Any, y: np.ndarray) -> Self:
        sample = X[spread_rows(X.shape[0], MAX_ROWS)]
        if not sparse.issparse(X):  # centring would make it dense
            known = np.ma.masked_invalid(sample.astype(float), copy=False)
            self.centre = known.mean(axis=0).filled(0)
            spread = known.std(axis=0).filled(0)
            self.spread = np.where(spread > 0, spread if self.standardise else spread.max(), np.inf)
        with small_products(sample.size):
            n_axes = min(self.n_components, *sample.shape)
            self.axes = randomized_svd(self._centred(sample), n_axes, n_iter=2, random_state=0)[2].T
        return self

    def _centred(self, X: Any) -> Any:
        return X if sparse.issparse(X) else np.nan_to_num((X - self.centre) / self.spread).astype(np.float32)

    def transform(self, X: Any) -> np.ndarray:
        size = X.shape[0] if sparse.issparse(X) else BLOCK_ELEMENTS // X.shape[1]
        axes = self.axes.astype(float)
        return np.concatenate([self._centred(X[block]) @ axes for block in blocks(X.shape[0], size)])

    def names(self, given: list[str] | None) -> list[str]:
        return [f"component {number}" for number in range(1, self.axes.shape[1] + 1)]


class Discriminants(Transformer):
    """Axes on which the classes are round, after `shrinkage` of their common covariance towards a sphere.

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
        self.centre, within = X.mean(axis=0), X - means[codes]
        variances, axes = np.linalg.eigh(within.T @ within / len(X))
        sphere = variances.mean() if variances.mean() > 0 else 1
        self.axes = axes / np.sqrt((1 - self.shrinkage) * variances.clip(min=0) + self.shrinkage * sphere)
        if not self.all_axes:
            between = np.linalg.svd((means - self.centre) @ self.axes * np.sqrt(sizes)[:, None], full_matrices=False)[2]
            self.axes = self.axes @ between[: max(1, len(sizes) - 1)].T
        if self.by_spread:
            deviations = within @ self.axes
            common = deviations.T @ deviations / len(X)
            gaps = (
                own.T @ own / len(own) - common for own in (deviations[codes == code] for code in range(len(sizes)))
            )
            self.axes = (
                self.axes @ np.linalg.eigh(sum(size * gap @ gap for size, gap in zip(sizes, gaps, strict=True)))[1]
            )
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) @ self.axes

    def names(self, given: list[str] | None) -> list[str]:
        return [f"discriminant {number}" for number in range(1, self.axes.shape[1] + 1)]
