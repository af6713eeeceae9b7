"""Columns of numbers or dates, and how each one writes them. Nothing is retyped or dropped in silence."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from bench.data.dataset import Decimal, Notation
from bench.data.tables.notations import (
    COMPACT,
    CURRENCY,
    DASH,
    ERROR_CELL,
    NO_MEASUREMENT,
    NO_NUMBER,
    UnclearDates,
    are_dates,
    day_orders,
    decimal_marks,
    has_short_year,
    looks_like_number,
    notation_of,
    parse_bound,
    parse_number,
    to_days,
)
from bench.data.tables.sheet import Cells, Sheet
from bench.errors import UserError
from bench.utils.spelling import TypedNumber

WITH_UNIT = re.compile(r"\s*[+-]?\d[\d.,]*\s*(?!-\w)[^\d\s.,]{1,8}\s*")
CODE = re.compile(r"\s*(?:[A-Z].*\d|\d+[A-Z]+\d\w*|\d+[A-JN-SX-Z])\s*")  # such as PC 17599 or 85123A, but not 40K
NO_DATE = re.compile(r"0000-00-00.*|nat")

MOST = 0.8  # of a column's values, to speak for the column
SAMPLED_CELLS = 1000
FEW = 10  # different values; no more than this prove no pattern

# Where a column has both numbers and words.
MAX_NUMBERED_LEVELS = 20  # more different numbers are measurements, not categories such as 1, 2, 3 and "more"
MAX_TYPOS = 0.1  # words for each number
NOTABLE_NUMBERS = 0.2  # numbers for each word

Quantities = tuple[np.ndarray, Notation]
NotationChoice = TypeVar("NotationChoice")


@dataclass
class QuantityReader:
    """The options are the user's. A column's `known` notation is what training showed, and makes it a quantity."""

    sheet: Sheet
    decimal: Decimal | None = None
    missing: tuple[str, ...] | None = None
    day_first: bool | None = None

    def is_missing(self, value: str, usual: Collection[str]) -> bool:
        value = value.strip()
        return not value or (value.lower() in usual if self.missing is None else value in self.missing)

    def of_typed(self, name: str, known: Notation | None) -> Quantities | None:
        """Of a column that holds numbers already. None if they may be dates, such as 20240131."""
        numbers = self.sheet.columns[name].astype(float, copy=False)
        sample = [f"{number:.10g}" for number in numbers[:FEW].tolist()]
        if "." not in "".join(sample):  # a fraction tells all that is asked of the sample
            sample = [f"{number:.10g}" for number in np.unique(numbers[:SAMPLED_CELLS]).tolist() if number == number]
        if known.is_date if known else _are_compact_dates(sample):
            return None
        if (infinite := np.isinf(numbers)).any():
            cells = self.sheet.cells(name)
            _count_as_missing(cells, np.isin(cells.values, ["inf", "-inf"]))
            numbers = np.where(infinite, np.nan, numbers)
        if self.missing:
            numbers = np.where(np.isin(self.sheet.text(name), list(self.missing)), np.nan, numbers)
        return numbers, Notation(self.sheet.decimal and self._mark_in_file)

    def of_text(self, cells: Cells, known: Notation | None) -> Quantities | None:
        """None if this is not a column of numbers or dates."""
        if not known and self.are_many_words(cells.values):
            _warn_of_units(cells, cells.values)
            return None
        blank = np.array([self.is_missing(value, NO_NUMBER) for value in cells.values], dtype=bool)
        is_date = known.is_date if known else _are_any_dates(self._sample(cells.values))
        if is_date and (dates := self._dates(cells, blank, known)):
            return dates
        return self._numbers(cells, blank, known)

    def are_many_words(self, distinct: np.ndarray) -> bool:
        """Whether the first of many values show that the column holds no quantities."""
        if len(distinct) <= SAMPLED_CELLS:
            return False
        return not (any(map(looks_like_number, sample := self._sample(distinct))) or _are_any_dates(sample))

    def _sample(self, distinct: np.ndarray) -> list[str]:
        return [value for value in distinct[:SAMPLED_CELLS] if not self.is_missing(value, NO_NUMBER)]

    def _dates(self, cells: Cells, blank: np.ndarray, known: Notation | None) -> Quantities | None:
        day_first = self.day_first
        if day_first is None:
            day_first = self._day_order(cells, *day_orders(cells.values), known)
        notation = replace(known or notation_of(cells.values[~blank]), day_first=day_first)
        days = np.where(blank, np.nan, to_days(cells.values, notation))
        wrong = np.isnan(days) & ~blank
        if wrong.any() and not known and not are_dates(cells.values[~blank][:SAMPLED_CELLS]):
            return None  # such as 20240231
        odd = wrong & ~_matching(cells, wrong, ERROR_CELL, NO_MEASUREMENT, NO_DATE)
        if odd.sum() > max(1, (1 - MOST) * len(odd)):
            where, value = cells.first(odd)
            advice = _way_out(known) or " Write a date as 2024-01-31, as pandas does with `date_format='iso'`."
            raise UserError(f"{where}: column '{cells.name}' holds dates, but here has {value!r}.{advice}")
        _count_as_missing(cells, wrong)
        if not known and any(map(has_short_year, cells.values[:SAMPLED_CELLS])):
            first, last = np.array([np.nanmin(days), np.nanmax(days)]).astype("datetime64[D]").astype("datetime64[Y]")
            cells.warn(f"has years of two digits, read as {first} to {last}. If that is wrong, write all four")
        return days[cells.codes], notation

    def _day_order(self, cells: Cells, proven: set[bool], doubtful: str | None, known: Notation | None) -> bool | None:
        in_file = self._orders_in_file if doubtful and not proven else set()
        order = _settle(proven, doubtful, known.day_first if known else None, in_file)
        if order is None and doubtful and "." in doubtful[:3] and not proven:
            cells.warn(f"has dates such as {doubtful!r}, which are read day first; `day_first: false` changes that")
            return True
        if order is None and doubtful:
            way_out = "Set `day_first: true` or `day_first: false`, or write it as year-month-day"
            where, _ = cells.first(np.array([value.strip() == doubtful for value in cells.values]))
            raise UnclearDates(
                f"{where}: in column '{cells.name}', {doubtful!r} may start with the day or the month. {way_out}."
            )
        return order if order is not None else max(proven, default=None)

    def _numbers(self, cells: Cells, blank: np.ndarray, known: Notation | None) -> Quantities | None:
        numbers = np.full(len(blank), np.nan)
        numbers[~blank], decimal, doubtful = self._parse(cells.values[~blank], known)
        others = np.isnan(numbers) & ~blank
        numbers[others] = [parse_bound(value, decimal or ".") for value in cells.values[others]]
        bounds = others & ~np.isnan(numbers)
        dashes = _matching(cells, np.isnan(numbers), DASH)
        if self.missing is not None:
            dashes &= ~blank
        wordy = np.isnan(numbers) & ~blank & ~dashes
        voids = _matching(cells, wordy, ERROR_CELL)
        if known or self._expects_numbers(cells, wordy & ~voids, numbers):
            voids |= _matching(cells, wordy, NO_MEASUREMENT)
        if (wordy & ~voids).any() or (not known and np.isnan(numbers).all() and len(numbers) > 1):
            if known:
                where, value = cells.first(wordy & ~voids)
                raise UserError(f"{where}: column '{cells.name}' needs a number, but has {value!r}.")
            self._account_for_words(cells, wordy & ~voids, np.where(bounds, np.nan, numbers))
            return None
        if doubtful:
            way_out = 'Set `decimal` to "." or ","'
            where, _ = cells.first(cells.values == doubtful)
            raise UserError(
                f"{where}: {doubtful!r} in column '{cells.name}' may be a fraction or thousands. {way_out}."
            )
        if bounds.any():
            example = f"{cells.values[bounds][0]!r}, which is read as {numbers[bounds][0]:g}"
            cells.warn(f"has {cells.counts[bounds].sum():,} bound(s) such as {example}")
        _count_as_missing(cells, voids)
        dash_is_zero = self._dashes_are_zeros(cells, dashes, numbers, known)
        numbers[dashes & dash_is_zero] = 0
        return numbers[cells.codes], Notation(decimal, dash_is_zero)

    def _dashes_are_zeros(self, cells: Cells, dashes: np.ndarray, numbers: np.ndarray, known: Notation | None) -> bool:
        """Excel's accounting format writes zero so, with the currency or with padding."""
        if not dashes.any():
            return bool(known and known.dash_is_zero)
        with_currency = any(map(CURRENCY.search, cells.values[dashes]))
        if known:
            return known.dash_is_zero or with_currency or self.missing is not None
        has_no_zero, count = not (numbers == 0).any(), cells.counts[dashes].sum()
        padded = all(value.endswith("  ") for value in cells.values[dashes])
        if with_currency or self.missing is not None or (padded and has_no_zero):
            cells.warn(f"has {count:,} dash(es), read as the accounting format's zero; if not, list it under `missing`")
            return True
        if has_no_zero:
            cells.warn(f"has {count:,} dash(es), which count as missing; if they are zeros, set `missing: []`")
        return False

    def _expects_numbers(self, cells: Cells, wordy: np.ndarray, numbers: np.ndarray) -> bool:
        """Whether the numbers are measurements, or the words too few to be categories."""
        n_words, n_numbers = cells.counts[wordy].sum(), cells.counts[~np.isnan(numbers)].sum()
        are_typos = n_words <= max(1, MAX_TYPOS * n_numbers) and n_numbers > n_words
        return bool(are_typos or len(np.unique(numbers[~np.isnan(numbers)])) > MAX_NUMBERED_LEVELS)

    def _account_for_words(self, cells: Cells, wordy: np.ndarray, numbers: np.ndarray) -> None:
        """Refuse a column of numbers with stray words, and warn of categories that might be taken for numbers."""
        if not wordy.any():
            return
        words, is_number = cells.values[wordy], ~np.isnan(numbers)
        n_words, n_numbers = cells.counts[wordy].sum(), cells.counts[is_number].sum()
        are_codes = (numbers[is_number] % 1 == 0).all() and _mostly_match(CODE, words)
        if n_numbers > n_words and self._expects_numbers(cells, wordy, numbers) and not are_codes:
            where, value = cells.first(wordy)
            raise UserError(
                f"{where}: column '{cells.name}' holds numbers, but here has {value!r} ({n_words:,} such cell(s))."
                f"{_way_out(None)}"
            )
        if n_numbers >= NOTABLE_NUMBERS * n_words:
            others = f"codes such as {words[0][:40]!r}" if are_codes else "words"
            cells.warn(f"mixes {n_numbers:,} numbers with {n_words:,} {others}, so it is categorical")
        else:
            _warn_of_units(cells, words)

    def _parse(self, values: np.ndarray, known: Notation | None) -> tuple[np.ndarray, Decimal | None, str | None]:
        """NaN for what is no number; the decimal mark; and a cell whose value depends on a mark that nothing shows."""
        trained, joined = known.decimal if known else None, "".join(values)
        if "," not in (self.decimal, trained) and self.sheet.layout.delimiter in (",", "") and "_" not in joined:
            with suppress(ValueError):
                plain = values.astype(np.float64)
                is_written = any("." in value and not isinstance(value, TypedNumber) for value in values)
                return np.where(np.isfinite(plain), plain, np.nan), "." if is_written else self._mark_in_file, None
        proven, doubtful = decimal_marks(values)
        decimal = self.decimal or _settle(proven, doubtful, trained, self._marks_in_file)
        if not decimal and not doubtful:
            decimal = max(proven, default=None)
        elif doubtful and not (decimal or "," in doubtful or self._marks_in_file or trained):
            decimal = None if self.sheet.layout.delimiter == ";" else "."
        numbers = np.array([parse_number(value, decimal or ".") for value in values], dtype=np.float64)
        return numbers, decimal, None if decimal else doubtful

    def _sampled_cells(self) -> Iterator[str]:
        columns = (cells for cells in self.sheet.columns.values() if cells.dtype.kind == "O")
        return (cell for cells in columns for cell in set(cells[:SAMPLED_CELLS]))

    @cached_property
    def _marks_in_file(self) -> set[Decimal]:
        parsed = (cells[:SAMPLED_CELLS] for cells in self.sheet.columns.values() if cells.dtype.kind != "O")
        if self.sheet.decimal and any((np.floor(cells) < cells).any() for cells in parsed):
            return {self.sheet.decimal}
        return decimal_marks(self._sampled_cells())[0]

    @property
    def _mark_in_file(self) -> Decimal | None:
        return next(iter(self._marks_in_file)) if len(self._marks_in_file) == 1 else None

    @cached_property
    def _orders_in_file(self) -> set[bool]:
        return day_orders(list(self._sampled_cells()))[0]


def _settle(
    proven: set[NotationChoice], doubtful: str | None, trained: NotationChoice | None, in_file: set[NotationChoice]
) -> NotationChoice | None:
    """One of two conventions: training's unless the column disproves it, or else the column's own, or the file's."""
    if trained is not None and proven <= {trained}:
        return trained
    if trained is not None and doubtful:
        return None  # that cell would then depend on the rows beside it
    evidence = proven if len(proven) == 1 else in_file if doubtful or not proven else set()
    return next(iter(evidence)) if len(evidence) == 1 else None


def _are_any_dates(sample: list[str]) -> bool:
    return are_dates(sample) or _are_compact_dates(sample)


def _are_compact_dates(sample: list[str]) -> bool:
    return len(sample) > FEW and all(COMPACT.fullmatch(value.strip()) for value in sample)


def _matching(cells: Cells, among: np.ndarray, *patterns: re.Pattern[str]) -> np.ndarray:
    found = np.zeros(len(among), dtype=bool)
    found[among] = [any(each.fullmatch(value.strip().lower()) for each in patterns) for value in cells.values[among]]
    return found


def _count_as_missing(cells: Cells, voids: np.ndarray) -> None:
    if voids.any():
        where, value = cells.first(voids)
        cells.warn(f"has {cells.counts[voids].sum():,} cell(s) such as {value!r} ({where}), which count as missing")


def _way_out(known: Notation | None) -> str:
    return "" if known else " Correct it, list it under `missing`, or list the column under `categorical` or `ignore`."


def _warn_of_units(cells: Cells, words: np.ndarray) -> None:
    if _mostly_match(WITH_UNIT, words):
        cells.warn(f"is categorical, as it has values such as {words[0]!r}. Remove the unit to make them numbers")


def _mostly_match(pattern: re.Pattern[str], distinct: np.ndarray) -> bool:
    sample = distinct[:SAMPLED_CELLS]
    return sum(bool(pattern.fullmatch(value)) for value in sample) > max(FEW, MOST * len(sample))
