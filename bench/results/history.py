"""A history: a CSV with a line for each run, data set and model, made to be committed.

Lines stand alone and their order means nothing, so git can merge two histories by keeping the lines of both.
"""

import csv
import io
import re
import shutil
import warnings
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from bench.atomic import replacing
from bench.errors import UserError
from bench.results.csv_files import restore, write_csv
from bench.textfile import read_text

FORMAT_VERSION = 1
NUMBERS = ["score", "low", "high", "n_splits", "accuracy", "balanced_accuracy", "macro_f1", "seconds"]
CAUSES = ["data", "config", "code", "versions", "machine"]
KEYS = ["run", "dataset", "model"]
COLUMNS = ["created", "run", "commit", "dataset", "model", "status", "metric", *NUMBERS, *CAUSES, "format_version"]
MAX_BYTES = 2**27
PATIENCE_SECONDS = 120
CONFLICT_MARK = re.compile(r"([<=>|])\1{6}( |$)")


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
    numbered = enumerate(text.split("\n"), 1)
    try:
        lines = {
            n: next(csv.reader([line])) for n, line in numbered if line.strip(", \t") and not CONFLICT_MARK.match(line)
        }
    except csv.Error as error:
        raise UserError(f"{path}: is not a history of nbknn-bench ({error}). Name another file.") from None
    header = next(iter(lines.values()), COLUMNS)
    if (lost := [name for name in COLUMNS if name not in header]) or len(set(header)) < len(header):
        why = f"its first line lacks the column `{lost[0]}`" if lost else "its first line names a column twice"
        raise UserError(f"{path}: is not a history of nbknn-bench with commas between its columns, as {why}.")
    rows = {number: list(map(restore, cells)) for number, cells in lines.items() if cells != header}
    for number in (number for number, cells in rows.items() if len(cells) != len(header)):
        raise UserError(f"{path}, line {number}: has {len(rows[number])} cells, not {len(header)}. Mend or delete it.")
    table = pd.DataFrame(rows.values(), list(rows), header, dtype="str")
    if (newest := pd.to_numeric(table.format_version, errors="coerce").max()) > FORMAT_VERSION:
        raise UserError(
            f"{path}: has format {newest:g}, but this release reads up to {FORMAT_VERSION}. Upgrade nbknn-bench."
        )
    for name in ("created", "format_version", *NUMBERS):
        if name == "created":
            values = pd.to_datetime(table[name], errors="coerce", utc=True, format="ISO8601")
        else:
            values = pd.to_numeric(table[name], errors="coerce").astype(float).where(lambda each: each.abs() < 1e300)
        for number in table.index[values.isna() & ((table[name] != "") | (name not in NUMBERS))]:
            raise UserError(f"{path}, line {number}: `{name}` cannot be '{table[name][number]}'. Mend or delete it.")
        table[name] = values
    return table
