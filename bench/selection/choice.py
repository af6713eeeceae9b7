"""Make a recipe's choices on inner folds: its tuned values, an `auto_` model's recipes, and then its decision."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.notes import collect_notes
from bench.pipeline.builder import Builder, declared_by
from bench.pipeline.decision import Decision
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import Recipe
from bench.selection.evaluator import Choice, Evaluator
from bench.selection.search import candidates_of, is_automatic, search

TIE_DECIMALS = 12  # means that agree this far differ by rounding alone
# How many rows are scored to learn a decision, and to choose among Naive Bayes recipes.
USUAL_SCORED_ROWS = 4000
SCORED_ROWS_OF_RAREST_CLASS = 250
MAX_SCORES = 150_000  # rows times classes
MIN_SCORED_ROWS = 500


def has_choices(recipe: Recipe, builder: Builder) -> bool:
    return bool(recipe.grid or is_automatic(recipe, builder) or recipe.calibrate or recipe.threshold)


def recipes_to_prepare(recipe: Recipe, builder: Builder) -> Iterator[Recipe]:
    """Those whose shared steps `choose` may ask for, as far as that is known before there is a split."""
    for point in map(recipe.with_values, recipe.step_points()):
        yield point
        if not point.steps and is_automatic(point, builder):
            rows = np.arange(len(builder.labels.codes))
            yield from (point.with_member(each.recipe) for each in candidates_of(point, builder, rows, len(rows)))


def choose(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """Only the `train` rows, which the folds divide, are seen."""
    if isinstance(recipe.threshold, str) and METRICS[metric].needs == "labels":
        metric = recipe.threshold  # or the values would be picked for one aim, and the labels given for another
    choice = _tuned(recipe, builder, train, folds, metric) if recipe.grid else Choice(recipe)
    evaluator, is_auto = Evaluator(builder, train, folds, shares_steps=True), is_automatic(choice.recipe, builder)
    if is_auto or recipe.learns_decision:
        evaluator = evaluator.limited_to(_rows_to_score(builder.labels[train]))
    with collect_notes():  # the final fit repeats any warning that matters
        choice = _with_decision(search(choice, evaluator, metric) if is_auto else choice, evaluator)
        return replace(choice, single=choice.single and _decided(choice.single, evaluator))


def _rows_to_score(labels: Labels) -> int:
    rarest = labels.class_frequencies[labels.class_frequencies > 0].min()
    wanted = max(USUAL_SCORED_ROWS, SCORED_ROWS_OF_RAREST_CLASS / rarest)
    return int(min(wanted, max(MIN_SCORED_ROWS, MAX_SCORES // labels.n_classes)))


def _with_decision(choice: Choice, evaluator: Evaluator) -> Choice:
    recipe = _decided(choice.recipe, evaluator)
    learned = recipe.decision.threshold if recipe.decision and recipe.learns_decision else None
    values = {} if learned is None else {"threshold": float(f"{learned:.6g}")}
    return replace(choice, recipe=recipe, values=choice.values | values)


def _decided(recipe: Recipe, evaluator: Evaluator) -> Recipe:
    if recipe.learns_decision:
        probabilities = evaluator.out_of_fold(recipe).leanings
        decision = Decision.learned(probabilities, evaluator.truth, recipe.calibrate, recipe.threshold)
        return replace(recipe, decision=decision)
    if recipe.threshold is None:
        return recipe
    if not recipe.members and not hasattr(evaluator.builder.model(recipe).estimator, "predict_proba"):
        raise Unsuitable("`threshold` is a probability, but the model gives none; add `calibrate: true`")
    return replace(recipe, decision=Decision().cut_at(float(recipe.threshold), evaluator.builder.labels))


def _tuned(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """The values with the best mean score; a tie goes to the first listed."""
    if enough := declared_by(recipe, "rows_to_tune"):
        folds = _first_folds(folds, builder.labels.codes, enough)
        if not folds:
            return Choice(recipe.with_values({key: values[0] for key, values in recipe.grid.items()}))
    evaluator = Evaluator(builder, train, folds)
    with collect_notes():  # as above; and a fold may have no score
        trials = list(evaluator.trials(recipe, partial(_score, recipe, metric)))
        means = np.array([np.nan if trial.error else np.nanmean(trial.readings) for trial in trials])
    errors = [trial.error for trial in trials if trial.error]
    if np.isnan(means).all():
        raise errors[-1] if errors else Unsuitable(f"{metric} is undefined for every candidate of `tune`")
    for trial in (trial for trial in trials if trial.error and not isinstance(trial.error, Unsuitable)):
        warnings.warn(f"`tune` passed over a candidate that failed ({trial.message})", stacklevel=2)
    best = trials[np.nanargmax(METRICS[metric].sign * means.round(TIE_DECIMALS))]
    rows = [
        trial.row(recipe.model) | {"score": float(mean), "chosen": trial is best}
        for trial, mean in zip(trials, means, strict=True)
    ]
    return Choice(best.recipe, best.values, rows, None, evaluator.seconds_beyond(best.recipe))


def _first_folds(folds: list[Fold], y: np.ndarray, n_rows: int) -> list[Fold]:
    """As many folds as it takes to hold out `n_rows`, of those that leave two classes to learn from."""
    folds = [(train, validation) for train, validation in folds if np.ptp(y[train]) > 0]
    held_out = np.cumsum([len(validation) for _, validation in folds])
    return folds[: np.searchsorted(held_out, n_rows) + 1]


def _score(recipe: Recipe, metric: str, prediction: Prediction, truth: Labels) -> float:
    """With the decision that suits it best. Or a rare class would favour k = 1, which leaves a threshold no room."""
    if recipe.calibrate or recipe.threshold:
        decision = Decision.learned(prediction.leanings, truth, recipe.calibrate, recipe.threshold)
        prediction = decision.applied(prediction)
    return truth.score(metric, prediction)
