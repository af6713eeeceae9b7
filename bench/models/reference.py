"""scikit-learn's Gaussian NB, made to accept sparse rows in bounded memory."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import Tags
from sklearn.utils.sparsefuncs import mean_variance_axis

from bench.rows import blocks

BATCH_ELEMENTS = 2**22


class BatchedGaussianNB(GaussianNB):
    """Dense rows go straight to scikit-learn. Sparse ones are made dense a batch at a time."""

    var_smoothing: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not sparse.issparse(X):
            return super().fit(X, y, sample_weight)
        # `partial_fit` would smooth by each batch's variance, so the smoothing is added once, afterwards.
        plain, classes = GaussianNB(priors=self.priors, var_smoothing=0), np.unique(y)
        for rows in _batches(X):
            plain.partial_fit(X[rows].toarray(), y[rows], classes)
        self.__dict__.update({name: value for name, value in vars(plain).items() if name.endswith("_")})
        self.epsilon_ = self.var_smoothing * mean_variance_axis(X.astype(float), axis=0)[1].max()
        self.var_ = plain.var_ + self.epsilon_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return _in_batches(super().predict, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return _in_batches(super().predict_proba, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _batches(X: Any) -> list[slice]:
    return blocks(X.shape[0], BATCH_ELEMENTS // X.shape[1])


def _in_batches(method: Any, X: Any) -> np.ndarray:
    if not sparse.issparse(X):
        return method(X)
    return np.concatenate([method(X[rows].toarray()) for rows in _batches(X)])
