"""Choose a recipe's tuned values by cross-validation inside the training rows."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from bench.data.dataset import take
from bench.errors import Unsuitable
from bench.metrics import all_scores, gain_sign
from bench.models import KNN
from bench.notes import collect_notes
from bench.pipeline import classifier
from bench.pipeline.assembly import build_chain
from bench.pipeline.classifier import Labels
from bench.pipeline.recipe import Recipe
from bench.runner.cell import Workload
from bench.runner.shared import SharedFeatures
from bench.runner.splits import deal, folds_of

Values = dict[str, Any]


def choose(
    recipe: Recipe, work: Workload, shared: SharedFeatures, train: np.ndarray, metric: str, folds: int, seed: int
) -> Values:
    """The values with the best mean score. Only rows in `train` are seen; a tie goes to the first listed."""
    labels = work.labels()
    groups = train if work.groups is None else work.groups[train]
    if (folds := min(folds, len(np.unique(groups)))) < 2:
        raise Unsuitable("tuning needs at least two groups of training rows")
    inner = folds_of(deal(groups, labels.codes[train], [1 / folds] * folds, seed))
    model_grid = _points({key: values for key, values in recipe.grid.items() if "." not in key})
    candidates, means, refusal = [], [], Unsuitable(f"{metric} is undefined for every candidate of `tune`")
    for step_values in _points({key: values for key, values in recipe.grid.items() if "." in key}):
        recipes = [recipe.with_values(step_values | values) for values in model_grid]
        scores = []
        try:
            for fold in inner:
                known, held = train[fold.train], train[fold.test]
                fixed, learned = build_chain(recipes[0], work.dataset.kind).divide()
                X = shared.output_of(fixed)[0]
                with collect_notes():  # the final fit repeats any warning that matters
                    X_known = learned.fit_transform(take(X, known), labels.codes[known])
                    parts = (X_known, labels[known], learned.transform(take(X, held)), labels[held])
                    scores.append(list(_score_models(recipes, metric, *parts)))
        except Unsuitable as error:
            refusal = error
            continue
        for values, results in zip(model_grid, zip(*scores, strict=True), strict=True):
            if failed := [result for result in results if isinstance(result, Unsuitable)]:
                refusal = failed[0]
            elif not np.isnan(results).all():
                candidates.append(step_values | values)
                means.append(gain_sign(metric) * np.nanmean(results))
    if not candidates:
        raise refusal
    return candidates[int(np.argmax(np.round(means, 12)))]


def _points(grid: dict[str, tuple[Any, ...]]) -> list[Values]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _score_models(
    recipes: list[Recipe], metric: str, X: Any, labels: Labels, X_held: Any, held: Labels
) -> Iterator[float | Unsuitable]:
    """Each recipe's score on one fold. KNN searches once for all its values of k and kinds of weight."""
    estimators = [classifier.new_estimator(recipe, labels)[0] for recipe in recipes]
    deepest = max((each.n_neighbors for each in estimators if isinstance(each, KNN)), default=0)
    searches: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]] = {}
    for recipe, estimator in zip(recipes, estimators, strict=True):
        try:
            classifier.check_suitable(recipe, estimator, X, labels)
        except Unsuitable as error:
            yield error
            continue
        classifier.fit(estimator, classifier.as_input(estimator, X), labels)
        queries, evidence = classifier.as_input(estimator, X_held), None
        if isinstance(estimator, KNN):
            if (distance := (estimator.metric, estimator.p)) not in searches:
                searches[distance] = estimator.kneighbors(queries, min(deepest, X.shape[0]))
            evidence = estimator._votes(*searches[distance])
            predicted = estimator.classes_[evidence.argmax(axis=1)]
        else:
            predicted, evidence = classifier.predict(estimator, queries)
        chances = None
        if metric in ("roc_auc", "log_loss", "pearson"):
            chances = classifier.probabilities(estimator, queries, evidence, labels.n_classes)
        predicted = classifier.checked_codes(predicted, len(held.codes), labels.n_classes)
        yield all_scores(held.codes, predicted, labels.n_classes, chances, held.shares).get(metric, np.nan)
