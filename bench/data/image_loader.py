"""The `images` loader: files in folders or listed in a table, decoded on all cores to one array, and cached."""

import json
import os
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from math import prod
from pathlib import Path
from statistics import median
from typing import Annotated

import numpy as np
import PIL
import xxhash
from PIL import Image
from pydantic import BeforeValidator, Field

from bench.data.dataset import Dataset, Schema, encode_labels
from bench.data.folders import LabelledFiles, digest_of_files, label_files, note_skipped, printable
from bench.data.image_files import FORMATS, BadImage, NotAnImage, decode_image, is_image, resize
from bench.data.tables.columns import ColumnReader, are_image_names
from bench.data.tables.loader import no_time_column, read_groups, read_sheet, read_test_part, read_times
from bench.data.tables.sheet import ReadHints, Sheet
from bench.data.tables.targets import label_beside_samples, labelled_rows, read_labels
from bench.errors import UserError, some
from bench.utils.files import cache_home, read_bytes, replacing
from bench.utils.rows import blocks, sample_rows

MAX_STACK_BYTES = 2**34
FILES_PER_DIGEST = 256
RESIZED_AT_ONCE = 64
FULL_SIZE_AT_ONCE = 8  # few, as their size is not known until they are decoded
DECODER_VERSION = 3  # raise it when `decode_image` changes its pixels
FULL_DEPTH = 16
NOT_AN_IMAGE = "not an image"
MAX_FOLDERS = 50  # that are searched for the files that a table lists
PROBED_ROWS = 5
USUAL_SUFFIXES = (".jpg", ".png", ".jpeg", ".tif", ".JPG", ".JPEG")
MAX_SIDE = 128  # where no size is set
MAX_PIXELS = 200_000_000  # of all the images


def _as_pair(size: object) -> object:
    """Read `64` as a square, and `64x48` as a width and a height."""
    if isinstance(size, str):
        return size.lower().split("x")
    return (size, size) if type(size) is int else size


Side = Annotated[int, Field(ge=1, le=10_000)]
ImageSize = Annotated[tuple[Side, Side], BeforeValidator(_as_pair)]
ImagePlace = tuple[str, str]  # the folder and suffix that make a cell a path from the table's folder


@dataclass(frozen=True)
class Stack:
    """The decoded images of a list of files, and why any file gave none."""

    pixels: np.ndarray
    problems: dict[int, str]  # by the positions of the files that gave no pixels
    depth: int  # the bits that its 16-bit files use


def images(
    path: Path,
    size: ImageSize | None = None,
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
        labelled = read_image_list(path, label, test, group, _time)
    elif _time:
        raise no_time_column(str(path))
    elif test or group:
        raise UserError(f"{path}: `test` and `group` are for a table of files. A folder may hold train/ and test/.")
    else:
        labelled = label_files(path, label, lambda file: is_image(path / file))
    root = path.parent if path.is_file() else path
    if _encoded and size is None:
        size = _fitting_size(root, labelled.files)
    stack, files = read_images(root, labelled.files, size, color, skip_unreadable)
    labelled = labelled.only(files)
    dataset = with_files(image_dataset(stack.pixels, labelled.labels, files, is_test=labelled.is_test), root, files)
    schema = replace(dataset.schema, depth=stack.depth, typed_labels=path.is_file())
    return replace(dataset, groups=labelled.groups, times=labelled.times, schema=schema)


def image_dataset(
    pixels: np.ndarray,
    labels: list[str] | np.ndarray,
    files: list[str] | None = None,
    is_test: np.ndarray | None = None,
    credit: str = "",
) -> Dataset:
    """Make a data set of uint8 pixels, (n, height, width) in grey or (n, height, width, 3) in RGB."""
    schema = Schema(size=(pixels.shape[2], pixels.shape[1]), color=pixels.ndim == 4)
    samples = None if files is None else [printable(file) for file in files]
    return Dataset("images", pixels, *encode_labels(labels), samples, is_test=is_test, schema=schema, credit=credit)


def with_files(dataset: Dataset, root: Path, files: list[str]) -> Dataset:
    """Record the files that a data set's images came from, so that an encoder can read them at full size."""
    return replace(dataset, files=[root / file for file in files], schema=replace(dataset.schema, from_files=True))


def _fitting_size(root: Path, files: list[str]) -> ImageSize | None:
    """Choose one size for the stack, as an encoder reads the files whatever their sizes. None keeps their size."""
    sizes = sample_sizes(root, files, len(files))
    if not sizes or (len(set(sizes.values())) == 1 and len(sizes) * prod(median_size(sizes)) <= MAX_PIXELS):
        return None
    width, height = shrink_size(median_size(sizes), len(sizes))
    return width, height


def sample_sizes(root: Path, files: list[str], max_files: int) -> dict[Path, tuple[int, int]]:
    """Read the width and height of a sample of the files. Unreadable ones are left for the loader to report."""
    sizes = {}
    for index in sample_rows(len(files), max_files):
        path = root / files[index]
        with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            sizes[path] = image.size
    return sizes


def median_size(sizes: dict[Path, tuple[int, int]]) -> list[int]:
    """Take the median width and the median height."""
    return [round(median(side)) for side in zip(*sizes.values(), strict=True)]


def shrink_size(size: list[int], count: int = 1) -> list[int]:
    """Scale a size down, if need be, until its longer side and the pixels of `count` images are within the limits."""
    factor = min(1, MAX_SIDE / max(size), (MAX_PIXELS / (count * size[0] * size[1])) ** 0.5)
    return [max(1, round(side * factor)) for side in size]


def read_images(
    root: Path, files: list[str], size: ImageSize | None, color: bool, skip_unreadable: bool = False
) -> tuple[Stack, list[str]]:
    """Decode the files, or take them from the cache. Return their pixels, and the files that could be read."""
    if size:
        _check_total(root, len(files), (*size, 3 if color else 1))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stem = xxhash.xxh3_64_hexdigest(os.fsencode(f"{root.absolute()}{size}{color}"))
        batches = [files[block] for block in blocks(len(files), FILES_PER_DIGEST)]
        digests = pool.map(partial(digest_of_files, root), batches)
        decoder = f"{DECODER_VERSION}-{PIL.__version__}-{import_module('cv2').__version__}"
        content = xxhash.xxh3_128_hexdigest(f"{decoder}{list(digests)}".encode())
        entry = cache_home() / "images" / f"{stem}-{content}"
        if (stack := _read_cache(entry)) is None:
            stack = _decode_all(pool, root, files, size, color, FULL_DEPTH)
            if stack.depth < FULL_DEPTH:
                stack = _decode_all(pool, root, files, size, color, stack.depth)
            with suppress(OSError):  # a full or read-only cache only costs time
                _write_cache(entry, stem, stack)
    problems = stack.problems
    if stack.depth < FULL_DEPTH:
        message = f"its 16-bit images use only {stack.depth} bits, so {2**stack.depth - 1:,} is taken as white"
        warnings.warn(f"{printable(root.name)}: {message}.", stacklevel=2)
    bad = {files[index]: why for index, why in problems.items() if why != NOT_AN_IMAGE}
    if bad and not skip_unreadable:
        listing = "".join(f"\n  {printable(file)}: {why}" for file, why in bad.items())
        advice = "Repair or remove them, or set `skip_unreadable: true`."
        raise UserError(f"{printable(str(root))}: {len(bad):,} image(s) cannot be read:{listing}\n{advice}")
    note_skipped(root, list(bad), "that cannot be read")
    note_skipped(root, [files[index] for index in problems if files[index] not in bad], "that are not images")
    if not len(stack.pixels):
        raise UserError(f"{printable(str(root))}: holds no images. Check `path`.")
    return stack, [file for index, file in enumerate(files) if index not in problems]


def _check_total(root: Path, count: int, shape: tuple[int, ...]) -> None:
    if count * int(np.prod(shape)) > MAX_STACK_BYTES:
        limit = f"the limit of {MAX_STACK_BYTES // 2**30} GiB"
        raise UserError(f"{root}: {count:,} images of this size are past {limit}. Set a smaller `size`.")


def _decode_all(
    pool: ThreadPoolExecutor, root: Path, files: list[str], size: ImageSize | None, color: bool, depth: int
) -> Stack:
    depths = set()

    def decode(file: str) -> np.ndarray | str:
        try:
            pixels, bits_needed = decode_image(read_bytes(root / file), file, color, depth)
            depths.add(bits_needed)
            return resize(pixels, size)
        except NotAnImage:
            return NOT_AN_IMAGE
        except (BadImage, UserError) as error:
            return str(error)

    stack = np.empty((0, 0, 0), np.uint8)
    first = ""  # the file that sets the shape
    problems = {}
    with warnings.catch_warnings(action="ignore"):  # Pillow's own size warning, below our limit
        for block in blocks(len(files), RESIZED_AT_ONCE if size else FULL_SIZE_AT_ONCE):
            for index, image in enumerate(pool.map(decode, files[block]), block.start):
                if isinstance(image, str):
                    problems[index] = image
                    continue
                if not first:
                    _check_total(root, len(files), image.shape)
                    stack = np.empty((len(files), *image.shape), np.uint8)
                    first = files[index]
                if image.shape != stack.shape[1:]:
                    expected = f"{printable(first)} is {stack.shape[2]}x{stack.shape[1]}"
                    actual = f"{printable(files[index])} is {image.shape[1]}x{image.shape[0]}"
                    problem = f"{printable(str(root))}: images differ in size: {expected} and {actual}"
                    raise UserError(f"{problem}. Set `size: [width, height]` to resize them.")
                stack[index - len(problems)] = image
    return Stack(stack[: len(files) - len(problems)], problems, max(depths, default=0) or FULL_DEPTH)


def _checksum(stack: Stack) -> str:
    digest = xxhash.xxh3_128(f"{stack.pixels.dtype}{stack.pixels.shape}{stack.problems}{stack.depth}".encode())
    digest.update(stack.pixels.reshape(-1).data)
    return digest.hexdigest()


def _read_cache(entry: Path) -> Stack | None:
    """Read a cached stack, or return None if it is missing or damaged."""
    with suppress(Exception):
        metadata = json.loads(entry.with_suffix(".json").read_text())
        pixels = np.asarray(np.load(entry.with_suffix(".npy"), mmap_mode="r"))
        stack = Stack(pixels, dict(metadata["problems"]), metadata["depth"])
        return stack if _checksum(stack) == metadata["checksum"] else None
    return None


def _write_cache(entry: Path, stem: str, stack: Stack) -> None:
    """Cache a stack. Each folder and setting keeps only its latest entry, so edits do not grow the cache."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    for old in entry.parent.glob(f"{stem}-*"):
        old.unlink()
    metadata = {"problems": list(stack.problems.items()), "depth": stack.depth, "checksum": _checksum(stack)}
    entry.with_suffix(".json").write_text(json.dumps(metadata))
    with replacing(entry.with_suffix(".npy")) as draft, draft.open("wb") as file:
        np.save(file, stack.pixels)


def read_image_list(
    path: Path, label: str | None, test: Path | None, group: str | None, time: str | None
) -> LabelledFiles:
    """Read a table of image files and their labels. The paths that come back start at the table's folder."""
    reading = ReadHints([*filter(None, [label, group, time])], as_written=True, has_sentences=True)
    first = read_sheet(path, reading)
    column = _required_file_column(first, path)
    group = group and first.find(group, "`group`")
    time = time and first.find(time, "`by`")
    unassigned = [name for name in first.columns if name not in (column, group, time)]
    label = first.find(label, "`label`") if label else label_beside_samples(first, unassigned)
    files = _paths_in(first, column, path, path.parent)
    sheet = first
    if test:
        second = read_test_part(test, reading, first)
        files += _paths_in(second, second.find(column, "the files"), test, path.parent)
        sheet = first.followed_by(second)
    rows = labelled_rows(ColumnReader(sheet), [label])
    y, classes, _ = read_labels(ColumnReader(sheet.take(rows)), [label])
    groups = read_groups(sheet.take(rows), group) if group else None
    times = read_times(ColumnReader(sheet.take(rows)), time) if time else None
    is_test = rows >= len(first) if test else None
    return LabelledFiles([files[row] for row in rows], [classes[code] for code in y], is_test, groups, times)


def listed_files(path: Path) -> list[str]:
    """List the image files that a table names. It need have no labels."""
    sheet = read_sheet(path, ReadHints(as_written=True, has_sentences=True))
    return _paths_in(sheet, _required_file_column(sheet, path), path, path.parent)


def _required_file_column(sheet: Sheet, path: Path) -> str:
    if not (column := file_column(sheet, path, insist=True)):
        advice = "Write their paths from the table's folder, or give a folder of images"
        raise UserError(f"{path}: no column names image files that exist. {advice}.")
    return column


def file_column(sheet: Sheet, path: Path, insist: bool = False) -> str | None:
    """Find the column that names image files. Names without a suffix count in a two-column table, or with `insist`."""
    first = sheet.take(np.arange(min(len(sheet), PROBED_ROWS)))  # once, as it takes from every column
    may_lack_suffix = insist or len(sheet.columns) == 2
    for name in (name for name in sheet.columns if may_lack_suffix or not sheet.has_numbers(name)):
        cells = _first_cells(first, name)
        may_be_stems = may_lack_suffix and len(set(cells)) == len(cells)
        if (are_image_names(cells) or may_be_stems) and _places(cells, path):
            return name
    return None


def _first_cells(sheet: Sheet, name: str) -> list[str]:
    return [_as_path(cell) for cell in sheet.take(np.arange(min(len(sheet), PROBED_ROWS))).text(name)]


def _as_path(cell: str) -> str:
    return cell.strip().replace("\\", "/")


def _places(cells: list[str], table: Path) -> list[ImagePlace]:
    """Find where most of these files are: beside the table, or one or two folders down."""
    folders = [""]
    for depth in range(2):
        for folder in [folder for folder in folders if folder.count("/") == depth]:
            inner = (entry.name for entry in _entries(table.parent / folder) if entry.is_dir())
            folders += [f"{folder}{name}/" for name in sorted(inner)[: max(0, MAX_FOLDERS - len(folders))]]
    suffixes = ("",) if are_image_names(cells) else USUAL_SUFFIXES
    places = [
        (folder, suffix)
        for folder in folders
        for suffix in suffixes
        if 2 * sum(os.path.isfile(os.path.join(table.parent, folder, cell + suffix)) for cell in cells) > len(cells)
    ]
    return places[:1] if places and not places[0][0] else places


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, 20 * MAX_FOLDERS))
    except OSError:
        return []


def _paths_in(sheet: Sheet, column: str, table: Path, root: Path) -> list[str]:
    """Turn a column into paths from `root`. Where several folders hold such files, `train.csv` goes with `train/`."""
    places = _places(_first_cells(sheet, column), table)
    words = set(re.findall(r"[a-z]+", table.stem.lower()))
    places = [place for place in places if words & set(re.findall(r"[a-z]+", place[0].lower()))] or places
    if len({folder for folder, _ in places}) != 1:
        problem = f"are in each of {some(folder for folder, _ in places)}" if places else "are not beside it"
        raise UserError(
            f"{table}: the files of column '{column}' {problem}. Write their paths from the table's folder."
        )
    folder, suffix = places[0]
    paths = (os.path.join(table.parent, folder, _as_path(cell) + suffix) for cell in sheet.text(column))
    return [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]
