"""Store each cell as soon as it finishes, so that `--resume` loses at most the cells that were running."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bench.console import warn

JournalEntry = tuple[dict[str, Any], dict[str, np.ndarray]]  # a row of `runs.csv`, and the cell's arrays


class Journal:
    """The finished cells, in SQLite. Entries are JSON and raw array bytes, so someone else's folder runs no code."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def reusable(self, keys: Collection[str]) -> dict[str, JournalEntry]:
        """Load the stored outcomes that have these keys. Failures are never stored, so they run again."""
        outcomes = {}
        n_damaged = 0
        for key, entry, checksum in self.database.execute("SELECT * FROM outcomes"):
            if checksum != _checksum(key, entry):
                n_damaged += 1
            elif key.decode() in keys:
                text, _, data = entry.partition(b"\n")
                row, layout = json.loads(text)
                arrays, offset = {}, 0
                for name, dtype, shape in layout:
                    arrays[name] = np.frombuffer(data, dtype, int(np.prod(shape)), offset).reshape(shape)
                    offset += arrays[name].nbytes
                outcomes[key.decode()] = (row | {"reused": True}, arrays)
        if n_damaged:
            warn(f"{n_damaged:,} stored cell(s) are damaged, and run again.")
        return outcomes

    def add(self, key: str, row: Mapping[str, object], arrays: dict[str, np.ndarray]) -> None:
        """Store a cell's outcome, unless it failed: a line of JSON, and then the bytes of its arrays."""
        if row["status"] in ("ok", "skipped"):
            layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
            text = json.dumps([row, layout]).encode()
            entry = b"".join([text, b"\n", *(array.tobytes() for array in arrays.values())])
            values = (key.encode(), entry, _checksum(key.encode(), entry))
            self.database.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", values)

    def keep_only(self, keys: Collection[str]) -> None:
        """Delete the outcomes of all other cells."""
        wanted = {key.encode() for key in keys}
        stale = [entry for entry in self.database.execute("SELECT key FROM outcomes") if entry[0] not in wanted]
        self.database.execute("BEGIN")
        self.database.executemany("DELETE FROM outcomes WHERE key = ?", stale)
        self.database.execute("COMMIT")


def _checksum(key: object, entry: object) -> bytes:
    return xxhash.xxh3_128_digest(key + entry) if isinstance(key, bytes) and isinstance(entry, bytes) else b"damaged"


@contextmanager
def open_journal(folder: Path, fresh: bool) -> Iterator[Journal]:
    """Open the journal, empty if `fresh` or damaged. SQLite's other errors, such as a full disk, become `OSError`."""
    path = folder / "cells.sqlite"
    if not fresh and not _is_sound(path):
        warn(f"{path} is damaged, so every cell runs again.")
        fresh = True
    if fresh:
        for file in sorted(folder.glob(f"{path.name}*"), reverse=True):
            file.unlink()
    try:
        with closing(_connect(path)) as database:
            yield Journal(database)
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from error


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.text_factory = bytes
    try:
        # A write-ahead log survives a killed process without waiting for the disk at each cell.
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, entry BLOB, checksum BLOB)"
        )
    except BaseException:
        database.close()
        raise
    return database


def _is_sound(path: Path) -> bool:
    try:
        with closing(_connect(path)) as database:
            database.execute("SELECT key, entry, checksum FROM outcomes LIMIT 1")
            database.execute("DELETE FROM outcomes WHERE key IS NULL")  # a write, which a damaged header may forbid
            return database.execute("PRAGMA integrity_check").fetchall() == [(b"ok",)]
    except (sqlite3.Error, ValueError, MemoryError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")):
            raise OSError(f"{path}: {error}") from error
        return False
