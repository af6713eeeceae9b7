"""Compare a run with a baseline, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bench.catalogue.metrics import METRICS
from bench.results.columns import CELL_KEYS, PHASES

DEFAULT_TOLERANCE = 0.005
ADVISORY_FACTOR = 1.5
ROUNDING = 1e-9  # of the scores in a baseline file
# Whole runs of the same code differ by up to this factor on a shared machine, which no one run's spread shows.
RUN_TO_RUN_NOISE = 2.0

Kind = Literal["regression", "missing", "failed", "slower", "improvement", "new", "changed", "advisory", "same"]
FAILING = ("regression", "missing", "failed", "slower")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    dataset: str
    model: str
    subject: str  # a cell, a time, or the data
    detail: str

    @property
    def fails(self) -> bool:
        return self.kind in FAILING


def tolerances(config: dict[str, Any]) -> dict[str, float]:
    """The configured ones; without any, the run's own metric is held to the default."""
    given = {key: value for key, value in config["regression"].items() if key in METRICS and value is not None}
    return given or {config["metric"]: DEFAULT_TOLERANCE}


def compare(
    runs: pd.DataFrame, manifest: dict[str, Any], baseline: pd.DataFrame, fingerprints: dict[str, str]
) -> list[Finding]:
    """At least one finding for each cell of either side, failures first."""
    config, findings = manifest["config"], []
    cells = baseline.merge(runs, "outer", CELL_KEYS, suffixes=("_before", ""), indicator="side")
    for dataset, facts in manifest["datasets"].items():
        if fingerprints.get(dataset, facts["fingerprint"]) != facts["fingerprint"]:
            findings.append(Finding("changed", dataset, "", "data", "the samples or labels are not the baseline's"))
        shared = cells[(cells.dataset == dataset) & (cells.side == "both")]
        if moved := (shared.split != shared.split_before).sum():
            findings.append(Finding("changed", dataset, "", "splits", f"{moved} cell(s) have other rows"))
    allowed = tolerances(config)
    findings += [finding for cell in cells.to_dict("records") for finding in _judge_cell(cell, allowed)]
    timed = cells[(cells.side == "both") & (cells.status == "ok") & (cells.train_share == 1)]
    for (dataset, model), group in timed.groupby(["dataset", "model"]):
        findings += _judge_times(dataset, model, group, config["regression"])
    if not (runs.status == "ok").any():
        findings.append(Finding("failed", "", "", "run", "no cell ran"))
    return sorted(findings, key=lambda finding: not finding.fails)


def _judge_cell(cell: dict[str, Any], allowed: dict[str, float]) -> Iterator[Finding]:
    subject = f"seed {cell['seed']}, fold {cell['fold']}"
    subject += "" if cell["train_share"] == 1 else f", share {cell['train_share']:g}"

    def found(kind: Kind, detail: str) -> Finding:
        return Finding(kind, cell["dataset"], cell["model"], subject, detail)

    if cell["side"] == "left_only":
        yield found("missing", "is in the baseline, but not in this run")
    elif cell["status"] != "ok":
        harmless = cell["status"] == "skipped" and cell["side"] == "right_only"
        yield found("new" if harmless else "failed", f"{cell['status']}: {cell['message']}")
    elif cell["side"] == "right_only":
        yield found("new", f"is not in the baseline; accuracy {cell['accuracy']:.4f}")
    else:
        changes = []
        if all(pd.isna(cell[f"{metric}_before"]) for metric in allowed):  # or nothing would be checked
            allowed = {"accuracy": DEFAULT_TOLERANCE}
        for metric, tolerance in allowed.items():
            before, now = cell[f"{metric}_before"], cell[metric]
            gain = METRICS[metric].sign * (now - before)
            if pd.isna(now) and pd.notna(before):
                changes.append(found("regression", f"{metric} was {before:.4f} and is now undefined"))
            elif abs(gain) > tolerance + ROUNDING:
                detail = f"{metric} {before:.4f} → {now:.4f} ({now - before:+.4f}; tolerance {tolerance:g})"
                changes.append(found("improvement" if gain > 0 else "regression", detail))
        yield from changes or [found("same", "within tolerance")]


def _judge_times(dataset: str, model: str, cells: pd.DataFrame, settings: dict[str, Any]) -> Iterator[Finding]:
    obstacle = None if settings["time"] else "set `regression.time` to gate on it"
    if (cells.contended.astype(bool) | cells.contended_before.astype(bool)).any():
        obstacle = "not gated, as cells ran side by side"
    elif ((cells.cpu != cells.cpu_before) | (cells.threads != cells.threads_before)).any():
        obstacle = "not gated, as the CPU or the thread count differs from the baseline's"
    if obstacle and settings["time"]:
        yield Finding("advisory", dataset, model, "times", obstacle)
    factor = settings["time"] or ADVISORY_FACTOR
    for phase in PHASES:
        before, now = (cells[name].to_numpy(dtype=float) for name in (f"{phase}_before", phase))
        usual, lately = np.median(before), np.median(now)
        if lately <= factor * usual or lately - usual <= settings["time_floor"]:
            continue
        # Noise only ever adds time, so the run's quickest cell is held against the baseline's slower ones.
        clear = now.min() > max(factor, RUN_TO_RUN_NOISE) * np.quantile(before, 0.75)
        detail = f"{usual * 1000:.3g} ms → {lately * 1000:.3g} ms ({lately / max(usual, 1e-6):.1f}x)"
        why = obstacle or (None if clear else "within the noise")
        subject = f"{phase.removesuffix('_seconds')} time"
        yield Finding(
            "advisory" if why else "slower", dataset, model, subject, f"{detail}; {why or f'limit {factor:g}x'}"
        )
