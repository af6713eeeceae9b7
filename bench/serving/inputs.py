"""New samples in Python, brought to the form of the training data."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.archives import content_of
from bench.data.dataset import WHITE, Layout, Schema
from bench.data.folders import list_files, printable
from bench.data.image_files import BadImage, NotAnImage, decode_image, resize
from bench.data.image_loader import listed_files
from bench.data.load import TEXT_NAMES, as_frame, as_numbers, read_npz, text_column
from bench.data.tables.columns import typed_by_schema, without_notes
from bench.data.tables.delimited import first_rows
from bench.data.tables.formats import fitted_to, is_json, is_libsvm, libsvm_in
from bench.data.tables.layout import count_names
from bench.data.tables.loader import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, is_fasttext, read_sheet, reading_for, sheet_in
from bench.data.tables.notations import looks_like_number
from bench.data.tables.sheet import Reading, Sheet, frame_to_sheet
from bench.data.tables.table_options import TableOptions
from bench.errors import UserError
from bench.utils.files import MAX_BYTES, decode, read_bytes, read_text
from bench.utils.rows import blocks
from bench.utils.spelling import as_text, find_class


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


# JOINED: The files that `predict` is given, read the way that the training data was. Each row gets one answer.

BATCH = 4096
IMAGE_BATCH = 256
STDIN = "-"

InputBatch = tuple[pd.DataFrame, Any]  # each sample's name and kept columns; and the samples


def read_batches(
    sources: list[str],
    kind: str,
    schema: Schema,
    options: TableOptions,
    keep: Sequence[str] = (),
    classes: Sequence[str] = (),
) -> Iterator[InputBatch]:
    """Samples are numbered from 0 across all the sources, except files, which keep their paths.

    `options` overrule what training showed.
    """
    count, missing = 0, schema.missing if options.missing is None else options.missing
    schema = replace(schema, decimal=options.decimal or schema.decimal, missing=missing)
    if options.text and kind != "text":
        raise UserError("`text` names the column of a model that reads only text. This one finds its own columns.")
    schema = replace(schema, columns={options.text[0]: "text"}) if options.text else schema
    for source in sources:
        given = _Input.of(source, schema, options, tuple(keep))
        is_arrays = given.path.suffix.lower() == ".npz"
        are_files = not is_arrays and (kind == "images" or (kind == "text" and given.path.is_dir()))
        if keep and (are_files or is_arrays or kind == "numbers"):
            raise UserError(f"--keep copies a table's column, but {source} has none. `sample` names each row.")
        if are_files:
            yield from _file_batches(given, kind)
            continue
        kept = {}
        if is_arrays:
            X = _from_arrays(given.path, kind, schema)
        elif kind == "numbers":
            X = _from_libsvm(given)
        elif kind == "table" or keep or options.text:
            sheet = given.table() if kind == "table" else given.table_of_texts()
            for name in options.text:
                sheet.find(name, "`text`")
            kept = {name: sheet.text(sheet.find(name, "--keep")) for name in keep}
            X = typed_by_schema(sheet, schema, options.day_first) if kind == "table" else texts_in(sheet, schema)
        else:
            X = _messages(given, classes)
        size = len(X) if isinstance(X, Photos) else X.shape[0]
        about = pd.DataFrame({"sample": np.arange(count, count + size)} | kept)
        for block in blocks(size, BATCH):
            yield about[block].reset_index(drop=True), X[block]
        count += size


@dataclass(frozen=True)
class _Input:
    name: str
    path: Path  # of an archive, its content
    stdin: bytes | None
    schema: Schema
    reading: Reading

    @classmethod
    def of(cls, source: str, schema: Schema, options: TableOptions, keep: tuple[str, ...]) -> "_Input":
        stdin = sys.stdin.buffer.read(MAX_BYTES + 1) if source == STDIN else None
        if stdin and len(stdin) > MAX_BYTES:
            raise UserError(f"stdin: is larger than the limit of {MAX_BYTES // 2**20} MiB. Send it in parts.")
        needed = tuple(schema.columns)
        # The first saved models know only the names of their features.
        like = (
            schema.layout if schema.layout.names else Layout(needed, not all(n.startswith("column_") for n in needed))
        )
        reading = replace(reading_for(options), expected=[*needed, *keep], as_written=True, every_row=True)
        reading = replace(reading, like=like, needed=needed, label=schema.label)
        return cls(source, Path("stdin") if source == STDIN else content_of(Path(source)), stdin, schema, reading)

    def text(self) -> str:
        data = read_bytes(self.path) if self.stdin is None else self.stdin
        return decode(data, self.path.name, self.reading.encoding, self.schema.layout.encoding)

    def sheet(self, **changes: Any) -> Sheet:
        reading = replace(self.reading, **changes)
        return read_sheet(self.path, reading) if self.stdin is None else sheet_in(self.stdin, "stdin", reading)

    def table(self) -> Sheet:
        return without_notes(self.sheet(), self.schema)

    def table_of_texts(self) -> Sheet:
        """Its text may be under any usual name, and is often the only column."""
        sheet = self._texts()
        return without_notes(sheet, self.schema) if len(sheet.columns) > 1 else sheet

    def _texts(self) -> Sheet:
        names, chosen = [*self.schema.columns, *TEXT_NAMES], self.reading.sheet
        if self.path.suffix.lower() in WORKBOOK_SUFFIXES:
            chosen = self.sheet().layout.sheet
        if self.reading.header is not None:
            return self.sheet(like=None, has_sentences=True, sheet=chosen)
        with warnings.catch_warnings(action="ignore"):
            top = self.sheet(like=None, header=False, has_sentences=True, sheet=chosen)
        is_named = count_names([top.text(name)[0] for name in top.columns], [*names, *self.reading.expected]) > 0
        if list(top.columns) == ["column_1"] and not is_named:
            warnings.warn(
                f"{top.source}: has no header such as `text`, so its first row is a message too.", stacklevel=2
            )
        if list(top.columns) == ["column_1"] or is_named:
            return self.sheet(like=None, header=is_named, has_sentences=True, sheet=chosen)
        return self.sheet(like=self.reading.like if self.schema.columns else None, has_sentences=True, sheet=chosen)


def _from_arrays(path: Path, kind: str, schema: Schema) -> Any:
    X = read_npz(path).get("X")
    if not isinstance(X, np.ndarray) or not X.ndim or not len(X):
        raise UserError(f"{path}: has no array of samples named X.")
    return as_samples(X, kind, schema)


def _from_libsvm(given: _Input) -> Any:
    if not is_libsvm(text := given.text()):
        raise UserError(
            f"{given.name}: this model takes rows of numbers, as X in an .npz file or in the libsvm format."
        )
    return fitted_to(libsvm_in(text, given.path.name)[0], given.schema.first_index, given.schema.width)


def _messages(given: _Input, classes: Sequence[str]) -> np.ndarray:
    """A table's texts, or else the lines."""
    if given.path.suffix.lower() in TABLE_SUFFIXES or _is_table(text := given.text(), given.schema, classes):
        return texts_in(given.table_of_texts(), given.schema)
    return np.array(text.removesuffix("\n").split("\n") if text else [], dtype=object)


def _is_table(text: str, schema: Schema, classes: Sequence[str]) -> bool:
    """Whether it is written as training's file was, with its header or its labels."""
    layout = schema.layout
    if is_fasttext(text) or is_json(text):
        return True
    if not layout.delimiter or not (rows := first_rows(text.encode(), layout.delimiter)):
        return False
    if layout.has_header and any(count_names(cells, layout.names) > 1 for cells in rows[:10]):
        return True
    place, full = layout.names.index(schema.label[0]), [cells for cells in rows if len(cells) >= len(layout.names)]
    return 2 * sum(find_class(cells[place], classes) is not None for cells in full) > len(rows)


def _file_batches(given: _Input, kind: str) -> Iterator[InputBatch]:
    """A folder stands for the files in it. Stdin, or a table, is a list of paths."""
    in_folder, source = given.path.is_dir(), given.name
    if in_folder:
        files = [(os.path.join(source, file), given.path / file) for file in list_files(given.path)[0]]
    elif source == STDIN:
        files = [(line, Path(line)) for line in given.text().split("\n") if line]
    elif given.path.suffix.lower() in TABLE_SUFFIXES:
        files = [(file, given.path.parent / file) for file in listed_files(given.path)]
    else:
        files = [(source, given.path)]
    for block in blocks(len(files), IMAGE_BATCH):
        names, samples, paths = [], [], list[Any]()
        for name, path in files[block]:
            try:
                samples.append(
                    read_text(path, given.reading.encoding) if kind == "text" else decoded(path, given.schema)
                )
                names.append(printable(name))
                paths.append(path)
            except NotAnImage:
                if not in_folder:
                    raise UserError(f"{printable(name)}: is not an image, and this model takes images.") from None
                warnings.warn(f"{printable(name)}: skipped, as it is not an image.", stacklevel=2)
        if names:
            yield (
                pd.DataFrame({"sample": names}),
                (np.array(samples, dtype=object) if kind == "text" else Photos(np.array(samples), paths)),
            )
