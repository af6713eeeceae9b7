"""scikit-learn objects that another version of it saved."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator

LONGEST_LIST = 1000  # a longer one holds words or numbers


def objects_within(saved: Any) -> list[Any]:
    """Every object that a loaded value holds, each once."""
    pending, seen = [saved], {}
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, list | tuple | dict) and len(value) <= LONGEST_LIST:
            pending += value.values() if isinstance(value, dict) else value
        elif not (inspect.isclass(value) or inspect.isroutine(value)):
            pending += getattr(value, "__dict__", {}).values()
    return list(seen.values())


def fill_parameters(objects: list[Any]) -> None:
    """Give each of its estimators the default of every parameter that its own version did not have."""
    for value in objects:
        if isinstance(value, BaseEstimator) and type(value).__module__.startswith("sklearn."):
            for name, parameter in inspect.signature(type(value)).parameters.items():
                if parameter.default is not parameter.empty and not hasattr(value, name):
                    setattr(value, name, parameter.default)
