"""Whole processes, in seconds: both models, ten seeds and all reports, against `plain.py`."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.utils.files import data_home
from benchmarks.rig import execute, header, medians, row, run_command

PLAIN = Path(__file__).with_name("plain.py")
ASCII_SMS = {"loader": "sms", "features": [{"counts": {"tokens": "ascii"}}]}  # the plain script's words


def main() -> None:
    header("data sets", "ours", "plain script", "ours over plain")
    for names, rounds in ((["digits"], 9), (["digits", "17flowers", "faces94", "sms"], 3)):
        with TemporaryDirectory() as scratch:
            datasets = [ASCII_SMS if name == "sms" else name for name in names]
            ours = run_command(Path(scratch), "ours", datasets=datasets, models=["gaussian_nb", "knn"])
            plain = [sys.executable, str(PLAIN), scratch, str(data_home()), *names]
            times = medians({"ours": partial(execute, ours), "plain": partial(execute, plain)}, rounds)
        row(", ".join(names), f"{times['ours']:.1f}", f"{times['plain']:.1f}", f"{times['ours'] / times['plain']:.2f}")
