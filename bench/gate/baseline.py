"""What a baseline keeps of a run's data and settings, to say later what has changed. It is little but checksums."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xxhash
from pydantic import BaseModel, model_validator

from bench.errors import UserError
from bench.pipeline.metrics import ratio
from bench.registry import METRICS
from bench.results.folder import MANIFEST, check_version, locate
from bench.results.manifest import Manifest
from bench.results.migrations import newest_version, with_defaults
from bench.results.store import CELL_KEYS, PHASES, SPLIT_KEYS, StoredRun
from bench.utils.files import read_text, replacing

MAX_COLUMNS = 200
PLACES = ("path", "test")  # they differ from machine to machine, and the fingerprint covers what they hold


class ModelRecord(BaseModel):
    steps: str
    settings: dict[str, str]
    code: str | None


class DataRecord(BaseModel):
    """A run of format 1 has no `sizes`, `sketch` or `code`."""

    classes: list[str]
    sizes: list[int]
    columns: list[str] = []  # of a table that is not too wide to list
    settings: dict[str, str]
    models: dict[str, ModelRecord]
    sketch: dict[str, int]  # some samples' checksums, each with the number of its class, or -1

    @model_validator(mode="after")
    def _names_known_classes(self) -> Self:
        if max(self.sketch.values(), default=0) >= len(self.classes):
            raise ValueError("its sketch has a class that it does not list")
        return self

    @property
    def rows(self) -> dict[str, str | None]:
        return {key: self.classes[code] if code >= 0 else None for key, code in self.sketch.items()}


def data_records(manifest: Manifest) -> dict[str, DataRecord]:
    """Reduce each data set of a run, and its models, to what a baseline keeps."""
    records = {}
    for entry in manifest.config.datasets:
        info, stored = manifest.datasets[entry.name], entry.model_dump()
        settings = {key: value for key, value in entry.options.items() if key not in PLACES}
        settings |= {key: stored[key] for key in ("loader", "features", "positive")}
        settings |= {f"split.{key}": value for key, value in stored["split"].items()}
        records[entry.name] = DataRecord(
            classes=info.classes,
            sizes=info.sizes,
            columns=list(info.columns) if len(info.columns) <= MAX_COLUMNS else [],
            settings=_checksums(settings),
            models={model: _model_record(manifest, entry.name, model) for model in info.pipelines},
            sketch=info.sketch,
        )
    return records


def _model_record(manifest: Manifest, dataset: str, model: str) -> ModelRecord:
    info, recipe = manifest.datasets[dataset], manifest.recipes_on(dataset)[model].model_dump()
    settings = {key: recipe[key] for key in ("model", "params", "engine", "raw", "threshold", "calibrate")}
    settings["members"] = list(zip(recipe["weights"], recipe["members"], strict=True))
    settings |= {"features": recipe["steps"], "tune": recipe["grid"]}
    if model in info.choosers:
        settings |= {"metric": manifest.config.metric, "tune_folds": manifest.config.tune_folds}
    return ModelRecord(
        steps=" + ".join(info.pipelines[model]), settings=_checksums(settings), code=info.code.get(model)
    )


def _checksums(settings: dict[str, Any]) -> dict[str, str]:
    """Of those that are set. An option may be a password, and a baseline is committed."""
    texts = {key: json.dumps(value, default=str) for key, value in settings.items() if value}
    return {key: xxhash.xxh32_hexdigest(text.encode())[:6] for key, text in texts.items()}


# JOINED: A baseline: a run's scores and times as one small JSON file with a line for each cell.

FILE_NAME = "baseline.json"
SCORE_DECIMALS = 10
RECALL_DECIMALS = 6
TIME_DECIMALS = 6
MAX_HITS = 20_000
OF_RUNS = [*CELL_KEYS, *METRICS, *PHASES, "split", "cpu", "threads", "contended"]
COLUMNS = [*OF_RUNS, "recall", "hits"]


@dataclass(frozen=True)
class Baseline:
    """A cell's `recall` lists that of each class. `hits` says which test rows a model's first cell got right."""

    fingerprints: dict[str, str]
    cells: pd.DataFrame
    records: dict[str, DataRecord]
    versions: dict[str, str]
    code: str | None


def baseline_of(results: StoredRun) -> Baseline:
    runs = results.runs
    if (failed := runs.status.isin(["error", "timeout"]).sum()) or not (runs.status == "ok").any():
        why = f"{failed} cell(s) failed" if failed else "no cell ran"
        raise UserError(f"this run cannot be a baseline, as {why}. See `message` in runs.csv.")
    return record_of(results)


def record_of(results: StoredRun) -> Baseline:
    """Cells without scores have nothing to hold later runs to, so they are left out."""
    manifest, cells = results.info, results.runs.loc[results.runs.status == "ok", OF_RUNS]
    answers, seen = [], set()
    for keys, rows in results.predictions.groupby(SPLIT_KEYS):
        classes, hits = pd.Index(manifest.datasets[keys[0]].classes), (rows.true == rows.predicted).to_numpy()
        true = classes.get_indexer(rows.true)
        recalls = ratio(*(np.bincount(codes, minlength=len(classes)) for codes in (true[hits], true)))
        answers.append(
            [*keys, 1.0, recalls.round(RECALL_DECIMALS).tolist(), None if keys[:2] in seen else _packed(hits)]
        )
        seen.add(keys[:2])
    by_cell = pd.DataFrame(answers, columns=[*CELL_KEYS, "recall", "hits"]).astype(cells.dtypes[CELL_KEYS])
    fingerprints = {name: facts.fingerprint for name, facts in manifest.datasets.items()}
    records, cells = data_records(manifest), cells.merge(by_cell, "left", CELL_KEYS)
    return Baseline(fingerprints, cells, records, manifest.versions, manifest.code)


def _packed(hits: np.ndarray) -> str:
    """A last 1 marks the end."""
    return b64encode(np.packbits(np.append(hits[:MAX_HITS], True)).tobytes()).decode()


def hits_of(packed: str) -> np.ndarray:
    return np.trim_zeros(np.unpackbits(np.frombuffer(b64decode(packed, validate=True), np.uint8)), "b")[:-1]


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
    head = {"format_version": newest_version("baseline"), "data": baseline.fingerprints}
    head |= {"versions": baseline.versions, "code": baseline.code}
    records = (f"{_line(name)}: {{\n{_lines(record.model_dump())}\n}}" for name, record in baseline.records.items())
    datasets, cells = ",\n".join(records), ",\n".join(_line(_filled(cell)) for cell in rounded.to_dict("records"))
    text = f'{{{_lines(head)},\n"datasets": {{\n{datasets}\n}},\n"cells": [\n{cells}\n]}}\n'
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return path


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(parts: dict[str, Any]) -> str:
    return ",\n".join(f"{_line(key)}: {_line(value)}" for key, value in parts.items())


def _filled(cell: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    if isinstance(cell["recall"], list):
        cell["recall"] = [None if pd.isna(value) else value for value in cell["recall"]]
    return {key: value for key, value in cell.items() if isinstance(value, list) or pd.notna(value)}


def read_baseline(source: Path) -> Baseline:
    """From a baseline file, the folder that holds one, or another run's folder."""
    path = _file_of(source)
    if not path.exists():
        if locate(source, MANIFEST).exists():
            return baseline_of(StoredRun.read(source))
        raise UserError(f"{source}: holds no baseline. Save one with `baseline RUN_FOLDER {source}`.")
    try:
        content = with_defaults(check_version(json.loads(read_text(path)), path, "a baseline", "baseline"), "baseline")
        cells = pd.DataFrame(content["cells"]).reindex(columns=COLUMNS)
        cells = cells.astype(dict.fromkeys([*METRICS, *PHASES, "train_share"], float) | {"seed": int, "fold": int})
        if cells.empty or cells[[*CELL_KEYS, "accuracy"]].isna().any(axis=None) or cells.duplicated(CELL_KEYS).any():
            raise ValueError("it has no cells, or a cell is incomplete or repeated")
        records = {name: DataRecord.model_validate(each) for name, each in dict(content["datasets"]).items()}
        _check_answers(cells, records)
        return Baseline(dict(content["data"]), cells, records, dict(content["versions"]), content["code"])
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: is not a valid baseline ({' '.join(str(error).split())[:200]}).") from None


def _check_answers(cells: pd.DataFrame, records: dict[str, DataRecord]) -> None:
    for cell in cells.dropna(subset="recall").itertuples():
        record = records[cell.dataset]
        if np.array(cell.recall, dtype=float).shape != (len(record.classes),) or cell.model not in record.models:
            raise ValueError("a cell does not match its data set's classes and models")
    if not all(len(hits_of(packed)) for packed in cells.hits.dropna()):
        raise ValueError("a cell's hits are empty")
