"""What every loader returns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse

from bench.data.schema import SECONDS_A_DAY, Notation, Schema
from bench.pandas_versions import is_text
from bench.rows import Kind

PREVIEWED_COLUMNS = 30


@dataclass(frozen=True)
class Dataset:
    """Samples in file order. `X` depends on the kind:

    images: uint8 (n, height, width) in grey or (n, height, width, 3) in RGB. text: an array of str.
    table: a DataFrame of float, category and str (free text) columns. numbers: a 2-D array or CSR matrix.
    """

    kind: Kind
    X: Any
    y: np.ndarray  # positions in `classes`
    classes: tuple[str, ...]
    samples: Sequence[str] | np.ndarray | None = None  # paths or row numbers; by default 0, 1, 2, ...
    shares: np.ndarray | None = None  # (n, n_classes), where a label is a distribution and `y` its top
    groups: np.ndarray | None = None  # rows with one number stay on one side of a split
    is_test: np.ndarray | None = None  # the data set's own test part
    optimal: np.ndarray | None = None  # the Bayes-optimal predictions, where the true distribution is known
    schema: Schema = field(default_factory=Schema)
    credit: str = ""
    given: Any = None  # the user's own DataFrame or array, for a model that prepares its input itself
    times: np.ndarray | None = None  # of the column that a split by time names
    files: list[Path] | None = None  # that the images were made from

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_images_or_text(self) -> bool:
        return self.kind in ("images", "text") or "text" in self.schema.columns.values()

    def sample_names(self) -> np.ndarray:
        return np.arange(len(self)) if self.samples is None else np.asarray(self.samples, dtype=object)

    def preview(self, row: int, length: int = 300) -> str:
        """A text or table sample in words."""
        if self.kind == "text":
            text = self.X[row]
        elif self.kind == "table":
            cells = self.X.iloc[row, :PREVIEWED_COLUMNS].dropna().items()
            text = ", ".join(f"{name}: {self._shown(name, value)}" for name, value in cells)
        else:
            return ""
        return text if len(text) <= length else text[: length - 1] + "…"

    def _shown(self, name: str, value: Any) -> str:
        if self.schema.notations.get(name, Notation()).clock:
            return str(timedelta(days=value))
        if self.schema.is_date(name):
            moment = str(np.datetime64(round(value * SECONDS_A_DAY), "s"))
            return moment.removesuffix("T00:00:00").replace("T", " ")
        return f"{value:.12g}" if isinstance(value, float) else str(value)

    def fingerprint(self) -> str:
        """Changes with any value, label, name or order, and not with the way the file was saved."""
        digest = xxhash.xxh3_128()
        for part in (self.X, self.y, self.classes, self.samples, self.shares, self.groups, self.is_test):
            _feed(digest, part)
        if self.times is not None:
            _feed(digest, self.times)
        return digest.hexdigest()


def _feed(digest: Any, part: Any) -> None:
    if isinstance(part, pd.DataFrame):
        for name, column in part.items():
            _feed(digest, [name, "str" if is_text(column) else column.dtype.name])
            if column.dtype == "category":  # the same bytes as its values would give, sooner
                written = np.array([*map(json.dumps, column.cat.categories.tolist()), "NaN"], dtype=object)
                digest.update(f"[{', '.join(written.take(column.cat.codes.to_numpy()).tolist())}]".encode())
            else:
                _feed(digest, column.to_numpy())
    elif sparse.issparse(part):
        for piece in (part.shape, part.data, part.indices.astype(np.int64), part.indptr.astype(np.int64)):
            _feed(digest, piece)
    elif isinstance(part, np.ndarray) and part.dtype != object:
        digest.update(f"{part.dtype}{part.shape}".encode())
        digest.update(np.ascontiguousarray(part))
    else:
        digest.update(json.dumps(None if part is None else list(part)).encode())
