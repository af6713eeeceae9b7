"""Fit one of a config's models on all of a data set."""

import warnings
from collections.abc import Collection, Sequence

from loky import cpu_count

from bench.config.settings import Config
from bench.errors import Unsuitable, UserError, some, suggest
from bench.features.store import FeatureStore
from bench.runner.encoders import pin_as_scored
from bench.runner.machine import cpu_name
from bench.runner.workload import load_workload
from bench.selection.choice import has_choices
from bench.serving.trained import TrainedModel, whole_sample_encoder

PREVIEW_LENGTH = 60


def train(
    config: Config, dataset_name: str | None, model_name: str | None, fingerprint: str = "", scored: Sequence[str] = ()
) -> TrainedModel:
    """A name may be left out where the config offers only one.

    `fingerprint` is what a run saw of the data, and `scored` are the encoders that it gave the model.
    """
    datasets = {settings.name: settings for settings in config.datasets}
    settings = datasets[pick(dataset_name, datasets, "dataset")]
    recipes = config.models_for(settings)
    model_name = pick(model_name, recipes, "model")
    # New samples will be read by the schema, so the model learns from what that gave.
    work = load_workload(settings, recipes.values()).without_given()
    dataset, threads = work.dataset, cpu_count()
    recipe = pin_as_scored(recipes[model_name], dataset, config.folders, scored)
    if fingerprint and fingerprint != dataset.fingerprint():
        warnings.warn(
            f"{settings.name} has changed since the run; the model learns from it as it is now.", stacklevel=2
        )
    builder = work.builder(FeatureStore((cpu_name(), threads), timed=False))
    try:
        if has_choices(recipe, builder):
            recipe = work.choose_on_all_rows(recipe, builder, config.tune_folds, config.metric).recipe
        for note in builder.shared_output(recipe).notes:
            warnings.warn(note, stacklevel=1)
        pipeline = builder.fitted(recipe)
    except Exception as error:
        cause = "" if isinstance(error, Unsuitable) else f"{type(error).__name__}: "
        raise UserError(f"{model_name} cannot be trained on {settings.name}: {cause}{error}") from error
    training, vectors = {}, None
    if not pipeline.model.has_neighbours and (step := whole_sample_encoder(pipeline.chain)):
        vectors = builder.features.output_of(step).values
    if pipeline.model.has_neighbours or vectors is not None:
        training["names"] = [str(name) for name in dataset.sample_names()]
        training["labels"] = [dataset.classes[code] for code in dataset.y]
        training["texts"] = [
            dataset.preview(row, PREVIEW_LENGTH) for row in range(len(dataset)) if dataset.kind == "text"
        ]
    positive = None if work.positive is None else dataset.classes[work.positive]
    steps = builder.describe(recipe)
    classes = list(dataset.classes)
    return TrainedModel(classes, steps, positive, dataset.kind, dataset.schema, pipeline, training, vectors)


def pick(name: str | None, choices: Collection[str], what: str) -> str:
    if name is None and len(choices) == 1:
        return next(iter(choices))
    if name is None:
        raise UserError(f"give --{what}, one of: {some(choices, 20)}.")
    if name not in choices:
        raise UserError(f"there is no {what} '{name}' to train here. {suggest(name, choices)}")
    return name
