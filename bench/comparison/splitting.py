"""Work out how `compare` splits a data set: its folds, its rounds, and how many rows it tests."""

from math import ceil

import numpy as np

from bench.comparison.references import count_values
from bench.comparison.sources import DatasetEntry
from bench.data.dataset import Dataset
from bench.errors import UserError, some
from bench.registry import METRICS
from bench.utils.rows import count_groups

FOLDS = 5  # or periods
TEST_SHARE = 0.2  # of a holdout
# Small data is cross-validated twice, which shows how stable each model is and so narrows its interval.
MAX_UNITS_TO_REPEAT = 500
MAX_WORK_TO_REPEAT = 500_000  # values times folds
# Where two models differ on a tenth of so many rows, their gap is known to ±0.003, well within the default margin.
ENOUGH_TEST_ROWS = 40_000
MAX_TEST_ROWS = 200_000  # for a metric that rests on a rare class
WORTH_LIMITING = 1.5  # times as many test rows as are needed


def add_split(entry: DatasetEntry, dataset: Dataset, folds: int | None, seeds: int | None, metric: str) -> None:
    """Give the entry its `split`. `folds` and `seeds` are the user's flags."""
    if entry.time:
        entry.keys["split"] = {"method": "time", "by": entry.time, "folds": folds or FOLDS}
        if seeds:
            entry.decisions.append("Splits by time are not random, so --seeds has no effect.")
        return
    if dataset.is_test is not None:
        if folds or seeds:
            flag = "--folds" if folds else "--seeds"
            entry.decisions.append(f"It has a test part of its own, so there is one split, whatever {flag} says.")
        return
    sizes = np.bincount(dataset.y)
    if seeds and not folds:
        split: dict[str, object] = {"seeds": list(range(seeds))}
        if sizes.min() > 1 and len(sizes) > TEST_SHARE * len(dataset):
            split["test_size"] = len(sizes)
            reason = "a fifth would be fewer than the classes"
            entry.decisions.append(f"Each split tests {len(sizes):,} samples, as {reason}.")
    else:
        n_folds = _checked_folds(dataset, folds) if folds else _default_folds(dataset, metric, entry.decisions)
        split = {"folds": n_folds, "seeds": list(range(seeds or _n_rounds(dataset, n_folds, metric)))}
    if singletons := [f"'{dataset.classes[code]}'" for code in np.flatnonzero(sizes == 1)]:
        split["stratify"] = False
        entry.decisions.append(f"The splits are not stratified, as only one sample has the class {some(singletons)}.")
    entry.keys["split"] = split


def limit_test_rows(entry: DatasetEntry, dataset: Dataset, metric: str) -> None:
    """On large data, test only as many rows as the verdict needs, as each costs KNN a search of all training rows."""
    needed = ENOUGH_TEST_ROWS
    if METRICS[metric].by_class:  # the variance of a mean over classes, against that with equal classes
        sizes = np.bincount(dataset.y)
        sizes = sizes[sizes > 0]
        needed = min(int(needed * sizes.mean() * (1 / sizes).mean()), MAX_TEST_ROWS)
    split = entry.keys.get("split", {})
    if split:
        n_splits = split.get("folds") or min(len(split["seeds"]), FOLDS)
        n_tested = len(dataset) * (1 if "folds" in split else n_splits * TEST_SHARE)
    else:
        n_splits, n_tested = 1, np.count_nonzero(np.asarray(dataset.is_test))
    if n_tested > WORTH_LIMITING * needed:
        limit = ceil(needed / n_splits)
        entry.keys["split"] = split | {"max_test_rows": limit}
        entry.decisions.append(
            f"Each split trains on all its training rows, but tests only a random {limit:,} of the others, as each "
            "costs KNN a search; to test them all, `run` a copy of config.yaml without `max_test_rows`."
        )


def _checked_folds(dataset: Dataset, folds: int) -> int:
    sizes = np.bincount(dataset.y)
    most = min(_count_units(dataset), sizes.max() if sizes.min() > 1 else len(dataset))
    if folds > max(most, 2):
        raise UserError(f"--folds {folds} is too many for this data, which can fill at most {most}.")
    return folds


def _default_folds(dataset: Dataset, metric: str, decisions: list[str]) -> int:
    """Take five folds, or as many as can each test a whole group, and all the classes that the metric needs."""
    sizes = np.bincount(dataset.y)
    n_units = _count_units(dataset)
    limits = {f"there are only {n_units} {'samples' if dataset.groups is None else 'groups'}": n_units}
    if sizes.min() > 1:  # or the folds are not stratified
        code = np.argsort(sizes)[0 if METRICS[metric].by_class else -2]
        limits[f"each is to test the class '{dataset.classes[code]}', which has {sizes[code]} samples"] = sizes[code]
    reason = min(limits, key=limits.__getitem__)
    if limits[reason] >= FOLDS:
        return FOLDS
    n_folds = max(2, int(limits[reason]))
    decisions.append(f"It uses {n_folds} folds, as {reason}.")
    return n_folds


def _n_rounds(dataset: Dataset, n_folds: int, metric: str) -> int:
    if (n_units := _count_units(dataset)) <= n_folds:  # a second round would have the same folds
        return 1
    if METRICS[metric].by_class:  # such a score is known no better than the rarest class's part in it
        n_units = min(n_units, len(dataset.classes) * np.bincount(dataset.y).min())
    return 2 if n_units <= MAX_UNITS_TO_REPEAT and n_folds * count_values(dataset) <= MAX_WORK_TO_REPEAT else 1


def _count_units(dataset: Dataset) -> int:
    return len(dataset) if dataset.groups is None else count_groups(dataset.groups)
