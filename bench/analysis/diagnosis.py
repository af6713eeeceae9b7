"""The causes that the measurements support. A weak result is no finding."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bench.catalogue.metrics import METRICS
from bench.results.store import StoredRun

# For each cause: the least gain in a score, and the least number of standard errors. The first two are tried only
# where the columns themselves already point to them.
BARS = {"dependent": (0.01, 2.0), "irrelevant": (0.02, 2.0), "few_samples": (0.05, 3.0)}
LEAST_IRRELEVANT_SHARE = 0.2
SMALL_CLASS = 40  # samples
SMALL_SHARE = 1 / 3  # of the size of a typical sample's class
LEAST_RECALL_GAP = 0.2
LEAST_AUC = 0.7  # with no signal, a small class is missed however many samples it has
CHANCE = 0.01
CLEAR = 2.0  # standard errors
LEAST_FALL = 0.005


@dataclass(frozen=True)
class Finding:
    """A score before and after the cause is taken away. `model` is empty for a plain one that is not the run's."""

    cause: str
    model: str
    metric: str
    before: float
    after: float
    columns: Any


@dataclass(frozen=True)
class SmallClass:
    """The recalls are the better model's."""

    name: str
    training: int  # its rows in a split
    recall: float
    usual_recall: float


def findings(run: StoredRun, dataset: str, models: list[str]) -> Iterator[Finding]:
    """For each cause and model, the first score that shows it."""
    rows, facts = run.diagnosis[run.diagnosis.dataset == dataset], run.manifest["datasets"][dataset]
    for (cause, model), own in rows[rows.model.isin(["", *models])].groupby(["cause", "model"], sort=False):
        columns = json.loads(own["columns"].iloc[0] or "[]")
        if cause == "irrelevant" and len(columns) < LEAST_IRRELEVANT_SHARE * facts["shape"][1]:
            continue
        for metric, splits in own.groupby("metric", sort=False):
            before, after, (least, errors) = splits.before.mean(), splits.after.mean(), BARS[cause]
            error = np.linalg.norm(splits.error) / len(splits)
            if (gain := METRICS[metric].sign * (after - before)) >= least and gain >= errors * error:
                yield Finding(cause, model, metric, before, after, columns)
                break


def small_classes(run: StoredRun, dataset: str, models: list[str]) -> list[SmallClass]:
    """Those that all these models find far less often than the larger ones. A sample counts once."""
    facts = run.manifest["datasets"][dataset]
    if not facts["sizes"]:
        return []
    sizes = pd.Series(facts["sizes"], facts["classes"])
    small = sizes[sizes <= min(SMALL_CLASS, SMALL_SHARE * (sizes**2).sum() / sizes.sum())]
    cells = run.runs[(run.runs.dataset == dataset) & run.runs.model.isin(models) & (run.runs.train_share == 1)]
    if small.empty or cells.groupby("model").roc_auc.mean().max() < LEAST_AUC:
        return []
    rows = run.predictions[(run.predictions.dataset == dataset) & run.predictions.model.isin(models)]
    hits = (rows.true == rows.predicted).groupby([rows.true, rows["sample"], rows.model]).mean().unstack("model")
    usual = hits[~hits.index.isin(small.index, level="true")].groupby("true").mean().mean().max()
    found = []
    for name, own in hits[hits.index.isin(small.index, level="true")].groupby("true"):
        recall = own.mean().max()
        p_value = special.bdtr(round(recall * len(own)), len(own), min(usual, 1 - 1 / len(hits)))
        if usual - recall >= LEAST_RECALL_GAP and p_value < CHANCE / len(small):
            tested = (rows.true == name).groupby([rows.model, rows.seed, rows.fold]).sum().mean()
            found.append(SmallClass(name, round(small[name] - tested), recall, usual))
    return sorted(found, key=lambda each: each.recall)


def relied_on(run: StoredRun, dataset: str, model: str) -> pd.DataFrame:
    """By feature, the largest `fall` first, pooled over the splits. `is_clear` if chance does not explain it."""
    rows = run.reliance[(run.reliance.dataset == dataset) & (run.reliance.model == model)]
    parts = rows.assign(fall=rows.fall * rows["rows"], error=(rows.error * rows["rows"]) ** 2).groupby("feature")
    sums = parts[["rows", "fall", "error"]].sum().astype(float)
    table = pd.DataFrame({"fall": sums.fall / sums["rows"], "error": sums.error**0.5 / sums["rows"]})
    table = table.assign(
        label=parts.label.first(), is_clear=(table.fall > CLEAR * table.error) & (table.fall > LEAST_FALL)
    )
    return table.sort_values("fall", ascending=False, kind="stable")
