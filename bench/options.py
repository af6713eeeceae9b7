"""A function's or class's signature is its list of options: for checking a config, and for `list`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bench.errors import UserError, brief, suggest
from bench.imports import is_ours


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
