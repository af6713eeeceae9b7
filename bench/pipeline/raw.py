"""Whether a user's object prepares the samples itself, and so must get them as they are rather than as numbers."""

from typing import Any

from bench.catalogue.factories import Prototype
from bench.features.library import first_step, input_tags, is_vectorizer
from bench.imports import is_a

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
