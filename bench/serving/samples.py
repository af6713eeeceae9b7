"""New samples in Python, brought to the form of the training data."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.arrays import as_frame, as_numbers
from bench.data.folders import printable
from bench.data.images.decoding import BadImage, NotAnImage, decode_image, resize
from bench.data.schema import WHITE, Schema
from bench.data.tables.numbers import looks_like_number
from bench.data.tables.sheet import Sheet, frame_to_sheet
from bench.data.tables.typed import typed_by_schema
from bench.data.text import text_column
from bench.errors import UserError
from bench.spelling import as_text
from bench.textfile import read_bytes


@dataclass(frozen=True)
class Photos:
    """New images as training read its own, and the files or whole arrays that they were made from."""

    pixels: np.ndarray
    sources: list[Path | np.ndarray]

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: slice) -> "Photos":
        return Photos(self.pixels[rows], self.sources[rows])


def as_samples(samples: Any, kind: str, schema: Schema) -> Any:
    """Python values as the data that the pipeline was trained on."""
    if isinstance(samples, str | os.PathLike | dict) or (kind == "images" and _is_one_image(samples, schema)):
        samples = [samples]
    if kind == "text":
        samples = samples if isinstance(samples, pd.DataFrame) else list(samples)
        if isinstance(samples, pd.DataFrame) or any(isinstance(sample, dict) for sample in samples):
            return texts_in(frame_to_sheet(pd.DataFrame(samples), "the table"), schema)
        return np.array([as_text(sample) for sample in np.array(samples, dtype=object).ravel()], dtype=object)
    if kind == "table":
        frame = pd.DataFrame(samples) if getattr(samples, "ndim", 2) <= 2 else as_frame(samples)
        if "x0" in schema.columns and 0 in frame.columns:  # it was trained on an array
            frame = as_frame(frame.to_numpy())
        return typed_by_schema(frame_to_sheet(frame, "the table", schema.columns), schema)
    if kind == "numbers":
        return _numbers(samples if sparse.issparse(samples) else np.asarray(samples), schema, "the samples")
    pixels, sources = zip(*(_pixels(sample, schema) for sample in samples), strict=True)
    return Photos(np.stack(pixels), list(sources))


def _is_one_image(samples: Any, schema: Schema) -> bool:
    """As opposed to a stack of images, or rows of flattened ones."""
    shape, (width, height) = list(getattr(samples, "shape", ())), schema.size
    if len(shape) == 2:
        return shape[1] != width * height * (3 if schema.color else 1)
    return len(shape) == 3 and shape[2] in (3, 4) and shape[1:] != [height, width]


def texts_in(sheet: Sheet, schema: Schema) -> np.ndarray:
    """Training's column, unless that was found only by its position, and holds numbers here."""
    known = next(filter(None, map(sheet.lookup, schema.columns)), None)
    if known and not (sheet.layout.has_header and schema.layout.has_header and not known.startswith("column_")):
        same_shape = len(sheet.layout.names) == len(schema.layout.names) or not known.startswith("column_")
        known = (
            known
            if same_shape and not (len(sheet) > 1 and all(map(looks_like_number, sheet.text(known)[:100])))
            else None
        )
    return sheet.text(known or text_column(sheet, list(sheet.columns)))


def _numbers(X: Any, schema: Schema, source: str) -> Any:
    if X.dtype.kind not in "fiub" or X.ndim < 2 or np.prod(X.shape[1:]) != schema.width:
        raise UserError(f"{source}: this model needs rows of {schema.width} numbers; got the shape {X.shape}.")
    X = as_numbers(X)
    if not np.isfinite(X.sum()):
        raise UserError(f"{source}: holds NaN or infinity, which the training data did not.")
    return X


def decoded(file: str | os.PathLike[str], schema: Schema) -> np.ndarray:
    try:
        pixels, needed = decode_image(read_bytes(Path(file)), str(file), schema.color, schema.depth)
    except BadImage as error:
        raise UserError(f"{printable(str(file))}: cannot be read: {error}.") from None
    if needed > schema.depth:
        message = f"has values past the {schema.depth} bits of the training images, which count as white"
        warnings.warn(f"{printable(str(file))}: {message}.", stacklevel=2)
    return np.rint(resize(pixels, schema.size) * (schema.white / WHITE)).astype(np.uint8)


def _pixels(sample: Any, schema: Schema) -> tuple[np.ndarray, Path | np.ndarray]:
    """And their source."""
    if isinstance(sample, str | os.PathLike):
        try:
            return decoded(sample, schema), Path(sample)
        except NotAnImage:
            raise UserError(f"{sample}: is not an image.") from None
    pixels, (width, height) = np.asarray(sample), schema.size
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    channels = (3,) if schema.color else ()
    if pixels.shape == (height * width * max(channels, default=1),):
        pixels = pixels.reshape(height, width, *channels)
    allowed = ((), (3,)) if schema.from_files else (channels,)  # as a file may be either
    if pixels.ndim < 2 or pixels.shape[2:] not in allowed or (pixels != pixels.astype(np.uint8)).any():
        shape = "(height, width, 3) in RGB" if channels else "(height, width)"
        raise UserError(f"an image must be a path, or an array {shape} of whole numbers from 0 to 255.")
    whole = pixels = pixels.astype(np.uint8)
    if pixels.shape[2:] != channels:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if schema.color else cv2.COLOR_RGB2GRAY)
    return resize(pixels, (width, height)), whole
