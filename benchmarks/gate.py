"""The regression gate with `time: 1.5`: quiet on unchanged reruns, and loud on each kind of harm."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.data.loaders import load_dataset
from benchmarks.rig import BENCH, execute, header, row, run_command

RERUNS = 20
FINDING = re.compile(r"^  (regression|missing|failed|slower|changed): ", re.MULTILINE)
SLOWED_MODEL = """
from bench.models import GaussianNB

class Model(GaussianNB):
    def fit(self, X, y):
        for _ in range({times}):
            super().fit(X, y)
        return self
"""


def main() -> None:
    faces = load_dataset("faces", {})
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def run(*flags: str, y: np.ndarray = faces.y, k: int = 5, times: int = 1, keep: int = 3) -> tuple[int, str]:
            np.savez(folder / "faces.npz", X=faces.X, y=y)
            (folder / f"slowed{times}.py").write_text(SLOWED_MODEL.format(times=times))
            models: list[Any] = [
                {"model": f"slowed{times}.Model", "name": "gaussian_nb"},
                {"model": "knn", "params": {"n_neighbors": k}},
                {"model": "knn", "name": "sklearn_knn", "engine": "sklearn"},
            ]
            datasets = [{"loader": "arrays", "name": "faces", "path": "faces.npz"}]
            command = run_command(folder, "run", datasets=datasets, models=models[:keep], regression={"time": 1.5})
            done = execute([*command, *flags], codes=(0, 1))
            return done.returncode, ", ".join(dict.fromkeys(FINDING.findall(done.stdout)))

        run()
        execute([*BENCH, "baseline", str(folder / "run"), str(folder / "baseline")])
        gated = ("--baseline", str(folder / "baseline"))
        header("change", "alarms", "findings")
        row("none", f"{sum(run(*gated)[0] for _ in range(RERUNS))} of {RERUNS}", "")
        changes: dict[str, dict[str, Any]] = {
            "n_neighbors 5 to 25": {"k": 25},
            "shuffled labels": {"y": np.random.default_rng(0).permutation(faces.y)},
            "a model removed": {"keep": 2},
            "a fit made 5x slower": {"times": 5},
        }
        for name, change in changes.items():
            code, finding = run(*gated, **change)
            row(name, f"{code} of 1", finding)
