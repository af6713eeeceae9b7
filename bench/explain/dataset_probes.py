"""BinnedColumns of numbers and categories in one form, and how strongly each is linked to the class."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.data.dataset import Dataset
from bench.errors import Unsuitable, collect_notes
from bench.features.chain import side_by_side
from bench.features.images import Thumbnail
from bench.features.tables import Bins, text_columns
from bench.features.text import Tfidf
from bench.models.bins import Binned
from bench.models.knn import KNN
from bench.pipeline.folds import Fold
from bench.registry import METRICS
from bench.runner.plan import Planned
from bench.runner.splits import SplitRows, make_splits
from bench.runner.workload import Workload
from bench.utils.rows import spread_rows, take

MAX_COLUMNS = 2000
MAX_ROWS = 3000
MAX_VALUES = 1_000_000
MIN_LEVEL_SHARE = 0.05  # a rarer category gets no axis, as two such may coincide by chance
TINY = 1e-12


@dataclass(frozen=True)
class BinnedColumns:
    """Some rows of them. No label has a part in the bins or the axes."""

    names: list[str]
    binned: Binned

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Numbers by their ranks on a normal scale, and categories one-hot; and the column that each axis is of."""
        values, categorical = self.binned.values, self.binned.categorical
        numbers = pd.DataFrame(values[:, ~categorical])
        parts = [np.nan_to_num(special.ndtri((numbers.rank() / (numbers.count() + 1)).to_numpy(dtype=float)))]
        owners = list(np.flatnonzero(~categorical))
        for column in np.flatnonzero(categorical):
            levels, sizes = np.unique(own := self.binned.levels[:, column], return_counts=True)
            parts.append(own[:, None] == levels[sizes >= MIN_LEVEL_SHARE * len(own)])
            owners += [column] * parts[-1].shape[1]
        return np.hstack(parts), np.array(owners, dtype=int)

    def links(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each column, a z-score against its having nothing to do with the class, on these rows.

        It is the larger of two: Pearson's test on the bins, which sees any shape, and van der Waerden's on the means.
        """
        codes, starts = np.unique(y[rows], return_inverse=True)[1], self.binned.starts
        sizes = np.bincount(codes)
        counts = self.binned[rows].counts(codes, len(sizes))
        expected = counts.sum(axis=1, keepdims=True) * sizes / len(rows)
        pearson = np.add.reduceat(((counts - expected) ** 2 / (expected + TINY)).sum(axis=1), starts)
        filled = np.add.reduceat(counts.any(axis=1).astype(int), starts)
        links = _as_normal(pearson, (filled - 1) * (len(sizes) - 1))
        numbers = np.flatnonzero(~self.binned.categorical)
        scores = self.axes[0][rows, : len(numbers)]
        between = sizes @ class_means(scores - scores.mean(axis=0), codes) ** 2 / (scores.var(axis=0) + TINY)
        links[numbers] = np.maximum(links[numbers], _as_normal(between, len(sizes) - 1))
        return links


def _as_normal(chi_squared: np.ndarray, degrees: np.ndarray | int) -> np.ndarray:
    """By Wilson and Hilferty's cube root, which still ranks columns whose p-values would all round to 0."""
    degrees = np.maximum(degrees, 1)
    return (np.cbrt(chi_squared / degrees) - 1 + 2 / (9 * degrees)) / np.sqrt(2 / (9 * degrees))


def class_means(X: np.ndarray | sparse.csr_array, codes: np.ndarray) -> np.ndarray:
    """`codes` number the classes without a gap."""
    means = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes))))) @ X
    return means.toarray() if sparse.issparse(means) else means


def has_columns(dataset: Dataset) -> bool:
    """Whether there are some beside any text, and few enough to look at one by one."""
    X = dataset.X
    if dataset.kind not in ("table", "numbers") or sparse.issparse(X):
        return False
    return len(text_columns(X) if dataset.kind == "table" else ()) < X.shape[1] <= MAX_COLUMNS


def most_rows(dataset: Dataset) -> int:
    return min(MAX_ROWS, MAX_VALUES // dataset.X.shape[1]) if has_columns(dataset) else MAX_ROWS


def names_of(X: pd.DataFrame | np.ndarray) -> list[str]:
    return list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else [f"column {n}" for n in range(X.shape[1])]


def columns_of(dataset: Dataset, rows: np.ndarray) -> BinnedColumns:
    """Without the columns of text."""
    X, bins = take(dataset.X, rows), Bins(n_bins=5)
    binned = bins.fit_transform(X, np.zeros(len(rows), dtype=int))
    return BinnedColumns(bins.columns or names_of(X), binned)


# JOINED: What one change does to a score on the same held-out rows, as a row of `diagnosis.csv`.


def gain(work: Workload, rows: np.ndarray, before: np.ndarray, after: np.ndarray, metric: str) -> dict[str, Any]:
    """`before` and `after` hold each row's own score. `error` is the standard error of their difference."""
    weights, y = np.ones(len(rows)), work.dataset.y[rows]
    if METRICS[metric].by_class:
        weights /= np.bincount(y)[y]
    weights /= weights.sum()
    units = np.unique(rows if work.groups is None else work.groups[rows], return_inverse=True)[1]
    change, count = after.astype(float) - before, units.max() + 1
    by_unit = np.bincount(units, weights * (change - weights @ change))
    error = float(np.sqrt(by_unit @ by_unit * count / (count - 1))) if count > 1 else np.nan
    scores = {"before": float(weights @ before), "after": float(weights @ after)}
    return {"metric": metric, **scores, "error": error, "rows": len(rows)}


def share_of_hits(metric: str) -> str:
    """The kind of accuracy that is nearest to the run's metric."""
    return "balanced_accuracy" if METRICS[metric].by_class else "accuracy"


# JOINED: Two experiments on a data set: a plain Naive Bayes without its dependent columns, and a plain KNN without its
# JOINED: irrelevant ones. Both stay within the training rows, so acting on them tunes nothing on a test row of that split.

FOLDS = 5
MIN_ROWS = 30
DEPENDENT = 0.7  # a correlation within the classes
CHANCE = 0.01  # that any two independent columns pass for dependent, or mere noise for a signal
RELEVANT = 2.33  # a z-score; one unrelated column in a hundred passes each test
NEIGHBOURS = 5
MIN_PROBABILITY = 1e-6  # so that a few rows cannot make up all of a log loss


def experiments(work: Workload, train: np.ndarray, metric: str, seed: int) -> Iterator[dict[str, Any]]:
    """Rows of `diagnosis.csv`. Each inner fold picks the columns to leave out by its own training rows."""
    rows = np.sort(train[spread_rows(len(train), most_rows(work.dataset))])
    if len(rows) < MIN_ROWS:
        return
    columns, y, everything = columns_of(work.dataset, rows), work.dataset.y[rows], np.arange(len(rows))
    folds = [(rows.searchsorted(known), rows.searchsorted(held)) for known, held in work.inner_folds(rows, FOLDS, seed)]
    if not (folds := [fold for fold in folds if len(fold[0]) > NEIGHBOURS]):
        return
    held, all_kept = np.concatenate([held for _, held in folds]), np.ones(len(columns.names), dtype=bool)
    links, links_by_fold = columns.links(everything, y), [columns.links(known, y) for known, _ in folds]

    def row(cause: str, left_out: Any, before: np.ndarray, after: np.ndarray, metric: str) -> dict[str, Any]:
        named = {"cause": cause, "columns": json.dumps(left_out, ensure_ascii=False)}
        return named | gain(work, rows[held], before, after, metric)

    twins = _twins(columns, everything, y, links)
    if repeats := {columns.names[own]: columns.names[twin] for own, twin in enumerate(twins) if twin >= 0}:
        kept = [_twins(columns, known, y, own) < 0 for (known, _), own in zip(folds, links_by_fold, strict=True)]
        logs = [_bayes(columns, y, folds, each) for each in ([all_kept] * len(folds), kept)]
        before, after = (each.argmax(axis=1) == y[held] for each in logs)
        yield row("dependent", repeats, before, after, share_of_hits(metric))
        before, after = (-each[np.arange(len(held)), y[held]].clip(np.log(MIN_PROBABILITY)) for each in logs)
        yield row("dependent", repeats, before, after, "log_loss")

    varies = np.ptp(columns.binned.levels, axis=0) > 0
    has_signal = links.max() > -special.ndtri(CHANCE / len(links))
    if has_signal and (idle := [columns.names[n] for n in np.flatnonzero(varies & (links <= RELEVANT))]):
        kept = [own >= min(RELEVANT, own.max()) for own in links_by_fold]
        before, after = (_neighbours(columns, y, folds, each) == y[held] for each in ([all_kept] * len(folds), kept))
        yield row("irrelevant", idle, before, after, share_of_hits(metric))


def _twins(columns: BinnedColumns, rows: np.ndarray, y: np.ndarray, links: np.ndarray) -> np.ndarray:
    """For each column, the more telling one that it moves with inside the classes; or -1, if it is to be kept."""
    (axes, owners), codes = columns.axes, np.unique(y[rows], return_inverse=True)[1]
    within = (axes[rows] - class_means(axes[rows], codes)[codes]).astype(np.float32)
    within /= np.linalg.norm(within, axis=0) + np.sqrt(TINY)
    degrees = max(len(rows) - codes.max() - 3, 1)
    by_chance = np.tanh(-special.ndtri(CHANCE / max(len(owners), 1) ** 2) / np.sqrt(degrees))
    is_close = np.abs(within.T @ within) >= max(DEPENDENT, by_chance)
    twins, is_settled = np.full(len(links), -1), np.zeros(len(links), dtype=bool)
    for column in np.argsort(-links, kind="stable"):
        if not is_settled[column]:
            is_settled[column] = True
            close = owners[is_close[owners == column].any(axis=0)]
            twins[close[~is_settled[close]]] = column
            is_settled[close] = True
    return twins


def _bayes(columns: BinnedColumns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
    """The held rows' log probabilities by Naive Bayes on the bins, where no skewed column can pass for dependence."""
    binned, n_classes, answers = columns.binned, y.max() + 1, []
    for (known, held), own in zip(folds, kept, strict=True):
        sizes = np.bincount(y[known], minlength=n_classes)
        logs = np.log(binned[known].counts(y[known], n_classes) + 1)
        evidence = np.tile(np.log(sizes + TINY), (len(held), 1))
        for column in np.flatnonzero(own):
            evidence += logs[binned.numbered[held, column]] - np.log(sizes + binned.sizes[column] - 1)
        answers.append(special.log_softmax(evidence, axis=1))
    return np.concatenate(answers)


def _neighbours(columns: BinnedColumns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
    (axes, owners), answers = columns.axes, []
    for (known, held), own in zip(folds, kept, strict=True):
        X = axes[:, own[owners]] if own[owners].any() else np.zeros((len(y), 1))
        answers.append(KNN(NEIGHBOURS).fit(X[known], y[known]).predict(X[held]))
    return np.concatenate(answers)


# JOINED: Held-out samples on a plane. The directions come from training rows, or noise would seem to part the classes.

MAX_POINTS = 1200
MAX_AXES = 4000
LONGEST_DOCUMENT = 1000  # characters; the rest is not read
ROUNDS = 20
DECIMALS = 3


def project(dataset: Dataset, split: SplitRows) -> pd.DataFrame:
    """`x` is the direction in which the class means differ most, and `y` the next.

    Two classes have no next one, so there `y` is that in which the samples spread most.
    """
    train = split.train[spread_rows(len(split.train), most_rows(dataset))]
    test = split.test[spread_rows(len(split.test), MAX_POINTS)]
    X, codes = _numbers(dataset, np.append(train, test)), np.unique(dataset.y[train], return_inverse=True)[1]
    if not X.shape[1]:
        return pd.DataFrame()
    known, centre = X[: len(train)], X[: len(train)].mean(axis=0)
    means = (class_means(known, codes) - centre) * np.sqrt(np.bincount(codes))[:, None]
    first = _widest(means, np.zeros_like(centre), np.zeros_like(centre))
    second = _widest(means, np.zeros_like(centre), first) if len(means) > 2 else _widest(known, centre, first)
    x, y = (X[len(train) :] @ direction - centre @ direction for direction in (first, second))
    x, y = ((values / (np.abs(values).max() + TINY)).round(DECIMALS) + 0 for values in (x, y))
    return pd.DataFrame({"sample": dataset.sample_names()[test].astype(str), "x": x, "y": y})


def _widest(X: Any, centre: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The direction of most spread at a right angle to `across`, by power iteration. Zeros if none is left."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    for _ in range(ROUNDS):
        places = X @ direction - centre @ direction
        pulled = X.T @ places - centre * places.sum()
        direction = pulled - across * (across @ pulled)
        length = np.linalg.norm(direction)
        direction *= 1 / length if length > np.sqrt(TINY) * np.linalg.norm(pulled) else 0
    return direction


def _numbers(dataset: Dataset, rows: np.ndarray) -> Any:
    parts = [columns_of(dataset, rows).axes[0]] if has_columns(dataset) else []
    if dataset.kind == "images":
        return np.array([Thumbnail().transform(dataset.X[row : row + 1])[0] for row in rows], dtype=float)
    if dataset.kind == "text":
        return _terms(dataset.X[rows])
    if dataset.kind == "table":
        parts += [_terms(dataset.X[name].iloc[rows].fillna("")) for name in text_columns(dataset.X)]
    elif sparse.issparse(dataset.X):
        X = take(dataset.X, rows)
        X = X[:, np.argsort(-np.bincount(X.indices), kind="stable")[:MAX_AXES]].astype(float)
        return sparse.diags_array(1 / np.sqrt(X.power(2).sum(axis=1) + TINY)) @ X
    elif not parts:
        return np.nan_to_num(dataset.X[np.ix_(rows, spread_rows(dataset.X.shape[1], MAX_AXES))].astype(float))
    return side_by_side(parts or [np.empty((len(rows), 0))])


def _terms(documents: Any) -> Any:
    weights = Tfidf(min_df=2, max_features=MAX_AXES)
    bag = weights.cutter().transform(text[:LONGEST_DOCUMENT] for text in documents)
    return weights.fit_transform(bag, np.empty(0))


# JOINED: The questions put to a data set itself, on its first split, once its cells are done.


def survey(planned: Planned) -> dict[str, pd.DataFrame]:
    """Its rows of `projection.csv` and `diagnosis.csv`."""
    work, cell, tried = planned.work, planned.cells[0], []
    with collect_notes():  # the plan has shown them
        rows = make_splits(work.dataset, work.groups, work.split, cell.seed)[cell.fold]
        with suppress(Unsuitable):  # too few groups or times to divide
            tried = list(experiments(work, rows.train, cell.metric, cell.seed)) if has_columns(work.dataset) else []
        places = project(work.dataset, rows)
    keys = {"dataset": cell.dataset, "seed": cell.seed, "fold": cell.fold}
    return {"projection": places.assign(**keys), "diagnosis": pd.DataFrame(tried).assign(**keys, model="")}
