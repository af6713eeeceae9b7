"""New rows, with the types, notations and categories of the table that a model learned from."""

import warnings

import numpy as np
import pandas as pd

from bench.data.schema import Schema
from bench.data.tables.columns import LEAST_WORDS, PADDED, ColumnReader
from bench.data.tables.dates import looks_like_date
from bench.data.tables.layout import MOST_FOOTER_ROWS, STATISTIC, TOTAL, looks_like_footer
from bench.data.tables.numbers import (
    BLANKS,
    MISSING,
    NO_MEASUREMENT,
    is_missing_number,
    looks_like_number,
    parse_number,
)
from bench.data.tables.sheet import Sheet
from bench.errors import some
from bench.spelling import as_text, value_key

MIN_SUMMED = 5


def typed_by_schema(sheet: Sheet, schema: Schema, day_first: bool | None = None) -> pd.DataFrame:
    reader, columns = ColumnReader(sheet, schema.decimal, schema.missing, day_first, exact_case=True), {}
    for name, kind in schema.columns.items():
        own, levels = sheet.find(name, "this model"), schema.categories.get(name, [])
        # Where training's format declared `NA` to be a category, it is one.
        words = MISSING.intersection(level.lower() for level in levels) if schema.missing is None else None
        reader.missing = tuple(word for word in BLANKS if word.lower() not in words) if words else schema.missing
        column = reader.read(own, kind, schema.notations.get(name))
        if kind == "category":
            spelled = {value_key(level): level for level in levels} | {level: level for level in levels}
            # A spreadsheet or pandas takes the zeros off a code.
            spelled = {str(int(level)): level for level in levels if PADDED.fullmatch(level)} | spelled
            known = {value: spelled.get(value, spelled.get(value_key(value))) for value in column.cat.categories}
            if unseen := [value for value, level in known.items() if level is None]:
                fate = "counted as missing" if schema.new_is_missing else "left out of the evidence"
                warnings.warn(f"column '{name}': training had no {some(map(repr, unseen))}; {fate}.", stacklevel=2)
            if not schema.new_is_missing:
                known, levels = known | {value: value for value in unseen}, levels + unseen
            column = pd.Series(pd.Categorical(column.astype(object).map(known), levels))
        columns[name] = column
    return pd.DataFrame(columns)


def without_notes(sheet: Sheet, schema: Schema) -> Sheet:
    """Leave out last rows that look like a total or a note, but only if they could not be samples."""
    end = len(sheet)
    while end > max(1, len(sheet) - MOST_FOOTER_ROWS) and _is_note(sheet, end - 1, schema):
        end -= 1
    if end < len(sheet):
        warnings.warn(f"{sheet.where(end)}: is skipped with all below it, as a total or a note.", stacklevel=2)
    return sheet.take(np.arange(end))


def _is_note(sheet: Sheet, row: int, schema: Schema) -> bool:
    cells = {name: as_text(column[row]).strip() for name, column in sheet.columns.items()}
    if not any(cells.values()):  # a blank row above a total goes with it
        return row + 1 < len(sheet)
    if not looks_like_footer(list(cells.values()), len(cells)):
        return _holds_sums(sheet, row, cells, schema)
    column, cell = next((name, cell) for name, cell in cells.items() if cell)
    name = next((name for name in schema.columns if sheet.lookup(name) == column), "")
    if schema.columns.get(name) == "number":
        is_value = looks_like_number(cell) or looks_like_date(cell) or cell in (schema.missing or ())
        is_gap = is_missing_number(cell) or NO_MEASUREMENT.fullmatch(cell.lower())
        return not (is_value or is_gap) or _holds_sums(sheet, row, cells, schema)
    if cell in schema.categories.get(name, ()) or cell in sheet.columns[column][:row]:
        return False
    is_remark = len(cell.split()) >= LEAST_WORDS or ": " in cell or STATISTIC.fullmatch(cell)
    return bool((is_remark and schema.columns.get(name) != "text") or TOTAL.fullmatch(cell))


def _holds_sums(sheet: Sheet, row: int, cells: dict[str, str], schema: Schema) -> bool:
    """Whether the row has gaps, and each of its numbers is the sum of several above it."""
    marks = {sheet.lookup(name): notation.decimal for name, notation in schema.notations.items()}
    numbers = [name for name, cell in cells.items() if looks_like_number(cell)]

    def is_sum(name: str) -> bool:
        *above, total = (parse_number(cell, marks.get(name) or ".") or 0 for cell in sheet.text(name)[: row + 1])
        return bool(np.count_nonzero(above) >= MIN_SUMMED and total and np.isclose(sum(above), total))

    return bool(numbers) and not all(cells.values()) and all(map(is_sum, numbers))
