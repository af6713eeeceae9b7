"""The body of a long, tidy file, read by pandas' parser. It gives what reading row by row would, only sooner."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd

from bench.data.tables.delimited import SPACES, split_rows
from bench.data.tables.layout import find_table, looks_like_footer
from bench.data.tables.numbers import BLANKS, decimal_marks
from bench.data.tables.sheet import Reading, Sheet, check_size
from bench.errors import UserError

HEAD_ROWS = 2100  # more than `find_table` samples
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)  # `007` may be a code
QUOTE, NEWLINE = b'"\n'


def read_regular(text: str, source: str, delimiter: str, reading: Reading) -> Sheet | None:
    """None unless every row has all its cells, and nothing needs skipping below the header."""
    if not delimiter.isascii() or "\0" in text or (delimiter == SPACES and ("  " in text or "\t" in text)):
        return None
    data = text.rstrip("\n").encode(errors="replace") + b"\n"
    if (bounds := _bounds(np.frombuffer(data, np.uint8), delimiter)) is None or len(bounds[0]) <= HEAD_ROWS:
        return None
    ends, lines, separators = bounds
    with warnings.catch_warnings(record=True, action="always") as notes:
        try:
            head = find_table(
                split_rows(data[: ends[HEAD_ROWS]].decode(), source, delimiter), source, delimiter, reading
            )
        except UserError:
            return None
    first, width = int(np.searchsorted(lines, head.lines[0])), len(head.columns)
    start, ends, lines = ends[first - 1] + 1 if first else 0, ends[first:], lines[first:]
    if width < 2 or not _are_full(start, ends, separators[np.searchsorted(separators, start) :], width):
        return None
    [(_, last_row)] = split_rows(data[ends[-2] + 1 : -1].decode(), source, delimiter)
    header = data[data.rfind(b"\n", 0, max(start - 1, 0)) + 1 : start] if head.layout.has_header else None
    if looks_like_footer(last_row, width) or (header and data.find(b"\n" + header, start) >= 0):
        return None
    check_size(source, len(ends), width)
    for numbers in (_plain_numbers(head, text, reading), set()):
        with suppress(ValueError):  # a word among the numbers
            columns = _parsed(data, start, list(head.columns), numbers, delimiter)
            if any(len(cells) != len(lines) for cells in columns.values()):
                return None
            for note in notes or ():
                warnings.warn(note.message, stacklevel=2)
            return replace(head, columns=columns, lines=lines)
    return None


def _bounds(data: np.ndarray, delimiter: str) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Where the rows end, the lines on which they start, and where the delimiters are. None if a quote is stray."""
    ends, separators, quotes = (np.flatnonzero(data == byte) for byte in (NEWLINE, ord(delimiter), QUOTE))
    last_lines = np.arange(1, len(ends) + 1)
    if len(quotes):
        beside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        if len(quotes) % 2 or delimiter == "\t" or not np.isin(beside, [NEWLINE, QUOTE, ord(delimiter)]).all():
            return None
        outside = np.searchsorted(quotes, ends) % 2 == 0
        ends, last_lines = ends[outside], last_lines[outside]
        separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
    return ends, np.append(1, last_lines[:-1] + 1), separators


def _are_full(start: int, ends: np.ndarray, separators: np.ndarray, width: int) -> bool:
    """Whether each row has its own delimiters, and something besides."""
    if len(separators) != len(ends) * (width - 1):
        return False
    before, by_row = np.append(start - 1, ends[:-1]), separators.reshape(len(ends), -1)
    return bool(((by_row[:, 0] > before) & (by_row[:, -1] < ends) & (ends - before > width)).all())


def _plain_numbers(head: Sheet, text: str, reading: Reading) -> set[str]:
    """The columns to parse at once. One that is named, or comes last, may be a label, whose spelling matters."""
    named = {*map(head.lookup, reading.expected), list(head.columns)[-1]}
    distinct = {name: set(cells) - set(BLANKS) for name, cells in head.columns.items() if name not in named}
    plain = {name for name, values in distinct.items() if values and all(map(PLAIN_NUMBER.fullmatch, values))}
    delimiter = head.layout.delimiter
    points_are_decimal = delimiter == "," or (
        "," not in text
        and (delimiter != ";" or "." in decimal_marks(value for name in plain for value in distinct[name])[0])
    )
    return plain if points_are_decimal and not reading.as_written else set()


def _parsed(data: bytes, start: int, names: list[str], numbers: set[str], delimiter: str) -> dict[str, np.ndarray]:
    (body := BytesIO(data)).seek(start)
    frame = pd.read_csv(
        body,
        sep=delimiter,
        names=names,
        dtype={name: np.float64 if name in numbers else object for name in names},
        na_values=dict.fromkeys(numbers, BLANKS),
        keep_default_na=False,
        skipinitialspace=delimiter != "\t",
        skip_blank_lines=False,
    )
    return {name: column.to_numpy() for name, column in frame.items()}
