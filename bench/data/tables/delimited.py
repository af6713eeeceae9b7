"""Read delimited text. Its first rows show the delimiter, quotes and layout, and pandas parses the rest."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.dataset import Decimal
from bench.data.tables.layout import MAX_TITLE_ROWS, SAMPLE_ROWS, Body, count_names, find_table
from bench.data.tables.notations import BLANKS, decimal_marks, looks_like_number
from bench.data.tables.sheet import LABEL_NAMES, ReadHints, Row, Sheet, check_size, column_key, warn
from bench.errors import UserError
from bench.utils.rows import blocks
from bench.utils.spelling import EXACT_FLOATS, WHOLE_ROWS

DELIMITERS = "\t;|,"  # a comma comes last, as it also turns up in numbers and sentences
SPACES = " "  # any run of spaces and tabs
QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
SAMPLED_BYTES = 2**20
SAMPLED_ROWS = 200
NEARLY = 0.8  # of the rows, or of the best delimiter's agreement
MIN_SINGLE_QUOTED = 0.1  # cells for each row; fewer may be quotations
PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:[%s]\d+)?(?:[eE][+-]?\d+)?"  # `007` may be a code
NO_WORD = re.compile(r"[\W\d_e]*(?:true|false|inf|infinity|nan)?\s*", re.IGNORECASE)
MANY_CELLS = 50_000  # in a wide file, however few its rows
TYPED_ROWS = 500  # that show the columns' types
MAX_LEVELS = 125  # among those rows
BYTES_AT_ONCE = 2**18

Dtypes = dict[int, type | str | None]  # for pandas, by a column's position; None leaves the choice to it

csv.field_size_limit(2**30)


def read_delimited(data: bytes, source: str, reading: ReadHints, path: Path | None = None) -> Sheet:
    """Read a table from UTF-8 `data`. Given the `path` of a file with the same bytes, pandas uses several threads."""
    text = data.rstrip(b"\x1a").replace(b"\0", b"")
    delimiter = reading.delimiter
    if declared := re.match(rb'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):  # Excel's hint
        text = text[declared.end() :]
        delimiter = delimiter or declared[1].decode(errors="replace")
    if not delimiter:
        delimiter = _delimiter_of(text, reading)
        if delimiter == SPACES and b"\t\t" in text:
            warn(source, "a run of tabs is read as one; set `delimiter: tab` if that is wrong")
    text = singly_spaced(text) if delimiter == SPACES else text
    file = _File(text, source, dialect_of(text, delimiter), reading, path if text is data else None)
    return find_table(file.dialect.rows(text, strict=False), source, delimiter, reading, file.body)


@dataclass(frozen=True)
class Dialect:
    """How cells are set apart. With no `quote`, every line is a row."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Keywords that mean the same to `csv.reader` and to `pandas.read_csv`."""
        quoting = {"quotechar": self.quote, "skipinitialspace": True} if self.quote else {"quoting": csv.QUOTE_NONE}
        return {"delimiter": self.delimiter, "escapechar": self.escape, **quoting}

    def rows(self, data: bytes, source: str = "", strict: bool = True) -> Iterator[Row]:
        """Go through UTF-8 data row by row. If `strict`, a stray quote is refused."""
        reader = csv.reader(TextIOWrapper(BytesIO(data), "utf-8", "replace"), strict=strict, **self.options)
        line = 1
        try:
            for cells in reader:
                yield line, cells if self.quote else list(map(unquote, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            problem = f"{source}, line {line}: a quote is not closed where its cell ends ({error})"
            raise UserError(f'{problem}. Put the whole cell in quotes, and write a quote inside it as "".') from None


def unquote(cell: str) -> str:
    """Take the double quotes off a cell that lies wholly within them."""
    match = QUOTED.fullmatch(cell) if cell[:1] == '"' else None
    return match[1].replace('""', '"') if match else cell


def dialect_of(data: bytes, delimiter: str) -> Dialect:
    """Infer how cells are quoted. Lines of a label, a tab and a text have no quoting, yet may start with a quote."""
    sample = data[:SAMPLED_BYTES]
    if b"'" in sample:
        edge = re.escape(delimiter)
        lines = sample.decode(errors="ignore").split("\n")[: 10 * SAMPLED_ROWS]
        pattern = rf"(?<![^{edge}\n]) *('(?:\\'|''|[^'\n])*+'|\"[^\"\n]*\")(?![^{edge}\r\n])"
        quoted = re.findall(pattern, "\n".join(lines))
        single = [cell for cell in quoted if cell[0] == "'"]
        are_meant = len(single) >= MIN_SINGLE_QUOTED * len(lines) or any(delimiter in cell for cell in single)
        dialect = Dialect(delimiter, "'", "\\" if any("\\'" in cell[:-1] for cell in single) else None)
        if are_meant and 2 * len(single) > len(quoted) and _quotes_hold(data, dialect):
            return dialect
    if delimiter == "\t" and not (b'"' in data and _quotes_hold(data, Dialect(delimiter))):
        return Dialect(delimiter, quote="")
    return Dialect(delimiter)


def _quotes_hold(data: bytes, dialect: Dialect) -> bool:
    """Check that no quote is stray, or swallows other rows."""
    try:
        return not any("\n" in cell and dialect.delimiter in cell for _, cells in dialect.rows(data) for cell in cells)
    except UserError:
        return False


def singly_spaced(data: bytes) -> bytes:
    """Prepare a table whose delimiter is any run of spaces and tabs."""
    return b"\n".join(line.strip() for line in data.replace(b"\t", b" ").splitlines())


def first_rows(data: bytes, delimiter: str) -> list[list[str]]:
    """Split the first rows that are not blank at this delimiter."""
    sample = b"\n".join(data[:SAMPLED_BYTES].split(b"\n", 10 * SAMPLED_ROWS)[: 10 * SAMPLED_ROWS])
    sample = singly_spaced(sample) if delimiter == SPACES else sample
    rows = islice(dialect_of(sample, delimiter).rows(sample, strict=False), SAMPLED_ROWS)
    return [cells for _, cells in rows if "".join(cells).strip()]


def likeliest_delimiter(data: bytes) -> str:
    """Find the delimiter that gives the most rows the same number of cells."""
    shapes = {delimiter: _shape(first_rows(data, delimiter)) for delimiter in DELIMITERS}
    best = max(agreement for agreement, _ in shapes.values())
    choice = next(mark for mark, (agreement, _) in shapes.items() if agreement >= NEARLY * best) if best else ","
    return SPACES if _spaces_are_better(data, choice, *shapes[choice]) else choice


def _shape(rows: list[list[str]]) -> tuple[float, int]:
    """Give the fraction of rows that agree on the usual number of cells, and that number. Single cells do not count."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(rows), 1), width


def _spaces_are_better(data: bytes, other: str, agreement: float, width: int) -> bool:
    """Tell whether spaces beat `other`. Being in every sentence, they mainly beat doubled tabs and decimal commas."""
    rows = first_rows(data, SPACES)
    space_agreement, space_width = _shape(rows)
    if space_agreement < max(NEARLY, agreement):
        return False
    if agreement < 0.5 or (other == "\t" and space_width == width and space_agreement > agreement):
        return True
    numbers, others = (sum(map(looks_like_number, chain(*split))) for split in (rows, first_rows(data, other)))
    return numbers > others and (space_agreement > agreement or 2 * numbers > sum(map(len, rows)))


def _delimiter_of(data: bytes, reading: ReadHints) -> str:
    """Choose the delimiter. An earlier file's is kept, unless another one shows more of its columns."""
    like = reading.like
    guess = likeliest_delimiter(data)
    guess = "," if guess == SPACES and reading.has_sentences else guess
    if not like or guess == like.delimiter:
        return guess

    def fit(delimiter: str) -> tuple[int, bool]:
        rows = first_rows(data, delimiter)
        names = max((count_names(cells, like.names) for cells in rows[:MAX_TITLE_ROWS]), default=0)
        return names, any(len(cells) >= len(reading.needed) for cells in rows)

    return max([like.delimiter or ("," if guess == SPACES else guess), guess], key=fit)


@dataclass(frozen=True)
class _File:
    data: bytes
    source: str
    dialect: Dialect
    reading: ReadHints
    path: Path | None

    def body(self, first_line: int, names: list[str], sample: list[list[str]]) -> Body:
        """Read the rows from this line on. `sample` has the first of them."""
        is_large = len(sample) > SAMPLE_ROWS or len(sample) * len(names) > MANY_CELLS
        with suppress(ValueError):  # a later row is unlike the sample
            if is_large and self.dialect.delimiter.isascii():
                return self._tidy_body(first_line, names, sample[:TYPED_ROWS])
        lines, widths = self._shapes(first_line)
        check_size(self.source, len(lines), widths.max())
        return Body(self._parse(first_line, dict.fromkeys(range(widths.max()), object)), lines, widths)

    def _shapes(self, first_line: int) -> tuple[np.ndarray, np.ndarray]:
        """Find each row's line and width. pandas tells neither, and would let a stray quote swallow rows."""
        padding = rb'"(?<=[^"%s]") +(?=[\r\n]|\Z)' % re.escape(self.dialect.delimiter.encode())
        rows = self.dialect.rows(re.sub(padding, b'"', self.data), self.source)
        lines, widths = np.array([(line, len(cells) or 1) for line, cells in rows if line >= first_line]).T
        return lines, widths

    def _tidy_body(self, first_line: int, names: list[str], sample: list[list[str]]) -> Body:
        """Read a large file's rows ten times as fast. Raise ValueError if it is less tidy than its sample."""
        width = max(map(len, sample))
        lines = _tidy_lines(self.data, self.dialect)
        check_size(self.source, len(lines), width)
        distinct = [{cells[index] for cells in sample if index < len(cells)} for index in range(width)]
        types, decimal = self._types(names, distinct)
        skipped = int(np.searchsorted(lines, first_line))
        is_in_place = skipped == first_line - 1 and (lines[-1] == len(lines) or b"\r" not in self.data)
        columns = self._parse(first_line, types, decimal or ".", self.path if is_in_place else None)
        lines = lines[skipped:]
        widths = np.full(len(lines), width)
        numbers = [index for index, dtype in types.items() if dtype is float]
        if len(columns[0]) != len(lines) or any(_may_be_padded(distinct[index], columns[index]) for index in numbers):
            raise ValueError("a line ends in a bare return, or a column may hold codes")
        body = Body(columns, lines, widths, decimal)
        ends_empty = np.isnan(columns[-1]) if types[width - 1] is float else np.asarray(columns[-1] == "")
        if ends_empty.any():  # as a short row's last cell is, and an empty line's
            blank = body.rows_like([])
            widths[blank] = 1
            n_delimiters = self.data.split(b"\n", first_line - 1)[-1].count(self.dialect.delimiter.encode())
            if n_delimiters != (widths - 1).sum() and (self.reading.every_row or ends_empty.sum() > len(blank)):
                widths[:] = self._shapes(first_line)[1]
        return body

    def _types(self, names: list[str], distinct: list[set[str]]) -> tuple[Dtypes, Decimal | None]:
        """Choose the decimal mark, and each column's quickest dtype that keeps what matters of its spelling."""
        delimiter = self.dialect.delimiter
        marks = decimal_marks(value for values in distinct for value in sorted(values)[::25])[0]
        if not marks and (delimiter == "," or (delimiter != ";" and b"," not in self.data)):
            marks = {"."}
        decimal = marks.pop() if len(marks) == 1 and not self.reading.as_written else None
        keys = [column_key(name or f"column_{place}") for place, name in enumerate([*names, *[""] * len(distinct)], 1)]
        named = set(map(column_key, self.reading.expected))
        plain = re.compile(PLAIN_NUMBER % decimal, re.ASCII)
        types: Dtypes = {}
        for index, values in enumerate(distinct):
            has_levels = len(values) <= MAX_LEVELS
            filled = values.difference(BLANKS)
            may_be_label = keys[index] in named or (has_levels and keys[index] in (*LABEL_NAMES, keys[len(names) - 1]))
            if decimal and filled and not may_be_label and all(map(plain.fullmatch, filled)):
                types[index] = float
            elif all(map(NO_WORD.fullmatch, values)):
                types[index] = object
            else:
                types[index] = "category" if has_levels else None  # pandas is quickest if it may find the strings
        return types, decimal

    def _parse(self, first_line: int, types: Dtypes, decimal: str = ".", path: Path | None = None) -> list[np.ndarray]:
        file = TextIOWrapper(BytesIO(self.data), "utf-8")
        for _ in range(first_line - 1):
            file.readline()
        options: dict[str, object] = {"engine": "python"}
        if self.dialect.delimiter.isascii():
            options = {**EXACT_FLOATS, **WHOLE_ROWS}
        if path and not re.search(rb"[%s\n] " % re.escape(self.dialect.delimiter.encode()), self.data[:BYTES_AT_ONCE]):
            options["skipinitialspace"] = False  # which halves the time
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path or file,
                skiprows=first_line - 1 if path else 0,
                names=list(types),
                dtype={index: dtype for index, dtype in types.items() if dtype},
                na_values={index: BLANKS for index, dtype in types.items() if dtype is float},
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
    """Find the line on which each row starts. Raise ValueError if some quote is not at the edge of a cell."""
    values = np.frombuffer(data, np.uint8)
    edges = f"{dialect.delimiter}{dialect.quote}\r\n".encode()
    if not dialect.quote or dialect.quote.encode() not in data:
        breaks = sum(np.count_nonzero(values[block] == ord("\n")) for block in blocks(len(data) - 1, BYTES_AT_ONCE))
        return np.arange(1, breaks + 2)
    n_quotes = 0
    ends_a_row = []
    for block in blocks(len(data), BYTES_AT_ONCE):
        quotes, breaks = (np.flatnonzero(values[block] == ord(mark)) + block.start for mark in (dialect.quote, "\n"))
        ends_a_row.append((n_quotes + np.searchsorted(quotes, breaks[breaks < len(data) - 1])) % 2 == 0)
        beside = np.concatenate([quotes[n_quotes % 2 :: 2] - 1, quotes[1 - n_quotes % 2 :: 2] + 1])
        if dialect.escape or values.take(beside, mode="clip").tobytes().translate(None, edges):
            raise ValueError("a quote is amid a cell")
        n_quotes += len(quotes)
    return np.append(1, np.flatnonzero(np.concatenate(ends_a_row)) + 2)


def _may_be_padded(first: set[str], numbers: np.ndarray) -> bool:
    """Tell whether the first cells all have as many digits, so that a later, shorter number may have had zeros."""
    digits = first.difference(BLANKS)
    lengths = set(map(len, digits))
    are_alike = len(lengths) == 1 and lengths != {1} and "".join(digits).isdigit()
    return are_alike and bool(np.nanmin(numbers) < 10 ** (min(lengths) - 1))
