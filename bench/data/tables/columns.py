"""Give each column a type: number, category or text. Nothing is retyped or dropped in silence."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from bench.data.labels import unify_spellings
from bench.data.tables.numbers import MISSING, NO_NUMBER, Decimal, decimal_marks, parse_number
from bench.data.tables.sheet import Sheet, column_key
from bench.errors import UserError, some

ColumnType = Literal["number", "category", "text"]
ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|index|idx|row( n(o|umber))?|unnamed: 0|#|no\.?")
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d|"
    r"\d\d?\.?[- ][a-z]{3,9}\.?[- ,]+\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4}",
    re.IGNORECASE,
)
WITH_UNIT = re.compile(r"\s*[+-]?\d[\d.,]*\s*[^\d\s.,]{1,8}\s*")
DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?")


@dataclass
class ColumnReader:
    sheet: Sheet
    decimal: Decimal | None = None
    missing: Collection[str] | None = None
    exact_case: bool = False

    def read(self, name: str, wanted: ColumnType | None = None) -> pd.Series:
        """The column as float, category or str; its type is worked out unless one is `wanted`."""
        if wanted is None and name in self.sheet.declared:
            wanted = "category"
        if wanted in (None, "number") and (numbers := self._numbers(name, wanted == "number")) is not None:
            return pd.Series(numbers)
        cells = self.sheet.text(name)
        if wanted == "text" or (wanted is None and is_free_text(cells)):
            return pd.Series(cells, dtype="str")
        return self._categories(name, cells)

    def _is_missing(self, value: str, usual: Collection[str]) -> bool:
        value = value.strip()
        return not value or (value.lower() in usual if self.missing is None else value in self.missing)

    def _categories(self, name: str, cells: np.ndarray) -> pd.Series:
        declared = name in self.sheet.declared
        blank = [value for value in pd.unique(cells) if self._is_missing(value, () if declared else MISSING)]
        if self.missing is None and (words := [value for value in blank if value.strip().upper() in ("NA", "NULL")]):
            message = f"{some(words)} in column '{name}' counts as missing; set `missing` if it is a value"
            warnings.warn(f"{self.sheet.source}: {message}.", stacklevel=2)
        cells = np.where(pd.Series(cells, dtype=object).isin(blank), "", cells)
        unified = unify_spellings(cells, f"{self.sheet.source}, column '{name}'", self.exact_case or declared)
        return pd.Series(unified, dtype="str").mask(unified == "").astype("category")

    def _numbers(self, name: str, insist: bool) -> np.ndarray | None:
        """None if this is not a column of numbers."""
        cells = self.sheet.columns[name]
        if cells.dtype != object:
            if np.isinf(cells).any():
                where = self.sheet.where(int(np.isinf(cells).argmax()))
                raise UserError(f"{where}: column '{name}' is infinite. Leave the cell empty, or correct it.")
            return (
                np.where(np.isin(self.sheet.text(name), list(self.missing)), np.nan, cells) if self.missing else cells
            )
        codes, values = pd.factorize(cells)
        blank = np.array([self._is_missing(value, NO_NUMBER) for value in values], dtype=bool)
        numbers = np.full(len(values), np.nan)
        numbers[~blank] = self._parse(name, values[~blank])
        wordy = (np.isnan(numbers) & ~blank)[codes]
        if not wordy.any():
            return numbers[codes] if insist or not blank.all() or len(values) == 1 else None
        n_words, n_numbers = int(wordy.sum()), int((~np.isnan(numbers))[codes].sum())
        varied = (~np.isnan(numbers)).sum() > 20
        if insist:
            row = int(wordy.argmax())
            raise UserError(f"{self.sheet.where(row)}: column '{name}' needs a number, but has {cells[row][:40]!r}.")
        if n_numbers > n_words and (varied or n_words <= max(1, 0.1 * n_numbers)):
            row = int(wordy.argmax())
            raise UserError(
                f"{self.sheet.where(row)}: column '{name}' holds numbers, but here has {cells[row][:40]!r} "
                f"({n_words:,} such cell(s)). Correct it, list it under `missing`, or list the column under "
                "`categorical` or `ignore`."
            )
        if n_numbers >= 0.2 * n_words:
            message = f"column '{name}' mixes {n_numbers:,} numbers with {n_words:,} words, so it is categorical"
            warnings.warn(f"{self.sheet.source}: {message}.", stacklevel=2)
        elif sum(bool(WITH_UNIT.fullmatch(value)) for value in values[:100]) > max(10, 0.8 * len(values[:100])):
            message = f"column '{name}' is categorical, as it has values such as {values[~blank][0]!r}"
            warnings.warn(f"{self.sheet.source}: {message}. Remove the unit to make them numbers.", stacklevel=2)
        return None

    def _parse(self, name: str, values: np.ndarray) -> np.ndarray:
        """NaN for what is no number."""
        if self.decimal != "," and self.sheet.delimiter in (",", "") and "_" not in "".join(values):
            with suppress(ValueError):
                plain = values.astype(np.float64)
                return np.where(np.isfinite(plain), plain, np.nan)
        decimal = self.decimal or self._decimal_of(name, values)
        return np.array([parse_number(value, decimal) for value in values], dtype=np.float64)

    def _decimal_of(self, name: str, values: np.ndarray) -> Decimal:
        proven, doubtful = decimal_marks(values)
        if len(proven) == 1 or not doubtful:
            return max(proven, default=".")
        if len(self._marks_in_file) == 1:
            return next(iter(self._marks_in_file))
        if "," not in doubtful and self.sheet.delimiter != ";" and not self._marks_in_file:
            return "."
        where = self.sheet.where(int((self.sheet.columns[name] == doubtful).argmax()))
        raise UserError(
            f"{where}: {doubtful!r} in column '{name}' may be a fraction or thousands. "
            'Set `decimal: "."` or `decimal: ","`.'
        )

    @cached_property
    def _marks_in_file(self) -> set[Decimal]:
        columns = (cells for cells in self.sheet.columns.values() if cells.dtype == object)
        return decimal_marks(cell for cells in columns for cell in cells[:1000])[0]


def is_free_text(cells: np.ndarray) -> bool:
    """Sentences, which mostly differ, rather than the names of categories."""
    filled = [cell for cell in cells[:2000] if cell.strip()]
    distinct = set(filled)
    if not distinct or len(distinct) < min(0.5 * len(filled), 50) or _are_dates(distinct):
        return False
    # Scripts without spaces have about a word in every two characters.
    words = sum(max(len(cell.split()), sum(character > "\u2e7f" for character in cell) / 2) for cell in distinct)
    return words >= 3 * len(distinct)


def _are_dates(values: Collection[str]) -> bool:
    return sum(len(value) < 40 and bool(DATE.match(value.strip())) for value in values) > 0.8 * len(values)


def warn_if_useless(source: str, name: str, column: pd.Series) -> None:
    """A row number or a date says nothing about the class, yet its scale or its order can sway a model."""
    values, key = column.dropna(), column_key(name)
    if not len(values):
        warnings.warn(f"{source}: column '{name}' has no values. Formulas need a saved result.", stacklevel=2)
        return
    unique = len(values) >= 20 and values.nunique() >= 0.98 * len(values)
    if column.dtype.kind == "f":
        steps = np.diff(np.sort(values))
        is_date = (len(values) >= 20 and values.between(5e8, 4e9).all()) or values.between(5e11, 4e12).all()
        counts_up = (steps == 1).mean() > 0.9 if unique else False
        is_id = unique and (values % 1 == 0).all() and (counts_up or values.is_monotonic_increasing)
    elif isinstance(column.dtype, pd.CategoricalDtype):
        is_date, is_id = _are_dates(column.cat.categories[:1000]), unique
    else:
        return
    is_date = is_date or DATE_NAME.fullmatch(key)
    if is_date or is_id or ID_NAME.fullmatch(key):
        message = f"column '{name}' looks like {'a date or time' if is_date else 'an id'}, which can mislead a model"
        warnings.warn(f"{source}: {message}; list it under `ignore` to leave it out.", stacklevel=2)
