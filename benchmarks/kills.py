"""Runs killed with SIGKILL at random moments and then resumed, against an undisturbed one."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bench
from benchmarks.rig import execute, header, row, run_command

KILLS = 20
CONFIG = {"datasets": ["faces", "digits"], "models": ["gaussian_nb", "knn"], "split": {"seeds": list(range(100))}}


def main() -> None:
    random, same, reused = np.random.default_rng(0), 0, list[float]()
    with TemporaryDirectory() as scratch:
        folder, start = Path(scratch), time.perf_counter()
        execute(run_command(folder, "calm", **CONFIG))
        seconds, expected = time.perf_counter() - start, (folder / "calm/predictions.csv").read_bytes()
        while len(reused) < KILLS:
            name = f"killed-{random.integers(2**32)}"
            command = run_command(folder, name, **CONFIG)
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(random.uniform(0, seconds))
                    continue  # it finished first, so draw again
                run.kill()
            execute([*command, "--resume"])
            same += (folder / name / "predictions.csv").read_bytes() == expected
            reused.append(bench.load_results(folder / name).runs.reused.mean())
    header("kills", "same predictions", "killed before any cell", "among the cells", "while writing reports")
    row(KILLS, same, reused.count(0), sum(0 < share < 1 for share in reused), reused.count(1))
