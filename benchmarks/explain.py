"""What `explain` adds to a whole process: to `run` on the examples, and to `compare` on the files of BENCH_SUITE."""

import json
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compare import label_of
from benchmarks.rig import BENCH, execute, header, medians, row

CONFIGS = Path(__file__).parent.parent / "configs"
EXAMPLES = ("faces", "loans", "sms")
FILES = ("titanic", "telco", "amazon", "banking77")
ROUNDS = 3


def race(name: str, without: list[str], explained: list[str]) -> None:
    with TemporaryDirectory() as out:
        commands = {"without": without, "with": explained}
        seconds = medians(
            {key: partial(execute, [*BENCH, *own, "--out", out]) for key, own in commands.items()}, ROUNDS
        )
    row(name, *(f"{each:.1f}" for each in seconds.values()), f"{seconds['with'] / seconds['without']:.2f}x")


def main() -> None:
    header("command", "seconds without", "seconds with", "ratio")
    for name in EXAMPLES:
        race(f"run {name}", command := ["run", str(CONFIGS / f"{name}.yaml")], [*command, "--explain"])
    if folder := os.environ.get("BENCH_SUITE"):
        suite = json.loads(Path(folder, "suite.json").read_text())
        for name in FILES:
            command = ["compare", str(Path(folder, suite[name]["file"])), "--label", label_of(suite[name])]
            race(f"compare {name}", [*command, "--no-explain"], command)
