"""The CPU time of `compare` alone, and beside a busy process for each core, as on a shared CI machine."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from sklearn.datasets import load_breast_cancer, load_digits

from benchmarks.rig import BENCH, execute, header, row

ROUNDS = 3


def cpu_seconds(command: list[str], n_busy: int) -> float:
    """The machine's CPU time less the busy processes', as a worker that is killed reports none."""
    busy = [psutil.Popen([sys.executable, "-c", "while True: pass"], stdin=subprocess.DEVNULL) for _ in range(n_busy)]

    def so_far() -> float:
        return sum(psutil.cpu_times()[:3]) - sum(sum(process.cpu_times()[:2]) for process in busy)

    try:
        before = so_far()
        execute(command)
        return so_far() - before
    finally:
        for process in busy:
            process.kill()


def main() -> None:
    header("table", "CPU seconds alone", "beside busy processes", "ratio")
    for name, load in {"breast cancer": load_breast_cancer, "digits": load_digits}.items():
        with TemporaryDirectory() as folder:
            load(as_frame=True).frame.to_csv(file := Path(folder, "data.csv"), index=False)
            command = [*BENCH, "compare", str(file), "--label", "target", "--out", f"{folder}/run"]
            rounds = [[cpu_seconds(command, n_busy) for n_busy in (0, psutil.cpu_count() or 1)] for _ in range(ROUNDS)]
        alone, beside = np.median(rounds, axis=0)
        row(name, f"{alone:.1f}", f"{beside:.1f}", f"{beside / alone:.2f}x")
