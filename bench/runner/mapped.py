"""A cell's rows, out of the data file that all of a run's processes map."""

import mmap
from typing import Any

import numpy as np

from bench.features.chain import Branches
from bench.rows import are_consecutive, blocks, take

LARGE_BYTES = 2**27
STRETCH_BYTES = 2**25


def resident_rows(X: Any, rows: np.ndarray) -> Any:
    """The rows, in memory before the clock starts, so that no model pays for reading the file."""
    if isinstance(X, Branches):
        return Branches(tuple(resident_rows(part, rows) for part in X.parts))
    mapping = getattr(X, "_mmap", None) if isinstance(X, np.ndarray) else None
    if mapping is None:
        return take(X, rows)
    X = np.asarray(X)
    if are_consecutive(rows):
        view = take(X, rows)
        view.ravel("K")[:: mmap.PAGESIZE // view.itemsize].max()  # touches every page
        return view
    if X.nbytes < LARGE_BYTES or not hasattr(mmap, "MADV_DONTNEED"):
        return X[rows]
    # Each stretch of the file is let go once it is copied, or the process would hold the data twice.
    copy = np.empty((len(rows), *X.shape[1:]), X.dtype)
    for stretch in blocks(len(X), STRETCH_BYTES // X[0].nbytes):
        inside = np.flatnonzero((rows >= stretch.start) & (rows < stretch.stop))
        copy[inside] = X[rows[inside]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return copy
