"""Read delimited text. Its first rows show the layout, and pandas parses the rows below the header."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.tables.dialect import (
    SPACES,
    Dialect,
    dialect_of,
    first_rows,
    likeliest_delimiter,
    singly_spaced,
    unquote,
)
from bench.data.tables.header import MOST_TITLE_ROWS, SAMPLE_ROWS, count_names
from bench.data.tables.layout import Body, find_table
from bench.data.tables.numbers import BLANKS, decimal_marks
from bench.data.tables.sheet import LABEL_NAMES, Reading, Sheet, check_size, column_key
from bench.pandas_versions import EXACT_FLOATS, WHOLE_ROWS
from bench.rows import blocks

PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:[%s]\d+)?(?:[eE][+-]?\d+)?"  # `007` may be a code
NO_WORD = re.compile(r"[\W\d_e]*(?:true|false|inf|infinity|nan)?\s*", re.IGNORECASE)
TYPED_ROWS = 500  # that show the columns' types
MAX_LEVELS = 125  # among those rows
BYTES_AT_ONCE = 2**18


def read_delimited(data: bytes, source: str, reading: Reading, path: Path | None = None) -> Sheet:
    """Read UTF-8 `data`. Given the `path` of a file with the same bytes, pandas reads it on several threads."""
    text, delimiter = data.rstrip(b"\x1a").replace(b"\0", b""), reading.delimiter or ""
    if declared := re.match(rb'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() :], delimiter or declared[1].decode(errors="replace")
    if not delimiter and (delimiter := _delimiter_of(text, reading)) == SPACES and b"\t\t" in text:
        warnings.warn(f"{source}: a run of tabs is read as one; set `delimiter: tab` if that is wrong.", stacklevel=2)
    text = singly_spaced(text) if delimiter == SPACES else text
    file = _File(text, source, dialect_of(text, delimiter), reading, path if text is data else None)
    return find_table(file.dialect.rows(text, strict=False), source, delimiter, reading, file.body)


def _delimiter_of(data: bytes, reading: Reading) -> str:
    """An earlier file's, unless another one shows more of its columns."""
    guess, like = likeliest_delimiter(data), reading.like
    guess = "," if guess == SPACES and reading.has_sentences else guess
    if not like or guess == like.delimiter:
        return guess

    def fit(delimiter: str) -> tuple[int, bool]:
        rows = first_rows(data, delimiter)
        names = max((count_names(cells, like.names) for cells in rows[:MOST_TITLE_ROWS]), default=0)
        return names, any(len(cells) >= len(reading.needed) for cells in rows)

    return max([like.delimiter or ("," if guess == SPACES else guess), guess], key=fit)


@dataclass(frozen=True)
class _File:
    data: bytes
    source: str
    dialect: Dialect
    reading: Reading
    path: Path | None

    def body(self, first_line: int, names: list[str], sample: list[list[str]]) -> Body:
        """Read the rows from this line on. `sample` has the first of them."""
        with suppress(ValueError):  # a later row is unlike the sample
            if len(sample) > SAMPLE_ROWS and self.dialect.delimiter.isascii():
                return self._tidy_body(first_line, names, sample[:TYPED_ROWS])
        lines, widths = self._shapes(first_line)
        check_size(self.source, len(lines), width := widths.max())
        return Body(self._parse(first_line, dict.fromkeys(range(width), object)), lines, widths)

    def _shapes(self, first_line: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's line and width. pandas tells neither, and would let a stray quote swallow rows."""
        padding = rb'"(?<=[^"%s]") +(?=[\r\n]|\Z)' % re.escape(self.dialect.delimiter.encode())
        rows = self.dialect.rows(re.sub(padding, b'"', self.data), self.source)
        lines, widths = np.array([(line, len(cells) or 1) for line, cells in rows if line >= first_line]).T
        return lines, widths

    def _tidy_body(self, first_line: int, names: list[str], sample: list[list[str]]) -> Body:
        """The same for a long file, ten times as fast. A ValueError says that it is less tidy than its sample."""
        width, lines = max(map(len, sample)), _tidy_lines(self.data, self.dialect)
        check_size(self.source, len(lines), width)
        distinct = [{cells[index] for cells in sample if index < len(cells)} for index in range(width)]
        types, decimal = self._types(names, distinct)
        skipped = int(np.searchsorted(lines, first_line))
        is_in_place = skipped == first_line - 1 and (lines[-1] == len(lines) or b"\r" not in self.data)
        columns = self._parse(first_line, types, decimal or ".", self.path if is_in_place else None)
        lines, widths = lines[skipped:], np.full(len(lines) - skipped, width)
        numbers = [index for index, kind in types.items() if kind is float]
        if len(columns[0]) != len(lines) or any(_may_be_padded(distinct[index], columns[index]) for index in numbers):
            raise ValueError("a line ends in a bare return, or a column may hold codes")
        body = Body(columns, lines, widths, decimal)
        is_open = np.isnan(columns[-1]) if types[width - 1] is float else np.asarray(columns[-1] == "")
        if is_open.any():  # as a short row's last cell is, and an empty line's
            widths[blank := body.rows_like([])] = 1
            n_delimiters = self.data.split(b"\n", first_line - 1)[-1].count(self.dialect.delimiter.encode())
            if n_delimiters != (widths - 1).sum() and (self.reading.every_row or is_open.sum() > len(blank)):
                widths[:] = self._shapes(first_line)[1]
        return body

    def _types(self, names: list[str], distinct: list[set[str]]) -> tuple[dict[int, Any], Any]:
        """The quickest type for each column that keeps what matters of its spelling, and the decimal mark."""
        delimiter = self.dialect.delimiter
        marks = decimal_marks(value for values in distinct for value in sorted(values)[::25])[0]
        if not marks and (delimiter == "," or (delimiter != ";" and b"," not in self.data)):
            marks = {"."}
        decimal = marks.pop() if len(marks) == 1 and not self.reading.as_written else None
        keys = [column_key(name or f"column_{place}") for place, name in enumerate([*names, *[""] * len(distinct)], 1)]
        named, plain = set(map(column_key, self.reading.expected)), re.compile(PLAIN_NUMBER % decimal, re.ASCII)
        types: dict[int, Any] = {}
        for index, values in enumerate(distinct):
            has_levels, filled = len(values) <= MAX_LEVELS, values.difference(BLANKS)
            may_be_label = keys[index] in named or (has_levels and keys[index] in (*LABEL_NAMES, keys[len(names) - 1]))
            if decimal and filled and not may_be_label and all(map(plain.fullmatch, filled)):
                types[index] = float
            elif all(map(NO_WORD.fullmatch, values)):
                types[index] = object
            else:
                types[index] = "category" if has_levels else None  # pandas is quickest if it may find the strings
        return types, decimal

    def _parse(self, first_line: int, types: dict[int, Any], decimal: str = ".", path: Path | None = None) -> list[Any]:
        file = TextIOWrapper(BytesIO(self.data), "utf-8")
        for _ in range(first_line - 1):
            file.readline()
        options: dict[str, Any] = (
            EXACT_FLOATS | WHOLE_ROWS if self.dialect.delimiter.isascii() else {"engine": "python"}
        )
        if path and not re.search(rb"[%s\n] " % re.escape(self.dialect.delimiter.encode()), self.data[:BYTES_AT_ONCE]):
            options["skipinitialspace"] = False  # which halves the time
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path or file,
                skiprows=first_line - 1 if path else 0,
                names=list(types),
                dtype={index: kind for index, kind in types.items() if kind},
                na_values={index: BLANKS for index, kind in types.items() if kind is float},
                keep_default_na=False,
                skip_blank_lines=False,
                compression=None,
                decimal=decimal,
                **self.dialect.options | options,
            )
        columns = []
        for index, column in frame.items():
            if types[index] is object:
                column = column.fillna("") if "engine" in options else column
            elif types[index] is not float and not _has_only_strings(column):
                raise ValueError("a stretch of a column of words was taken for numbers")
            if types[index] is not float and not self.dialect.quote and b'"' in self.data:
                column = column.astype(object).map(unquote)
            columns.append(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array)
        return columns


def _has_only_strings(column: pd.Series) -> bool:
    values = column.cat.categories if column.dtype == "category" else column
    return bool(pd.api.types.infer_dtype(values, skipna=False) == "string")


def _tidy_lines(data: bytes, dialect: Dialect) -> np.ndarray:
    """Each row's line. A ValueError says that some quote is not at the edge of a cell."""
    values, edges = np.frombuffer(data, np.uint8), f"{dialect.delimiter}{dialect.quote}\r\n".encode()
    if not dialect.quote or dialect.quote.encode() not in data:
        breaks = sum(np.count_nonzero(values[block] == ord("\n")) for block in blocks(len(data) - 1, BYTES_AT_ONCE))
        return np.arange(1, breaks + 2)
    n_quotes, ends_a_row = 0, []
    for block in blocks(len(data), BYTES_AT_ONCE):
        quotes, breaks = (np.flatnonzero(values[block] == ord(mark)) + block.start for mark in (dialect.quote, "\n"))
        ends_a_row.append((n_quotes + np.searchsorted(quotes, breaks[breaks < len(data) - 1])) % 2 == 0)
        beside = np.concatenate([quotes[n_quotes % 2 :: 2] - 1, quotes[1 - n_quotes % 2 :: 2] + 1])
        if dialect.escape or values.take(beside, mode="clip").tobytes().translate(None, edges):
            raise ValueError("a quote is amid a cell")
        n_quotes += len(quotes)
    return np.append(1, np.flatnonzero(np.concatenate(ends_a_row)) + 2)


def _may_be_padded(first: set[str], numbers: np.ndarray) -> bool:
    """Whether the first cells all have as many digits, and a later one that has fewer may have had zeros."""
    digits = first.difference(BLANKS)
    lengths = set(map(len, digits))
    are_alike = len(lengths) == 1 and lengths != {1} and "".join(digits).isdigit()
    return are_alike and bool(np.nanmin(numbers) < 10 ** (min(lengths) - 1))
