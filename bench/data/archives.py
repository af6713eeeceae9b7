"""Zip, tar and gzip files, unpacked within limits and never outside their folder."""

import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import xxhash

from bench.data.class_folders import list_files
from bench.errors import UserError
from bench.locations import cache_home

TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ARCHIVE_SUFFIXES = (".zip", *TAR_SUFFIXES, ".gz")
MAX_UNPACKED_BYTES = 2**32
MAX_MEMBERS = 200_000
CHUNK_BYTES = 2**20
ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|index$).*|.*\.(md|names|pdf)", re.IGNORECASE)
DAMAGE = (OSError, ValueError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def content_of(path: Path) -> Path:
    """Of an archive: its only data file, or else its folder, in the cache. Any other path is its own content."""
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES) or not path.is_file():
        return path
    try:
        folder = _unpacked(path)
    except DAMAGE as error:
        raise UserError(f"{path}: cannot be unpacked ({error}).") from None
    files = data_files(folder)
    return folder / files[0] if len(files) == 1 else folder


def data_files(folder: Path) -> list[str]:
    return [file for file in list_files(folder)[0] if not ABOUT_THE_DATA.fullmatch(PurePosixPath(file).name)]


def _unpacked(path: Path) -> Path:
    digest = xxhash.xxh3_128(path.name.encode(errors="replace"))
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    home = cache_home() / "archives" / digest.hexdigest()
    if not home.is_dir():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            (folder := Path(scratch, "whole", path.name)).mkdir(parents=True)
            if not unpack(path, folder):
                _gunzip(path, folder / path.stem)
            with suppress(OSError):  # another run was quicker
                folder.parent.rename(home)
    return home / path.name  # so that messages name the archive


def unpack(file: Path, folder: Path) -> bool:
    """Whether it was a zip or tar file."""
    if is_zip := file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as zipped:
            _check_members([(member.filename, member.file_size) for member in zipped.infolist()])
            zipped.extractall(folder)
    if is_tar := file.name.lower().endswith(TAR_SUFFIXES):
        with tarfile.open(file) as tarred:
            _check_members((member.name, member.size) for member in tarred)
            tarred.extractall(folder, filter="data")
    return is_zip or is_tar


def _gunzip(file: Path, target: Path) -> None:
    with gzip.open(file) as packed, target.open("wb") as plain:
        while chunk := packed.read(CHUNK_BYTES):
            _check_members([(target.name, plain.tell() + len(chunk))])
            plain.write(chunk)


def _check_members(members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members):
        path, total = PurePosixPath(name.replace("\\", "/")), total + size
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"the archive's member {name!r} would lie outside its folder")
        if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
            limits = f"{MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS:,} files"
            raise ValueError(f"the archive unpacks past the limit of {limits}")
