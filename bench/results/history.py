"""A history: a CSV with a line for each run, data set and model, made to be committed.

Lines stand alone and their order means nothing, so git can merge two histories by keeping the lines of both.
"""

import csv
import io
import re
import shutil
import warnings
from math import inf, nan
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from bench.atomic import replacing
from bench.errors import UserError
from bench.pandas_versions import TEXT
from bench.results.csv_files import restore, write_csv
from bench.results.migrations import newest_version
from bench.textfile import read_text

FORMAT_VERSION = newest_version("history")
NUMBERS = ["score", "low", "high", "n_splits", "accuracy", "balanced_accuracy", "macro_f1", "seconds"]
CAUSES = ["data", "config", "code", "versions", "machine"]
KEYS = ["run", "dataset", "model"]
COLUMNS = ["created", "run", "commit", "dataset", "model", "status", "metric", *NUMBERS, *CAUSES, "format_version"]
MAX_BYTES = 2**27
PATIENCE_SECONDS = 120
NO_ROW = re.compile(r"[,\s]*$|([<=>|])\1{6}( |$)")  # blank, or the mark of a conflict


def check_history(path: Path) -> None:
    """Refuse a path that `append_history` would."""
    if path.exists():
        _parse(path, read_text(path, limit=MAX_BYTES))
    elif not (folder := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise UserError(f"{path}: cannot be made, as {folder} is a file.")


def read_history(path: Path) -> pd.DataFrame:
    """The oldest run first."""
    table = _parse(path, read_text(path, limit=MAX_BYTES))
    return table.drop_duplicates(KEYS).sort_values("created", kind="stable", ignore_index=True)


def append_history(path: Path, rows: pd.DataFrame) -> None:
    """The file is replaced whole under a lock, so a kill leaves it as it was, and a second writer waits its turn."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=PATIENCE_SECONDS), replacing(path) as draft:
            text = read_text(path, limit=MAX_BYTES) if path.exists() else ""
            header = list(_parse(path, text).columns)
            lines = io.StringIO(text := text.rstrip("\n") + "\n" if text.strip() else "")
            lines.seek(len(text))
            write_csv(rows.assign(format_version=FORMAT_VERSION).reindex(columns=header), lines, header=not text)
            has_returns = bool(text) and b"\r\n" in path.read_bytes()
            draft.write_text(lines.getvalue(), encoding="utf-8", newline="\r\n" if has_returns else "\n")
            if path.exists():
                shutil.copymode(path, draft)
            _ask_git_for_union(path)
    except Timeout:
        raise UserError(f"{path}: another run has held it for {PATIENCE_SECONDS} seconds. Try again.") from None


def _ask_git_for_union(path: Path) -> None:
    """Otherwise two branches that each add lines at the end would conflict."""
    attributes = path.with_name(".gitattributes")
    rule = "/" + re.sub(r"[\s\\*?\[\"]", "?", path.name) + " merge=union"
    before = attributes.read_bytes() if attributes.exists() else b""
    if (line := rule.encode(errors="surrogateescape")) not in before.splitlines():
        with attributes.open("ab") as file:
            file.write(b"\n" * (before[-1:] not in b"\n") + line + b"\n")
        warnings.warn(f"added `{rule}` to {attributes}. Commit it too, so that branches merge cleanly.", stacklevel=2)


def _parse(path: Path, text: str) -> pd.DataFrame:
    """A merge may have repeated the header, or left its marks around lines that are all wanted."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if not NO_ROW.match(line)}
    try:
        cells = {number: next(csv.reader([line])) for number, line in lines.items()}
    except csv.Error as error:
        raise UserError(f"{path}: is not a history of nbknn-bench ({error}). Name another file.") from None
    header = next(iter(cells.values()), COLUMNS)
    if (lost := [name for name in COLUMNS if name not in header]) or len(set(header)) < len(header):
        why = f"lacks the column `{lost[0]}`" if lost else "names a column twice"
        advice = "Name another file, or save this one as `run` wrote it, with commas"
        raise UserError(f"{path}: is not a history of nbknn-bench, as its first line {why}. {advice}.")
    rows = {number: list(map(restore, own)) for number, own in cells.items() if own != header}
    for number in [number for number, own in rows.items() if len(own) != len(header)]:
        _skip(path, number, f"it has {len(rows.pop(number))} cells, not {len(header)}")
    return _typed(path, pd.DataFrame(rows.values(), list(rows), header, dtype=TEXT))


def _typed(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if (newest := pd.to_numeric(table.format_version, errors="coerce").max()) > FORMAT_VERSION:
        advice = f"this release reads up to {FORMAT_VERSION}. Upgrade nbknn-bench"
        raise UserError(f"{path}: has format {newest:g}, but {advice}.")
    for name in ("created", "format_version", *NUMBERS):
        if name == "created":
            values = pd.to_datetime(table[name], errors="coerce", utc=True, format="ISO8601")
        else:
            values = pd.to_numeric(table[name], errors="coerce").astype(float).replace([inf, -inf], nan)
        is_damaged = values.isna() & ((table[name] != "") | (name not in NUMBERS))
        for number in table.index[is_damaged]:
            _skip(path, number, f"`{name}` cannot be '{table[name][number]}'")
        table = table.assign(**{name: values})[~is_damaged]
    return table


def _skip(path: Path, number: int, why: str) -> None:
    """The line stays in the file. One bad line should not stop every later run."""
    warnings.warn(f"{path}, line {number}: is left out, as {why}. Mend or delete it.", stacklevel=1)
