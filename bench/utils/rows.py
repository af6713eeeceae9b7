"""Pick rows of any kind of data, and work through them in blocks, under the same thread limit that BLAS obeys."""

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
Map = Callable[[Callable, Iterable], list]  # like the built-in `map`, but it returns a list

# Below this many array elements, starting threads costs more than it saves.
MIN_ELEMENTS_FOR_THREADS = 1_000_000
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"
THREAD_PREFIX = "bench-blocks"


def are_consecutive(rows: np.ndarray) -> bool:
    """Tell whether there are rows, and each is the one after the last."""
    return len(rows) > 0 and bool((np.diff(rows) == 1).all())


def take(X: Features, rows: np.ndarray) -> Features:
    """Take the given rows, without a copy where they are consecutive."""
    index = slice(rows[0], rows[-1] + 1) if are_consecutive(rows) else rows
    return X.iloc[index] if hasattr(X, "iloc") else X[index]


def as_floats(column: pd.Series | np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Convert a column to floats, with NaN for what is missing. numpy is many times quicker where it can do that."""
    values = column if isinstance(column, np.ndarray) else column.values
    return (
        values.astype(dtype, copy=False) if isinstance(values, np.ndarray) else values.to_numpy(dtype, na_value=np.nan)
    )


def with_values(rows: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Make sparse rows with other values in the same places, without the constructor's slow checks."""
    other = object.__new__(type(rows))
    vars(other).update(vars(rows), data=values)
    return other


def sums_by_row(rows: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Add up, for each sparse row, the values (n_entries, ...) that stand in its places."""
    sums = np.zeros((rows.shape[0], *values.shape[1:]))
    is_filled = rows.indptr[1:] > rows.indptr[:-1]
    sums[is_filled] = np.add.reduceat(values, rows.indptr[:-1][is_filled])
    return sums


def blocks(stop: int, size: int, start: int = 0) -> list[slice]:
    """Cut range(start, stop) into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def first_of_group(groups: np.ndarray) -> np.ndarray:
    """Find the first row of each row's group. Groups are numbered from 0, in any order."""
    first = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return first[groups]


def count_groups(groups: np.ndarray) -> int:
    """Count the distinct numbers, which are small and not negative, without sorting them."""
    return int(np.count_nonzero(np.bincount(groups)))


def sample_rows(n: int, max_rows: int) -> np.ndarray:
    """Pick all of n rows, or a fixed random sample of them, in order. A stride could fall in step with the classes."""
    if n <= max_rows:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, max(1, max_rows), replace=False))


@cache
def _all_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _limited() -> ThreadpoolController:
    """Find the thread pools of BLAS. Apple's Accelerate has no limit to read, so there OpenMP's stands in."""
    return _all_pools().select(user_api="blas") or _all_pools().select(user_api="openmp")


def thread_count() -> int:
    """Read BLAS's current limit, so that `threadpool_limits` and `OMP_NUM_THREADS` govern our models too."""
    if threading.current_thread().name.startswith(THREAD_PREFIX):  # OpenMP's limit is not handed down to a new thread
        return 1
    limits = [library.num_threads for library in _limited().lib_controllers]
    return min(limits) if limits else int(os.environ.get(ACCELERATE_THREADS) or 0) or os.cpu_count() or 1


def threads_for(elements: int) -> int:
    """Choose how many threads to use for work on this many array elements."""
    return thread_count() if elements >= MIN_ELEMENTS_FOR_THREADS else 1


def serial(function: Callable, items: Iterable) -> list:
    """Map a function over the items in this thread."""
    return list(map(function, items))


@contextmanager
def small_products(elements: int = 0) -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread on little data, where threads spend their time waiting for each other."""
    with _all_pools().limit(limits=1 if elements < MIN_ELEMENTS_FOR_THREADS else None):
        yield


@contextmanager
def parallel(elements: int) -> Iterator[Map]:
    """Yield an order-keeping map. Callers cut their blocks so that no result depends on the thread count."""
    threads = threads_for(elements)
    with _limited().limit(limits=1):
        if threads == 1:
            yield serial
        else:
            with ThreadPoolExecutor(threads, THREAD_PREFIX) as pool:
                yield lambda function, items: list(pool.map(function, items))
