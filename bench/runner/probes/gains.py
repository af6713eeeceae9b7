"""What one change does to a score on the same held-out rows, as a row of `diagnosis.csv`."""

from typing import Any

import numpy as np

from bench.catalogue.metrics import METRICS
from bench.runner.workload import Workload


def gain(work: Workload, rows: np.ndarray, before: np.ndarray, after: np.ndarray, metric: str) -> dict[str, Any]:
    """`before` and `after` hold each row's own score. `error` is the standard error of their difference."""
    weights, y = np.ones(len(rows)), work.dataset.y[rows]
    if METRICS[metric].by_class:
        weights /= np.bincount(y)[y]
    weights /= weights.sum()
    units = np.unique(rows if work.groups is None else work.groups[rows], return_inverse=True)[1]
    change, count = after.astype(float) - before, units.max() + 1
    by_unit = np.bincount(units, weights * (change - weights @ change))
    error = float(np.sqrt(by_unit @ by_unit * count / (count - 1))) if count > 1 else np.nan
    scores = {"before": float(weights @ before), "after": float(weights @ after)}
    return {"metric": metric, **scores, "error": error, "rows": len(rows)}


def share_of_hits(metric: str) -> str:
    """The kind of accuracy that is nearest to the run's metric."""
    return "balanced_accuracy" if METRICS[metric].by_class else "accuracy"
