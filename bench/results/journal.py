"""Each finished cell, stored at once, so that `--resume` loses at most the cells that were running."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

Entry = tuple[dict[str, Any], dict[str, np.ndarray]]  # a row of `runs.csv`, and the cell's arrays


class Journal:
    """Entries are JSON and raw array bytes: opening a folder from someone else runs no code."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def reusable(self, keys: Collection[str]) -> dict[str, Entry]:
        """The stored outcomes among these keys. Failures are never stored, so they run again."""
        found = {}
        for key, row, layout, data in self.database.execute("SELECT * FROM cells"):
            if key in keys:
                arrays, offset = {}, 0
                for name, dtype, shape in json.loads(layout):
                    arrays[name] = np.frombuffer(data, dtype, int(np.prod(shape)), offset).reshape(shape)
                    offset += arrays[name].nbytes
                found[key] = (json.loads(row) | {"reused": True}, arrays)
        return found

    def add(self, key: str, row: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if row["status"] in ("ok", "skipped"):
            layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
            data = b"".join(array.tobytes() for array in arrays.values())
            entry = (key, json.dumps(row), json.dumps(layout), data)
            self.database.execute("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?)", entry)

    def keep_only(self, keys: Collection[str]) -> None:
        stale = [entry for entry in self.database.execute("SELECT key FROM cells") if entry[0] not in keys]
        self.database.execute("BEGIN")
        self.database.executemany("DELETE FROM cells WHERE key = ?", stale)
        self.database.execute("COMMIT")


@contextmanager
def open_journal(folder: Path, fresh: bool) -> Iterator[Journal]:
    """The database's errors, such as a full disk, are raised as `OSError`."""
    path = folder / "cells.sqlite"
    if fresh:
        for file in sorted(folder.glob(f"{path.name}*"), reverse=True):
            file.unlink()
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            # A write-ahead log survives a killed process without waiting for the disk at each cell.
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS cells (key TEXT PRIMARY KEY, row TEXT, layout TEXT, data BLOB)"
            )
            yield Journal(database)
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from error
