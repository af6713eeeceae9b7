"""Labels are text. Classes are sorted by name, or by value if all of them are numbers."""

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import some


def encode_labels(labels: Iterable[Any]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers and the sorted class names."""
    codes, values = pd.factorize(labels if isinstance(labels, np.ndarray) else np.array(list(labels), object))
    names = [as_text(value) for value in values.tolist()]
    classes = sorted(set(names))
    try:
        if all(math.isfinite(float(name)) for name in classes):
            classes.sort(key=float)
    except ValueError:
        pass
    position = {name: index for index, name in enumerate(classes)}
    return np.array([position[name] for name in names], dtype=np.int32)[codes], tuple(classes)


def as_text(value: Any) -> str:
    """A typed value as a person would write it: 3.0 is `3`, and a missing value is empty."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or value is pd.NA or value is pd.NaT or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def fold(text: str) -> str:
    """The form under which spellings that differ in case, spacing or Unicode composition are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def value_key(text: str) -> str:
    """Like `fold`, and `1.0`, as pandas writes a whole number, is `1`. But `01` is not."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", fold(text))


def unify_spellings(cells: np.ndarray, where: str, exact_case: bool) -> np.ndarray:
    """`Spam`, `spam` and `spam ` become the commonest of them, with a warning."""
    codes, values = pd.factorize(cells)
    counts, families = np.bincount(codes), defaultdict(list)
    for index, value in enumerate(values):
        families[value.strip() if exact_case else value_key(value)].append(index)
    unified, merged = np.empty(len(values), dtype=object), []
    for family in families.values():
        usual = max(family, key=lambda index: (counts[index], values[index].islower()))
        unified[family] = unicodedata.normalize("NFC", " ".join(values[usual].split()))
        if len(family) > 1 and values[usual].strip():
            merged.append(" = ".join(repr(values[index]) for index in family))
    if merged:
        way_out = "" if exact_case else " Set `exact_case: true` to keep them apart."
        warnings.warn(f"{where}: spellings read as one value: {some(merged)}.{way_out}", stacklevel=2)
    return unified[codes]
