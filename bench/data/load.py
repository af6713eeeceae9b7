"""A config's data set, from whichever loader it names."""

from pathlib import Path
from typing import Any

from bench.catalogue.loaders import LOADERS, PYTHON_DATA, loader_for
from bench.data.archives import content_of
from bench.data.dataset import Dataset
from bench.data.objects import from_function
from bench.errors import UserError


def load_dataset(loader: str, options: dict[str, Any]) -> Dataset:
    if loader in LOADERS or loader == PYTHON_DATA:
        unpacked = {key: content_of(value) for key, value in options.items() if isinstance(value, Path)}
        dataset = loader_for(loader)(**options | unpacked)
    else:
        dataset = from_function(loader, loader_for(loader), options)
    if len(dataset.classes) < 2:
        advice = (
            "Check the labels or class folders. A row whose label is empty is left out, so fill in any that mean no"
        )
        raise UserError(f"there is only one class, '{dataset.classes[0]}'. {advice}.")
    return dataset
