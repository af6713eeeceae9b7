"""Keep the columns that say most about the label."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from bench.errors import Unsuitable
from bench.features.chain import Transformer


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """Positions of the k largest scores, in order of position; ties go to the earlier."""
    return np.sort(np.argsort(-scores, kind="stable")[:k])


class Select(Transformer):
    """The `k` columns with the best ANOVA F or chi-squared score on the training rows."""

    learns = True

    def __init__(self, k: PositiveInt = 10, score: Literal["f_classif", "chi2"] = "f_classif") -> None:
        self.k, self.score = k, score

    def fit(self, X: Any, y: np.ndarray) -> Self:
        from sklearn import feature_selection

        if self.score == "chi2" and X.min() < 0:
            raise Unsuitable("select's chi2 score needs counts, but the features have negative values")
        with warnings.catch_warnings(action="ignore"):  # a constant column scores NaN, and sorts last
            scores = getattr(feature_selection, self.score)(X.astype(np.float64, copy=False), y)[0]
        self.columns = largest(scores, self.k)
        return self

    def transform(self, X: Any) -> Any:
        return X[:, self.columns]

    def names(self, given: list[str] | None) -> list[str]:
        return [given[column] if given else f"x{column}" for column in self.columns]
