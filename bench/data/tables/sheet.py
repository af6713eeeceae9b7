"""A table's cells, with what is needed to point a person at one of them."""

import re
import warnings
from dataclasses import dataclass, field, replace

import numpy as np

from bench.data.labels import as_text, fold
from bench.errors import UserError, some, suggest

MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000


def check_size(source: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        limits = f"{MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns"
        raise UserError(f"{source}: is past the limit of {limits}. Use a sample, or the `arrays` loader.")


def column_key(name: str) -> str:
    """`Loan Amount`, `loan_amount` and `loan-amount` name one column."""
    return re.sub(r"[\s_-]+", " ", fold(name))


@dataclass(frozen=True)
class Sheet:
    """Columns hold str, or float where the format has numbers of its own."""

    source: str
    columns: dict[str, np.ndarray]
    lines: np.ndarray  # where each row is in its file
    delimiter: str = ""
    declared: frozenset[str] = frozenset()  # columns that the format itself calls categorical
    unit: str = "line"
    later: dict[int, str] = field(default_factory=dict)  # the first row of an appended file, and its name

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        source = next((name for first, name in self.later.items() if row >= first), self.source)
        return f"{source}, {self.unit} {self.lines[row]}"

    def lookup(self, name: str) -> str | None:
        if name in self.columns:
            return name
        return next((own for own in self.columns if column_key(own) == column_key(name)), None)

    def find(self, name: str, key: str) -> str:
        """The column that a config key names."""
        if (found := self.lookup(name)) is None:
            raise UserError(f"{self.source}: has no column '{name}' for {key}. {suggest(name, self.columns)}")
        return found

    def text(self, name: str) -> np.ndarray:
        cells = self.columns[name]
        return cells if cells.dtype == object else np.array(list(map(as_text, cells.tolist())), dtype=object)

    def take(self, rows: np.ndarray) -> "Sheet":
        later = {int(np.searchsorted(rows, first)): name for first, name in self.later.items()}
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows], later=later)

    def followed_by(self, test: "Sheet") -> "Sheet":
        """This table with a test file's rows below it; columns are matched by name."""
        matched = {name: test.find(name, f"the columns of {self.source}") for name in self.columns}
        if extra := [name for name in test.columns if name not in matched.values()]:
            warnings.warn(f"{test.source}: columns not in {self.source} are unused: {some(extra)}.", stacklevel=2)
        columns = {}
        for name, other in matched.items():
            alike = self.columns[name].dtype == test.columns[other].dtype
            parts = [self.columns[name], test.columns[other]] if alike else [self.text(name), test.text(other)]
            columns[name] = np.concatenate(parts)
        lines = np.concatenate([self.lines, test.lines])
        return replace(self, columns=columns, lines=lines, later={len(self): test.source})
