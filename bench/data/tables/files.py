"""Read a table file of any supported format."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np

from bench.data.tables.bounds import Bytes
from bench.data.tables.delimited import SPACES, first_rows, likeliest_delimiter, split_rows
from bench.data.tables.formats.fasttext import is_fasttext, read_fasttext
from bench.data.tables.formats.libsvm import is_libsvm
from bench.data.tables.formats.orange import read_orange
from bench.data.tables.formats.records import is_json, read_json
from bench.data.tables.header import MOST_TITLE_ROWS, SAMPLE_ROWS, count_names
from bench.data.tables.layout import find_table
from bench.data.tables.regular import has_names_above_numbers, heads, with_body
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import UserError, some
from bench.textfile import MAX_BYTES, decode, read_bytes

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".arff", *EXCEL_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)
LEAST_BYTES_IN_PLACE = 2**20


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
    return _read_in_place(path, reading) or sheet_in(read_bytes(path), path.name, reading)


def sheet_in(data: bytes, source: str, reading: Reading) -> Sheet:
    """Of any format that is text. `source` is the file's name."""
    text, encoding = decode(data, source, reading.encoding, reading.like.encoding if reading.like else None)
    if not (sheet := _read_other_format(text, source, reading)):
        text = text.rstrip("\x1a")
        sheet = _read_long(text.encode(errors="replace"), source, reading) or _read_delimited(text, source, reading)
    return _encoded_as(sheet, encoding)


def _encoded_as(sheet: Sheet, encoding: str) -> Sheet:
    return replace(sheet, layout=replace(sheet.layout, encoding=encoding))


def _read_other_format(text: str, source: str, reading: Reading) -> Sheet | None:
    """None for plain delimited text."""
    suffix = Path(source).suffix.lower()
    if suffix == ".arff" or re.match(r"(?:\s|%.*\n){0,1000}+@relation\b", text, re.IGNORECASE):
        from bench.data.tables.formats.weka import read_arff

        return read_arff(text, source)
    if suffix in JSON_SUFFIXES or is_json(text):
        return read_json(text, source, reading)
    if is_fasttext(text):
        return read_fasttext(text, source)
    if is_libsvm(text):
        raise UserError(f"{source}: is in the libsvm format, which has no named columns. Use `loader: table` alone.")
    return read_orange(text, source, reading)


def _read_in_place(path: Path, reading: Reading) -> Sheet | None:
    """A large file that is tidy as it lies needs no copy in memory."""
    with suppress(OSError):  # reading it in the usual way names the cause
        if not reading.encoding and path.is_file() and LEAST_BYTES_IN_PLACE <= path.stat().st_size <= MAX_BYTES:
            with path.open("rb") as file:
                data = mmap(file.fileno(), 0, access=ACCESS_READ)
            return _read_long(data, path.name, reading, path.absolute())
    return None


def _read_long(data: Bytes, source: str, reading: Reading, path: Path | None = None) -> Sheet | None:
    """Of UTF-8: the layout from the first rows, and the body by pandas. None if it takes reading row by row."""
    for rows in heads(data):
        known = None if np.frombuffer(data, np.uint8).max() < 128 else "utf-8"  # ASCII is named as in a short file
        with warnings.catch_warnings(record=True, action="always") as notes:
            try:
                text, encoding = decode(rows, source, known)
                if not (known or text.isascii()) or _read_other_format(text, source, reading):
                    return None
                head = _read_delimited(text, source, replace(reading, is_start=True))
            except UserError:
                return None
        if has_names_above_numbers(head) or len(head) > SAMPLE_ROWS:
            break
    else:
        return None
    if sheet := with_body(_encoded_as(head, encoding), data, path, reading):
        for note in notes or ():
            warnings.warn(note.message, stacklevel=2)
    return sheet


def _read_delimited(text: str, source: str, reading: Reading) -> Sheet:
    delimiter = reading.delimiter or ""
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() - 1 :], delimiter or declared[1]
    if not delimiter and (delimiter := _delimiter_of(text, reading)) == SPACES and "\t\t" in text:
        warnings.warn(f"{source}: a run of tabs is read as one; set `delimiter: tab` if that is wrong.", stacklevel=2)
    return find_table(split_rows(text, source, delimiter), source, delimiter, reading)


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
