"""The unit of work, and what comes back."""

import pickle
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.identity.reducers import Pickler
from bench.pipeline.recipe import Recipe


class Parcel:
    """A recipe on its way to a worker, with any classes and functions of a notebook or script inside it.

    It travels as bytes that only the measuring process opens, so nothing in between runs or needs the user's code.
    """

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name, self.recipe = name, recipe
        try:
            Pickler(buffer := BytesIO()).dump(recipe)
        except Exception as error:
            raise UserError(
                f"model '{name}' cannot be sent to a worker process ({type(error).__name__}: {error}). It holds, or "
                "its code uses, something such as a lock, a connection or an open file. Create that inside `fit`."
            ) from error
        self.content = buffer.getvalue()

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "content": self.content}

    @cached_property
    def recipe(self) -> Recipe:
        try:
            return pickle.loads(self.content)
        except Exception as error:
            raise UserError(
                f"model '{self.name}' cannot be rebuilt in a worker process ({type(error).__name__}: {error}). A "
                "module that it uses must be importable there; classes of the notebook or script itself are sent."
            ) from None


@dataclass(frozen=True)
class Cell:
    """One data set, model, split and training share. Measuring it needs only this and the workload."""

    dataset: str
    model: str
    parcel: Parcel
    metric: str
    tune_folds: int
    repeats: int
    folders: tuple[str, ...]  # where import paths are looked up
    key: str  # changes whenever anything that the outcome depends on does
    keeps_probabilities: bool = False  # of every class: a single split is tested on its rows
    seed: int = 0
    fold: int = 0
    train_share: float = 1.0
    split_id: str = ""
    is_probed: bool = False  # so its worker keeps what it chose
    probe_of: str = ""  # the key of the cell that it asks about, in place of measuring
    on_all_rows: bool = False  # it only makes its choices, as `train` would, and measures nothing


@dataclass(frozen=True)
class Outcome:
    """Columns of `runs.csv`, and arrays with an entry for each test row."""

    row: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def failure(status: str, message: str) -> "Outcome":
        return Outcome({"status": status, "message": message})
