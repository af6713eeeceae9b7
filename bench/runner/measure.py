"""Measure one cell."""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from bench import metrics
from bench.catalogue.factories import text_of
from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.store import FeatureStore
from bench.notes import collect_notes
from bench.pipeline.encoders import STEP as EMBED
from bench.pipeline.labels import Labels
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import Recipe
from bench.rows import take
from bench.runner.cell import Cell, Outcome
from bench.runner.mapped import resident_rows
from bench.runner.memory import PeakMemory, size_mb
from bench.runner.splits import Rows, make_splits, share_of
from bench.runner.workload import Workload
from bench.selection.choice import choose, has_choices, recipes_to_prepare
from bench.selection.evaluator import Choice
from bench.selection.search import is_automatic

WARM_UP_TRAIN_ROWS = 100
WARM_UP_TEST_ROWS = 10
ROWS_CHECKED_FOR_SCALE = 5000
LONGEST_MESSAGE = 1000


class Measurer:
    """Measures cells on one workload. What it keeps between cells never shortens a reported time."""

    def __init__(self, work: Workload, store: FeatureStore | None = None, stem: Path | None = None) -> None:
        self.work, self.builder = work, work.builder(store, stem)
        self._splits: dict[int, list[Rows]] = {}
        self._warmed: set[str] = set()
        self._chosen: dict[str, Recipe] = {}

    def prepare(self, recipe: Recipe) -> list[Path]:
        """Run the steps that learn nothing, at every point of the grid. Returns the files of their outputs."""
        files: list[Path] = []
        with suppress(Exception, SystemExit):  # the cells meet the same fault, and report it
            for each in recipes_to_prepare(recipe, self.builder):
                with suppress(Exception):
                    files += self.builder.shared_output(each).files
        return list(dict.fromkeys(files))

    def measure(self, cell: Cell) -> Outcome:
        row: dict[str, Any] = {}
        recipe = cell.parcel.recipe
        try:
            with collect_notes() as notes:
                if cell.probe_of:
                    return Outcome(self._probe(cell, recipe) | {"status": "ok", "message": ""})
                if cell.on_all_rows:
                    return Outcome(self._best_entries(cell, recipe) | {"status": "ok", "message": ""})
                arrays = self._fill(row, cell, recipe)
        except Unsuitable as error:
            return Outcome(row | {"status": "skipped", "message": str(error)})
        except (Exception, SystemExit) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
            message = " | ".join([" ".join(f"{cause}: {error}".split()), *notes])[:LONGEST_MESSAGE]
            return Outcome(row | {"status": "error", "message": message + self._input_hint(recipe, error)})
        return Outcome(row | {"status": "ok", "message": " | ".join(notes)[:LONGEST_MESSAGE]}, arrays)

    def _input_hint(self, recipe: Recipe, error: BaseException) -> str:
        """What an object is given is worked out, and may not be what it expects."""
        about_input = isinstance(error, ValueError | TypeError | LookupError | AttributeError)
        if recipe.first_source is None or recipe.raw is not None or self.builder.kind == "numbers" or not about_input:
            return ""
        if self.builder.is_raw(recipe):
            return " | It was given the samples as they are; with `raw: false` it gets an array of numbers."
        return " | It was given an array of numbers; with `raw: true` it gets the samples as they are."

    def _rows(self, cell: Cell) -> Rows:
        work = self.work
        if cell.seed not in self._splits:
            with collect_notes():  # the plan has shown them
                self._splits = {cell.seed: make_splits(work.dataset, work.groups, work.split, cell.seed)}
        rows = self._splits[cell.seed][cell.fold]
        if rows.fingerprint() != cell.split_id:
            raise RuntimeError("this worker splits the data differently; install the same library versions")
        return Rows(share_of(rows.train, work.dataset.y, cell.train_share, cell.seed), rows.test)

    def _fill(self, row: dict[str, Any], cell: Cell, recipe: Recipe) -> dict[str, np.ndarray]:
        rows, builder = self._rows(cell), self.builder
        row |= {"n_train": len(rows.train), "n_test": len(rows.test), "engine": builder.engine(recipe)}
        choice = self._tuned(row, cell, recipe, rows.train) if has_choices(recipe, builder) else Choice(recipe)
        recipe = choice.recipe
        if cell.is_probed:
            self._chosen[cell.key] = recipe
        shared = builder.shared_output(recipe)
        if shared.notes and builder.family(recipe) != "trivial":
            for note in shared.notes:
                warnings.warn(note, stacklevel=1)
        train, test = resident_rows(shared.values, rows.train), resident_rows(shared.values, rows.test)
        labels = builder.labels[rows.train]
        if cell.model not in self._warmed:
            self._warmed.add(cell.model)
            self._warm_up(recipe, train, labels)

        with PeakMemory() as peak:
            passes = []
            for _ in range(cell.repeats):
                pipeline = prediction = None  # frees the last pass's model first
                pipeline, prediction = self._one_pass(recipe, train, labels, test)
                passes.append(pipeline.seconds)
        assert pipeline is not None and prediction is not None
        row |= {f"{phase}_seconds": median(seconds[phase] for seconds in passes) for phase in pipeline.seconds}
        row["features_seconds"] += shared.seconds
        row |= {"peak_mb": peak.mb, "model_mb": size_mb((pipeline.chain, pipeline.model.estimator))}
        # `embed` leaves a table's numbers as they are.
        is_prepared = any(step.name != EMBED for step in recipe.steps) or recipe.members or builder.is_raw(recipe)
        if pipeline.model.has_neighbours and builder.kind == "table" and not is_prepared:
            pipeline.warn_if_swamped(take(train, np.arange(len(rows.train))[:ROWS_CHECKED_FOR_SCALE]))
        row |= self._scores(rows, prediction)
        if choice.single:
            row["single_score"] = self._score_single(choice, pipeline.model, rows, cell.metric)
        elif is_automatic(cell.parcel.recipe, builder):
            row["single_score"] = row[cell.metric]
        return _arrays(rows, labels, prediction, cell.keeps_probabilities) if cell.train_share == 1 else {}

    def _probe(self, cell: Cell, recipe: Recipe) -> dict[str, Any]:
        """If another process measured the cell, the same choices are made again."""
        from bench.runner.probes.models import probe_model

        rows = self._rows(cell)
        if cell.probe_of in self._chosen:
            recipe = self._chosen.pop(cell.probe_of)
        elif has_choices(recipe, self.builder):
            recipe = self._tuned({}, cell, recipe, rows.train).recipe
        return probe_model(self.work, self.builder, recipe, rows, cell)

    def _tuned(self, row: dict[str, Any], cell: Cell, recipe: Recipe, train: np.ndarray) -> Choice:
        """The shared steps of the candidates that lose are charged to the search; the winner's, to the features."""
        folds = self.work.inner_folds(train, cell.tune_folds, cell.seed)
        start = perf_counter()
        choice = choose(recipe, self.builder, train, folds, cell.metric)
        row |= {"tune_seconds": perf_counter() - start + choice.shared_seconds, "candidates": choice.candidates}
        row["tuned"] = json.dumps(choice.values, default=text_of) if choice.values else ""
        row["engine"] = self.builder.engine(choice.recipe)
        return choice

    def _score_single(self, choice: Choice, blend: Any, rows: Rows, metric: str) -> float:
        """Of the best single recipe, on the test rows and off the clock. Mostly the blend has just asked it."""
        single, labels = choice.single, self.builder.labels
        assert single is not None
        members = [choice.recipe.with_member(member).key for member in choice.recipe.members]
        if single.key in members:
            prediction = blend.last_predictions[members.index(single.key)]
            prediction = single.decision.applied(prediction) if single.decision else prediction
        else:
            X = self.builder.shared_output(single).values
            prediction = self._one_pass(single, take(X, rows.train), labels[rows.train], take(X, rows.test))[1]
        return labels[rows.test].score(metric, prediction)

    def _best_entries(self, cell: Cell, recipe: Recipe) -> dict[str, Any]:
        """An `auto_` model's best recipe and its best single one, as entries of a config."""
        choice = self.work.choose_on_all_rows(recipe, self.builder, cell.tune_folds, cell.metric)
        entries = {"best": choice.recipe.entry(), "simple": (choice.single or choice.recipe).entry()}
        return {"entries": json.loads(json.dumps(entries))}

    def _one_pass(self, recipe: Recipe, train: Any, labels: Labels, test: Any) -> tuple[Pipeline, Prediction]:
        pipeline = self.builder.pipeline(recipe).divide()[1]
        pipeline.fit(train, labels)
        return pipeline, pipeline.predict(test)

    def _warm_up(self, recipe: Recipe, train: Any, labels: Labels) -> None:
        """A small pass that pays for imports and thread pools. It may be too small to work; that is no fault."""
        few = np.unique(np.linspace(0, len(labels.codes) - 1, WARM_UP_TRAIN_ROWS).astype(int))
        with collect_notes(), suppress(Exception):
            self._one_pass(recipe, take(train, few), labels[few], take(train, few[:WARM_UP_TEST_ROWS]))

    def _scores(self, rows: Rows, prediction: Prediction) -> dict[str, float]:
        dataset, true = self.work.dataset, self.builder.labels[rows.test]
        scores = {metric: true.score(metric, prediction) for metric in METRICS}
        commonest = np.bincount(dataset.y[rows.train]).argmax()
        scores["majority_accuracy"] = float((true.codes == commonest).mean())
        if true.shares is not None and prediction.probabilities is not None:
            by_label = metrics.pearson(true.shares, prediction.probabilities).tolist()
            scores |= {f"pearson_{label}": r for label, r in zip(dataset.classes, by_label, strict=True)}
        if dataset.optimal is not None:
            scores["bayes_optimal_accuracy"] = float((dataset.optimal[rows.test] == true.codes).mean())
        if (copies := self.work.copies) is not None:
            exact, copied = (np.isin(ids[rows.test], ids[rows.train]) for ids in (copies.original, copies.family))
            scores |= {"n_test_exact_copies": int(exact.sum()), "n_test_copies": int(copied.sum())}
            if not copied.all():
                scores["accuracy_without_copies"] = float((prediction.codes == true.codes)[~copied].mean())
        return scores


def _arrays(rows: Rows, labels: Labels, prediction: Prediction, keeps_probabilities: bool) -> dict[str, np.ndarray]:
    arrays = {"rows": rows.test.astype(np.int32), "predicted": prediction.codes}
    if (chances := prediction.probabilities) is not None:
        arrays["p_predicted"] = chances[np.arange(len(chances)), prediction.codes]
        if labels.shares is not None or keeps_probabilities:
            arrays["shares"] = chances
        if labels.positive is not None:
            arrays["p_positive"] = chances[:, labels.positive].copy()
    return arrays
