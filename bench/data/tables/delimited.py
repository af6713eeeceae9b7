"""Delimited text to rows of cells."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice

from bench.data.tables.sheet import check_size
from bench.errors import UserError

Row = tuple[int, list[str]]  # the line number and the cells
DELIMITERS = "\t;|,"  # a comma comes last, as it also turns up in numbers and sentences
QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

csv.field_size_limit(2**30)


def split_rows(text: str, source: str, delimiter: str | None = None) -> tuple[list[Row], str]:
    """The rows, and the delimiter that was used."""
    text = text.rstrip("\x1a")
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's hint
        text, delimiter = text[declared.end() - 1 :], delimiter or declared[1]
    delimiter = delimiter or _likeliest_delimiter(text[: 2**20])
    rows: list[Row] = []
    for line, cells in _rows(text, delimiter, source, strict=True):
        check_size(source, len(rows), len(cells))
        rows.append((line, list(map(sys.intern, cells))))  # repeated values are kept once
    return rows, delimiter


def _rows(text: str, delimiter: str, source: str, strict: bool) -> Iterator[Row]:
    if delimiter == "\t" and not _follows_quoting(text):
        # Label-tab-text files have no quoting, and a message may well start with a quote: every line is a row.
        for number, line in enumerate(StringIO(text), 1):
            yield number, [_unquote(cell) for cell in line.rstrip("\n").split("\t")]
        return
    # Spaces around a quoted cell are padding, not part of it.
    text = re.sub(f'(?<=[^"{re.escape(delimiter)}]") +(?=\n|\\Z)', "", text)
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source}, line {number}: a quote is not closed where its cell ends ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _follows_quoting(text: str) -> bool:
    """Whether tab-separated text is quoted as spreadsheets do it: no quote is stray or swallows other rows."""
    rows = csv.reader(StringIO(text), delimiter="\t", strict=True)
    try:
        return '"' in text and not any("\n" in cell and "\t" in cell for cells in rows for cell in cells)
    except csv.Error:
        return False


def _unquote(cell: str) -> str:
    return match[1].replace('""', '"') if cell[:1] == '"' and (match := QUOTED.fullmatch(cell)) else cell


def _likeliest_delimiter(sample: str) -> str:
    """The one that gives the most rows one and the same number of cells."""

    def agreement(delimiter: str) -> float:
        rows = islice(_rows(sample, delimiter, "", strict=False), 200)
        widths = [len(cells) for _, cells in rows if "".join(cells).strip()]
        usual = max((count for width, count in Counter(widths).items() if width > 1), default=0)
        return usual / max(len(widths), 1)

    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    best = max(scores.values())
    if best == 0:
        return ","
    return next(delimiter for delimiter, score in scores.items() if score >= 0.8 * best)
