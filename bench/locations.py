"""Where named data sets and derived files are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_home() -> Path:
    return _folder("BENCH_DATA", "data")


def cache_home() -> Path:
    return _folder("BENCH_CACHE", "derived")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or user_cache_path("nbknn-bench") / default).expanduser()
