"""Turn the cells' outcomes into a run's raw tables and manifest."""

import platform
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from loky import cpu_count

from bench.config.settings import Config
from bench.pipeline.assembly import describe
from bench.results.columns import COLUMNS, SPLIT_KEYS
from bench.results.folder import FORMAT_VERSION
from bench.results.mistakes import worst_samples
from bench.results.store import Results
from bench.runner import machine
from bench.runner.cell import Outcome
from bench.runner.plan import Planned
from bench.runner.splits import method_of

COUNTS = ["n_train", "n_test", "n_test_copies", "n_test_exact_copies", "threads"]
BLANKS = {"message": "", "engine": "", "host": "", "cpu": "", "tuned": "", "contended": False, "reused": False}


def collect(config: Config, plan: list[Planned], outcomes: dict[str, Outcome]) -> Results:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in COLUMNS}
    for planned in plan:
        order = {name: rank for rank, name in enumerate(planned.recipes)}
        cells = sorted(planned.cells, key=lambda cell: order[cell.model])
        keys = [{key: getattr(cell, key) for key in (*SPLIT_KEYS, "train_share")} for cell in cells]
        results = [outcomes[cell.key] for cell in cells]
        rows = zip(keys, cells, results, strict=True)
        parts["runs"].append(pd.DataFrame([k | BLANKS | {"split": c.split_id} | r.row for k, c, r in rows]))
        tested = [(key, result.arrays) for key, result in zip(keys, results, strict=True) if result.arrays]
        for name, table in _sample_tables(planned, tested).items():
            parts[name].append(table)
    tables = {name: _stack(parts[name], columns) for name, columns in COLUMNS.items()}
    tables["runs"] = tables["runs"].astype(dict.fromkeys(COUNTS, "Int64"))
    return Results(_manifest(config, plan), **tables)


def _stack(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True)
    return table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))


def _sample_tables(
    planned: Planned, tested: list[tuple[dict[str, Any], dict[str, np.ndarray]]]
) -> dict[str, pd.DataFrame]:
    dataset, name, tables = planned.work.dataset, planned.settings.name, {}
    classes, samples = pd.array(dataset.classes, "str"), pd.array(dataset.sample_names().astype(str), "str")
    if planned.work.copies is not None:
        clusters = planned.work.copies.clusters()
        copied = samples[clusters.pop("row").to_numpy()]
        tables["duplicates"] = clusters.assign(dataset=name, sample=copied)
    if not tested:
        return tables
    sizes = [len(arrays["rows"]) for _, arrays in tested]

    def joined(key: str, *shape: int) -> np.ndarray:
        parts = zip(tested, sizes, strict=True)
        return np.concatenate([arrays.get(key, np.full((size, *shape), np.nan)) for (_, arrays), size in parts])

    rows, predicted = joined("rows"), joined("predicted")
    keys = pd.DataFrame([key for key, _ in tested])[SPLIT_KEYS]
    keys = keys.iloc[np.repeat(np.arange(len(sizes)), sizes)].reset_index(drop=True).assign(sample=samples[rows])
    tables["predictions"] = keys.assign(
        true=classes[dataset.y[rows]], predicted=classes[predicted], p_positive=joined("p_positive")
    )
    learners = keys.model.isin([name for name, recipe in planned.recipes.items() if recipe.model != "majority"])
    tables["mistakes"] = worst_samples(name, dataset, rows[learners], predicted[learners])
    if dataset.shares is not None:
        tables["distributions"] = keys.loc[keys.index.repeat(len(classes))].assign(
            label=np.tile(dataset.classes, len(keys)),
            true_share=dataset.shares[rows].ravel(),
            predicted_share=joined("shares", len(classes)).ravel(),
        )
    return tables


def _manifest(config: Config, plan: list[Planned]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": {key: value for key, value in asdict(config).items() if key != "folders"},
        "datasets": {planned.settings.name: dataset_facts(planned) for planned in plan},
        "versions": machine.versions(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cpu": machine.cpu_name(),
        "threads": config.timing.threads or cpu_count(),
        "git_commit": machine.git_commit(config.folders[0]),
    }


def dataset_facts(planned: Planned) -> dict[str, Any]:
    work, dataset = planned.work, planned.work.dataset
    return {
        "fingerprint": planned.fingerprint,
        "kind": dataset.kind,
        "shape": list(dataset.X.shape),
        "columns": dataset.reading.get("columns", {}),
        "classes": list(dataset.classes),
        "positive": None if work.positive is None else dataset.classes[work.positive],
        "split": asdict(work.split) | {"method": method_of(dataset, work.split), "grouped": work.groups is not None},
        "pipelines": {name: describe(recipe, dataset.kind) for name, recipe in planned.recipes.items()},
        "notes": planned.notes,
        "credit": dataset.credit,
    }
