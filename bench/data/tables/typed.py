"""New rows, with the types, notations and categories of the table that a model learned from."""

import warnings

import numpy as np
import pandas as pd

from bench.data.schema import Schema
from bench.data.tables.columns import LEAST_WORDS, ColumnReader
from bench.data.tables.dates import looks_like_date
from bench.data.tables.layout import MOST_FOOTER_ROWS, looks_like_footer
from bench.data.tables.numbers import BLANKS, MISSING, NO_MEASUREMENT, is_missing_number, looks_like_number
from bench.data.tables.sheet import Sheet
from bench.errors import some
from bench.spelling import value_key


def typed_by_schema(sheet: Sheet, schema: Schema) -> pd.DataFrame:
    reader, columns = ColumnReader(sheet, schema.decimal, schema.missing, exact_case=True), {}
    for name, kind in schema.columns.items():
        own, levels = sheet.find(name, "this model"), schema.categories.get(name, [])
        # Where training's format declared `NA` to be a category, it is one.
        words = MISSING.intersection(level.lower() for level in levels) if schema.missing is None else None
        reader.missing = tuple(word for word in BLANKS if word.lower() not in words) if words else schema.missing
        column = reader.read(own, kind, schema.notations.get(name))
        if kind == "category":
            spelled = {value_key(level): level for level in levels} | {level: level for level in levels}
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
    """A last row that looks like a total or a note is left out only if it could not be a sample."""
    end = len(sheet)
    while end > max(1, len(sheet) - MOST_FOOTER_ROWS) and _is_note(sheet.take(np.array([end - 1])), schema):
        end -= 1
    if end < len(sheet):
        warnings.warn(f"{sheet.where(end)}: is skipped with all below it, as a total or a note.", stacklevel=2)
    return sheet.take(np.arange(end))


def _is_note(row: Sheet, schema: Schema) -> bool:
    cells = {name: row.text(name)[0] for name in row.columns}
    if not looks_like_footer(list(cells.values()), len(cells)):
        return False
    column, cell = next((name, cell.strip()) for name, cell in cells.items() if cell.strip())
    name = next((name for name in schema.columns if row.lookup(name) == column), "")
    if schema.columns.get(name) == "number":
        is_value = looks_like_number(cell) or looks_like_date(cell) or cell in (schema.missing or ())
        return not (is_value or is_missing_number(cell) or NO_MEASUREMENT.fullmatch(cell.lower()))
    is_known = schema.columns.get(name) == "text" or cell in schema.categories.get(name, ())
    return not is_known and len(cell.split()) >= LEAST_WORDS
