"""What the harness itself costs: whole runs of many tiny cells, with all reports."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bench
from bench.results.store import PHASES
from benchmarks.rig import execute, header, medians, row, run_command

CELLS = (500, 5000)
MODELS = ["gaussian_nb", "knn"]


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder, y = Path(scratch), np.arange(150) % 3
        np.savez(folder / "data.npz", X=np.random.default_rng(0).normal(y[:, None], size=(150, 4)), y=y)
        config = {"datasets": [{"loader": "arrays", "path": "data.npz"}], "models": MODELS}
        commands = {
            str(cells): run_command(folder, str(cells), **config, split={"seeds": list(range(cells // len(MODELS)))})
            for cells in CELLS
        }
        whole = medians({name: partial(execute, command) for name, command in commands.items()}, rounds=3)
        timed = {name: bench.load_results(folder / name).runs[PHASES].sum(axis=None) for name in commands}
    header("cells", "whole run, s", "of that timed, s", "against the first")
    for name, seconds in whole.items():
        row(name, f"{seconds:.1f}", f"{timed[name]:.1f}", f"{seconds / whole[str(CELLS[0])]:.1f}x")
    few, many = (whole[name] - timed[name] for name in whole)
    print(f"\nThe harness adds {1000 * (many - few) / (CELLS[1] - CELLS[0]):.1f} ms for each further cell.")
