"""Fit one of a config's models on all of a data set."""

from collections.abc import Collection

import numpy as np

from bench.config.settings import Config
from bench.errors import Unsuitable, UserError, some, suggest
from bench.pipeline import classifier
from bench.pipeline.assembly import build_chain, describe
from bench.runner.plan import load_workload
from bench.runner.shared import SharedFeatures
from bench.runner.tuning import choose
from bench.serving.trained import TrainedModel


def train(config: Config, dataset_name: str | None, model_name: str | None) -> TrainedModel:
    """A name may be left out where the config offers only one."""
    datasets = {settings.name: settings for settings in config.datasets}
    settings = datasets[_pick(dataset_name, datasets, "dataset")]
    recipes = config.models_for(settings)
    model_name = _pick(model_name, recipes, "model")
    recipe, work = recipes[model_name], load_workload(settings)
    dataset, labels = work.dataset, work.labels()
    try:
        if recipe.grid:
            rows, seed = np.arange(len(dataset)), work.split.seeds[0]
            values = choose(recipe, work, SharedFeatures(dataset), rows, config.metric, config.tune_folds, seed)
            recipe = recipe.with_values(values)
        chain, estimator = build_chain(recipe, dataset.kind), classifier.new_estimator(recipe, labels)[0]
        X = classifier.as_input(estimator, chain.fit_transform(dataset.X, labels.codes))
        classifier.check_suitable(recipe, estimator, X, labels)
        classifier.fit(estimator, X, labels)
    except Exception as error:
        cause = "" if isinstance(error, Unsuitable) else f"{type(error).__name__}: "
        raise UserError(f"{model_name} cannot be trained on {settings.name}: {cause}{error}") from error
    training = {}
    if hasattr(estimator, "kneighbors"):
        training["names"] = [str(name) for name in dataset.sample_names()]
        training["labels"] = [dataset.classes[code] for code in dataset.y]
        training["texts"] = [dataset.preview(row, 60) for row in range(len(dataset)) if dataset.kind == "text"]
    positive = None if work.positive is None else dataset.classes[work.positive]
    steps = describe(recipe, dataset.kind)
    return TrainedModel(
        list(dataset.classes), steps, positive, dataset.kind, dataset.reading, chain, estimator, training
    )


def _pick(name: str | None, choices: Collection[str], what: str) -> str:
    if name is None and len(choices) == 1:
        return next(iter(choices))
    if name is None:
        raise UserError(f"give --{what}, one of: {some(choices, 20)}.")
    if name not in choices:
        raise UserError(f"the config has no {what} '{name}' to train here. {suggest(name, choices)}")
    return name
