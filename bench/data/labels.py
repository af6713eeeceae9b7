"""Labels are text. Classes are sorted by name, or by value if all of them are numbers."""

import math
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import some
from bench.spelling import as_texts, number_in, value_key


def encode_labels(labels: Iterable[Any]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers and the sorted class names."""
    codes, values = pd.factorize(labels if isinstance(labels, np.ndarray) else np.array(list(labels), object))
    names = as_texts(values)
    classes = sorted(set(names))
    try:
        if all(math.isfinite(float(name)) for name in classes):
            classes.sort(key=float)
    except ValueError:
        pass
    position = {name: index for index, name in enumerate(classes)}
    return np.array([position[name] for name in names], dtype=np.int32)[codes], tuple(classes)


def are_strings(labels: Any) -> bool:
    """Whether labels that are already in Python came as text, and not as numbers or booleans."""
    return any(isinstance(label, str | bytes) for label in np.asarray(labels[:1000], dtype=object))


def label_values(classes: Sequence[str]) -> list[Any]:
    """The numbers or booleans that the classes spell, or else their names."""
    if {name.lower() for name in classes} == {"true", "false"} and len(classes) == 2:
        return [name.lower() == "true" for name in classes]
    numbers = [number for name in classes if (number := number_in(name)) is not None]
    if len(set(numbers)) < len(classes):
        return list(classes)
    return list(map(int if all(number == int(number) for number in numbers) else float, numbers))


def unify_spellings(
    values: np.ndarray, counts: np.ndarray, where: str, key: Callable[[str], Any] = value_key
) -> np.ndarray:
    """Of distinct values: `Spam`, `spam` and `spam ` become the commonest of them, with a warning."""
    families = defaultdict(list)
    for index, value in enumerate(values):
        families[key(value)].append(index)
    unified, merged = np.empty(len(values), dtype=object), []
    for family in families.values():
        usual = max(family, key=lambda index: (counts[index], values[index].islower())) if family[1:] else family[0]
        unified[family] = unicodedata.normalize("NFC", " ".join(values[usual].split()))
        if family[1:] and len(spellings := dict.fromkeys(values[[usual, *family]])) > 1 and values[usual].strip():
            merged.append(" = ".join(map(repr, spellings)))
    if merged:
        way_out = "" if key is str.strip else " Set `exact_case: true` to keep them apart."
        warnings.warn(f"{where}: these spellings are read as the first of them: {some(merged)}.{way_out}", stacklevel=2)
    return unified
