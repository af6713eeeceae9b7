"""A run's raw tables, in memory and on disk."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import xxhash

from bench.errors import UserError
from bench.results.columns import COLUMNS, COUNTS, all_columns
from bench.results.csv_files import read_csv, write_csv
from bench.results.folder import checksum_of, locate, read_manifest
from bench.results.migrations import migrations_from, newest_version, with_defaults
from bench.results.soundness import fault_in

RAW_TABLES = tuple(COLUMNS)
LONGEST_STEM = 50


@dataclass(frozen=True, repr=False, eq=False)
class StoredRun:
    """A run's manifest, and its raw tables as DataFrames named like their files."""

    manifest: dict[str, Any]
    runs: pd.DataFrame
    predictions: pd.DataFrame
    distributions: pd.DataFrame
    duplicates: pd.DataFrame
    mistakes: pd.DataFrame
    candidates: pd.DataFrame
    disputes: pd.DataFrame
    projection: pd.DataFrame
    reliance: pd.DataFrame
    diagnosis: pd.DataFrame

    @classmethod
    def of(cls, manifest: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Self:
        """A new run in today's format. A table that is not given is empty."""
        whole = {name: _with_all_columns(name, tables.get(name, pd.DataFrame())) for name in RAW_TABLES}
        whole["runs"] = whole["runs"].astype(dict.fromkeys(COUNTS, "Int64"))
        return cls({"format_version": newest_version("results")} | manifest, **whole)

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest, tables = with_defaults(read_manifest(folder), "results"), {}
        migrations = migrations_from("results", manifest["format_version"])
        later = {name for migration in migrations for name in (*migration.tables, *migration.columns)}
        for name in RAW_TABLES:
            if name in later and f"{name}.csv" not in manifest.get("files", ()):
                tables[name] = _with_all_columns(name, pd.DataFrame())
                continue
            path = locate(folder, f"{name}.csv")
            try:
                if (checksum := manifest.get("checksums", {}).get(path.name)) and checksum != checksum_of(path):
                    raise ValueError("it has changed since the run")
                if not checksum and not path.read_bytes().endswith(b"\n"):
                    raise ValueError("it is cut short")
                table = read_csv(path)
                if lost := [each for each in COLUMNS[name] if each not in table and f"{name}.{each}" not in later]:
                    raise ValueError(f"it lacks the column {lost[0]}")
            except (OSError, ValueError) as error:
                raise UserError(f"{path}: is missing or damaged ({error}). Run the config again.") from None
            tables[name] = _with_all_columns(name, table)
        if fault := fault_in(manifest, tables):
            raise UserError(f"{folder / fault[0]}: is damaged ({fault[1]}). Run the config again.")
        return cls(manifest, **tables)

    def write_tables(self, names: tuple[str, ...], folder: Path) -> None:
        for name in names:
            write_csv(getattr(self, name), folder / f"{name}.csv")


def _with_all_columns(name: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.reindex(columns=list(dict.fromkeys([*all_columns(name), *table.columns])))


def confusion_stems(datasets: list[str]) -> dict[str, str]:
    """Each data set's path without a suffix."""
    return {name: f"confusion/{stem}" for name, stem in zip(datasets, file_stems(datasets), strict=True)}


def file_stems(names: list[str]) -> list[str]:
    """A name never steers a path, and no two share a file on any system."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]|^\.|\.$", "_", name)[:LONGEST_STEM]
        reserved = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem)  # by Windows
        if stem != name or reserved or stem.casefold() in stems:
            stem = f"{stem.replace('.', '_')}-{xxhash.xxh32_hexdigest(name.encode())}"
        while stem.casefold() in stems:
            stem += "_"
        stems[stem.casefold()] = stem
    return list(stems.values())
