"""The loaders that a config can name."""

from collections.abc import Callable
from typing import Any

from bench.data.dataset import Dataset
from bench.errors import UserError, suggest
from bench.imports import import_object, is_import_path
from bench.options import OptionError

LOADERS = {
    "digits": "bench.data.named_images.digits",
    "faces": "bench.data.named_images.faces",
    "faces94": "bench.data.named_images.faces94",
    "17flowers": "bench.data.named_images.flowers",
    "fashion_mnist": "bench.data.named_images.fashion_mnist",
    "sms": "bench.data.named_text.sms",
    "emotions": "bench.data.named_text.emotions",
    "images": "bench.data.images.images",
    "text": "bench.data.text.text",
    "table": "bench.data.table.table",
    "arrays": "bench.data.arrays.arrays",
    "openml": "bench.data.arrays.openml",
    "network": "bench.data.network.network",
}


def loader_for(name: str) -> Callable[..., Any]:
    if name.lower().endswith((".csv", ".tsv", ".xlsx", ".arff", ".parquet")):
        raise OptionError("loader", f"'{name}' is a file, not a loader. Write {{loader: table, path: {name}}}.")
    if name not in LOADERS and not is_import_path(name):
        raise OptionError("loader", f"there is no loader '{name}'. {suggest(name, LOADERS)}")
    return import_object(LOADERS.get(name, name))


def load_dataset(loader: str, options: dict[str, Any]) -> Dataset:
    if loader in LOADERS:
        dataset = loader_for(loader)(**options)
    else:
        from bench.data.arrays import from_function

        dataset = from_function(loader, loader_for(loader), options)
    if len(dataset.classes) < 2:
        raise UserError(f"there is only one class, '{dataset.classes[0]}'. Check the labels or class folders.")
    return dataset
