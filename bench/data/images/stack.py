"""Many image files as one uint8 array: decoded on all cores, and cached by content."""

import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import PIL
import xxhash
from pydantic import BeforeValidator, Field

from bench.atomic import replacing
from bench.data.folders import digest_of_files, note_skipped, printable
from bench.data.images.decoding import BadImage, NotAnImage, decode_image, resize
from bench.errors import UserError
from bench.locations import cache_home
from bench.rows import blocks
from bench.textfile import read_bytes


def _as_pair(size: object) -> object:
    """`64` is a square, and `64x48` a width and a height."""
    if isinstance(size, str):
        return size.lower().split("x")
    return (size, size) if type(size) is int else size


Side = Annotated[int, Field(ge=1, le=10_000)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_as_pair)]
MAX_STACK_BYTES = 2**34
FILES_PER_DIGEST = 256
RESIZED_AT_ONCE = 64
FULL_SIZE_AT_ONCE = 8  # few, as their size is not known until they are decoded
DECODER = f"3-{PIL.__version__}-{cv2.__version__}"  # raise the first number when `decode_image` changes its pixels
FULL_DEPTH = 16
NOT_AN_IMAGE = "not an image"


@dataclass(frozen=True)
class Stack:
    pixels: np.ndarray
    problems: dict[int, str]  # by the positions of the files that gave no pixels
    depth: int  # the bits that its 16-bit files use


def read_images(
    root: Path, files: list[str], size: Size | None, color: bool, skip_unreadable: bool = False
) -> tuple[Stack, list[str]]:
    """The pixels, and the files that they came from."""
    if size:
        _check_total(root, len(files), (*size, 3 if color else 1))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stem = xxhash.xxh3_64_hexdigest(os.fsencode(f"{root.absolute()}{size}{color}"))
        parts = pool.map(
            partial(digest_of_files, root), [files[block] for block in blocks(len(files), FILES_PER_DIGEST)]
        )
        content = xxhash.xxh3_128_hexdigest(f"{DECODER}{list(parts)}".encode())
        entry = cache_home() / "images" / f"{stem}-{content}"
        if (stack := _stored(entry)) is None:
            stack = _decode_all(pool, root, files, size, color, FULL_DEPTH)
            if stack.depth < FULL_DEPTH:
                stack = _decode_all(pool, root, files, size, color, stack.depth)
            with suppress(OSError):  # a full or read-only cache only costs time
                _store(entry, stem, stack)
    pixels, problems = stack.pixels, stack.problems
    if stack.depth < FULL_DEPTH:
        message = f"its 16-bit images use only {stack.depth} bits, so {2**stack.depth - 1:,} is taken as white"
        warnings.warn(f"{printable(root.name)}: {message}.", stacklevel=2)
    bad = {files[index]: why for index, why in problems.items() if why != NOT_AN_IMAGE}
    if bad and not skip_unreadable:
        listing = "".join(f"\n  {printable(file)}: {why}" for file, why in bad.items())
        way_out = "Repair or remove them, or set `skip_unreadable: true`."
        raise UserError(f"{printable(str(root))}: {len(bad):,} image(s) cannot be read:{listing}\n{way_out}")
    note_skipped(root, list(bad), "that cannot be read")
    note_skipped(root, [files[index] for index in problems if files[index] not in bad], "that are not images")
    if not len(pixels):
        raise UserError(f"{printable(str(root))}: holds no images. Check `path`.")
    return stack, [file for index, file in enumerate(files) if index not in problems]


def _check_total(root: Path, count: int, shape: tuple[int, ...]) -> None:
    if count * int(np.prod(shape)) > MAX_STACK_BYTES:
        limit = f"the limit of {MAX_STACK_BYTES // 2**30} GiB"
        raise UserError(f"{root}: {count:,} images of this size are past {limit}. Set a smaller `size`.")


def _decode_all(
    pool: ThreadPoolExecutor, root: Path, files: list[str], size: Size | None, color: bool, depth: int
) -> Stack:
    depths = set()

    def decode(file: str) -> np.ndarray | str:
        try:
            pixels, needed = decode_image(read_bytes(root / file), file, color, depth)
            depths.add(needed)
            return resize(pixels, size)
        except NotAnImage:
            return NOT_AN_IMAGE
        except (BadImage, UserError) as error:
            return str(error)

    stack, first, problems = np.empty((0, 0, 0), np.uint8), "", {}
    with warnings.catch_warnings(action="ignore"):  # Pillow's own size warning, below our limit
        for block in blocks(len(files), RESIZED_AT_ONCE if size else FULL_SIZE_AT_ONCE):
            for index, image in enumerate(pool.map(decode, files[block]), block.start):
                if isinstance(image, str):
                    problems[index] = image
                    continue
                if not first:
                    _check_total(root, len(files), image.shape)
                    stack, first = np.empty((len(files), *image.shape), np.uint8), files[index]
                if image.shape != stack.shape[1:]:
                    raise UserError(
                        f"{printable(str(root))}: images differ in size: {printable(first)} is "
                        f"{stack.shape[2]}x{stack.shape[1]} and {printable(files[index])} is "
                        f"{image.shape[1]}x{image.shape[0]}. Set `size: [width, height]` to resize them."
                    )
                stack[index - len(problems)] = image
    return Stack(stack[: len(files) - len(problems)], problems, max(depths, default=0) or FULL_DEPTH)


def _checksum(stack: Stack) -> str:
    digest = xxhash.xxh3_128(f"{stack.pixels.dtype}{stack.pixels.shape}{stack.problems}{stack.depth}".encode())
    digest.update(stack.pixels.reshape(-1).data)
    return digest.hexdigest()


def _stored(entry: Path) -> Stack | None:
    """None if it is missing or damaged."""
    with suppress(Exception):
        facts = json.loads(entry.with_suffix(".json").read_text())
        pixels = np.asarray(np.load(entry.with_suffix(".npy"), mmap_mode="r"))
        stack = Stack(pixels, dict(facts["problems"]), facts["depth"])
        return stack if _checksum(stack) == facts["checksum"] else None
    return None


def _store(entry: Path, stem: str, stack: Stack) -> None:
    """Each folder and setting keeps only its latest entry, so edits do not grow the cache."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    for old in entry.parent.glob(f"{stem}-*"):
        old.unlink()
    facts = {"problems": list(stack.problems.items()), "depth": stack.depth, "checksum": _checksum(stack)}
    entry.with_suffix(".json").write_text(json.dumps(facts))
    with replacing(entry.with_suffix(".npy")) as draft, draft.open("wb") as file:
        np.save(file, stack.pixels)
