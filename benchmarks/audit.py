"""The audit's time as the data grows, and its share of a whole `compare`."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bench.data.audit import audit_columns, leaking_columns, separate
from bench.data.audit.leaks import find_leaks
from bench.data.dataset import Dataset
from bench.data.loaders import load_dataset
from bench.errors import collect_notes
from benchmarks.compare import run_compare
from benchmarks.rig import header, medians, row
from benchmarks.suite import SUITE

SMALL, LARGE = 7000, 70_000


def audit(dataset: Dataset) -> None:
    """All that `compare` does: its own look at the columns, and then the run's."""
    if dataset.kind == "table":
        audit_columns(dataset.X, dataset.y, dataset.classes, (), ())
    separate(dataset, "auto", "holdout")
    find_leaks(dataset)
    leaking_columns(dataset)


def table(n_rows: int, times: int) -> Dataset:
    """20 numbers and 5 categories. Each case comes so many times, with a little noise."""
    random = np.random.default_rng(0)
    cases = random.permutation(n_rows) // times
    frame = pd.DataFrame(random.normal(size=(n_rows, 20))[cases] + random.normal(0, 0.05, (n_rows, 20)))
    frame = frame.assign(**{name: pd.Categorical(random.choice(list("abcdef"), n_rows)[cases]) for name in "pqrst"})
    return Dataset("table", frame.rename(columns=str), cases % 2, ("no", "yes"))


def images(n_images: int) -> Dataset:
    fashion = load_dataset("fashion_mnist", {})
    return replace(fashion, X=fashion.X[:n_images], y=fashion.y[:n_images])


def main() -> None:
    makers: dict[str, Callable[[int], Dataset]] = {
        "a table of 25 columns": partial(table, times=1),
        "the same, all near copies": partial(table, times=4),
        "Fashion-MNIST": images,
    }
    header("data", f"seconds for {SMALL:,}", f"for {LARGE:,}", "ratio")
    for name, make in makers.items():
        small, large = medians({str(n): partial(audit, make(n)) for n in (SMALL, LARGE)}, rounds=3).values()
        row(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}x")
    if not os.environ.get("BENCH_SUITE"):
        return
    print()
    header("file", "audit's seconds", "compare's", "share")
    for file in SUITE:
        with collect_notes():
            dataset = load_dataset("table", {"path": file.path, "label": [file.label_name]})
        [own] = medians({file.title: partial(audit, dataset)}, rounds=3).values()
        whole = run_compare(file.path, file.label_name)[1]
        row(file.title, f"{own:.2f}", f"{whole:.1f}", f"{own / whole:.1%}")
