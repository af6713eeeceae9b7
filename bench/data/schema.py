"""How a data set was read, which is how `predict` must read new samples."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

ColumnType = Literal["number", "category", "text"]
Decimal = Literal[".", ","]
WHITE = 255


@dataclass(frozen=True)
class Schema:
    """Each kind of data fills in its own part."""

    # Tables, and text that came from one.
    columns: dict[str, ColumnType] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    label: tuple[str, ...] = ()
    decimal: Decimal | None = None
    missing: tuple[str, ...] | None = None  # None stands for the usual spellings
    new_is_missing: bool = False  # a category that training lacked; the first saved models read it so
    # Images.
    size: tuple[int, int] = (0, 0)  # width and height
    color: bool = False
    white: int = WHITE  # the brightest level
    # Numbers.
    width: int = 0


def schema_of(frame: pd.DataFrame) -> Schema:
    """The types and categories of a frame of float, category and str columns."""
    columns: dict[str, ColumnType] = {}
    categories = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name], categories[name] = "category", list(column.cat.categories)
        else:
            columns[name] = "number" if column.dtype.kind == "f" else "text"
    return Schema(columns, categories)
