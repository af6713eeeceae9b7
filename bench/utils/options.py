"""Check a config's options against the signature of a factory, and make models and steps with them.

A factory is a class, a function, or a `Prototype`: an object of the user's that is cloned for every fit.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bench.errors import UserError, brief, suggest
from bench.utils.imports import is_a, is_ours

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

SEED = 0
FROZEN = "sklearn.frozen.FrozenEstimator"  # its clone is itself
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")


class OptionError(UserError):
    """An option is unknown, missing or out of range."""

    def __init__(self, key: str | int, message: str) -> None:
        super().__init__(message)
        self.place: tuple[str | int, ...] = (key,)  # the keys that lead to it


@contextmanager
def errors_under(*keys: str | int) -> Iterator[None]:
    """Locate any UserError that is raised in the block under these keys of the config."""
    try:
        yield
    except UserError as error:
        located = OptionError(keys[0], str(error))
        located.place = (*keys, *error.place) if isinstance(error, OptionError) else keys
        raise located from error


@lru_cache(maxsize=256)
def options_of(factory: Callable) -> Mapping[str, inspect.Parameter]:
    """List a factory's options. In our own factories, a name with a leading underscore is not for users."""
    parameters = inspect.signature(factory).parameters
    return {name: option for name, option in parameters.items() if not (name.startswith("_") and is_ours(factory))}


def describe_options(factory: Callable) -> str:
    """Write a factory's options for `list`, such as `path, size=None, color=False`."""
    return ", ".join(
        name if option.default is option.empty else f"{name}={option.default!r}"
        for name, option in options_of(factory).items()
    )


def check_options(factory: Callable, given: Mapping, owner: str, also: tuple[str, ...] = ()) -> dict[str, Any]:
    """Check the given options, and convert them to their annotated types. `also` lists other keys worth suggesting."""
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


def check_option(factory: Callable, key: str, value: object, owner: str) -> object:
    """Check one option: ours by its annotation, scikit-learn's by its constraints. Other code checks for itself."""
    if is_ours(factory) and not hasattr(factory, "_parameter_constraints"):
        return check_value(key, value, options_of(factory)[key].annotation, owner)
    return _check_foreign(factory, key, value, owner)


def check_value(key: str, value: object, annotation: object, owner: str) -> Any:
    """Convert a value to the annotated type, or raise an OptionError that says what it should be."""
    try:
        checked = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        reasons = ", or ".join(dict.fromkeys(problem["msg"].removeprefix("Input ") for problem in error.errors()))
        raise OptionError(key, f"`{key}` of {owner} {reasons}; got {brief(value)}.{hint_for(value)}") from None
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise OptionError(key, f"`{key}` of {owner} should be a number; got {brief(value)}.")
    return checked


def hint_for(value: object) -> str:
    """Return a sentence to add to an error if the value is a common slip in YAML, and else nothing."""
    return " In YAML, None is written null." if isinstance(value, str) and value == "None" else ""


@cache
def _adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False))


def _check_foreign(factory: Callable, key: str, value: object, owner: str) -> object:
    """Check an option against any scikit-learn constraints. YAML has no tuples, so a list stands for one."""
    from sklearn.utils._param_validation import Interval, InvalidParameterError, validate_parameter_constraints

    if isinstance(value, list) and isinstance(getattr(options_of(factory).get(key), "default", 0), tuple):
        value = tuple(value)
    constraints = getattr(factory, "_parameter_constraints", {})
    rules = [rule for rule in constraints.get(key, ()) if rule is not None]
    if isinstance(value, bool) and rules and all(isinstance(rule, Interval) for rule in rules):
        raise OptionError(key, f"`{key}` of {owner} should be a number; got {brief(value)}.")
    try:
        validate_parameter_constraints(constraints, {key: value}, owner)
    except InvalidParameterError as error:
        raise OptionError(key, f"{error}{hint_for(value)}") from None
    return value


class Prototype:
    """Stand for an object of the user's. Calling it gives an unfitted copy, with any parameters changed."""

    def __init__(self, original: object) -> None:
        from sklearn import get_config

        self.original = _seeded(_clone(original))
        # A worker does not share this process's scikit-learn settings, and later steps may select by name.
        if (output := get_config()["transform_output"]) != "default":
            for part in self.parts:
                with suppress(AttributeError, ValueError):
                    part.set_output(transform=output)

    @property
    def params(self) -> dict:
        """The object's parameters, and those of its parts as `part__name`."""
        return self.original.get_params(deep=True) if hasattr(self.original, "get_params") else {}

    @property
    def parts(self) -> list["BaseEstimator"]:
        """The object, and every estimator or transformer within it."""
        return [self.original, *(value for value in self.params.values() if hasattr(value, "fit"))]

    @property
    def keeps_its_fit(self) -> bool:
        """Whether cloning leaves any part as it was fitted."""
        return any(is_a(type(part), FROZEN) for part in self.parts)

    def __call__(self, **params: object) -> "BaseEstimator":
        estimator = _clone(self.original)
        if params:
            estimator.set_params(**params)
        return estimator

    def __repr__(self) -> str:
        return text_of(self.original)


def _clone(original: object) -> "BaseEstimator":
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


def as_factory(source: object) -> tuple[str, Callable]:
    """Name the user's class, function or object, and return what to call for a new one."""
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


def class_of(factory: object) -> Any:
    """Return the class of a `Prototype`'s object. Any other factory is a class or a function already."""
    return type(factory.original) if isinstance(factory, Prototype) else factory


def check_params(factory: Any, given: Mapping, owner: str) -> dict[str, Any]:
    """Check parameters as `check_options` does, for a `Prototype` too, where `part__name` reaches into a part."""
    if not isinstance(factory, Prototype):
        return check_options(factory, given, owner)
    valid = factory.params
    checked = {}
    for key, value in given.items():
        if key not in valid:
            raise OptionError(key, f"{owner} has no option '{key}'. {suggest(key, valid)}")
        path, _, option = key.rpartition("__")
        part = valid[path] if path else factory.original
        checked[key] = check_option(type(part), option, value, owner)
    return checked


def param_names(factory: Any) -> list[str]:
    """List the parameters that a factory takes."""
    return list(factory.params if isinstance(factory, Prototype) else options_of(factory))


def instantiate(factory: Any, params: dict) -> "BaseEstimator":
    """Make a model or step. It is seeded unless the config sets a seed, so that a rerun gives the same predictions.

    Parameters are copied, as an estimator among them would otherwise carry one split's fit into the next.
    """
    seeded = {"random_state": SEED} if "random_state" in options_of(factory) else {}
    return factory(**seeded | _seeded(deepcopy(params)))


def text_of(value: object) -> str:
    """Describe a value on one line, without a memory address that would differ from run to run."""
    if hasattr(value, "__name__"):
        return str(value.__name__)
    return ADDRESS.sub("", " ".join(repr(value).split()))
