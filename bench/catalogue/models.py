"""The models, their families, and the choice of engine for each."""

from dataclasses import dataclass
from typing import Any, Literal

from bench.catalogue.factories import Prototype, check_params, class_of
from bench.errors import UserError, suggest
from bench.imports import import_object, is_a, is_import_path, is_ours
from bench.options import OptionError, options_of

Engine = Literal["fast", "sklearn"]
Family = Literal["nb", "knn", "yardstick", "trivial", "other"]  # a trivial model ignores its input


@dataclass(frozen=True)
class ModelSpec:
    """A model's family, and each engine's class by import path, so that a run imports only what it uses.

    The class declares what it takes and when it is unsuitable; see `Classifier`.
    """

    family: Family
    fast: str | None = None
    sklearn: str | None = None
    relatives: tuple[str, ...] = ()  # other libraries' classes of the same family, which users may bring

    @property
    def engines(self) -> dict[Engine, str]:
        paths: dict[Engine, str | None] = {"fast": self.fast, "sklearn": self.sklearn}
        return {engine: path for engine, path in paths.items() if path}

    @property
    def classes(self) -> list[str]:
        return [*self.engines.values(), *self.relatives]


MODELS = {
    "auto_nb": ModelSpec("nb", "bench.models.AutoNB"),
    "auto_knn": ModelSpec("knn", "bench.models.AutoKNN"),
    "gaussian_nb": ModelSpec(
        "nb", "bench.models.GaussianNB", "bench.models.reference.BatchedGaussianNB", ("sklearn.naive_bayes.GaussianNB",)
    ),
    "pooled_nb": ModelSpec("nb", "bench.models.PooledNB"),
    "multinomial_nb": ModelSpec("nb", "bench.models.MultinomialNB", "sklearn.naive_bayes.MultinomialNB"),
    "bernoulli_nb": ModelSpec("nb", "bench.models.BernoulliNB", "sklearn.naive_bayes.BernoulliNB"),
    "complement_nb": ModelSpec("nb", "bench.models.ComplementNB", "sklearn.naive_bayes.ComplementNB"),
    "categorical_nb": ModelSpec("nb", "bench.models.CategoricalNB", relatives=("sklearn.naive_bayes.CategoricalNB",)),
    "mixed_nb": ModelSpec("nb", "bench.models.MixedNB"),
    "discretized_nb": ModelSpec("nb", "bench.models.DiscretizedNB"),
    "boosted_nb": ModelSpec("nb", "bench.models.BoostedNB"),
    "tan": ModelSpec("nb", "bench.models.TAN"),
    "aode": ModelSpec("nb", "bench.models.AODE"),
    "weighted_nb": ModelSpec("nb", "bench.models.WeightedNB"),
    "knn": ModelSpec("knn", "bench.models.KNN", "sklearn.neighbors.KNeighborsClassifier"),
    "blend": ModelSpec("other", "bench.models.blend.Blend"),  # or its members' family, if they share one
    "logistic": ModelSpec("yardstick", "bench.models.yardsticks.Logistic"),
    "boosting": ModelSpec("yardstick", "bench.models.yardsticks.Boosting"),
    "majority": ModelSpec("trivial", None, "bench.models.majority.majority", ("sklearn.dummy.DummyClassifier",)),
}


@dataclass(frozen=True)
class Resolved:
    engine: Engine
    factory: Any
    params: dict[str, Any]


def model_factories(name: str, source: Any = None) -> dict[Engine, Any]:
    """Each engine's class or its path: of a built-in by name, of an import path, or of the user's own `source`."""
    if source is None and name in MODELS:
        return MODELS[name].engines
    if source is None and not is_import_path(name):
        raise OptionError("model", f"there is no model '{name}'. {suggest(name, MODELS)}")
    found = import_object(name) if source is None else source
    kind = class_of(found)
    if isinstance(kind, type):
        _check_is_classifier(name, found.original if isinstance(found, Prototype) else kind)
    is_fast = is_ours(kind) and isinstance(kind, type) and is_a(kind, "bench.models.base.Classifier")
    return {"fast" if is_fast else "sklearn": found}


def _check_is_classifier(name: str, model: Any) -> None:
    last = _last_step(model)
    kind = last if isinstance(last, type) else type(last)
    # Until it is fitted, an object may hide a method that its class has.
    if not all(hasattr(last, method) or hasattr(kind, method) for method in ("fit", "predict")):
        raise UserError(f"'{name}' is not an estimator: it needs `fit` and `predict` methods.")
    if any("Regressor" in base.__name__ for base in kind.__mro__):
        raise UserError(f"'{name}' is a regressor. Use a classifier.")


def resolve_model(name: str, params: dict[str, Any], preferred: Engine, source: Any = None) -> Resolved:
    """The preferred engine if it supports the parameters, or else the other one."""
    factories, refusals = model_factories(name, source), []
    for engine in sorted(factories, key=lambda engine: engine != preferred):
        factory = import_object(factories[engine]) if isinstance(factories[engine], str) else factories[engine]
        try:
            return Resolved(engine, factory, check_params(factory, params, name))
        except OptionError as error:
            # The engine that knows the most of the given names has the most useful complaint.
            refusals.append((sum(key not in options_of(factory) for key in params), error))
    raise min(refusals, key=lambda refusal: refusal[0])[1]


def family_of(estimator: Any) -> Family:
    """By its class, so the family is the same whether it came by name, by import path or as an object."""
    estimator = _last_step(estimator)
    if is_a(type(estimator), "bench.models.blend.Blend"):
        families = set(map(family_of, estimator.members_))
        return families.pop() if len(families) == 1 else "other"
    for spec in MODELS.values():
        if any(is_a(type(estimator), path) for path in spec.classes):
            return spec.family
    inner = getattr(estimator, "estimator", None)  # as in GridSearchCV or CalibratedClassifierCV
    return "other" if inner is None else family_of(inner)


def _last_step(estimator: Any) -> Any:
    while is_a(type(estimator), "sklearn.pipeline.Pipeline") and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator
