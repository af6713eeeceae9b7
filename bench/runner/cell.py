"""The unit of work, the data that it runs on, and what comes back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.config.settings import Split
from bench.data.dataset import Dataset
from bench.data.duplicates import Copies
from bench.pipeline.classifier import Labels
from bench.pipeline.recipe import Recipe


@dataclass(frozen=True)
class Workload:
    """A data set as cells need it. A worker receives it once."""

    dataset: Dataset
    split: Split
    copies: Copies | None
    groups: np.ndarray | None
    positive: int | None

    def labels(self) -> Labels:
        return Labels(self.dataset.y, self.dataset.shares, len(self.dataset.classes), self.positive)


@dataclass(frozen=True)
class Cell:
    """One data set, model, split and training share. Measuring it needs only this and the workload."""

    dataset: str
    model: str
    recipe: Recipe
    metric: str
    tune_folds: int
    repeats: int
    folders: tuple[str, ...]  # where import paths are looked up
    key: str  # changes whenever anything that the outcome depends on does
    seed: int = 0
    fold: int = 0
    train_share: float = 1.0
    split_id: str = ""


@dataclass(frozen=True)
class Outcome:
    """Columns of `runs.csv`, and arrays with an entry for each test row."""

    row: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def failure(status: str, message: str) -> "Outcome":
        return Outcome({"status": status, "message": message})
