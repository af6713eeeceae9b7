"""A size in which to read images, where none is set."""

import warnings
from contextlib import suppress
from pathlib import Path
from statistics import median

from PIL import Image

from bench.data.images.decoding import FORMATS
from bench.rows import spread_rows

LONGEST_SIDE = 128
MOST_PIXELS = 200_000_000  # of all the images


def sample_sizes(root: Path, files: list[str], most: int) -> dict[Path, tuple[int, int]]:
    """Of those files in a sample that are images. The loader reports the others."""
    sizes = {}
    for path in (root / files[index] for index in spread_rows(len(files), most)):
        with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            sizes[path] = image.size
    return sizes


def usual_size(sizes: dict[Path, tuple[int, int]]) -> list[int]:
    return [round(median(side)) for side in zip(*sizes.values(), strict=True)]


def shrunk(size: list[int], count: int = 1) -> list[int]:
    factor = min(1, LONGEST_SIDE / max(size), (MOST_PIXELS / (count * size[0] * size[1])) ** 0.5)
    return [max(1, round(side * factor)) for side in size]
