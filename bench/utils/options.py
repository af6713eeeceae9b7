"""A function's or class's signature is its list of options: for checking a config, and for `list`."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache, lru_cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bench.errors import UserError, brief, suggest
from bench.utils.imports import is_a, is_ours


class OptionError(UserError):
    """An option is unknown, missing or out of range."""

    def __init__(self, key: str | int, message: str) -> None:
        super().__init__(message)
        self.place: tuple[str | int, ...] = (key,)  # the keys that lead to it


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Mistakes found within lie under these keys of the config."""
    try:
        yield
    except UserError as error:
        located = OptionError(keys[0], str(error))
        located.place = (*keys, *error.place) if isinstance(error, OptionError) else keys
        raise located from error


@lru_cache(maxsize=256)
def options_of(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Of our own, a name with a leading underscore is not for users."""
    every, is_own = inspect.signature(factory).parameters, is_ours(factory)
    return {name: option for name, option in every.items() if not (is_own and name.startswith("_"))}


def describe_options(factory: Callable[..., Any]) -> str:
    """Such as `path, size=None, color=False`."""
    return ", ".join(
        name if option.default is option.empty else f"{name}={option.default!r}"
        for name, option in options_of(factory).items()
    )


def check_options(
    factory: Callable[..., Any], given: Mapping[str, Any], owner: str, also: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The given options, converted to their annotated types. `also` lists other keys worth suggesting."""
    options = options_of(factory)
    open_ended = any(option.kind is option.VAR_KEYWORD for option in options.values())
    for key in given:
        if key not in options and not open_ended:
            raise OptionError(key, f"{owner} has no option '{key}'. {suggest(key, [*options, *also])}")
    for key, option in options.items():
        variadic = option.kind in (option.VAR_KEYWORD, option.VAR_POSITIONAL)
        if option.default is option.empty and not variadic and key not in given:
            raise OptionError(key, f"{owner} needs `{key}`.")
    return {key: check_option(factory, key, value, owner) for key, value in given.items()}


def check_option(factory: Callable[..., Any], key: str, value: Any, owner: str) -> Any:
    """Our own annotations are ranges, and scikit-learn's classes declare theirs. Other code checks for itself."""
    if is_ours(factory) and not hasattr(factory, "_parameter_constraints"):
        return check_value(key, value, options_of(factory)[key].annotation, owner)
    return _check_foreign(factory, key, value, owner)


def check_value(key: str, value: Any, annotation: Any, owner: str) -> Any:
    try:
        checked = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        reasons = dict.fromkeys(problem["msg"].removeprefix("Input ") for problem in error.errors())
        raise OptionError(
            key, f"`{key}` of {owner} {', or '.join(reasons)}; got {brief(value)}.{hint_for(value)}"
        ) from None
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise OptionError(key, f"`{key}` of {owner} should be a number; got {brief(value)}.")
    return checked


def hint_for(value: Any) -> str:
    return " In YAML, None is written null." if isinstance(value, str) and value == "None" else ""


@cache
def _adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))


def _check_foreign(factory: Callable[..., Any], key: str, value: Any, owner: str) -> Any:
    """YAML has no tuples, so a list stands for one."""
    from sklearn.utils._param_validation import Interval, InvalidParameterError, validate_parameter_constraints

    if isinstance(value, list) and isinstance(getattr(options_of(factory).get(key), "default", 0), tuple):
        value = tuple(value)
    constraints = getattr(factory, "_parameter_constraints", {})
    ranges = [each for each in constraints.get(key, ()) if each is not None]
    if isinstance(value, bool) and ranges and all(isinstance(each, Interval) for each in ranges):
        raise OptionError(key, f"`{key}` of {owner} should be a number; got {brief(value)}.")
    try:
        validate_parameter_constraints(constraints, {key: value}, owner)
    except InvalidParameterError as error:
        raise OptionError(key, f"{error}{hint_for(value)}") from None
    return value


# JOINED: What makes a model or a step: a class, a function, or an object of the user's that is cloned for every fit.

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
