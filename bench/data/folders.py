"""The files under a folder, without the clutter that file managers leave."""

import hashlib
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import xxhash

from bench.errors import UserError, some

MAX_FILES = 2_000_000
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}
IMAGE_SUFFIXES: tuple[str, ...] = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff")
IMAGE_SUFFIXES += (".webp", ".jp2", ".pgm", ".ppm", ".pbm", ".avif", ".heic", ".heif")
ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|index$).*|.*\.(md|names|pdf)", re.IGNORECASE)


def printable(name: str) -> str:
    """A file name as valid text: bytes that are not UTF-8 are shown as escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def list_files(root: Path) -> tuple[list[str], list[str]]:
    """Sorted paths under `root`, and apart from them the hidden files and other clutter of file managers."""
    if not root.is_dir():
        raise UserError(f"{root}: is not a folder. Check `path`; it is relative to the config file.")
    files, clutter, visited = [], [], set()

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror}).")

    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # a link back up
            subfolders.clear()
            continue
        visited.add(real)
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        clutter += [prefix + name for name in [*subfolders, *names] if _is_clutter(name)]
        subfolders[:] = sorted(name for name in subfolders if not _is_clutter(name))
        files += [prefix + name for name in names if not _is_clutter(name)]
        if len(files) > MAX_FILES:
            raise UserError(f"{root}: holds more than the limit of {MAX_FILES:,} files. Check `path`.")
    return sorted(files), sorted(clutter)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def note_skipped(root: Path, skipped: list[str], why: str) -> None:
    if skipped:
        names = some(map(printable, sorted(skipped)), 3)
        warnings.warn(f"{printable(root.name)}: skipped {len(skipped):,} file(s) {why}: {names}.", stacklevel=2)


def digest_of_files(root: Path, files: list[str]) -> str:
    """Of their names and content."""
    digest = xxhash.xxh3_128()
    for file in files:
        digest.update(os.fsencode(file))
        with suppress(OSError), (root / file).open("rb") as content:  # its reader reports it
            digest.update(hashlib.file_digest(content, xxhash.xxh3_128).digest())
    return digest.hexdigest()
