"""Choose a recipe's tuned values by cross-validation, and let a model that searches do so."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench.catalogue.factories import text_of
from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.chain import Chain
from bench.features.shared import SharedFeatures
from bench.notes import collect_notes
from bench.pipeline.builder import Builder
from bench.pipeline.folds import Fold
from bench.pipeline.pipeline import check_varies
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
    return bool(recipe.grid or builder.searcher(recipe))


def choose(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """Only the `train` rows, which the folds divide, are seen."""
    choice = _tuned(recipe, builder, folds, metric) if recipe.grid else Choice(recipe)
    if searcher := builder.searcher(choice.recipe):
        with collect_notes():  # the final fit repeats any warning that matters
            return _searched(choice, searcher, builder, train, folds, metric)
    return choice


def _searched(
    before: Choice, searcher: Searcher, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str
) -> Choice:
    """The recipe's own steps come first, fitted on all the training rows."""
    recipe, labels, kind, features, rows = before.recipe, builder.labels[train], builder.kind, builder.features, train
    if recipe.steps:
        X = take(builder.shared_output(recipe).values, train)
        features = SharedFeatures(builder.pipeline(recipe).divide()[1].chain.fit_transform(X, labels.codes))
        kind, rows = "numbers", np.arange(len(train))
    seconds = {}

    def after(chain: Chain) -> Any:
        output = features.output_of(chain)
        seconds[features.key_of(chain)] = output.seconds
        return take(output.values, rows)

    check_varies(after(Chain([], [])))
    position = np.empty(len(builder.labels.codes), dtype=int)
    position[train] = np.arange(len(train))
    found = searcher.search(Problem(kind, after, labels, [(position[a], position[b]) for a, b in folds], metric))
    recipe = replace(recipe, found=found)
    lost = 0.0 if recipe.steps else max(0.0, sum(seconds.values()) - builder.shared_output(recipe).seconds)
    return Choice(
        recipe, before.values | found.members, before.candidates + found.candidates, before.shared_seconds + lost
    )


def _tuned(recipe: Recipe, builder: Builder, folds: list[Fold], metric: str) -> Choice:
    """The values with the best mean score; a tie goes to the first listed."""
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


def _score_fold(recipes: list[Recipe], builder: Builder, fold: Fold, metric: str) -> list[Score]:
    """The recipes have the same steps, so these are fitted once."""
    known, held = fold
    X, pipeline = builder.shared_output(recipes[0]).values, builder.pipeline(recipes[0]).divide()[1]
    models, truth = [builder.model(recipe) for recipe in recipes], builder.labels[held]
    scores: dict[int, Score] = {}
    for position, answer in pipeline.predict_grid(models, take(X, known), builder.labels[known], take(X, held)):
        scores[position] = answer if isinstance(answer, Unsuitable) else truth.score(metric, answer)
    return [scores[position] for position in range(len(recipes))]
