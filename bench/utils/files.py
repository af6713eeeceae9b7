"""Read text in any encoding, write a file whole or not at all, and spell paths so that they can be shared."""

import codecs
import os
import re
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import chardet
from filelock import FileLock
from platformdirs import user_cache_path

from bench.errors import UserError

MAX_BYTES = 2**30
SAMPLED_BYTES = 2**16  # enough to judge a file that is all ASCII
UNICODE = ("utf-8", "utf-8-sig", "utf-16")
# What spreadsheets and editors save. A table has so few words that, given all, chardet takes € for DOS Hebrew.
USUAL_ENCODINGS = [
    *(*UNICODE, "ascii", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (850, 866, 874, 932, 949, *range(1250, 1259))),
    *("big5hkscs", "euc_jis_2004", "gb18030", "iso2022_jp_2", "iso8859-2", "koi8-r", "koi8-u", "mac-roman"),
]
DRAFT_PATTERN = f".{'[0-9a-f]' * 32}.partial"
CONFIG_FILES = CONFIG_FILE, BEST_FILE = "config.yaml", "best.yaml"  # what `compare` writes into a run's folder


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Read a file of at most `limit` bytes, or raise a UserError that says why it cannot be read."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size <= limit:
                data = file.read() if path.is_file() else file.read(limit + 1)  # a pipe does not tell its size
                if len(data) <= limit:
                    return data
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    raise UserError(f"{path}: is larger than the limit of {limit / 2**20:g} MiB. Use a smaller file.")


def as_utf8(data: bytes, source: object, encoding: str | None = None, earlier: str | None = None) -> tuple[bytes, str]:
    """Recode text as UTF-8 with no byte-order mark, and name the encoding that it had.

    A few rows are too little to guess from, so after an `earlier` file the choice is its encoding or Unicode.
    """
    earlier = earlier if earlier and not earlier.startswith("utf") and earlier != "ascii" else None
    choices = [earlier, *UNICODE] if earlier else USUAL_ENCODINGS
    is_ascii = data.isascii()
    detect = partial(chardet.detect, prefer_superset=True, no_match_encoding=earlier or "cp1252")
    max_bytes = SAMPLED_BYTES if is_ascii else len(data)
    used = encoding or detect(data, max_bytes=max_bytes, include_encodings=choices)["encoding"]
    if not used:
        raise UserError(f"{source}: is not a text file. Save it as UTF-8 text, or set `encoding`.")
    try:
        name = codecs.lookup(used).name
        # chardet has checked all but a last character. Decoding a large file would take as long as parsing it.
        is_utf8 = (is_ascii and name == "cp1252") or (not encoding and name == "utf-8" and data[-1:].isascii())
        recoded = data if is_utf8 else data.decode(used).encode()
    except (ValueError, LookupError) as error:
        raise UserError(f"{source}: cannot be read as {used} ({error}). Set `encoding`.") from None
    if not encoding and not is_ascii and not name.startswith("utf"):
        advice = "If that is wrong, save it as UTF-8 or set `encoding`."
        warnings.warn(f"{source}: read as {used}, not UTF-8. {advice}", stacklevel=2)
    return recoded.removeprefix(codecs.BOM_UTF8), name


def decode(data: bytes, source: object, encoding: str | None = None, earlier: str | None = None) -> str:
    """Decode bytes as text with `\\n` line ends. `source` names them in messages."""
    return as_utf8(data, source, encoding, earlier)[0].decode().replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_BYTES) -> str:
    """Read a text file, and detect its encoding unless that is given."""
    return decode(read_bytes(path, limit), path.name, encoding)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` if the block ends well, and is removed if not.

    A draft is locked while it is written, so one that a killed process left here is known, and removed too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob(DRAFT_PATTERN):
        with suppress(OSError), _locked(abandoned):
            pass
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    with _locked(draft):
        draft.touch()
        yield draft
        draft.replace(path)


@contextmanager
def _locked(draft: Path) -> Iterator[None]:
    """Lock a draft, and remove it at the end. A TimeoutError says that its writer is alive."""
    lock = FileLock(draft.with_suffix(".lock"))
    lock.acquire(blocking=False)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            draft.with_suffix(".lock").unlink()


def data_home() -> Path:
    """Return the folder where named data sets are kept."""
    return _folder_from_environment("BENCH_DATA", "data")


def cache_home() -> Path:
    """Return the folder where derived files are kept."""
    return _folder_from_environment("BENCH_CACHE", "derived")


def _folder_from_environment(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or user_cache_path("nbknn-bench") / default).expanduser()


def hide_home(text: str) -> str:
    """Write the user's home folder as `~`, for a file that may be shared."""
    home = Path.home()
    return text if home == home.parent else re.sub(rf"(?<![\w/\\.]){re.escape(str(home))}(?![\w.-])", "~", text)


def portable(path: Path, start: Path | None = None) -> str:
    """Spell a path so that it holds when the folder `start`, or else the working one, is moved with it."""
    path, start = path.expanduser(), start or Path.cwd()
    is_above_home = start in Path.home().parents
    if path.is_absolute() and path.is_relative_to(start) and not is_above_home:
        path = path.relative_to(start)
    return f"./{path.as_posix()}" if str(path).startswith("~") else hide_home(str(path)).replace(os.sep, "/")


def folders_to_record(folders: Iterable[str], run: Path) -> list[str]:
    """Spell a config's folders for the manifest: each relative to the `run` folder, and then by its own path."""
    run = Path(os.path.abspath(run))
    recorded = []
    for folder in map(Path, map(os.path.abspath, folders)):
        common = next((parent for parent in [run, *run.parents] if folder.is_relative_to(parent)), None)
        if common and common not in Path.home().parents:
            recorded.append(Path(os.path.relpath(folder, run)).as_posix())
        recorded.append(hide_home(str(folder)))
    return recorded


def recorded_folders(folders: Iterable[str], run: Path | None) -> list[str]:
    """Resolve a manifest's folders, and keep those that exist now."""
    paths = (os.path.abspath(os.path.join(run or "", os.path.expanduser(folder))) for folder in folders)
    return list(filter(os.path.isdir, paths))
