"""How a data set differs from the baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.errors import some
from bench.gate.baseline import DataRecord, hits_of
from bench.gate.findings import Finding
from bench.gate.tolerances import Held
from bench.results.store import StoredRun
from bench.stats.intervals import SplitPredictions, predictions_in, quantile

ASSUMED_TURNOVER = 0.25  # where a baseline does not say which rows it had
NOTABLE_TURNOVER = 0.05
RELABELLED_SHARE = 0.05
MIN_RELABELLED = 3
LEFT_OF_A_LOST_CLASS = 0.25
LEFT_OF_A_SHRUNK_CLASS = 0.8
MIN_ROWS_TO_DWINDLE = 10


@dataclass(frozen=True)
class Edit:
    """`turnover` is the share of the samples that only one side has, and `relabelled` that of the others'."""

    before: DataRecord | None
    now: DataRecord
    turnover: float = ASSUMED_TURNOVER
    relabelled: float = 0.0
    is_relabelled: bool = False  # by too much to be a mere correction

    @property
    def words(self) -> str:
        if self.before is None:
            return ""
        old, new = (sum(record.sizes) for record in (self.before, self.now))
        parts = [f"{old:,} → {new:,} samples"] * bool(old and new and old != new)
        parts += [f"about {max(self.relabelled, 0.01):.0%} of the labels changed"] * bool(self.relabelled)
        parts += self._resized_classes(self.before)
        if gone := [f"'{name}'" for name in self.before.columns if self.now.columns and name not in self.now.columns]:
            parts.append(f"without the column {some(gone)}")
        if come := [
            f"'{name}'" for name in self.now.columns if self.before.columns and name not in self.before.columns
        ]:
            parts.append(f"with the new column {some(come)}")
        is_sketched = self.before.rows and self.now.rows and not gone and not come
        if is_sketched and self.turnover > abs(old - new) / (old + new) + NOTABLE_TURNOVER:
            parts.append(f"about {self.turnover:.0%} of the samples differ in some value")
        return ", ".join(parts)

    def _resized_classes(self, before: DataRecord) -> list[str]:
        """The one that has shrunk the most against the others, if by much."""
        old, new = (dict(zip(each.classes, each.sizes, strict=False)) for each in (before, self.now))
        growth = sum(new.values()) / max(1, sum(old.values()))
        left = {name: new[name] / (old[name] * growth) for name in old if name in new and old[name]}
        names = [name for name in sorted(left, key=left.__getitem__)[:1] if left[name] < LEFT_OF_A_SHRUNK_CLASS]
        return [f"class '{name}' {old[name]:,} → {new[name]:,}" for name in names]

    def findings(self, dataset: str) -> Iterator[Finding]:
        how = "means are held to the tolerance alone" if self.is_relabelled else "means are judged, allowing for chance"
        what = f"is not the baseline's{f' ({self.words})' * bool(self.words)}"
        yield Finding("changed", dataset, "", "data", f"{what}, so {how}; a new baseline makes the gate exact again")
        if self.before is None:
            return
        gone = [f"'{name}'" for name in self.before.classes if name not in self.now.classes]
        come = [f"'{name}'" for name in self.now.classes if name not in self.before.classes]
        if len(gone) > len(come):
            yield Finding("missing", dataset, "", "classes", f"no sample has the class {some(gone)} any more")
        elif come:
            instead = f" in place of {some(gone)}" * bool(gone)
            yield Finding("changed", dataset, "", "classes", f"there is now the class {some(come)}{instead}")
        old, new = (dict(zip(each.classes, each.sizes, strict=False)) for each in (self.before, self.now))
        shrinking = min(1, sum(new.values()) / max(1, sum(old.values())))
        for name in (name for name in old if name in new and old[name] * shrinking >= MIN_ROWS_TO_DWINDLE):
            if new[name] < LEFT_OF_A_LOST_CLASS * old[name] * shrinking:
                detail = f"the class '{name}' has dwindled from {old[name]:,} samples to {new[name]:,}"
                yield Finding("missing", dataset, "", "classes", detail)


def edit_between(before: DataRecord | None, now: DataRecord) -> Edit:
    if before is None or not before.rows or not now.rows:
        return Edit(before, now)
    # Each side keeps the samples with the lowest checksums, so up to the lower end both are complete.
    end = min(max(before.rows), max(now.rows))
    old, new = ({key: name for key, name in each.rows.items() if key <= end} for each in (before, now))
    shared = old.keys() & new.keys()
    labels = [(old[key], new[key]) for key in shared if old[key] in now.classes and new[key] in before.classes]
    changed = sum(first != second for first, second in labels)
    is_relabelled = changed >= max(MIN_RELABELLED, RELABELLED_SHARE * len(labels))
    return Edit(before, now, 1 - 2 * len(shared) / (len(old) + len(new)), changed / max(1, len(labels)), is_relabelled)


# JOINED: How far chance moves a mean score when the data is edited, as that deals other rows to every split.

# For a whole check. It is well under 5%, as every later run meets the same baseline, which may be a lucky one.
FALSE_ALARMS = 0.01
UNSEEN_TRAINING = 1.5  # a single split does not show how much the luck of the training rows adds
DEGREES_OF_A_FORMULA = 30


def is_by_time(run: StoredRun, held: Held) -> bool:
    return bool(run.info.datasets[held.dataset].split.method == "time")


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
            code = self.run.info.datasets[held.dataset].classes.index(held.of_class)
            units, recall = (
                max(1, len(np.unique(self._labels.units[self._labels.classes == code]))),
                np.mean(held.means),
            )
            yield 2 * recall * (1 - recall) / units, DEGREES_OF_A_FORMULA
        elif answers := predictions_in(self.run, self.first, held.metric):
            error, degrees = answers.error()
            if np.isfinite(error):
                yield error**2 * (1 + _spread_before(held, answers)), degrees

    @cached_property
    def _labels(self) -> SplitPredictions | None:
        return predictions_in(self.run, self.first, "accuracy")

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


def _spread_before(held: Held, answers: SplitPredictions) -> float:
    """The baseline's variance over the run's. A score that is nearer its best varies less, as a share does."""
    low, high = answers.spec.limits
    before, now = ((mean - low) * (high - mean) for mean in held.means)
    return min(1.0, before / now) if np.isfinite(high) and now > 0 else 1.0
