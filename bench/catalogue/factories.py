"""What makes a model or a step: a class, a function, or an object of the user's that is cloned for every fit."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from bench.errors import UserError, suggest
from bench.imports import is_a
from bench.options import OptionError, check_option, check_options, options_of

SEED = 0
FROZEN = "sklearn.frozen.FrozenEstimator"  # its clone is itself
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")


class Prototype:
    """Calling it gives a fresh, unfitted copy of the object, with any parameters changed."""

    def __init__(self, original: Any) -> None:
        from sklearn import get_config

        self.original = _seeded(_clone(original))
        # A worker does not share this process's scikit-learn settings, and later steps may select by name.
        if (output := get_config()["transform_output"]) != "default":
            for part in self.parts:
                with suppress(AttributeError, ValueError):
                    part.set_output(transform=output)

    @property
    def params(self) -> dict[str, Any]:
        """Those of its parts too, as `part__name`."""
        return self.original.get_params(deep=True) if hasattr(self.original, "get_params") else {}

    @property
    def parts(self) -> list[Any]:
        """The object, and every estimator or transformer within it."""
        return [self.original, *(value for value in self.params.values() if hasattr(value, "fit"))]

    @property
    def keeps_its_fit(self) -> bool:
        """Whether cloning leaves any part as it was fitted."""
        return any(is_a(type(part), FROZEN) for part in self.parts)

    def __call__(self, **params: Any) -> Any:
        made = _clone(self.original)
        if params:
            made.set_params(**params)
        return made

    def __repr__(self) -> str:
        return text_of(self.original)


def _clone(original: Any) -> Any:
    from sklearn.base import clone

    return clone(original, safe=False)  # which copies an object that has no `get_params`


def _seeded(value: Any) -> Any:
    """Set every `random_state` within that is None: in estimators, in a search's grid, and in its splitter."""
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            _seeded(part)
    elif hasattr(type(value), "get_params") and not is_a(type(value), FROZEN):
        params = _seeded(value.get_params(deep=False))
        if params.get("random_state", SEED) is None:
            value.set_params(random_state=SEED)
    elif hasattr(type(value), "get_n_splits") and getattr(value, "random_state", SEED) is None:
        value.random_state = SEED
    return value


def as_factory(source: Any) -> tuple[str, Any]:
    """A name for the user's class, function or object, and what to call for a new one."""
    if isinstance(source, type) or (callable(source) and not hasattr(source, "fit")):
        return getattr(source, "__name__", type(source).__name__), source
    name = type(source).__name__
    try:
        return name, Prototype(source)
    except Exception as error:
        raise UserError(
            f"{name} cannot be cloned and sent to a worker ({type(error).__name__}: {error}). Its `__init__` should "
            "only store its arguments, and none of them can be a lock, a connection or an open file."
        ) from error


def class_of(factory: Any) -> Any:
    """An object's class. Any other factory is a class or a function already."""
    return type(factory.original) if isinstance(factory, Prototype) else factory


def check_params(factory: Any, given: dict[str, Any], owner: str) -> dict[str, Any]:
    if not isinstance(factory, Prototype):
        return check_options(factory, given, owner)
    known, checked = factory.params, {}
    for key, value in given.items():
        if key not in known:
            raise OptionError(key, f"{owner} has no option '{key}'. {suggest(key, known)}")
        path, _, option = key.rpartition("__")
        part = known[path] if path else factory.original
        checked[key] = check_option(type(part), option, value, owner)
    return checked


def param_names(factory: Any) -> list[str]:
    return list(factory.params if isinstance(factory, Prototype) else options_of(factory))


def instantiate(factory: Any, params: dict[str, Any]) -> Any:
    """Randomness is seeded unless the config sets it, so that a rerun gives the same predictions.

    Parameters are copied, as an estimator among them would otherwise carry one split's fit into the next.
    """
    seeded = {"random_state": SEED} if "random_state" in options_of(factory) else {}
    return factory(**seeded | _seeded(deepcopy(params)))


def text_of(value: Any) -> str:
    """On one line, and without a memory address that would differ from run to run."""
    if hasattr(value, "__name__"):
        return str(value.__name__)
    return ADDRESS.sub("", " ".join(repr(value).split()))
