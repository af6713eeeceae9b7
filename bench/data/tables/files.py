"""Read a table file of any supported format."""

import re
from dataclasses import replace
from pathlib import Path

from bench.data.tables.delimited import read_delimited
from bench.data.tables.formats.fasttext import is_fasttext, read_fasttext
from bench.data.tables.formats.libsvm import is_libsvm
from bench.data.tables.formats.orange import is_orange, read_orange
from bench.data.tables.formats.parquet import read_parquet
from bench.data.tables.formats.records import is_json, read_json
from bench.data.tables.formats.weka import read_arff
from bench.data.tables.formats.workbook import read_workbook
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import UserError, some
from bench.textfile import as_utf8, decode, read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".arff", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)
SAMPLED_BYTES = 2**17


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
