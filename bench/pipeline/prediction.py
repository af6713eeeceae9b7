"""A model's answers, checked. The checks and the probabilities wait until they are asked for, off the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # as the estimator gave them
    n_rows: int
    n_classes: int
    known_classes: Any  # those that training showed, which are the columns of `get_probabilities()`
    get_probabilities: Callable[[], Any] | None

    @cached_property
    def codes(self) -> np.ndarray:
        """Class numbers (n_samples,)."""
        if self.labels.size != self.n_rows or not np.isin(self.labels, np.arange(self.n_classes)).all():
            raise ValueError("predict must return one of the training labels for each row")
        return self.labels.ravel().astype(np.int32)

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """(n_samples, n_classes), with 0 for a class that training did not show; None if the model has none."""
        if self.get_probabilities is None:
            return None
        known = np.asarray(self.get_probabilities())
        if not np.isfinite(known).all():
            raise ValueError("the model's probabilities are not numbers, so its labels mean nothing")
        full = np.zeros((len(known), self.n_classes))
        full[:, np.asarray(self.known_classes, dtype=int)] = known
        return full
