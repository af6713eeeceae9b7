"""Judge scores and times against the baseline's, within the config's tolerances, and flag a check that means little."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import some
from bench.gate.baseline import TIME_DECIMALS, Baseline
from bench.gate.findings import Finding, FindingKind
from bench.registry import METRICS
from bench.results.manifest import StoredConfig
from bench.results.store import PHASES

DEFAULT_TOLERANCE = 0.005
DEFAULT_RECALL_TOLERANCE = 0.1  # beyond what chance explains, as a small class's recall moves in large steps
ROUNDING = 1e-9  # of the scores in a baseline file
RECALL_ROUNDING = 1e-6
RECALL = "recall"
NOTABLE_RECALL = 0.25
ADVISORY_FACTOR = 1.5  # a slowdown that is reported even where times are not gated
# Whole runs of the same code differ by up to this factor on a shared machine, which no one run's spread shows.
RUN_TO_RUN_NOISE = 2.0


@dataclass(frozen=True)
class PairedScores:
    """A model's score in the baseline and now, (n_splits,) each. With `of_class`, the score is that class's recall."""

    dataset: str
    model: str
    cells: pd.DataFrame
    metric: str
    tolerance: float
    before: np.ndarray
    now: np.ndarray
    of_class: str | None = None
    is_latest: bool = False

    def latest(self) -> "PairedScores":
        """Keep only the last split, which in dated data is the latest period."""
        return replace(self, cells=self.cells[-1:], before=self.before[-1:], now=self.now[-1:], is_latest=True)

    @property
    def name(self) -> str:
        return self.metric if self.of_class is None else f"recall of '{self.of_class}'"

    @property
    def gains(self) -> np.ndarray:
        """The improvement on each split where both sides have a score."""
        gains = (METRICS[self.metric].sign if self.of_class is None else 1) * (self.now - self.before)
        return gains[np.isfinite(gains)]

    @property
    def means(self) -> tuple[float, float]:
        both = np.isfinite(self.before + self.now)
        return (float(self.before[both].mean()), float(self.now[both].mean())) if both.any() else (np.nan, np.nan)

    def judged(self, noise: float | None = None) -> Finding:
        """Judge the mean change. `noise` is how far chance may move it, beyond the tolerance."""
        subject = f"mean of {len(self.cells):,} splits" if len(self.cells) > 1 else "the split"
        if self.is_latest:
            subject = "the latest period"
        place = (self.dataset, self.model, subject + _share_text(self.cells.train_share.iloc[0]))
        if not len(self.gains):
            is_lost = self.of_class is None and np.isfinite(self.before).any()
            return Finding("regression" if is_lost else "same", *place, f"{self.name} is now undefined", self.name)
        limit = self.tolerance + (noise or 0) + (ROUNDING if self.of_class is None else RECALL_ROUNDING)
        allowance = f"tolerance {self.tolerance:g}" + ("" if noise is None else f", and {noise:.4f} for chance")
        kind = _kind_of_change(self.gains.mean(), limit)
        by_chance = kind == "same" and abs(self.gains.mean()) > limit - (noise or 0)
        return Finding(kind, *place, _change_text(self.name, *self.means, allowance), self.name, by_chance)


def from_config(config: StoredConfig) -> dict[str, float]:
    """Read how far each gated score may fall. If no metric is gated, the run's own gets the default tolerance."""
    given = {key: value for key, value in config.regression.items() if key in METRICS and value is not None}
    recall = config.regression.get(RECALL)
    return (given or {config.metric: DEFAULT_TOLERANCE}) | ({} if recall is None else {RECALL: recall})


def for_recall(allowed: dict[str, float]) -> float:
    """Give the tolerance for recall. The default widens with a lenient one for the labels, so as not to overrule it."""
    of_labels = [value for name, value in allowed.items() if name != RECALL and METRICS[name].needs == "labels"]
    return allowed.get(RECALL, max(DEFAULT_RECALL_TOLERANCE, 2 * max(of_labels, default=0)))


def _gated_metrics(cells: pd.DataFrame | Mapping[str, object], allowed: dict[str, float]) -> dict[str, float]:
    """Pick the metrics to check. Accuracy stands in if the baseline has none of them, or nothing would be checked."""
    gated = {metric: tolerance for metric, tolerance in allowed.items() if metric != RECALL}
    is_in_baseline = any(np.any(pd.notna(cells[f"{metric}_before"])) for metric in gated)
    return gated if is_in_baseline else {"accuracy": DEFAULT_TOLERANCE}


def pair_scores(shared: pd.DataFrame, allowed: dict[str, float], old: Baseline, new: Baseline) -> list[PairedScores]:
    """Pair each model's gated metrics at each training share, and its recall of each class that both sides have."""
    pairs = []
    for (dataset, model, train_share), cells in shared.groupby(["dataset", "model", "train_share"]):
        for metric, tolerance in _gated_metrics(cells, allowed).items():
            before, now = (cells[name].to_numpy(dtype=float) for name in (f"{metric}_before", metric))
            pairs.append(PairedScores(dataset, model, cells, metric, tolerance, before, now))
        if train_share == 1 and dataset in old.records and cells.recall_before.notna().all():
            before, now = (np.array(cells[name].tolist(), dtype=float).T for name in ("recall_before", RECALL))
            earlier = dict(zip(old.records[dataset].classes, before, strict=True))
            tolerance = for_recall(allowed)
            for name, recalls in zip(new.records[dataset].classes, now, strict=True):
                if name in earlier:
                    pairs.append(PairedScores(dataset, model, cells, RECALL, tolerance, earlier[name], recalls, name))
    return pairs


def judge_cell(cell: dict[str, Any], allowed: dict[str, float]) -> list[Finding]:
    """Judge each gated metric of a cell that both sides finished on the same data."""
    place, changes = _place_of(cell), []
    for metric, tolerance in _gated_metrics(cell, allowed).items():
        before, now = cell[f"{metric}_before"], cell[metric]
        kind = _kind_of_change(METRICS[metric].sign * (now - before), tolerance + ROUNDING)
        if pd.isna(now) and pd.notna(before):
            changes.append(Finding("regression", *place, f"{metric} was {before:.4f} and is now undefined", metric))
        elif kind != "same":
            changes.append(Finding(kind, *place, _change_text(metric, before, now, f"tolerance {tolerance:g}"), metric))
    return changes or [Finding("same", *place, "within tolerance")]


def judge_unmatched(cell: dict[str, Any]) -> Finding:
    """Judge a cell that only one side finished. In `side`, left is the baseline and right is the run."""
    place = _place_of(cell)
    if cell["side"] == "left_only":
        return Finding("missing", *place, "is in the baseline, but not in this run")
    if cell["status"] != "ok":
        harmless = cell["status"] == "skipped" and cell["side"] == "right_only"
        return Finding("new" if harmless else "failed", *place, f"{cell['status']}: {cell['message']}")
    return Finding("new", *place, f"is not in the baseline; accuracy {cell['accuracy']:.4f}")


def _place_of(cell: dict[str, Any]) -> tuple[str, str, str]:
    return cell["dataset"], cell["model"], f"seed {cell['seed']}, fold {cell['fold']}{_share_text(cell['train_share'])}"


def _share_text(train_share: float) -> str:
    return "" if train_share == 1 else f", share {train_share:g}"


def _kind_of_change(gain: float, limit: float) -> FindingKind:
    if gain > limit:
        return "improvement"
    return "regression" if gain < -limit else "same"


def _change_text(name: str, before: float, now: float, allowance: str) -> str:
    return f"{name} {before:.4f} → {now:.4f} ({now - before:+.4f}; {allowance})"


def judge_times(dataset: str, model: str, cells: pd.DataFrame, settings: dict[str, float | None]) -> Iterator[Finding]:
    """Find the phases in which a model has become slower. That fails only if times are gated and comparable."""
    obstacle = None if settings["time"] else "set `regression.time` to gate on it"
    is_contended = cells.contended.astype(bool) | cells.contended_before.astype(bool)
    cells = cells if is_contended.all() else cells[~is_contended]
    if is_contended.all():
        obstacle = "not gated, as cells ran side by side"
    elif ((cells.cpu != cells.cpu_before) | (cells.threads != cells.threads_before)).any():
        obstacle = "not gated, as the CPU or the thread count differs from the baseline's"
    if obstacle and settings["time"]:
        yield Finding("advisory", dataset, model, "times", obstacle)
    factor = settings["time"] or ADVISORY_FACTOR
    for phase in PHASES:
        before, now = (cells[name].to_numpy(dtype=float) for name in (f"{phase}_before", phase))
        usual, lately = np.median(before), np.median(now)
        if lately <= factor * usual or lately - usual <= (settings["time_floor"] or 0):
            continue
        # Noise only ever adds time, so the run's quickest cell is compared with the baseline's slower ones.
        is_clear = now.min() > max(factor, RUN_TO_RUN_NOISE) * np.quantile(before, 0.75)
        detail = f"{usual * 1000:.3g} ms → {lately * 1000:.3g} ms ({lately / max(usual, 1e-6):.1f}x)"
        why = obstacle or (None if is_clear else "within the noise")
        subject = f"{phase.removesuffix('_seconds')} time"
        detail += f"; {why}" if why else f"; limit {factor:g}x"
        yield Finding("advisory" if why else "slower", dataset, model, subject, detail)


def advisories(shared: pd.DataFrame, pairs: list[PairedScores], allowed: dict[str, float]) -> Iterator[Finding]:
    """Point out where a pass would mean less than it seems to. None fails the check, so that scripts keep running."""
    if _is_the_same_run(shared):
        detail = "is this very run, so the check cannot fail. Save a baseline before a change, and check a run after it"
        yield Finding("advisory", "", "", "the baseline", detail)
    for metric, tolerance in allowed.items():
        gated = [pair for pair in pairs if pair.metric == metric and np.isfinite(pair.before).any()]
        if gated and not any(map(_can_fail, gated)):
            hint = f"For {tolerance:g}%, write {tolerance / 100:g}" if tolerance >= 1 else "It is not a minimum score"
            detail = f"can never fail, as it is how far a score may fall, and none can fall that far. {hint}"
            yield Finding("advisory", "", "", f"`{metric}: {tolerance:g}`", detail)
        if not gated and len(shared):
            detail = "is not checked, as the baseline has no such score. Save the baseline again, if this run has one"
            yield Finding("advisory", "", "", f"`{metric}: {tolerance:g}`", detail)
    lost = defaultdict(list)
    for pair in pairs:
        if pair.metric == RECALL and RECALL not in allowed and pair.means[0] >= NOTABLE_RECALL and pair.means[1] == 0:
            lost[pair.dataset, pair.model].append(f"'{pair.of_class}'")
    for place, classes in lost.items():
        yield Finding("advisory", *place, RECALL, f"it no longer finds any {some(classes)}")


def _is_the_same_run(shared: pd.DataFrame) -> bool:
    """Compare the times. No two runs take the same microseconds in every cell, unless `--resume` reused them."""
    old, new = (shared[names].to_numpy(dtype=float) for names in ([f"{name}_before" for name in PHASES], PHASES))
    return len(shared) > 0 and not shared.reused.any() and np.allclose(old, new, rtol=0, atol=10**-TIME_DECIMALS)


def _can_fail(pair: PairedScores) -> bool:
    spec = METRICS.get(pair.metric, METRICS["accuracy"])
    worst_possible = spec.limits[0] if spec.sign > 0 else spec.limits[1]
    return bool(np.nanmax(np.abs(pair.before - worst_possible)) > pair.tolerance)
