"""libsvm's lines of a label and `index:value` pairs, read by scikit-learn."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench.errors import UserError
from bench.textfile import read_text

LINE = re.compile(r"\s*(?:[+-]?[\d.,eE+]+\s+)?(?:qid:\d+\s+)?(?:\d+:[+-]?[\d.]+(?:[eE][+-]?\d+)?(?:\s+|$))++")
SAMPLED_CHARACTERS = 2**16
MAX_FEATURES = 5_000_000
MOST_DENSE_FEATURES = 1000
MOST_DENSE_CELLS = 50_000_000


def is_libsvm(text: str) -> bool:
    """Whether most of the first lines are such pairs. A column of times, such as 10:30, has no label before them."""
    sample = (
        text[:SAMPLED_CHARACTERS] if len(text) <= SAMPLED_CHARACTERS else text[:SAMPLED_CHARACTERS].rpartition(" ")[0]
    )
    lines = [
        line for line in (line.partition("#")[0].strip() for line in sample.split("\n")[:50]) if len(line.split()) > 1
    ]
    return bool(lines) and 2 * sum(bool(LINE.fullmatch(line)) for line in lines) > len(lines)


def holds_libsvm(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return is_libsvm(file.read(SAMPLED_CHARACTERS + 1))


def read_libsvm(path: Path) -> tuple[sparse.csr_array, np.ndarray]:
    """The features by their indices as written, and the labels."""
    return libsvm_in(read_text(path), path.name)


def libsvm_in(text: str, source: str) -> tuple[sparse.csr_array, np.ndarray]:
    """A line without a label gets NaN."""
    lines = re.sub(r"(?m)^[ \t]*(?=\d+:)", "nan ", text).split("\n")
    try:
        X, y = _parsed(lines)
    except (ValueError, OverflowError):
        low, high = 0, len(lines)
        while high - low > 1:  # the library does not say where
            low, high = (middle, high) if _fault(lines[low : (middle := (low + high) // 2)]) is None else (low, middle)
        raise UserError(
            f"{source}, line {high}: is not valid in the libsvm format ({_fault(lines[low:high])})."
        ) from None
    if X.shape[1] > MAX_FEATURES:
        raise UserError(f"{source}: has a feature's index past the limit of {MAX_FEATURES:,}.")
    return sparse.csr_array(X), y


def _parsed(lines: list[str]) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(BytesIO("\n".join(lines).encode()), zero_based=True)
    if not np.isfinite(X.data).all():
        raise ValueError("a value is not finite")
    return X, y


def _fault(lines: list[str]) -> str | None:
    try:
        _parsed(lines)
    except (ValueError, OverflowError) as error:
        return str(error)[:100]
    return None


def fitted_to(X: sparse.csr_array, first_index: int, width: int) -> Any:
    """Exactly these features, and dense where they are few."""
    X = X[:, first_index:]
    if X.shape[1] > width:
        warnings.warn(f"features past the {width:,} that training had are left out.", stacklevel=2)
    X.resize((X.shape[0], width))
    return X.toarray() if width <= MOST_DENSE_FEATURES and X.shape[0] * width <= MOST_DENSE_CELLS else X
