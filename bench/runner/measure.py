"""Measure one cell."""

import json
import warnings
from contextlib import suppress
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from bench import metrics
from bench.data.dataset import take
from bench.errors import Unsuitable
from bench.notes import collect_notes
from bench.pipeline import classifier
from bench.pipeline.assembly import build_chain
from bench.pipeline.recipe import Recipe
from bench.runner.cell import Cell, Outcome, Workload
from bench.runner.mapped import resident_rows
from bench.runner.memory import PeakMemory, size_mb
from bench.runner.shared import SharedFeatures
from bench.runner.splits import Rows, make_splits, share_of
from bench.runner.tuning import choose

WARM_UP_ROWS = 100
LONGEST_MESSAGE = 1000


class Measurer:
    """Measures cells on one workload. What it keeps between cells never shortens a reported time."""

    def __init__(self, work: Workload) -> None:
        self.work, self.labels = work, work.labels()
        self.shared = SharedFeatures(work.dataset)
        self._splits: dict[int, list[Rows]] = {}
        self._warmed: set[str] = set()

    def measure(self, cell: Cell) -> Outcome:
        row: dict[str, Any] = {}
        try:
            with collect_notes() as notes:
                arrays = self._fill(row, cell)
        except Unsuitable as error:
            return Outcome(row | {"status": "skipped", "message": str(error)})
        except (Exception, SystemExit) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
            message = " | ".join([" ".join(f"{cause}: {error}".split()), *notes])[:LONGEST_MESSAGE]
            return Outcome(row | {"status": "error", "message": message})
        return Outcome(row | {"status": "ok", "message": " | ".join(notes)[:LONGEST_MESSAGE]}, arrays)

    def _rows(self, cell: Cell) -> Rows:
        work = self.work
        if cell.seed not in self._splits:
            with collect_notes():  # the plan has shown them
                self._splits = {cell.seed: make_splits(work.dataset, work.groups, work.split, cell.seed)}
        rows = self._splits[cell.seed][cell.fold]
        if rows.fingerprint() != cell.split_id:
            raise RuntimeError("this worker splits the data differently; install the same library versions")
        return Rows(share_of(rows.train, work.dataset.y, cell.train_share, cell.seed), rows.test)

    def _fill(self, row: dict[str, Any], cell: Cell) -> dict[str, np.ndarray]:
        rows, recipe = self._rows(cell), cell.recipe
        row |= {"n_train": len(rows.train), "n_test": len(rows.test)}
        row["engine"] = classifier.new_estimator(recipe, self.labels)[1]
        if recipe.grid:
            start = perf_counter()
            values = choose(recipe, self.work, self.shared, rows.train, cell.metric, cell.tune_folds, cell.seed)
            row |= {"tune_seconds": perf_counter() - start, "tuned": json.dumps(values, default=str)}
            recipe = recipe.with_values(values)
        X, shared_seconds, notes = self.shared.output_of(build_chain(recipe, self.work.dataset.kind).divide()[0])
        for note in notes:
            warnings.warn(note, stacklevel=1)
        train, test, labels = resident_rows(X, rows.train), resident_rows(X, rows.test), self.labels[rows.train]
        if cell.model not in self._warmed:
            self._warmed.add(cell.model)
            self._warm_up(recipe, train, labels)

        with PeakMemory() as peak:
            passes = []
            for _ in range(cell.repeats):
                trial = None  # frees the last pass's model first
                trial = Trial(recipe, self.work.dataset.kind, train, labels, test)
                passes.append(trial.seconds)
        assert trial is not None
        row |= {phase: median(seconds[phase] for seconds in passes) for phase in trial.seconds}
        row["features_seconds"] += shared_seconds
        row |= {"peak_mb": peak.mb, "model_mb": size_mb((trial.chain, trial.estimator)), "engine": trial.engine}
        if recipe.model == "knn" and self.work.dataset.kind == "table" and not recipe.steps:
            classifier.warn_if_swamped(trial.train, trial.chain.names() or [])
        predicted = classifier.checked_codes(trial.predicted, len(rows.test), labels.n_classes)
        chances = classifier.probabilities(trial.estimator, trial.test, trial.evidence, labels.n_classes)
        row |= self._scores(rows, predicted, chances)
        arrays = {"rows": rows.test.astype(np.int32), "predicted": predicted}
        if chances is not None and labels.shares is not None:
            arrays["shares"] = chances
        if chances is not None and labels.positive is not None:
            arrays["p_positive"] = chances[:, labels.positive].copy()
        return arrays if cell.train_share == 1 else {}

    def _warm_up(self, recipe: Recipe, train: Any, labels: classifier.Labels) -> None:
        """A small pass that pays for imports and thread pools. It may be too small to work; that is no fault."""
        few = np.unique(np.linspace(0, len(labels.codes) - 1, WARM_UP_ROWS).astype(int))
        with collect_notes(), suppress(Exception):
            Trial(recipe, self.work.dataset.kind, take(train, few), labels[few], take(train, few[:10]))

    def _scores(self, rows: Rows, predicted: np.ndarray, chances: np.ndarray | None) -> dict[str, float]:
        dataset, true = self.work.dataset, self.labels[rows.test]
        scores = metrics.all_scores(true.codes, predicted, true.n_classes, chances, true.shares)
        scores["majority_accuracy"] = float((true.codes == np.bincount(dataset.y[rows.train]).argmax()).mean())
        if true.shares is not None and chances is not None:
            by_label = zip(dataset.classes, metrics.pearson(true.shares, chances).tolist(), strict=True)
            scores |= {f"pearson_{label}": r for label, r in by_label}
        if dataset.optimal is not None:
            scores["bayes_optimal_accuracy"] = float((dataset.optimal[rows.test] == true.codes).mean())
        if (copies := self.work.copies) is not None:
            exact, copied = (np.isin(ids[rows.test], ids[rows.train]) for ids in (copies.original, copies.family))
            scores |= {"n_test_exact_copies": int(exact.sum()), "n_test_copies": int(copied.sum())}
            if not copied.all():
                scores["accuracy_without_copies"] = float((predicted == true.codes)[~copied].mean())
        return scores


class Trial:
    """One timed pass from unfitted steps to predicted labels."""

    def __init__(self, recipe: Recipe, kind: str, train: Any, labels: classifier.Labels, test: Any) -> None:
        self.chain = build_chain(recipe, kind).divide()[1]
        self.estimator, self.engine = classifier.new_estimator(recipe, labels)
        start = perf_counter()
        self.train = classifier.as_input(self.estimator, self.chain.fit_transform(train, labels.codes))
        self.test = classifier.as_input(self.estimator, self.chain.transform(test))
        features = perf_counter() - start
        classifier.check_suitable(recipe, self.estimator, self.train, labels)
        start = perf_counter()
        classifier.fit(self.estimator, self.train, labels)
        fitted = perf_counter()
        self.predicted, self.evidence = classifier.predict(self.estimator, self.test)
        end = perf_counter()
        self.seconds = {"features_seconds": features, "fit_seconds": fitted - start, "predict_seconds": end - fitted}
