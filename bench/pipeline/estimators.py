"""The models that a config can name, and the choice of engine for each."""

from dataclasses import dataclass
from typing import Any

from bench import models
from bench.errors import UserError, suggest
from bench.imports import import_object, is_import_path
from bench.options import OptionError, check_options, options_of
from bench.pipeline.recipe import Engine


def majority() -> Any:
    """Always answers the commonest training class: the score to beat."""
    return import_object("sklearn.dummy.DummyClassifier")(strategy="prior")


# scikit-learn's classes are named by path, so that a run on the fast engine need not import them.
MODELS: dict[str, dict[Engine, Any]] = {
    "gaussian_nb": {"fast": models.GaussianNB, "sklearn": "bench.models.reference.BatchedGaussianNB"},
    "multinomial_nb": {"fast": models.MultinomialNB, "sklearn": "sklearn.naive_bayes.MultinomialNB"},
    "bernoulli_nb": {"fast": models.BernoulliNB, "sklearn": "sklearn.naive_bayes.BernoulliNB"},
    "complement_nb": {"fast": models.ComplementNB, "sklearn": "sklearn.naive_bayes.ComplementNB"},
    "categorical_nb": {"fast": models.CategoricalNB},
    "mixed_nb": {"fast": models.MixedNB},
    "discretized_nb": {"fast": models.DiscretizedNB},
    "boosted_nb": {"fast": models.BoostedNB},
    "tan": {"fast": models.TAN},
    "knn": {"fast": models.KNN, "sklearn": "sklearn.neighbors.KNeighborsClassifier"},
    "majority": {"sklearn": majority},
}


@dataclass(frozen=True)
class Resolved:
    engine: Engine
    factory: Any
    params: dict[str, Any]


def model_classes(name: str) -> dict[Engine, Any]:
    if name in MODELS:
        return MODELS[name]
    if not is_import_path(name):
        raise OptionError("model", f"there is no model '{name}'. {suggest(name, MODELS)}")
    found = import_object(name)
    if isinstance(found, type) and not (hasattr(found, "fit") and hasattr(found, "predict")):
        raise UserError(f"'{name}' is not an estimator: it needs `fit` and `predict` methods.")
    if "Regressor" in "".join(base.__name__ for base in getattr(found, "__mro__", ())):
        raise UserError(f"'{name}' is a regressor. Use a classifier.")
    return {"sklearn": found}


def resolve_model(name: str, params: dict[str, Any], preferred: Engine) -> Resolved:
    """The preferred engine if it supports the parameters, or else the other one."""
    classes, refusals = model_classes(name), []
    for engine in sorted(classes, key=lambda engine: engine != preferred):
        factory = import_object(classes[engine]) if isinstance(classes[engine], str) else classes[engine]
        try:
            return Resolved(engine, factory, check_options(factory, params, name))
        except OptionError as error:
            # The engine that knows the most of the given names has the most useful complaint.
            refusals.append((sum(key not in options_of(factory) for key in params), error))
    raise min(refusals, key=lambda refusal: refusal[0])[1]


def instantiate(factory: Any, params: dict[str, Any]) -> Any:
    """Randomness is seeded unless the config sets it, so that a rerun gives the same predictions."""
    seeded = {"random_state": 0} if "random_state" in options_of(factory) else {}
    return factory(**seeded | params)
