"""Bring new samples, from Python or from files, to the form of the training data. No row is dropped."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.archives import content_of
from bench.data.dataset import WHITE, Layout, Schema
from bench.data.folders import list_files, printable
from bench.data.image_files import BadImage, NotAnImage, decode_image, resize
from bench.data.image_loader import listed_files
from bench.data.loaders import TEXT_NAMES, as_frame, as_numbers, read_npz, text_column
from bench.data.tables.columns import apply_schema, without_footer
from bench.data.tables.delimited import first_rows
from bench.data.tables.formats import is_json, is_libsvm, parse_libsvm, resize_features
from bench.data.tables.layout import count_names
from bench.data.tables.loader import (
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    is_fasttext,
    parse_sheet,
    read_sheet,
    reading_for,
)
from bench.data.tables.notations import looks_like_number
from bench.data.tables.sheet import ReadHints, Sheet, frame_to_sheet
from bench.data.tables.table_options import TableOptions
from bench.errors import UserError
from bench.utils.files import MAX_BYTES, decode, read_bytes, read_text
from bench.utils.rows import Matrix, Samples, blocks
from bench.utils.spelling import as_text, find_class

BATCH_ROWS = 4096
BATCH_FILES = 256
STDIN = "-"


@dataclass(frozen=True)
class ImageBatch:
    """New images at the training size, with the files or full-size arrays that they were made from."""

    pixels: np.ndarray
    sources: Sequence[Path | np.ndarray]

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: slice) -> "ImageBatch":
        return ImageBatch(self.pixels[rows], self.sources[rows])


InputBatch = tuple[pd.DataFrame, Samples | ImageBatch]  # each sample's name and kept columns; and the samples


def as_samples(samples: Any, kind: str, schema: Schema) -> Samples | ImageBatch:
    """Convert Python values, one sample or many, to the kind of data that the pipeline was trained on."""
    if isinstance(samples, str | os.PathLike | dict) or (kind == "images" and _is_one_image(samples, schema)):
        samples = [samples]
    if kind == "text":
        samples = samples if isinstance(samples, pd.DataFrame) else list(samples)
        if isinstance(samples, pd.DataFrame) or any(isinstance(sample, dict) for sample in samples):
            return _texts_in(frame_to_sheet(pd.DataFrame(samples), "the table"), schema)
        return np.array([as_text(sample) for sample in np.array(samples, dtype=object).ravel()], dtype=object)
    if kind == "table":
        frame = pd.DataFrame(samples) if getattr(samples, "ndim", 2) <= 2 else as_frame(samples)
        if "x0" in schema.columns and 0 in frame.columns:  # it was trained on an array
            frame = as_frame(frame.to_numpy())
        return apply_schema(frame_to_sheet(frame, "the table", schema.columns), schema)
    if kind == "numbers":
        return _checked_numbers(samples if sparse.issparse(samples) else np.asarray(samples), schema.width)
    pixels, sources = zip(*(_pixels_and_source(sample, schema) for sample in samples), strict=True)
    return ImageBatch(np.stack(pixels), list(sources))


def read_batches(
    sources: list[str],
    kind: str,
    schema: Schema,
    options: TableOptions,
    keep: Sequence[str] = (),
    classes: Sequence[str] = (),
) -> Iterator[InputBatch]:
    """Read the inputs of the `predict` command in batches, as the training data was read unless `options` differ.

    Samples are numbered from 0 across all the sources, except whole files, which are named by their paths.
    """
    missing = schema.missing if options.missing is None else options.missing
    schema = replace(schema, decimal=options.decimal or schema.decimal, missing=missing)
    if options.text and kind != "text":
        raise UserError("`text` names the column of a model that reads only text. This one finds its own columns.")
    schema = replace(schema, columns={options.text[0]: "text"}) if options.text else schema
    n_read = 0
    for name in sources:
        source = _Source.open(name, schema, options, keep)
        is_npz = source.path.suffix.lower() == ".npz"
        are_files = not is_npz and (kind == "images" or (kind == "text" and source.path.is_dir()))
        if keep and (are_files or is_npz or kind == "numbers"):
            raise UserError(f"--keep copies a table's column, but {name} has none. `sample` names each row.")
        if are_files:
            yield from _file_batches(source, kind)
            continue
        kept = {}
        if is_npz:
            X = _from_npz(source.path, kind, schema)
        elif kind == "numbers":
            X = _from_libsvm(source)
        elif kind == "table" or keep or options.text:
            sheet = without_footer(source.sheet(source.reading), schema) if kind == "table" else source.table_of_texts()
            for column in options.text:
                sheet.find(column, "`text`")
            kept = {column: sheet.text(sheet.find(column, "--keep")) for column in keep}
            X = apply_schema(sheet, schema, options.day_first) if kind == "table" else _texts_in(sheet, schema)
        else:
            X = _read_texts(source, classes)
        n_samples = len(X) if isinstance(X, ImageBatch) else X.shape[0]
        identifiers = pd.DataFrame({"sample": np.arange(n_read, n_read + n_samples)} | kept)
        for block in blocks(n_samples, BATCH_ROWS):
            yield identifiers[block].reset_index(drop=True), X[block]
        n_read += n_samples


@dataclass(frozen=True)
class _Source:
    name: str
    path: Path  # of an archive, its content
    stdin: bytes | None
    schema: Schema
    reading: ReadHints

    @classmethod
    def open(cls, name: str, schema: Schema, options: TableOptions, keep: Sequence[str]) -> Self:
        stdin = sys.stdin.buffer.read(MAX_BYTES + 1) if name == STDIN else None
        if stdin and len(stdin) > MAX_BYTES:
            raise UserError(f"stdin: is larger than the limit of {MAX_BYTES // 2**20} MiB. Send it in parts.")
        needed = tuple(schema.columns)
        layout = schema.layout
        if not layout.names:  # the first saved models know only the names of their features
            layout = Layout(needed, has_header=not all(column.startswith("column_") for column in needed))
        reading = replace(reading_for(options), expected=[*needed, *keep], as_written=True, every_row=True)
        reading = replace(reading, like=layout, needed=needed, label=schema.label)
        return cls(name, Path("stdin") if name == STDIN else content_of(Path(name)), stdin, schema, reading)

    def text(self) -> str:
        data = read_bytes(self.path) if self.stdin is None else self.stdin
        return decode(data, self.path.name, self.reading.encoding, self.schema.layout.encoding)

    def sheet(self, reading: ReadHints) -> Sheet:
        return read_sheet(self.path, reading) if self.stdin is None else parse_sheet(self.stdin, "stdin", reading)

    def table_of_texts(self) -> Sheet:
        """Read a table for a text model. Its text may be under any usual name, and is often the only column."""
        sheet = self.sheet(self._reading_for_texts())
        return without_footer(sheet, self.schema) if len(sheet.columns) > 1 else sheet

    def _reading_for_texts(self) -> ReadHints:
        reading = replace(self.reading, like=None, has_sentences=True)
        if self.path.suffix.lower() in WORKBOOK_SUFFIXES:
            reading = replace(reading, sheet=self.sheet(self.reading).layout.sheet)
        if reading.header is not None:
            return reading
        with warnings.catch_warnings(action="ignore"):
            trial = self.sheet(replace(reading, header=False))
        first_row = [trial.text(name)[0] for name in trial.columns]
        if count_names(first_row, [*self.schema.columns, *TEXT_NAMES, *reading.expected]) > 0:
            return replace(reading, header=True)
        if list(trial.columns) == ["column_1"]:
            message = f"{trial.source}: has no header such as `text`, so its first row is a message too."
            warnings.warn(message, stacklevel=2)
            return replace(reading, header=False)
        return replace(reading, like=self.reading.like if self.schema.columns else None)


def _checked_numbers(X: Matrix, width: int) -> Matrix:
    if X.dtype.kind not in "fiub" or X.ndim < 2 or np.prod(X.shape[1:]) != width:
        raise UserError(f"the samples: this model needs rows of {width} numbers; got the shape {X.shape}.")
    X = as_numbers(X)
    if not np.isfinite(X.sum()):
        raise UserError("the samples: holds NaN or infinity, which the training data did not.")
    return X


def _from_npz(path: Path, kind: str, schema: Schema) -> Samples | ImageBatch:
    X = read_npz(path).get("X")
    if not isinstance(X, np.ndarray) or not X.ndim or not len(X):
        raise UserError(f"{path}: has no array of samples named X.")
    return as_samples(X, kind, schema)


def _from_libsvm(source: _Source) -> Matrix:
    if is_libsvm(text := source.text()):
        return resize_features(parse_libsvm(text, source.path.name)[0], source.schema.first_index, source.schema.width)
    raise UserError(f"{source.name}: this model takes rows of numbers, as X in an .npz file or in the libsvm format.")


def _read_texts(source: _Source, classes: Sequence[str]) -> np.ndarray:
    """Read the text column of a table, or else a text from each line."""
    if source.path.suffix.lower() not in TABLE_SUFFIXES:
        text = source.text()
        if not _is_table(text, source.schema, classes):
            return np.array(text.removesuffix("\n").split("\n") if text else [], dtype=object)
    return _texts_in(source.table_of_texts(), source.schema)


def _is_table(text: str, schema: Schema, classes: Sequence[str]) -> bool:
    """Say whether the text is written as the training file was, with its header or its labels."""
    layout = schema.layout
    if is_fasttext(text) or is_json(text):
        return True
    if not layout.delimiter or not (rows := first_rows(text.encode(), layout.delimiter)):
        return False
    if layout.has_header and any(count_names(cells, layout.names) > 1 for cells in rows[:10]):
        return True
    label_index = layout.names.index(schema.label[0])
    labels = [cells[label_index] for cells in rows if len(cells) >= len(layout.names)]
    return 2 * sum(find_class(label, classes) is not None for label in labels) > len(rows)


def _texts_in(sheet: Sheet, schema: Schema) -> np.ndarray:
    """Take the column that training used. If only its position matches, it must also look like the same column."""
    column = next(filter(None, map(sheet.lookup, schema.columns)), None)
    if column and (column.startswith("column_") or not (sheet.layout.has_header and schema.layout.has_header)):
        may_have_moved = column.startswith("column_") and len(sheet.layout.names) != len(schema.layout.names)
        if may_have_moved or (len(sheet) > 1 and all(map(looks_like_number, sheet.text(column)[:100]))):
            column = None
    return sheet.text(column or text_column(sheet, list(sheet.columns)))


def _file_batches(source: _Source, kind: str) -> Iterator[InputBatch]:
    """Read a sample from each file. A folder stands for the files in it. Stdin, or a table, is a list of paths."""
    is_folder = source.path.is_dir()
    if is_folder:
        files = [(os.path.join(source.name, file), source.path / file) for file in list_files(source.path)[0]]
    elif source.name == STDIN:
        files = [(line, Path(line)) for line in source.text().split("\n") if line]
    elif source.path.suffix.lower() in TABLE_SUFFIXES:
        files = [(file, source.path.parent / file) for file in listed_files(source.path)]
    else:
        files = [(source.name, source.path)]
    encoding = source.reading.encoding
    for block in blocks(len(files), BATCH_FILES):
        names, samples, paths = [], [], []
        for name, path in files[block]:
            try:
                samples.append(read_text(path, encoding) if kind == "text" else _read_image(path, source.schema))
                names.append(printable(name))
                paths.append(path)
            except NotAnImage:
                if not is_folder:
                    raise UserError(f"{printable(name)}: is not an image, and this model takes images.") from None
                warnings.warn(f"{printable(name)}: skipped, as it is not an image.", stacklevel=2)
        if names:
            X = np.array(samples, dtype=object) if kind == "text" else ImageBatch(np.array(samples), paths)
            yield pd.DataFrame({"sample": names}), X


def _read_image(file: str | os.PathLike[str], schema: Schema) -> np.ndarray:
    try:
        pixels, depth = decode_image(read_bytes(Path(file)), str(file), schema.color, schema.depth)
    except BadImage as error:
        raise UserError(f"{printable(str(file))}: cannot be read: {error}.") from None
    if depth > schema.depth:
        message = f"has values past the {schema.depth} bits of the training images, which count as white"
        warnings.warn(f"{printable(str(file))}: {message}.", stacklevel=2)
    return np.rint(resize(pixels, schema.size) * (schema.white / WHITE)).astype(np.uint8)


def _is_one_image(samples: object, schema: Schema) -> bool:
    """Tell one image from a stack of images, and from rows of flattened ones."""
    shape = list(getattr(samples, "shape", ()))
    width, height = schema.size
    if len(shape) == 2:
        return shape[1] != width * height * (3 if schema.color else 1)
    return len(shape) == 3 and shape[2] in (3, 4) and shape[1:] != [height, width]


def _pixels_and_source(sample: object, schema: Schema) -> tuple[np.ndarray, Path | np.ndarray]:
    if isinstance(sample, str | os.PathLike):
        try:
            return _read_image(sample, schema), Path(sample)
        except NotAnImage:
            raise UserError(f"{sample}: is not an image.") from None
    width, height = schema.size
    pixels = np.asarray(sample)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    channels = (3,) if schema.color else ()
    if pixels.shape == (height * width * max(channels, default=1),):
        pixels = pixels.reshape(height, width, *channels)
    allowed = ((), (3,)) if schema.from_files else (channels,)  # as a file may be either
    if pixels.ndim < 2 or pixels.shape[2:] not in allowed or (pixels != pixels.astype(np.uint8)).any():
        shape = "(height, width, 3) in RGB" if channels else "(height, width)"
        raise UserError(f"an image must be a path, or an array {shape} of whole numbers from 0 to 255.")
    original = pixels = pixels.astype(np.uint8)
    if pixels.shape[2:] != channels:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if schema.color else cv2.COLOR_RGB2GRAY)
    return resize(pixels, (width, height)), original
