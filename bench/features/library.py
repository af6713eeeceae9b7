"""What other libraries' transformers and estimators need of their input."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import Unsuitable
from bench.imports import is_a


def float_copy(X: Any) -> Any:
    """Arithmetic on bytes wraps around, and other libraries may overwrite rows that are used again."""
    is_numeric = not isinstance(X, pd.DataFrame | pd.Series) and X.dtype.kind in "uif"
    return X.astype(np.float64) if is_numeric else X.copy()


def as_matrix(X: Any) -> Any:
    return sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)


def check_narrow(name: str, X: Any, max_columns: int) -> None:
    """For a step that works on a dense matrix of every two columns."""
    if sparse.issparse(X):
        advice = "put `coordinates` before it, which leaves text columns out, or `fast_pca`"
        raise Unsuitable(f"{name} cannot take sparse features such as word counts; {advice}")
    if X.shape[1] > max_columns:
        raise Unsuitable(f"{name} takes up to {max_columns:,} columns; put `fast_pca` before it")


def declares_input(estimator: Any) -> bool:
    """scikit-learn's and our own classes say what they take. Others' default tags prove nothing."""
    return type(estimator).__module__.startswith(("sklearn.", "bench."))


def input_tags(estimator: Any) -> Any:
    """None unless it declares its input, and so does everything within it."""
    if not declares_input(estimator):
        return None
    inner = [value for value in estimator.get_params(deep=True).values() if hasattr(value, "fit")]
    return estimator.__sklearn_tags__().input_tags if all(map(input_tags, inner)) else None


def first_step(estimator: Any) -> Any:
    """What meets the input: itself, or the start of a Pipeline."""
    while is_a(type(estimator), "sklearn.pipeline.Pipeline"):
        estimator = estimator.steps[0][1]
    return estimator


def is_vectorizer(transformer: Any) -> bool:
    """Whether it takes a list of strings."""
    tags = input_tags(first_step(transformer))
    return tags is not None and tags.string and not tags.two_d_array


def adapt(name: str, transformer: Any, X: Any, y: np.ndarray) -> None:
    """Suit a transformer to these training rows, or raise `Unsuitable`."""
    kind, is_sparse = type(transformer), sparse.issparse(X)
    if is_sparse and is_a(kind, "sklearn.preprocessing.StandardScaler"):
        transformer.with_mean = False  # centring would make it dense
    elif is_sparse and (tags := input_tags(transformer)) and not tags.sparse:
        raise Unsuitable(f"{name} cannot take sparse features such as word counts; put `pca` before it")
    if is_a(kind, "sklearn.decomposition.PCA") and isinstance(transformer.n_components, int):
        most = min(X.shape) - 1 if is_sparse else min(X.shape)  # the sparse solver cannot find them all
        _check_components(name, transformer.n_components, most)
    elif is_a(kind, "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"):
        _check_components(name, transformer.n_components or 1, min(X.shape[1], len(set(y)) - 1))


def _check_components(name: str, wanted: int, most: int) -> None:
    if wanted > most:
        raise Unsuitable(f"{name} is asked for {wanted} components, but these training rows allow {most}")
