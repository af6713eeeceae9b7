"""Whether a run's files hold what the reports need. The first runs have no checksums, so only this shows damage."""

from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ValidationError

from bench.catalogue.metrics import METRICS
from bench.results.columns import CELL_KEYS, COLUMNS, SPLIT_KEYS
from bench.results.csv_files import TEXT_COLUMNS
from bench.results.folder import MANIFEST

Metric: Any = Literal[tuple(METRICS)]
FLAGS = {"contended", "reused", "chosen"}


class _Split(BaseModel):
    method: Literal["given", "holdout", "kfold", "time"]
    test_size: float
    folds: int
    seeds: list[int]
    stratify: bool
    duplicates: str
    grouped: bool


class _Facts(BaseModel):
    fingerprint: str
    kind: Literal["images", "text", "table", "numbers"]
    shape: list[int]
    columns: dict[str, str]
    classes: list[str]
    positive: str | None
    split: _Split
    pipelines: dict[str, list[str]]
    notes: list[str]
    credit: str


class _Recipe(BaseModel):
    model: str
    steps: list[dict[str, Any]]
    grid: dict[str, Any]


class _Model(BaseModel):
    name: str
    recipe: _Recipe


class _Config(BaseModel):
    name: str
    metric: Metric
    margin: float
    learning_curve: list[float]
    regression: dict[str, Any]
    timing: dict[str, Any]
    datasets: list[dict[str, Any]]
    models: list[_Model]


class _Manifest(BaseModel):
    created: str
    config: _Config
    datasets: dict[str, _Facts]
    versions: dict[str, str]
    platform: str
    cpu: str
    threads: int
    git_commit: str | None
    files: list[str]


def fault_in(manifest: dict[str, Any], tables: dict[str, pd.DataFrame]) -> tuple[str, str] | None:
    """The file that is damaged, and how."""
    try:
        run = _Manifest.model_validate(manifest, strict=True)
    except ValidationError as error:
        return MANIFEST, f"at {'.'.join(map(str, error.errors()[0]['loc']))}"
    models = {model.name for model in run.config.models}
    if any(
        set(facts.pipelines) - models or facts.positive not in (None, *facts.classes) for facts in run.datasets.values()
    ):
        return MANIFEST, "its parts disagree"
    for name, table in tables.items():
        for column in set(COLUMNS[name]) - TEXT_COLUMNS - FLAGS if len(table) else ():
            if table[column].dtype.kind not in "fiu":
                return f"{name}.csv", f"the column {column} holds words"
    runs, predictions = tables["runs"], tables["predictions"]
    if runs.groupby(["dataset", "model"]).size().to_dict() != _planned(run) or runs[CELL_KEYS].isna().any(axis=None):
        return "runs.csv", "it does not have one row for each cell"
    ok = runs[runs.status == "ok"]
    if not runs.status.isin(["ok", "skipped", "error", "timeout"]).all() or ok.accuracy.isna().any():
        return "runs.csv", "a row is incomplete"
    tested = ok[ok.train_share == 1].set_index(SPLIT_KEYS).n_test.to_dict()
    if predictions.groupby(SPLIT_KEYS, dropna=False).size().to_dict() != tested:
        return "predictions.csv", "it does not have the rows that runs.csv counts"
    for dataset, rows in predictions.groupby("dataset"):
        if not {*rows.true.unique(), *rows.predicted.unique()} <= set(run.datasets[dataset].classes):
            return "predictions.csv", "it has a class that the manifest does not"
    return None


def _planned(run: _Manifest) -> dict[tuple[str, str], int]:
    shares, planned = len({*run.config.learning_curve, 1.0}), {}
    for dataset, facts in run.datasets.items():
        seeds, folds = len(facts.split.seeds), facts.split.folds
        splits = {"given": 1, "holdout": seeds, "kfold": seeds * folds, "time": folds}[facts.split.method]
        for model in facts.pipelines:
            planned[dataset, model] = splits * shares
    return planned
