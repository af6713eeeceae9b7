"""Delimited text to rows of cells."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice

from bench.data.tables.numbers import looks_like_number
from bench.data.tables.sheet import check_size
from bench.errors import UserError

Row = tuple[int, list[str]]  # the line number and the cells
DELIMITERS = "\t;|,"  # a comma comes last, as it also turns up in numbers and sentences
SPACES = " "  # any run of spaces and tabs
QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
SAMPLED_CHARACTERS = 2**20
SAMPLED_ROWS = 200
NEARLY = 0.8

csv.field_size_limit(2**30)


def split_rows(text: str, source: str, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    widest = 0
    for line, cells in _rows(text, delimiter, source, strict=True):
        check_size(source, len(rows), widest := max(widest, len(cells)))
        rows.append((line, list(map(sys.intern, cells))))  # repeated values are kept once
    return rows


def first_rows(text: str, delimiter: str) -> list[list[str]]:
    """Those that are not blank."""
    rows = islice(_rows(text[:SAMPLED_CHARACTERS], delimiter, "", strict=False), SAMPLED_ROWS)
    return [cells for _, cells in rows if "".join(cells).strip()]


def _rows(text: str, delimiter: str, source: str, strict: bool) -> Iterator[Row]:
    if delimiter == "\t" and not _follows_quoting(text):
        # Label-tab-text files have no quoting, and a message may well start with a quote: every line is a row.
        for number, line in enumerate(StringIO(text), 1):
            yield number, [_unquote(cell) for cell in line.rstrip("\n").split("\t")]
        return
    if delimiter == SPACES:
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    # Spaces around a quoted cell are padding, not part of it.
    text = re.sub(f'"(?<=[^"{re.escape(delimiter)}]") +(?=\n|\\Z)', '"', text)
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


def likeliest_delimiter(text: str) -> str:
    """The one that gives the most rows one and the same number of cells."""
    shapes = {delimiter: _shape(first_rows(text, delimiter)) for delimiter in DELIMITERS}
    best = max(agreement for agreement, _ in shapes.values())
    choice = next(each for each, (agreement, _) in shapes.items() if agreement >= NEARLY * best) if best else ","
    return SPACES if _spaces_are_better(text, choice, *shapes[choice]) else choice


def _shape(rows: list[list[str]]) -> tuple[float, int]:
    """The usual number of cells, if it is over one, after the share of the rows that have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(rows), 1), width


def _spaces_are_better(text: str, other: str, agreement: float, width: int) -> bool:
    """Spaces are in every sentence, so they come last. They beat tabs that are doubled, and decimal commas."""
    rows = first_rows(text, SPACES)
    own_agreement, own_width = _shape(rows)
    if own_agreement < max(NEARLY, agreement):
        return False
    if agreement < 0.5 or (other == "\t" and own_width == width and own_agreement > agreement):
        return True
    numbers, others = (sum(map(looks_like_number, chain(*each))) for each in (rows, first_rows(text, other)))
    return numbers > others and (own_agreement > agreement or 2 * numbers > sum(map(len, rows)))
