"""Two experiments on a data set: a plain Naive Bayes without its dependent columns, and a plain KNN without its
irrelevant ones. Both stay within the training rows, so acting on them tunes nothing on a test row of that split.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from bench.models.knn import KNN
from bench.pipeline.folds import Fold
from bench.rows import spread_rows
from bench.runner.probes.columns import TINY, Columns, class_means, columns_of, most_rows
from bench.runner.probes.gains import gain, share_of_hits
from bench.runner.workload import Workload

FOLDS = 5
LEAST_ROWS = 30
DEPENDENT = 0.7  # a correlation within the classes
CHANCE = 0.01  # that any two independent columns pass for dependent, or mere noise for a signal
RELEVANT = 2.33  # a z-score; one unrelated column in a hundred passes each test
NEIGHBOURS = 5
LEAST_PROBABILITY = 1e-6  # so that a few rows cannot make up all of a log loss


def experiments(work: Workload, train: np.ndarray, metric: str, seed: int) -> Iterator[dict[str, Any]]:
    """Rows of `diagnosis.csv`. Each inner fold picks the columns to leave out by its own training rows."""
    rows = np.sort(train[spread_rows(len(train), most_rows(work.dataset))])
    if len(rows) < LEAST_ROWS:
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
        before, after = (-each[np.arange(len(held)), y[held]].clip(np.log(LEAST_PROBABILITY)) for each in logs)
        yield row("dependent", repeats, before, after, "log_loss")

    varies = np.ptp(columns.binned.levels, axis=0) > 0
    has_signal = links.max() > -special.ndtri(CHANCE / len(links))
    if has_signal and (idle := [columns.names[n] for n in np.flatnonzero(varies & (links <= RELEVANT))]):
        kept = [own >= min(RELEVANT, own.max()) for own in links_by_fold]
        before, after = (_neighbours(columns, y, folds, each) == y[held] for each in ([all_kept] * len(folds), kept))
        yield row("irrelevant", idle, before, after, share_of_hits(metric))


def _twins(columns: Columns, rows: np.ndarray, y: np.ndarray, links: np.ndarray) -> np.ndarray:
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


def _bayes(columns: Columns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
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


def _neighbours(columns: Columns, y: np.ndarray, folds: list[Fold], kept: list[np.ndarray]) -> np.ndarray:
    (axes, owners), answers = columns.axes, []
    for (known, held), own in zip(folds, kept, strict=True):
        X = axes[:, own[owners]] if own[owners].any() else np.zeros((len(y), 1))
        answers.append(KNN(NEIGHBOURS).fit(X[known], y[known]).predict(X[held]))
    return np.concatenate(answers)
