"""The `images` loader, and a size in which to read images where none is set."""

import warnings
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from bench.data.class_folders import label_files
from bench.data.dataset import Dataset
from bench.data.folders import printable
from bench.data.images.decoding import FORMATS, is_image
from bench.data.images.listed import read_list
from bench.data.images.stack import Size, read_images
from bench.data.labels import encode_labels
from bench.data.schema import Schema
from bench.data.tables.loader import no_time_column
from bench.errors import UserError
from bench.rows import spread_rows

LONGEST_SIDE = 128
MOST_PIXELS = 200_000_000  # of all the images


def images(
    path: Path,
    size: Size | None = None,
    color: bool = False,
    skip_unreadable: bool = False,
    label: str | None = None,
    test: Path | None = None,
    group: str | None = None,
    _time: str | None = None,
    _encoded: bool = False,
) -> Dataset:
    """Your images: a folder for each class, a folder with the class in each name, or a table of files and labels."""
    if path.is_file():
        root, found = path.parent, read_list(path, label, test, group, _time)
    elif _time:
        raise no_time_column(str(path))
    elif test or group:
        raise UserError(f"{path}: `test` and `group` are for a table of files. A folder may hold train/ and test/.")
    else:
        root, found = path, label_files(path, label, lambda file: is_image(path / file))
    if _encoded and size is None:
        size = _fitting_size(root, found.files)
    stack, files = read_images(root, found.files, size, color, skip_unreadable)
    found = found.only(files)
    dataset = with_files(image_dataset(stack.pixels, found.labels, files, is_test=found.is_test), root, files)
    schema = replace(dataset.schema, depth=stack.depth, typed_labels=path.is_file())
    return replace(dataset, groups=found.groups, times=found.times, schema=schema)


def _fitting_size(root: Path, files: list[str]) -> Size | None:
    """An encoder reads the files themselves, so their sizes are no obstacle. None keeps them as they are."""
    sizes = sample_sizes(root, files, len(files))
    if not sizes or (len(set(sizes.values())) == 1 and len(sizes) * prod(usual_size(sizes)) <= MOST_PIXELS):
        return None
    width, height = shrunk(usual_size(sizes), len(sizes))
    return width, height


def with_files(dataset: Dataset, root: Path, files: list[str]) -> Dataset:
    return replace(dataset, files=[root / file for file in files], schema=replace(dataset.schema, from_files=True))


def image_dataset(
    pixels: np.ndarray,
    labels: list[str] | np.ndarray,
    files: list[str] | None = None,
    is_test: np.ndarray | None = None,
    credit: str = "",
) -> Dataset:
    schema = Schema(size=(pixels.shape[2], pixels.shape[1]), color=pixels.ndim == 4)
    samples = None if files is None else [printable(file) for file in files]
    return Dataset("images", pixels, *encode_labels(labels), samples, is_test=is_test, schema=schema, credit=credit)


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
