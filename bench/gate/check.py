"""Compare a run with a baseline: cell by cell on the same data, and by means where the data was edited."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from bench.errors import UserError, some
from bench.features.embed import ENCODER, SHOWN_DIGITS
from bench.gate.baseline import Baseline, record_of
from bench.gate.edited_data import Chance, Edit, edit_between, is_by_time, recall_noise
from bench.gate.findings import Check, Finding, FindingKind, Outline, junit_xml, regression_markdown
from bench.gate.tolerances import (
    RECALL,
    Held,
    cell_text,
    held_metrics,
    held_recalls,
    judge_cell,
    judge_times,
    notices,
    recall_tolerance,
    tolerances,
)
from bench.results.folder import RunFolder, open_for_writing, read_manifest
from bench.results.store import CELL_KEYS, StoredRun

CHECK_FILES = ("regression.md", "junit.xml")
GRAVEST_FIRST = [kind for kind in get_args(FindingKind) if kind not in ("changed", "advisory")]


def check(run: StoredRun, before: Baseline) -> Check:
    now, config = record_of(run), run.info.config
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
        findings += judge_times(dataset, model, own, config.regression)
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
    probabilities: dict[tuple[str, str, float], Chance] = {}
    for held in scores:
        if (edit := edits.get(held.dataset)) and not edit.is_relabelled:
            first = held.cells.iloc[0]
            key = (held.dataset, held.model, first.train_share)  # the latest period's own noise may be the harm
            chance = probabilities.setdefault(key, Chance(run, first, edit.turnover))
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


# JOINED: What differs between a run and the baseline, and so may have moved a model's scores.

PROGRAM = "nbknn-bench"


def likely_cause(before: Baseline, now: Baseline, dataset: str, model: str, edit: Edit | None) -> str:
    """All that differs, the likeliest first."""
    causes = [f"data{f' ({edit.words})' * bool(edit.words)}"] if edit else []
    if dataset not in before.records or dataset not in now.records:
        return "; ".join(causes) or "not the data; this baseline does not record the config, code or libraries"
    old, new = before.records[dataset], now.records[dataset]
    was, has = old.models[model], new.models[model]
    keys = [_changed_steps(was.steps, has.steps)] if was.steps != has.steps and was.settings != has.settings else []
    keys = (keys or _differing(was.settings, has.settings)) + _differing(old.settings, new.settings)
    causes = [f"config ({some(keys)})"] * bool(keys) + causes
    causes += ["code (the model's, a step's or the loader's)"] * _both_differ(was.code, has.code)
    names = [name for name in before.versions if _both_differ(before.versions[name], now.versions.get(name))]
    if PROGRAM not in names and _both_differ(before.code, now.code):
        causes.append(f"code (of {PROGRAM})")
    changes = {name: (before.versions[name], now.versions[name]) for name in names}
    for name in (name for name in names if name.startswith(ENCODER)):
        causes.append(f"the weights of {name} ({' → '.join(each[:SHOWN_DIGITS] for each in changes.pop(name))})")
    if versions := [f"{name} {' → '.join(change)}" for name, change in changes.items()]:
        causes.append(f"library versions ({some(versions)})")
    return "; ".join(causes) or "nothing that is recorded; perhaps the CPU, or randomness or code within an object"


def _changed_steps(before: str, now: str) -> str:
    """Without the first steps, as far as both have them."""
    old, new = before.split(" + "), now.split(" + ")
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    return f"{' + '.join(old)} is now {' + '.join(new)}"


def _differing(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [key for key in before | now if before.get(key) != now.get(key)]


def _both_differ(before: str | None, now: str | None) -> bool:
    """False if either side does not know."""
    return None not in (before, now) and before != now


def publish_check(path: Path, baseline: Baseline) -> Check:
    """Check the run in this folder against the baseline, and write the outcome there."""
    read_manifest(path)  # before the lock creates anything there
    with open_for_writing(path) as folder:
        run = StoredRun.read(path)
        outcome = check(run, baseline)
        with folder.replacing(run.info, keep=run.info.files) as staged:
            (staged / "regression.md").write_text(regression_markdown(outcome), encoding="utf-8")
            (staged / "junit.xml").write_bytes(junit_xml(outcome.findings))
    return outcome


def withdraw_check(path: Path) -> None:
    """Remove the last check's files. Should a new check end in an error, CI must not post those in its place."""
    if RunFolder(path).own_files().isdisjoint(CHECK_FILES):
        return
    with open_for_writing(path) as folder:
        for name in folder.own_files().intersection(CHECK_FILES):
            (path / name).unlink(missing_ok=True)
        with suppress(UserError):  # a damaged manifest is for the run to replace, or the check to report
            manifest = read_manifest(path)
            with folder.replacing(manifest, keep=set(manifest.files).difference(CHECK_FILES)):
                pass
