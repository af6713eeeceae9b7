"""`compare` with no flags on data that is tiny, wide or long, in seconds for the whole process.

The data is made up. Titanic is in the folder that BENCH_SUITE names. Memory is measured as in `memory.py`.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.memory import peak_mb
from benchmarks.rig import BENCH, execute, header, medians, row

SAMPLING_SECONDS = 0.25  # more often would slow the run


def genes(n_rows: int, n_columns: int) -> pd.DataFrame:
    """One column in fifty tells the classes apart."""
    y = np.arange(n_rows) % 2
    X = np.random.default_rng(0).normal(0.8 * np.outer(y, np.arange(n_columns) % 50 == 0)).round(3)
    return pd.DataFrame(X).add_prefix("gene").assign(label=np.where(y, "ill", "well"))


def customers(n: int) -> pd.DataFrame:
    """Twenty columns of numbers, one with gaps, and five of categories."""
    random = np.random.default_rng(0)
    y = random.integers(3, size=n)
    table = pd.DataFrame({f"x{i}": random.normal(0.5 * y * (i % 4 == 0)).round(4) for i in range(17)})
    table["age"], table["visits"] = random.integers(18, 90, n), random.poisson(2 + y)
    table["income"] = np.where(random.random(n) < 0.05, np.nan, random.lognormal(10 + 0.1 * y).round(2))
    for size in (2, 4, 8, 16, 40):
        levels = np.where(random.random(n) < 0.1, y % size, random.integers(size, size=n))
        table[f"kind{size}"] = np.array([f"k{level}" for level in range(size)])[levels]
    return table.assign(label=np.array(["low", "middle", "high"])[y])


def messages(n: int) -> pd.DataFrame:
    """Six to fourteen of 50,000 words, by Zipf's law. One word in seven is of the class's own."""
    random = np.random.default_rng(0)
    y = random.integers(4, size=n)
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), size)) for size in random.integers(2, 9, 50_000)])
    picks = random.zipf(1.1, (n, 14)) % len(words)
    picks = np.where(random.random(picks.shape) < 1 / 7, (4 * picks + y[:, None] + 100) % len(words), picks)
    texts = [" ".join(text[:length]) for text, length in zip(words[picks], random.integers(6, 15, n), strict=True)]
    return pd.DataFrame({"text": texts, "label": np.array(list("abcd"))[y]})


def comparing(folder: Path, table: pd.DataFrame) -> list[str]:
    table.to_csv(path := folder / f"{len(table)}.csv", index=False)
    return [*BENCH, "compare", str(path), "--out", str(path.with_suffix(""))]


def show_pair(name: str, command: list[str], other_name: str, other: list[str]) -> None:
    ours, theirs = medians({"ours": partial(execute, command), "other": partial(execute, other)}, rounds=5).values()
    row(name, f"{ours:.1f}", other_name, f"{theirs:.1f}", f"{ours / theirs:.1f}x", "")


def timed(command: list[str]) -> tuple[float, float]:
    start = time.perf_counter()
    mb = peak_mb(command, SAMPLING_SECONDS)
    return time.perf_counter() - start, mb


def main() -> None:
    header("data", "seconds", "against", "its seconds", "ratio", "peak MB")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        importing = [sys.executable, "-c", "import sklearn.model_selection, pandas"]
        show_pair("20 rows", comparing(folder, genes(20, 4)), "importing scikit-learn and pandas", importing)
        if suite := os.environ.get("BENCH_SUITE"):
            titanic = [*BENCH, "compare", f"{suite}/titanic.csv", "--label", "Survived", "--out", f"{scratch}/titanic"]
            show_pair("60 rows × 2,000 columns", comparing(folder, genes(60, 2000)), "Titanic", titanic)
        for name, make, n in (("rows × 25 columns", customers, 1_000_000), ("texts", messages, 300_000)):
            table = make(n)
            tenth, _ = timed(comparing(folder, table[: n // 10]))
            whole, mb = timed(comparing(folder, table))
            row(
                f"{n:,} {name}",
                f"{whole:.0f}",
                "a tenth of them",
                f"{tenth:.0f}",
                f"{whole / tenth:.1f}x",
                f"{mb:,.0f}",
            )
