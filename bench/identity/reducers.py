"""How to take apart what a notebook or script defines: by cloudpickle's rules, and ours for functools' caches."""

from collections import ChainMap
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar

import cloudpickle


def _property(function: Callable[..., Any], name: str) -> cached_property:
    made = cached_property(function)
    made.attrname = name
    return made


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _reduce_cached(wrapper: Any) -> Any:
    if wrapper.__module__ != "__main__":
        return wrapper.__reduce__()
    return _cached, (wrapper.__wrapped__, wrapper.cache_parameters())


_OURS = {cached_property: lambda each: (_property, (each.func, each.attrname)), type(cache(len)): _reduce_cached}


class Pickler(cloudpickle.Pickler):
    dispatch_table: ClassVar = ChainMap(_OURS, cloudpickle.Pickler.dispatch_table)
