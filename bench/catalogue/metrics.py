"""The metrics. Result columns, config keys, tuning, verdicts, baselines and the gate all follow from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Literal

import numpy as np

from bench.imports import import_object


@dataclass(frozen=True)
class MetricSpec:
    """`path` is a function of the truth and a model's answers. What these are depends on what it `needs`:

    labels: class numbers, both. probabilities: class numbers, and (n_samples, n_classes). shares: both the latter.
    """

    title: str
    path: str
    needs: Literal["labels", "probabilities", "shares"] = "labels"
    sign: Literal[1, -1] = 1  # -1 if less is better
    limits: tuple[float, float] = (0, 1)
    counts_hits: bool = False  # it is the share of right answers, so one split allows an exact test
    by_class: bool = False  # a row of a rare class moves it more than another row does
    of_positive: bool = False  # its function takes the number of the `positive` class too

    @cached_property
    def score(self) -> Callable[[np.ndarray, np.ndarray], float]:
        return import_object(self.path)

    def scorer(self, positive: int | None) -> Callable[[np.ndarray, np.ndarray], float]:
        return partial(self.score, positive=positive) if self.of_positive else self.score  # type: ignore[call-arg]

    @property
    def span(self) -> float:
        """The most by which two scores can differ."""
        return self.limits[1] - self.limits[0]


METRICS = {
    "accuracy": MetricSpec("accuracy", "bench.metrics.accuracy", counts_hits=True),
    "balanced_accuracy": MetricSpec("balanced accuracy", "bench.metrics.balanced_accuracy", by_class=True),
    "macro_f1": MetricSpec("macro F1", "bench.metrics.macro_f1", by_class=True),
    "mcc": MetricSpec("MCC", "bench.metrics.mcc", limits=(-1, 1), by_class=True),
    "roc_auc": MetricSpec("ROC AUC", "bench.metrics.roc_auc", "probabilities", by_class=True),
    "average_precision": MetricSpec(
        "average precision", "bench.metrics.average_precision", "probabilities", by_class=True, of_positive=True
    ),
    "log_loss": MetricSpec("log loss", "bench.metrics.log_loss", "probabilities", sign=-1, limits=(0, inf)),
    "brier": MetricSpec("Brier score", "bench.metrics.brier", "probabilities", sign=-1, limits=(0, 2)),
    "pearson": MetricSpec("Pearson r", "bench.metrics.mean_pearson", "shares", limits=(-1, 1)),
}
