"""Run the loader that a config names. Also the loaders of text, of .npz files and of data that is in memory."""

import inspect
import warnings
import zipfile
from collections.abc import Mapping, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bench.data.archives import content_of
from bench.data.dataset import Dataset, Schema, are_strings, encode_labels
from bench.data.folders import label_files, printable
from bench.data.image_loader import image_dataset
from bench.data.tables.columns import ColumnReader
from bench.data.tables.loader import (
    dataset_of,
    no_time_column,
    read_sheet,
    read_test_part,
    reader_for,
    reading_for,
    sheet_dataset,
)
from bench.data.tables.sheet import Sheet, frame_to_sheet
from bench.data.tables.table_options import TableOptions, table_signature
from bench.data.tables.targets import label_beside_samples
from bench.errors import UserError, some
from bench.registry import LOADERS, PYTHON_DATA, loader_for
from bench.utils.files import read_text
from bench.utils.rows import Matrix, Samples

TEXT_NAMES = ("text", "message", "sentence", "review", "body", "content")
SAMPLED_ROWS = 2000
MAX_BYTES = 2**34  # of an unpacked .npz file
LABEL = "(label)"  # the column that y takes beside X
SOURCE = "`data`"

Loaded = tuple[Dataset, list[str]]  # with the warnings of its loader


def load_dataset(loader: str, options: dict[str, object], time: str | None = None, encoded: bool = False) -> Dataset:
    """Load a data set. `time` is the column that a split goes by; `encoded` says that an encoder will read it."""
    is_built_in = loader in LOADERS or loader == PYTHON_DATA
    parameters = inspect.signature(loader_for(loader)).parameters if is_built_in else {}
    if time and "_time" not in parameters:
        raise no_time_column(loader)
    if is_built_in:
        unpacked = {key: content_of(value) for key, value in options.items() if isinstance(value, Path)}
        internal = {key: value for key, value in {"_time": time, "_encoded": encoded}.items() if key in parameters}
        dataset = loader_for(loader)(**options | unpacked | internal)
    else:
        dataset = from_function(loader, options)
    if len(dataset.classes) < 2:
        advice = "A row whose label is empty is left out, so fill in any that mean no"
        problem = f"there is only one class, '{dataset.classes[0]}'"
        raise UserError(f"{problem}. Check the labels or class folders. {advice}.")
    return dataset


def text(path: Path, text: str | None = None, **keys: Any) -> Dataset:
    """Your text: label-tab-text lines, a table with label and text columns, or a folder for each class."""
    options = TableOptions(path, text=(text,) if text else (), **keys)
    label, test = options.label, options.test
    if path.is_dir():
        if options.time:
            raise no_time_column(str(path))
        if label[1:] or text or test or options.group:
            raise UserError(f"{path}: is a folder, so `text`, `test`, `group` and a list of labels do not apply.")
        return _from_folders(path, next(iter(label), None), options.encoding)
    reading = replace(reading_for(options), as_written=True, has_sentences=True)
    first = read_sheet(path, reading)
    others = [read_test_part(test, reading, first)] if test else []
    if len(first.columns) < 2:
        raise UserError(f"{first.where(0)}: has one column. Write a label, a tab and the text on each line.")
    group = options.group and first.find(options.group, "`group`")
    time = options.time and first.find(options.time, "`by`")
    labels = [first.find(name, "`label`") for name in label or first.label]
    unassigned = [name for name in first.columns if name not in (*labels, group, time)]
    text = first.find(text, "`text`") if text else text_column(first, unassigned)
    labels = labels or [label_beside_samples(first, [name for name in unassigned if name != text])]
    if len(first.columns) == 2 and (bare_rows := _lines_without_text(first, labels[0], text)):
        raise UserError(f"{first.where(bare_rows[0])}: has no text after its label. Write both, or remove the line.")
    first = replace(first, columns={name: first.columns[name] for name in filter(None, [*labels, text, group, time])})
    reader = reader_for(first.followed_by(others[0]) if others else first, options)
    return sheet_dataset(reader, labels, group, {text: "text"}, time)


text.__signature__ = table_signature(  # type: ignore[attr-defined]
    text, without=("path", "text", "ignore", "categorical", "numeric", "missing", "decimal")
)


def text_column(sheet: Sheet, candidates: list[str]) -> str:
    """Choose the column with a usual name for text, or else the one with the most distinct text in it."""
    if not candidates:
        raise UserError(f"{sheet.source}: has no column left for the text. Check `label` and `text`.")
    named = [column for name in TEXT_NAMES if (column := sheet.lookup(name)) in candidates]

    def distinct_characters(name: str) -> int:
        return sum(len(cell) for cell in set(sheet.text(name)[:SAMPLED_ROWS]))

    return max(named or candidates, key=distinct_characters)


def _lines_without_text(sheet: Sheet, label: str, text: str) -> list[int]:
    """Find the rows whose "label" is a whole line that lacks its delimiter."""
    labels, texts = sheet.text(label), sheet.text(text)
    real_labels = set(labels[texts != ""])
    return [int(row) for row in np.flatnonzero(texts == "") if labels[row] not in real_labels]


def _from_folders(root: Path, pattern: str | None, encoding: str | None) -> Dataset:
    labelled = label_files(root, pattern)
    with warnings.catch_warnings(record=True, action="always") as caught:
        documents = [read_text(root / file, encoding) for file in labelled.files]
    if caught:
        warnings.warn(f"{len(caught):,} file(s) are not UTF-8. {printable(str(caught[0].message))}", stacklevel=2)
    X = np.array(documents, dtype=object)
    samples = list(map(printable, labelled.files))
    return Dataset("text", X, *encode_labels(labelled.labels), samples, is_test=labelled.is_test)


def arrays(path: Path) -> Dataset:
    """An .npz file with `X` and `y`, such as embeddings; `groups`, `X_test` and `y_test` are optional."""
    parts = read_npz(path)
    if not parts.keys() >= {"X", "y"} or ("X_test" in parts) != ("y_test" in parts):
        raise UserError(f"{path}: holds {some(parts)}, but needs X and y. Use numpy.savez(file, X=X, y=y).")
    X, y = parts["X"], parts["y"]
    is_test = None
    if not all(getattr(parts[name], "ndim", 0) for name in parts.keys() & {"X", "y", "X_test", "y_test", "groups"}):
        raise UserError(f"{path}: holds a single value where an array of samples or labels belongs.")
    if "X_test" in parts:
        if parts["X_test"].shape[1:] != X.shape[1:] or len(parts["X_test"]) != len(parts["y_test"]):
            raise UserError(f"{path}: X_test must have the columns of X, and a row for each of y_test.")
        is_test = np.arange(len(X) + len(parts["X_test"])) >= len(X)
        X, y = np.concatenate([X, parts["X_test"]]), np.concatenate([y, parts["y_test"]])
    return replace(from_arrays(path.name, X, y, parts.get("groups")), is_test=is_test)


def read_npz(path: Path) -> dict[str, np.ndarray]:
    """Read the arrays of an .npz file, within the size limit and without unpickling anything."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it unpacks past the limit of {MAX_BYTES // 2**30} GiB")
        with np.load(path, allow_pickle=False) as content:
            return dict(content)
    except Exception as error:  # damage can surface anywhere in the reader
        advice = "Save it with numpy.savez, and text labels with astype(str)"
        raise UserError(f"{path}: cannot be read ({error}). {advice}.") from None


def from_arrays(source: str, X: Samples, y: ArrayLike, groups: np.ndarray | None = None) -> Dataset:
    """Make a data set from a DataFrame, strings, uint8 images, or rows of numbers, dense or sparse."""
    X = as_array(X)
    y = checked_labels(source, X, y, groups)
    dataset = _dataset_by_kind(source, X, y)
    dataset = replace(dataset, schema=replace(dataset.schema, typed_labels=not are_strings(y)))
    return dataset if groups is None else replace(dataset, groups=encode_labels(np.asarray(groups))[0])


def checked_labels(source: str, X: Samples, y: ArrayLike, groups: Sized | None = None) -> np.ndarray:
    """Return y as a flat array, or refuse it unless every row of X has a label."""
    y = np.asarray(y)
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.ndim != 1 or not len(y) or X.shape[:1] != y.shape or (groups is not None and len(groups) != len(y)):
        raise UserError(f"{source}: X has shape {X.shape} and y {y.shape}. Give one label (and group) a row.")
    if pd.isna(y).any():
        raise UserError(f"{source}: y is missing at row {pd.isna(y).argmax()}. Give every row a label.")
    return y


def as_array(X: Samples | pd.Series | list[object]) -> Samples:
    """Convert a list or a Series to an array. A DataFrame and a sparse matrix stay as they are."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    holds_text = len(X) > 0 and isinstance(next(iter(X)), str)
    return np.asarray(X, dtype=object if holds_text else None)


def _dataset_by_kind(source: str, X: Samples, y: np.ndarray) -> Dataset:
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
    """Flatten each sample into the columns x0, x1, ... of a DataFrame."""
    return pd.DataFrame(X.reshape(len(X), -1)).add_prefix("x")


def _texts(source: str, X: np.ndarray) -> np.ndarray:
    """Check that every sample is a string. A missing one becomes empty."""
    X = np.where(pd.isna(X), "", X)
    for row, sample in enumerate(X):
        if not isinstance(sample, str):
            advice = "Give strings, rows of numbers or a DataFrame, which `pandas.DataFrame(X)` makes of dicts or lists"
            raise UserError(f"{source}: row {row} of X is of type {type(sample).__name__}. {advice}.")
    return X


def as_numbers(X: Matrix) -> Matrix:
    """Convert to a float matrix (n_samples, n_features). Dense uint8 and float32 keep their smaller types."""
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    return np.ascontiguousarray(X.reshape(len(X), -1), X.dtype if X.dtype in (np.uint8, np.float32) else float)


def python_data(data: object, test: object = None, **keys: Any) -> Dataset:
    """Load a DataFrame, with a table's options; or `(X, y)`, `(X, y, groups)` or a scikit-learn Bunch."""
    options = TableOptions(Path(), **keys)
    if not isinstance(data, pd.DataFrame):
        if options.time:
            raise no_time_column("(X, y)")
        if test is not None or options != TableOptions(Path()):
            raise UserError("options such as `label` are for a DataFrame that holds its labels, not for (X, y).")
        return _from_pair(SOURCE, data, f"{SOURCE} must be a DataFrame, (X, y) or (X, y, groups)")
    if test is not None and not isinstance(test, pd.DataFrame):
        raise UserError(f"`test` must be a DataFrame with the columns of {SOURCE}, not {type(test).__name__}.")
    frames = {name: frame for name, frame in {SOURCE: data, "`test`": test}.items() if frame is not None}
    sheets = [frame_to_sheet(frame, name, options.named_columns) for name, frame in frames.items()]
    dataset = dataset_of(sheets, options)
    given, *test_parts = (_given_features(*part, dataset) for part in zip(frames.values(), sheets, strict=True))
    if test_parts:
        given = pd.concat([given, test_parts[0].set_axis(given.columns, axis=1)])
    return replace(dataset, given=given if dataset.samples is None else given.iloc[dataset.samples])


python_data.__signature__ = table_signature(  # type: ignore[attr-defined]
    python_data, without=("path", "test", "header", "delimiter", "encoding", "sheet")
)


def _given_features(frame: pd.DataFrame, sheet: Sheet, dataset: Dataset) -> pd.DataFrame:
    """Select the feature columns, as the user gave them. The sheet puts any levels of the index before them."""
    names = sheet.layout.names
    if levels := len(names) - frame.shape[1]:
        frame = frame.reset_index([name for name in frame.index.names if str(name) in names[:levels]])
    places = {name: place for place, name in enumerate(names)}
    return frame.iloc[:, [places[sheet.find(name, SOURCE)] for name in dataset.schema.columns]]


def from_function(name: str, options: dict[str, object]) -> Dataset:
    """Load what the user's function, named by its import path, returns."""
    function = loader_for(name)
    try:
        result = function(**options)
    except Exception as error:
        raise UserError(f"{name} failed: {type(error).__name__}: {error}") from error
    return _from_pair(name, result, f"{name} must return (X, y) or (X, y, groups)")


def _from_pair(source: str, value: object, expectation: str) -> Dataset:
    if isinstance(value, Mapping) and {"data", "target"} <= value.keys():
        value = (value["data"], _bunch_labels(value))
    if not isinstance(value, tuple | list) or len(value) not in (2, 3):
        raise UserError(f"{expectation}, not {type(value).__name__}.")
    try:
        X = as_array(value[0])
    except (TypeError, ValueError) as error:
        raise UserError(f"{source}: X must hold one sample a row, all of one shape ({error}).") from None
    if all(isinstance(part, pd.DataFrame | pd.Series) for part in value[:2]):
        _warn_if_misaligned(source, value[0], value[1])
    return replace(from_arrays(source, X, *value[1:]), given=sparse.csr_array(X) if sparse.issparse(X) else X)


def _bunch_labels(bunch: Mapping[str, np.ndarray]) -> np.ndarray:
    y = np.asarray(bunch["target"])
    names = bunch.get("target_names")
    are_positions = names is not None and y.dtype.kind in "iu" and y.max() < len(names)
    return np.asarray(names)[y] if are_positions else y


def _warn_if_misaligned(source: str, X: pd.DataFrame | pd.Series, y: pd.DataFrame | pd.Series) -> None:
    """Warn of one index in two orders, which suggests that only one of X and y was sorted or shuffled."""
    if not X.index.equals(y.index) and set(X.index) == set(y.index):
        message = "X and y have the same index in different orders, and are paired by position"
        warnings.warn(f"{source}: {message}. If that is wrong, pass y.loc[X.index].", stacklevel=2)
