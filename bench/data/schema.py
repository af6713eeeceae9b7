"""How a data set was read, which is how `predict` must read new samples."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

ColumnType = Literal["number", "category", "text"]
Decimal = Literal[".", ","]
WHITE = 255
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Layout:
    """Of a table's file. A later file with the same columns is read alike."""

    names: tuple[str, ...] = ()  # of all its columns, used or not
    has_header: bool = True
    delimiter: str = ""  # a space stands for any run of spaces and tabs
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers. None is for what its cells did not show."""

    decimal: Decimal | None = None
    dash_is_zero: bool = False
    is_date: bool = False  # or a time or a duration, as all are read as days
    day_first: bool | None = None
    first_year: int = 1969  # of the hundred that two digits stand for
    clock: Literal["hours", "minutes"] | None = None  # what `42:37` starts with, in a column without dates

    @property
    def has_dates(self) -> bool:
        return self.is_date and not self.clock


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
    layout: Layout = Layout()
    notations: dict[str, Notation] = field(default_factory=dict)
    # Images.
    size: tuple[int, int] = (0, 0)  # width and height
    color: bool = False
    white: int = WHITE  # the brightest level
    depth: int = 16  # the bits that its 16-bit files use
    from_files: bool = False  # so an encoder saw them whole, and not at `size`
    # Numbers.
    width: int = 0
    first_index: int = 1  # of a libsvm file's features
    # Any kind.
    typed_labels: bool = False  # so that classes that spell numbers or booleans are returned as those

    def is_date(self, name: str) -> bool:
        return self.notations.get(name, Notation()).has_dates


def schema_of(frame: pd.DataFrame, notations: dict[str, Notation]) -> Schema:
    """The types and categories of a frame of float, category and str columns."""
    columns: dict[str, ColumnType] = {}
    categories = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name], categories[name] = "category", list(column.cat.categories)
        else:
            columns[name] = "number" if column.dtype.kind == "f" else "text"
    return Schema(columns, categories, notations={name: notations[name] for name in columns if name in notations})
