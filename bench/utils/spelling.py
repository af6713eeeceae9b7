"""What differs between the versions of pandas: the type of a column of text, and how floats are parsed."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

TEXT = pd.Series([""]).dtype  # `str` from pandas 3 on, and `object` before
# Before pandas 3.1, `read_csv` gets a float's last digit wrong, and cuts a long row that starts a chunk, unless asked.
IS_OLDER = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if IS_OLDER else {}
WHOLE_ROWS: dict[str, Any] = {"low_memory": False} if IS_OLDER else {}


def is_text(column: pd.Series) -> bool:
    """A column of the categorical type is not."""
    return bool(column.dtype == object) or isinstance(column.dtype, pd.StringDtype)


def as_strings(values: Any) -> pd.Series:
    """A missing value stays missing, where pandas 2's `astype` would write `nan`."""
    column = pd.Series(values, copy=False)
    strings = column.astype("str")
    return strings.mask(column.isna(), np.nan) if strings.dtype == object else strings


# JOINED: When two spellings are one value.

# `01` is a code, not a number.
NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,40})(?:\.\d{0,40}|,00?)?|\.\d{1,40})(?:e[+-]?\d\d?)?", re.ASCII)
GREEK_STRESS = str.maketrans("άέήίόύώ", "αεηιουω")  # a word in capitals is written without it


class TypedNumber(str):
    """The text of a number that its format stored as a number. No decimal mark or other notation applies to it."""

    __slots__ = ()


def as_text(value: Any) -> str:
    """A typed value as a person would write it: 3.0 is `3`, and a missing value is empty."""
    if type(value) in (str, TypedNumber):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or value is pd.NA or value is pd.NaT or value != value:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if float(value).is_integer() and value == int(value) else TypedNumber(value)
    return str(value)


def as_texts(values: Any) -> list[str]:
    """The same for an array. A float32 stays one, so that 0.1 does not become 0.10000000149."""
    is_short_float = values.dtype.kind == "f" and values.dtype.itemsize < 8
    return list(map(as_text, np.asarray(values) if is_short_float else values.tolist()))


def fold(text: str) -> str:
    """The form under which spellings that differ in case, spacing or Unicode composition are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def value_key(text: str) -> str:
    """Like `fold`, and `1.0`, as pandas writes a whole number, is `1`. But `01` is not."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", fold(text)).translate(GREEK_STRESS)


def number_in(text: str) -> Decimal | None:
    return Decimal(key.replace(",", ".")) if NUMBER.fullmatch(key := fold(text)) else None


def label_key(text: str) -> str | Decimal:
    """One number is one label, however it is spelt."""
    return fold(text) if (number := number_in(text)) is None else number


def find_class(wanted: Any, classes: Iterable[str]) -> int | None:
    """The position of the class that a user means by this value."""
    names, text = list(classes), as_text(wanted)
    matches = [names.index(text)] if text in names else []
    return next(iter(matches or [code for code, name in enumerate(names) if label_key(name) == label_key(text)]), None)


# JOINED: What a word is in any script, and whether a column holds sentences or the names of categories.

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"  # kana and Han: each character counts as a word
LAST_SPACED_CHARACTER = "\u2e7f"  # the Chinese, Japanese and Korean scripts follow it
PLAIN_WORD = re.compile(r"\w+")
SAMPLED_TEXTS = 2000
MIN_DISTINCT_SHARE = 0.5
ENOUGH_DISTINCT_TEXTS = 50


def words_of(text: str) -> list[str]:
    """In any script. The whole pattern is slow, and ASCII does not need it."""
    return (PLAIN_WORD if text.isascii() else unicode_word()).findall(text)


@cache
def unicode_word() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which would cut Hindi or Thai words at each vowel.
    characters = map(chr, range(0x300, min(sys.maxunicode, 0x1FFFF)))
    marks = "".join(character for character in characters if unicodedata.category(character)[0] == "M")
    return re.compile(f"[{UNSPACED}]|(?:[^\\W{UNSPACED}]|[{marks}])+")


def lowered(document: str) -> str:
    return unicodedata.normalize("NFC", document).lower()


def are_phrases(cells: np.ndarray, least_words: float) -> bool:
    """Whether the cells mostly differ, and average at least this many words."""
    filled = [cell for cell in cells[:SAMPLED_TEXTS] if cell.strip()]
    distinct = set(filled)
    if not distinct or len(distinct) < min(MIN_DISTINCT_SHARE * len(filled), ENOUGH_DISTINCT_TEXTS):
        return False
    return sum(map(_count_words, distinct)) >= least_words * len(distinct)


def _count_words(text: str) -> float:
    """Scripts without spaces have about a word in every two characters."""
    unspaced = 0 if text.isascii() else sum(character > LAST_SPACED_CHARACTER for character in text)
    return max(len(text.split()), unspaced / 2)
