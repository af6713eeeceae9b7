"""Give each column a type: number, category or text."""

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
from bench.spelling import value_key
from bench.words import are_phrases

LEAST_WORDS = 3  # on average, in free text


@dataclass
class ColumnReader(QuantityReader):
    """`notations` gains an entry for each column of numbers that is read."""

    exact_case: bool | None = None
    notations: dict[str, Notation] = field(default_factory=dict)

    def read(self, name: str, wanted: ColumnType | None = None, known: Notation | None = None) -> pd.Series:
        """The column as float, category or str; its type is worked out unless one is `wanted`."""
        wanted = wanted or ("category" if name in self.sheet.declared else None)
        known = (known or Notation()) if wanted == "number" else None
        may_be_numbers, column = wanted in (None, "number"), self.sheet.columns[name]
        found = self.of_typed(name, known) if may_be_numbers and column.dtype != object else None
        if not found:
            cells = self.sheet.cells(name)
            found = self.of_text(cells, known) if may_be_numbers else None
        if found:
            numbers, self.notations[name] = found
            return pd.Series(numbers, copy=False)
        texts = self.sheet.text(name)
        if wanted == "text" or (wanted is None and are_phrases(texts, LEAST_WORDS)):
            return pd.Series(texts, dtype="str")
        return self._categories(cells)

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
        distinct = pd.Series(names, dtype="str").mask(names == "").astype("category")
        return pd.Series(pd.Categorical.from_codes(distinct.cat.codes.to_numpy()[cells.codes], dtype=distinct.dtype))
