"""The `table` loader."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, PositiveInt, StrictBool
from pydantic_core import PydanticCustomError

from bench.data.dataset import Dataset
from bench.data.labels import value_key
from bench.data.schema import ColumnType, Decimal, schema_of
from bench.data.tables.columns import ColumnReader
from bench.data.tables.files import read_sheet
from bench.data.tables.roles import warn_if_useless
from bench.data.tables.sheet import Sheet
from bench.data.tables.targets import labelled_rows, read_labels
from bench.errors import UserError


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value  # such as a DataFrame's columns
    return () if value is None else value if isinstance(value, list | tuple) else [value]


def _one_character(delimiter: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise PydanticCustomError("delimiter", "should be one character other than a quote, or `tab`")
    return delimiter


LABEL_NAMES = ("label", "class", "target")
FEW_CLASSES = 20  # more than this, with under two rows each, are ids or measurements
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Delimiter = Annotated[str, AfterValidator(_one_character)]
Header = StrictBool | PositiveInt | None


def table(
    path: Path,
    label: Names = (),
    test: Path | None = None,
    group: str | None = None,
    ignore: Names = (),
    categorical: Names = (),
    text: Names = (),
    missing: Names | None = None,
    decimal: Decimal | None = None,
    exact_case: bool = False,
    header: Header = None,
    delimiter: Delimiter | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Your table: CSV, TSV, xlsx, Parquet or ARFF. The label is the last column unless you name it."""
    expected = [*label, *ignore, *categorical, *text]
    sheets = [
        read_sheet(file, expected, encoding=encoding, delimiter=delimiter, header=header, sheet=sheet)
        for file in filter(None, [path, test])
    ]
    reader = ColumnReader(joined(sheets, ignore), decimal, missing, exact_case)
    return sheet_dataset(reader, label, group, declared_types(reader.sheet, categorical, text))


def joined(sheets: list[Sheet], ignore: Sequence[str]) -> Sheet:
    """The table without the ignored columns, and below it the test part if there is one."""
    ignored = [sheets[0].find(name, "`ignore`") for name in ignore]
    first, *test = (
        replace(sheet, columns={name: cells for name, cells in sheet.columns.items() if name not in ignored})
        for sheet in sheets
    )
    return first.followed_by(test[0]) if test else first


def declared_types(sheet: Sheet, categorical: Sequence[str], text: Sequence[str]) -> dict[str, ColumnType]:
    types: dict[str, ColumnType] = {sheet.find(name, "`categorical`"): "category" for name in categorical}
    return types | {sheet.find(name, "`text`"): "text" for name in text}


def sheet_dataset(
    reader: ColumnReader, label: Sequence[str], group: str | None, types: dict[str, ColumnType]
) -> Dataset:
    """Every column but the label and the group is a feature."""
    whole = reader.sheet
    group = group and whole.find(group, "`group`")
    others = [name for name in whole.columns if name != group]
    labels = [whole.find(name, "`label`") for name in label] or others[-1:]
    if not (features := [name for name in others if name not in labels]):
        raise UserError(f"{whole.source}: has no column besides the label. Check `delimiter` and `ignore`.")
    usual = [found for name in LABEL_NAMES if (found := whole.lookup(name))]
    if not label and usual and labels[0] not in usual:
        message = f"the label is the last column, '{labels[0]}', and '{usual[0]}' is a feature"
        warnings.warn(f"{whole.source}: {message}. Set `label` if that is wrong.", stacklevel=2)
    rows = labelled_rows(reader, labels)
    reader = replace(reader, sheet=whole.take(rows))
    y, classes, shares = read_labels(reader, labels)
    if len(classes) > max(FEW_CLASSES, len(y) / 2):
        raise UserError(
            f"{whole.source}: column '{labels[0]}' has {len(classes):,} different values in {len(y):,} rows, "
            "so it does not look like classes. Set `label` to the column to predict."
        )
    frame = pd.DataFrame({name: reader.read(name, types.get(name)) for name in features})
    for name, column in frame.items():
        if name not in types:
            warn_if_useless(whole, name, column)
    only_text = len(features) == 1 and frame.dtypes.iloc[0] == "str"
    return Dataset(
        "text" if only_text else "table",
        frame.iloc[:, 0].fillna("").to_numpy(dtype=object) if only_text else frame,
        y,
        classes,
        samples=None if len(rows) == len(whole) else rows,
        shares=shares,
        groups=_groups(reader.sheet, group) if group else None,
        is_test=rows >= min(whole.later) if whole.later else None,
        schema=replace(schema_of(frame), label=tuple(labels), decimal=reader.decimal, missing=reader.missing),
    )


def _groups(sheet: Sheet, name: str) -> np.ndarray:
    keys = np.array([value_key(cell) for cell in sheet.text(name)], dtype=object)
    if (keys == "").any():
        where = sheet.where(int((keys == "").argmax()))
        raise UserError(f"{where}: the group column '{name}' is empty. Give every row a group.")
    return pd.factorize(keys)[0]
