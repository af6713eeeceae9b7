"""Keep a run's folder consistent: one writer at a time, whole sets of files, and no user's file overwritten.

New files are written to `.bench/staged`. Renaming that to `.bench/ready` commits them all at once; they are
then moved into place. Readers look in `ready` first, so a crash at any point leaves one whole set.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import xxhash
from filelock import FileLock, Timeout
from pydantic import ValidationError

from bench.errors import UserError, some
from bench.results.manifest import Manifest
from bench.results.migrations import Format, newest_version, with_defaults
from bench.utils.files import CONFIG_FILES, replacing

MANIFEST = "manifest.json"
PRIVATE = ".bench"
PROGRAM = "nbknn-bench"


def read_manifest(folder: Path) -> Manifest:
    """Read and check a run's manifest, of any format."""
    path = locate(folder, MANIFEST)
    try:
        content = json.loads(path.read_bytes())
    except OSError:
        raise UserError(f"{folder}: holds no finished run. Give the folder that `run` wrote to.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: is damaged ({error}). Run the config again into an empty folder.") from None
    if not _is_ours(check_version(content, path, "a run's manifest", "results")):
        raise UserError(f"{path}: is not a run's manifest of nbknn-bench, or is damaged.")
    checksum = _manifest_checksum(content)
    has_both_or_neither = ("checksums" in content) == ("checksum" in content)  # format 1 has neither
    if not has_both_or_neither or content.get("checksum", checksum) != checksum:
        raise UserError(f"{path}: is damaged, as it has changed since the run. Run the config again.")
    try:
        return Manifest.model_validate(with_defaults(content, "results"))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        fault = f"at {key}" if key else "its parts disagree"
        raise UserError(f"{path}: is damaged ({fault}). Run the config again.") from None


def locate(folder: Path, name: str) -> Path:
    """Find the committed version of a file, which after a crash may still be in `ready`."""
    ready = folder / PRIVATE / "ready" / name
    return ready if ready.exists() else folder / name


def check_version(content: object, path: Path, what: str, format: Format) -> dict[str, Any]:
    """Refuse a file's JSON unless this release reads its `format_version`. `what` names the file in the message."""
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise UserError(f"{path}: is not {what} of nbknn-bench.")
    version, newest = content["format_version"], newest_version(format)
    if version > newest:
        raise UserError(f"{path}: has format {version}, but this release reads up to {newest}. Upgrade nbknn-bench.")
    return content


def _is_ours(content: dict[str, object]) -> bool:
    """Tell our manifest from another program's, which may even have a `format_version` and `files`."""
    versions = content.get("versions")
    return isinstance(versions, dict) and PROGRAM in versions and {"format_version", "files"} <= content.keys()


def checksum_of(path: Path) -> str:
    """Hash a file's contents. Line ends do not count, as git may convert them."""
    return xxhash.xxh3_64_hexdigest(path.read_bytes().replace(b"\r", b""))


def _manifest_checksum(content: dict[str, object]) -> str:
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return xxhash.xxh3_64_hexdigest(json.dumps(rest).encode())


def _listed_files(manifest: Path) -> dict[str, str | None]:
    """Give the checksum, if any, of each file that our manifest lists. Paths outside the folder are ignored."""
    try:
        content = json.loads(manifest.read_bytes())
        names = [*content["files"], MANIFEST] if _is_ours(content) else []
        inside = [name for name in names if PurePosixPath(name).parent.as_posix() in (".", "confusion")]
        return {name: content.get("checksums", {}).get(name) for name in inside if "\\" not in name}
    except (OSError, ValueError, TypeError, AttributeError, KeyError, RecursionError):
        return {}


class RunFolder:
    """The folder that a run writes to. To change it, get it from `open_for_writing`, which holds the lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / PRIVATE

    def own_files(self) -> set[str]:
        """List the files that a run wrote here. A config that has been edited since is the user's."""
        listed = _listed_files(self.path / MANIFEST)
        configs = (name for name in CONFIG_FILES if (self.path / name).is_file())
        edited = {name for name in configs if listed.get(name) != checksum_of(self.path / name)}
        return set(listed) - edited | set(filter(self._is_written_ahead, CONFIG_FILES))

    def write_ahead(self, name: str, text: str) -> None:
        """Write a config before the work, so that an interrupted run leaves it. That of finished results stays."""
        if name not in _listed_files(self.path / MANIFEST):
            (self.path / name).unlink(missing_ok=True)  # or a crash here would leave it looking like the user's
            (self.private / name).write_text(text, encoding="utf-8")  # by which it is known as ours
            with replacing(self.path / name) as draft:
                draft.write_text(text, encoding="utf-8")

    def _is_written_ahead(self, name: str) -> bool:
        file, copy = self.path / name, self.private / name
        return file.is_file() and copy.is_file() and checksum_of(file) == checksum_of(copy)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        """Refuse if writing these would overwrite a file that no run here wrote."""
        ours = self.own_files()
        foreign = [name for name in names if os.path.lexists(self.path / name) and name not in ours]
        if (self.path / "confusion").is_file():
            foreign.append("confusion")
        if foreign:
            message = f"already holds {some(foreign)}, which no run wrote as it is, and this one would overwrite"
            raise UserError(f"{self.path}: {message}. Move them, or choose another folder with --out.")

    @contextmanager
    def replacing(self, manifest: Manifest, keep: Iterable[str] = ()) -> Iterator[Path]:
        """Yield a folder to write into. Its files then replace all of this run's but those to `keep`."""
        staged = self.private / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            yield staged
            written = _files_in(staged)
            self.refuse_foreign([*written, MANIFEST])
            files = sorted({*written, *keep} - {MANIFEST})
            before = _listed_files(self.path / MANIFEST)
            before |= {name: checksum_of(self.path / name) for name in filter(self._is_written_ahead, CONFIG_FILES)}
            checksums = {name: checksum_of(staged / name) if name in written else before.get(name) for name in files}
            listing = manifest.model_dump() | {"files": files, "checksums": checksums}
            listing["checksum"] = _manifest_checksum(listing)
            (staged / MANIFEST).write_text(json.dumps(listing, indent=1) + "\n", encoding="utf-8")
            staged.rename(self.private / "ready")
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self.finish_moving()

    def finish_moving(self) -> None:
        """Move the committed files into place, the manifest last, and delete those that it no longer lists."""
        ready = self.private / "ready"
        if (ready / MANIFEST).exists():
            for name in self.own_files().difference(_listed_files(ready / MANIFEST)):
                (self.path / name).unlink(missing_ok=True)
            for name in sorted(_files_in(ready), key=lambda name: name == MANIFEST):
                (self.path / name).parent.mkdir(exist_ok=True)
                (ready / name).replace(self.path / name)
            with suppress(OSError):
                (self.path / "confusion").rmdir()  # only if no heatmap is left
        shutil.rmtree(ready, ignore_errors=True)


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


@contextmanager
def open_for_writing(path: Path) -> Iterator[RunFolder]:
    """Lock the folder, and finish any interrupted move. The system frees the lock however the process ends."""
    folder, lock = RunFolder(path), FileLock(path / PRIVATE / "lock")
    try:
        folder.private.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"{path}: another run is writing here. Wait for it, or use another --out.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be written to ({error.strerror}). Choose another folder.") from None
    try:
        folder.finish_moving()
        yield folder
    finally:
        lock.release()
