"""Cross-validate recipes within the training rows. Every choice is made from these out-of-fold predictions."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from bench.errors import Unsuitable
from bench.features.chain import Chain, Transformer
from bench.pipeline.adapters import BuiltIn, Counting, predict_grid
from bench.pipeline.builder import Builder
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels, Prediction
from bench.pipeline.recipe import Recipe, Values
from bench.utils.options import text_of
from bench.utils.rows import Features, sample_rows, take

Read = Callable[[Prediction, Labels], object]  # what to keep of the prediction for a fold's validation rows
Fitted = tuple[list[Transformer], list[Features]]  # steps, and their output for each part of a fold


class CandidateRow(TypedDict, total=False):
    """Holds a row of `candidates.csv`. Scoring fills in the last three."""

    candidate: str
    params: str
    recipe: str
    chosen: bool
    message: str
    score: float
    brier: float
    weight: float


def _arrays(prediction: Prediction, truth: Labels) -> list[np.ndarray]:
    """Keep only what a blend or a decision needs, so that the model can be freed."""
    log_likelihoods = [prediction.log_likelihoods] if prediction.get_log_likelihoods else []
    return [prediction.soft_predictions, *log_likelihoods]


@dataclass
class Trial:
    """Records one point of a recipe's grid: what `Read` kept of each fold, or the error that ended it."""

    recipe: Recipe
    values: Values
    readings: list[Any] = field(default_factory=list)
    error: Exception | None = None

    def prediction(self) -> Prediction:
        """Join the default readings into one prediction for all folds' validation rows."""
        return Prediction.of(*map(np.concatenate, zip(*self.readings, strict=True)))

    def row(self, title: str) -> CandidateRow:
        """Start its row of `candidates.csv`."""
        params = json.dumps(self.values, default=text_of, ensure_ascii=False)
        recipe = json.dumps(self.recipe.entry(self.values), default=text_of, ensure_ascii=False)
        return {"candidate": title, "params": params, "recipe": recipe, "chosen": False, "message": self.message}

    @property
    def message(self) -> str:
        if self.error is None:
            return ""
        cause = "" if isinstance(self.error, Unsuitable) else f"{type(self.error).__name__}: "
        return " ".join(f"{cause}{self.error}".split())


@dataclass(frozen=True)
class Choice:
    """Holds the recipe to fit, the values that the `tuned` column shows of it, and the rows of `candidates.csv`."""

    recipe: Recipe
    values: Values = field(default_factory=dict)
    candidates: list[CandidateRow] = field(default_factory=list)
    single: Recipe | None = None  # where an `auto_` model chose a blend, the best recipe that is not one
    shared_seconds: float = 0.0  # what the shared steps of the candidates that lost took beforehand


class Evaluator:
    """Scores recipes on `folds` of the `train` rows. The points of a grid share the steps that they have in common.

    With `shares_steps`, so do recipes that follow each other, and steps that read no labels, such as a vocabulary
    or PCA, are fitted once on all the training rows.
    """

    def __init__(self, builder: Builder, train: np.ndarray, folds: list[Fold], shares_steps: bool = False) -> None:
        self.builder, self.train, self.folds, self.shares_steps = builder, train, folds, shares_steps
        self._shared_seconds: dict[str, float] = {}
        self._positions = np.zeros(len(builder.labels.codes), dtype=int)
        self._positions[train] = np.arange(len(train))
        self._fitted: dict[tuple[str, int | None], Fitted] = {}
        self._predictions: dict[str, Prediction] = {}

    def limited_to(self, n_rows: int) -> "Evaluator":
        """Keep only as many folds as it takes to score `n_rows`, of classes that the fold trains on."""
        folds: list[Fold] = []
        codes = self.builder.labels.codes
        for train, validation in self.folds:
            validation = validation[np.isin(codes[validation], codes[train])]
            if len(validation) and n_rows > (len(validation) // 2 if folds else 0):
                folds.append((train, validation[sample_rows(len(validation), n_rows)]))
                n_rows -= len(validation)
        if not folds:
            reason = "here each has 1 sample or group"
            raise Unsuitable(f"choosing needs a class with training samples in two groups; {reason}")
        if sum(len(validation) for _, validation in folds) == len(self.truth.codes):
            return self
        return Evaluator(self.builder, self.train, folds, self.shares_steps)

    def fitted_on(self, n_rows: int) -> "Evaluator":
        """Keep a sample of at most `n_rows` of the rows that the folds train on."""
        trained = np.zeros(len(self._positions), dtype=bool)
        for train, _ in self.folds:
            trained[train] = True
        if (rows := np.flatnonzero(trained)).size <= n_rows:
            return self
        trained[np.delete(rows, sample_rows(len(rows), n_rows))] = False
        folds = [(train[trained[train]], validation) for train, validation in self.folds]
        used = np.unique(np.concatenate([part for fold in folds for part in fold]))
        return Evaluator(self.builder, used, folds, self.shares_steps)

    @property
    def truth(self) -> Labels:
        """The labels of the validation rows, one fold after another."""
        return self.builder.labels[np.concatenate([validation for _, validation in self.folds])]

    def trials(self, recipe: Recipe, read: Read = _arrays) -> Iterator[Trial]:
        """Cross-validate each point of the recipe's grid."""
        for step_values in recipe.step_points():
            points = [step_values | values for values in recipe.model_points()]
            trials = [Trial(recipe.with_values(values), values) for values in points]
            try:
                self._run(trials, read)
            except MemoryError:
                raise
            except Exception as error:  # in the steps that they share
                trials = [replace(trial, error=error) for trial in trials]
            yield from trials

    def out_of_fold(self, recipe: Recipe) -> Prediction:
        """Predict the rows of `truth`, before any calibration or threshold."""
        if recipe.members:
            blend = self.builder.blend(recipe)
            blend.set_prior(self.builder.labels[self.train])
            return blend.combine([self.out_of_fold(recipe.with_member(member)) for member in recipe.members])
        if recipe.key in self._predictions:
            return self._predictions[recipe.key]
        [trial] = self.trials(recipe)
        if trial.error:
            raise trial.error
        return trial.prediction()

    def seconds_beyond(self, chosen: Recipe) -> float:
        """Add up the time that the shared steps of the other recipes took beforehand."""
        return max(0.0, sum(self._shared_seconds.values()) - self.builder.shared_output(chosen).seconds)

    def remember(self, recipe: Recipe, prediction: Prediction) -> None:
        """Keep a prediction, so that `out_of_fold` need not make it again."""
        self._predictions[recipe.key] = prediction

    def _run(self, trials: list[Trial], read: Read) -> None:
        """Fill in trials that have the same steps. Steps and other libraries' estimators are made anew for each fit."""
        builder, recipe = self.builder, trials[0].recipe
        shared, rest = builder.chain(recipe).divide()
        output = builder.shared_output(recipe)
        self._shared_seconds[builder.features.key_of(shared)] = output.seconds
        prefixes = [Chain([], shared.steps + rest.steps[:end]) for end in range(len(rest.steps) + 1)]
        keys = list(map(builder.features.key_of, prefixes))
        self._fitted = {key: fitted for key, fitted in self._fitted.items() if key[0] in keys}
        models = [builder.model(trial.recipe) for trial in trials]
        if isinstance(models[0], Counting) and self._are_fitted_once(rest.steps):
            [X] = self._outputs(output.values, rest.steps, keys, None)
            if sparse.issparse(X):
                folds = [(self._positions[train], self._positions[validation]) for train, validation in self.folds]
                by_fold = models[0].predict_folds(models, X, builder.labels[self.train], folds)
                for (_, validation), predictions in zip(self.folds, by_fold, strict=True):
                    for trial, prediction in zip(trials, predictions, strict=True):
                        trial.readings.append(read(prediction, builder.labels[validation]))
                return
        for number, (train, validation) in enumerate(self.folds):
            X, X_validation = self._outputs(output.values, builder.chain(recipe).divide()[1].steps, keys, number)
            labels, truth = builder.labels[train], builder.labels[validation]
            pending = [
                (trial, model if isinstance(model, BuiltIn) else builder.model(trial.recipe))
                for trial, model in zip(trials, models, strict=True)
                if not trial.error
            ]
            while pending:  # a trial that fails is dropped, and the grid goes on from the next
                try:
                    for prediction in predict_grid([model for _, model in pending], X, labels, X_validation):
                        pending[0][0].readings.append(read(prediction, truth))
                        del pending[0]
                except MemoryError:
                    raise
                except Exception as error:
                    pending.pop(0)[0].error = error

    def _are_fitted_once(self, steps: list[Transformer]) -> bool:
        return self.shares_steps and not any(step.learns and step.reads_labels for step in steps)

    def _outputs(self, X: Features, steps: list[Transformer], keys: list[str], fold: int | None) -> list[Features]:
        """Fit the steps on the fold of that number, and give their output for its training and validation rows.

        With None, fit on all the training rows, and give that one output. `keys[n]` stands for the first n steps.
        """
        parts = (self.train,) if fold is None else self.folds[fold]
        if not steps:
            return [take(X, rows) for rows in parts]
        if fold is not None and self._are_fitted_once(steps):
            [output] = self._outputs(X, steps, keys, None)
            return [take(output, self._positions[rows]) for rows in parts]
        key = (keys[len(steps)], fold)
        if key in self._fitted:
            fitted, outputs = self._fitted[key]
            for step, twin in zip(steps, fitted, strict=True):  # a later step may ask them what they learned
                vars(step).update(vars(twin))
            return outputs
        X_train, *others = self._outputs(X, steps[:-1], keys, fold)
        outputs = [steps[-1].fit_transform(X_train, self.builder.labels.codes[parts[0]])]
        outputs += map(steps[-1].transform, others)
        if self.shares_steps:
            self._fitted[key] = steps, outputs
        return outputs
