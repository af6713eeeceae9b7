"""Find the table among a sheet's rows: past titles and blank rows, under its header, above its footer."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from bench.data.schema import Decimal, Layout
from bench.data.tables.header import MOST_TITLE_ROWS, SAMPLE_ROWS, extent, filled, find_header, names_by_position
from bench.data.tables.sheet import Reading, Row, Sheet, check_size, distinct_names, rows_of
from bench.errors import UserError, some
from bench.spelling import as_text

TOTAL = re.compile(r"(?:(?:grand |sub)?total[se]?|sum|summe|gesamt|合计|合計)(?: \(.*\))?:?", re.IGNORECASE)
MOST_FOOTER_ROWS = 10
SENTENCE_WORDS = 2.5  # on average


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
    head = list(islice(not_blank, SAMPLE_ROWS + 2 * MOST_TITLE_ROWS + (reading.header or 0)))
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
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return (width > 2 and filled(cells) == 1) or bool(TOTAL.fullmatch(first))


def _without_footer(body: Body, source: str, width: int) -> Body:
    end = len(body)
    while end > max(1, len(body) - MOST_FOOTER_ROWS) and looks_like_footer(body.row(end - 1), width):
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
