"""An entry of `datasets`, with what was decided on the way to it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.data.tables.options import TableOptions


@dataclass(frozen=True)
class Columns:
    """The columns that the user named, and any second file or DataFrame to test on."""

    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    test: Any = None
    time: str | None = None
    keep: tuple[str, ...] = ()
    options: TableOptions = field(default=TableOptions(Path()))  # how to read them

    @property
    def names(self) -> list[str]:
        named = [*self.label, *self.ignore, *self.keep, *self.options.named_columns]
        return [*named, *filter(None, [self.group, self.time])]

    @property
    def flags(self) -> list[str]:
        given = {"label": self.label, "ignore": self.ignore, "group": self.group, "test": self.test is not None}
        return [f"--{name}" for name, value in (given | {"time": self.time, "keep": self.keep}).items() if value]


@dataclass
class Entry:
    keys: dict[str, Any]
    decisions: list[str] = field(default_factory=list)  # sentences, as nothing is guessed in silence
    time: str | None = None  # the column that the split goes by
    duplicates: str | None = None  # the split's key of that name, where a decision needs it
