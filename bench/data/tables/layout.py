"""Find the table among a sheet's rows: past titles and blank rows, under its header, above its footer."""

import re
import warnings
from collections import Counter

import numpy as np

from bench.data.schema import Layout
from bench.data.tables.delimited import Row
from bench.data.tables.header import SAMPLE_ROWS, extent, filled, find_header, names_by_position
from bench.data.tables.sheet import Reading, Sheet, check_size, distinct_names
from bench.errors import UserError, some

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
MOST_FOOTER_ROWS = 10
SENTENCE_WORDS = 2.5  # on average


def find_table(all_rows: list[Row], source: str, delimiter: str, reading: Reading) -> Sheet:
    """`delimiter` is empty for a spreadsheet."""
    rows = [row for row in all_rows if any(map(str.strip, row[1]))]
    if not rows:
        raise UserError(f"{source}: is empty.")
    width = Counter(extent(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    start, has_header = find_header(rows, width, source, reading)
    _note(source, rows[:start], "above the table; set `header` to a line number if that is wrong")
    body = rows[start + has_header :]
    if reading.every_row and start < len(rows):
        body = _with_blank_rows(all_rows, rows[start][0] + has_header if has_header or start else 0, bool(delimiter))
    if not body:
        raise UserError(f"{source}: has a header but no rows.")
    if has_header:
        _note(source, [row for row in body if row[1] == rows[start][1]], "that repeat the header")
        names, body = _named(rows[start][1], [row for row in body if row[1] != rows[start][1]], source, reading)
    else:
        names = [""] * width
    if known := names_by_position(names, body, source, reading):
        names = known
    else:  # a column without a name counts if most rows fill it; otherwise it is spill
        names = distinct_names(names[: max(extent(names), min(width, len(names)))], source)
    if not any(names) and width > 2:
        warnings.warn(f"{source}: has no header, so columns are column_1, column_2 and so on.", stacklevel=2)
    body = body if reading.every_row or reading.is_start else _without_footer(body, source, len(names))
    body = _fit_to_header(body, len(names), source, delimiter)
    check_size(source, len(body), len(names))
    cells = np.array([cells for _, cells in body], dtype=object).reshape(len(body), len(names))
    wanted, columns = reading.like.names if reading.like else (), {}
    for index, name in enumerate(names):
        own = name or f"column_{index + 1}"
        if name or own in wanted or any(map(str.strip, cells[:, index])):
            columns[own if name or own not in names else f"{own}.1"] = cells[:, index]
    layout = Layout(tuple(name or f"column_{index + 1}" for index, name in enumerate(names)), has_header, delimiter)
    return Sheet(source, columns, np.array([line for line, _ in body]), layout, unit="line" if delimiter else "row")


def _with_blank_rows(rows: list[Row], first_line: int, is_text: bool) -> list[Row]:
    """A row of empty cells is a row. An empty line is one only amid a single column's."""
    rows = [row for row in rows if row[0] >= first_line]
    last = max((line for line, cells in rows if filled(cells)), default=0)
    is_narrow = all(len(cells) < 2 for _, cells in rows)
    return [
        (line, cells or [""])
        for line, cells in rows
        if filled(cells)
        or (is_text and (len(cells) > 1 or (cells == [""] and is_narrow)))
        or (line < last and (is_narrow or not is_text))
    ]


def _named(header: list[str], body: list[Row], source: str, reading: Reading) -> tuple[list[str], list[Row]]:
    """A header that is one name short has none for the first column, which is how R writes the names of rows."""
    names = [" ".join(cell.split()) for cell in header]
    if not body:
        raise UserError(f"{source}: has a header but no rows.")
    if any(len(cells) != len(names) + 1 for _, cells in body):
        return names, body
    are_numbers = all(cells[0] == str(number) for number, (_, cells) in enumerate(body, 1))
    if are_numbers and "column_1" not in reading.needed:
        warnings.warn(f"{source}: skipped the row numbers, which have no header.", stacklevel=2)
        return names, [(line, cells[1:]) for line, cells in body]
    if not any(cells[-1].strip() for _, cells in body) or _are_sentences(
        [cells[-2] for _, cells in body[:SAMPLE_ROWS]]
    ):
        return names, body  # every row ends in a delimiter, or its text spills
    message = "the header is one name short, so the first column is taken to have none, and is column_1"
    warnings.warn(f"{source}: {message}.", stacklevel=2)
    return ["", *names], body


def _are_sentences(cells: list[str]) -> bool:
    return sum(len(cell.split()) for cell in cells) >= SENTENCE_WORDS * len(cells)


def _note(source: str, rows: list[Row], what: str) -> None:
    if rows:
        lines = some(line for line, _ in rows)
        warnings.warn(f"{source}: skipped {len(rows):,} line(s) ({lines}) {what}.", stacklevel=2)


def looks_like_footer(cells: list[str], width: int) -> bool:
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return (width > 2 and filled(cells) == 1) or bool(TOTAL.fullmatch(first))


def _without_footer(body: list[Row], source: str, width: int) -> list[Row]:
    end = len(body)
    while end > max(1, len(body) - MOST_FOOTER_ROWS) and looks_like_footer(body[end - 1][1], width):
        end -= 1
    last = body[-1][1][0]
    if end == len(body) or looks_like_footer(body[end - 1][1], width) or any(c[0] == last != "" for _, c in body[:end]):
        return body  # such rows are this table's ordinary data
    _note(source, body[end:], "below the table, as a total or a note")
    return body[:end]


def _fit_to_header(body: list[Row], width: int, source: str, delimiter: str) -> list[Row]:
    """Rows of exactly `width` cells. Extra cells rejoin a last column of sentences, and are refused elsewhere."""
    long = [row for row in body if len(row[1]) > width and extent(row[1]) > width]
    last = [cells[width - 1] for _, cells in body[:SAMPLE_ROWS] if len(cells) >= width]
    if long and not (delimiter and _are_sentences(last)):
        raise UserError(
            f"{source}, line {long[0][0]}: has {extent(long[0][1])} fields, but the table has {width} columns "
            f"({len(long):,} such line(s)). Quote cells that contain the delimiter, or name the column."
        )
    for _, cells in long:
        cells[width - 1] = delimiter.join(cells[width - 1 : extent(cells)])
    if long:
        lines = some(line for line, _ in long)
        message = f"{len(long):,} rows (lines {lines}) spill into unnamed columns; the pieces rejoin the text"
        warnings.warn(f"{source}: {message}.", stacklevel=2)
    if delimiter and (short := [line for line, cells in body if len(cells) < width]):
        message = f"{len(short):,} line(s) ({some(short)}) have too few fields; the last ones count as missing"
        warnings.warn(f"{source}: {message}.", stacklevel=2)
    return [(line, cells if len(cells) == width else (cells + [""] * width)[:width]) for line, cells in body]
