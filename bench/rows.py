"""Rows of any kind of data: picking some, and walking through them in blocks."""

from typing import Any, Literal

import numpy as np

Kind = Literal["images", "text", "table", "numbers"]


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
