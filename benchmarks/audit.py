"""The duplicate audit's time as the number of images grows."""

from dataclasses import replace
from functools import partial

from bench.data.duplicates import find_copies
from bench.data.load import load_dataset
from benchmarks.rig import header, medians, row

SIZES = (8750, 17_500, 35_000, 70_000)


def main() -> None:
    fashion = load_dataset("fashion_mnist", {})
    parts = {f"{size:,}": replace(fashion, X=fashion.X[:size], y=fashion.y[:size]) for size in SIZES}
    times = medians({name: partial(find_copies, part) for name, part in parts.items()}, rounds=3)
    header("Fashion-MNIST images", "seconds", "microseconds an image")
    for size, (name, seconds) in zip(SIZES, times.items(), strict=True):
        row(name, f"{seconds:.2f}", f"{1e6 * seconds / size:.0f}")
