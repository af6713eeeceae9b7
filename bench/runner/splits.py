"""Divide the rows into train and test. A split depends on the data and its settings alone, never on a model."""

import warnings
from dataclasses import dataclass
from math import ceil

import numpy as np
import xxhash

from bench.config.entries import Split
from bench.data.dataset import Dataset
from bench.errors import UserError, some
from bench.pipeline.folds import assign_groups, folds_of, forward_folds, shuffled_folds
from bench.utils.rows import count_groups, first_of_group, sample_rows

AMPLE_ROWS = 1000
FEW_COPIES = 0.15  # of a class
MAX_LEFT_OUT = 0.8  # of the training rows, as copies of test rows


@dataclass(frozen=True)
class SplitRows:
    """The numbers of the rows on each side of one split."""

    train: np.ndarray
    test: np.ndarray

    def fingerprint(self) -> str:
        return xxhash.xxh3_64_hexdigest(np.concatenate([self.train, [-1], self.test]).astype("<i8", copy=False).data)


def method_of(dataset: Dataset, split: Split) -> str:
    """Give the split's method: by default a holdout, or the data set's own test part if it has one."""
    return split.method or ("holdout" if dataset.is_test is None else "given")


def seeds_of(dataset: Dataset, split: Split) -> tuple[int, ...]:
    """Give the seeds to run. A split that is not random runs once, as repeating it would feign certainty."""
    return split.seeds[:1] if method_of(dataset, split) in ("given", "time") else split.seeds


def times_of(dataset: Dataset) -> np.ndarray:
    """Give each row's time, which is its position unless a column was named."""
    return np.arange(len(dataset)) if dataset.times is None else dataset.times


def make_splits(dataset: Dataset, groups: np.ndarray | None, split: Split, seed: int) -> list[SplitRows]:
    """Make a seed's splits: one for a holdout or a given split, and otherwise one for each fold or period."""
    splits = _whole_splits(dataset, groups, split, seed)
    if split.max_test_rows is None:
        return splits
    return [SplitRows(rows.train, rows.test[sample_rows(len(rows.test), split.max_test_rows)]) for rows in splits]


def _whole_splits(dataset: Dataset, groups: np.ndarray | None, split: Split, seed: int) -> list[SplitRows]:
    method = method_of(dataset, split)
    n = len(dataset)
    if method == "given":
        return [_given(dataset, groups)]
    if dataset.is_test is not None:
        manner = "by time" if method == "time" else "at random"
        message = f"its own test part is pooled with the rest and split {manner}; `method: given` keeps it apart."
        warnings.warn(message, stacklevel=2)
    if method == "time":
        return _by_time(dataset, groups, split)
    strata = dataset.y if split.stratify else np.zeros(n, dtype=int)
    singletons = [repr(dataset.classes[code]) for code in np.flatnonzero(np.bincount(dataset.y) == 1)]
    if split.stratify and singletons:
        advice = "Add samples, remove that one, or set `split: {stratify: false}`."
        raise UserError(f"only one sample has the class {some(singletons)}, so a split cannot be stratified. {advice}")
    if groups is None or has_few_copies(dataset, groups):
        splits = _splits_by_rows(strata, split, method, seed)
        if groups is None:
            return splits
        splits = [with_copies_moved(rows, groups) for rows in splits]
        if all(len(rows.test) for rows in splits):  # a tiny fold may have held only copies
            return splits
    fractions = _fractions(split, n)
    if count_groups(groups) < len(fractions) or split.test_size >= n:
        raise UserError(f"{count_groups(groups)} group(s) of {n} rows are too few for this split.")
    folds = [SplitRows(*fold) for fold in folds_of(assign_groups(groups, strata, fractions, seed))]
    return folds if method == "kfold" else folds[:1]


def is_ample(dataset: Dataset, groups: np.ndarray | None, split: Split) -> bool:
    """Tell whether the splits are random, and sure to have many independent rows of every class on both sides."""
    if dataset.is_test is not None or method_of(dataset, split) not in ("holdout", "kfold"):
        return False
    least_share = min(*_fractions(split, len(dataset)), (split.max_test_rows or len(dataset)) / len(dataset))
    return bool(least_share * _groups_per_class(dataset, groups).min() >= AMPLE_ROWS)


def has_few_copies(dataset: Dataset, groups: np.ndarray) -> bool:
    """Tell whether only copies tie the rows, and so few in every class that moving them barely changes a split."""
    sizes = _groups_per_class(dataset, None)
    return dataset.groups is None and bool((sizes - _groups_per_class(dataset, groups) <= FEW_COPIES * sizes).all())


def _groups_per_class(dataset: Dataset, groups: np.ndarray | None) -> np.ndarray:
    """Count each class's groups, by their first rows. With no groups, each row is one."""
    labels = dataset.y if groups is None else dataset.y[first_of_group(groups) == np.arange(len(groups))]
    return np.bincount(labels, minlength=len(dataset.classes))


def _fractions(split: Split, n_rows: int) -> list[float]:
    """Give the size of each part of a random split: of each fold, or of the test part and the training part."""
    if split.method == "kfold":
        return [1 / split.folds] * split.folds
    test_share = split.test_size if split.test_size < 1 else split.test_size / n_rows
    return [test_share, 1 - test_share]


def with_copies_moved(rows: SplitRows, groups: np.ndarray) -> SplitRows:
    """Move each copy to the side of its first occurrence, so that one stray copy does not redraw the whole split."""
    is_tested = np.isin(first_of_group(groups), rows.test)
    both = np.concatenate([rows.train, rows.test])
    return SplitRows(both[~is_tested[both]], both[is_tested[both]])


def _given(dataset: Dataset, groups: np.ndarray | None) -> SplitRows:
    if dataset.is_test is None or dataset.is_test.all() or not dataset.is_test.any():
        raise UserError("`method: given` needs a test part: a `test` file, or train/ and test/ folders.")
    advice = "Spell the classes alike in both parts"
    return _kept_apart(dataset, groups, np.flatnonzero(~dataset.is_test), np.flatnonzero(dataset.is_test), advice)


def _by_time(dataset: Dataset, groups: np.ndarray | None, split: Split) -> list[SplitRows]:
    """Train on the past and test on the next period. Without ties, the periods are those of `TimeSeriesSplit`."""
    n, times = len(dataset), times_of(dataset)
    size = n // (split.folds + 1)
    if "test_size" in split.model_fields_set:
        size = ceil(split.test_size * (n if split.test_size < 1 else 1))
        if size * split.folds >= n:
            raise UserError(f"{split.folds} period(s) of {size:,} leave none of the {n:,} samples to train on.")
    periods = forward_folds(np.arange(n), times, [size] * split.folds) if size else []
    if not periods:
        raise UserError(f"{n:,} samples with {len(np.unique(times)):,} different time(s) are too few for this split.")
    if len(periods) < split.folds:
        warnings.warn(f"rows of one time stay together, which leaves {len(periods)} period(s) to test.", stacklevel=2)
    if dataset.times is None and (dates := _unsorted_dates(dataset)):
        message = f"the rows are split in their own order, which is not that of '{dates[0]}'; name the time with `by`."
        warnings.warn(message, stacklevel=2)
    advice = "Check that the times are right, or set fewer `folds`"
    first = np.unique(dataset.y[periods[0][0]])
    if len(first) < 2:
        start = f"the first {len(periods[0][0]):,} rows in time"
        raise UserError(f"{start} all have the class '{dataset.classes[first[0]]}', and teach nothing. {advice}.")
    return [_kept_apart(dataset, groups, train, test, advice) for train, test in periods]


def _unsorted_dates(dataset: Dataset) -> list[str]:
    """List a table's columns of dates, unless the rows are in the order of one."""
    dates = [name for name in dataset.schema.columns if dataset.schema.is_date(name)]
    return [] if any(dataset.X[name].dropna().is_monotonic_increasing for name in dates) else dates


def _kept_apart(
    dataset: Dataset, groups: np.ndarray | None, train: np.ndarray, test: np.ndarray, advice: str
) -> SplitRows:
    """Drop the training rows that share a group with a test row. `advice` is for parts with no class in common."""
    if groups is not None and (shared := np.isin(groups[train], groups[test])).any():
        if dataset.groups is None and shared.mean() > MAX_LEFT_OUT:
            raise UserError(
                f"{shared.sum():,} of the {len(train):,} training rows have a copy or near copy in the test part, so "
                "too few are left to train on. If the model is to meet the same cases again, give "
                "`--duplicates report` (in a config, `split: {duplicates: report}`)."
            )
        if shared.all():
            raise UserError(
                "every training row shares a group with a test row, so none is left to train on. If the model is to "
                "meet the same ones again, set no group."
            )
        message = f"{shared.sum():,} training rows are left out, as their group or a copy is in the test part."
        warnings.warn(message, stacklevel=2)
        train = train[~shared]
    if (unseen := ~np.isin(dataset.y[test], dataset.y[train])).any():
        new = some(repr(dataset.classes[code]) for code in np.unique(dataset.y[test[unseen]]))
        seen = some(repr(dataset.classes[code]) for code in np.unique(dataset.y[train]))
        message = f"{unseen.sum():,} test rows have a class that training lacks: {new}. Training has {seen}."
        if unseen.all():
            raise UserError(f"{message} {advice}.")
        warnings.warn(message, stacklevel=2)
    return SplitRows(train, test)


def _splits_by_rows(strata: np.ndarray, split: Split, method: str, seed: int) -> list[SplitRows]:
    """Make the very splits that scikit-learn makes."""
    from sklearn.model_selection import KFold, train_test_split

    rows = np.arange(len(strata))
    stratify = strata if split.stratify else None
    try:
        if method == "holdout":
            return [SplitRows(*train_test_split(rows, test_size=split.test_size, random_state=seed, stratify=stratify))]
        if split.stratify:
            return [SplitRows(*fold) for fold in shuffled_folds(strata, split.folds, seed)]
        return [SplitRows(*fold) for fold in KFold(split.folds, shuffle=True, random_state=seed).split(rows)]
    except ValueError as error:
        raise UserError(f"{len(rows)} samples cannot be split so: {str(error).rstrip('.')}. Change `split`.") from None


def subsample_by_class(train: np.ndarray, y: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Take that share of each class's training rows, at least one. A larger share contains a smaller one."""
    if share == 1:
        return train
    shuffled = np.random.RandomState(seed).permutation(len(train))
    members = (shuffled[y[train[shuffled]] == code] for code in np.unique(y[train]))
    return train[np.sort(np.concatenate([rows[: max(1, round(share * len(rows)))] for rows in members]))]
