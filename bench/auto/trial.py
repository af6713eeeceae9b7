"""Each candidate's answers for training rows that it did not learn from."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from bench.auto.views import Steps, View
from bench.errors import Unsuitable
from bench.features.chain import Chain
from bench.models.blend import on_all_classes, targets_for
from bench.pipeline.folds import Fold
from bench.pipeline.search import Problem
from bench.rows import spread_rows, take


def scored_folds(problem: Problem, most_rows: int) -> list[Fold]:
    """Only as many folds as it takes to score that many rows. A row whose class is not known cannot be scored."""
    folds: list[Fold] = []
    codes = problem.labels.codes
    for known, held in problem.folds:
        held = held[np.isin(codes[held], codes[known])]
        if len(held) and most_rows > (len(held) // 2 if folds else 0):
            folds.append((known, held[spread_rows(len(held), most_rows)]))
            most_rows -= len(held)
    return folds


class Trial:
    """Steps that read no labels, such as a vocabulary or PCA, are fitted once. The others are fitted in each fold."""

    def __init__(self, problem: Problem, folds: list[Fold]) -> None:
        self.problem, self.folds = problem, folds
        self.codes, shares = problem.labels.codes, problem.labels.shares
        self.targets = self.codes if shares is None else shares
        self._outputs: dict[tuple[int, Steps], Any] = {}

    def answers(self, views: list[View]) -> Iterator[tuple[View, np.ndarray]]:
        """For each view that suits the rows: (n_settings, n_classes, scored rows)."""
        for position, view in enumerate(views):
            with suppress(Unsuitable):
                yield view, self._answers(view)
            needed = {later.steps[:end] for later in views[position + 1 :] for end in range(len(later.steps) + 1)}
            self._outputs = {key: output for key, output in self._outputs.items() if key[1] in needed}

    def _answers(self, view: View) -> np.ndarray:
        models = [model for _, model in view.settings]
        kind, targets = type(models[0]), targets_for(models[0], self.targets)
        by_fold: Iterator[Iterator[Any]]
        if _read_labels(view.steps):
            parts = (self._in_fold(view.steps, number) for number in range(len(self.folds)))
            by_fold = (
                kind.grid_evidence(models, X, targets[known], held)
                for (known, _), (X, held) in zip(self.folds, parts, strict=True)
            )
        else:
            by_fold = kind.fold_evidence(models, self._on_all_rows(view.steps), targets, self.folds)
        n_classes = self.problem.labels.n_classes
        found = [[on_all_classes(*answer, n_classes).T for answer in answers] for answers in by_fold]
        return np.concatenate(found, axis=2)

    def _on_all_rows(self, steps: Steps) -> Any:
        if not any(step.learns for step in steps):
            return self.problem.after(Chain([""] * len(steps), list(steps)))
        if (key := (-1, steps)) not in self._outputs:
            output = deepcopy(steps[-1]).fit_transform(self._on_all_rows(steps[:-1]), self.codes)
            self._outputs[key] = _with_columns(output)
        return self._outputs[key]

    def _in_fold(self, steps: Steps, number: int) -> tuple[Any, Any]:
        known, held = self.folds[number]
        if not _read_labels(steps):
            X = self._on_all_rows(steps)
            return take(X, known), take(X, held)
        if (key := (number, steps)) not in self._outputs:
            step, (X, others) = deepcopy(steps[-1]), self._in_fold(steps[:-1], number)
            self._outputs[key] = step.fit_transform(X, self.codes[known]), step.transform(others)
        return self._outputs[key]


def _read_labels(steps: Steps) -> bool:
    return any(step.learns and step.reads_labels for step in steps)


def _with_columns(X: Any) -> Any:
    if not X.shape[1]:
        raise Unsuitable("the training rows have no terms")
    return X
