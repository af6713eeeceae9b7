"""What is passed to an estimator, as one of the kinds of samples that a run has."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from bench.data.schema import Schema
from bench.data.tables.roles import read_features
from bench.data.tables.sheet import frame_to_sheet
from bench.data.tables.typed import typed_by_schema
from bench.errors import some
from bench.models.base import DTYPES, Classifier
from bench.pandas_versions import as_strings
from bench.rows import Kind

SOURCE = "X"


def first_samples(model: Classifier, X: Any) -> tuple[Kind, Any, Schema]:
    """A DataFrame's columns get their types as a file's would, and its ids are left out."""
    kind = _kind_of(X)
    if kind != "table":
        return kind, _plain(model, X, kind, reset=True), Schema()
    frame, schema, left_out = read_features(frame_to_sheet(_frame(model, X, reset=True), SOURCE))
    if left_out:
        warnings.warn(f"left out as ids or dates: {some(left_out)}.", stacklevel=3)
    return kind, frame, schema


def later_samples(model: Classifier, X: Any, kind: Kind, schema: Schema) -> Any:
    if kind != "table":
        return _plain(model, X, kind, reset=False)
    sheet = frame_to_sheet(_frame(model, X, reset=False), SOURCE)
    with warnings.catch_warnings(action="ignore"):  # of new categories, which every fold of a cross-validation has
        return typed_by_schema(sheet, schema)


def _kind_of(X: Any) -> Kind:
    if isinstance(X, pd.DataFrame):
        return "table"
    if sparse.issparse(X):
        return "numbers"
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) and X and _holds_text(X[:1]) else None)
    if array.dtype.kind in "OU" and _holds_text(array[:100]):
        return "text" if array.ndim == 1 else "table"
    return "images" if array.dtype == np.uint8 and (array.ndim == 3 or array.shape[3:] == (3,)) else "numbers"


def _holds_text(rows: Any) -> bool:
    return any(isinstance(value, str) for value in np.asarray(rows, dtype=object).ravel())


def _frame(model: Classifier, X: Any, reset: bool) -> pd.DataFrame:
    """By position, as scikit-learn's estimators take it. They check any names."""
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object)).infer_objects()
    validate_data(model, X, reset=reset, skip_check_array=True)
    return X.set_axis(getattr(model, "feature_names_in_", [f"x{n}" for n in range(X.shape[1])]), axis=1)


def _plain(model: Classifier, X: Any, kind: Kind, reset: bool) -> Any:
    if kind == "numbers":
        finite = True if sparse.issparse(X) else "allow-nan"
        X = validate_data(model, X, reset=reset, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=finite)
        return sparse.csr_array(X, dtype=float) if sparse.issparse(X) else X
    if _kind_of(X) != kind:
        raise ValueError(f"X must hold {kind}, as it did in `fit`")
    return np.asarray(X) if kind == "images" else as_strings(X).fillna("").to_numpy(dtype=object)
