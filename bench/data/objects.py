"""Data that is already in Python: passed as `data`, or returned by the user's own function."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.arrays import as_array, from_arrays
from bench.data.dataset import Dataset
from bench.data.schema import Decimal
from bench.data.tables.frames import frame_to_sheet
from bench.data.tables.loader import dataset_of, no_time_column
from bench.data.tables.options import Names, TableOptions
from bench.data.tables.sheet import Sheet
from bench.errors import UserError

SOURCE = "`data`"


def python_data(
    data: Any,
    label: Names = (),
    test: Any = None,
    group: str | None = None,
    ignore: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    text: Names = (),
    missing: Names | None = None,
    decimal: Decimal | None = None,
    exact_case: bool | None = None,
    day_first: bool | None = None,
    _time: str | None = None,
) -> Dataset:
    """A DataFrame, with a table's options; or `(X, y)`, `(X, y, groups)` or a scikit-learn Bunch."""
    names = label, None, group, ignore, categorical, numeric, text
    options = TableOptions(Path(), *names, missing, decimal, exact_case, day_first=day_first, _time=_time)
    if not isinstance(data, pd.DataFrame):
        if _time:
            raise no_time_column("(X, y)")
        if test is not None or options != TableOptions(Path()):
            raise UserError("options such as `label` are for a DataFrame that holds its labels, not for (X, y).")
        return _from_pair(SOURCE, data, f"{SOURCE} must be a DataFrame, (X, y) or (X, y, groups)")
    if test is not None and not isinstance(test, pd.DataFrame):
        raise UserError(f"`test` must be a DataFrame with the columns of {SOURCE}, not {type(test).__name__}.")
    frames = {name: frame for name, frame in {SOURCE: data, "`test`": test}.items() if frame is not None}
    sheets = [frame_to_sheet(frame, name, options.named_columns) for name, frame in frames.items()]
    dataset = dataset_of(sheets, options, _time)

    given, *below = (_own_columns(*part, dataset) for part in zip(frames.values(), sheets, strict=True))
    if below:
        given = pd.concat([given, below[0].set_axis(given.columns, axis=1)])
    return replace(dataset, given=given if dataset.samples is None else given.iloc[dataset.samples])


def _own_columns(frame: pd.DataFrame, sheet: Sheet, dataset: Dataset) -> pd.DataFrame:
    """The features, as the user has them. The sheet has any levels of the index before the frame's columns."""
    names = sheet.layout.names
    if levels := len(names) - frame.shape[1]:
        frame = frame.reset_index([name for name in frame.index.names if str(name) in names[:levels]])
    places = {name: place for place, name in enumerate(names)}
    return frame.iloc[:, [places[sheet.find(name, SOURCE)] for name in dataset.schema.columns]]


def from_function(name: str, function: Callable[..., Any], options: dict[str, Any]) -> Dataset:
    try:
        result = function(**options)
    except Exception as error:
        raise UserError(f"{name} failed: {type(error).__name__}: {error}") from error
    return _from_pair(name, result, f"{name} must return (X, y) or (X, y, groups)")


def _from_pair(source: str, value: Any, expectation: str) -> Dataset:
    if isinstance(value, Mapping) and {"data", "target"} <= value.keys():
        value = (value["data"], _bunch_labels(value))
    if not isinstance(value, tuple | list) or len(value) not in (2, 3):
        raise UserError(f"{expectation}, not {type(value).__name__}.")
    try:
        X = as_array(value[0])
    except (TypeError, ValueError) as error:
        raise UserError(f"{source}: X must hold one sample a row, all of one shape ({error}).") from None
    _warn_if_misaligned(source, value[0], value[1])
    return replace(from_arrays(source, X, *value[1:]), given=sparse.csr_array(X) if sparse.issparse(X) else X)


def _bunch_labels(bunch: Mapping[str, Any]) -> np.ndarray:
    y, names = np.asarray(bunch["target"]), bunch.get("target_names")
    are_positions = names is not None and y.dtype.kind in "iu" and y.max() < len(names)
    return np.asarray(names)[y] if are_positions else y


def _warn_if_misaligned(source: str, X: Any, y: Any) -> None:
    """One index in two orders suggests that only one of the two was sorted or shuffled."""
    both_indexed = all(isinstance(part, pd.DataFrame | pd.Series) for part in (X, y))
    if both_indexed and not X.index.equals(y.index) and set(X.index) == set(y.index):
        message = "X and y have the same index in different orders, and are paired by position"
        warnings.warn(f"{source}: {message}. If that is wrong, pass y.loc[X.index].", stacklevel=2)
