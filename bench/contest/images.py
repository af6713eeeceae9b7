"""The size and colour in which to read images."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from bench.contest.entry import Entry
from bench.data.images.decoding import FORMATS
from bench.data.images.loader import LONGEST_SIDE, shrunk, usual_size
from bench.rows import spread_rows

SAMPLED_HEADERS = 5000
SAMPLED_FOR_COLOUR = 24
LEAST_TINT = 8  # levels between a pixel's channels; JPEG leaves less in a grey picture


def images_entry(sizes: dict[Path, tuple[int, int]], count: int) -> Entry:
    usual = usual_size(sizes)
    size, paths = shrunk(usual, count), list(sizes)
    colour = any(_has_colour(paths[index]) for index in spread_rows(len(paths), SAMPLED_FOR_COLOUR))
    entry = Entry({"size": size, "color": colour})
    if len(set(sizes.values())) > 1:
        entry.decisions.append(f"The images differ in size, and are resized to {size[0]}x{size[1]}.")
    elif size != usual:
        entry.decisions.append(f"The images are resized from {usual[0]}x{usual[1]} to {size[0]}x{size[1]}.")
    return entry


def _has_colour(path: Path) -> bool:
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return bool(np.ptp(np.asarray(image.convert("RGB")), axis=2).max() >= LEAST_TINT)
    return False
