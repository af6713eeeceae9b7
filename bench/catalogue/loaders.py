"""The loaders. Each is a function that returns a `Dataset`, and its signature is its list of options."""

from collections.abc import Callable
from typing import Any

from bench.errors import suggest
from bench.imports import import_object, is_import_path
from bench.options import OptionError

LOADERS = {
    "digits": "bench.data.named.images.digits",
    "faces": "bench.data.named.images.faces",
    "faces94": "bench.data.named.images.faces94",
    "17flowers": "bench.data.named.images.flowers",
    "fashion_mnist": "bench.data.named.images.fashion_mnist",
    "sms": "bench.data.named.text.sms",
    "emotions": "bench.data.named.text.emotions",
    "images": "bench.data.images.loader.images",
    "text": "bench.data.text.text",
    "table": "bench.data.tables.loader.table",
    "arrays": "bench.data.arrays.arrays",
    "openml": "bench.data.named.openml.openml",
    "network": "bench.data.named.network.network",
}
PYTHON_DATA = "data"  # the loader of an entry with `data`, which no YAML file can hold
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".arff", ".parquet")


def loader_for(name: str) -> Callable[..., Any]:
    if name == PYTHON_DATA:
        return import_object("bench.data.arrays.python_data")
    if name.lower().endswith(TABLE_SUFFIXES):
        raise OptionError("loader", f"'{name}' is a file, not a loader. Write {{loader: table, path: {name}}}.")
    if name not in LOADERS and not is_import_path(name):
        raise OptionError("loader", f"there is no loader '{name}'. {suggest(name, LOADERS)}")
    return import_object(LOADERS.get(name, name))
