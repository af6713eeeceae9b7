"""Read a table file of any supported format."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from bench.data.schema import Layout
from bench.data.tables.delimited import read_delimited
from bench.data.tables.formats.libsvm import is_libsvm
from bench.data.tables.formats.orange import is_orange, read_orange
from bench.data.tables.formats.records import is_json, read_json
from bench.data.tables.formats.weka import read_arff
from bench.data.tables.formats.workbook import read_workbook
from bench.data.tables.sheet import Reading, Sheet, check_size, frame_to_sheet
from bench.errors import UserError, import_extra, some
from bench.textfile import as_utf8, decode, read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".arff", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)
SAMPLED_BYTES = 2**17
LABEL = re.compile(r"(?<!\S)__label__(\S+)(?: ,(?!\S))?")


def read_sheet(path: Path, reading: Reading) -> Sheet:
    suffix = path.suffix.lower()
    if path.is_dir():
        files = some(sorted(file.name for file in path.rglob("*") if file.is_file()))
        raise UserError(
            f"{path.name}: holds {files or 'nothing'}, not one table. Unpack any archive, and give one file."
        )
    if suffix == ".numbers":
        raise UserError(f"{path}: .numbers files are not supported. Export it as xlsx or CSV.")
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(path, reading)
    if suffix in WORKBOOK_SUFFIXES:
        return read_workbook(path, reading)
    return sheet_in(read_bytes(path), path.name, reading, path.absolute() if path.is_file() else None)


def sheet_in(content: bytes, source: str, reading: Reading, path: Path | None = None) -> Sheet:
    """Read any format that is text. `source` is the file's name, and `path` where it can be read again."""
    data, encoding = as_utf8(content, source, reading.encoding, reading.like.encoding if reading.like else None)
    start = re.sub("\r\n?", "\n", data[:SAMPLED_BYTES].decode(errors="ignore"))
    suffix = Path(source).suffix.lower()
    if suffix == ".arff" or re.match(r"(?:\s|%.*\n){0,1000}+@relation\b", start, re.IGNORECASE):
        sheet = read_arff(decode(data, source, "utf-8"), source)
    elif suffix in JSON_SUFFIXES or is_json(start):
        sheet = read_json(decode(data, source, "utf-8"), source, reading)
    elif is_fasttext(start):
        sheet = read_fasttext(decode(data, source, "utf-8"), source)
    elif is_libsvm(start):
        raise UserError(f"{source}: is in the libsvm format, which has no named columns. Use `loader: table` alone.")
    elif reading.header in (None, True) and is_orange(start, source):
        sheet = read_orange(decode(data, source, "utf-8"), source, reading)
    else:
        is_unchanged = data is content or encoding in ("utf-8", "utf-8-sig")
        sheet = read_delimited(data, source, reading, path if is_unchanged else None)
    return replace(sheet, layout=replace(sheet.layout, encoding=encoding))


def is_fasttext(text: str) -> bool:
    """A delimited file may have such labels too; a delimiter then follows them."""
    return bool(re.match(r"\s*__label__[^\s,;]+ |\s*[^\n\t,;]* __label__[^\s,;]+ *\n", text[:10_000]))


def read_fasttext(text: str, source: str) -> Sheet:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    columns = {
        "label": np.array([";".join(LABEL.findall(line)) for line in lines.values()], dtype=object),
        "text": np.array([LABEL.sub("", line).strip() for line in lines.values()], dtype=object),
    }
    return Sheet(source, columns, np.array(list(lines)), Layout(tuple(columns)), label=("label",))


def read_parquet(path: Path, reading: Reading) -> Sheet:
    """An index with a name is a column, as it would be in a CSV file."""
    parquet = import_extra("pyarrow.parquet", "tables", "Reading Parquet")
    data = read_bytes(path)
    try:
        file = parquet.ParquetFile(BytesIO(data), coerce_int96_timestamp_unit="us")  # in ns, Spark's years wrap
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    except UserError:
        raise
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is not a valid Parquet file ({error}).") from None
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return frame_to_sheet(frame, path.name, reading.expected)
