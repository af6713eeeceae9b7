"""How often the diagnosis names a cause that was planted in made-up data, and how often one that was not."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from bench.explain.diagnosis import diagnose
from benchmarks.rig import header, measure, row

TRIALS = 100
KINDS = ["dependent columns", "irrelevant columns", "too few samples"]

Data = tuple[np.ndarray, np.ndarray]


def clean(random: np.random.Generator, rows: int, columns: int = 6, gap: float = 0.8, classes: int = 2) -> Data:
    """Every column is independent of the others within a class, and tells as much of it."""
    y = np.arange(rows) % classes
    return random.normal(size=(rows, columns)) + gap * y[:, None], y


def copied(random: np.random.Generator, rows: int, copies: int, noise: float = 0) -> Data:
    X, y = clean(random, rows)
    return np.hstack([X, X[:, :1] + noise * random.normal(size=(rows, copies))]), y


def noisy(random: np.random.Generator, rows: int, columns: int) -> Data:
    X, y = clean(random, rows)
    return np.hstack([X, random.normal(size=(rows, columns))]), y


def rare(random: np.random.Generator, rows: int, size: int) -> Data:
    """The first rows become a class of their own, which lies between the other two."""
    X, y = clean(random, rows)
    X[:size], y[:size] = random.normal(size=(size, X.shape[1])) + np.tile([0.8, 0], X.shape[1] // 2), 2
    return X, y


CASES: dict[str, Callable[[np.random.Generator], Data]] = {
    "clean, 60 rows": lambda random: clean(random, 60),
    "clean, 200 rows": lambda random: clean(random, 200),
    "clean, 1,000 rows, 4 classes": lambda random: clean(random, 1000, classes=4),
    "clean, 500 rows, 30 weak columns": lambda random: clean(random, 500, 30, 0.25),
    "no signal, 500 rows": lambda random: clean(random, 500, 20, 0),
    "no signal, a class of 20 among 200 rows": lambda random: (clean(random, 200, gap=0)[0], np.arange(200) < 20),
    "a column copied 10 times, 200 rows": lambda random: copied(random, 200, 10),
    "a column copied 10 times with noise, 500 rows": lambda random: copied(random, 500, 10, 0.5),
    "a column copied twice, 1,000 rows": lambda random: copied(random, 1000, 2),
    "100 noise columns, 200 rows": lambda random: noisy(random, 200, 100),
    "100 noise columns, 500 rows": lambda random: noisy(random, 500, 100),
    "20 noise columns, 1,000 rows": lambda random: noisy(random, 1000, 20),
    "a class of 12 among 500 rows": lambda random: rare(random, 500, 12),
}


def causes_in(data: Data) -> set[str]:
    results = measure(datasets=[data], models=["gaussian_nb", "knn"], explain=True, split={"seeds": list(range(5))})
    return {cause.kind for cause in diagnose(results.datasets["data"])}


def main() -> None:
    header(f"data, {TRIALS} times", *KINDS)
    for name, make in CASES.items():
        found = Counter(kind for seed in range(TRIALS) for kind in causes_in(make(np.random.default_rng(seed))))
        row(name, *(found[kind] for kind in KINDS))
