"""Who wins: two models compared on the splits that both finished.

A verdict is reached in four steps.

1. `_difference` estimates the gap between their scores, with an interval and a p-value from `intervals`.
2. `comparison_table` does so for every pair of models on a data set. Its `p_value` has Holm's correction for all pairs.
3. The headline is the best Naive Bayes against the best KNN (`DatasetResults.family_pair`, in `analysis`). It starts
   again from `p_unadjusted`, and `Pair.among` corrects that for the number of NB-KNN pairs alone.
4. `Pair.judged` turns the interval and the p-value into the winner's name, `equivalent` or `undecided`.
"""

from dataclasses import asdict, dataclass, fields, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from bench.registry import METRICS, Family
from bench.results.store import PHASES, StoredRun
from bench.stats.intervals import ALPHA, Estimate, holm, predictions_in
from bench.stats.summary import full_cells, mean_over

CLOCK_TICK = 1e-9  # seconds


@dataclass(frozen=True)
class Pair:
    """A row of `comparisons.csv`. `difference` is a's score less b's, and the ratios are a's time over b's."""

    dataset: str
    model_a: str
    model_b: str
    difference: float
    low: float
    high: float
    p_value: float
    verdict: str
    metric: str
    test: str
    n_splits: int
    p_unadjusted: float
    fit_ratio: float
    predict_ratio: float
    total_ratio: float

    @property
    def models(self) -> tuple[str, str]:
        return self.model_a, self.model_b

    @property
    def lead(self) -> float:
        """By how much a is better than b, whichever way the metric runs."""
        return METRICS[self.metric].sign * self.difference

    def judged(self, margin: float) -> Self:
        """Fill in the verdict. Two models are equivalent if the whole interval lies within the margin."""
        if -margin <= self.low and self.high <= margin:
            return replace(self, verdict="equivalent")
        if self.p_value < ALPHA:
            return replace(self, verdict=self.model_a if self.lead > 0 else self.model_b)
        return replace(self, verdict="undecided")

    def among(self, n_pairs: float, margin: float) -> Self:
        """Judge it anew, allowing for its having been picked from so many pairs."""
        estimate = Estimate(self.difference, self.low, self.high, self.p_unadjusted)
        if n_pairs > 1:
            span = METRICS[self.metric].span
            estimate = estimate.bonferroni(n_pairs, degrees=self.n_splits - 1 or np.inf).clipped(-span, span)
        return replace(self, low=estimate.low, high=estimate.high, p_value=estimate.p_value).judged(margin)

    def led_by(self, model: str) -> Self:
        """Give the same comparison with this model as `model_a`."""
        if model == self.model_a:
            return self
        turned = replace(self, model_a=self.model_b, model_b=self.model_a)
        turned = replace(turned, difference=0 - self.difference, low=-self.high, high=-self.low)
        fit, predict, total = 1 / self.fit_ratio, 1 / self.predict_ratio, 1 / self.total_ratio
        return replace(turned, fit_ratio=fit, predict_ratio=predict, total_ratio=total)


def comparison_table(run: StoredRun) -> pd.DataFrame:
    """Compare every pair of models on each data set, for `comparisons.csv`."""
    config, rows = run.info.config, []
    for dataset, planned in run.runs.groupby("dataset", sort=False):
        scored = full_cells(planned).dropna(subset=config.metric).set_index(["seed", "fold"], drop=False)
        scored["total_seconds"] = scored[["tune_seconds", *PHASES]].sum(axis=1)
        pairs = [_compare(run, str(dataset), scored, a, b) for a, b in combinations(planned.model.unique(), 2)]
        adjusted = holm(np.array([pair.p_unadjusted for pair in pairs]))
        for pair, p_value in zip(pairs, adjusted, strict=True):
            rows.append(asdict(replace(pair, p_value=p_value).judged(config.margin)))
    return pd.DataFrame(rows, columns=[column.name for column in fields(Pair)])


def _compare(run: StoredRun, dataset: str, scored: pd.DataFrame, a: str, b: str) -> Pair:
    metric = run.info.config.metric
    first, second = scored[scored.model == a], scored[scored.model == b]
    both = first.index.intersection(second.index)
    first, second = first.loc[both], second.loc[both]
    estimate, test = _difference(run, first, second, metric)
    estimate = estimate.clipped(-METRICS[metric].span, METRICS[metric].span)
    gap = (estimate.value, estimate.low, estimate.high, estimate.p_value)
    times = ("fit_seconds", "predict_seconds", "total_seconds")
    ratios = [time_ratio(first[time].median(), second[time].median()) if len(both) else np.nan for time in times]
    return Pair(dataset, a, b, *gap, "undecided", metric, test, len(both), estimate.p_value, *ratios)


def _difference(run: StoredRun, first: pd.DataFrame, second: pd.DataFrame, metric: str) -> tuple[Estimate, str]:
    """Estimate the gap between two models' cells on the same splits, and name the test."""
    differences = (first[metric] - second[metric]).to_numpy(dtype=float)
    if len(differences) > 1:
        return mean_over(run, first, differences, metric)
    if not len(differences):
        return Estimate(np.nan), "none"
    a = predictions_in(run, first.iloc[0], metric)
    b = predictions_in(run, second.iloc[0], metric)
    return a.against(b) if a and b else (Estimate(differences[0]), "none")


def time_ratio(first: float, second: float) -> float:
    """Divide two times, either of which may have been too short for the clock."""
    return max(first, CLOCK_TICK) / max(second, CLOCK_TICK)


def best_two(ranked: list[str], families: dict[str, Family], eligible: list[str]) -> list[str]:
    """Pick each family's best among the eligible models, or else the first two of all. The better comes first."""
    best = [next((model for model in eligible if families[model] == family), None) for family in ("nb", "knn")]
    return ranked[:2] if None in best else [model for model in ranked if model in best]
