"""Work in blocks, side by side, under the same thread limit that BLAS obeys."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

# Below this many array elements, starting threads costs more than it saves.
WORTH_THREADS = 1_000_000
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"
HELPER = "bench-blocks"


@cache
def _limited() -> ThreadpoolController:
    """BLAS. Apple's Accelerate has no limit to read, so there scikit-learn's OpenMP holds it."""
    loaded = ThreadpoolController()
    return loaded.select(user_api="blas") or loaded.select(user_api="openmp")


def thread_count() -> int:
    """BLAS's current limit, so that `threadpool_limits` and `OMP_NUM_THREADS` govern these models too."""
    if threading.current_thread().name.startswith(HELPER):  # OpenMP's limit is not handed down to a new thread
        return 1
    limits = [library.num_threads for library in _limited().lib_controllers]
    return min(limits) if limits else int(os.environ.get(ACCELERATE_THREADS) or 0) or os.cpu_count() or 1


def threads_for(elements: int) -> int:
    return thread_count() if elements >= WORTH_THREADS else 1


def serial(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return list(map(function, items))


@cache
def _all_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def small_products(elements: int = 0) -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread on little data, where threads spend their time waiting for each other."""
    with _all_pools().limit(limits=1 if elements < WORTH_THREADS else None):
        yield


@contextmanager
def parallel(elements: int) -> Iterator[Map]:
    """Yield an order-keeping map. Callers cut their blocks so that no result depends on the thread count."""
    threads = threads_for(elements)
    with _limited().limit(limits=1):
        if threads == 1:
            yield serial
        else:
            with ThreadPoolExecutor(threads, HELPER) as pool:
                yield lambda function, items: list(pool.map(function, items))
