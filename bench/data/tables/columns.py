"""Give each column a type: number, category or text. Nothing is retyped or dropped in silence."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.data.labels import unify_spellings
from bench.data.schema import ColumnType, Decimal
from bench.data.tables.numbers import MISSING, NO_NUMBER, decimal_marks, parse_number
from bench.data.tables.sheet import Sheet
from bench.errors import UserError, some
from bench.words import are_phrases

DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d|"
    r"\d\d?\.?[- ][a-z]{3,9}\.?[- ,]+\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4}",
    re.IGNORECASE,
)
WITH_UNIT = re.compile(r"\s*[+-]?\d[\d.,]*\s*(?!-\w)[^\d\s.,]{1,8}\s*")
CODE = re.compile(r"\s*[A-Z].*\d\s*")  # such as the ticket PC 17599

MOST = 0.8  # of a column's values, to speak for the column
SAMPLED_CELLS = 1000
FEW = 10  # different values; no more than this prove no pattern

# Where a column has both numbers and words.
MOST_NUMBERED_LEVELS = 20  # more different numbers are measurements, not categories such as 1, 2, 3 and "more"
MOST_TYPOS = 0.1  # words for each number
NOTABLE_NUMBERS = 0.2  # numbers for each word

LEAST_WORDS = 3  # on average, in free text
LONGEST_DATE = 40


@dataclass
class ColumnReader:
    sheet: Sheet
    decimal: Decimal | None = None
    missing: tuple[str, ...] | None = None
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
        if insist:
            row = int(wordy.argmax())
            raise UserError(f"{self.sheet.where(row)}: column '{name}' needs a number, but has {cells[row][:40]!r}.")
        self._account_for_words(name, wordy, numbers[codes])
        return None

    def _account_for_words(self, name: str, wordy: np.ndarray, numbers: np.ndarray) -> None:
        """Refuse a column of numbers with stray words, and warn of categories that might be taken for numbers."""
        cells, numbers = self.sheet.columns[name], numbers[~np.isnan(numbers)]
        words, n_words, n_numbers = pd.unique(cells[wordy]), int(wordy.sum()), len(numbers)
        are_measurements = len(np.unique(numbers)) > MOST_NUMBERED_LEVELS
        are_typos = n_words <= max(1, MOST_TYPOS * n_numbers)
        are_codes = not are_typos and (numbers % 1 == 0).all() and _mostly_match(CODE, words)
        if n_numbers > n_words and (are_measurements or are_typos) and not are_codes:
            row = int(wordy.argmax())
            raise UserError(
                f"{self.sheet.where(row)}: column '{name}' holds numbers, but here has {cells[row][:40]!r} "
                f"({n_words:,} such cell(s)). Correct it, list it under `missing`, or list the column under "
                "`categorical` or `ignore`."
            )
        if n_numbers >= NOTABLE_NUMBERS * n_words:
            others = f"codes such as {words[0][:40]!r}" if are_codes else "words"
            message = f"column '{name}' mixes {n_numbers:,} numbers with {n_words:,} {others}, so it is categorical"
            warnings.warn(f"{self.sheet.source}: {message}.", stacklevel=2)
        elif _mostly_match(WITH_UNIT, words):
            message = f"column '{name}' is categorical, as it has values such as {words[0]!r}"
            warnings.warn(f"{self.sheet.source}: {message}. Remove the unit to make them numbers.", stacklevel=2)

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
        return decimal_marks(cell for cells in columns for cell in cells[:SAMPLED_CELLS])[0]


def _mostly_match(pattern: re.Pattern[str], distinct: np.ndarray) -> bool:
    sample = distinct[:SAMPLED_CELLS]
    return sum(bool(pattern.fullmatch(value)) for value in sample) > max(FEW, MOST * len(sample))


def is_free_text(cells: np.ndarray) -> bool:
    """Sentences, which mostly differ, rather than the names of categories."""
    return are_phrases(cells, LEAST_WORDS) and not are_dates(set(cells[:SAMPLED_CELLS]) - {""})


def are_dates(values: Collection[str]) -> bool:
    return sum(len(value) < LONGEST_DATE and bool(DATE.match(value.strip())) for value in values) > MOST * len(values)
