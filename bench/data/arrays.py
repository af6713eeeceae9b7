"""Data that arrives as arrays, and the `arrays` loader of .npz files."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.images.loader import image_dataset
from bench.data.labels import are_strings, encode_labels
from bench.data.schema import Schema
from bench.data.tables.columns import ColumnReader
from bench.data.tables.frames import frame_to_sheet
from bench.data.tables.loader import sheet_dataset
from bench.errors import UserError, some

MAX_BYTES = 2**34
LABEL = "(label)"


def arrays(path: Path) -> Dataset:
    """An .npz file with `X` and `y`, such as embeddings; `groups`, `X_test` and `y_test` are optional."""
    parts = read_npz(path)
    if not parts.keys() >= {"X", "y"} or ("X_test" in parts) != ("y_test" in parts):
        raise UserError(f"{path}: holds {some(parts)}, but needs X and y. Use numpy.savez(file, X=X, y=y).")
    X, y, is_test = parts["X"], parts["y"], None
    if not all(getattr(parts[name], "ndim", 0) for name in parts.keys() & {"X", "y", "X_test", "y_test", "groups"}):
        raise UserError(f"{path}: holds a single value where an array of samples or labels belongs.")
    if "X_test" in parts:
        if parts["X_test"].shape[1:] != X.shape[1:] or len(parts["X_test"]) != len(parts["y_test"]):
            raise UserError(f"{path}: X_test must have the columns of X, and a row for each of y_test.")
        is_test = np.arange(len(X) + len(parts["X_test"])) >= len(X)
        X, y = np.concatenate([X, parts["X_test"]]), np.concatenate([y, parts["y_test"]])
    return replace(from_arrays(path.name, X, y, parts.get("groups")), is_test=is_test)


def read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it unpacks past the limit of {MAX_BYTES // 2**30} GiB")
        with np.load(path, allow_pickle=False) as content:
            return dict(content)
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(
            f"{path}: cannot be read ({error}). Save it with numpy.savez, and text labels with astype(str)."
        ) from None


def from_arrays(source: str, X: Any, y: Any, groups: Any = None) -> Dataset:
    """X is a DataFrame, strings, uint8 images, or rows of numbers, dense or sparse."""
    X = as_array(X)
    dataset = _by_kind(source, X, y := checked_labels(source, X, y, groups))
    dataset = replace(dataset, schema=replace(dataset.schema, typed_labels=not are_strings(y)))
    return dataset if groups is None else replace(dataset, groups=encode_labels(np.asarray(groups))[0])


def checked_labels(source: str, X: Any, y: Any, groups: Any = None) -> np.ndarray:
    """Return y as a flat array, or refuse it unless every row of X has a label."""
    y = np.asarray(y)
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.ndim != 1 or not len(y) or X.shape[:1] != y.shape or (groups is not None and len(groups) != len(y)):
        raise UserError(f"{source}: X has shape {X.shape} and y {y.shape}. Give one label (and group) a row.")
    if pd.isna(y).any():
        raise UserError(f"{source}: y is missing at row {pd.isna(y).argmax()}. Give every row a label.")
    return y


def as_array(X: Any) -> Any:
    """A list or a Series as an array. A DataFrame and a sparse matrix stay as they are."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    holds_text = len(X) > 0 and isinstance(next(iter(X)), str)
    return np.asarray(X, dtype=object if holds_text else None)


def _by_kind(source: str, X: Any, y: np.ndarray) -> Dataset:
    if not isinstance(X, pd.DataFrame):
        if X.ndim == 1 and X.dtype == object:
            return Dataset("text", _texts(source, X), *encode_labels(y))
        X = X[..., 0] if X.shape[3:] == (1,) else X  # grey, as Keras keeps it
        if X.dtype == np.uint8 and (X.ndim == 3 or X.shape[3:] == (3,)):
            return image_dataset(np.ascontiguousarray(X), y)
        if X.dtype.kind in "fiub":
            X = as_numbers(X)
            if np.isfinite(X.data if sparse.issparse(X) else X.sum(dtype=np.float64)).all():
                return Dataset("numbers", X, *encode_labels(y), schema=Schema(width=X.shape[1]))
            if sparse.issparse(X):
                raise UserError(f"{source}: the sparse X holds NaN or infinity. Remove them.")
        X = as_frame(X)
    sheet = frame_to_sheet(X.assign(**{LABEL: pd.Categorical(y)}), source)
    return sheet_dataset(ColumnReader(sheet), [LABEL], None, {}, None)


def as_frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X.reshape(len(X), -1)).add_prefix("x")


def _texts(source: str, X: np.ndarray) -> np.ndarray:
    """A missing text is empty."""
    X = np.where(pd.isna(X), "", X)
    for row in (row for row, sample in enumerate(X) if not isinstance(sample, str)):
        advice = "Give strings, rows of numbers or a DataFrame, which `pandas.DataFrame(X)` makes of dicts or lists"
        raise UserError(f"{source}: row {row} of X is of type {type(X[row]).__name__}. {advice}.")
    return X


def as_numbers(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    return np.ascontiguousarray(X.reshape(len(X), -1), X.dtype if X.dtype in (np.uint8, np.float32) else float)
