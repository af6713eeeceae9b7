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
from bench.data.loaders import load_dataset
from benchmarks.rig import header, row, run_command

MB = 2**20
SHIFTS = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1), (0, 2)]


def peak_mb(command: list[str], pause: float = 0.02) -> float:
    run, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [run, *run.children(recursive=True)]))
        time.sleep(pause)
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} ended with {run.returncode}")
    return peak / MB


def resized_fashion(path: Path, rows: int) -> dict[str, Any]:
    """More rows than the set has are made by shifting its pictures. A seventh is held out, as in its own split."""
    fashion = load_dataset("fashion_mnist", {})
    shifted = [np.roll(fashion.X, shift, (1, 2)) for shift in SHIFTS[: -(-rows // len(fashion))]]
    np.savez(path, X=np.concatenate(shifted)[:rows], y=np.resize(fashion.y, rows))
    return {"loader": "arrays", "path": path, "split": {"test_size": rows // 7, "seeds": [0]}}


def main() -> None:
    header("rows", "split", "the data", "whole run", "run less data", "Gaussian NB's cell", "KNN's cell")
    for rows, split in ((70_000, "given"), (7000, "holdout"), (70_000, "holdout"), (700_000, "holdout")):
        with TemporaryDirectory() as scratch:
            dataset = "fashion_mnist" if split == "given" else resized_fashion(Path(scratch, "data.npz"), rows)
            peak = peak_mb(run_command(Path(scratch), "run", datasets=[dataset], models=["gaussian_nb", "knn"]))
            cells, data = bench.load_results(Path(scratch, "run")).runs.peak_mb, rows * 28 * 28 / MB
        row(f"{rows:,}", split, *(f"{size:,.0f}" for size in (data, peak, peak - data, *cells)))
