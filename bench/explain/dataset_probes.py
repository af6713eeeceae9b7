"""Probe a data set for `explain`: test whether dependent or irrelevant columns hurt, and project it on a plane."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.data.dataset import Dataset
from bench.errors import Unsuitable, collect_notes
from bench.features.chain import side_by_side
from bench.features.images import Thumbnail
from bench.features.tables import Bins
from bench.features.text import Tfidf
from bench.models.bins import Binned, text_columns
from bench.models.knn import KNN
from bench.pipeline.folds import Fold
from bench.registry import METRICS
from bench.runner.plan import DatasetPlan
from bench.runner.splits import SplitRows, make_splits
from bench.runner.workload import Workload
from bench.utils.rows import Matrix, Samples, sample_rows, take

MAX_COLUMNS = 2000
MAX_ROWS = 3000
MAX_VALUES = 1_000_000
MIN_LEVEL_SHARE = 0.05  # a rarer category gets no axis, as two such may coincide by chance
TINY = 1e-12
# The experiments.
FOLDS = 5
MIN_ROWS = 30
DEPENDENT = 0.7  # a correlation within the classes
FALSE_ALARM_RATE = 0.01  # that any two independent columns pass for dependent, or mere noise for a signal
RELEVANT = 2.33  # a z-score; one unrelated column in a hundred passes each test
NEIGHBOURS = 5
MIN_PROBABILITY = 1e-6  # so that a few rows cannot make up all of a log loss
# The projection.
MAX_POINTS = 1200
MAX_AXES = 4000
MAX_CHARACTERS = 1000  # of a document; the rest is not read
ROUNDS = 20
DECIMALS = 3


def survey(planned: DatasetPlan) -> dict[str, pd.DataFrame]:
    """Make a data set's rows of `projection.csv` and `diagnosis.csv`, from its first split."""
    work, cell = planned.work, planned.cells[0]
    tried = []
    with collect_notes():  # the plan has shown them
        rows = make_splits(work.dataset, work.groups, work.split, cell.seed)[cell.fold]
        with suppress(Unsuitable):  # too few groups or times to divide
            tried = list(experiments(work, rows.train, cell.metric, cell.seed)) if has_columns(work.dataset) else []
        points = project(work.dataset, rows)
    keys = {"dataset": cell.dataset, "seed": cell.seed, "fold": cell.fold}
    return {"projection": points.assign(**keys), "diagnosis": pd.DataFrame(tried).assign(**keys, model="")}


@dataclass(frozen=True)
class BinnedColumns:
    """Columns of numbers and categories in one form. No label has a part in the bins or the axes."""

    names: list[str]
    binned: Binned

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Encode numbers as normal scores and categories one-hot: (n_rows, n_axes), and each axis's column."""
        values, categorical = self.binned.values, self.binned.categorical
        numbers = pd.DataFrame(values[:, ~categorical])
        parts = [np.nan_to_num(special.ndtri((numbers.rank() / (numbers.count() + 1)).to_numpy(dtype=float)))]
        owners = list(np.flatnonzero(~categorical))
        for column in np.flatnonzero(categorical):
            codes = self.binned.levels[:, column]
            levels, sizes = np.unique(codes, return_counts=True)
            parts.append(codes[:, None] == levels[sizes >= MIN_LEVEL_SHARE * len(codes)])
            owners += [column] * parts[-1].shape[1]
        return np.hstack(parts), np.array(owners, dtype=int)

    def links(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Give each column a z-score against its having nothing to do with the class, on these rows.

        It is the larger of two: Pearson's test on the bins, which sees any shape, and van der Waerden's on the means.
        """
        codes = np.unique(y[rows], return_inverse=True)[1]
        sizes = np.bincount(codes)
        counts = self.binned[rows].counts(codes, len(sizes))
        expected = counts.sum(axis=1, keepdims=True) * sizes / len(rows)
        pearson = np.add.reduceat(((counts - expected) ** 2 / (expected + TINY)).sum(axis=1), self.binned.starts)
        filled = np.add.reduceat(counts.any(axis=1).astype(int), self.binned.starts)
        links = _as_normal(pearson, (filled - 1) * (len(sizes) - 1))
        numbers = np.flatnonzero(~self.binned.categorical)
        scores = self.axes[0][rows, : len(numbers)]
        between = sizes @ class_means(scores - scores.mean(axis=0), codes) ** 2 / (scores.var(axis=0) + TINY)
        links[numbers] = np.maximum(links[numbers], _as_normal(between, len(sizes) - 1))
        return links


def _as_normal(chi_squared: np.ndarray, degrees: np.ndarray | int) -> np.ndarray:
    """Convert to z-scores (Wilson and Hilferty, 1931), which still rank columns whose p-values would round to 0."""
    degrees = np.maximum(degrees, 1)
    return (np.cbrt(chi_squared / degrees) - 1 + 2 / (9 * degrees)) / np.sqrt(2 / (9 * degrees))


def class_means(X: Matrix, codes: np.ndarray) -> np.ndarray:
    """Average each class's rows, giving (n_classes, n_features). `codes` number the classes without a gap."""
    means = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes))))) @ X
    return means.toarray() if sparse.issparse(means) else means


def has_columns(dataset: Dataset) -> bool:
    """Tell whether there are columns beside any text, and few enough to look at one by one."""
    X = dataset.X
    if dataset.kind not in ("table", "numbers") or sparse.issparse(X):
        return False
    return len(text_columns(X) if dataset.kind == "table" else ()) < X.shape[1] <= MAX_COLUMNS


def sample_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Pick as many of the rows as a probe can afford."""
    max_rows = min(MAX_ROWS, MAX_VALUES // dataset.X.shape[1]) if has_columns(dataset) else MAX_ROWS
    return rows[sample_rows(len(rows), max_rows)]


def names_of(X: Samples) -> list[str]:
    """Name the columns, by number if they have no names."""
    return list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else [f"column {n}" for n in range(X.shape[1])]


def columns_of(dataset: Dataset, rows: np.ndarray) -> BinnedColumns:
    """Bin these rows of every column but those of text."""
    X = take(dataset.X, rows)
    bins = Bins(n_bins=5)
    binned = bins.fit_transform(X, np.zeros(len(rows), dtype=int))
    return BinnedColumns(bins.columns or names_of(X), binned)


def gain(work: Workload, rows: np.ndarray, before: np.ndarray, after: np.ndarray, metric: str) -> dict[str, object]:
    """Average each row's score `before` and `after` a change, with the standard error of the difference."""
    y = work.dataset.y[rows]
    weights = 1 / np.bincount(y)[y] if METRICS[metric].by_class else np.ones(len(rows))
    weights /= weights.sum()
    units = np.unique(rows if work.groups is None else work.groups[rows], return_inverse=True)[1]
    n_units = units.max() + 1
    change = after.astype(float) - before
    by_unit = np.bincount(units, weights * (change - weights @ change))
    error = float(np.sqrt(by_unit @ by_unit * n_units / (n_units - 1))) if n_units > 1 else np.nan
    scores = {"before": float(weights @ before), "after": float(weights @ after)}
    return {"metric": metric, **scores, "error": error, "rows": len(rows)}


def nearest_accuracy(metric: str) -> str:
    """Name the kind of accuracy that is nearest to the run's metric."""
    return "balanced_accuracy" if METRICS[metric].by_class else "accuracy"


def experiments(work: Workload, train: np.ndarray, metric: str, seed: int) -> Iterator[dict[str, object]]:
    """Try plain Naive Bayes without dependent columns and plain KNN without irrelevant ones, for `diagnosis.csv`.

    Each inner fold picks the columns by its own training rows, so acting on the result tunes nothing on a test row.
    """
    rows = np.sort(sample_of(work.dataset, train))
    if len(rows) < MIN_ROWS:
        return
    columns = columns_of(work.dataset, rows)
    y = work.dataset.y[rows]
    folds = [(rows.searchsorted(fold[0]), rows.searchsorted(fold[1])) for fold in work.inner_folds(rows, FOLDS, seed)]
    folds = [fold for fold in folds if len(fold[0]) > NEIGHBOURS]
    if not folds:
        return
    validation = np.concatenate([fold[1] for fold in folds])
    true = y[validation]
    all_kept = [np.ones(len(columns.names), dtype=bool)] * len(folds)
    links = columns.links(np.arange(len(rows)), y)
    links_by_fold = [columns.links(fold[0], y) for fold in folds]

    def row(cause: str, left_out: object, before: np.ndarray, after: np.ndarray, metric: str) -> dict[str, object]:
        named = {"cause": cause, "columns": json.dumps(left_out, ensure_ascii=False)}
        return named | gain(work, rows[validation], before, after, metric)

    twins = _twins(columns, np.arange(len(rows)), y, links)
    if repeats := {columns.names[column]: columns.names[twin] for column, twin in enumerate(twins) if twin >= 0}:
        kept = [_twins(columns, fold[0], y, z) < 0 for fold, z in zip(folds, links_by_fold, strict=True)]
        log_probabilities = [_naive_bayes(columns, y, folds, masks) for masks in (all_kept, kept)]
        before, after = (logs.argmax(axis=1) == true for logs in log_probabilities)
        yield row("dependent", repeats, before, after, nearest_accuracy(metric))
        before, after = (-logs[np.arange(len(true)), true].clip(np.log(MIN_PROBABILITY)) for logs in log_probabilities)
        yield row("dependent", repeats, before, after, "log_loss")

    varies = np.ptp(columns.binned.levels, axis=0) > 0
    has_signal = links.max() > -special.ndtri(FALSE_ALARM_RATE / len(links))
    irrelevant = [columns.names[column] for column in np.flatnonzero(varies & (links <= RELEVANT))]
    if has_signal and irrelevant:
        kept = [z >= min(RELEVANT, z.max()) for z in links_by_fold]
        before, after = (_knn(columns, y, folds, masks) == true for masks in (all_kept, kept))
        yield row("irrelevant", irrelevant, before, after, nearest_accuracy(metric))


def _twins(columns: BinnedColumns, rows: np.ndarray, y: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Find for each column the more informative one that it moves with inside the classes, or -1 if it is kept."""
    axes, owners = columns.axes
    codes = np.unique(y[rows], return_inverse=True)[1]
    within = (axes[rows] - class_means(axes[rows], codes)[codes]).astype(np.float32)
    within /= np.linalg.norm(within, axis=0) + np.sqrt(TINY)
    degrees = max(len(rows) - codes.max() - 3, 1)
    by_chance = np.tanh(-special.ndtri(FALSE_ALARM_RATE / max(len(owners), 1) ** 2) / np.sqrt(degrees))
    is_close = np.abs(within.T @ within) >= max(DEPENDENT, by_chance)
    twins = np.full(len(links), -1)
    is_settled = np.zeros(len(links), dtype=bool)
    for column in np.argsort(-links, kind="stable"):
        if not is_settled[column]:
            is_settled[column] = True
            close = owners[is_close[owners == column].any(axis=0)]
            twins[close[~is_settled[close]]] = column
            is_settled[close] = True
    return twins


def _naive_bayes(columns: BinnedColumns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
    """Predict the validation rows' log probabilities on the bins, where no skewed column can pass for dependence."""
    binned = columns.binned
    log_probabilities = []
    for (train, validation), is_kept in zip(folds, kept, strict=True):
        sizes = np.bincount(y[train], minlength=y.max() + 1)
        log_counts = np.log(binned[train].counts(y[train], len(sizes)) + 1)
        scores = np.tile(np.log(sizes + TINY), (len(validation), 1))
        for column in np.flatnonzero(is_kept):
            scores += log_counts[binned.numbered[validation, column]] - np.log(sizes + binned.sizes[column] - 1)
        log_probabilities.append(special.log_softmax(scores, axis=1))
    return np.concatenate(log_probabilities)


def _knn(columns: BinnedColumns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
    axes, owners = columns.axes
    predictions = []
    for (train, validation), is_kept in zip(folds, kept, strict=True):
        X = axes[:, is_kept[owners]] if is_kept[owners].any() else np.zeros((len(y), 1))
        predictions.append(KNN(NEIGHBOURS).fit(X[train], y[train]).predict(X[validation]))
    return np.concatenate(predictions)


def project(dataset: Dataset, split: SplitRows) -> pd.DataFrame:
    """Place test samples on a plane: `x` is the direction in which the class means differ most, and `y` the next.

    Two classes have no next one, so there `y` is that in which the samples spread most. The directions come from
    training rows, or noise would seem to part the classes.
    """
    train = sample_of(dataset, split.train)
    test = split.test[sample_rows(len(split.test), MAX_POINTS)]
    X = _numbers(dataset, np.append(train, test))
    if not X.shape[1]:
        return pd.DataFrame()
    X_train, X_test = X[: len(train)], X[len(train) :]
    codes = np.unique(dataset.y[train], return_inverse=True)[1]
    centre = X_train.mean(axis=0)
    means = (class_means(X_train, codes) - centre) * np.sqrt(np.bincount(codes))[:, None]
    first = _widest(means, np.zeros_like(centre), np.zeros_like(centre))
    second = _widest(means, np.zeros_like(centre), first) if len(means) > 2 else _widest(X_train, centre, first)
    x, y = (X_test @ direction - centre @ direction for direction in (first, second))
    x, y = ((values / (np.abs(values).max() + TINY)).round(DECIMALS) + 0 for values in (x, y))  # + 0 turns -0 into 0
    return pd.DataFrame({"sample": dataset.sample_names()[test].astype(str), "x": x, "y": y})


def _widest(X: Matrix, centre: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Find the direction of most spread at a right angle to `across`, by power iteration. Zeros if none is left."""
    direction = np.random.default_rng(0).normal(size=int(X.shape[1]))
    for _ in range(ROUNDS):
        projected = X @ direction - centre @ direction
        product = X.T @ projected - centre * projected.sum()
        direction = product - across * (across @ product)
        length = np.linalg.norm(direction)
        direction *= 1 / length if length > np.sqrt(TINY) * np.linalg.norm(product) else 0
    return direction


def _numbers(dataset: Dataset, rows: np.ndarray) -> Matrix:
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
        return np.nan_to_num(dataset.X[np.ix_(rows, sample_rows(dataset.X.shape[1], MAX_AXES))].astype(float))
    return side_by_side(parts or [np.empty((len(rows), 0))])


def _terms(documents: Iterable[str]) -> sparse.csr_array:
    weights = Tfidf(min_df=2, max_features=MAX_AXES)
    bag = weights.tokenizer().transform(text[:MAX_CHARACTERS] for text in documents)
    return weights.fit_transform(bag, np.empty(0))
