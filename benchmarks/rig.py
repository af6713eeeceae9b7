"""Timing in turns, running a config, and printing tables."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from bench.api import gather_results, plan_with_probes
from bench.config.load import ConfigSource, load_config
from bench.features.shared import FeatureStore
from bench.report.publish import Results
from bench.runner.measure import Measurer, Outcome

BENCH = [sys.executable, "-m", "bench"]
REST_SECONDS = 0.15  # one library's idle threads spin for a while, and would slow the next


def medians(jobs: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1) -> dict[str, float]:
    """Seconds for one call. The jobs take turns, so that a busy spell slows them alike; round 0 warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            time.sleep(REST_SECONDS)
            start = time.perf_counter()
            for _ in range(calls):
                job()
            seconds[name].append((time.perf_counter() - start) / calls)
    return {name: median(times[1:]) for name, times in seconds.items()}


def measure(source: ConfigSource | None = None, store: FeatureStore | None = None, **config: Any) -> Results:
    """A whole run in this process, which spares the start of a worker."""
    settings = load_config(source or config)
    plan = list(plan_with_probes(settings))
    outcomes: dict[str, Outcome] = {}
    for planned in plan:
        measurer = Measurer(planned.work, store)
        outcomes |= {cell.key: measurer.measure(cell) for cell in [*planned.cells, *planned.probes]}
    return gather_results(settings, plan, outcomes)


def run_command(folder: Path, name: str, **config: Any) -> list[str]:
    """Write a config, and return the command that runs it into `folder/name`."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(config, default=str))
    return [*BENCH, "run", str(path), "--out", str(folder / name)]


def execute(command: list[str], codes: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in codes:
        raise SystemExit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return done


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
