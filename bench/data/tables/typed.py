"""New rows, with the types and categories of the table that a model learned from."""

import warnings

import pandas as pd

from bench.data.labels import value_key
from bench.data.schema import Schema
from bench.data.tables.columns import ColumnReader
from bench.data.tables.sheet import Sheet
from bench.errors import some


def typed_by_schema(sheet: Sheet, schema: Schema) -> pd.DataFrame:
    reader, columns = ColumnReader(sheet, schema.decimal, schema.missing, exact_case=True), {}
    for name, kind in schema.columns.items():
        column = reader.read(sheet.find(name, "this model"), kind)
        if kind == "category":
            levels = schema.categories[name]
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
