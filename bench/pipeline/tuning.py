"""Choose a recipe's tuned values by cross-validation, let a model that searches do so, and learn its decision."""

import json
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench.catalogue.factories import text_of
from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.chain import Chain
from bench.features.shared import SharedFeatures
from bench.notes import collect_notes
from bench.pipeline.builder import Builder, declared_by
from bench.pipeline.decision import Decision
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels
from bench.pipeline.pipeline import check_varies
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import Recipe, Values
from bench.pipeline.search import Candidate, Problem, Searcher
from bench.rows import take

TIE_DECIMALS = 12  # means that agree this far differ by rounding alone

Score = float | Unsuitable


@dataclass(frozen=True)
class Choice:
    """The recipe to fit. `shared_seconds` is what the shared steps of the candidates that lost took beforehand."""

    recipe: Recipe
    values: Values = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    shared_seconds: float = 0.0


def has_choices(recipe: Recipe, builder: Builder) -> bool:
    return bool(recipe.grid or builder.searcher(recipe) or recipe.calibrate or recipe.threshold)


def choose(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """Only the `train` rows, which the folds divide, are seen."""
    if isinstance(recipe.threshold, str) and METRICS[metric].needs == "labels":
        metric = recipe.threshold  # or the values would be picked for one aim, and the labels given for another
    choice = _tuned(recipe, builder, folds, metric) if recipe.grid else Choice(recipe)
    with collect_notes():  # the final fit repeats any warning that matters
        if searcher := builder.searcher(choice.recipe):
            choice = _searched(choice, searcher, builder, train, folds, metric)
        return _decided(choice, builder, train, folds) if recipe.calibrate or recipe.threshold else choice


def _decided(choice: Choice, builder: Builder, train: np.ndarray, folds: list[Fold]) -> Choice:
    recipe, labels = choice.recipe, builder.labels
    if not recipe.learns_decision:
        if not hasattr(builder.model(recipe).estimator, "predict_proba"):
            raise Unsuitable("`threshold` is a probability, but the model gives none; add `calibrate: true`")
        return replace(choice, recipe=replace(recipe, decision=Decision().cut_at(float(recipe.threshold or 0), labels)))
    answers = list(_out_of_fold(recipe, builder, train, folds))
    truth = labels[np.concatenate([held for _, held in folds])]
    decision = Decision.learned(np.concatenate(answers), truth, recipe.calibrate, recipe.threshold)
    values = {} if decision.threshold is None else {"threshold": float(f"{decision.threshold:.6g}")}
    return replace(choice, recipe=replace(recipe, decision=decision), values=choice.values | values)


def _out_of_fold(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold]) -> Iterator[np.ndarray]:
    """The leanings on each fold's held rows. What a search found fits only the columns that it was shown."""
    as_searched = bool(recipe.found and recipe.steps)
    if as_searched:
        X, places = _after_own_steps(replace(recipe, found=None), builder, train), _places(train, builder)
    else:
        X, places = builder.shared_output(recipe).values, np.arange(len(builder.labels.codes))
    for known, held in folds:
        pipeline = builder.pipeline(recipe).divide()[1]
        if as_searched:
            pipeline.chain = deepcopy(recipe.found.chain)
        pipeline.fit(take(X, places[known]), builder.labels[known])
        yield pipeline.predict(take(X, places[held])).leanings


def _after_own_steps(recipe: Recipe, builder: Builder, train: np.ndarray) -> Any:
    X = take(builder.shared_output(recipe).values, train)
    return builder.pipeline(recipe).divide()[1].chain.fit_transform(X, builder.labels.codes[train])


def _places(train: np.ndarray, builder: Builder) -> np.ndarray:
    """For each training row of the data set, its position among them."""
    places = np.empty(len(builder.labels.codes), dtype=int)
    places[train] = np.arange(len(train))
    return places


def _searched(
    before: Choice, searcher: Searcher, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str
) -> Choice:
    """The recipe's own steps come first, fitted on all the training rows."""
    recipe, labels, kind, features, rows = before.recipe, builder.labels[train], builder.kind, builder.features, train
    if recipe.steps:
        features = SharedFeatures(_after_own_steps(recipe, builder, train))
        kind, rows = "numbers", np.arange(len(train))
    seconds = {}

    def after(chain: Chain) -> Any:
        output = features.output_of(chain)
        seconds[features.key_of(chain)] = output.seconds
        return take(output.values, rows)

    check_varies(after(Chain([], [])))
    position = _places(train, builder)
    found = searcher.search(Problem(kind, after, labels, [(position[a], position[b]) for a, b in folds], metric))
    recipe = replace(recipe, found=found)
    lost = 0.0 if recipe.steps else max(0.0, sum(seconds.values()) - builder.shared_output(recipe).seconds)
    return Choice(
        recipe, before.values | found.members, before.candidates + found.candidates, before.shared_seconds + lost
    )


def _tuned(recipe: Recipe, builder: Builder, folds: list[Fold], metric: str) -> Choice:
    """The values with the best mean score; a tie goes to the first listed."""
    if enough := declared_by(recipe, "rows_to_tune"):
        folds = _first_folds(folds, builder.labels.codes, enough)
        if not folds:
            return Choice(recipe.with_values({key: values[0] for key, values in recipe.grid.items()}))
    candidates, means = [], []
    refusal = Unsuitable(f"{metric} is undefined for every candidate of `tune`")
    for step_values in recipe.step_points():
        points = [step_values | values for values in recipe.model_points()]
        recipes = [recipe.with_values(values) for values in points]
        try:
            with collect_notes():  # the final fit repeats any warning that matters
                by_fold = [_score_fold(recipes, builder, fold, metric) for fold in folds]
        except Unsuitable as error:
            refusal = error
            continue
        for values, scores in zip(points, zip(*by_fold, strict=True), strict=True):
            if failed := [score for score in scores if isinstance(score, Unsuitable)]:
                refusal = failed[0]
            elif not np.isnan(scores).all():
                candidates.append(values)
                means.append(float(np.nanmean(scores)))
    if not candidates:
        raise refusal
    best = candidates[int(np.argmax(METRICS[metric].sign * np.round(means, TIE_DECIMALS)))]
    rows = [
        {
            "candidate": recipe.model,
            "params": json.dumps(values, default=text_of),
            "score": mean,
            "chosen": values is best,
        }
        for values, mean in zip(candidates, means, strict=True)
    ]
    return Choice(recipe.with_values(best), best, rows, builder.other_shared_seconds(recipe, best))


def _first_folds(folds: list[Fold], y: np.ndarray, n_rows: int) -> list[Fold]:
    """As many folds as it takes to hold out `n_rows`, of those that leave two classes to learn from."""
    folds = [(train, validation) for train, validation in folds if np.ptp(y[train]) > 0]
    held_out = np.cumsum([len(validation) for _, validation in folds])
    return folds[: np.searchsorted(held_out, n_rows) + 1]


def _score_fold(recipes: list[Recipe], builder: Builder, fold: Fold, metric: str) -> list[Score]:
    """The recipes have the same steps, so these are fitted once."""
    known, held = fold
    X, pipeline = builder.shared_output(recipes[0]).values, builder.pipeline(recipes[0]).divide()[1]
    models, truth = [builder.model(recipe) for recipe in recipes], builder.labels[held]
    scores: dict[int, Score] = {}
    for position, answer in pipeline.predict_grid(models, take(X, known), builder.labels[known], take(X, held)):
        scores[position] = answer if isinstance(answer, Unsuitable) else _score(recipes[0], answer, truth, metric)
    return [scores[position] for position in range(len(recipes))]


def _score(recipe: Recipe, answer: Prediction, truth: Labels, metric: str) -> float:
    """With the decision that suits it best. Or a rare class would favour k = 1, which leaves a threshold no room."""
    if recipe.calibrate or recipe.threshold:
        answer = Decision.learned(answer.leanings, truth, recipe.calibrate, recipe.threshold).applied(answer)
    return truth.score(metric, answer)
