"""Parse numbers, dates and durations as people and spreadsheets write them.

A date becomes days since 1970, and a time or a duration a number of days. pandas parses the dates; the rules here
settle for a whole column what it would guess cell by cell: day or month, and the century.
"""

import math
import re
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from bench.data.dataset import SECONDS_A_DAY, Decimal, Notation
from bench.errors import UserError
from bench.utils.spelling import TypedNumber

MISSING = frozenset({"", "?", "nan", "na", "n/a", "#n/a", "null", "<na>"})
BLANKS = sorted({spell(word) for word in MISSING for spell in (str.lower, str.upper)} | {"NaN"})  # as they are spelt
# In a column of numbers these can mean nothing else; among categories they may be real values.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "n.a.", "nil", "missing", "\\n"}
# A spreadsheet's errors in any language, and infinity.
ERROR_CELL = re.compile(
    r"#(?:[^\W\d][\w/¡¿ ]{1,16}[!?]|[¡¿][\w/ ]{1,16}[!?]|n/?[avdb]|#+)|err:\d+|[+-]?(?:inf|infinity|∞|nan|1\.#\w+)"
)
# Among measurements, these say that there is none. Among a few numbers they may be categories.
NO_MEASUREMENT = re.compile(
    r"[\W_]{1,4}|unk(?:nown)?|undefined|n[./]?[dr]\.?|n\.? ?a\.?|tb[ad]|nat|error|blank"
    r"|(?:no|not) (?:data|value|available|applicable|known|recorded|measured)"
)
DASH = re.compile(r"\s*(?:[$€£¥₹]\s*)?[-–—]\s*(?:[$€£¥₹]\s*)?")
PLAIN_SIGNS = str.maketrans("−－．，％￥", "--.,%¥")
MAX_NUMBER_LENGTH = 60
DIGIT = re.compile(r"\d")
BOUND = re.compile(
    r"(?:(?P<below><|under|below|less than)|(?P<above>>|over|above|more than)|<=|>=|≤|≥|up to|at least)? *"
    r"(?P<number>[^<>=≤≥]+?) *(?:\+|(?:or|and) (?:more|less|over|under|above|below))?",
    re.IGNORECASE,
)
CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
NUMBER = r"[+-]?(?:(?:[1-9]\d{0,2}(?:GROUP\d{2,3})*GROUP\d{3}|\d+)(?:POINT\d*)?|POINT\d+)(?:[eE][+-]?\d+)?"
NUMBER_PATTERNS = {  # by decimal mark
    ".": re.compile(NUMBER.replace("POINT", r"\.").replace("GROUP", ",")),
    ",": re.compile(NUMBER.replace("POINT", ",").replace("GROUP", r"\.")),
}

MONTH = r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
END = r"(?=$|(?:[T ]|, | at ) *\d\d?:\d\d)"  # the end, or a time
YEAR_LAST = re.compile(rf"(?P<a>\d\d?)([-/]|\. ?)(?P<b>\d\d?)\2(?P<year>[12]\d{{3}}|\d\d){END}")
NAMED_MONTH = re.compile(
    rf"(?:[a-z]+\.?,? )?(?:{DAY}(?:[-/ ]| of )?{MONTH}|{MONTH}[-/ ]+{DAY}(?=\W))"
    rf"[-/ ,]*(?P<year>[12]\d{{3}}|\d\d){END}",
    re.IGNORECASE,
)
UNAMBIGUOUS = re.compile(
    rf"[12]\d{{3}}[-/. 年](?:\d\d?|{MONTH})[-/. 月]\d\d?日?{END}|(?:{MONTH}|0[1-9]|1[0-2])[-/ ](?:19|20)\d\d$"
    rf"|\d{{4}}-\d\d-\d\d{END}|(?:19|20)\d\d-\d\d$|(?:[a-z]+ )?{MONTH} +\d\d? \d\d?:\d\d.* \d{{4}}$",
    re.IGNORECASE,
)
COMPACT = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d")  # on its own, it is also a number
CLOCK = re.compile(r"(-)?(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?(?: ?([apAP])\.?[mM]\.?)?")
WITH_UNITS = re.compile(
    r"(?:\d+(?:\.\d+)? ?(?:d|days?|h|hr|hours?|m|min|minutes?|s|sec|seconds?)\b ?|\d+[dhm](?=\d))+|PT\d[\d.HMS]+"
)
ZONE_NAME = re.compile(r" ?(?:UTC|GMT)(?=[+-])| [A-Z]{3,4}(?= \d{4}$)")
MAX_DATE_LENGTH = 60
LAST_YEAR = 2049  # that two digits stand for, unless the column runs on past it
MAJORITY = 0.8  # of a column's values, enough to decide its type


class UnclearDates(UserError):
    """Day and month cannot be told apart."""


def is_missing_number(cell: str) -> bool:
    """Tell whether a cell, in a column of numbers, stands for a missing value."""
    cell = cell.strip().lower()
    return cell in NO_NUMBER or bool(ERROR_CELL.fullmatch(cell) or DASH.fullmatch(cell))


def parse_number(cell: str, decimal: Decimal) -> float | None:
    """Parse a number, which may have grouped digits, a currency, a percent sign or an accountant's minus; else None."""
    if isinstance(cell, TypedNumber):
        value = float(cell)
        return value if math.isfinite(value) else None
    text, factor = cell.strip(), 1.0
    if len(text) > MAX_NUMBER_LENGTH or not DIGIT.search(text):
        return None
    if not NUMBER_PATTERNS[decimal].fullmatch(text):
        text = SPACING.sub("", CURRENCY.sub("", text.translate(PLAIN_SIGNS).lstrip("'"))).strip()
        if text.endswith("%"):
            text, factor = text[:-1].strip(), 100.0
        if text[:1] + text[-1:] == "()" or text[-1:] == "-":
            text = "-" + text.strip("()-")
        text = re.sub(r"^([+-])\s+", r"\1", text).strip()
        if not NUMBER_PATTERNS[decimal].fullmatch(text):
            return None
    value = float(text.replace("," if decimal == "." else ".", "").replace(",", ".")) / factor
    return value if math.isfinite(value) else None


def parse_bound(cell: str, decimal: Decimal) -> float | None:
    """Parse a number or a bound. `3+` is 3; `<5` and `>5` lie half a last digit from 5, which keeps them in order."""
    bound = BOUND.fullmatch(cell.strip()) if len(cell) <= MAX_NUMBER_LENGTH and DIGIT.search(cell) else None
    if not bound or (number := parse_number(bound["number"], decimal)) is None:
        return None
    n_decimals = sum(map(str.isdigit, bound["number"].partition(decimal)[2]))
    if bound["number"].endswith("%"):
        n_decimals += 2
    half_step = 0.5 / 10**n_decimals
    if bound["below"]:
        return number - half_step
    return number + half_step if bound["above"] else number


def looks_like_number(cell: str) -> bool:
    """Tell whether a cell is a number with either decimal mark."""
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def decimal_marks(cells: Iterable[str]) -> tuple[set[Decimal], str | None]:
    """Find the marks that some cell proves to be the decimal one, and a cell such as 1,234 that fits both."""
    proven: set[Decimal] = set()
    ambiguous = None
    for cell in cells:
        if ("." not in cell and "," not in cell) or isinstance(cell, TypedNumber):
            continue
        with_point, with_comma = parse_bound(cell, "."), parse_bound(cell, ",")
        if with_point is not None and with_comma is not None:
            ambiguous = ambiguous or cell
        elif with_point is not None or with_comma is not None:
            proven.add("," if with_point is None else ".")
    return proven, ambiguous


def _is_date(value: str) -> bool:
    return len(value) < MAX_DATE_LENGTH and any(form.match(value) for form in (UNAMBIGUOUS, YEAR_LAST, NAMED_MONTH))


def _is_time(value: str) -> bool:
    return len(value) < MAX_DATE_LENGTH and bool(CLOCK.fullmatch(value) or WITH_UNITS.fullmatch(value))


def looks_like_date(value: str) -> bool:
    """Tell whether a value has the form of a date, a time or a duration."""
    return _is_date(value.strip()) or _is_time(value.strip())


def has_short_year(value: str) -> bool:
    """Tell whether a value is a date whose year has two digits."""
    match = YEAR_LAST.match(value.strip()) or NAMED_MONTH.match(value.strip())
    return bool(match and len(match["year"]) == 2)


def are_dates(values: Collection[str]) -> bool:
    """Tell whether most values parse as dates, in some order of day and month. Version numbers and seasons do not."""
    dates = [text for text in values if looks_like_date(text) and not re.fullmatch(r"\d\.\d\d?\.\d\d", text.strip())]
    enough = MAJORITY * len(values)
    if len(dates) <= enough:
        return False
    days = [to_days(dates, Notation(day_first=order)) for order in (True, False)]
    return bool(np.isfinite(np.fmax(*days)).sum() > enough)


def day_orders(values: Collection[str]) -> tuple[set[bool], str | None]:
    """Find the settings of `day_first` that some value proves, and a value that fits both orders."""
    proven: set[bool] = set()
    ambiguous = None
    for match in filter(None, (YEAR_LAST.match(value.strip()) for value in values)):
        first, second = int(match["a"]), int(match["b"])
        if (first > 12) != (second > 12):
            proven.add(first > 12)
        elif first != second and first <= 12:
            ambiguous = ambiguous or match.string
    return proven, ambiguous


def notation_of(values: Collection[str]) -> Notation:
    """Infer a column's century, or whether its `42:37` is in hours or in minutes."""
    values = [value.strip() for value in values]
    if not any(_is_date(value) or COMPACT.fullmatch(value) for value in values):
        clocks = list(filter(None, map(CLOCK.fullmatch, values)))
        long = [clock for clock in clocks if int(clock[3]) > 24 or (clock[6] and not clock[5])]
        return Notation(is_date=True, clock="minutes" if long and not any(clock[5] for clock in long) else "hours")
    matches = filter(None, (YEAR_LAST.match(value) or NAMED_MONTH.match(value) for value in values))
    if not (years := sorted({int(match["year"]) for match in matches if len(match["year"]) == 2})):
        return Notation(is_date=True)
    # The years run on from the widest gap among them, so that they are as close together as they can be.
    gaps = np.diff(years, append=years[0] + 100)
    latest = LAST_YEAR - (LAST_YEAR - years[gaps.argmax()]) % 100
    return Notation(is_date=True, first_year=latest + (int(gaps.max()) + 1) // 2 - 100)


def to_days(values: Collection[str], notation: Notation) -> np.ndarray:
    """Convert dates, times and durations to days, and anything else to NaN. A time with a zone is taken in UTC."""
    values = [value.strip() for value in values]
    normalised = pd.Series([_normalised_date(value, notation) for value in values], dtype=object)
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(normalised, utc=True, errors="coerce")  # quickly, those written like the first
        moments = parsed.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
        for index in np.flatnonzero(np.isnat(moments) & normalised.notna()):
            with suppress(ValueError, OverflowError):
                moments[index] = pd.Timestamp(normalised[index]).asm8
    days = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    for index in np.flatnonzero(normalised.isna()):
        days[index] = _seconds(values[index], notation.clock == "minutes") / SECONDS_A_DAY
    return days


def _normalised_date(value: str, notation: Notation) -> str | None:
    """Rewrite a date with all four digits of its year, and with the year first unless the month has a name."""
    if not (_is_date(value) or COMPACT.fullmatch(value)):
        return None
    if match := YEAR_LAST.match(value) or NAMED_MONTH.match(value):
        year = int(match["year"])
        year = year if year >= 100 else notation.first_year + (year - notation.first_year) % 100
        date = f"{value[: match.start('year')]} {year}".replace("- ", "-").replace("/ ", "/")
        if match.re is YEAR_LAST:
            day, month = match.group("a", "b") if notation.day_first else match.group("b", "a")
            date = f"{year}-{month}-{day}"
        value = date + value[match.end() :]
    value = ZONE_NAME.sub("", value).replace("年", "-").replace("月", "-").replace("日", "")
    month = re.match(r"\d{4}[-/. ](\d\d?)\b", value)
    return None if month and int(month[1]) > 12 else value  # pandas would take it for the day


def _seconds(value: str, in_minutes: bool) -> float:
    """Convert a time or a duration to seconds, and anything else to NaN."""
    if not _is_time(value):
        return np.nan
    if not (clock := CLOCK.fullmatch(value)):
        return pd.to_timedelta(value, errors="coerce").total_seconds()
    sign, days, *parts, fraction, am_or_pm = clock.groups("")
    hours, minutes, seconds = (int(part or 0) for part in parts)
    if am_or_pm:
        hours = hours % 12 + (12 if am_or_pm in "pP" else 0)
    elif in_minutes and not parts[2]:
        hours, minutes, seconds = 0, hours, minutes
    total = SECONDS_A_DAY * int(days or 0) + 3600 * hours + 60 * minutes + seconds + float(f"0.{fraction[1:]}")
    return -total if sign else total
