"""How far chance moves a mean score when the data is edited, as that deals other rows to every split."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.analysis.answers import Answers, answers_in
from bench.analysis.gate.scores import Held
from bench.analysis.statistics import quantile
from bench.results.baseline import hits_of
from bench.results.store import StoredRun

# For a whole check. It is well under 5%, as every later run meets the same baseline, which may be a lucky one.
FALSE_ALARMS = 0.01
UNSEEN_TRAINING = 1.5  # a single split does not show how much the luck of the training rows adds
DEGREES_OF_A_FORMULA = 30


def is_by_time(run: StoredRun, held: Held) -> bool:
    return bool(run.manifest["datasets"][held.dataset]["split"]["method"] == "time")


def recall_noise(run: StoredRun, held: Held) -> float:
    """How much of a fall in a class's recall may be chance, given how few of its samples were tested."""
    rows = run.predictions
    tested = rows["sample"][(rows.dataset == held.dataset) & (rows.model == held.model) & (rows.true == held.of_class)]
    fall = max(0.0, held.means[0] - held.means[1])
    # As in McNemar's test, each of the samples that changed sides might have gone either way.
    return quantile(np.inf, FALSE_ALARMS) * float(np.sqrt(fall / max(1, tested.nunique())))


@dataclass(frozen=True)
class Chance:
    """For one model of a run. `first` is the first cell that both sides finished."""

    run: StoredRun
    first: pd.Series
    turnover: float

    def reach(self, held: Held, tests: int) -> float:
        """The loss that it causes in any of so many tests only rarely.

        The changes of the splits show their own variance, but few splits show it poorly, so that of the test rows is
        a floor. New samples add Nadeau and Bengio's term, in proportion to their share.
        """
        if not (count := len(held.gains)):
            return 0.0
        by_rows, row_degrees = next(self._by_rows(held), (0.0, 1.0))
        by_rows *= 1 if held.is_latest else self._unsettled
        by_rows *= 1 if count > 1 else UNSEEN_TRAINING
        beyond = max(0.0, self._by_splits(held) - by_rows) if count > 1 else 0.0
        if not (variance := by_rows + beyond):
            return 0.0
        degrees = variance**2 / (by_rows**2 / row_degrees + beyond**2 / max(1, count - 1))  # Satterthwaite's
        overlap = self.turnover * held.cells.n_test.mean() / held.cells.n_train.mean()
        return quantile(degrees, FALSE_ALARMS / tests) * float(np.sqrt(variance * (1 / count + overlap)))

    def _by_splits(self, held: Held) -> float:
        """Harm may strike only some periods, and must not pass for noise: there the baseline's spread is a limit."""
        variance = float(held.gains.var(ddof=1))
        return min(variance, 2 * float(np.nanvar(held.before, ddof=1))) if is_by_time(self.run, held) else variance

    def _by_rows(self, held: Held) -> Iterator[tuple[float, float]]:
        """The variance of a change between unrelated test rows, and its degrees of freedom, if the run shows them."""
        if held.of_class is not None and self._labels:
            code = self.run.manifest["datasets"][held.dataset]["classes"].index(held.of_class)
            units, recall = (
                max(1, len(np.unique(self._labels.units[self._labels.classes == code]))),
                np.mean(held.means),
            )
            yield 2 * recall * (1 - recall) / units, DEGREES_OF_A_FORMULA
        elif answers := answers_in(self.run, self.first, held.metric):
            error, degrees = answers.error()
            if np.isfinite(error):
                yield error**2 * (1 + _spread_before(held, answers)), degrees

    @cached_property
    def _labels(self) -> Answers | None:
        return answers_in(self.run, self.first, "accuracy")

    @cached_property
    def _unsettled(self) -> float:
        """How often the two sides differ on the n-th test row, over how often unrelated rows would.

        That is near 1 after a reshuffle, and far less where the same rows are tested, as with a `test` file.
        """
        if pd.isna(self.first.hits_before) or pd.isna(self.first.hits):
            return 1.0
        short, long = sorted(map(hits_of, (self.first.hits_before, self.first.hits)), key=len)
        unrelated = short.mean() + long.mean() - 2 * short.mean() * long.mean()
        differing = (short != long[: len(short)]).sum() + unrelated * (len(long) - len(short))
        return float(min(1, (differing + 2) / (unrelated * len(long) + 2)))


def _spread_before(held: Held, answers: Answers) -> float:
    """The baseline's variance over the run's. A score that is nearer its best varies less, as a share does."""
    low, high = answers.spec.limits
    before, now = ((mean - low) * (high - mean) for mean in held.means)
    return min(1.0, before / now) if np.isfinite(high) and now > 0 else 1.0
