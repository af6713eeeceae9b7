"""Bytes to text, for every file that a person may have typed or saved."""

import codecs
import warnings
from pathlib import Path
from typing import Any

import chardet

from bench.errors import UserError

MAX_BYTES = 2**30
UNICODE = ("utf-8", "utf-8-sig", "utf-16")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The file's content, or a refusal that says why it cannot be had."""
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limit
            data = b"" if too_large else file.read() if path.is_file() else file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if too_large or len(data) > limit:
        raise UserError(f"{path}: is larger than the limit of {limit / 2**20:g} MiB. Use a smaller file.")
    return data


def decode(data: bytes, source: object, encoding: str | None = None, earlier: str | None = None) -> tuple[str, str]:
    """Text with `\\n` line ends and no byte-order mark, and its encoding.

    A few rows are too little to guess from, so after an `earlier` file the choice is its encoding or Unicode.
    """
    choices = [earlier, *UNICODE] if earlier and not earlier.startswith("utf") and earlier != "ascii" else None
    options: dict[str, Any] = {"max_bytes": max(len(data), 1), "prefer_superset": True, "include_encodings": choices}
    used = (
        encoding or chardet.detect(data, **options, no_match_encoding=choices[0] if choices else "cp1252")["encoding"]
    )
    if used is None:
        raise UserError(f"{source}: is not a text file. Save it as UTF-8 text, or set `encoding`.")
    try:
        text = data.decode(used)
    except (ValueError, LookupError) as error:
        raise UserError(f"{source}: cannot be read as {used} ({error}). Set `encoding`.") from None
    if not encoding and not data.isascii() and not codecs.lookup(used).name.startswith("utf"):
        advice = "If that is wrong, save it as UTF-8 or set the data set's `encoding`."
        warnings.warn(f"{source}: read as {used}, not UTF-8. {advice}", stacklevel=2)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), codecs.lookup(used).name


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), path.name, encoding)[0]
