"""Compare a run with a baseline: cell by cell on the same data, and by means where the data was edited."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pandas as pd

from bench.analysis.gate.causes import likely_cause
from bench.analysis.gate.edits import Edit, edit_between
from bench.analysis.gate.findings import Check, Finding, Kind, Outline
from bench.analysis.gate.noise import Chance, is_by_time, recall_noise
from bench.analysis.gate.notices import notices
from bench.analysis.gate.scores import (
    RECALL,
    Held,
    cell_text,
    held_metrics,
    held_recalls,
    judge_cell,
    recall_tolerance,
    tolerances,
)
from bench.analysis.gate.times import judge_times
from bench.results.baseline import Baseline, record_of
from bench.results.columns import CELL_KEYS
from bench.results.store import StoredRun

GRAVEST_FIRST = [kind for kind in get_args(Kind) if kind not in ("changed", "advisory")]


def check(run: StoredRun, before: Baseline) -> Check:
    now, config = record_of(run), run.manifest["config"]
    allowed, runs = tolerances(config), run.runs.merge(now.cells[[*CELL_KEYS, RECALL, "hits"]], "left", CELL_KEYS)
    cells = before.cells.merge(runs, "outer", CELL_KEYS, suffixes=("_before", ""), indicator="side")
    is_shared = (cells.side == "both") & (cells.status == "ok")
    shared = cells[is_shared]
    edits = {
        dataset: edit_between(before.records.get(dataset), now.records[dataset])
        for dataset, fingerprint in now.fingerprints.items()
        if before.fingerprints.get(dataset, fingerprint) != fingerprint
    }
    scores = list(_held_scores(shared, allowed, before, now))

    findings = [finding for dataset, edit in edits.items() for finding in edit.findings(dataset)]
    findings += notices(shared, scores, allowed)
    same_data = shared[~shared.dataset.isin(list(edits))]
    for dataset, moved in same_data[same_data.split != same_data.split_before].groupby("dataset"):
        findings.append(Finding("changed", str(dataset), "", "splits", f"{len(moved)} cell(s) have other rows"))
    findings += map(_unmatched, cells[~is_shared].to_dict("records"))
    findings += [finding for cell in same_data.to_dict("records") for finding in judge_cell(cell, allowed)]
    findings += _judge_means(run, [held for held in scores if held.metric != RECALL or RECALL in allowed], edits)
    if RECALL not in allowed:
        failing = {(finding.dataset, finding.model) for finding in findings if finding.fails}
        findings += _lost_classes(run, [held for held in scores if (held.dataset, held.model) not in failing], edits)
    for (dataset, model), own in shared[shared.train_share == 1].groupby(["dataset", "model"]):
        findings += judge_times(dataset, model, own, config["regression"])
    if not (runs.status == "ok").any():
        findings.append(Finding("failed", "", "", "run", "no cell ran"))
    findings.sort(key=lambda finding: not finding.fails)
    outlines = _outlines(cells, findings, scores, before, now, edits)
    return Check(findings, outlines, allowed | {RECALL: recall_tolerance(allowed)})


def _held_scores(shared: pd.DataFrame, allowed: dict[str, float], before: Baseline, now: Baseline) -> Iterator[Held]:
    for (dataset, _, share), cells in shared.groupby(["dataset", "model", "train_share"]):
        yield from held_metrics(cells, allowed)
        if share == 1 and dataset in before.records:
            old, new = (each.records[dataset].classes for each in (before, now))
            yield from held_recalls(cells, old, new, recall_tolerance(allowed))


def _unmatched(cell: dict[str, Any]) -> Finding:
    place = (cell["dataset"], cell["model"], cell_text(cell))
    if cell["side"] == "left_only":
        return Finding("missing", *place, "is in the baseline, but not in this run")
    if cell["status"] != "ok":
        harmless = cell["status"] == "skipped" and cell["side"] == "right_only"
        return Finding("new" if harmless else "failed", *place, f"{cell['status']}: {cell['message']}")
    return Finding("new", *place, f"is not in the baseline; accuracy {cell['accuracy']:.4f}")


def _judge_means(run: StoredRun, scores: list[Held], edits: dict[str, Edit]) -> Iterator[Finding]:
    """A class has too few rows in one split, so its recall always goes by the mean.

    New rows of dated data all fall into the latest period, so that is judged alone too.
    """
    of_edited = [held for held in scores if held.dataset in edits and held.metric != RECALL]
    scores = scores + [held.latest() for held in of_edited if len(held.cells) > 1 and is_by_time(run, held)]
    tests = Counter(held.metric == RECALL for held in scores if held.dataset in edits)
    chances: dict[tuple[str, str, float], Chance] = {}
    for held in scores:
        if (edit := edits.get(held.dataset)) and not edit.is_relabelled:
            first = held.cells.iloc[0]
            key = (held.dataset, held.model, first.train_share)  # the latest period's own noise may be the harm
            chance = chances.setdefault(key, Chance(run, first, edit.turnover))
            finding = held.judged(chance.reach(held, len(tests) * tests[held.metric == RECALL]))
        elif edit or held.metric == RECALL:
            finding = held.judged()
        else:
            continue
        if finding.kind != "same" or not (held.metric == RECALL or held.is_latest):
            yield finding


def _lost_classes(run: StoredRun, scores: list[Held], edits: dict[str, Edit]) -> Iterator[Finding]:
    """Catch a class that a model has largely given up while its scores held, where the config gates no recall.

    Nobody asked for this check, so it allows for chance even on the same data.
    """
    recalls = [held for held in scores if held.metric == RECALL]
    for held in (held for held in recalls if held.judged().fails):
        noise = recall_noise(run, held)
        if edit := edits.get(held.dataset):
            noise = max(noise, Chance(run, held.cells.iloc[0], edit.turnover).reach(held, 2 * len(recalls)))
        if (finding := held.judged(noise)).fails:
            yield finding


def _outlines(
    cells: pd.DataFrame,
    findings: list[Finding],
    scores: list[Held],
    before: Baseline,
    now: Baseline,
    edits: dict[str, Edit],
) -> list[Outline]:
    gravest: dict[tuple[str, str], Finding] = {}
    for finding in sorted((f for f in findings if f.kind in GRAVEST_FIRST), key=lambda f: GRAVEST_FIRST.index(f.kind)):
        gravest.setdefault((finding.dataset, finding.model), finding)
    means: dict[tuple[str, str], dict[str, tuple[float, float]]] = defaultdict(dict)
    for held in scores:  # the largest training share comes last
        means[held.dataset, held.model][held.name] = held.means
    outlines = []
    for (dataset, model), own in cells.groupby(["dataset", "model"]):
        finding, full = gravest[dataset, model], own[own.train_share == 1]
        known = means[dataset, model] or {"accuracy": (full.accuracy_before.mean(), full.accuracy.mean())}
        score = finding.score if finding.score in known else next(iter(known))
        if finding.kind in ("missing", "new"):
            cause = "config"
        elif finding.kind == "same" and np.isclose(*known[score], rtol=0):
            cause = ""
        else:
            cause = likely_cause(before, now, dataset, model, edits.get(dataset))
        outlines.append(Outline(finding.kind, dataset, model, score, *known[score], cause, finding.by_chance))
    return sorted(outlines, key=lambda outline: GRAVEST_FIRST.index(outline.kind))
