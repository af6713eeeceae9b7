"""The files under a folder, without the clutter that file managers leave."""

import hashlib
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from statistics import median

import numpy as np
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


# JOINED: What a file's path says: its class, and whether it is for training or testing.

Folder = tuple[str, ...]

# Without a test folder, the first of the later kinds that exists is the test part.
PARTS = {"train": "train(?:ing)?", "test": "test(?:ing|s)?", "eval": "eval(?:uation)?|hold.?out|held.?out"}
PARTS |= {"val": "val(?:id|idate|idation)?", "dev": "dev", "other": "pred(?:ict|iction)?s?|unlabell?ed|unsup"}
PART_NAMES = {
    part: re.compile(rf"(?<![a-z])(?:{words})(?:set|data|images|imgs|dir)?(?![a-z])") for part, words in PARTS.items()
}
USUAL_PATTERNS = (r"^(.*?[^\d\W_])[\W_]*\d+\)?(?:\.\w+)?$", r"^([^._ -]+)")  # before a last number; the first word
MIN_SHARE_BESIDE_FOLDERS = 0.25  # of a usual class's files; fewer are covers or notes


@dataclass(frozen=True)
class Labelled:
    files: list[str]
    labels: list[str]
    is_test: np.ndarray | None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def only(self, files: list[str]) -> "Labelled":
        kept = set(files)
        rows = [row for row, file in enumerate(self.files) if file in kept]
        rest = (None if each is None else each[rows] for each in (self.is_test, self.groups, self.times))
        return Labelled(files, [self.labels[row] for row in rows], *rest)


def label_files(root: Path, pattern: str | None, is_sample: Callable[[str], bool] = lambda _: True) -> Labelled:
    """A file's class is its folder, or what `pattern` finds in its name."""
    every, clutter = list_files(root)
    files: list[str] = []
    others: list[str] = []
    for file in every:
        (files if is_sample(file) else others if "/" in file else clutter).append(file)
    note_skipped(root, others, "that are not images")
    if not files:
        raise UserError(f"{root}: has no class folders with samples in them. Make one folder for each class.")
    folders = _below_wrappers({file: tuple(printable(file).split("/")[:-1]) for file in files})
    strays = [file for file in files if file not in folders]
    folders = _parts_first(folders)
    parts = _parts(root, folders, flat_will_do=pattern is not None)
    tested = {file for file, folder in folders.items() if parts and parts.get(folder[0])}
    if parts:
        # An archive often unpacks to train/train/.
        folders = {
            file: folder[1 + (folder[1:2] == folder[:1]) :] for file, folder in folders.items() if folder[0] in parts
        }
    if pattern is not None or not any(folders.values()):
        labels = _by_name(root, list(folders), pattern)
    else:
        labels = _by_folder(folders)
    note_skipped(
        root,
        [*clutter, *strays, *(file for file in folders if file not in labels)],
        "that are hidden or in no class folder" if pattern is None else "that are hidden or do not match `label`",
    )
    kept = [file for file in files if file in labels]
    is_test = np.array([file in tested for file in kept])
    return Labelled(kept, [labels[file] for file in kept], is_test if is_test.any() else None)


def _below_wrappers(folders: dict[str, Folder]) -> dict[str, Folder]:
    """Folders that only wrap the whole set, as unpacking an archive leaves them, say nothing. Nor does a README."""
    while True:
        inside = {file: folder for file, folder in folders.items() if folder}
        tops = {folder[0] for folder in inside.values()}
        if len(tops) > 1:
            return inside
        loose = [file for file in folders if file not in inside and not _is_about(file)]
        if not inside or len(loose) > len(inside):
            return dict.fromkeys(loose, ())
        folders = {file: folder[1:] for file, folder in inside.items()}


def _is_about(file: str) -> bool:
    return bool(ABOUT_THE_DATA.fullmatch(PurePosixPath(file).name))


def _part_of(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((part for part, pattern in PART_NAMES.items() if pattern.search(name)), "")


def _parts_first(folders: dict[str, Folder]) -> dict[str, Folder]:
    """`cat/train/` and `cat/test/` say what `train/cat/` and `test/cat/` do."""
    every = set(folders.values())
    inner = {_part_of(folder[1]) if len(folder) > 1 else "" for folder in every}
    if "" in inner or len(inner) < 2 or all(_part_of(folder[0]) for folder in every):
        return folders
    return {file: (part, top, *rest) for file, (top, part, *rest) in folders.items()}


def _parts(root: Path, folders: dict[str, Folder], flat_will_do: bool) -> dict[str, bool]:
    """The top folders to use, and whether each is for testing. Empty if they are classes, such as `train`."""
    nested: dict[str, bool] = defaultdict(bool)
    for folder in filter(None, set(folders.values())):
        nested[folder[0]] |= len(folder) > 1 + (folder[1:2] == folder[:1])
    kinds = {top: _part_of(top) for top in sorted(nested)}
    trains_nested = any(nested[top] for top, kind in kinds.items() if kind == "train")
    if len(set(kinds.values()) - {""}) < 2 or not (all(kinds.values()) or trains_nested):
        return {}
    if trains_nested and not flat_will_do:
        kinds = {top: kind for top, kind in kinds.items() if nested[top]}
    elif "train" in kinds.values():  # the classes are in the names, which a test folder's files may lack
        names = {top: [file for file, folder in folders.items() if folder[:1] == (top,)] for top in kinds}
        kinds = {
            top: kind
            for top, kind in kinds.items()
            if kind == "train" or not all(PurePosixPath(file).stem.isdigit() for file in names[top])
        }
    tested = next((kind for kind in ("test", "eval", "val", "dev") if kind in kinds.values()), None)
    used = {top: kind == tested for top, kind in kinds.items() if kind in ("train", "val", tested)}
    if left_out := [top for top in nested if top not in used]:
        fate = "" if tested else f" So the splits are drawn from {some(used)}, as with that folder as `path`."
        message = (
            f"left out the folder {some(sorted(left_out))}, which has no classes or is not for training or testing"
        )
        warnings.warn(f"{printable(root.name)}: {message}.{fate}", stacklevel=2)
    return used


def _by_folder(folders: dict[str, Folder]) -> dict[str, str]:
    """A folder with samples of its own is one class, with any folders within it."""
    sizes = Counter(folder for file, folder in folders.items() if folder and not _is_about(file))
    every = set(folders.values())
    above = {folder[:depth] for folder in every for depth in range(len(folder))}
    usual = median(sizes[folder] for folder in every - above)
    whole = {folder for folder in above if sizes[folder] >= max(2, MIN_SHARE_BESIDE_FOLDERS * usual)}
    if whole:
        names = some(sorted("/".join(folder) for folder in whole))
        warnings.warn(
            f"{names}: has files beside its subfolders, and all of them count as that one class.", stacklevel=2
        )
    homes = {
        folder: next((folder[:depth] for depth in range(len(folder) + 1) if folder[:depth] in whole), folder)
        for folder in every
    }
    places = defaultdict(set)
    for home in {home for home in homes.values() if home in whole or home not in above}:
        places[home[-1]].add(home)
    if twins := sorted("/".join(home) for own in places.values() if len(own) > 1 for home in own):
        warnings.warn(f"folders of one name in different places are different classes: {some(twins)}.", stacklevel=2)
    names_of = {home: "/".join(home) if len(own) > 1 else name for name, own in places.items() for home in own}
    return {file: names_of[homes[folder]] for file, folder in folders.items() if homes[folder] in names_of}


def _by_name(root: Path, files: list[str], pattern: str | None) -> dict[str, str]:
    if pattern is not None:
        if not (labels := _matches(files, pattern)):
            raise UserError(f"{root}: `label` is a pattern here, and {pattern!r} is in no file's name.")
        return labels
    for usual in USUAL_PATTERNS:
        sizes = Counter((labels := _matches(files, usual)).values())
        if (
            len(labels) >= 0.9 * len(files)
            and len(sizes) > 1
            and min(sizes.values()) > 1
            and not all(map(_part_of, sizes))
        ):
            message = f"has no class folders, so the classes are the starts of the files' names: {some(sizes)}"
            warnings.warn(
                f"{printable(root.name)}: {message}. If that is wrong, set `label` to a pattern.", stacklevel=2
            )
            return labels
    raise UserError(
        f"{root}: has no class folders, or only one. Make one folder for each class; or set `label` to a pattern that "
        r"finds the class in a file's name, such as '^(subject\d+)'; or, for images, give a table of files and labels."
    )


def _matches(files: list[str], pattern: str) -> dict[str, str]:
    """The pattern's first group, or all that it matches."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"`label` is a pattern here, but {pattern!r} is not a valid one ({error}).") from None
    found = {file: compiled.search(printable(PurePosixPath(file).name)) for file in files}
    return {file: label for file, match in found.items() if match and (label := match[min(1, compiled.groups)])}
