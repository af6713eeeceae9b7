"""What a model said of one split's test rows, and how far its score there could be chance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.analysis.classes import class_codes
from bench.analysis.statistics import Estimate, Score, jackknife, least_error, mcnemar, permuted
from bench.bayes.beta import Beta
from bench.catalogue.metrics import METRICS, MetricSpec
from bench.results.columns import SPLIT_KEYS
from bench.results.store import StoredRun

STRETCHES = 10  # of a single period


@dataclass(frozen=True)
class Answers:
    """`true` and `said` are what the metric's function takes. Rows that go together share a number in `units`."""

    spec: MetricSpec
    score: Score
    true: np.ndarray
    said: np.ndarray
    classes: np.ndarray
    units: np.ndarray

    @property
    def is_grouped(self) -> bool:
        return bool(self.units.max() + 1 < len(self.units))

    def score_on(self, rows: np.ndarray | slice = slice(None)) -> float:
        return self.score(self.true[rows], self.said[rows])

    @property
    def least_error(self) -> float:
        sizes = np.unique(self.classes, return_counts=True)[1]  # a row of the rarest moves a mean over classes most
        return least_error(len(sizes) * sizes.min() if self.spec.by_class else len(self.classes))

    def error(self) -> tuple[float, float]:
        """The score's standard error, and its degrees of freedom."""
        error, degrees = jackknife(self.score_on, self.units, self.classes)
        return max(error, self.least_error), degrees

    def belief(self) -> Beta:
        """The posterior of the share of right answers. Rows that are right or wrong by groups count for less."""
        rows, share = float(len(self.true)), self.score_on()
        if self.is_grouped:
            error, _ = jackknife(self.score_on, self.units, self.classes)
            groups = self.units.max() + 1
            rows = float(np.clip(share * (1 - share) / error**2, groups, rows)) if error > 0 else groups
        return Beta(1 + share * rows, 1 + (1 - share) * rows)

    def estimate(self) -> Estimate:
        value = self.score_on()
        if not self.spec.counts_hits:
            return Estimate.by_t(value, *self.error()).within(*self.spec.limits)
        low, high = self.belief().interval()
        return Estimate(value, min(low, value), max(high, value))

    def against(self, other: "Answers") -> tuple[Estimate, str]:
        """This score less the other's, and the name of the test."""
        if self.spec.counts_hits and not self.is_grouped:
            return mcnemar(self.said == self.true, other.said == self.true), "McNemar"
        value = self.score_on() - other.score_on()
        error, degrees = jackknife(lambda rows: self.score_on(rows) - other.score_on(rows), self.units, self.classes)
        if np.isnan(error):
            return Estimate(value), "none"
        estimate = Estimate.by_t(value, max(error, self.least_error), degrees)
        if self.spec.needs != "labels":  # two models' probabilities have different scales, and cannot be swapped
            return estimate, "jackknife"
        p_value = permuted(self.score, self.true, self.said, other.said, self.units)
        return Estimate(value, estimate.low, estimate.high, p_value).agreeing(), "permutation"


def answers_in(run: StoredRun, cell: pd.Series, metric: str) -> Answers | None:
    """`cell` is a row of `runs`. None if the run does not hold the probabilities that the metric needs."""
    spec, facts = METRICS[metric], run.manifest["datasets"][cell.dataset]
    classes, rows = facts["classes"], _rows_of(run.predictions, cell)
    true = codes = class_codes(rows.true, classes)
    if spec.needs == "labels":
        said = class_codes(rows.predicted, classes)
    else:
        shares = _rows_of(run.distributions, cell)[["true_share", "predicted_share"]].to_numpy(dtype=float)
        if not len(shares) or np.isnan(shares).any():
            return None
        true_shares, said = shares.T.reshape(2, -1, len(classes))
        true = true_shares if spec.needs == "shares" else codes
    units = np.arange(len(rows)) if rows.group.isna().any() else pd.factorize(rows.group)[0]
    if facts["split"]["method"] == "time":  # the rows are in its order, and neighbours in time err alike
        units = pd.factorize(np.arange(len(rows)) * STRETCHES // len(rows))[0]
    positive = classes.index(facts["positive"]) if facts["positive"] is not None else None
    return Answers(spec, spec.scorer(positive), true, said, codes, units)


def _rows_of(table: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    for key in reversed(SPLIT_KEYS):  # numbers first, as they are quick to compare
        table = table[table[key] == cell[key]]
    return table
