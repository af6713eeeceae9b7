"""What a run records of itself: its config, its data and the machine."""

import platform
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from loky import cpu_count

from bench.catalogue.factories import text_of
from bench.catalogue.loaders import PYTHON_DATA
from bench.config.entries import DatasetSettings
from bench.config.settings import Config
from bench.features.encoders.weights import ENCODER, library_versions, parts_of, short_name
from bench.identity.modules import own_source
from bench.locations import hide_home, portable
from bench.pipeline.builder import chooses
from bench.pipeline.encoders import classic_twins
from bench.pipeline.recipe import Recipe, Step
from bench.runner import machine
from bench.runner.encoders import encoders_for
from bench.runner.plan import Planned
from bench.runner.splits import method_of

LEARNED = ("n_dataset_steps", "decision")  # the parts of a recipe that no config sets


def describe_run(config: Config, plan: list[Planned]) -> dict[str, Any]:
    datasets = {planned.settings.name: dataset_facts(planned) for planned in plan}
    encoders = [each for facts in datasets.values() for own in facts["encoders"].values() for each in own]
    weights = {f"{ENCODER}{short_name(each)}": parts_of(each)[1] for each in encoders}
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": _settings(config),
        "datasets": datasets,
        "versions": machine.versions() | (library_versions() if encoders else {}) | weights,
        "code": own_source(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cpu": machine.cpu_name(),
        "threads": config.timing.threads or cpu_count(),
        "git_commit": machine.git_commit(config.folders[0]),
    }


def dataset_facts(planned: Planned) -> dict[str, Any]:
    work, dataset, builder = planned.work, planned.work.dataset, planned.work.builder()
    split = work.split.model_dump() | {"method": method_of(dataset, work.split), "grouped": work.groups is not None}
    if split["method"] == "time" and planned.cells:
        split["folds"] = planned.cells[-1].fold + 1  # tied times may leave fewer
    return {
        "fingerprint": planned.fingerprint,
        "kind": dataset.kind,
        "shape": list(dataset.X.shape),
        "columns": dataset.schema.columns,
        "classes": list(dataset.classes),
        "sizes": np.bincount(dataset.y, minlength=len(dataset.classes)).tolist(),
        "groups": None if work.groups is None else len(np.unique(work.groups)),
        "positive": None if work.positive is None else dataset.classes[work.positive],
        "split": split,
        "pipelines": {name: _plain(builder.describe(recipe)) for name, recipe in planned.recipes.items()},
        "families": planned.families,
        "notes": list(map(hide_home, planned.notes)),
        "leaks": planned.leaks,
        "leak_reasons": planned.leak_reasons,
        "decisions": list(work.decisions),
        "credit": dataset.credit,
        "choosers": [name for name, recipe in planned.recipes.items() if chooses(recipe)],
        "encoders": {name: own for name, recipe in planned.recipes.items() if (own := encoders_for(recipe, dataset))},
        "classic": classic_twins(planned.recipes) if dataset.has_images_or_text else [],
        "code": planned.code,
        "sketch": planned.sketch,
        "best": {},  # `compare` fills it in
    }


def _settings(config: Config) -> dict[str, Any]:
    datasets = [
        {"name": each.name, "loader": each.loader, "options": _options(each, config), "features": each.features}
        | {"split": each.split.model_dump(), "positive": each.positive}
        for each in config.datasets
    ]
    models = [{"name": each.name, "recipe": each.recipe, "datasets": each.datasets or None} for each in config.models]
    general = config.model_dump(exclude={"datasets", "models", "split"})
    return _plain(general | {"name": config.name, "folders": config.folders, "datasets": datasets, "models": models})


def _options(dataset: DatasetSettings, config: Config) -> dict[str, Any]:
    """Without the samples themselves, where they were passed in Python."""
    if dataset.loader != PYTHON_DATA:
        start = Path(config.folders[0])
        return {key: portable(own, start) if isinstance(own, Path) else own for key, own in dataset.options.items()}
    return dataset.options | {"data": type(dataset.options["data"]).__name__}


def _plain(value: Any) -> Any:
    """As JSON can hold it. A user's object is described, and never stored."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | Path):
        return hide_home(str(value))
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | int | float) else str(key): _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Recipe | Step):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value) if field.name not in LEARNED}
    if hasattr(value, "shape"):
        return f"{type(value).__name__} of shape {value.shape}"
    return text_of(value)
