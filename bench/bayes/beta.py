"""Belief about a chance, such as a coin's bias or a model's accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    def updated(self, successes: int, failures: int) -> "Beta":
        return Beta(self.a + successes, self.b + failures)

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval."""
        low, high = special.betaincinv(self.a, self.b, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def density(self, chances: np.ndarray) -> np.ndarray:
        log_shape = special.xlogy(self.a - 1, chances) + special.xlog1py(self.b - 1, -chances)
        return np.exp(log_shape - special.betaln(self.a, self.b))
