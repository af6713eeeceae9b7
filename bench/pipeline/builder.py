"""Recipes as pipelines for one data set."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from bench.catalogue.factories import class_of, instantiate
from bench.catalogue.metrics import METRICS
from bench.catalogue.models import Engine, Family, Resolved, family_of
from bench.features.chain import Chain, Views
from bench.features.shared import Output, SharedFeatures
from bench.imports import is_import_path
from bench.models.base import Classifier
from bench.pipeline.adapters import Adapter, Derived, adapter_for
from bench.pipeline.assembly import GIVEN, add_plain_table, assemble, hand_on, label_of
from bench.pipeline.blending import Blended
from bench.pipeline.labels import Labels
from bench.pipeline.naming import own_values, respell_steps, respelt
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.raw import model_prepares_samples, step_prepares_samples, takes_documents
from bench.pipeline.recipe import BLEND, Recipe, call_text
from bench.rows import Kind


class Builder:
    """`features` holds the samples. `given` is the user's own DataFrame or array of them, if there is one."""

    def __init__(self, kind: Kind, labels: Labels, features: SharedFeatures, given: Any = None) -> None:
        self.kind, self.labels, self.features, self.given = kind, labels, features, given

    def pipeline(self, recipe: Recipe) -> Pipeline:
        """Unfitted, from the samples to their labels."""
        return Pipeline(self.chain(recipe), self.model(recipe), self.labels.n_classes, recipe.decision)

    def fitted(self, recipe: Recipe) -> Pipeline:
        """On all the samples."""
        pipeline = self.pipeline(recipe)
        pipeline.divide()[1].fit(self.shared_output(recipe).values, self.labels)
        return pipeline

    def shared_output(self, recipe: Recipe) -> Output:
        """All samples after the steps that learn nothing: the input of the rest of `Pipeline.divide`."""
        if self.given is None or not self.is_raw(recipe):
            return self.features.output_of(self.chain(recipe).divide()[0])
        one_column = isinstance(self.given, pd.DataFrame) and self.given.shape[1] == 1
        if one_column and takes_documents(recipe.first_source):
            return Output(self.given.iloc[:, 0].astype(object).fillna("").to_numpy())
        return Output(self.given)

    def is_raw(self, recipe: Recipe) -> bool:
        """Whether the first step, or the model if there is none, gets the samples as they are."""
        if recipe.raw is not None:
            return recipe.raw
        if self.kind == "images" and self.given is None:
            return False  # scikit-learn's habit is a row of pixels
        if recipe.steps:
            return step_prepares_samples(recipe.steps[0].source)
        return model_prepares_samples(recipe.source)

    def chain(self, recipe: Recipe) -> Chain:
        if recipe.members:
            return Chain([BLEND], [Views([self.chain(recipe.with_member(member)) for member in recipe.members])])
        chain = Chain([], [])
        if self.is_raw(recipe):
            if self.kind == "table" and self.given is None:
                add_plain_table(chain)
            own = assemble(recipe.steps, GIVEN)
            if self._model_is_raw(recipe):
                hand_on(own)
        else:
            own = assemble(recipe.steps, self.kind, _declared(self._resolve(recipe), "takes"))
        respell_steps(own, self.labels.classes)
        return Chain(chain.labels + own.labels, chain.steps + own.steps)

    def blend(self, recipe: Recipe) -> Blended:
        """Its members are taught class numbers."""
        classes, resolved = self.labels.classes, map(self._resolve, recipe.members)
        members = [respelt(instantiate(each.factory, each.params), classes, range(len(classes))) for each in resolved]
        return Blended.of(members, recipe.weights)

    def model(self, recipe: Recipe) -> Adapter:
        if recipe.members:
            return self.blend(recipe)
        chosen, classes = self._resolve(recipe), self.labels.classes

        def made(values: Sequence[Any]) -> Any:
            return respelt(instantiate(chosen.factory, chosen.params), classes, values)

        codes, values = list(range(len(classes))), own_values(classes)
        is_imported = recipe.source is not None or is_import_path(recipe.model)
        if not is_imported or values == codes or _declared(chosen, "takes"):
            return adapter_for(made(codes), raw=self._model_is_raw(recipe))
        model = adapter_for(made(values), raw=self._model_is_raw(recipe))
        if isinstance(model, Derived):  # a function made one of ours
            return adapter_for(made(codes))
        model.taught, model.spare = values, partial(made, codes)
        return model

    def engine(self, recipe: Recipe) -> Engine:
        return self._resolve(recipe).engine

    def family(self, recipe: Recipe) -> Family:
        with suppress(Exception):  # its cells meet the same fault, and report it
            return family_of(self.model(recipe).estimator)
        return "other"

    def describe(self, recipe: Recipe) -> list[str]:
        """Every step and the model, in words."""
        tuned = f", tuned over {call_text('', recipe.grid)}" if recipe.grid else ""
        if recipe.members:
            members = (" → ".join(self.describe(recipe.with_member(member))) for member in recipe.members)
            weighted = (f"{weight:g} × {member}" for weight, member in zip(recipe.weights, members, strict=True))
            return [f"{BLEND}({' + '.join(weighted)}){tuned}", *self._decision_words(recipe)]
        steps = [step.name for step in recipe.steps]
        with suppress(Exception):  # as above
            steps = self.chain(recipe).labels
        return [*steps, label_of(recipe.model, recipe.params, recipe.source) + tuned, *self._decision_words(recipe)]

    def _decision_words(self, recipe: Recipe) -> list[str]:
        words = ["calibrate"] if recipe.calibrate else []
        if recipe.threshold is None:
            return words
        learned = isinstance(recipe.threshold, str)
        value = (recipe.decision and recipe.decision.threshold) if learned else recipe.threshold
        aim = f" for {METRICS[str(recipe.threshold)].title}" if learned else ""
        return [*words, f"threshold{f' {value:.3g}' if value else ''}{aim}"]

    def _model_is_raw(self, recipe: Recipe) -> bool:
        """Whether it gets the samples, or what the user's own last step makes of them, as they are."""
        if not self.is_raw(recipe):
            return False
        return not recipe.steps or (recipe.steps[-1].source is not None and model_prepares_samples(recipe.source))

    def _resolve(self, recipe: Recipe) -> Resolved:
        """Only the fast engine learns from labels that are distributions, so it goes first where it can."""
        if self.labels.shares is not None and _declared(fast := recipe.resolve("fast"), "learns_shares"):
            return fast
        return recipe.resolve()


def declared_by(recipe: Recipe, attribute: str) -> Any:
    """What the recipe's model says of itself, if it is one of ours."""
    return _declared(recipe.resolve(), attribute)


def searches(recipe: Recipe) -> bool:
    return declared_by(recipe, "takes") == "samples"


def chooses(recipe: Recipe) -> bool:
    """Whether it learns anything on inner folds."""
    return bool(recipe.grid or recipe.learns_decision or searches(recipe))


def _declared(chosen: Resolved, attribute: str) -> Any:
    """What one of our model classes says of itself; None for any other."""
    kind = class_of(chosen.factory)
    return getattr(kind, attribute) if isinstance(kind, type) and issubclass(kind, Classifier) else None
