"""A baseline: a run's scores and times as one small JSON file with a line for each cell."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.atomic import replacing
from bench.catalogue.metrics import METRICS
from bench.errors import UserError
from bench.results.columns import CELL_KEYS, PHASES
from bench.results.folder import MANIFEST, check_version, locate
from bench.results.store import StoredRun
from bench.textfile import read_text

FORMAT_VERSION = 1
FILE_NAME = "baseline.json"
SCORE_DECIMALS = 10
TIME_DECIMALS = 6
COLUMNS = [*CELL_KEYS, *METRICS, *PHASES, "split", "cpu", "threads", "contended"]


@dataclass(frozen=True)
class Baseline:
    fingerprints: dict[str, str]
    cells: pd.DataFrame


def baseline_of(results: StoredRun) -> Baseline:
    """Skipped cells have no scores to hold later runs to, so they are left out."""
    runs = results.runs
    if (failed := runs.status.isin(["error", "timeout"]).sum()) or not (runs.status == "ok").any():
        why = f"{failed} cell(s) failed" if failed else "no cell ran"
        raise UserError(f"this run cannot be a baseline, as {why}. See `message` in runs.csv.")
    fingerprints = {name: facts["fingerprint"] for name, facts in results.manifest["datasets"].items()}
    return Baseline(fingerprints, runs.loc[runs.status == "ok", COLUMNS])


def _file_of(path: Path) -> Path:
    return path if path.suffix == ".json" or path.is_file() else path / FILE_NAME


def write_baseline(baseline: Baseline, destination: Path) -> Path:
    path = _file_of(destination)
    if path.exists():
        try:
            read_baseline(path)
        except UserError as error:
            raise UserError(f"{error} It is left as it is: delete it, or choose another place.") from None
    rounded = baseline.cells.round(dict.fromkeys(METRICS, SCORE_DECIMALS) | dict.fromkeys(PHASES, TIME_DECIMALS))
    cells = [{key: value for key, value in cell.items() if pd.notna(value)} for cell in rounded.to_dict("records")]
    lines = ",\n".join(json.dumps(cell, ensure_ascii=False) for cell in cells)
    data = json.dumps(baseline.fingerprints, ensure_ascii=False)
    text = f'{{"format_version": {FORMAT_VERSION},\n"data": {data},\n"cells": [\n{lines}\n]}}\n'
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return path


def read_baseline(source: Path) -> Baseline:
    """From a baseline file, the folder that holds one, or another run's folder."""
    path = _file_of(source)
    if not path.exists():
        if locate(source, MANIFEST).exists():
            return baseline_of(StoredRun.read(source))
        raise UserError(f"{source}: holds no baseline. Save one with `baseline RUN_FOLDER {source}`.")
    try:
        content = check_version(json.loads(read_text(path)), path, "a baseline", FORMAT_VERSION)
        cells = pd.DataFrame(content["cells"]).reindex(columns=COLUMNS)
        cells = cells.astype(dict.fromkeys([*METRICS, *PHASES, "train_share"], float) | {"seed": int, "fold": int})
        if cells.empty or cells[[*CELL_KEYS, "accuracy"]].isna().any(axis=None) or cells.duplicated(CELL_KEYS).any():
            raise ValueError("it has no cells, or a cell is incomplete or repeated")
        return Baseline(dict(content["data"]), cells)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: is not a valid baseline ({error}).") from None
