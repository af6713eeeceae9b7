"""A run's tables, in memory and on disk."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from bench.analysis.classes import per_class_table
from bench.analysis.comparisons import comparison_table
from bench.analysis.summary import rank_table, summary_table
from bench.errors import UserError
from bench.results.columns import COLUMNS
from bench.results.csv_files import read_csv, write_csv
from bench.results.folder import locate, read_manifest

RAW_TABLES = tuple(COLUMNS)
DERIVED_TABLES = ("summary", "per_class", "comparisons", "ranks")


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """A run's manifest, and its tables as DataFrames named like their files."""

    manifest: dict[str, Any]
    runs: pd.DataFrame
    predictions: pd.DataFrame
    distributions: pd.DataFrame
    duplicates: pd.DataFrame
    mistakes: pd.DataFrame

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self.runs)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        return per_class_table(self.predictions, self.manifest["datasets"])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        config = self.manifest["config"]
        return comparison_table(self.runs, self.predictions, self.distributions, config["metric"], config["margin"])

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return rank_table(self.summary, self.manifest["config"]["metric"])

    def __repr__(self) -> str:
        return f"Results of {len(self.runs)} cells, with the tables {', '.join(RAW_TABLES + DERIVED_TABLES)}"


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Read the run that was written to this folder."""
    folder = Path(folder).expanduser()
    manifest, tables = read_manifest(folder), {}
    for name in RAW_TABLES:
        path = locate(folder, f"{name}.csv")
        try:
            tables[name] = read_csv(path)
            if lost := [column for column in COLUMNS[name] if column not in tables[name]]:
                raise ValueError(f"it lacks the column {lost[0]}")
        except (OSError, ValueError) as error:
            raise UserError(f"{path}: is missing or damaged ({error}). Run the config again.") from None
    return Results(manifest, **tables)


def write_tables(results: Results, names: tuple[str, ...], folder: Path) -> None:
    for name in names:
        write_csv(getattr(results, name), folder / f"{name}.csv")


def confusion_stems(datasets: list[str]) -> dict[str, str]:
    """Each data set's path without a suffix. A name never steers a path, and no two share one on any system."""
    stems: dict[str, str] = {}
    for name in datasets:
        stem = re.sub(r"[^\w.-]|^\.|\.$", "_", name)[:50]
        reserved = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem)  # by Windows
        if stem != name or reserved or f"confusion/{stem}".casefold() in map(str.casefold, stems.values()):
            stem = f"{stem.replace('.', '_')}-{xxhash.xxh32_hexdigest(name.encode())}"
        stems[name] = f"confusion/{stem}"
    return stems
