"""New samples, read the way that the training data was."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.arrays import as_numbers, read_npz
from bench.data.class_folders import list_files, printable
from bench.data.images.decoding import BadImage, NotAnImage, decode_image, resize
from bench.data.labels import as_text
from bench.data.schema import WHITE, Schema
from bench.data.tables.delimited import split_rows
from bench.data.tables.files import TABLE_SUFFIXES, frame_to_sheet, read_sheet
from bench.data.tables.layout import find_table
from bench.data.tables.sheet import Sheet, column_key
from bench.data.tables.typed import typed_by_schema
from bench.data.text.loader import TEXT_NAMES, text_column
from bench.errors import UserError
from bench.rows import blocks
from bench.textfile import MAX_BYTES, decode, read_bytes, read_text

BATCH = 4096
IMAGE_BATCH = 256
STDIN = "-"

Batch = tuple[pd.DataFrame, Any]  # each sample's name and kept columns; and the samples


def as_samples(samples: Any, kind: str, schema: Schema) -> Any:
    """Python values as the data that the pipeline was trained on."""
    if isinstance(samples, str | os.PathLike | dict) or (kind == "images" and _is_one_image(samples, schema)):
        samples = [samples]
    if kind == "text":
        samples = samples if isinstance(samples, pd.DataFrame) else list(samples)
        if isinstance(samples, pd.DataFrame) or any(isinstance(sample, dict) for sample in samples):
            return _texts(frame_to_sheet(pd.DataFrame(samples), "the table"), schema)
        return np.array([as_text(sample) for sample in np.array(samples, dtype=object).ravel()], dtype=object)
    if kind == "table":
        return typed_by_schema(frame_to_sheet(pd.DataFrame(samples), "the table"), schema)
    if kind == "numbers":
        return _numbers(samples if sparse.issparse(samples) else np.asarray(samples), schema, "the samples")
    return np.stack([_pixels(sample, schema) for sample in samples])


def _is_one_image(samples: Any, schema: Schema) -> bool:
    """As opposed to a stack of images, or rows of flattened ones."""
    shape, (width, height) = list(getattr(samples, "shape", ())), schema.size
    if len(shape) == 2:
        return shape[1] != width * height * (3 if schema.color else 1)
    return len(shape) == 3 and shape[2] in (3, 4) and shape[1:] != [height, width]


def read_batches(
    sources: list[str], kind: str, schema: Schema, encoding: str | None, keep: Sequence[str] = ()
) -> Iterator[Batch]:
    """Samples are numbered from 0 across all the sources, except files, which keep their paths."""
    count = 0
    for source in sources:
        are_files = kind == "images" or (kind == "text" and Path(source).is_dir())
        if keep and (are_files or kind == "numbers"):
            raise UserError(f"--keep copies a table's column, but {source} has none. `sample` names each row.")
        if are_files:
            yield from _file_batches(source, kind, schema, encoding)
            continue
        if keep or kind == "table":
            sheet = _sheet_of(source, [*schema.columns, *keep], encoding)
            kept = {name: sheet.text(sheet.find(name, "--keep")) for name in keep}
            X = typed_by_schema(sheet, schema) if kind == "table" else _texts(sheet, schema)
        else:
            X, kept = _read_rows(source, kind, schema, encoding), {}
        about = pd.DataFrame({"sample": np.arange(count, count + X.shape[0])} | kept)
        for block in blocks(X.shape[0], BATCH):
            yield about[block].reset_index(drop=True), X[block]
        count += X.shape[0]


def _sheet_of(source: str, columns: list[str], encoding: str | None) -> Sheet:
    if source != STDIN:
        return read_sheet(Path(source), columns, encoding=encoding)
    rows, delimiter = split_rows(_text_of(source, encoding), "stdin")
    return find_table(rows, "stdin", delimiter, None, columns)


def _text_of(source: str, encoding: str | None) -> str:
    if source != STDIN:
        return read_text(Path(source), encoding)
    if len(data := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(f"stdin: is larger than the limit of {MAX_BYTES // 2**20} MiB. Send it in parts.")
    return decode(data, "stdin", encoding)


def _read_rows(source: str, kind: str, schema: Schema, encoding: str | None) -> Any:
    path, columns = Path(source), list(schema.columns)
    if kind == "numbers":
        if "X" not in (parts := read_npz(path)):
            raise UserError(f"{path}: has no array named X.")
        return _numbers(parts["X"], schema, source)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        text = _text_of(source, encoding)
        return np.array(text.removesuffix("\n").split("\n") if text else [], dtype=object)
    if (messages := _lone_column(path, [*columns, *TEXT_NAMES], encoding)) is not None:
        return messages
    return _texts(_sheet_of(source, columns, encoding), schema)


def _lone_column(path: Path, names: list[str], encoding: str | None) -> np.ndarray | None:
    """A table's only column. Nothing tells its header from a message but a known name."""
    with warnings.catch_warnings(action="ignore"):
        if list(read_sheet(path, encoding=encoding, header=False).columns) != ["column_1"]:
            return None
    cells = read_sheet(path, encoding=encoding, header=False).text("column_1")
    if column_key(cells[0]) in map(column_key, names):
        return cells[1:]
    warnings.warn(f"{path.name}: has no header such as `text`, so its first row is a message too.", stacklevel=2)
    return cells


def _texts(sheet: Sheet, schema: Schema) -> np.ndarray:
    columns = list(schema.columns)
    known = sheet.lookup(columns[0]) if columns and not columns[0].startswith("column_") else None
    return sheet.text(known or text_column(sheet, list(sheet.columns)))


def _numbers(X: Any, schema: Schema, source: str) -> Any:
    if X.dtype.kind not in "fiub" or X.ndim < 2 or np.prod(X.shape[1:]) != schema.width:
        raise UserError(f"{source}: this model needs rows of {schema.width} numbers; got the shape {X.shape}.")
    X = as_numbers(X)
    if not np.isfinite(X.sum()):
        raise UserError(f"{source}: holds NaN or infinity, which the training data did not.")
    return X


def _file_batches(source: str, kind: str, schema: Schema, encoding: str | None) -> Iterator[Batch]:
    """A folder stands for the files in it, and stdin for a list of paths."""
    in_folder = Path(source).is_dir()
    if in_folder:
        files = [os.path.join(source, file) for file in list_files(Path(source))[0]]
    else:
        files = list(filter(None, _text_of(source, encoding).split("\n"))) if source == STDIN else [source]
    for block in blocks(len(files), IMAGE_BATCH):
        found: dict[str, Any] = {}
        for file in files[block]:
            try:
                found[printable(file)] = read_text(Path(file), encoding) if kind == "text" else _decoded(file, schema)
            except NotAnImage:
                if not in_folder:
                    raise UserError(f"{printable(file)}: is not an image, and this model takes images.") from None
                warnings.warn(f"{printable(file)}: skipped, as it is not an image.", stacklevel=2)
        if found:
            yield (
                pd.DataFrame({"sample": list(found)}),
                np.array(list(found.values()), dtype=object if kind == "text" else np.uint8),
            )


def _decoded(file: str | os.PathLike[str], schema: Schema) -> np.ndarray:
    try:
        pixels = resize(decode_image(read_bytes(Path(file)), str(file), schema.color), schema.size)
    except BadImage as error:
        raise UserError(f"{printable(str(file))}: cannot be read: {error}.") from None
    return np.rint(pixels * (schema.white / WHITE)).astype(np.uint8)


def _pixels(sample: Any, schema: Schema) -> np.ndarray:
    if isinstance(sample, str | os.PathLike):
        try:
            return _decoded(sample, schema)
        except NotAnImage:
            raise UserError(f"{sample}: is not an image.") from None
    pixels, (width, height) = np.asarray(sample), schema.size
    channels = (3,) if schema.color else ()
    if pixels.shape == (height * width * max(channels, default=1),):
        pixels = pixels.reshape(height, width, *channels)
    if pixels.ndim < 2 or pixels.shape[2:] != channels or (pixels != pixels.astype(np.uint8)).any():
        shape = "(height, width, 3) in RGB" if channels else "(height, width)"
        raise UserError(f"an image must be a path, or an array {shape} of whole numbers from 0 to 255.")
    return resize(pixels.astype(np.uint8), (width, height))
