"""Read a table file of any supported format."""

import warnings
import zipfile
from collections.abc import Collection
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.labels import as_text
from bench.data.tables.delimited import Row, split_rows
from bench.data.tables.layout import find_table
from bench.data.tables.sheet import Sheet, check_size
from bench.errors import UserError, import_extra, suggest
from bench.textfile import MAX_BYTES, read_bytes, read_text

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".arff", *EXCEL_SUFFIXES, *PARQUET_SUFFIXES)


def read_sheet(
    path: Path,
    expected: Collection[str] = (),
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | int | None = None,
    sheet: str | None = None,
) -> Sheet:
    """`expected` are column names that the config gives, which help to find the header."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".gz", ".json", ".jsonl"):
        raise UserError(f"{path}: {suffix} files are not supported. Use CSV, TSV, xlsx, Parquet or ARFF.")
    if suffix == ".arff":
        return _read_arff(path, encoding)
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path)
    if suffix in EXCEL_SUFFIXES:
        return find_table(_excel_rows(path, sheet), path.name, "", header, expected)
    rows, delimiter = split_rows(read_text(path, encoding), path.name, delimiter)
    return find_table(rows, path.name, delimiter, header, expected)


def frame_to_sheet(frame: pd.DataFrame, source: str) -> Sheet:
    check_size(source, *frame.shape)
    for name, column in frame.items():
        if column.dtype == object and not all(map(pd.api.types.is_scalar, column)):
            message = f"column '{name}' holds lists, and is left out. For embeddings, use the `arrays` loader"
            warnings.warn(f"{source}: {message}.", stacklevel=2)
            frame = frame.drop(columns=name)
    columns, declared = {}, set()
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            declared.add(str(name))
        if column.dtype.kind in "fiu":
            columns[str(name)] = column.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            columns[str(name)] = np.array([as_text(value) for value in column.tolist()], dtype=object)
    if len(columns) < frame.shape[1] or not len(frame):
        raise UserError(f"{source}: has no rows, or two columns with one name.")
    return Sheet(source, columns, np.arange(len(frame)) + 1, declared=frozenset(declared), unit="row")


def _read_arff(path: Path, encoding: str | None) -> Sheet:
    import arff

    text = read_text(path, encoding)
    try:
        content = arff.load(StringIO(text))
    except (arff.ArffException, ValueError, IndexError) as error:
        raise UserError(f"{path.name}: is not valid ARFF: {_arff_reason(error)}") from None
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    types = {name: "category" if isinstance(kind, list) else kind for name, kind in content["attributes"]}
    numbers = {name: "float64" for name, kind in types.items() if kind not in ("category", "STRING")}
    return frame_to_sheet(frame.astype({k: v for k, v in types.items() if v == "category"} | numbers), path.name)


def _arff_reason(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):  # the library formats the offending line with %, and trips on one in it
        return f"{type(error).__name__} at line {getattr(error, 'line', '?')}."


def _read_parquet(path: Path) -> Sheet:
    parquet = import_extra("pyarrow.parquet", "tables", "Reading Parquet")
    data = read_bytes(path)
    try:
        file = parquet.ParquetFile(BytesIO(data))
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: is not a valid Parquet file ({error}).") from None
    check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
    return frame_to_sheet(file.read().to_pandas(), path.name)


def _excel_rows(path: Path, wanted: str | None) -> list[Row]:
    openpyxl = import_extra("openpyxl", "tables", "Reading xlsx")
    data = BytesIO(read_bytes(path))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > 2 * MAX_BYTES:
            raise UserError(f"{path}: unpacks past the limit of 2 GiB. Save it as CSV or Parquet.")
        book = openpyxl.load_workbook(data, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets if wanted or sheet.sheet_state == "visible"}
        if wanted and wanted not in sheets:
            raise UserError(f"{path}: has no sheet '{wanted}'. {suggest(wanted, sheets)}")
        read = {name: _sheet_rows(sheets[name], path.name) for name in ([wanted] if wanted else sheets)}
    except UserError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path}: is not a valid xlsx file ({error}). Save it again, or as CSV.") from None
    tables = {name: rows for name, rows in read.items() if sum(sum(map(bool, r)) > 1 for _, r in rows) > 2}
    if len(tables) > 1:
        raise UserError(f"{path}: has tables on several sheets. Set `sheet` to one of: {', '.join(tables)}.")
    return next(iter((tables or read).values()), [])


def _sheet_rows(sheet: Any, source: str) -> list[Row]:
    sheet.reset_dimensions()  # some writers state a wrong size
    rows = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        check_size(source, number, len(values))
        rows.append((number, [as_text(value) for value in values]))
    width = max((len(cells) for _, cells in rows), default=0)
    check_size(source, len(rows), width)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in rows if cells]
