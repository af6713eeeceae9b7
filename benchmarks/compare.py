"""`compare`, given only a file and its label, against a careful scikit-learn script.

The script is `benchmarks/rival.py`, and the files are those of `benchmarks/suite.py`. Both sides are timed as whole
processes. `compare` runs with its default flags before and after the script, each time with an empty cache, and the
mean counts. A third run, on the script's splits, gives the scores.
"""

import json
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import bench
from benchmarks.rig import BENCH, execute, header, row
from benchmarks.suite import SUITE, PublicFile

SAME_SPLITS = ("--seeds", "5", "--duplicates", "report")  # the script lets copies cross its five holdouts
COLUMNS = ["auto_nb", "script's NB", "auto_knn", "script's KNN", "seconds", "script's seconds"]


def timed(command: list[str]) -> tuple[str, float]:
    start = time.perf_counter()
    return execute(command).stdout, time.perf_counter() - start


def run_compare(file: Path, label: str, *flags: str) -> tuple[pd.Series, float]:
    with TemporaryDirectory() as scratch:
        os.environ["BENCH_CACHE"], out = f"{scratch}/cache", f"{scratch}/run"
        _, seconds = timed([*BENCH, "compare", str(file), "--label", label, "--out", out, *flags])
        del os.environ["BENCH_CACHE"]
        return bench.load_results(out).summary.set_index("model").accuracy, seconds


def race(file: PublicFile) -> list[float]:
    label = file.label_name
    _, before = run_compare(file.path, label)
    printed, their_seconds = timed([sys.executable, "-m", "benchmarks.rival", file.file_name])
    _, after = run_compare(file.path, label)
    ours, _ = run_compare(file.path, label, *SAME_SPLITS)
    theirs = json.loads(printed)
    return [ours["auto_nb"], theirs["nb"], ours["auto_knn"], theirs["knn"], (before + after) / 2, their_seconds]


def show(name: str, figures: list[float]) -> None:
    *scores, ours, theirs = figures
    row(name, *(f"{score:.3f}" for score in scores), f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x")


def main() -> None:
    if not os.environ.get("BENCH_SUITE"):
        print("Skipped: BENCH_SUITE is not set.")
        return
    header("file", *COLUMNS, "speed")
    rows = []
    for file in SUITE:
        rows.append(race(file))
        show(file.title, rows[-1])
    table = pd.DataFrame(rows, columns=COLUMNS)
    show("mean accuracy, total time", [*table[COLUMNS[:4]].mean(), *table[COLUMNS[4:]].sum()])
