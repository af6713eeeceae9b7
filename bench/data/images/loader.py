"""The `images` loader."""

from pathlib import Path

import numpy as np

from bench.data.class_folders import classes_from_paths, files_in_classes, note_skipped, printable
from bench.data.dataset import Dataset
from bench.data.images.stack import Size, read_images
from bench.data.labels import encode_labels
from bench.data.schema import Schema


def images(path: Path, size: Size | None = None, color: bool = False, skip_unreadable: bool = False) -> Dataset:
    """Your images, in a folder for each class."""
    files, clutter = files_in_classes(path)
    note_skipped(path, clutter, "that are hidden or in no class folder")
    pixels, files = read_images(path, files, size, color, skip_unreadable)
    labels, is_test = classes_from_paths(files)
    return image_dataset(pixels, labels, files, is_test=is_test)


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
