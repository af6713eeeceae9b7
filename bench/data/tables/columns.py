"""Give each column a type: number, category or text."""

import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bench.data.labels import unify_spellings
from bench.data.schema import ColumnType, Notation
from bench.data.tables.numbers import MISSING
from bench.data.tables.quantities import QuantityReader
from bench.data.tables.sheet import Cells
from bench.errors import some
from bench.pandas_versions import TEXT
from bench.spelling import value_key
from bench.words import SAMPLED_TEXTS, are_phrases

LEAST_WORDS = 3  # on average, in free text
DIGITS = re.compile(r"[\d.,\s]+")
PADDED = re.compile(r"\s*0\d+\s*", re.ASCII)
MIN_OF_ONE_LENGTH = 0.8  # of the codes, as a spreadsheet may have taken the zeros off some
LARGEST_EXACT = 2**53  # whole number in a float


@dataclass
class ColumnReader(QuantityReader):
    """`notations` gains an entry for each column of numbers that is read."""

    exact_case: bool | None = None
    notations: dict[str, Notation] = field(default_factory=dict)

    def read(self, name: str, wanted: ColumnType | None = None, known: Notation | None = None) -> pd.Series:
        """The column as float, category or str; its type is worked out unless one is `wanted`."""
        wanted = wanted or ("category" if name in self.sheet.declared else None)
        if wanted == "text" or (wanted is None and self._is_long_prose(name)):
            return self._texts(name)
        known = (known or Notation()) if wanted == "number" else None
        may_be_numbers = wanted in (None, "number")
        found = self.of_typed(name, known) if may_be_numbers and self.sheet.has_numbers(name) else None
        if not found:
            cells = self.sheet.cells(name)
            found = self.of_text(cells, known) if may_be_numbers else None
            if found and wanted is None and (_are_too_long(cells, found[0]) or _are_padded(cells, found[0])):
                return self._categories(cells)
        if found:
            numbers, self.notations[name] = found
            return pd.Series(numbers, copy=False)
        if wanted is None and are_phrases(cells.values[cells.codes[:SAMPLED_TEXTS]], LEAST_WORDS):
            return self._texts(name)
        return self._categories(cells)

    def _texts(self, name: str) -> pd.Series:
        return pd.Series(
            self.sheet.text(name) if self.sheet.has_numbers(name) else self.sheet.columns[name], dtype=TEXT
        )

    def _is_long_prose(self, name: str) -> bool:
        """The first rows can tell, which spares comparing all the texts."""
        if self.sheet.has_numbers(name):
            return False
        first = np.asarray(self.sheet.columns[name][:SAMPLED_TEXTS], dtype=object)
        return self.are_many_words(pd.unique(first)) and are_phrases(first, LEAST_WORDS)

    def _categories(self, cells: Cells) -> pd.Series:
        source, declared = self.sheet.source, cells.name in self.sheet.declared
        blank = np.array([self.is_missing(value, () if declared else MISSING) for value in cells.values], dtype=bool)
        words = [value for value in cells.values[blank] if value.strip().upper() in ("NA", "NULL")]
        if self.missing is None and words:
            message = f"{some(words)} in column '{cells.name}' counts as missing; set `missing` if it is a value"
            warnings.warn(f"{source}: {message}.", stacklevel=2)
        key = str.strip if self.exact_case or declared else value_key
        names = unify_spellings(
            np.where(blank, "", cells.values), cells.counts, f"{source}, column '{cells.name}'", key
        )
        distinct = pd.Series(names, dtype=TEXT).mask(names == "").astype("category")
        codes = distinct.cat.codes.to_numpy().take(cells.codes)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=distinct.dtype, validate=False))


def _are_too_long(cells: Cells, numbers: np.ndarray) -> bool:
    """Whether these are codes with so many digits that different ones would be read as one number."""
    is_long = np.abs(numbers) >= LARGEST_EXACT
    written = {value.strip() for value in cells.values[np.unique(cells.codes[is_long])]}
    return all(map(DIGITS.fullmatch, written)) and len(written) > len(np.unique(numbers[is_long]))


def _are_padded(cells: Cells, numbers: np.ndarray) -> bool:
    """Whether these are codes with zeros in front, such as postcodes. A lone `07` may be a slip."""
    padded = [value.strip() for value in cells.values if value[:1] in "0 " and PADDED.fullmatch(value)]
    if not padded or (len(padded) == 1 and len(padded[0]) == 2):
        return False
    written = [value.strip() for value in cells.values[np.unique(cells.codes[~np.isnan(numbers)])]]
    lengths = set(map(len, padded))
    if not all(map(str.isdigit, written)) or np.mean([len(value) in lengths for value in written]) < MIN_OF_ONE_LENGTH:
        return False
    cells.warn(f"has codes such as {padded[0]!r}, so it is categorical; if they are amounts, list it under `numeric`")
    return True
