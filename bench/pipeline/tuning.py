"""Choose a recipe's tuned values by cross-validation."""

import numpy as np

from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.notes import collect_notes
from bench.pipeline.builder import Builder
from bench.pipeline.recipe import Recipe, Values
from bench.rows import take

TIE_DECIMALS = 12  # means that agree this far differ by rounding alone

Fold = tuple[np.ndarray, np.ndarray]  # the rows to fit on, and those to score on
Score = float | Unsuitable


def choose(recipe: Recipe, builder: Builder, folds: list[Fold], metric: str) -> Values:
    """The values with the best mean score. Only the folds' rows are seen; a tie goes to the first listed."""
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
                means.append(METRICS[metric].sign * np.nanmean(scores))
    if not candidates:
        raise refusal
    return candidates[int(np.argmax(np.round(means, TIE_DECIMALS)))]


def _score_fold(recipes: list[Recipe], builder: Builder, fold: Fold, metric: str) -> list[Score]:
    """The recipes have the same steps, so these are fitted once."""
    known, held = fold
    X, pipeline = builder.shared_output(recipes[0]).values, builder.pipeline(recipes[0]).divide()[1]
    models, truth = [builder.model(recipe) for recipe in recipes], builder.labels[held]
    scores: dict[int, Score] = {}
    for position, answer in pipeline.predict_grid(models, take(X, known), builder.labels[known], take(X, held)):
        scores[position] = answer if isinstance(answer, Unsuitable) else truth.score(metric, answer)
    return [scores[position] for position in range(len(recipes))]
