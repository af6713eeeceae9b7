"""Update a Beta belief about a probability, such as a coin's bias or a model's accuracy, as the trials come in."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bench.errors import UserError

MAX_TOSSES = 10_000_000
MAX_PANELS = 40
USUAL_STEPS = (0, 1, 2, 3, 4, 5, 8, 15, 50, 500)


@dataclass(frozen=True)
class Beta:
    """The Beta distribution. `a` counts successes and `b` failures, the prior's included."""

    a: float
    b: float

    def updated(self, successes: int, failures: int) -> "Beta":
        return Beta(self.a + successes, self.b + failures)

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Find the equal-tailed credible interval."""
        low, high = special.betaincinv(self.a, self.b, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def density(self, probabilities: np.ndarray) -> np.ndarray:
        log_shape = special.xlogy(self.a - 1, probabilities) + special.xlog1py(self.b - 1, -probabilities)
        return np.exp(log_shape - special.betaln(self.a, self.b))


def parse_tosses(text: str) -> np.ndarray:
    """Read H and T, or 1 and 0, with any spaces or commas. True is heads."""
    marks = re.sub(r"[\s,;]", "", text.upper()).replace("HEADS", "H").replace("TAILS", "T")
    if stray := re.search("[^HT10]", marks):
        raise UserError(f"toss {stray.start() + 1} is {stray[0]!r}. Write H or 1 for heads, and T or 0 for tails.")
    return np.array([mark in "H1" for mark in marks], dtype=bool)


def parse_steps(text: str) -> list[int]:
    """Read the toss counts of `--steps`."""
    if not re.fullmatch(r"[0-9,\s]{0,1000}", text):
        raise UserError(f"--steps takes whole numbers, such as 0,1,10; got {text!r}.")
    return [int(number) for number in re.findall("[0-9]+", text)]


def simulate(count: int, bias: float, seed: int) -> np.ndarray:
    """Toss a coin whose probability of heads is `bias`. True is heads."""
    if count > MAX_TOSSES:
        raise UserError(f"--simulate is past the limit of {MAX_TOSSES:,} tosses.")
    return np.random.default_rng(seed).random(count) < bias


def updates(prior: Beta, tosses: np.ndarray, steps: list[int], level: float) -> pd.DataFrame:
    """Tabulate the posterior after each number of tosses in `steps`."""
    steps = sorted(set(steps or [*(step for step in USUAL_STEPS if step < len(tosses)), len(tosses)]))
    if steps[-1] > len(tosses) or len(steps) > MAX_PANELS:
        raise UserError(f"--steps takes up to {MAX_PANELS} numbers from 0 to {len(tosses)}, the number of tosses.")
    rows = []
    for n in steps:
        heads = int(tosses[:n].sum())
        posterior = prior.updated(heads, n - heads)
        rows.append((n, heads, posterior.a, posterior.b, posterior.mean, *posterior.interval(level)))
    return pd.DataFrame(rows, columns=["n", "heads", "a", "b", "mean", "low", "high"])
