"""Recipes as pipelines for one data set."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from bench.errors import Unsuitable
from bench.features.chain import (
    Chain,
    Foreign,
    MemberChains,
    Transformer,
    Union,
    declares_input,
    first_step,
    input_tags,
    is_vectorizer,
)
from bench.features.embed import Embed, EncodeEmbedded, title_of
from bench.features.images import Flatten
from bench.features.numeric import Scale
from bench.features.shared import Output, SharedFeatures
from bench.features.tables import Bins, Encode, OneHotBins, Uncategorise
from bench.features.text import Counts
from bench.models.base import Classifier
from bench.pipeline.adapters import Adapter, Blended, Derived, adapter_for
from bench.pipeline.labels import Labels, set_class_parameters, typed_class_values, with_class_parameters
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.recipe import BLEND, Recipe, Step, call_text
from bench.registry import METRICS, Engine, Family, Resolved, family_of
from bench.utils.imports import is_a, is_import_path
from bench.utils.options import Prototype, class_of, instantiate
from bench.utils.rows import DataKind


class Builder:
    """`features` holds the samples. `given` is the user's own DataFrame or array of them, if there is one."""

    def __init__(self, kind: DataKind, labels: Labels, features: SharedFeatures, given: Any = None) -> None:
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
            return Chain([BLEND], [MemberChains([self.chain(recipe.with_member(member)) for member in recipe.members])])
        chain = Chain([], [])
        if self.is_raw(recipe):
            if self.kind == "table" and self.given is None:
                add_plain_table(chain)
            own = assemble(recipe.steps, GIVEN)
            if self._model_is_raw(recipe):
                hand_on(own)
        else:
            own = assemble(recipe.steps, self.kind, _declared(self._resolve(recipe), "takes"))
        set_class_parameters(own, self.labels.classes)
        return Chain(chain.labels + own.labels, chain.steps + own.steps)

    def blend(self, recipe: Recipe) -> Blended:
        """Its members are taught class numbers."""
        classes, resolved = self.labels.classes, map(self._resolve, recipe.members)
        members = [
            with_class_parameters(instantiate(each.factory, each.params), classes, range(len(classes)))
            for each in resolved
        ]
        return Blended.of(members, recipe.weights)

    def model(self, recipe: Recipe) -> Adapter:
        if recipe.members:
            return self.blend(recipe)
        chosen, classes = self._resolve(recipe), self.labels.classes

        def made(values: Sequence[Any]) -> Any:
            return with_class_parameters(instantiate(chosen.factory, chosen.params), classes, values)

        codes, values = list(range(len(classes))), typed_class_values(classes)
        is_imported = recipe.source is not None or is_import_path(recipe.model)
        if not is_imported or values == codes or _declared(chosen, "takes"):
            return adapter_for(made(codes), raw=self._model_is_raw(recipe))
        model = adapter_for(made(values), raw=self._model_is_raw(recipe))
        if isinstance(model, Derived):  # a function made one of ours
            return adapter_for(made(codes))
        model.class_values, model.make_anew = values, partial(made, codes)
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
        if self.labels.soft_labels is not None and _declared(fast := recipe.resolve("fast"), "learns_soft_labels"):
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


# JOINED: Build a recipe's feature chain, adding only the steps without which the data could not reach the model.

GIVEN = "given"  # in place of a kind: samples that go, as they are, to a step or model of the user's
TAKEN_AS_THEY_ARE = {"table": ("table", "bins"), "samples": ("table", "text", "images")}  # by what a model takes
BINS_FOR_COORDINATES = 32


def assemble(steps: tuple[Step, ...], kind: str, wanted: str = "numbers") -> Chain:
    """The unfitted steps from data of this kind to what a model `takes`."""
    chain, follows_object = Chain([], []), False
    for step in steps:
        if step.parts:
            parts, weights = [assemble(part, kind) for part in step.parts], step.params["weights"]
            texts = [f"{weight:g} × {' → '.join(part.labels)}" for part, weight in zip(parts, weights, strict=True)]
            chain.add(f"union({'; '.join(texts)})", Union(parts, list(weights)))
            kind = "numbers"
        else:
            if step_prepares_samples(step.source):
                hand_on(chain)
            transformer = _transformer(step, kind)
            if follows_object and transformer.takes == "text":
                kind = "text"  # the user's step must be one that cleans the text
            _add(chain, label_of(step.name, step.params, step.source), transformer, kind)
            kind = transformer.gives
        follows_object = step.source is not None
    if kind not in TAKEN_AS_THEY_ARE.get(wanted, ()):
        _add_default(chain, kind)
    return chain


def hand_on(chain: Chain) -> None:
    """Let a DataFrame that the last step makes keep its column names."""
    if chain.steps and isinstance(last := chain.steps[-1], Foreign):
        last.hands_on = True


def label_of(name: str, params: dict[str, object], source: object) -> str:
    """An object shows its own settings, and then those that the config changes."""
    if not isinstance(source, Prototype):
        return call_text(name, params)
    return f"{source!r} with {call_text('', params)}" if params else repr(source)


def _transformer(step: Step, kind: str) -> Transformer:
    made = instantiate(step.factory(), step.params)
    if isinstance(made, Transformer):
        return made
    if kind == GIVEN or (kind == "table" and step_prepares_samples(step.source)):
        return Foreign(step.name, made, kind)
    if declares_input(made):
        takes_text = is_vectorizer(made) or (kind == "text" and step_prepares_samples(step.source))
    else:
        takes_text = kind == "text"
    return Foreign(step.name, made, "text" if takes_text else "numbers")


def _add(chain: Chain, label: str, step: Transformer, kind: str) -> None:
    if isinstance(step, Counts) and kind == "table":
        chain.add(f"encode (median for missing numbers, one-hot categories, {label} for text)", Encode(step))
        return
    if isinstance(step, Embed):
        label = f"embed ({title_of(str(step.for_kind(kind).model))})"
        if kind == "table":
            chain.add(
                f"encode (median for missing numbers, one-hot categories, {label} for text)", EncodeEmbedded(step)
            )
            return
    if step.takes == "bins" and kind != "bins":
        _add(chain, f"bins(n_bins={BINS_FOR_COORDINATES})", Bins(BINS_FOR_COORDINATES), kind)
    elif step.takes == "columns" and kind == "table":
        label += " of all but text"
    elif step.takes in ("numbers", "columns"):
        _add_default(chain, kind)
    elif step.takes != kind:
        raise Unsuitable(f"{label} works on {step.takes}, but here it is given {kind}")
    if isinstance(step, Counts):
        unit = f"{step.tokens} words" if step.analyzer == "word" else f"{step.analyzer} n-grams"
        sizes = "" if max(step.ngram_range) == 1 else " ({} to {} long)".format(*step.ngram_range)
        chain.add(f"lower-cased {unit}{sizes}", step.cutter())
    if isinstance(step, Foreign) and step.takes == "table":
        add_plain_table(chain)
    if isinstance(step, Scale):
        for place in (place for place, earlier in enumerate(chain.steps) if isinstance(earlier, Encode)):
            step.earlier = Chain(chain.labels[place:], chain.steps[place:])
    chain.add(label, step)


def add_plain_table(chain: Chain) -> None:
    chain.add("the table as read", Uncategorise())


def _add_default(chain: Chain, kind: str) -> None:
    if kind == "images":
        chain.add("flatten pixels", Flatten())
    elif kind == "bins":
        chain.add("one-hot", OneHotBins())
    elif kind in ("text", "table"):
        _add(chain, "counts", Counts(), kind)


# JOINED: Whether a user's object prepares the samples itself, and so must get them as they are rather than as numbers.

TAKE_ANYTHING = ("sklearn.compose.ColumnTransformer", "sklearn.preprocessing.FunctionTransformer")


def step_prepares_samples(source: Any) -> bool:
    return isinstance(source, Prototype) and not _needs_numbers(source.original)


def model_prepares_samples(source: Any) -> bool:
    """A bare classifier does not. One that holds a Pipeline, such as a grid search, does if that does."""
    return isinstance(source, Prototype) and any(map(_prepares, source.parts))


def takes_documents(source: Any) -> bool:
    """Whether it starts with a vectorizer, which would read a DataFrame as the list of its column names."""
    return isinstance(source, Prototype) and _starts_with_vectorizer(source.original)


def _starts_with_vectorizer(part: Any) -> bool:
    part = first_step(part)
    if hasattr(part, "estimator"):  # a search, or another wrapper
        return _starts_with_vectorizer(part.estimator)
    if branches := getattr(part, "transformer_list", None) or getattr(part, "estimators", None):
        return any(_starts_with_vectorizer(branch[-1]) for branch in branches if isinstance(branch, tuple))
    return is_vectorizer(part)


def _prepares(part: Any) -> bool:
    if is_a(type(part), "sklearn.pipeline.Pipeline"):
        return not _needs_numbers(part)
    return is_a(type(part), "sklearn.compose.ColumnTransformer")


def _needs_numbers(step: Any) -> bool:
    """As scikit-learn's scalers, selectors and models do; its encoders, imputers and vectorizers do not."""
    step = first_step(step)
    kind = type(step)
    if is_a(kind, "sklearn.pipeline.FeatureUnion"):
        return all(_needs_numbers(part) for _, part in step.transformer_list)
    if kind.__module__.startswith("sklearn.impute") or any(is_a(kind, path) for path in TAKE_ANYTHING):
        return False
    tags = input_tags(step)
    return tags is not None and not (tags.categorical or tags.string)
