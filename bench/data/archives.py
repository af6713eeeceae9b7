"""Download the named data sets and unpack archives, within size limits and never outside their folder."""

import bz2
import gzip
import hashlib
import lzma
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, cast

from rich.progress import DownloadColumn, Progress

from bench.console import stderr
from bench.data.folders import ABOUT_THE_DATA, digest_of_files, list_files
from bench.errors import UserError
from bench.utils.files import MAX_BYTES, cache_home, data_home

TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
DECOMPRESSORS: dict[str, Callable[[Path], BufferedIOBase]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVE_SUFFIXES = (".zip", *TAR_SUFFIXES, *DECOMPRESSORS)
MAX_UNPACKED_BYTES = 2**32
MAX_MEMBERS = 200_000
MAX_DEPTH = 30
CHUNK_BYTES = 2**20
CHECKSUM_FILE = "checksum"
READ_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
DOWNLOAD_CHUNK_BYTES = 2**16
TIMEOUT_SECONDS = 30
RETRIES = 2
_SMS = "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip"
_FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
FASHION_FILES = [f"{part}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1") for part in ("train", "t10k")]


@dataclass(frozen=True)
class Source:
    """Where a named data set is published, and how to verify it."""

    urls: dict[str, str | None]  # each with its checksum, if known
    members: str  # a glob pattern for the files that hold the data
    content: str  # their `content_digest`


SOURCES = {
    "sms": Source(
        {_SMS: "sha256:1587ea43e58e82b14ff1f5425c88e17f8496bfcdb67a583dbff9eefaf9963ce3"},
        "SMSSpamCollection",
        "59cce9ccecf9e333cad462cb31d0ae19a36588cef86f194f112ddb14f30a2343",
    ),
    "17flowers": Source(
        {"https://www.robots.ox.ac.uk/~vgg/data/flowers/17/17flowers.tgz": "md5:b59a65d8d1a99cd66944d474e1289eab"},
        "image_*.jpg",
        "d728bf636d4bf50b596e50284e3b660b7cf44aef6707f6eafded7178a71aea4a",
    ),
    "faces94": Source(
        {"http://cmp.felk.cvut.cz/~spacelib/faces/faces94.zip": None},
        "*.*.jpg",
        "39639bcb94496f6b563f19d9bc305eaa1563457c1eafcb1a691d57000e7e727e",
    ),
    "emotions": Source(
        {"http://web.eecs.umich.edu/~mihalcea/downloads/AffectiveText.Semeval.2007.tar.gz": None},
        "affectivetext_*.[xe]m*",  # the headlines (.xml) and their scores (.emotions.gold)
        "102b0d7dd36b4cfc8f8fbd49c6f599b4758a1d9c2ed59a37fbaa576af85d6761",
    ),
    "fashion_mnist": Source(
        {f"{_FASHION}/{name}": None for name in FASHION_FILES},
        "*-ubyte.gz",
        "a6685acad63fe7c9d9513b4517f2ba2e19070d606fa5eaad4ea99026affd1770",
    ),
}


def content_of(path: Path) -> Path:
    """Unpack an archive into the cache; return its only data file, or else its folder. Other paths pass through."""
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES) or not path.is_file():
        return path
    try:
        folder = _unpacked(path)
    except READ_ERRORS as error:
        raise UserError(f"{path}: cannot be unpacked ({error}).") from None
    files = data_files(folder)
    if len(files) == 1 and _is_archive(folder / files[0]):
        raise UserError(f"{path}: holds another archive, and the limit is one level. Unpack it first.")
    return folder / files[0] if len(files) == 1 else folder


def fetch(name: str, source: Source) -> Path:
    """Return a data set's folder under `BENCH_DATA`. If it is missing, download it, verify it and move it in whole."""
    folder = data_home() / name
    if any(_members(folder, source.members)):
        return folder
    by_hand = f"Download {', '.join(source.urls)} and put it (a zip or tar archive unpacked) in {folder}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=folder.parent) as scratch:
            unpacked = Path(scratch, "unpacked")
            unpacked.mkdir()
            for url, checksum in source.urls.items():
                file = download(url, checksum, Path(scratch))
                if not unpack(file, unpacked):
                    file.replace(unpacked / file.name)
            if content_digest(unpacked, source.members) != source.content:
                raise ValueError("the download's content is not the published data set")
            _move_in(unpacked, folder)
    except READ_ERRORS as error:
        why = "no connection" if "Connection" in type(error).__name__ else str(error).partition("\n")[0]
        raise UserError(f"{name} is missing, and fetching it failed ({why}). {by_hand}, or set BENCH_DATA.") from None
    return folder


def _is_archive(path: Path) -> bool:
    """Check the content as well as the name, as some tools give a file the name of the archive that holds it."""
    with path.open("rb") as file:
        return path.name.lower().endswith(ARCHIVE_SUFFIXES) and b"\0" in file.read(1024)


def data_files(folder: Path) -> list[str]:
    """List the files under a folder, without clutter and documents such as a README."""
    return [file for file in list_files(folder)[0] if not ABOUT_THE_DATA.fullmatch(PurePosixPath(file).name)]


def _unpacked(path: Path) -> Path:
    """Return the archive's folder in the cache, unpacking it if that is missing or has changed."""
    entry = cache_home() / "archives" / digest_of_files(path.parent, [path.name])
    with suppress(OSError, UserError):
        if (entry / CHECKSUM_FILE).read_bytes() == _checksum(entry / path.name):
            return entry / path.name
    entry.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(entry, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        folder = Path(scratch, "whole", path.name)
        folder.mkdir(parents=True)
        if not unpack(path, folder):
            _decompress(path, folder / path.stem)
        (folder.parent / CHECKSUM_FILE).write_bytes(_checksum(folder))
        with suppress(OSError):  # another run was quicker
            folder.parent.rename(entry)
    return entry / path.name  # so that messages name the archive


def _checksum(folder: Path) -> bytes:
    return digest_of_files(folder, list_files(folder)[0]).encode()


def unpack(file: Path, folder: Path) -> bool:
    """Unpack a zip or tar file into `folder`. Return False, and do nothing, for any other file."""
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as zipped:
            _check_members([(member.filename, member.file_size) for member in zipped.infolist()])
            zipped.extractall(folder)
    elif file.name.lower().endswith(TAR_SUFFIXES):
        with tarfile.open(file) as tarred:
            _check_members((member.name, member.size) for member in tarred)
            _untar(tarred, folder)
    else:
        return False
    return True


def _untar(tarred: tarfile.TarFile, folder: Path) -> None:
    """Write only the files' content, and a copy for each link. `extractall` is unsafe before Python 3.11.4."""
    files = {posixpath.normpath(member.name): member for member in tarred if member.isfile()}
    links = {member.name: _target_of(member) for member in tarred if member.issym() or member.islnk()}
    if dangling := [name for name, target in links.items() if target not in files]:
        raise ValueError(f"the archive's link {dangling[0]!r} does not name a file inside it")
    _check_members((name, files[links.get(name, name)].size) for name in [*files, *links])
    for name in {member.name if member.isdir() else posixpath.dirname(member.name) for member in tarred}:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, member in files.items():
        with cast(IO[bytes], tarred.extractfile(member)) as content, (folder / name).open("wb") as file:
            shutil.copyfileobj(content, file)
    for name, target in links.items():
        if posixpath.normpath(name) != target:  # as when tar was given a file twice
            shutil.copyfile(folder / target, folder / name)


def _target_of(link: tarfile.TarInfo) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link.name) if link.issym() else "", link.linkname))


def _decompress(file: Path, target: Path) -> None:
    with DECOMPRESSORS[file.suffix.lower()](file) as packed, target.open("wb") as plain:
        while chunk := packed.read(CHUNK_BYTES):
            if plain.tell() + len(chunk) > MAX_BYTES:
                raise ValueError(f"it unpacks past the limit of {MAX_BYTES // 2**30} GiB for one file")
            plain.write(chunk)


def _check_members(members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members):
        path = PurePosixPath(name.replace("\\", "/"))
        total += size
        if path.is_absolute() or Path(name).drive or ".." in path.parts:
            raise ValueError(f"the archive's member {name!r} would lie outside its folder")
        if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS or len(path.parts) > MAX_DEPTH:
            limits = f"{MAX_UNPACKED_BYTES // 2**30} GiB, {MAX_MEMBERS:,} files or {MAX_DEPTH} levels of folders"
            raise ValueError(f"the archive unpacks past the limit of {limits}")


def _members(folder: Path, pattern: str) -> Iterator[Path]:
    return (path for path in folder.rglob(pattern) if not path.name.startswith("."))


def _move_in(source: Path, target: Path) -> None:
    """Move files in, and keep what is there already: a file manager's clutter, or the work of a quicker run."""
    if not target.exists():
        source.replace(target)
    elif source.is_dir():
        for inner in source.iterdir():
            _move_in(inner, target / inner.name)


def content_digest(folder: Path, members: str) -> str:
    """Hash the files' names and contents, regardless of their folders, gzip settings and line ends."""
    entries = []
    for path in _members(folder, members):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        data = data if path.suffix in (".gz", ".jpg") else data.replace(b"\r", b"")
        entries.append(f"{path.name} {hashlib.sha256(data).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(entries)).encode()).hexdigest()


class _ProgressBar:
    """The part of tqdm's interface that pooch calls."""

    total = 0

    def __init__(self, progress: Progress, name: str) -> None:
        self.progress = progress
        self.task = progress.add_task(name)

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.refresh()


def download(url: str, checksum: str | None, folder: Path) -> Path:
    """Download a file into `folder` and return its path. A file that is there and has the checksum is reused."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    name = url.rpartition("/")[2]

    def attempt(*arguments: object) -> None:
        with Progress(*Progress.get_default_columns(), DownloadColumn(), console=stderr) as progress:
            bar = _ProgressBar(progress, name)
            pooch.HTTPDownloader(progressbar=bar, chunk_size=DOWNLOAD_CHUNK_BYTES, timeout=TIMEOUT_SECONDS)(*arguments)

    files = pooch.Pooch(folder, "", {name: checksum}, {name: url}, retry_if_failed=RETRIES)
    return Path(files.fetch(name, downloader=attempt))
