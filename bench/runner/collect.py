"""Turn a run's plan and its cells' outcomes into what is stored: the raw tables and the manifest."""

import json
import platform
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from loky import cpu_count

from bench.config.entries import DatasetSettings
from bench.config.load import Config
from bench.data.dataset import WHITE, Dataset
from bench.features.embed import ENCODER_KEY_PREFIX, library_versions, short_name, split_revision
from bench.pipeline.builder import uses_inner_folds
from bench.pipeline.recipe import Recipe, Step
from bench.registry import PYTHON_DATA
from bench.results.manifest import DatasetInfo, Manifest, SplitInfo, StoredConfig
from bench.results.migrations import newest_version
from bench.results.store import COLUMNS, SPLIT_KEYS
from bench.runner import machine
from bench.runner.measure import Outcome
from bench.runner.plan import DatasetPlan
from bench.runner.splits import method_of
from bench.runner.workload import classic_twins, encoders_for
from bench.utils.files import hide_home, portable
from bench.utils.fingerprints import source_fingerprint
from bench.utils.options import text_of
from bench.utils.rows import count_groups
from bench.utils.spelling import TEXT

BLANKS = {"message": "", "engine": "", "host": "", "cpu": "", "tuned": "", "contended": False, "reused": False}
MAX_PREVIEWS = 12  # of the mistakes, and of the suspects
THUMBNAIL_SIDE = 112
LEARNED = ("n_dataset_steps", "decision")  # the parts of a recipe that no config sets


def collect(planned: DatasetPlan, outcomes: dict[str, Outcome]) -> dict[str, pd.DataFrame]:
    """Make one data set's part of the raw tables, by their names."""
    order = {name: rank for rank, name in enumerate(planned.recipes)}
    rows, tested, candidates = [], [], []
    for cell in sorted(planned.cells, key=lambda cell: order[cell.model]):
        keys = {key: getattr(cell, key) for key in SPLIT_KEYS}
        outcome = outcomes[cell.key]
        row = keys | BLANKS | {"train_share": cell.train_share, "split": cell.split_id} | outcome.row
        row.pop("candidates", None)
        rows.append(row)
        if cell.train_share == 1:
            candidates += [keys | candidate for candidate in outcome.row.get("candidates", ())]
        if outcome.arrays:
            tested.append((keys, outcome.arrays))
    return {"runs": pd.DataFrame(rows), "candidates": pd.DataFrame(candidates), **_sample_tables(planned, tested)}


def _sample_tables(planned: DatasetPlan, tested: list[tuple[dict, dict[str, np.ndarray]]]) -> dict[str, pd.DataFrame]:
    """Make the tables whose rows are samples. `tested` has each cell's key columns and its arrays."""
    dataset = planned.work.dataset
    classes = pd.array(dataset.classes, TEXT)
    samples = pd.array(dataset.sample_names().astype(str), TEXT)
    tables = {}
    if planned.work.copies is not None:
        clusters = planned.work.copies.clusters()
        copied = samples[clusters.pop("row").to_numpy()]
        tables["duplicates"] = clusters.assign(dataset=planned.settings.name, sample=copied)
    if not tested:
        return tables
    sizes = [len(arrays["rows"]) for _, arrays in tested]

    def joined(key: str, *shape: int) -> np.ndarray:
        parts = zip(tested, sizes, strict=True)
        return np.concatenate([arrays.get(key, np.full((size, *shape), np.nan)) for (_, arrays), size in parts])

    rows, predicted = joined("rows"), joined("predicted")
    keys = pd.DataFrame([key for key, _ in tested])
    keys = keys.iloc[np.repeat(np.arange(len(sizes)), sizes)].reset_index(drop=True).assign(sample=samples[rows])
    tables["predictions"] = keys.assign(
        true=classes[dataset.y[rows]],
        predicted=classes[predicted],
        p_positive=joined("p_positive"),
        group=np.nan if planned.work.groups is None else planned.work.groups[rows],
        p_predicted=joined("p_predicted"),
    )
    learners = keys.model.isin([model for model, family in planned.families.items() if family != "trivial"])
    tables["mistakes"] = _worst_samples(planned.settings.name, dataset, rows[learners], predicted[learners])
    if dataset.soft_labels is not None or any("shares" in arrays for _, arrays in tested):
        is_true = dataset.y[rows, None] == np.arange(len(classes))
        tables["distributions"] = keys.loc[keys.index.repeat(len(classes))].assign(
            label=np.tile(dataset.classes, len(keys)),
            true_share=(is_true.astype(float) if dataset.soft_labels is None else dataset.soft_labels[rows]).ravel(),
            predicted_share=joined("shares", len(classes)).ravel(),
        )
    return tables


def _worst_samples(name: str, dataset: Dataset, rows: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Find the samples that are most often wrong. `rows` and `predicted` cover every model on every split."""
    missed = predicted != dataset.y[rows]
    n_tested = np.bincount(rows)
    n_wrong = np.bincount(rows[missed], minlength=len(n_tested))
    worst = [row for row in np.lexsort((n_tested, -n_wrong))[:MAX_PREVIEWS] if n_wrong[row]]
    names = dataset.sample_names()
    records = []
    for row in worst:
        usual = dataset.classes[np.bincount(predicted[missed & (rows == row)]).argmax()]
        record = {"dataset": name, "sample": str(names[row]), "true": dataset.classes[dataset.y[row]]}
        record |= {"predicted": usual, "wrong": n_wrong[row], "tested": n_tested[row]}
        records.append(record | _preview(dataset, row))
    return pd.DataFrame(records)


def suspect_labels(planned: DatasetPlan, outcomes: dict[str, Outcome], models: list[str]) -> pd.DataFrame:
    """List the samples for which these models find another class likelier than the label, the least likely first."""
    dataset = planned.work.dataset
    tested = [outcomes[cell.key].arrays for cell in planned.cells if cell.model in models]
    keys = ("rows", "p_label", "rival", "p_rival")
    parts = [pd.DataFrame({key: arrays[key] for key in keys}) for arrays in tested if "p_label" in arrays]
    if not parts:
        return pd.DataFrame(columns=COLUMNS["suspects"])
    by_row = pd.concat(parts).sort_values("p_rival", kind="stable").groupby("rows")
    means = by_row.agg({"p_label": "mean", "p_rival": "mean", "rival": "last"})
    means = means[means.p_rival > means.p_label].sort_values(["p_label", "p_rival"], ascending=[True, False])
    classes, rows = pd.array(dataset.classes, TEXT), means.index.to_numpy()
    samples = pd.array(dataset.sample_names()[rows].astype(str), TEXT)
    labels, suggested = classes[dataset.y[rows]], classes[means.rival.to_numpy()]
    values = (planned.settings.name, samples, labels, suggested, means.p_label.to_numpy())
    return pd.DataFrame(dict(zip(COLUMNS["suspects"], values, strict=True)))


def with_previews(samples: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Add the text or the thumbnail of each `sample` to the table, so that reports need no data."""
    names = dataset.sample_names().astype(str)
    previews = [_preview(dataset, int(np.argmax(names == name))) for name in samples["sample"]]
    return samples.join(pd.DataFrame(previews, samples.index))


def _preview(dataset: Dataset, row: int) -> dict[str, str]:
    return {"text": dataset.preview(row), "image": _thumbnail(dataset, row) if dataset.kind == "images" else ""}


def _thumbnail(dataset: Dataset, row: int) -> str:
    """Encode a small copy of the image as a PNG in base 64."""
    image = cv2.convertScaleAbs(dataset.X[row], alpha=WHITE / dataset.schema.white)
    if (shrink := THUMBNAIL_SIDE / max(image.shape[:2])) < 1:
        size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return b64encode(cv2.imencode(".png", image)[1].tobytes()).decode()


def describe_run(config: Config, plan: list[DatasetPlan]) -> Manifest:
    """Record the run's config, its data sets and the machine."""
    datasets = {planned.settings.name: describe_dataset(planned) for planned in plan}
    encoders = [encoder for info in datasets.values() for names in info.encoders.values() for encoder in names]
    weights = {f"{ENCODER_KEY_PREFIX}{short_name(encoder)}": split_revision(encoder)[1] for encoder in encoders}
    return Manifest(
        format_version=newest_version("results"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        config=StoredConfig.model_validate(json.loads(json.dumps(_settings(config)))),
        datasets=datasets,
        versions=machine.versions() | (library_versions() if encoders else {}) | weights,
        code=source_fingerprint(),
        platform=f"{platform.system()} {platform.machine()}",
        cpu=machine.cpu_name(),
        threads=config.timing.threads or cpu_count(),
        git_commit=machine.git_commit(config.folders[0]),
    )


def describe_dataset(planned: DatasetPlan) -> DatasetInfo:
    """Record what planning found out about a data set."""
    work, dataset = planned.work, planned.work.dataset
    builder = work.builder()
    settled = {"method": method_of(dataset, work.split), "grouped": work.groups is not None}
    split = SplitInfo.model_validate(work.split.model_dump(mode="json") | settled)
    if split.method == "time" and planned.cells:
        split.folds = planned.cells[-1].fold + 1  # tied times may leave fewer
    encoders = {name: encoders_for(recipe, dataset) for name, recipe in planned.recipes.items()}
    return DatasetInfo(
        fingerprint=planned.fingerprint,
        kind=dataset.kind,
        shape=list(dataset.X.shape),
        columns=dict(dataset.schema.columns),
        classes=list(dataset.classes),
        sizes=np.bincount(dataset.y, minlength=len(dataset.classes)).tolist(),
        groups=None if work.groups is None else count_groups(work.groups),
        positive=None if work.positive is None else dataset.classes[work.positive],
        split=split,
        pipelines={name: _plain(builder.describe(recipe)) for name, recipe in planned.recipes.items()},
        families=planned.families,
        notes=list(map(hide_home, planned.notes)),
        leaks=planned.leaks,
        leak_reasons=planned.leak_reasons,
        decisions=list(work.decisions),
        credit=dataset.credit,
        choosers=[name for name, recipe in planned.recipes.items() if uses_inner_folds(recipe)],
        encoders={name: used for name, used in encoders.items() if used},
        classic=classic_twins(planned.recipes) if dataset.has_images_or_text else [],
        code=planned.code,
        sketch=planned.sketch,
        best={},  # `compare` fills it in
    )


def _settings(config: Config) -> object:
    datasets = [
        {"name": data.name, "loader": data.loader, "options": _options(data, config), "features": data.features}
        | {"split": data.split.model_dump(), "positive": data.positive}
        for data in config.datasets
    ]
    models = [{"name": item.name, "recipe": item.recipe, "datasets": item.datasets or None} for item in config.models]
    general = config.model_dump(exclude={"datasets", "models", "split"})
    return _plain(general | {"name": config.name, "folders": config.folders, "datasets": datasets, "models": models})


def _options(dataset: DatasetSettings, config: Config) -> dict[str, object]:
    """Give the loader's options to record, without the samples themselves where they were passed in Python."""
    if dataset.loader == PYTHON_DATA:
        return dataset.options | {"data": type(dataset.options["data"]).__name__}
    start = Path(config.folders[0])
    return {key: portable(value, start) if isinstance(value, Path) else value for key, value in dataset.options.items()}


def _plain(value: Any) -> Any:
    """Convert a value to what JSON can hold. A user's object is described, and never stored."""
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
