"""Measure one cell, the unit of a run's work: choose its model's settings, then fit, predict, time and score it."""

import json
import mmap
import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from bench.errors import Unsuitable, UserError, collect_notes
from bench.features.chain import Branches
from bench.features.shared import FeatureStore
from bench.pipeline import metrics
from bench.pipeline.adapters import Blended
from bench.pipeline.labels import Labels, Prediction
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.recipe import Recipe
from bench.registry import METRICS
from bench.runner.machine import PeakMemory, size_mb
from bench.runner.splits import SplitRows, make_splits, subsample_by_class
from bench.runner.workload import EMBED, Workload
from bench.selection.choice import choose, has_choices, is_automatic, recipes_to_prepare
from bench.selection.evaluator import Choice
from bench.utils.fingerprints import Pickler
from bench.utils.options import text_of
from bench.utils.rows import Features, are_consecutive, blocks, take

WARM_UP_TRAIN_ROWS = 100
WARM_UP_TEST_ROWS = 10
ROWS_CHECKED_FOR_SCALE = 5000
MAX_MESSAGE_LENGTH = 1000
LARGE_BYTES = 2**27
STRETCH_BYTES = 2**25


class PackedRecipe:
    """A recipe on its way to a worker, with any classes and functions of a notebook or script inside it.

    It travels as bytes that only the measuring process opens, so nothing in between runs or needs the user's code.
    """

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name, self.recipe = name, recipe
        buffer = BytesIO()
        try:
            Pickler(buffer).dump(recipe)
        except Exception as error:
            raise UserError(
                f"model '{name}' cannot be sent to a worker process ({type(error).__name__}: {error}). It holds, or "
                "its code uses, something such as a lock, a connection or an open file. Create that inside `fit`."
            ) from error
        self.content = buffer.getvalue()

    def __getstate__(self) -> dict[str, object]:
        return {"name": self.name, "content": self.content}

    @cached_property
    def recipe(self) -> Recipe:
        try:
            return pickle.loads(self.content)
        except Exception as error:
            raise UserError(
                f"model '{self.name}' cannot be rebuilt in a worker process ({type(error).__name__}: {error}). A "
                "module that it uses must be importable there; classes of the notebook or script itself are sent."
            ) from None


@dataclass(frozen=True)
class Cell:
    """One data set, model, split and training share. Measuring it needs only this and the workload."""

    dataset: str
    model: str
    packed: PackedRecipe
    metric: str
    tune_folds: int
    repeats: int
    folders: tuple[str, ...]  # where import paths are looked up
    key: str  # changes whenever anything that the outcome depends on does
    keeps_probabilities: bool = False  # of every class
    seed: int = 0
    fold: int = 0
    train_share: float = 1.0
    split_id: str = ""
    keeps_choice: bool = False  # its outcome holds the recipe that it chose, for a task that follows
    # What to do in place of measuring, untimed. It returns the row of the outcome.
    task: "Callable[[Measurer, Cell], dict[str, object]] | None" = None
    follows: str = ""  # the key of the cell that the task asks about; if that one failed, the task is dropped
    chosen: PackedRecipe | None = None  # by that cell, unless its outcome is a stored one


@dataclass(frozen=True)
class Outcome:
    """What measuring a cell gives: its row of `runs.csv`, and arrays with an entry for each test row."""

    row: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    chosen: PackedRecipe | None = None

    @staticmethod
    def failure(status: str, message: str) -> "Outcome":
        return Outcome({"status": status, "message": message})


class Measurer:
    """Measures cells on one workload. What it keeps between cells never shortens a reported time."""

    def __init__(self, work: Workload, store: FeatureStore | None = None, stem: Path | None = None) -> None:
        self.work = work
        self.builder = work.builder(store, stem)
        self._splits: dict[int, list[SplitRows]] = {}
        self._warmed: set[str] = set()

    def prepare(self, recipe: Recipe) -> list[Path]:
        """Run the steps that learn nothing, at every point of the grid. Returns the files of their outputs."""
        files: list[Path] = []
        with suppress(Exception, SystemExit):  # the cells meet the same fault, and report it
            for candidate in recipes_to_prepare(recipe, self.builder):
                with suppress(Exception):
                    files += self.builder.shared_output(candidate).files
        return list(dict.fromkeys(files))

    def measure(self, cell: Cell) -> Outcome:
        """Measure the cell, or do its task. A model's failure is returned as an outcome, and not raised."""
        row: dict[str, object] = {}
        recipe = cell.packed.recipe
        try:
            with collect_notes() as notes:
                if cell.task:
                    return Outcome(cell.task(self, cell) | {"status": "ok", "message": ""})
                arrays, chosen = self._fill(row, cell, recipe)
        except Unsuitable as error:
            return Outcome(row | {"status": "skipped", "message": str(error)})
        except (Exception, SystemExit) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
            message = " | ".join([" ".join(f"{cause}: {error}".split()), *notes])[:MAX_MESSAGE_LENGTH]
            return Outcome(row | {"status": "error", "message": message + self._input_hint(recipe, error)})
        row |= {"status": "ok", "message": " | ".join(notes)[:MAX_MESSAGE_LENGTH]}
        return Outcome(row, arrays, PackedRecipe(cell.model, chosen) if cell.keeps_choice else None)

    def _input_hint(self, recipe: Recipe, error: BaseException) -> str:
        """Say what form of input a user's estimator was given, as that is a guess and may be the cause of `error`."""
        about_input = isinstance(error, ValueError | TypeError | LookupError | AttributeError)
        if recipe.first_source is None or recipe.raw is not None or self.builder.kind == "numbers" or not about_input:
            return ""
        if self.builder.is_raw(recipe):
            return " | It was given the samples as they are; with `raw: false` it gets an array of numbers."
        return " | It was given an array of numbers; with `raw: true` it gets the samples as they are."

    def split_of(self, cell: Cell) -> SplitRows:
        """Give the rows on which the cell trains and tests."""
        work = self.work
        if cell.seed not in self._splits:
            with collect_notes():  # the plan has shown them
                self._splits = {cell.seed: make_splits(work.dataset, work.groups, work.split, cell.seed)}
        rows = self._splits[cell.seed][cell.fold]
        if rows.fingerprint() != cell.split_id:
            raise RuntimeError("this worker splits the data differently; install the same library versions")
        return SplitRows(subsample_by_class(rows.train, work.dataset.y, cell.train_share, cell.seed), rows.test)

    def _fill(self, row: dict[str, Any], cell: Cell, recipe: Recipe) -> tuple[dict[str, np.ndarray], Recipe]:
        """Add measurements to `row` as they come, so that a failure keeps them. Return the arrays and the choice."""
        builder = self.builder
        rows = self.split_of(cell)
        row |= {"n_train": len(rows.train), "n_test": len(rows.test), "engine": builder.engine(recipe)}
        choice = self._tuned(row, cell, recipe, rows.train) if has_choices(recipe, builder) else Choice(recipe)
        recipe = choice.recipe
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
            row["single_score"] = self._score_single(choice.single, recipe, pipeline, rows, cell.metric)
        elif is_automatic(cell.packed.recipe, builder):
            row["single_score"] = row[cell.metric]
        if cell.train_share < 1:
            return {}, recipe
        return _arrays(rows, builder.labels[rows.test], prediction, cell.keeps_probabilities), recipe

    def chosen_recipe(self, cell: Cell) -> Recipe:
        """Give the recipe that the cell which this one follows chose. If an earlier run measured it, choose again."""
        if cell.chosen:
            return cell.chosen.recipe
        recipe = cell.packed.recipe
        if has_choices(recipe, self.builder):
            return self._tuned({}, cell, recipe, self.split_of(cell).train).recipe
        return recipe

    def _tuned(self, row: dict[str, object], cell: Cell, recipe: Recipe, train: np.ndarray) -> Choice:
        """Choose among the candidates. The losers' shared steps count as tuning time; the winner's, as features."""
        folds = self.work.inner_folds(train, cell.tune_folds, cell.seed)
        start = perf_counter()
        choice = choose(recipe, self.builder, train, folds, cell.metric)
        row |= {"tune_seconds": perf_counter() - start + choice.shared_seconds, "candidates": choice.candidates}
        row["tuned"] = json.dumps(choice.values, default=text_of) if choice.values else ""
        row["engine"] = self.builder.engine(choice.recipe)
        return choice

    def _score_single(self, single: Recipe, blend: Recipe, fitted: Pipeline, rows: SplitRows, metric: str) -> float:
        """Score the best single recipe on the test rows, untimed. As a member of the blend, it has just predicted."""
        labels = self.builder.labels
        members = [blend.with_member(member).key for member in blend.members]
        if single.key in members:
            assert isinstance(fitted.model, Blended)
            prediction = fitted.model.last_predictions[members.index(single.key)]
            prediction = single.decision.apply(prediction) if single.decision else prediction
        else:
            X = self.builder.shared_output(single).values
            prediction = self._one_pass(single, take(X, rows.train), labels[rows.train], take(X, rows.test))[1]
        return labels[rows.test].score(metric, prediction)

    def best_entries(self, cell: Cell) -> dict[str, object]:
        """Choose an `auto_` model's best recipe and its best single one on all rows, as entries of a config."""
        choice = self.work.choose_on_all_rows(cell.packed.recipe, self.builder, cell.tune_folds, cell.metric)
        entries = {"best": choice.recipe.entry(), "simple": (choice.single or choice.recipe).entry()}
        return {"entries": json.loads(json.dumps(entries))}

    def _one_pass(self, recipe: Recipe, train: Features, labels: Labels, test: Features) -> tuple[Pipeline, Prediction]:
        pipeline = self.builder.pipeline(recipe).divide()[1]
        pipeline.fit(train, labels)
        return pipeline, pipeline.predict(test)

    def _warm_up(self, recipe: Recipe, train: Features, labels: Labels) -> None:
        """Pay for imports and thread pools with a small pass. It may be too small to work; that is no fault."""
        few = np.unique(np.linspace(0, len(labels.codes) - 1, WARM_UP_TRAIN_ROWS).astype(int))
        with collect_notes(), suppress(Exception):
            self._one_pass(recipe, take(train, few), labels[few], take(train, few[:WARM_UP_TEST_ROWS]))

    def _scores(self, rows: SplitRows, prediction: Prediction) -> dict[str, float]:
        dataset = self.work.dataset
        true = self.builder.labels[rows.test]
        scores = {metric: true.score(metric, prediction) for metric in METRICS}
        commonest = np.bincount(dataset.y[rows.train]).argmax()
        scores["majority_accuracy"] = float((true.codes == commonest).mean())
        if true.soft_labels is not None and prediction.probabilities is not None:
            by_label = metrics.pearson(true.soft_labels, prediction.probabilities).tolist()
            scores |= {f"pearson_{label}": r for label, r in zip(dataset.classes, by_label, strict=True)}
        if dataset.optimal is not None:
            scores["bayes_optimal_accuracy"] = float((dataset.optimal[rows.test] == true.codes).mean())
        if (copies := self.work.copies) is not None:
            exact, copied = (np.isin(ids[rows.test], ids[rows.train]) for ids in (copies.original, copies.family))
            scores |= {"n_test_exact_copies": int(exact.sum()), "n_test_copies": int(copied.sum())}
            if not copied.all():
                scores["accuracy_without_copies"] = float((prediction.codes == true.codes)[~copied].mean())
        return scores


def _arrays(rows: SplitRows, truth: Labels, prediction: Prediction, all_classes: bool) -> dict[str, np.ndarray]:
    arrays = {"rows": rows.test.astype(np.int32), "predicted": prediction.codes}
    if (probabilities := prediction.probabilities) is not None:
        each = np.arange(len(probabilities))
        arrays["p_predicted"] = probabilities[each, prediction.codes]
        if truth.soft_labels is None:  # a row's rival is the likeliest class other than its label
            rivals = np.where(truth.codes[:, None] == np.arange(truth.n_classes), -1, probabilities).argmax(axis=1)
            arrays |= {"p_label": probabilities[each, truth.codes], "p_rival": probabilities[each, rivals]}
            arrays["rival"] = rivals
        if truth.soft_labels is not None or all_classes:
            arrays["shares"] = probabilities
        if truth.positive is not None:
            arrays["p_positive"] = probabilities[:, truth.positive].copy()
    return arrays


def resident_rows(X: Features, rows: np.ndarray) -> Features:
    """Bring rows of the mapped data file into memory before the clock starts, so that no model pays to read them."""
    if isinstance(X, Branches):
        return Branches(tuple(resident_rows(part, rows) for part in X.parts))
    mapping = getattr(X, "_mmap", None) if isinstance(X, np.ndarray) else None
    if mapping is None:
        return take(X, rows)
    X = np.asarray(X)
    if are_consecutive(rows):
        view = take(X, rows)
        view.ravel("K")[:: mmap.PAGESIZE // view.itemsize].max()  # touches every page
        return view
    if X.nbytes < LARGE_BYTES or not hasattr(mmap, "MADV_DONTNEED"):
        return X[rows]
    # Each stretch of the file is let go once it is copied, or the process would hold the data twice.
    copy = np.empty((len(rows), *X.shape[1:]), X.dtype)
    for stretch in blocks(len(X), STRETCH_BYTES // X[0].nbytes):
        inside = np.flatnonzero((rows >= stretch.start) & (rows < stretch.stop))
        copy[inside] = X[rows[inside]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return copy
