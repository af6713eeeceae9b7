"""What a saved blend holds. `bench.pipeline.blending` fits and asks it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


class Blend(BaseEstimator):
    """Several models that answer as one. Its entry lists them as `members`, each with a `weight`."""

    members_: Sequence[Any]
    weights_: Sequence[float]
    offsets_: np.ndarray  # added to the logarithm of each class's score: for Naive Bayes, the log prior
