"""Find the table among a sheet's rows: past titles and blank rows, under its header, above its footer."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from bench.data.dataset import Decimal, Layout
from bench.data.tables.notations import MISSING, is_missing_number, looks_like_date, looks_like_number, parse_bound
from bench.data.tables.sheet import Reading, Row, Sheet, check_size, column_key, distinct_names, rows_of
from bench.errors import UserError, some
from bench.utils.spelling import as_text

TOTAL = re.compile(r"(?:(?:grand |sub)?total[se]?|sum|summe|gesamt|合计|合計)(?: \(.*\))?:?", re.IGNORECASE)
STATISTIC = re.compile(r"(?:average|avg|mean|median|min|max|count|mittelwert|moyenne|promedio|平均):?", re.IGNORECASE)
MAX_FOOTER_ROWS = 10
SENTENCE_WORDS = 2.5  # on average
SAMPLE_ROWS = 2000
SAMPLE_VALUES = 100
MAX_TITLE_ROWS = 50
MAX_WORDS_IN_A_NAME = 8
FULL_SHARE = 0.6  # of the cells that most rows fill; a title has fewer
NUMERIC_SHARE = 0.8


@dataclass(frozen=True)
class Body:
    """The rows below a header, as columns that have no names yet."""

    columns: list[np.ndarray]
    lines: np.ndarray
    widths: np.ndarray  # the cells that each row really has
    decimal: Decimal | None = None  # with which any columns of numbers were written

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        return [as_text(column[index]) for column in self.columns]

    def without(self, rows: np.ndarray) -> "Body":
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self)), rows)
        return Body(
            [rows_of(column, kept) for column in self.columns], self.lines[kept], self.widths[kept], self.decimal
        )

    def rows_like(self, cells: list[str]) -> np.ndarray:
        """The rows with these cells, and no more."""
        rows, pairs = np.arange(len(self)), zip(self.columns, cells + [""] * len(self.columns), strict=False)
        for column, cell in sorted(pairs, key=lambda pair: pair[0].dtype != "category"):  # the quickest first
            if isinstance(column, pd.Categorical):
                codes, values = column.codes, column.categories
            else:
                codes, values = pd.factorize(column[rows], use_na_sentinel=False)
            is_alike = np.array([as_text(value).strip() == cell.strip() for value in values], dtype=bool)
            if not is_alike.any():
                return rows[:0]
            rows = rows[is_alike[codes if len(codes) == len(rows) else codes[rows]]]
        return rows


BodyReader = Callable[[int, list[str], list[list[str]]], Body]  # of the first line, the names and the first rows


def table_in_rows(rows: list[list[str]], source: str, reading: Reading) -> Sheet:
    """For a format that has split its cells already, such as a workbook."""

    def body(first_line: int, *_: object) -> Body:
        below, width = rows[first_line - 1 :], max(map(len, rows))
        check_size(source, len(below), width)
        cells = np.array([row + [""] * (width - len(row)) for row in below], dtype=object)
        return Body(list(cells.T), np.arange(len(below)) + first_line, np.full(len(below), width))

    return find_table(enumerate(rows, 1), source, "", reading, body)


def find_table(rows: Iterable[Row], source: str, delimiter: str, reading: Reading, read_body: BodyReader) -> Sheet:
    """Work out the layout from the first rows, and then read the body. `delimiter` is empty for a spreadsheet."""
    not_blank = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(not_blank, SAMPLE_ROWS + 2 * MAX_TITLE_ROWS + (reading.header or 0)))
    if not head:
        raise UserError(f"{source}: is empty.")
    check_size(source, 1, max(len(cells) for _, cells in head))
    width = Counter(extent(cells) for _, cells in head[:SAMPLE_ROWS]).most_common(1)[0][0]
    start, has_header = find_header(head, width, source, reading)
    _note(source, [line for line, _ in head[:start]], "above the table; set `header` to a line number if that is wrong")
    header = head[start][1] if has_header and head[start:] else []
    if not (sample := [cells for _, cells in head[start + has_header :] if cells != header]):
        raise UserError(f"{source}: has a header but no rows.")

    names, has_row_numbers = _names(header, sample, source, reading) if header else ([""] * width, False)
    first_line = head[start][0] + has_header + "".join(header).count("\n") if has_header or start else 1
    body = read_body(first_line, ["", *names] if has_row_numbers else names, sample)
    if header:
        _note(source, body.lines[repeats := body.rows_like(header)], "that repeat the header")
        body = body.without(repeats)
    if has_row_numbers:
        body, sample = replace(body, columns=body.columns[1:], widths=body.widths - 1), [row[1:] for row in sample]
    body = body.without(_blank_rows(body, bool(delimiter), reading.every_row))

    if known := names_by_position(names, sample, source, reading):
        names = known
    else:  # a column without a name counts if most rows fill it; otherwise it is spill
        names = distinct_names(names[: max(extent(names), min(width, len(names)))], source)
    if not any(names) and width > 2:
        warnings.warn(f"{source}: has no header, so columns are column_1, column_2 and so on.", stacklevel=2)
    body = body if reading.every_row else _without_footer(body, source, len(names))
    wanted, columns = reading.like.names if reading.like else (), {}
    for index, (name, cells) in enumerate(zip(names, _fitted(body, len(names), source, delimiter), strict=True)):
        own = name or f"column_{index + 1}"
        if name or own in wanted or any(as_text(cell).strip() for cell in cells):
            columns[own if name or own not in names else f"{own}.1"] = cells
    layout = Layout(tuple(name or f"column_{index + 1}" for index, name in enumerate(names)), has_header, delimiter)
    return Sheet(source, columns, body.lines, layout, unit="line" if delimiter else "row", decimal=body.decimal)


def _blank_rows(body: Body, is_text: bool, every_row: bool) -> np.ndarray:
    """The rows to skip. For `every_row`, empty cells are a row, but an empty line only amid a single column's."""
    blank = body.rows_like([])
    if not every_row:
        return blank
    is_within = blank < np.delete(np.arange(len(body)), blank).max()
    is_row = (body.widths[blank] > 1) & is_text | is_within & (not is_text or body.widths.max() < 2)
    return blank[~is_row]


def _names(header: list[str], sample: list[list[str]], source: str, reading: Reading) -> tuple[list[str], bool]:
    """The header's names, and whether a column of row numbers comes before them, as R writes it."""
    names = [" ".join(cell.split()) for cell in header]
    if any(len(cells) != len(names) + 1 for cells in sample):
        return names, False
    if all(cells[0] == str(number) for number, cells in enumerate(sample, 1)) and "column_1" not in reading.needed:
        warnings.warn(f"{source}: skipped the row numbers, which have no header.", stacklevel=2)
        return names, True
    if not any(cells[-1].strip() for cells in sample) or _are_sentences([cells[-2] for cells in sample]):
        return names, False  # every row ends in a delimiter, or its text spills
    message = "the header is one name short, so the first column is taken to have none, and is column_1"
    warnings.warn(f"{source}: {message}.", stacklevel=2)
    return ["", *names], False


def _are_sentences(cells: list[str]) -> bool:
    return sum(len(cell.split()) for cell in cells) >= SENTENCE_WORDS * len(cells)


def _note(source: str, lines: list[int] | np.ndarray, what: str) -> None:
    if len(lines):
        warnings.warn(f"{source}: skipped {len(lines):,} line(s) ({some(lines)}) {what}.", stacklevel=2)


def looks_like_footer(cells: list[str], width: int) -> bool:
    first, *others = [cell.strip() for cell in cells if cell.strip()] or [""]
    is_statistic = STATISTIC.fullmatch(first) and filled(cells) < width and all(map(looks_like_number, others))
    return (width > 2 and filled(cells) == 1) or bool(TOTAL.fullmatch(first) or is_statistic)


def _without_footer(body: Body, source: str, width: int) -> Body:
    end = len(body)
    while end > max(1, len(body) - MAX_FOOTER_ROWS) and looks_like_footer(body.row(end - 1), width):
        end -= 1
    first = body.columns[0]
    if end == len(body) or looks_like_footer(body.row(end - 1), width) or (first[-1] and first[-1] in first[:end]):
        return body  # such rows are this table's ordinary data
    _note(source, body.lines[end:], "below the table, as a total or a note")
    return body.without(np.arange(end, len(body)))


def _fitted(body: Body, width: int, source: str, delimiter: str) -> list[np.ndarray]:
    """Exactly `width` columns. Extra cells rejoin a last column of sentences, and are refused elsewhere."""
    columns = body.columns[:width] + [np.full(len(body), "", object) for _ in range(len(body.columns), width)]
    surplus = replace(body, columns=body.columns[width:])
    if surplus.columns and len(long := np.delete(np.arange(len(body)), surplus.rows_like([]))):
        last = columns[-1][body.widths >= width][:SAMPLE_ROWS]
        if not (delimiter and _are_sentences(list(map(as_text, last)))):
            raise UserError(
                f"{source}, line {body.lines[long[0]]}: has {extent(body.row(long[0]))} fields, but the table has "
                f"{width} columns ({len(long):,} such line(s)). Quote cells that contain the delimiter, or name the "
                "column."
            )
        columns[-1] = np.array(columns[-1], dtype=object)
        columns[-1][long] = [delimiter.join(cells[width - 1 : extent(cells)]) for cells in map(body.row, long.tolist())]
        message = f"{len(long):,} rows (lines {some(body.lines[long])}) spill into unnamed columns"
        warnings.warn(f"{source}: {message}; the pieces rejoin the text.", stacklevel=2)
    if delimiter and len(short := body.lines[body.widths < width]):
        message = f"{len(short):,} line(s) ({some(short)}) have too few fields; the last ones count as missing"
        warnings.warn(f"{source}: {message}.", stacklevel=2)
    return columns


def extent(cells: list[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: list[Row], width: int, source: str, reading: Reading) -> tuple[int, bool]:
    """The position of the table's first row, and whether that is a header. `width` is most rows'."""
    header, expected = reading.header, reading.expected
    if reading.like and not (header and reading.every_row):  # for a test file, `header` describes the first one
        return _after_an_earlier_file(rows, width, reading)
    if not (header is None or isinstance(header, bool)):
        return next((index for index, (line, _) in enumerate(rows) if line >= header), len(rows)), True
    start = _first_full_row(rows, width, expected)
    if header is None:
        header = _is_header(rows[start : start + SAMPLE_ROWS], expected)
        if header and not expected and any(len(cell.split()) > MAX_WORDS_IN_A_NAME for cell in rows[start][1]):
            message = f"line {rows[start][0]} is taken as the header; set `header: false` if it is data"
            warnings.warn(f"{source}: {message}.", stacklevel=2)
    while not header and start and len(above := rows[start - 1][1]) >= width and filled(above) > 1:
        start -= 1  # a row with many values missing
    return start, header


def count_names(cells: list[str], names: Collection[str]) -> int:
    return len(set(map(column_key, cells)) & set(map(column_key, names)))


def _after_an_earlier_file(rows: list[Row], width: int, reading: Reading) -> tuple[int, bool]:
    """Its names mark the header. Without them, a row is taken for a title or a header only on good evidence."""
    assert reading.like
    names = set(reading.like.names)
    best = max(range(min(len(rows), MAX_TITLE_ROWS)), key=lambda index: count_names(rows[index][1], names))
    cells = rows[best][1]
    some_will_do = not all(map(looks_like_number, names)) and 2 * count_names(cells, names) >= filled(cells)
    if some_will_do or count_names(cells, reading.needed) == len(reading.needed):
        return best, True
    start = _first_full_row(rows, width, ())
    if reading.every_row:  # a row with few values is no title
        start = next(index for index, (_, cells) in enumerate(rows) if index == start or len(cells) >= width)
    rows = rows[start : start + SAMPLE_ROWS]
    if reading.header is False or (above_numbers := _word_above_numbers(rows)):
        return start, reading.header is not False
    all_words = above_numbers is None and not any(map(_is_quantity, rows[0][1]))
    return start, all_words and reading.like.has_header and _is_header(rows, ())


def names_by_position(names: list[str], body: list[list[str]], source: str, reading: Reading) -> list[str]:
    """An earlier file's names, if it or this one has no header, and the numbers of columns match."""
    like = reading.like
    if not like or (any(names) and (like.has_header or count_names(names, like.names))):
        return []
    unlabelled = [name for name in like.names if name not in reading.label]
    for size in (len, extent):
        width = Counter(size(cells) for cells in body).most_common(1)[0][0]
        for known in (known for known in (like.names, unlabelled, reading.needed) if len(known) == width):
            if like.has_header:
                warnings.warn(f"{source}: has no header, so its columns are matched by position.", stacklevel=2)
            return list(known)
    return []


def _names_a_column(cells: list[str], rows: list[Row], expected: Collection[str]) -> bool:
    """Whether a cell is an expected name. One that other rows have in its column too is a value."""
    keys = {column_key(name) for name in expected}
    return any(
        not any(other != cells and other[index : index + 1] == [cell] for _, other in rows[:SAMPLE_ROWS])
        for index, cell in enumerate(cells)
        if column_key(cell) in keys
    )


def _first_full_row(rows: list[Row], width: int, expected: Collection[str]) -> int:
    usual = Counter(filled(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    least_filled = min(usual, max(2, FULL_SHARE * usual))
    least_cells = width - 1 if width > 2 else width  # R's header has no name for the row numbers

    def is_full(index: int) -> bool:
        cells = rows[index][1]
        if filled(cells) < least_filled or len(cells) < least_cells:
            return False
        return len(cells) >= width or width > 3 or _is_header_one_short(rows[index : index + SAMPLE_VALUES])

    full = list(filter(is_full, range(min(len(rows), MAX_TITLE_ROWS))))
    named = next((index for index in full if expected and _names_a_column(rows[index][1], rows, expected)), None)
    if named is not None:
        return named
    # A row that starts with # is a comment if a header follows it; numpy marks its header so.
    plain = next((index for index in full if not rows[index][1][0].startswith("# ")), 0)
    commented = [plain] if full and plain > full[0] and _is_header(rows[plain : plain + SAMPLE_ROWS], ()) else []
    return [*commented, *full, 0][0]


def _is_header_one_short(rows: list[Row]) -> bool:
    """As opposed to a title with a comma in it, above the header."""
    return len(rows) > 2 and _word_above_numbers(rows[1:]) is False


def _is_quantity(cell: str) -> bool:
    return any(parse_bound(cell, mark) is not None for mark in (".", ",")) or looks_like_date(cell)


def _columns_below(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the filled cells below it."""
    below = [cells for _, cells in rows[1:]]
    return [
        (cell.strip(), [cells[index].strip() for cells in below if index < len(cells) and cells[index].strip()])
        for index, cell in enumerate(rows[0][1])
    ]


def _are_numbers(values: list[str]) -> bool:
    sample = [value for value in values[:SAMPLE_VALUES] if not is_missing_number(value)]
    return sum(map(_is_quantity, sample)) > NUMERIC_SHARE * len(sample)


def _word_above_numbers(rows: list[Row]) -> bool | None:
    """None if no column holds numbers."""
    has_numbers = False
    for cell, values in _columns_below(rows[: 2 * SAMPLE_VALUES]):
        if _are_numbers(values):
            if not _is_quantity(cell) and not is_missing_number(cell):
                return True
            has_numbers = True
    return False if has_numbers else None


def _is_header(rows: list[Row], expected: Collection[str]) -> bool:
    """Whether the first row is unlike the rows below it."""
    first = [cell.strip() for cell in rows[0][1]]
    numbered = len(first) > 2 and first == [str(number) for number in range(len(first))]  # as pandas writes it
    rivals = rows if any(map(looks_like_number, first)) else []  # a column of spam and ham may be named spam
    if len(rows) == 1 or numbered or _names_a_column(rows[0][1], rivals, expected):
        return True
    if above_numbers := _word_above_numbers(rows):
        return True
    if "?" in first:  # a gap, and never a name
        return False
    recurring = novel = 0
    for cell, values in _columns_below(rows):
        keys = set(map(column_key, set(values)))
        if cell.lower() not in MISSING and not _are_numbers(values) and len(keys) <= max(2, len(values) / 2):
            recurring += column_key(cell) in keys
            novel += column_key(cell) not in keys
    return novel >= recurring if novel or recurring else above_numbers is None
