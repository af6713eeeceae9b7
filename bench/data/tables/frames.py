"""A DataFrame as a sheet."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bench.data.labels import are_strings
from bench.data.schema import Layout
from bench.data.tables.sheet import Sheet, check_size, column_key, distinct_names
from bench.errors import UserError
from bench.spelling import as_text, as_texts

LISTS = (list, tuple, set, np.ndarray)


def frame_to_sheet(frame: pd.DataFrame, source: str, expected: Collection[str] = ()) -> Sheet:
    """An index, or a column of lists, counts only if it is `expected`."""
    check_size(source, *frame.shape)
    named = set(map(column_key, expected))
    only_in_index = named - {column_key(str(name)) for name in frame.columns}
    if levels := [name for name in frame.index.names if name is not None and column_key(str(name)) in only_in_index]:
        frame = frame.reset_index(levels)
    names = distinct_names(list(map(str, frame.columns)), source)
    columns, declared, strings = {}, set(), set()
    for name, (_, column) in zip(names, frame.items(), strict=True):
        if column.dtype == object and not all(map(pd.api.types.is_scalar, column)):
            if column_key(name) not in named:
                message = f"column '{name}' holds lists, and is left out. For embeddings, use the `arrays` loader"
                warnings.warn(f"{source}: {message}.", stacklevel=2)
                continue
            column = column.map(_listed)
        if isinstance(column.dtype, pd.CategoricalDtype):
            declared.add(name)
        if column.dtype.kind == "O" and are_strings(column.array):
            strings.add(name)
        columns[name] = _cells(column)
    if not len(frame) or not columns:
        raise UserError(f"{source}: has no rows, or no columns.")
    rows, layout = np.arange(len(frame)) + 1, Layout(tuple(names))
    return Sheet(source, columns, rows, layout, frozenset(declared), strings=frozenset(strings), unit="row")


def _listed(value: Any) -> str:
    return ";".join(map(str, value)) if isinstance(value, LISTS) else as_text(value)


def _cells(column: pd.Series) -> np.ndarray:
    """Whole numbers that a float would round, such as long ids, stay exact as text."""
    if column.dtype.kind in "fiu":
        numbers = column.to_numpy(np.float32 if column.dtype.name.lower() == "float32" else float, na_value=np.nan)
        if column.dtype.kind == "f" or not (np.abs(numbers) >= 2**53).any():
            return numbers
    if column.dtype == object:  # where 1 and True would be one value
        return np.array(list(map(as_text, column.tolist())), dtype=object)
    codes, values = pd.factorize(column)
    return np.array([*as_texts(np.asarray(values) if column.dtype == "category" else values), ""], dtype=object)[codes]
