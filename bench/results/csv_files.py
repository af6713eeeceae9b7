"""CSV that a spreadsheet opens as text, and that reads back to the same values."""

import csv
import io
import re
import sys
from pathlib import Path
from typing import IO, Any

import pandas as pd

from bench.pandas_versions import EXACT_FLOATS, TEXT

TEXT_COLUMNS = {"dataset", "model", "status", "message", "engine", "host", "cpu", "tuned", "split", "sample"}
TEXT_COLUMNS |= {"true", "predicted", "label", "kind", "text", "image", "candidate", "params", "recipe"}
TEXT_COLUMNS |= {"feature", "cause", "columns", "metric"}
# A spreadsheet runs a cell that starts like a formula, unless it is just a signed number.
FORMULA = re.compile(r"'*(?![+-]\d+(?:\.\d+)?\Z)[=+\-@\t\r]")
# Of those, only some can do anything: a sign or an @ must lead on to a call, a link or a sum.
RUNNABLE = re.compile(r"\s*(?:=.|[-+@].*[(|!\[]|[-+][\d.]+ *[+*/^] *\d)", re.DOTALL)


def defuse(value: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show the text."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def restore(value: Any) -> Any:
    return value[1:] if isinstance(value, str) and value[:1] == "'" and FORMULA.match(value, 1) else value


def _convert_text(table: pd.DataFrame, convert: Any) -> pd.DataFrame:
    table = table.rename(columns=convert)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O" and any(convert(value) != value for value in column.dropna().unique()):
            table.isetitem(position, column.map(convert, na_action="ignore"))
    return table


def write_csv(table: pd.DataFrame, target: Path | IO[str], header: bool = True) -> None:
    _write(_convert_text(table, defuse), target, header)


def _write(table: pd.DataFrame, target: Path | IO[str], header: bool) -> None:
    """The writer would leave a bare carriage return unquoted, and readers take one for the end of a row."""
    texts = [table.columns, *(column.dropna().unique() for _, column in table.items() if column.dtype.kind == "O")]
    has_returns = any("\r" in value for values in texts for value in values if isinstance(value, str))
    quoting = csv.QUOTE_NONNUMERIC if has_returns else csv.QUOTE_MINIMAL
    table.to_csv(target, index=False, header=header, lineterminator="\n", quoting=quoting)


def write_confusions(matrices: dict[str, Any], classes: list[str], target: Path) -> None:
    """Each model's sparse counts in full, a line at a time: thousands of classes make millions of zeros."""
    has_returns = "\r" in "".join([*matrices, *classes])

    def written(*cells: str) -> str:
        line = io.StringIO()
        writer = csv.writer(line, quoting=csv.QUOTE_ALL if has_returns else csv.QUOTE_MINIMAL, lineterminator="\n")
        writer.writerow(map(defuse, cells))
        return line.getvalue()[:-1]

    with target.open("w", encoding="utf-8", newline="") as file:
        file.write(written("model", "true", *classes) + "\n")
        for model, matrix in matrices.items():
            for name, start, stop in zip(classes, matrix.indptr, matrix.indptr[1:], strict=False):
                counts = ["0"] * len(classes)
                for column, count in zip(matrix.indices[start:stop], matrix.data[start:stop], strict=True):
                    counts[column] = str(count)
                file.write(f"{written(model, name)},{','.join(counts)}\n")


def print_csv(table: pd.DataFrame, header: bool = True) -> int:
    """Print cells as they are, so that they can be joined, but guard a runnable one. Returns how many were guarded.

    Into a file or a pipe it goes as UTF-8, whatever the system's own encoding.
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    guarded = _convert_text(table, lambda cell: f"'{cell}" if isinstance(cell, str) and RUNNABLE.match(cell) else cell)
    _write(guarded, sys.stdout, header)
    changed = (guarded.to_numpy() != table.to_numpy()) & table.notna().to_numpy()
    return int(changed.sum() + header * (guarded.columns != table.columns).sum())


def read_csv(path: Path) -> pd.DataFrame:
    """Names such as `NA` and `01` stay text."""
    names = pd.read_csv(path, nrows=0).columns
    text = [name for name in names if name in TEXT_COLUMNS]
    blanks = {name: [""] for name in names if name not in text}
    table = pd.read_csv(path, dtype=dict.fromkeys(text, TEXT), keep_default_na=False, na_values=blanks, **EXACT_FLOATS)
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError("its rows are longer than its header")
    return _convert_text(table, restore)
