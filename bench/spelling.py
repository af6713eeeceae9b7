"""When two spellings are one value."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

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
