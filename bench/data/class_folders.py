"""A folder for each class: which files count, and what their paths say."""

import os
import re
import warnings
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from bench.errors import UserError, some

MAX_FILES = 2_000_000
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}
PART = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(test)(?:ing)?|(val)(?:id|idation)?)(?![a-z])")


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


def files_in_classes(root: Path) -> tuple[list[str], list[str]]:
    """Like `list_files`, but a file that lies beside class folders, such as a README, is clutter too."""
    files, clutter = list_files(root)
    folders = {file.rpartition("/")[0] for file in files}
    above = {str(parent) for folder in folders for parent in PurePosixPath(folder).parents} | {""}
    inside = [file for file in files if file.rpartition("/")[0] not in above]
    if not inside:
        raise UserError(f"{root}: has no class folders with files in them. Make one folder for each class.")
    return inside, clutter + [file for file in files if file.rpartition("/")[0] in above]


def note_skipped(root: Path, skipped: list[str], why: str) -> None:
    if skipped:
        names = some(map(printable, sorted(skipped)), 3)
        warnings.warn(f"{printable(root.name)}: skipped {len(skipped):,} file(s) {why}: {names}.", stacklevel=2)


def classes_from_paths(files: list[str]) -> tuple[list[str], np.ndarray | None]:
    """Each file's class, and which files lie under `test/` if the top folders are `train/` and `test/`."""
    folders = [tuple(printable(file).split("/")[:-1]) for file in files]
    # Folders that only wrap the whole set, as unpacking an archive leaves them, say nothing.
    levels = [len(set(names)) for names in zip(*folders, strict=False)]
    shared = next((depth for depth, count in enumerate(levels) if count > 1), len(levels) - 1)
    folders = [folder[shared:] for folder in folders]
    parts, is_test = [_part(folder[0]) for folder in folders], None
    if all(parts) and len(set(parts)) > 1:
        if stray := [file for file, folder in zip(files, folders, strict=True) if len(folder) < 2]:
            raise UserError(f"{printable(stray[0])}: has no class. Put class folders inside train/ and test/.")
        is_test = np.array(parts) == ("test" if "test" in parts else "val")
        # An archive often unpacks to train/train/.
        folders = [folder[2:] if folder[2:] and folder[0] == folder[1] else folder[1:] for folder in folders]
    homes = defaultdict(set)
    for folder in folders:
        homes[folder[-1]].add(folder)
    if twins := sorted("/".join(folder) for places in homes.values() if len(places) > 1 for folder in places):
        warnings.warn(f"folders of one name in different places are different classes: {some(twins)}.", stacklevel=2)
    return ["/".join(folder) if len(homes[folder[-1]]) > 1 else folder[-1] for folder in folders], is_test


def _part(folder: str) -> str:
    """`train`, `test` or `val` for a name such as `Training` or `seg_test`, and otherwise empty."""
    return next(filter(None, match.groups())) if (match := PART.search(folder.lower())) else ""
