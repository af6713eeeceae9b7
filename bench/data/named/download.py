"""Where the named data sets are published, and how one is fetched, verified and moved into place whole."""

import gzip
import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import DownloadColumn, Progress

from bench.console import stderr
from bench.data.archives import DAMAGE, unpack
from bench.errors import UserError
from bench.locations import data_home

CHUNK_BYTES = 2**16
TIMEOUT_SECONDS = 30
RETRIES = 2
_FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
FASHION_FILES = [f"{part}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1") for part in ("train", "t10k")]


@dataclass(frozen=True)
class Source:
    """`urls` maps each address to its checksum, if known. `content` is the `content_digest` of `members`."""

    urls: dict[str, str | None]
    members: str
    content: str


SOURCES = {
    "sms": Source(
        {
            "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip": (
                "sha256:1587ea43e58e82b14ff1f5425c88e17f8496bfcdb67a583dbff9eefaf9963ce3"
            )
        },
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


def fetch(name: str, source: Source) -> Path:
    """The data set's folder under `BENCH_DATA`, downloaded first if it is not there."""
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
                if not unpack(file := download(url, checksum, Path(scratch)), unpacked):
                    file.replace(unpacked / file.name)
            if content_digest(unpacked, source.members) != source.content:
                raise ValueError("the download's content is not the published data set")
            _move_in(unpacked, folder)
    except DAMAGE as error:
        why = "no connection" if "Connection" in type(error).__name__ else str(error).partition("\n")[0]
        raise UserError(f"{name} is missing, and fetching it failed ({why}). {by_hand}, or set BENCH_DATA.") from None
    return folder


def _members(folder: Path, pattern: str) -> Iterator[Path]:
    return (path for path in folder.rglob(pattern) if not path.name.startswith("."))


def _move_in(new: Path, place: Path) -> None:
    """What is there already stays: a file manager's clutter, or the work of a run that was quicker."""
    if not place.exists():
        new.replace(place)
    elif new.is_dir():
        for inner in new.iterdir():
            _move_in(inner, place / inner.name)


def content_digest(folder: Path, members: str) -> str:
    """A checksum of the files' names and contents that folders, gzip settings and line ends do not change."""
    entries = []
    for path in _members(folder, members):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        data = data if path.suffix in (".gz", ".jpg") else data.replace(b"\r", b"")
        entries.append(f"{path.name} {hashlib.sha256(data).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(entries)).encode()).hexdigest()


class _Bar:
    """The part of tqdm's interface that pooch calls."""

    total = 0

    def __init__(self, progress: Progress, name: str) -> None:
        self.progress, self.task = progress, progress.add_task(name)

    def update(self, size: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.refresh()


def download(url: str, checksum: str | None, folder: Path) -> Path:
    """The file in `folder`, fetched unless it is there and has the checksum."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    name = url.rpartition("/")[2]

    def attempt(*arguments: Any) -> None:
        with Progress(*Progress.get_default_columns(), DownloadColumn(), console=stderr) as progress:
            bar = _Bar(progress, name)
            pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)(*arguments)

    files = pooch.Pooch(folder, "", {name: checksum}, {name: url}, retry_if_failed=RETRIES)
    return Path(files.fetch(name, downloader=attempt))
