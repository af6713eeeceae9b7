"""The `scale` step."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from bench.features.chain import Chain, Transformer
from bench.features.library import as_matrix, float_copy


class Scale(Transformer):
    """Standardise columns. Of a table, only the number columns.

    Standardising a rare category or word would make it outweigh every other column. Sparse rows are not centred.
    """

    learns = True
    reads_labels = False
    earlier: Chain | None = None  # the steps from a table to this one, until it is fitted

    def __init__(self, with_mean: bool = True, with_std: bool = True, copy: bool = True) -> None:
        self.with_mean, self.with_std = with_mean, with_std  # its input is never changed

    def fit(self, X: Any, y: np.ndarray) -> Self:
        centres = self.with_mean and not sparse.issparse(X)
        scaler = StandardScaler(with_mean=centres, with_std=self.with_std).fit(float_copy(X))
        self.centre = scaler.mean_ if centres else np.zeros(X.shape[1])
        self.spread = scaler.scale_ if self.with_std else np.ones(X.shape[1])
        if self.earlier and (names := self.earlier.names()):
            encode: Any = self.earlier.steps[0]
            stays = np.isin(names, encode.names(None)[len(encode.numeric) :])
            self.centre[stays], self.spread[stays] = 0, 1
        self.earlier = None
        return self

    def transform(self, X: Any) -> Any:
        X = as_matrix(float_copy(X))
        if sparse.issparse(X):
            X.data *= (1 / self.spread)[X.indices]
        else:
            X -= self.centre
            X /= self.spread
        return X

    def names(self, given: list[str] | None) -> list[str]:
        return given or [f"x{column}" for column in range(len(self.spread))]
