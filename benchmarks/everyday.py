"""5-NN on tables and text, fit plus predict in milliseconds, against scikit-learn and the specialists.

UCI's letter set is `samples/tables/letter.arff` in the data folder, and Banking77 is in the folder that BENCH_SUITE
names. Each is left out if it is not there.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from bench.data.loaders import load_dataset
from bench.models import KNN
from bench.utils.files import data_home
from benchmarks.peers import Factory, KDTreeKNN, SparseTopKNN, Split, brute_force_peers, holdout, intelex, race
from benchmarks.rig import header, medians, row

Case = tuple[str, Split, dict[str, Factory]]


def floats(n: int, width: int, dtype: type = np.float64) -> Split:
    y = np.arange(n) % 3
    return holdout(np.random.default_rng(0).normal(0.3 * y[:, None], 1, (n, width)).astype(dtype), y)


def ties(n: int) -> Split:
    random = np.random.default_rng(0)
    return holdout(random.integers(0, 5, (n, 4)).astype(float), random.integers(0, 3, n))


def tables() -> Iterator[Case]:
    trees = {"pykdtree": KDTreeKNN, **intelex()}
    yield "200,000 × 4 whole numbers from 0 to 4", ties(200_000), trees
    yield "200,000 × 4 floats", floats(200_000, 4), trees
    if (path := data_home() / "samples/tables/letter.arff").exists():
        letter = load_dataset("table", {"path": path})
        yield "letter, standardised", holdout(np.ascontiguousarray(scale(letter.X)), letter.y), brute_force_peers()
    yield "20,000 × 50 floats", floats(20_000, 50), brute_force_peers()
    yield "20,000 × 384 float32", floats(20_000, 384, np.float32), brute_force_peers()


def texts() -> Iterator[Case]:
    if suite := os.environ.get("BENCH_SUITE"):
        table = pd.read_csv(Path(suite, "banking77.csv"))
        y = pd.factorize(table.category)[0]
        for name, options in (("words", {}), ("2- to 4-grams", {"analyzer": "char_wb", "ngram_range": (2, 4)})):
            X = TfidfVectorizer(**options).fit_transform(table.text)
            yield f"Banking77, TF-IDF of {name}, cosine", holdout(X, y), {"sparse_dot_topn": SparseTopKNN}


def show(name: str, times: dict[str, float], same: str) -> None:
    ours, theirs = times.pop("ours"), times.pop("scikit-learn")
    best = min(times, key=times.__getitem__, default=None)
    other = (f"{best} {times[best]:,.0f}", f"{times[best] / ours:.1f}x") if best else ("", "")
    digits = 2 if ours < 1 else 0
    row(name, f"{ours:,.{digits}f}", f"{theirs:,.{digits}f}", f"{theirs / ours:.1f}x", *other, same)


def race_all(cases: Iterator[Case], **options: Any) -> None:
    for name, split, peers in cases:
        others: dict[str, Factory] = {"scikit-learn": partial(KNeighborsClassifier, **options), **peers}
        show(name, *race(partial(KNN, **options), others, split, rounds=9))


def one_query() -> None:
    train, labels, test = floats(200_000, 4)
    fitted = {"ours": KNN().fit(train, labels), "scikit-learn": KNeighborsClassifier().fit(train, labels)}
    seconds = medians({name: partial(model.predict, test[:1]) for name, model in fitted.items()}, rounds=9, calls=50)
    show("one query of a fitted 160,000 × 4", {name: 1000 * time for name, time in seconds.items()}, "")


def main() -> None:
    header("task", "ours", "scikit-learn", "against it", "best other", "against it", "same predictions")
    race_all(tables())
    race_all(texts(), metric="cosine")
    one_query()
