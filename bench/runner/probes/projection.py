"""Held-out samples on a plane. The directions come from training rows, or noise would seem to part the classes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.dataset import Dataset
from bench.features.chain import side_by_side
from bench.features.images import Thumbnail
from bench.features.tables import text_columns
from bench.features.text import Tfidf
from bench.rows import spread_rows, take
from bench.runner.probes.columns import TINY, class_means, columns_of, has_columns, most_rows
from bench.runner.splits import Rows

MOST_POINTS = 1200
MOST_AXES = 4000
LONGEST_DOCUMENT = 1000  # characters; the rest is not read
ROUNDS = 20
DECIMALS = 3


def project(dataset: Dataset, split: Rows) -> pd.DataFrame:
    """`x` is the direction in which the class means differ most, and `y` the next.

    Two classes have no next one, so there `y` is that in which the samples spread most.
    """
    train = split.train[spread_rows(len(split.train), most_rows(dataset))]
    test = split.test[spread_rows(len(split.test), MOST_POINTS)]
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
        X = X[:, np.argsort(-np.bincount(X.indices), kind="stable")[:MOST_AXES]].astype(float)
        return sparse.diags_array(1 / np.sqrt(X.power(2).sum(axis=1) + TINY)) @ X
    elif not parts:
        return np.nan_to_num(dataset.X[np.ix_(rows, spread_rows(dataset.X.shape[1], MOST_AXES))].astype(float))
    return side_by_side(parts or [np.empty((len(rows), 0))])


def _terms(documents: Any) -> Any:
    weights = Tfidf(min_df=2, max_features=MOST_AXES)
    bag = weights.cutter().transform(text[:LONGEST_DOCUMENT] for text in documents)
    return weights.fit_transform(bag, np.empty(0))
