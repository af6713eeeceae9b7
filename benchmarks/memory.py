"""Peak memory in MB of whole runs with both models, on Fashion-MNIST and on a tenth and ten times its rows.

A run's figure is the sum over its processes of the proportional set size, which counts shared pages once.
It is sampled, and needs Linux.
"""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

import bench
from bench.data.registry import load_dataset
from benchmarks.rig import header, row, run_command

MB = 2**20
SHIFTS = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1), (0, 2)]


def peak_mb(command: list[str]) -> float:
    run, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [run, *run.children(recursive=True)]))
        time.sleep(0.02)
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} ended with {run.returncode}")
    return peak / MB


def resized_fashion(path: Path, rows: int) -> dict[str, Any]:
    """More rows than the set has are made by shifting its pictures."""
    fashion, parts = load_dataset("fashion_mnist", {}), {}
    assert fashion.is_test is not None
    for suffix, members, count in (("", ~fashion.is_test, rows * 6 // 7), ("_test", fashion.is_test, rows // 7)):
        shifted = [np.roll(fashion.X[members], shift, (1, 2)) for shift in SHIFTS[: -(-rows // len(fashion))]]
        parts[f"X{suffix}"] = np.concatenate(shifted)[:count]
        parts[f"y{suffix}"] = np.resize(fashion.y[members], count)
    np.savez(path, allow_pickle=False, **parts)
    return {"loader": "arrays", "path": path}


def main() -> None:
    header("rows", "the data", "whole run", "run less data", "Gaussian NB's cell", "KNN's cell")
    for rows in (7000, 70_000, 700_000):
        with TemporaryDirectory() as scratch:
            dataset = "fashion_mnist" if rows == 70_000 else resized_fashion(Path(scratch, "data.npz"), rows)
            peak = peak_mb(run_command(Path(scratch), "run", datasets=[dataset], models=["gaussian_nb", "knn"]))
            cells, data = bench.load_results(Path(scratch, "run")).runs.peak_mb, rows * 28 * 28 / MB
        row(f"{rows:,}", *(f"{size:,.0f}" for size in (data, peak, peak - data, *cells)))
