"""Rows of any kind of data: picking some, and walking through them in blocks."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import ThreadpoolController

DataKind = Literal["images", "text", "table", "numbers"]
Matrix: TypeAlias = np.ndarray | sparse.csr_array  # (n_samples, n_features)
Samples: TypeAlias = np.ndarray | pd.DataFrame | sparse.csr_array  # of any kind, with a sample in each row
# What passes from step to step: samples, or a step's own form of them, such as `Binned`. Each step declares what it
# `takes` and `gives`, and those are checked as the chain is built, so no one type says more.
Features: TypeAlias = Any


def are_consecutive(rows: np.ndarray) -> bool:
    return len(rows) > 0 and bool((np.diff(rows) == 1).all())


def take(X: Any, rows: np.ndarray) -> Any:
    """The given rows; a view where they are consecutive."""
    index = slice(rows[0], rows[-1] + 1) if are_consecutive(rows) else rows
    return X.iloc[index] if hasattr(X, "iloc") else X[index]


def blocks(stop: int, size: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(start, stop)."""
    size = max(1, size)
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The row where each code first stands, for codes that are numbered in that order, as `factorize` does."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def spread_rows(n: int, most: int) -> np.ndarray:
    """All of n rows, or a fixed sample of them in order. A stride could fall in step with the classes."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, max(1, most), replace=False))


# JOINED: Work in blocks, side by side, under the same thread limit that BLAS obeys.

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
