"""A clean CSV of half a million rows: reading and typing it, and the rest of `validate`, against `pandas.read_csv`."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from bench.config.load import load_config
from bench.data.loaders import load_dataset
from bench.runner.collect import describe_dataset
from bench.runner.plan import plan_run
from benchmarks.rig import header, medians, row

ROWS = 500_000


def tables(n: int = ROWS) -> Iterator[tuple[str, pd.DataFrame]]:
    random = np.random.default_rng(0)
    y = random.integers(0, 3, n)
    label = {"label": np.array(["low", "middle", "high"])[y]}
    numbers = {f"x{index}": random.normal(0.3 * y, 1).round(4) for index in range(10)}
    yield "10 numbers", pd.DataFrame(numbers | label)
    mixed: dict[str, Any] = dict(list(numbers.items())[:5]) | {"age": random.integers(18, 90, n)}
    mixed["income"] = np.where(random.random(n) < 0.05, np.nan, random.lognormal(10, 1, n).round(2))
    mixed |= {f"kind{size}": random.choice([f"kind_{level}" for level in range(size)], n) for size in (4, 8, 16)}
    yield "7 numbers, 3 categories", pd.DataFrame(mixed | label)
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), size)) for size in random.integers(2, 9, 5000)])
    yield "sentences", pd.DataFrame({"text": list(map(" ".join, words[random.zipf(1.2, (n, 12)) % 5000]))} | label)


def validate(path: Path) -> None:
    config = load_config({"datasets": [{"loader": "table", "path": path}], "models": ["knn"]})
    for planned in plan_run(config, dry=True):
        describe_dataset(planned)


def main() -> None:
    header("columns", "pandas, ms", "ours", "ours over pandas", "`validate` adds", "that over pandas")
    for name, table in tables():
        with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            table.to_csv(path := Path(scratch, "table.csv"), index=False)
            jobs = {"pandas": partial(pd.read_csv, path), "ours": partial(load_dataset, "table", {"path": path})}
            times = medians(jobs | {"validate": partial(validate, path)}, rounds=9)
        theirs, ours, added = (
            1000 * time for time in (times["pandas"], times["ours"], times["validate"] - times["ours"])
        )
        row(name, f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.1f}x", f"{added:,.0f}", f"{added / theirs:.1f}x")
