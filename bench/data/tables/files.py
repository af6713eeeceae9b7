"""Read a table file of any supported format."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

from bench.data.tables.delimited import SPACES, first_rows, likeliest_delimiter, split_rows
from bench.data.tables.formats.fasttext import is_fasttext, read_fasttext
from bench.data.tables.formats.libsvm import is_libsvm
from bench.data.tables.formats.orange import read_orange
from bench.data.tables.formats.records import is_json, read_json
from bench.data.tables.header import MOST_TITLE_ROWS, count_names
from bench.data.tables.layout import find_table
from bench.data.tables.regular import read_regular
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import UserError, some
from bench.textfile import decode, read_bytes

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".arff", *EXCEL_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    suffix = path.suffix.lower()
    if path.is_dir():
        files = some(sorted(file.name for file in path.rglob("*") if file.is_file()))
        raise UserError(
            f"{path.name}: holds {files or 'nothing'}, not one table. Unpack any archive, and give one file."
        )
    if suffix in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path}: {suffix} files are not supported. Use CSV, TSV, xlsx, Parquet, JSON or ARFF.")
    if suffix in PARQUET_SUFFIXES:
        from bench.data.tables.formats.parquet import read_parquet

        return read_parquet(path, reading)
    if suffix in EXCEL_SUFFIXES:
        from bench.data.tables.formats.excel import read_excel

        return read_excel(path, reading)
    return sheet_in(read_bytes(path), path.name, reading)


def sheet_in(data: bytes, source: str, reading: Reading) -> Sheet:
    """Of any format that is text. `source` is the file's name."""
    text, encoding = decode(data, source, reading.encoding, reading.like.encoding if reading.like else None)
    suffix = Path(source).suffix.lower()
    if suffix == ".arff" or re.match(r"(?:\s|%.*\n){0,1000}+@relation\b", text, re.IGNORECASE):
        from bench.data.tables.formats.weka import read_arff

        sheet = read_arff(text, source)
    elif suffix in JSON_SUFFIXES or is_json(text):
        sheet = read_json(text, source, reading)
    elif is_fasttext(text):
        sheet = read_fasttext(text, source)
    elif is_libsvm(text):
        raise UserError(f"{source}: is in the libsvm format, which has no named columns. Use `loader: table` alone.")
    else:
        sheet = read_orange(text, source, reading) or _read_delimited(text.rstrip("\x1a"), source, reading)
    return replace(sheet, layout=replace(sheet.layout, encoding=encoding))


def _read_delimited(text: str, source: str, reading: Reading) -> Sheet:
    delimiter = reading.delimiter or ""
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() - 1 :], delimiter or declared[1]
    if not delimiter and (delimiter := _delimiter_of(text, reading)) == SPACES and "\t\t" in text:
        warnings.warn(f"{source}: a run of tabs is read as one; set `delimiter: tab` if that is wrong.", stacklevel=2)
    regular = read_regular(text, source, delimiter, reading)
    return regular or find_table(split_rows(text, source, delimiter), source, delimiter, reading)


def _delimiter_of(text: str, reading: Reading) -> str:
    """An earlier file's, unless another one shows more of its columns."""
    guess, like = likeliest_delimiter(text), reading.like
    guess = "," if guess == SPACES and reading.has_sentences else guess
    if not like or guess == like.delimiter:
        return guess

    def fit(delimiter: str) -> tuple[int, bool]:
        rows = first_rows(text, delimiter)
        names = max((count_names(cells, like.names) for cells in rows[:MOST_TITLE_ROWS]), default=0)
        return names, any(len(cells) >= len(reading.needed) for cells in rows)

    return max([like.delimiter or ("," if guess == SPACES else guess), guess], key=fit)
