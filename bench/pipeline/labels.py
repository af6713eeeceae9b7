"""What a model is taught, and how its answers are scored against it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.catalogue.metrics import METRICS
from bench.pipeline.prediction import Prediction


@dataclass(frozen=True)
class Labels:
    """Class numbers, and for labels that are distributions their shares (n_samples, n_classes)."""

    codes: np.ndarray
    shares: np.ndarray | None
    n_classes: int
    positive: int | None
    classes: tuple[str, ...] = ()

    def __getitem__(self, rows: Any) -> "Labels":
        shares = None if self.shares is None else self.shares[rows]
        return Labels(self.codes[rows], shares, self.n_classes, self.positive, self.classes)

    @property
    def soft_labels(self) -> np.ndarray:
        """(n_samples, n_classes), whether or not the labels are distributions."""
        return (self.codes[:, None] == np.arange(self.n_classes)).astype(float) if self.shares is None else self.shares

    @property
    def class_frequencies(self) -> np.ndarray:
        if self.shares is not None:
            return self.shares.mean(axis=0)
        return np.bincount(self.codes, minlength=self.n_classes) / len(self.codes)

    def score(self, metric: str, prediction: Prediction) -> float:
        """NaN if the metric needs what the model or the labels do not have."""
        spec = METRICS[metric]
        if spec.needs == "labels":
            return spec.score(self.codes, prediction.codes)
        truth = self.shares if spec.needs == "shares" else self.codes
        if truth is None or prediction.probabilities is None:
            return np.nan
        return spec.scorer(self.positive)(truth, prediction.probabilities)
