"""Find the table among a sheet's rows: past titles and blank rows, under its header, above its footer."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from bench.data.dataset import Decimal, Layout
from bench.data.tables.notations import MISSING, is_missing_number, looks_like_date, looks_like_number, parse_bound
from bench.data.tables.sheet import ReadHints, Row, Sheet, check_size, column_key, distinct_names, rows_of, warn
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
FULL_FRACTION = 0.6  # of the cells that most rows fill; a title has fewer
NUMERIC_FRACTION = 0.8

BodyReader = Callable[[int, list[str], list[list[str]]], "Body"]  # takes the first line, the names and the first rows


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
        columns = [rows_of(column, kept) for column in self.columns]
        return Body(columns, self.lines[kept], self.widths[kept], self.decimal)

    def rows_like(self, cells: list[str]) -> np.ndarray:
        """Find the rows that have these cells, and no more."""
        rows = np.arange(len(self))
        pairs = zip(self.columns, cells + [""] * len(self.columns), strict=False)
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


def table_in_rows(rows: list[list[str]], source: str, reading: ReadHints) -> Sheet:
    """Find the table in rows that are split into cells already, such as a workbook's."""

    def body(first_line: int, *_: object) -> Body:
        below = rows[first_line - 1 :]
        width = max(map(len, rows))
        check_size(source, len(below), width)
        cells = np.array([row + [""] * (width - len(row)) for row in below], dtype=object)
        return Body(list(cells.T), np.arange(len(below)) + first_line, np.full(len(below), width))

    return find_table(enumerate(rows, 1), source, "", reading, body)


def find_table(rows: Iterable[Row], source: str, delimiter: str, reading: ReadHints, read_body: BodyReader) -> Sheet:
    """Work out the layout from the first rows, and then read the body. `delimiter` is empty for a spreadsheet."""
    not_blank = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(not_blank, SAMPLE_ROWS + 2 * MAX_TITLE_ROWS + (reading.header or 0)))
    if not head:
        raise UserError(f"{source}: is empty.")
    check_size(source, 1, max(len(cells) for _, cells in head))
    width = Counter(extent(cells) for _, cells in head[:SAMPLE_ROWS]).most_common(1)[0][0]
    start, has_header = find_header(head, width, source, reading)
    titles = [line for line, _ in head[:start]]
    _warn_of_skipped(source, titles, "above the table; set `header` to a line number if that is wrong")
    header = head[start][1] if has_header and head[start:] else []
    if not (sample := [cells for _, cells in head[start + has_header :] if cells != header]):
        raise UserError(f"{source}: has a header but no rows.")

    names, has_row_numbers = _header_names(header, sample, source, reading) if header else ([""] * width, False)
    first_line = head[start][0] + has_header + "".join(header).count("\n") if has_header or start else 1
    body = read_body(first_line, ["", *names] if has_row_numbers else names, sample)
    if header:
        repeats = body.rows_like(header)
        _warn_of_skipped(source, body.lines[repeats], "that repeat the header")
        body = body.without(repeats)
    if has_row_numbers:
        body = replace(body, columns=body.columns[1:], widths=body.widths - 1)
        sample = [row[1:] for row in sample]
    body = body.without(_blank_rows(body, bool(delimiter), reading.every_row))

    # A column without a name counts if most rows fill it; otherwise it holds cells that spilled over.
    n_columns = max(extent(names), min(width, len(names)))
    names = names_by_position(names, sample, source, reading) or distinct_names(names[:n_columns], source)
    if not any(names) and width > 2:
        warn(source, "has no header, so columns are column_1, column_2 and so on")
    body = body if reading.every_row else _without_footer(body, source, len(names))
    layout = Layout(tuple(name or f"column_{index + 1}" for index, name in enumerate(names)), has_header, delimiter)
    wanted = reading.like.names if reading.like else ()
    all_columns = _columns_to_width(body, len(names), source, delimiter)
    columns = {}
    for written, name, cells in zip(names, layout.names, all_columns, strict=True):
        if written or name in wanted or any(as_text(cell).strip() for cell in cells):
            columns[name if written or name not in names else f"{name}.1"] = cells
    return Sheet(source, columns, body.lines, layout, unit="line" if delimiter else "row", decimal=body.decimal)


def _blank_rows(body: Body, is_text: bool, every_row: bool) -> np.ndarray:
    """Find the rows to skip. With `every_row`, empty cells are a row, but an empty line only within a single column."""
    blank = body.rows_like([])
    if not every_row:
        return blank
    is_within = blank < np.delete(np.arange(len(body)), blank).max()
    is_row = (body.widths[blank] > 1) & is_text | is_within & (not is_text or body.widths.max() < 2)
    return blank[~is_row]


def _header_names(
    header: list[str], sample: list[list[str]], source: str, reading: ReadHints
) -> tuple[list[str], bool]:
    """Give the header's names, and whether a column of row numbers comes before them, as R writes it."""
    names = [" ".join(cell.split()) for cell in header]
    if any(len(cells) != len(names) + 1 for cells in sample):
        return names, False
    if all(cells[0] == str(number) for number, cells in enumerate(sample, 1)) and "column_1" not in reading.needed:
        warn(source, "skipped the row numbers, which have no header")
        return names, True
    if not any(cells[-1].strip() for cells in sample) or _are_sentences([cells[-2] for cells in sample]):
        return names, False  # every row ends in a delimiter, or its text spills
    warn(source, "the header is one name short, so the first column is taken to have none, and is column_1")
    return ["", *names], False


def _are_sentences(cells: list[str]) -> bool:
    return sum(len(cell.split()) for cell in cells) >= SENTENCE_WORDS * len(cells)


def _warn_of_skipped(source: str, lines: list[int] | np.ndarray, what: str) -> None:
    if len(lines):
        warn(source, f"skipped {len(lines):,} line(s) ({some(lines)}) {what}")


def looks_like_footer(cells: list[str], width: int) -> bool:
    """Tell whether a row looks like a total, a statistic or a lone note."""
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
    _warn_of_skipped(source, body.lines[end:], "below the table, as a total or a note")
    return body.without(np.arange(end, len(body)))


def _columns_to_width(body: Body, width: int, source: str, delimiter: str) -> list[np.ndarray]:
    """Give exactly `width` columns. Extra cells rejoin a last column of sentences, and are refused elsewhere."""
    columns = body.columns[:width] + [np.full(len(body), "", object) for _ in range(len(body.columns), width)]
    surplus = replace(body, columns=body.columns[width:])
    long = np.delete(np.arange(len(body)), surplus.rows_like([])) if surplus.columns else np.array([], dtype=int)
    if len(long):
        last = columns[-1][body.widths >= width][:SAMPLE_ROWS]
        if not (delimiter and _are_sentences(list(map(as_text, last)))):
            problem = f"has {extent(body.row(long[0]))} fields, but the table has {width} columns"
            advice = "Quote cells that contain the delimiter, or name the column"
            raise UserError(f"{source}, line {body.lines[long[0]]}: {problem} ({len(long):,} such line(s)). {advice}.")
        columns[-1] = np.array(columns[-1], dtype=object)
        columns[-1][long] = [delimiter.join(cells[width - 1 : extent(cells)]) for cells in map(body.row, long.tolist())]
        message = f"{len(long):,} rows (lines {some(body.lines[long])}) spill into unnamed columns"
        warn(source, f"{message}; the pieces rejoin the text")
    short = body.lines[body.widths < width]
    if delimiter and len(short):
        warn(source, f"{len(short):,} line(s) ({some(short)}) have too few fields; the last ones count as missing")
    return columns


def extent(cells: list[str]) -> int:
    """Count a row's cells up to the last one that is not blank."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def filled(cells: list[str]) -> int:
    """Count the cells that are not blank."""
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: list[Row], width: int, source: str, reading: ReadHints) -> tuple[int, bool]:
    """Find the position of the table's first row, and whether that is a header. `width` is that of most rows."""
    header, expected = reading.header, reading.expected
    if reading.like and not (header and reading.every_row):  # for a test file, `header` describes the first one
        return _after_an_earlier_file(rows, width, reading)
    if not (header is None or isinstance(header, bool)):
        return next((index for index, (line, _) in enumerate(rows) if line >= header), len(rows)), True
    start = _first_full_row(rows, width, expected)
    if header is None:
        header = _is_header(rows[start : start + SAMPLE_ROWS], expected)
        if header and not expected and any(len(cell.split()) > MAX_WORDS_IN_A_NAME for cell in rows[start][1]):
            warn(source, f"line {rows[start][0]} is taken as the header; set `header: false` if it is data")
    while not header and start and len(rows[start - 1][1]) >= width and filled(rows[start - 1][1]) > 1:
        start -= 1  # a row with many values missing
    return start, header


def count_names(cells: list[str], names: Collection[str]) -> int:
    """Count how many of these names are among the cells, however they are spelt."""
    return len(set(map(column_key, cells)) & set(map(column_key, names)))


def _after_an_earlier_file(rows: list[Row], width: int, reading: ReadHints) -> tuple[int, bool]:
    """Find the header by an earlier file's names. Without them, a title or a header needs clear signs."""
    assert reading.like
    names = set(reading.like.names)
    best = max(range(min(len(rows), MAX_TITLE_ROWS)), key=lambda index: count_names(rows[index][1], names))
    cells = rows[best][1]
    has_enough_names = not all(map(looks_like_number, names)) and 2 * count_names(cells, names) >= filled(cells)
    if has_enough_names or count_names(cells, reading.needed) == len(reading.needed):
        return best, True
    start = _first_full_row(rows, width, ())
    if reading.every_row:  # a row with few values is no title
        start = next(index for index, (_, cells) in enumerate(rows) if index == start or len(cells) >= width)
    rows = rows[start : start + SAMPLE_ROWS]
    if reading.header is False:
        return start, False
    if above_numbers := _word_above_numbers(rows):
        return start, True
    all_words = above_numbers is None and not any(map(_is_quantity, rows[0][1]))
    return start, all_words and reading.like.has_header and _is_header(rows, ())


def names_by_position(names: list[str], body: list[list[str]], source: str, reading: ReadHints) -> list[str]:
    """Reuse an earlier file's names, if it or this one has no header and the widths match. Otherwise give none."""
    like = reading.like
    if not like or (any(names) and (like.has_header or count_names(names, like.names))):
        return []
    unlabelled = [name for name in like.names if name not in reading.label]
    for size in (len, extent):
        width = Counter(size(cells) for cells in body).most_common(1)[0][0]
        for candidate in (like.names, unlabelled, reading.needed):
            if len(candidate) == width:
                if like.has_header:
                    warn(source, "has no header, so its columns are matched by position")
                return list(candidate)
    return []


def _names_a_column(cells: list[str], rows: list[Row], expected: Collection[str]) -> bool:
    """Tell whether a cell is an expected name. One that other rows have in its column too is a value."""
    keys = {column_key(name) for name in expected}
    return any(
        not any(other != cells and other[index : index + 1] == [cell] for _, other in rows[:SAMPLE_ROWS])
        for index, cell in enumerate(cells)
        if column_key(cell) in keys
    )


def _first_full_row(rows: list[Row], width: int, expected: Collection[str]) -> int:
    usual = Counter(filled(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    min_filled = min(usual, max(2, FULL_FRACTION * usual))
    min_cells = width - 1 if width > 2 else width  # R's header has no name for the row numbers

    def is_full(index: int) -> bool:
        cells = rows[index][1]
        if filled(cells) < min_filled or len(cells) < min_cells:
            return False
        return len(cells) >= width or width > 3 or _is_header_one_short(rows[index : index + SAMPLE_VALUES])

    full = list(filter(is_full, range(min(len(rows), MAX_TITLE_ROWS))))
    named = next((index for index in full if expected and _names_a_column(rows[index][1], rows, expected)), None)
    if named is not None:
        return named
    # A row that starts with # is a comment if a header follows it; numpy marks its header so.
    plain = next((index for index in full if not rows[index][1][0].startswith("# ")), 0)
    if full and plain > full[0] and _is_header(rows[plain : plain + SAMPLE_ROWS], ()):
        return plain
    return full[0] if full else 0


def _is_header_one_short(rows: list[Row]) -> bool:
    """Tell a header that lacks one name from a title with a comma in it, above the header."""
    return len(rows) > 2 and _word_above_numbers(rows[1:]) is False


def _is_quantity(cell: str) -> bool:
    return any(parse_bound(cell, mark) is not None for mark in (".", ",")) or looks_like_date(cell)


def _columns_below(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Pair each cell of the first row with the filled cells below it."""
    below = [cells for _, cells in rows[1:]]
    return [
        (cell.strip(), [cells[index].strip() for cells in below if index < len(cells) and cells[index].strip()])
        for index, cell in enumerate(rows[0][1])
    ]


def _are_numbers(values: list[str]) -> bool:
    sample = [value for value in values[:SAMPLE_VALUES] if not is_missing_number(value)]
    return sum(map(_is_quantity, sample)) > NUMERIC_FRACTION * len(sample)


def _word_above_numbers(rows: list[Row]) -> bool | None:
    """Tell whether the first row has a word above a column of numbers. Return None if no column holds numbers."""
    has_numbers = False
    for cell, values in _columns_below(rows[: 2 * SAMPLE_VALUES]):
        if _are_numbers(values):
            if not _is_quantity(cell) and not is_missing_number(cell):
                return True
            has_numbers = True
    return False if has_numbers else None


def _is_header(rows: list[Row], expected: Collection[str]) -> bool:
    """Tell whether the first row is unlike the rows below it."""
    first = [cell.strip() for cell in rows[0][1]]
    numbered = len(first) > 2 and first == [str(number) for number in range(len(first))]  # as pandas writes it
    other_rows = rows if any(map(looks_like_number, first)) else []  # a column of spam and ham may be named spam
    if len(rows) == 1 or numbered or _names_a_column(rows[0][1], other_rows, expected):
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
