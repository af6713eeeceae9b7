"""What `explain` adds to a whole process: to `run` on the examples, and to `compare` on the files of BENCH_SUITE."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rig import BENCH, execute, header, medians, row
from benchmarks.suite import SUITE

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
    for file in SUITE if os.environ.get("BENCH_SUITE") else ():
        if file.path.stem in FILES:
            command = ["compare", str(file.path), "--label", file.label_name]
            race(f"compare {file.path.stem}", [*command, "--no-explain"], command)
