"""Time and peak memory at one size and at ten times that size. Memory needs Linux."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import naive_bayes

from bench.data.loaders import load_dataset
from bench.models import KNN, GaussianNB
from bench.runner.machine import PeakMemory
from benchmarks.everyday import floats, ties
from benchmarks.memory import peak_mb
from benchmarks.peers import Factory, Split, holdout
from benchmarks.reading import tables
from benchmarks.rig import execute, header, medians, row, run_command

Job = Callable[[], object]


def classes(n_classes: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    random, y = np.random.default_rng(0), np.arange(n) % n_classes
    return random.normal(size=(n_classes, 20))[y] + random.normal(size=(n, 20)), y


def fitting(model: Factory, split: Split) -> Job:
    return lambda: model().fit(*split[:2]).predict(split[2])


def reading(folder: Path, n: int) -> Job:
    next(tables(n))[1].to_csv(path := folder / f"{n}.csv", index=False)
    return partial(load_dataset, "table", {"path": path})


def own_mb(job: Job) -> float:
    with PeakMemory() as peak:
        job()
    return peak.mb


def pairs(folder: Path) -> Iterator[tuple[str, list[Job]]]:
    yield "5-NN, 200,000 × 4 floats", [fitting(KNN, floats(n, 4)) for n in (200_000, 2_000_000)]
    yield "5-NN, 200,000 × 4 with ties", [fitting(KNN, ties(n)) for n in (200_000, 2_000_000)]
    yield "5-NN, 20,000 × 50 floats", [fitting(KNN, floats(n, 50)) for n in (20_000, 200_000)]
    yield "Gaussian NB, 100 classes", [fitting(GaussianNB, holdout(*classes(n, 200_000))) for n in (100, 1000)]
    yield "reading 200,000 rows", [reading(folder, n) for n in (200_000, 2_000_000)]


def whole_run(folder: Path, n_classes: int) -> list[str]:
    X, y = classes(n_classes, 10 * n_classes)
    np.savez(path := folder / f"{n_classes}.npz", X=X, y=y)
    data = {"loader": "arrays", "path": path, "split": {"seeds": [0, 1, 2]}}
    return run_command(folder, f"run{n_classes}", datasets=[data], models=["gaussian_nb", "knn"])


def show(name: str, jobs: list[Job], sizes: list[float]) -> None:
    first, second = medians({"first": jobs[0], "second": jobs[1]}, rounds=3).values()
    row(name, f"{first:.2f}", f"{second:.2f}", f"{second / first:.2g}x", *(f"{size:,.0f}" for size in sizes))


def main() -> None:
    header("task", "seconds", "at ten times", "ratio", "MB", "at ten times")
    with TemporaryDirectory() as scratch:
        for name, jobs in pairs(Path(scratch)):
            show(name, jobs, list(map(own_mb, jobs)))
        runs = [whole_run(Path(scratch), n) for n in (400, 4000)]
        show("a whole run, 400 classes of 10 rows", [partial(execute, run) for run in runs], list(map(peak_mb, runs)))
    print()
    header("Gaussian NB, 200,000 × 20, 1,000 classes", "seconds", "MB")
    split = holdout(*classes(1000, 200_000))
    rivals = {"ours": fitting(GaussianNB, split), "scikit-learn": fitting(naive_bayes.GaussianNB, split)}
    for name, seconds in medians(rivals, rounds=3).items():
        row(name, f"{seconds:.2f}", f"{own_mb(rivals[name]):,.0f}")
