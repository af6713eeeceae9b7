"""Steps in a row, and chains side by side."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bench.errors import Unsuitable


class Transformer:
    """Our own steps. One that does not `learn` treats each row alone, so all splits can share its output."""

    takes = "numbers"  # or images, text, table
    learns = False

    def fit(self, X: Any, y: np.ndarray) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        raise NotImplementedError

    def fit_transform(self, X: Any, y: np.ndarray) -> Any:
        return self.fit(X, y).transform(X)

    def names(self, given: list[str] | None) -> list[str] | None:
        """The output columns' names, from the input's; None where they have only numbers."""
        return None


class Foreign(Transformer):
    """A scikit-learn style transformer."""

    learns = True

    def __init__(self, name: str, inner: Any, takes: str) -> None:
        self.name, self.inner, self.takes = name, inner, takes

    def fit_transform(self, X: Any, y: np.ndarray) -> Any:
        tags, X = input_tags(self.inner), float_copy(X)
        if sparse.issparse(X) and self.name == "scale":
            self.inner.with_mean = False  # centring would make it dense
        elif sparse.issparse(X) and tags and not tags.sparse:
            raise Unsuitable(f"{self.name} cannot take sparse features such as word counts; put `pca` before it")
        if self.name == "pca" and isinstance(self.inner.n_components, int):
            _check_components(self.name, self.inner.n_components, min(X.shape) - sparse.issparse(X))
        elif self.name == "lda":
            _check_components(self.name, self.inner.n_components or 1, min(X.shape[1], len(set(y)) - 1))
        if hasattr(self.inner, "fit_transform"):
            return as_matrix(self.inner.fit_transform(X, y))
        self.inner.fit(float_copy(X), y)
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        return as_matrix(self.inner.transform(float_copy(X)))

    def names(self, given: list[str] | None) -> list[str] | None:
        if not hasattr(self.inner, "get_feature_names_out"):
            return None
        return [str(name) for name in self.inner.get_feature_names_out(given)]


@dataclass
class Chain:
    """Steps, each with a label that says exactly what it does."""

    labels: list[str]
    steps: list[Transformer]

    def add(self, label: str, step: Transformer) -> None:
        self.labels.append(label)
        self.steps.append(step)

    def fit_transform(self, X: Any, y: np.ndarray) -> Any:
        for step in self.steps:
            X = step.fit_transform(X, y)
        return X

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def names(self, given: list[str] | None = None) -> list[str] | None:
        for step in self.steps:
            given = step.names(given)
        return given

    def divide(self) -> tuple["Chain", "Chain"]:
        """The leading steps that learn nothing, and the rest."""
        cut = next((index for index, step in enumerate(self.steps) if step.learns), len(self.steps))
        return Chain(self.labels[:cut], self.steps[:cut]), Chain(self.labels[cut:], self.steps[cut:])


class Union(Transformer):
    """Chains side by side, each multiplied by its weight."""

    def __init__(self, parts: list[Chain], weights: list[float]) -> None:
        self.parts, self.weights = parts, weights
        self.learns = any(step.learns for part in parts for step in part.steps)

    def fit_transform(self, X: Any, y: np.ndarray) -> Any:
        return self._join([part.fit_transform(X, y) for part in self.parts])

    def transform(self, X: Any) -> Any:
        return self._join([part.transform(X) for part in self.parts])

    def _join(self, outputs: list[Any]) -> Any:
        return side_by_side([output * weight for output, weight in zip(outputs, self.weights, strict=True)])

    def names(self, given: list[str] | None) -> list[str] | None:
        parts = [part.names(given) for part in self.parts]
        return None if None in parts else [name for part in parts for name in part or ()]


def side_by_side(parts: list[Any]) -> Any:
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)


def float_copy(X: Any) -> Any:
    """For other libraries: arithmetic on bytes wraps around, and they may overwrite rows that are used again."""
    return X.astype(np.float64) if X.dtype.kind in "uif" else X.copy()


def as_matrix(X: Any) -> Any:
    return sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)


def input_tags(estimator: Any) -> Any:
    """What scikit-learn's and our own classes say that they take. Others' default tags prove nothing."""
    ours = type(estimator).__module__.startswith(("sklearn.", "bench."))
    return estimator.__sklearn_tags__().input_tags if ours else None


def _check_components(name: str, wanted: int, most: int) -> None:
    if wanted > most:
        raise Unsuitable(f"{name} is asked for {wanted} components, but these training rows allow {most}")
