"""List the files under a folder, and read from each path its class and whether it is for training or testing."""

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
# Without a test folder, the first of eval, val and dev that exists is the test part.
PARTS = {"train": "train(?:ing)?", "test": "test(?:ing|s)?", "eval": "eval(?:uation)?|hold.?out|held.?out"}
PARTS |= {"val": "val(?:id|idate|idation)?", "dev": "dev", "other": "pred(?:ict|iction)?s?|unlabell?ed|unsup"}
PART_NAMES = {
    part: re.compile(rf"(?<![a-z])(?:{words})(?:set|data|images|imgs|dir)?(?![a-z])") for part, words in PARTS.items()
}
USUAL_PATTERNS = (r"^(.*?[^\d\W_])[\W_]*\d+\)?(?:\.\w+)?$", r"^([^._ -]+)")  # before a last number; the first word
MIN_FRACTION_BESIDE_FOLDERS = 0.25  # of a usual class's files; fewer are covers or notes

Folder = tuple[str, ...]  # the names along its path


@dataclass(frozen=True)
class LabelledFiles:
    """Files with their labels, before any is read. Each list and array has an entry for each file."""

    files: list[str]
    labels: list[str]
    is_test: np.ndarray | None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def only(self, files: list[str]) -> "LabelledFiles":
        """Keep just these files, which must be in their present order."""
        kept = set(files)
        rows = [row for row, file in enumerate(self.files) if file in kept]
        arrays = (None if array is None else array[rows] for array in (self.is_test, self.groups, self.times))
        return LabelledFiles(files, [self.labels[row] for row in rows], *arrays)


def label_files(root: Path, pattern: str | None, is_sample: Callable[[str], bool] = lambda _: True) -> LabelledFiles:
    """Label each file under `root` by its folder, or by what `pattern` finds in its name."""
    all_files, clutter = list_files(root)
    files, others = [], []
    for file in all_files:
        if is_sample(file):
            files.append(file)
        elif "/" in file:
            others.append(file)
        else:
            clutter.append(file)
    note_skipped(root, others, "that are not images")
    if not files:
        raise UserError(f"{root}: has no class folders with samples in them. Make one folder for each class.")
    folders = _below_wrappers({file: tuple(printable(file).split("/")[:-1]) for file in files})
    strays = [file for file in files if file not in folders]
    folders = _parts_first(folders)
    parts = _parts(root, folders, labels_in_names=pattern is not None)
    test_files = {file for file, folder in folders.items() if parts and parts.get(folder[0])}
    if parts:
        folders = {file: _below_part(folder) for file, folder in folders.items() if folder[0] in parts}
    if pattern is not None or not any(folders.values()):
        labels = _labels_from_names(root, list(folders), pattern)
    else:
        labels = _labels_from_folders(folders)
    unlabelled = [file for file in folders if file not in labels]
    why = "that are hidden or in no class folder" if pattern is None else "that are hidden or do not match `label`"
    note_skipped(root, [*clutter, *strays, *unlabelled], why)
    kept = [file for file in files if file in labels]
    is_test = np.array([file in test_files for file in kept])
    return LabelledFiles(kept, [labels[file] for file in kept], is_test if is_test.any() else None)


def printable(name: str) -> str:
    """Turn a file name into valid text: bytes that are not UTF-8 are shown as escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def list_files(root: Path) -> tuple[list[str], list[str]]:
    """List the sorted paths under `root`: the files, and apart from them hidden files and file managers' clutter."""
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
    """Warn of any skipped files. `why` follows the word "files"."""
    if skipped:
        names = some(map(printable, sorted(skipped)), 3)
        warnings.warn(f"{printable(root.name)}: skipped {len(skipped):,} file(s) {why}: {names}.", stacklevel=2)


def digest_of_files(root: Path, files: list[str]) -> str:
    """Hash the files' names and content."""
    digest = xxhash.xxh3_128()
    for file in files:
        digest.update(os.fsencode(file))
        with suppress(OSError), (root / file).open("rb") as content:  # its reader reports it
            digest.update(hashlib.file_digest(content, xxhash.xxh3_128).digest())
    return digest.hexdigest()


def _below_wrappers(folders: dict[str, Folder]) -> dict[str, Folder]:
    """Strip the folders that only wrap the whole set, as unpacking leaves them. Drop a README or such beside them."""
    while True:
        inside = {file: folder for file, folder in folders.items() if folder}
        tops = {folder[0] for folder in inside.values()}
        if len(tops) > 1:
            return inside
        loose = [file for file in folders if file not in inside and not _is_document(file)]
        if not inside or len(loose) > len(inside):
            return dict.fromkeys(loose, ())
        folders = {file: folder[1:] for file, folder in inside.items()}


def _below_part(folder: Folder) -> Folder:
    """Drop the top folder, twice if it is repeated: an archive often unpacks to train/train/."""
    return folder[2:] if folder[1:2] == folder[:1] else folder[1:]


def _is_document(file: str) -> bool:
    return bool(ABOUT_THE_DATA.fullmatch(PurePosixPath(file).name))


def _part_of(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((part for part, pattern in PART_NAMES.items() if pattern.search(name)), "")


def _parts_first(folders: dict[str, Folder]) -> dict[str, Folder]:
    """Rewrite `cat/train/` and `cat/test/` as `train/cat/` and `test/cat/`."""
    all_folders = set(folders.values())
    inner = {_part_of(folder[1]) if len(folder) > 1 else "" for folder in all_folders}
    if "" in inner or len(inner) < 2 or all(_part_of(folder[0]) for folder in all_folders):
        return folders
    return {file: (part, top, *rest) for file, (top, part, *rest) in folders.items()}


def _parts(root: Path, folders: dict[str, Folder], labels_in_names: bool) -> dict[str, bool]:
    """Find the top folders to use, and whether each is for testing. Empty if they are classes, such as `train`."""
    nested: dict[str, bool] = defaultdict(bool)
    for folder in filter(None, set(folders.values())):
        nested[folder[0]] |= bool(_below_part(folder))
    parts = {top: _part_of(top) for top in sorted(nested)}
    trains_nested = any(nested[top] for top, part in parts.items() if part == "train")
    if len(set(parts.values()) - {""}) < 2 or not (all(parts.values()) or trains_nested):
        return {}
    if trains_nested and not labels_in_names:
        parts = {top: part for top, part in parts.items() if nested[top]}
    elif "train" in parts.values():  # the classes are in the names, which a test folder's files may lack
        named = {folder[0] for file, folder in folders.items() if folder and not PurePosixPath(file).stem.isdigit()}
        parts = {top: part for top, part in parts.items() if part == "train" or top in named}
    test_part = next((part for part in ("test", "eval", "val", "dev") if part in parts.values()), None)
    used = {top: part == test_part for top, part in parts.items() if part in ("train", "val", test_part)}
    if left_out := [top for top in nested if top not in used]:
        consequence = "" if test_part else f" So the splits are drawn from {some(used)}, as with that folder as `path`."
        why = "which has no classes or is not for training or testing"
        message = f"left out the folder {some(sorted(left_out))}, {why}"
        warnings.warn(f"{printable(root.name)}: {message}.{consequence}", stacklevel=2)
    return used


def _labels_from_folders(folders: dict[str, Folder]) -> dict[str, str]:
    """Label files by their folders. One with samples beside its subfolders is a single class, subfolders included."""
    sizes = Counter(folder for file, folder in folders.items() if folder and not _is_document(file))
    all_folders = set(folders.values())
    parents = {folder[:depth] for folder in all_folders for depth in range(len(folder))}
    median_size = median(sizes[folder] for folder in all_folders - parents)
    merged = {folder for folder in parents if sizes[folder] >= max(2, MIN_FRACTION_BESIDE_FOLDERS * median_size)}
    if merged:
        names = some(sorted("/".join(folder) for folder in merged))
        message = "has files beside its subfolders, and all of them count as that one class"
        warnings.warn(f"{names}: {message}.", stacklevel=2)
    class_folders = {
        folder: next((folder[:depth] for depth in range(len(folder) + 1) if folder[:depth] in merged), folder)
        for folder in all_folders
    }
    by_name = defaultdict(set)
    for path in {path for path in class_folders.values() if path in merged or path not in parents}:
        by_name[path[-1]].add(path)
    if namesakes := sorted("/".join(path) for paths in by_name.values() if len(paths) > 1 for path in paths):
        warnings.warn(
            f"folders of one name in different places are different classes: {some(namesakes)}.", stacklevel=2
        )
    labels = {path: "/".join(path) if len(paths) > 1 else name for name, paths in by_name.items() for path in paths}
    return {file: labels[class_folders[folder]] for file, folder in folders.items() if class_folders[folder] in labels}


def _labels_from_names(root: Path, files: list[str], pattern: str | None) -> dict[str, str]:
    if pattern is not None:
        if not (labels := _matches(files, pattern)):
            raise UserError(f"{root}: `label` is a pattern here, and {pattern!r} is in no file's name.")
        return labels
    for usual in USUAL_PATTERNS:
        labels = _matches(files, usual)
        sizes = Counter(labels.values())
        are_classes = len(sizes) > 1 and min(sizes.values()) > 1 and not all(map(_part_of, sizes))
        if are_classes and len(labels) >= 0.9 * len(files):
            message = f"has no class folders, so the classes are the starts of the files' names: {some(sizes)}"
            advice = "If that is wrong, set `label` to a pattern"
            warnings.warn(f"{printable(root.name)}: {message}. {advice}.", stacklevel=2)
            return labels
    raise UserError(
        f"{root}: has no class folders, or only one. Make one folder for each class; or set `label` to a pattern that "
        r"finds the class in a file's name, such as '^(subject\d+)'; or, for images, give a table of files and labels."
    )


def _matches(files: list[str], pattern: str) -> dict[str, str]:
    """Label each file whose name matches by the pattern's first group, or else by the whole match."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"`label` is a pattern here, but {pattern!r} is not a valid one ({error}).") from None
    matches = {file: compiled.search(printable(PurePosixPath(file).name)) for file in files}
    return {file: label for file, match in matches.items() if match and (label := match[min(1, compiled.groups)])}
