"""Columns that are no features, such as ids. They say nothing about a new row, yet can sway a model."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from bench.data.folders import IMAGE_SUFFIXES
from bench.data.schema import ColumnType, Notation, Schema, schema_of
from bench.data.tables.columns import ColumnReader
from bench.data.tables.dates import UnclearDates
from bench.data.tables.sheet import Sheet, column_key
from bench.errors import UserError
from bench.pandas_versions import is_text

Role = Literal[
    "an id",
    "a date or time",
    "dates whose day and month cannot be told apart; set `day_first: true` or `day_first: false`",
]

ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|id( .*)?|index|idx|row ?(n(o|umber)|names?)?|unnamed: 0|#|no\.?")
NUMBER_NAME = re.compile(r"(.* )?(number|num|no\.?|nr\.?|code|key|ref|serial|#)|\w+id")  # an id if its values differ
MEASURE_NAME = re.compile(r"\b(salary|wage|income|price|cost|amount|balance|revenue|sales|population|mileage)s?\b")
NO_NAME = "column_1"
DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?")
CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")

LEAST_ROWS = 20
SAMPLED_ROWS = 2000
UNIQUE_SHARE = 0.98
MOSTLY_UNIQUE_SHARE = 0.9  # some samples were entered twice
COUNTING_SHARE = 0.9
EVEN_SPREAD = 0.35  # of the range, that the middle half covers: a half for ids, and less for measurements, which bunch
LEAST_LONG_ID = 10_000
MOST_KINDS = 20  # an id with no more values, such as `store_id`, is a category
UNIX_SECONDS = (5e8, 4e9)  # the years 1985 to 2096
UNIX_MILLISECONDS = (5e11, 4e12)


def name_key(name: str) -> str:
    """`CustomerId` and `customer_id` are both `customer id`."""
    return column_key(CAMEL_CASE.sub(" ", name))


def role_of(name: str, column: pd.Series, is_first: bool) -> Role | None:
    """None for a feature."""
    key = name_key(name)
    if not (DATE_NAME.fullmatch(key) or ID_NAME.fullmatch(key)) and _is_surely_a_feature(column):
        return None
    values = column.dropna()
    if not len(values) or is_text(column):
        return None
    is_number = column.dtype.kind == "f"
    if DATE_NAME.fullmatch(key):
        return "a date or time"
    if ID_NAME.fullmatch(key):
        return "an id"
    is_whole = is_number and (values == np.rint(values)).all()
    distinct = values.nunique() / len(values) if len(values) >= LEAST_ROWS and (is_whole or not is_number) else 0
    if not is_number:
        return "an id" if distinct >= UNIQUE_SHARE else None
    if distinct >= MOSTLY_UNIQUE_SHARE and _are_id_numbers(name, values, distinct, is_first):
        return "an id"
    return "a date or time" if _are_unix_times(values) else None


def _is_surely_a_feature(column: pd.Series) -> bool:
    """What can be told without a pass over all the rows."""
    if column.dtype.kind == "f":
        sample = column.to_numpy()[:SAMPLED_ROWS]
        return bool(((sample != np.rint(sample)) & (sample < UNIX_SECONDS[0])).any())
    return column.dtype == "category" and len(column.cat.categories) < UNIQUE_SHARE * column.iloc[:SAMPLED_ROWS].count()


def _are_id_numbers(name: str, values: pd.Series, distinct: float, is_first: bool) -> bool:
    """Of whole numbers that mostly differ. So do prices and incomes, so it takes a second sign."""
    unique, long = distinct >= UNIQUE_SHARE, values.min() >= LEAST_LONG_ID
    if NUMBER_NAME.fullmatch(name_key(name)) or (name == NO_NAME and (unique or long)):
        return True
    counts_up = (np.diff(np.sort(values)) == 1).mean() > COUNTING_SHARE
    of_one_length = long and len(str(int(values.min()))) == len(str(int(values.max())))
    is_ordered = values.is_monotonic_increasing and not _are_unix_times(values)
    leads = is_first and is_even(values) and (of_one_length or is_ordered) and not MEASURE_NAME.search(name_key(name))
    return bool(unique and (counts_up or leads))


def is_even(values: pd.Series) -> bool:
    """Whether the numbers are spread over their range as ids are."""
    low, first_quartile, third_quartile, high = np.quantile(values, [0, 0.25, 0.75, 1])
    return bool(third_quartile - first_quartile >= EVEN_SPREAD * (high - low))


def _are_unix_times(values: pd.Series) -> bool:
    spans = [UNIX_SECONDS, UNIX_MILLISECONDS] if len(values) >= LEAST_ROWS else [UNIX_MILLISECONDS]
    return any(low <= values.min() and values.max() <= high for low, high in spans)


def warn_if_useless(sheet: Sheet, name: str, column: pd.Series, notation: Notation) -> None:
    if column.array.isna().all():
        warnings.warn(f"{sheet.source}: column '{name}' has no values. Formulas need a saved result.", stacklevel=2)
    elif notation.clock:
        form = "minutes:seconds" if notation.clock == "minutes" else "hours:minutes"
        message = f"column '{name}' holds times or durations, and is read as a number, with 12:30 as {form}"
        warnings.warn(f"{sheet.source}: {message}.", stacklevel=2)
    elif notation.is_date:
        message = f"column '{name}' looks like a date or time, and is read as days since 1970"
        warnings.warn(f"{sheet.source}: {message}; list it under `ignore` to leave it out.", stacklevel=2)
    elif column.dtype == "category" and are_image_names(column.cat.categories):
        message = f"column '{name}' names image files. To learn from their pixels, use `loader: images`"
        warnings.warn(f"{sheet.source}: {message}.", stacklevel=2)
    elif role := role_of(name, column, name == next(iter(sheet.columns))):
        message = f"column '{name}' looks like {role}, which can mislead a model"
        warnings.warn(f"{sheet.source}: {message}; list it under `ignore` to leave it out.", stacklevel=2)


def read_columns(
    reader: ColumnReader, names: list[str], types: Mapping[str, ColumnType]
) -> tuple[dict[str, pd.Series], dict[str, Role]]:
    """Type every column that can be read, and give the role of those that look like no feature.

    A date that can be read is a number, and an id with few values is a category: neither gets a role. Nor does
    a column whose type the user has set.
    """
    columns: dict[str, pd.Series] = {}
    roles: dict[str, Role] = {}
    for name in names:
        if name in types:
            columns[name] = reader.read(name, types[name])
            continue
        try:
            column = reader.read(name)
        except UnclearDates:
            roles[name] = "dates whose day and month cannot be told apart; set `day_first: true` or `day_first: false`"
            continue
        except UserError:
            if not ID_NAME.fullmatch(name_key(name)):
                raise
            column = reader.read(name, "category")  # numbers, and a few with a letter
        role = role_of(name, column, name == next(iter(reader.sheet.columns)))
        is_measurement = column.dtype.kind == "f" and (role == "a date or time" or reader.notations[name].is_date)
        if role and not is_measurement and column.nunique() > min(MOST_KINDS, len(column) / 2):
            roles[name] = role
        columns[name] = column
    return columns, roles


def read_features(sheet: Sheet) -> tuple[pd.DataFrame, Schema, dict[str, Role]]:
    """A table without labels. If it holds nothing but ids, they are short texts, such as names."""
    reader = ColumnReader(sheet)
    columns, left_out = read_columns(reader, list(sheet.columns), {})
    features = {name: column for name, column in columns.items() if name not in left_out}
    if not features:
        features, left_out = {name: reader.read(name, type_if_alone(reader, name)) for name in left_out}, {}
    return (frame := pd.DataFrame(features)), schema_of(frame, reader.notations), left_out


def type_if_alone(reader: ColumnReader, name: str) -> Literal["number", "text"]:
    return "number" if reader.read(name).dtype.kind == "f" else "text"


def are_image_names(values: Sequence[str]) -> bool:
    sample = values[:100]
    return sum(value.strip().lower().endswith(IMAGE_SUFFIXES) for value in sample) > len(sample) / 2


def is_counter(column: pd.Series) -> bool:
    """Whether it counts the rows, perhaps starting again, as in files that were joined end to end."""
    return (
        column.dtype.kind in "fiu"
        and len(column) >= LEAST_ROWS
        and bool((np.diff(column) == 1).mean() > COUNTING_SHARE)
    )
