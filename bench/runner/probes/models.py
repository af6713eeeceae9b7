"""The questions put to one model on one split."""

from contextlib import suppress
from typing import Any

import numpy as np

from bench.errors import Unsuitable
from bench.features.embed import embed_steps
from bench.pipeline.builder import Builder
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.recipe import Recipe
from bench.rows import take
from bench.runner.cell import Cell
from bench.runner.probes.gains import gain, share_of_hits
from bench.runner.probes.reliance import reliance
from bench.runner.splits import Rows, share_of
from bench.runner.workload import Workload

SMALL_CLASS = 30  # training rows


def probe_model(work: Workload, builder: Builder, recipe: Recipe, rows: Rows, cell: Cell) -> dict[str, Any]:
    """Its rows of `reliance.csv` and `diagnosis.csv`. The recipe has no choices left."""
    dataset, prepared = work.dataset, builder.shared_output(recipe).values

    def fitted(train: np.ndarray) -> tuple[Pipeline, Pipeline]:
        rest = (whole := builder.pipeline(recipe)).divide()[1]
        rest.fit(take(prepared, train), builder.labels[train])
        return whole, rest

    found: dict[str, list[dict[str, Any]]] = {"reliance": [], "diagnosis": []}
    has_small_classes = np.median(np.unique(dataset.y[rows.train], return_counts=True)[1]) <= SMALL_CLASS
    has_features = dataset.kind != "images" and not embed_steps(builder.chain(recipe))  # an encoder would take too long
    if not has_features and not has_small_classes:
        return found
    whole, rest = fitted(rows.train)
    if has_features:
        is_given = builder.given is not None and builder.is_raw(recipe)
        samples, pipeline = (prepared, rest) if is_given else (dataset.X, whole)
        found["reliance"] = list(reliance(dataset, samples, rows, lambda X: pipeline.predict(X).leanings))
    if has_small_classes:
        with suppress(Unsuitable, ValueError):  # half may be too few to learn from at all
            halved = fitted(share_of(rows.train, dataset.y, 0.5, cell.seed))[1]
            hits = [each.predict(take(prepared, rows.test)).codes == dataset.y[rows.test] for each in (halved, rest)]
            measured = gain(work, rows.test, hits[0], hits[1], share_of_hits(cell.metric))
            found["diagnosis"] = [{"cause": "few_samples", "columns": ""} | measured]
    return found
