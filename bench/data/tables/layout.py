"""Find the table among a sheet's rows: past titles and blank rows, under its header, above its footer."""

import re
import warnings
from collections import Counter
from collections.abc import Collection

import numpy as np

from bench.data.tables.delimited import Row
from bench.data.tables.numbers import is_missing_number, looks_like_number
from bench.data.tables.sheet import Sheet, check_size, column_key
from bench.errors import UserError, some

TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
SAMPLE_ROWS = 2000
SAMPLE_VALUES = 100
MOST_TITLE_ROWS = 50
MOST_FOOTER_ROWS = 10
MOST_WORDS_IN_A_NAME = 8
FULL_SHARE = 0.6  # of the cells that most rows fill; a title has fewer
NUMERIC_SHARE = 0.8
SENTENCE_WORDS = 2.5  # on average


def find_table(
    rows: list[Row], source: str, delimiter: str, header: bool | int | None, expected: Collection[str]
) -> Sheet:
    """`header` is a line number, whether there is one, or None to work it out with the `expected` names."""
    rows = [row for row in rows if any(map(str.strip, row[1]))]
    if not rows:
        raise UserError(f"{source}: is empty.")
    width = Counter(_extent(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    if header is None or isinstance(header, bool):
        start = _first_full_row(rows, width, expected)
        if header is None:
            header = _is_header(rows[start : start + SAMPLE_ROWS], expected)
            if header and not expected and any(len(cell.split()) > MOST_WORDS_IN_A_NAME for cell in rows[start][1]):
                message = f"line {rows[start][0]} is taken as the header; set `header: false` if it is data"
                warnings.warn(f"{source}: {message}.", stacklevel=2)
    else:
        start = next((index for index, (line, _) in enumerate(rows) if line >= header), len(rows))
    _note(source, rows[:start], "above the table; set `header` to a line number if that is wrong")
    body = rows[start + bool(header) :]
    if not body:
        raise UserError(f"{source}: has a header but no rows.")
    names = [" ".join(cell.split()) for cell in rows[start][1]] if header else [""] * width
    if header:
        _note(source, [row for row in body if row[1] == rows[start][1]], "that repeat the header")
        body = [row for row in body if row[1] != rows[start][1]]
    elif width > 2:
        warnings.warn(f"{source}: has no header, so columns are column_1, column_2 and so on.", stacklevel=2)
    if all(len(cells) == len(names) + 1 and cells[0] == str(number) for number, (_, cells) in enumerate(body, 1)):
        body = [(line, cells[1:]) for line, cells in body]  # R writes row numbers, and no name above them
        warnings.warn(f"{source}: skipped the row numbers, which have no header.", stacklevel=2)
    # A column without a name counts if most rows fill it; otherwise it is spill.
    names = names[: max(_extent(names), min(width, len(names)))]
    body = _fit_to_header(_without_footer(body, source, len(names)), len(names), source, delimiter)
    check_size(source, len(body), len(names))
    cells = np.array([cells for _, cells in body], dtype=object).reshape(len(body), len(names))
    columns: dict[str, np.ndarray] = {}
    for index, name in enumerate(names):
        if name in columns:
            raise UserError(f"{source}, line {rows[start][0]}: two columns are named '{name}'. Rename one.")
        if name or any(map(str.strip, cells[:, index])):
            columns[name or f"column_{index + 1}"] = cells[:, index]
    return Sheet(source, columns, np.array([line for line, _ in body]), delimiter, unit="line" if delimiter else "row")


def _extent(cells: list[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _note(source: str, rows: list[Row], what: str) -> None:
    if rows:
        lines = some(line for line, _ in rows)
        warnings.warn(f"{source}: skipped {len(rows):,} line(s) ({lines}) {what}.", stacklevel=2)


def _names_a_column(cells: list[str], rows: list[Row], expected: Collection[str]) -> bool:
    """Whether a cell is an expected name. One that other rows have in its column too is a value."""
    keys = {column_key(name) for name in expected}
    return any(
        not any(other != cells and other[index : index + 1] == [cell] for _, other in rows[:SAMPLE_ROWS])
        for index, cell in enumerate(cells)
        if column_key(cell) in keys
    )


def _first_full_row(rows: list[Row], width: int, expected: Collection[str]) -> int:
    usual = Counter(_filled(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    least_filled = min(usual, max(2, FULL_SHARE * usual))
    least_cells = width - 1 if width > 3 else width  # R's header has no name for the row numbers
    full = [
        index
        for index, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS])
        if _filled(cells) >= least_filled and len(cells) >= least_cells
    ]
    named = [index for index in full if _names_a_column(rows[index][1], rows, expected)]
    # A row that starts with # is a comment if a header follows it; numpy marks its header so.
    plain = next((index for index in full if not rows[index][1][0].startswith("# ")), 0)
    commented = [plain] if full and plain > full[0] and _is_header(rows[plain : plain + SAMPLE_ROWS], ()) else []
    return [*named, *commented, *full, 0][0]


def _is_header(rows: list[Row], expected: Collection[str]) -> bool:
    """Whether the first row is unlike the rows below it."""
    first, below = [cell.strip() for cell in rows[0][1]], [cells for _, cells in rows[1:]]
    numbered = len(first) > 2 and first == [str(number) for number in range(len(first))]  # as pandas writes it
    rivals = rows if any(map(looks_like_number, first)) else []  # a column of spam and ham may be named spam
    if not below or numbered or _names_a_column(rows[0][1], rivals, expected):
        return True
    numeric = recurring = novel = 0
    for index, cell in enumerate(first):
        values = [cells[index].strip() for cells in below if index < len(cells) and cells[index].strip()]
        sample = [value for value in values[:SAMPLE_VALUES] if not is_missing_number(value)]
        if sample and sum(map(looks_like_number, sample)) > NUMERIC_SHARE * len(sample):
            if not looks_like_number(cell) and not is_missing_number(cell):
                return True
            numeric += 1
        elif cell and len(distinct := set(map(column_key, set(values)))) <= max(2, len(values) / 2):
            recurring += column_key(cell) in distinct
            novel += column_key(cell) not in distinct
    return novel >= recurring if novel or recurring else not numeric


def _without_footer(body: list[Row], source: str, width: int) -> list[Row]:
    def is_footer(cells: list[str]) -> bool:
        first = next(cell.strip() for cell in cells if cell.strip())
        return (width > 2 and _filled(cells) == 1) or bool(TOTAL.fullmatch(first))

    end = len(body)
    while end > max(1, len(body) - MOST_FOOTER_ROWS) and is_footer(body[end - 1][1]):
        end -= 1
    if is_footer(body[end - 1][1]) or any(cells[0] == body[-1][1][0] != "" for _, cells in body[:end]):
        return body  # such rows are this table's ordinary data
    _note(source, body[end:], "below the table, as a total or a note")
    return body[:end]


def _fit_to_header(body: list[Row], width: int, source: str, delimiter: str) -> list[Row]:
    """Rows of exactly `width` cells. Extra cells rejoin a last column of sentences, and are refused elsewhere."""
    long = [row for row in body if len(row[1]) > width and _extent(row[1]) > width]
    last = [cells[width - 1] for _, cells in body[:SAMPLE_ROWS] if len(cells) >= width]
    if long and not (delimiter and sum(len(cell.split()) for cell in last) >= SENTENCE_WORDS * len(last)):
        raise UserError(
            f"{source}, line {long[0][0]}: has {_extent(long[0][1])} fields, but the table has {width} columns "
            f"({len(long):,} such line(s)). Quote cells that contain the delimiter, or name the column."
        )
    for _, cells in long:
        cells[width - 1] = delimiter.join(cells[width - 1 : _extent(cells)])
    if long:
        lines = some(line for line, _ in long)
        message = f"{len(long):,} rows (lines {lines}) spill into unnamed columns; the pieces rejoin the text"
        warnings.warn(f"{source}: {message}.", stacklevel=2)
    if delimiter and (short := [line for line, cells in body if len(cells) < width]):
        message = f"{len(short):,} line(s) ({some(short)}) have too few fields; the last ones count as missing"
        warnings.warn(f"{source}: {message}.", stacklevel=2)
    return [(line, cells if len(cells) == width else (cells + [""] * width)[:width]) for line, cells in body]
