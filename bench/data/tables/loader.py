"""The `table` loader."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.labels import encode_labels
from bench.data.schema import ColumnType, Notation, Schema, schema_of
from bench.data.tables.columns import PADDED, ColumnReader
from bench.data.tables.files import read_sheet
from bench.data.tables.formats.libsvm import fitted_to, holds_libsvm, read_libsvm
from bench.data.tables.options import TableOptions, table_signature
from bench.data.tables.roles import NO_NAME, name_key, warn_if_useless
from bench.data.tables.sheet import LABEL_NAMES, Reading, Sheet
from bench.data.tables.targets import guess_label, has_words_first, labelled_rows, read_labels
from bench.errors import UserError, brief
from bench.options import check_options
from bench.pandas_versions import is_text
from bench.spelling import value_key

DECLARED_TYPES: dict[str, ColumnType] = {"categorical": "category", "numeric": "number", "text": "text"}
YEAR_LAST = re.compile(r"\s*\d{1,4}[.,]?(19|20)\d\d\s*")  # such as 02.2023 or 09022023


def table(**keys: Any) -> Dataset:
    """Your table: CSV, TSV, a workbook, Parquet, JSON, ARFF or libsvm. The label is worked out unless you name it."""
    options = TableOptions(**keys)
    if holds_libsvm(path := options.path):
        if options.time:
            raise no_time_column(path.name)
        if set(options.named_columns) - {NO_NAME}.intersection(options.label):
            raise UserError(f"{path.name}: is in the libsvm format, which has no columns to name. Give only `path`.")
        return _from_libsvm(path, options.test)
    sheets = [read_sheet(path, reading := reading_for(options))]
    sheets += [read_test_part(options.test, reading, sheets[0])] if options.test else []
    return dataset_of(sheets, options)


table.__signature__ = table_signature(table)  # type: ignore[attr-defined]


def flag_options(flags: dict[str, Any], command: str) -> TableOptions:
    """Check a command's flags as a config's keys would be checked."""
    return TableOptions(**check_options(table, flags | {"path": ""}, f"`{command}`"))


def reading_for(options: TableOptions) -> Reading:
    as_written = options.missing is not None or options.decimal is not None
    layout = options.encoding, options.delimiter, options.header, options.sheet
    return Reading(options.named_columns, *layout, as_written=as_written)


def reader_for(sheet: Sheet, options: TableOptions) -> ColumnReader:
    return ColumnReader(sheet, options.decimal, options.missing, options.day_first, options.exact_case)


def dataset_of(sheets: list[Sheet], options: TableOptions) -> Dataset:
    """Type a table without its ignored columns, with any test part below it."""
    time = options.time and sheets[0].find(options.time, "`by`")
    ignored = [found for name in options.ignore if (found := sheets[0].find(name, "`ignore`")) != time]
    sheet, *test = (sheet.without(ignored) for sheet in sheets)
    sheet = sheet.followed_by(test[0]) if test else sheet
    return sheet_dataset(reader_for(sheet, options), options.label, options.group, declared_types(sheet, options), time)


def read_test_part(path: Path, reading: Reading, first: Sheet) -> Sheet:
    """It may lack the header, or have one that the first part lacks."""
    return read_sheet(path, replace(reading, like=first.layout, needed=tuple(first.columns)))


def _from_libsvm(path: Path, test: Path | None) -> Dataset:
    parts, labels = zip(*(read_libsvm(file) for file in filter(None, [path, test])), strict=True)
    if np.isnan(y := np.concatenate(labels)).any():
        raise UserError(f"{path.name}: a line of it, or of its test file, has no label before its libsvm pairs.")
    first_index = 0 if any((part.indices == 0).any() for part in parts) else 1
    width = max(1, max(part.shape[1] for part in parts) - first_index)
    for part in parts:
        part.resize((part.shape[0], width + first_index))
    X = fitted_to(sparse.vstack(parts, format="csr"), first_index, width)
    is_test = np.arange(len(y)) >= len(labels[0]) if test else None
    schema = Schema(width=width, first_index=first_index, typed_labels=True)
    return Dataset("numbers", X, *encode_labels(y), is_test=is_test, schema=schema)


def declared_types(sheet: Sheet, options: TableOptions) -> dict[str, ColumnType]:
    return {
        sheet.find(name, f"`{key}`"): kind for key, kind in DECLARED_TYPES.items() for name in getattr(options, key)
    }


def sheet_dataset(
    reader: ColumnReader, label: Sequence[str], group: str | None, types: dict[str, ColumnType], time: str | None
) -> Dataset:
    """Every column but the label, the group and the time is a feature."""
    whole = reader.sheet
    group = group and whole.find(group, "`group`")
    time = time and whole.find(time, "`by`")
    others = [name for name in whole.columns if name not in (group, time)]
    labels = [whole.find(name, "`label`") for name in label] or _default_label(whole, others)
    if time in labels:
        raise UserError(f"{whole.source}: column '{time}' cannot be both the label and the time.")
    if not (features := [name for name in others if name not in labels]):
        raise UserError(f"{whole.source}: has no column besides the label. Check `delimiter` and `ignore`.")
    rows = labelled_rows(reader, labels)
    reader = replace(reader, sheet=whole.take(rows))
    y, classes, shares = read_labels(reader, labels)
    frame = pd.DataFrame({name: reader.read(name, types.get(name)) for name in features}, copy=False)
    typed_labels = shares is None and labels[0] not in whole.strings
    schema = replace(schema_of(frame, reader.notations), label=tuple(labels), typed_labels=typed_labels)
    for name, column in frame.items():
        if name not in types:
            warn_if_useless(whole, name, column, reader.notations.get(name, Notation()))
    only_text = len(features) == 1 and is_text(frame.iloc[:, 0])
    return Dataset(
        "text" if only_text else "table",
        frame.iloc[:, 0].fillna("").to_numpy(dtype=object) if only_text else frame,
        y,
        classes,
        samples=None if len(rows) == len(whole) else rows,
        shares=shares,
        groups=groups_in(reader.sheet, group) if group else None,
        times=times_in(reader, time) if time else None,
        is_test=rows >= min(whole.later) if whole.later else None,
        schema=replace(schema, decimal=reader.decimal, missing=reader.missing, layout=whole.layout),
    )


def _default_label(sheet: Sheet, names: list[str]) -> list[str]:
    """The label that `compare` would take. Where that is not clear, the last column."""
    guess = guess_label(sheet, names)
    if guess.column is None:
        rivals = [name for name in names[:-1] if name_key(name) in LABEL_NAMES] or names[:1]
        if name_key(rivals[0]) in LABEL_NAMES or has_words_first(sheet, names):
            message = f"the label is the last column, '{names[-1]}', and '{rivals[0]}' is a feature"
            warnings.warn(f"{sheet.source}: {message}. Set `label` if that is wrong.", stacklevel=2)
    elif guess.column not in (names[-1], *sheet.label):
        message = f"the label is '{guess.column}', {guess.reason}"
        warnings.warn(f"{sheet.source}: {message}. Set `label` if that is wrong.", stacklevel=2)
    return [guess.column or names[-1]]


def groups_in(sheet: Sheet, name: str) -> np.ndarray:
    cells = sheet.cells(name)
    keys = np.array(list(map(value_key, cells.values)), dtype=object)
    if (keys == "").any():
        raise UserError(f"{cells.first(keys == '')[0]}: the group column '{name}' is empty. Give every row a group.")
    return pd.factorize(pd.factorize(keys)[0][cells.codes])[0]


def times_in(reader: ColumnReader, name: str) -> np.ndarray:
    """Dates or numbers. Words would be put in the order of the alphabet, which is rarely that of time."""
    are_digits = not reader.sheet.has_numbers(name) and any(map(PADDED.fullmatch, reader.sheet.cells(name).values))
    column = reader.read(name, "number" if are_digits else None)
    if column.dtype.kind != "f":
        raise UserError(
            f"{reader.sheet.source}: the time column '{name}' needs dates or numbers, but has values such as "
            f"{brief(column.dropna().iloc[0])}. Write dates as 2024-03-31."
        )
    if not reader.notations[name].is_date and all(map(YEAR_LAST.fullmatch, reader.sheet.text(name))):
        raise UserError(
            f"{reader.sheet.source}: the time column '{name}' has values such as {reader.sheet.text(name)[0]}, which "
            "end in a year, so their order as numbers is not that of time. Write dates as 2024-03-31."
        )
    if (lacking := column.isna().to_numpy()).any():
        where = reader.sheet.where(int(lacking.argmax()))
        raise UserError(
            f"{where}: has no time in column '{name}', like {lacking.sum():,} row(s) in all. Give each one."
        )
    return column.to_numpy()


def no_time_column(source: str) -> UserError:
    return UserError(f"{source}: has no columns for `by` to name. Without `by`, the samples' own order is their time.")
