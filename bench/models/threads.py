"""Work in blocks, side by side, under the same thread limit that BLAS obeys."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

# Below this many array elements, starting threads costs more than it saves.
WORTH_THREADS = 1_000_000


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """BLAS's current limit, so that `threadpool_limits` and `OMP_NUM_THREADS` govern these models too."""
    return min((library.num_threads for library in _blas().lib_controllers), default=os.cpu_count() or 1)


def threads_for(elements: int) -> int:
    return thread_count() if elements >= WORTH_THREADS else 1


def serial(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return list(map(function, items))


@contextmanager
def small_products() -> Iterator[None]:
    """For a loop of many small matrix products, where waking BLAS's threads costs more than each product."""
    with _blas().limit(limits=1):
        yield


@contextmanager
def parallel(elements: int) -> Iterator[Map]:
    """Yield an order-keeping map. Callers cut their blocks so that no result depends on the thread count."""
    threads = threads_for(elements)
    with _blas().limit(limits=1):
        if threads == 1:
            yield serial
        else:
            with ThreadPoolExecutor(threads) as pool:
                yield lambda function, items: list(pool.map(function, items))
