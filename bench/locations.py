"""Where named data sets and derived files are kept, and how to write a path in a file that is shared."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

CONFIG_FILES = CONFIG_FILE, BEST_FILE = "config.yaml", "best.yaml"  # what `compare` writes into a run's folder


def data_home() -> Path:
    return _folder("BENCH_DATA", "data")


def cache_home() -> Path:
    return _folder("BENCH_CACHE", "derived")


def _folder(variable: str, default: str) -> Path:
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
    """A config's folders for the manifest: each by the way there from the `run` folder, and then by its own path."""
    recorded, run = [], Path(os.path.abspath(run))
    for folder in (Path(os.path.abspath(folder)) for folder in folders):
        shared = next((parent for parent in [run, *run.parents] if folder.is_relative_to(parent)), None)
        if shared and shared not in Path.home().parents:
            recorded.append(Path(os.path.relpath(folder, run)).as_posix())
        recorded.append(hide_home(str(folder)))
    return recorded


def recorded_folders(folders: Iterable[str], run: Path | None) -> list[str]:
    """Those of a manifest's folders that exist now."""
    paths = (os.path.abspath(os.path.join(run or "", os.path.expanduser(folder))) for folder in folders)
    return list(filter(os.path.isdir, paths))
