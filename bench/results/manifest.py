"""The manifest: what a run records of its config, its data and the machine. It is stored as `manifest.json`.

A field that a later format added gets its value for older files from `migrations`.
"""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from bench.registry import METRICS, MODELS, Engine, Family
from bench.utils.rows import DataKind

SplitMethod = Literal["given", "holdout", "kfold", "time"]
ConfigEntry = dict[str, JsonValue]  # an entry of `models`, as a config holds it


class Stored(BaseModel):
    """A part of the manifest. Keys that no code reads are kept, so that writing it again loses nothing."""

    model_config = ConfigDict(extra="allow", strict=True)


class StoredStep(Stored):
    """A `Step`. `source` describes the user's Python object, which is itself never stored."""

    name: str
    params: dict[str, JsonValue]
    parts: list[list["StoredStep"]]
    source: str | None = None


class StoredRecipe(Stored):
    """A `Recipe`. Baselines hold checksums of its JSON, so the order of the fields matters."""

    model: str
    params: dict[str, JsonValue]
    steps: list[StoredStep]
    engine: Engine
    grid: dict[str, JsonValue]
    source: str | None
    raw: bool | None
    members: list["StoredRecipe"]
    weights: list[int | float]
    threshold: str | float | dict[str, float] | None
    calibrate: bool


class StoredModel(Stored):
    """An entry of the config's `models`. Without `datasets`, it runs on all of them."""

    name: str
    recipe: StoredRecipe
    datasets: list[str] | None = None


class StoredSplit(Stored):
    """The config's `split` for one data set."""

    method: SplitMethod | None
    by: str | None = None
    test_size: int | float
    folds: int
    seeds: list[int]
    stratify: bool
    duplicates: str
    max_test_rows: int | None


class StoredDataset(Stored):
    """An entry of the config's `datasets`."""

    name: str
    loader: str
    options: dict[str, JsonValue]
    features: list[StoredStep]
    split: StoredSplit
    positive: str | None


class StoredConfig(Stored):
    """The config, with every default filled in."""

    name: str
    metric: str
    margin: float
    tune_folds: int
    explain: bool = False
    learning_curve: list[float]
    regression: dict[str, float | None]
    folders: list[str]
    datasets: list[StoredDataset]
    models: list[StoredModel]


class SplitInfo(StoredSplit):
    """How a data set was in fact split."""

    method: SplitMethod
    grouped: bool

    @property
    def n_splits(self) -> int:
        n_seeds = len(self.seeds)
        return {"given": 1, "holdout": n_seeds, "kfold": n_seeds * self.folds, "time": self.folds}[self.method]


class BestEntries(Stored):
    """What an `auto_` model chose on all rows: its best recipe, and its best single one."""

    best: ConfigEntry
    simple: ConfigEntry


class DatasetInfo(Stored):
    """What the run found out about one data set."""

    fingerprint: str
    kind: DataKind
    shape: list[int]
    columns: dict[str, str]  # a table's, with their types
    classes: list[str]
    sizes: list[int]  # of the classes
    groups: int | None
    positive: str | None
    split: SplitInfo
    pipelines: dict[str, list[str]]  # each model's steps, in words
    families: dict[str, Family]
    notes: list[str]  # the warnings from reading and splitting it
    leaks: dict[str, float]  # columns that give the label away, with the share of the rows that they get right
    leak_reasons: dict[str, str]
    decisions: list[str]  # of `compare` and the audit, as sentences
    credit: str
    choosers: list[str]  # the models that learn anything on inner folds
    encoders: dict[str, list[str]]  # by model
    classic: list[str]  # the models that only show what another scores without its encoder
    code: dict[str, str]  # for each model, a fingerprint of the user's modules
    sketch: dict[str, int]  # some samples' checksums, each with the number of its class
    best: dict[str, BestEntries]  # by model


class Manifest(Stored):
    """All of `manifest.json`. The run's folder fills in `files` and `checksums` as it writes them."""

    format_version: int
    created: str
    config: StoredConfig
    datasets: dict[str, DatasetInfo]
    versions: dict[str, str]
    code: str | None
    platform: str
    cpu: str
    threads: int
    git_commit: str | None
    files: list[str] = []
    checksums: dict[str, str | None] = {}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        models = {model.name for model in self.config.models}
        for dataset in self.datasets.values():
            if set(dataset.pipelines) - models or dataset.positive not in (None, *dataset.classes):
                raise ValueError("a data set names a model or a class that there is not")
        if self.config.metric not in METRICS:
            raise ValueError("the metric is unknown")
        return self

    def recipes_on(self, dataset: str) -> dict[str, StoredRecipe]:
        """Give the recipe of each model that runs on this data set."""
        return {model.name: model.recipe for model in self.config.models if dataset in (model.datasets or [dataset])}

    def families_on(self, dataset: str) -> dict[str, Family]:
        """Give each model's family. Format 1 does not record them, but those of the built-in models are known."""
        if recorded := self.datasets[dataset].families:
            return recorded
        built_in = {model.name: MODELS.get(model.recipe.model) for model in self.config.models}
        return {name: spec.family if spec else "other" for name, spec in built_in.items()}
