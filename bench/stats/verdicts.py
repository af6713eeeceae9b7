"""Who wins: two models compared on the splits that both finished.

A verdict is reached in four steps.

1. `_compare` estimates the gap between their scores, with an interval and a p-value from `intervals`.
2. `comparison_table` does so for every pair of models on a data set. Its `p_value` has Holm's correction for all pairs.
3. The headline is the best Naive Bayes against the best KNN (`DatasetResults.family_pair`, in `analysis`). It starts
   again from `p_unadjusted`, and `Pair.among` corrects that for the number of NB-KNN pairs alone.
4. `Pair.judged` turns the interval and the p-value into the winner's name, `equivalent` or `undecided`.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from bench.registry import METRICS, Family
from bench.results.store import PHASES, StoredRun
from bench.stats.influence import ModelPredictions, remembered
from bench.stats.intervals import ALPHA, Estimate, Evidence, holm
from bench.stats.summary import full_cells, timed_cells

CLOCK_TICK = 1e-9  # seconds
TIMES = ["fit_seconds", "predict_seconds", "total_seconds"]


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
    degrees: float  # of freedom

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
        estimate = Estimate(self.difference, self.low, self.high, self.p_unadjusted, self.degrees)
        if n_pairs > 1:
            span = METRICS[self.metric].span
            estimate = estimate.bonferroni(n_pairs).clipped(-span, span)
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
        scored = full_cells(planned).dropna(subset=config.metric)
        scored = scored.assign(total_seconds=scored[["tune_seconds", *PHASES]].sum(axis=1))
        scored = scored.sort_values(["seed", "fold"], kind="stable")
        evidence_of = remembered(lambda cells: ModelPredictions.of(run, cells).evidence(config.metric))
        times_of = remembered(lambda cells: timed_cells(cells)[TIMES].median())
        models = combinations(planned.model.unique(), 2)
        pairs = [_compare(str(dataset), a, b, config.metric, scored, evidence_of, times_of) for a, b in models]
        adjusted = holm(np.array([pair.p_unadjusted for pair in pairs]))
        for pair, p_value in zip(pairs, adjusted, strict=True):
            rows.append(asdict(replace(pair, p_value=p_value).judged(config.margin)))
    return pd.DataFrame(rows, columns=[column.name for column in fields(Pair)])


def _compare(
    dataset: str,
    a: str,
    b: str,
    metric: str,
    scored: pd.DataFrame,
    evidence_of: Callable[[pd.DataFrame], Evidence],
    times_of: Callable[[pd.DataFrame], pd.Series],
) -> Pair:
    """Estimate the gap between two models' scores, on the splits where both have one."""
    cells = scored[scored.model.isin([a, b])]
    cells = cells[cells.duplicated(["seed", "fold"], keep=False)]
    first, second = cells[cells.model == a], cells[cells.model == b]
    estimate, test, ratios = Estimate(np.nan), "none", [np.nan] * len(TIMES)
    if len(cells):
        evidence = evidence_of(first) - evidence_of(second)
        estimate, test = evidence.estimate().clipped(-METRICS[metric].span, METRICS[metric].span), evidence.test
        ratios = list(map(time_ratio, times_of(first), times_of(second)))
    gap = (estimate.value, estimate.low, estimate.high, estimate.p_value)
    method = (metric, test, len(first), estimate.p_value)
    fit, predict, total = ratios
    return Pair(dataset, a, b, *gap, "undecided", *method, fit, predict, total, estimate.degrees)


def time_ratio(first: float, second: float) -> float:
    """Divide two times, either of which may have been too short for the clock."""
    return max(first, CLOCK_TICK) / max(second, CLOCK_TICK)


def best_two(ranked: list[str], families: dict[str, Family], eligible: list[str]) -> list[str]:
    """Pick each family's best among the eligible models, or else the first two of all. The better comes first."""
    best = [next((model for model in eligible if families[model] == family), None) for family in ("nb", "knn")]
    return ranked[:2] if None in best else [model for model in ranked if model in best]
