"""Save and read a baseline: a run's scores and times as one small JSON file, with a line for each cell.

It also records the data and the settings, mostly as checksums, so that a check can say what has changed.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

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

FILE_NAME = "baseline.json"
SCORE_DECIMALS = 10
RECALL_DECIMALS = 6
TIME_DECIMALS = 6
MAX_PACKED_ROWS = 20_000
MAX_COLUMNS = 200
PATH_OPTIONS = ("path", "test")  # they differ from machine to machine, and the fingerprint covers what they hold
RUN_COLUMNS = [*CELL_KEYS, *METRICS, *PHASES, "split", "cpu", "threads", "contended"]
# `recall` lists that of each class. `hits`, in a model's first cell only, says which test rows it got right.
COLUMNS = [*RUN_COLUMNS, "recall", "hits"]


class ModelRecord(BaseModel):
    """What a baseline keeps of a model: its steps in words, and checksums of its settings and of the user's code."""

    steps: str
    settings: dict[str, str]
    code: str | None


class DataRecord(BaseModel):
    """What a baseline keeps of a data set and its models. A run of format 1 has no `sizes`, `sketch` or `code`."""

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
    def sketch_labels(self) -> dict[str, str | None]:
        return {key: self.classes[code] if code >= 0 else None for key, code in self.sketch.items()}

    @property
    def class_sizes(self) -> dict[str, int]:
        return dict(zip(self.classes, self.sizes, strict=False))


@dataclass(frozen=True)
class Baseline:
    """What later runs are compared with. `fingerprints` and `records` are by data set."""

    fingerprints: dict[str, str]
    cells: pd.DataFrame
    records: dict[str, DataRecord]
    versions: dict[str, str]
    code: str | None


def baseline_of(run: StoredRun) -> Baseline:
    """Make a baseline of a run. Refuse one in which a cell failed, or none ran."""
    n_failed = run.runs.status.isin(["error", "timeout"]).sum()
    if n_failed or not (run.runs.status == "ok").any():
        why = f"{n_failed} cell(s) failed" if n_failed else "no cell ran"
        raise UserError(f"this run cannot be a baseline, as {why}. See `message` in runs.csv.")
    return snapshot_of(run)


def snapshot_of(run: StoredRun) -> Baseline:
    """Reduce any run to a baseline's form. Cells without scores are left out, as there is nothing to compare."""
    manifest = run.info
    outcomes, seen = [], set()
    for (dataset, model, *split), rows in run.predictions.groupby(SPLIT_KEYS):
        classes = pd.Index(manifest.datasets[dataset].classes)
        true = classes.get_indexer(rows.true)
        is_correct = (rows.true == rows.predicted).to_numpy()
        recalls = ratio(*(np.bincount(codes, minlength=len(classes)) for codes in (true[is_correct], true)))
        packed = None if (dataset, model) in seen else _pack_correct(is_correct)
        outcomes.append([dataset, model, *split, 1.0, recalls.round(RECALL_DECIMALS).tolist(), packed])
        seen.add((dataset, model))
    cells = run.runs.loc[run.runs.status == "ok", RUN_COLUMNS]
    by_cell = pd.DataFrame(outcomes, columns=[*CELL_KEYS, "recall", "hits"]).astype(cells.dtypes[CELL_KEYS])
    cells = cells.merge(by_cell, "left", CELL_KEYS)
    fingerprints = {name: info.fingerprint for name, info in manifest.datasets.items()}
    return Baseline(fingerprints, cells, data_records(manifest), manifest.versions, manifest.code)


def data_records(manifest: Manifest) -> dict[str, DataRecord]:
    """Reduce each data set of a run, and its models, to what a baseline keeps."""
    records = {}
    for entry in manifest.config.datasets:
        info, stored = manifest.datasets[entry.name], entry.model_dump()
        settings = {key: value for key, value in entry.options.items() if key not in PATH_OPTIONS}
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
    steps = " + ".join(info.pipelines[model])
    return ModelRecord(steps=steps, settings=_checksums(settings), code=info.code.get(model))


def _checksums(settings: Mapping[str, object]) -> dict[str, str]:
    """Hash each setting that is set. An option may be a password, and a baseline is committed."""
    texts = {key: json.dumps(value, default=str) for key, value in settings.items() if value}
    return {key: xxhash.xxh32_hexdigest(text.encode())[:6] for key, text in texts.items()}


def _pack_correct(is_correct: np.ndarray) -> str:
    """Encode which test rows were right, as bits in base64. A last 1 marks the end."""
    return b64encode(np.packbits(np.append(is_correct[:MAX_PACKED_ROWS], True)).tobytes()).decode()


def unpack_correct(packed: str) -> np.ndarray:
    """Decode a cell's `hits`: 1 for each test row that was right, and 0 for the others."""
    return np.trim_zeros(np.unpackbits(np.frombuffer(b64decode(packed, validate=True), np.uint8)), "b")[:-1]


def _file_of(path: Path) -> Path:
    return path if path.suffix == ".json" or path.is_file() else path / FILE_NAME


def write_baseline(baseline: Baseline, destination: Path) -> Path:
    """Save a baseline to a JSON file or into a folder, and return its path. Only a baseline is overwritten."""
    path = _file_of(destination)
    if path.exists():
        try:
            read_baseline(path)
        except UserError as error:
            raise UserError(f"{error} It is left as it is: delete it, or choose another place.") from None
    rounded = baseline.cells.round(dict.fromkeys(METRICS, SCORE_DECIMALS) | dict.fromkeys(PHASES, TIME_DECIMALS))
    head = {"format_version": newest_version("baseline"), "data": baseline.fingerprints}
    head |= {"versions": baseline.versions, "code": baseline.code}
    records = {name: _json_lines(record.model_dump()) for name, record in baseline.records.items()}
    datasets = ",\n".join(f"{_json(name)}: {{\n{lines}\n}}" for name, lines in records.items())
    cells = ",\n".join(_json(_without_nan(cell)) for cell in rounded.to_dict("records"))
    text = f'{{{_json_lines(head)},\n"datasets": {{\n{datasets}\n}},\n"cells": [\n{cells}\n]}}\n'
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return path


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _json_lines(parts: Mapping[str, object]) -> str:
    return ",\n".join(f"{_json(key)}: {_json(value)}" for key, value in parts.items())


def _without_nan(cell: dict[str, object]) -> dict[str, object]:
    if isinstance(cell["recall"], list):
        cell["recall"] = [None if pd.isna(value) else value for value in cell["recall"]]
    return {key: value for key, value in cell.items() if isinstance(value, list) or pd.notna(value)}


def read_baseline(source: Path) -> Baseline:
    """Load a baseline from its file, the folder that holds one, or another run's folder."""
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
        records = {name: DataRecord.model_validate(record) for name, record in dict(content["datasets"]).items()}
        for cell in cells.dropna(subset="recall").itertuples():
            record = records[cell.dataset]
            if np.array(cell.recall, dtype=float).shape != (len(record.classes),) or cell.model not in record.models:
                raise ValueError("a cell does not match its data set's classes and models")
        if not all(len(unpack_correct(packed)) for packed in cells.hits.dropna()):
            raise ValueError("a cell's hits are empty")
        return Baseline(dict(content["data"]), cells, records, dict(content["versions"]), content["code"])
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: is not a valid baseline ({' '.join(str(error).split())[:200]}).") from None
