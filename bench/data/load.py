"""A config's data set, from whichever loader it names."""

import inspect
from pathlib import Path
from typing import Any

from bench.catalogue.loaders import LOADERS, PYTHON_DATA, loader_for
from bench.data.archives import content_of
from bench.data.arrays import from_function
from bench.data.dataset import Dataset
from bench.data.tables.loader import no_time_column
from bench.errors import UserError


def load_dataset(loader: str, options: dict[str, Any], time: str | None = None, encoded: bool = False) -> Dataset:
    """`time` is the column that a split goes by, and `encoded` whether an encoder will read the samples."""
    is_built_in = loader in LOADERS or loader == PYTHON_DATA
    takes = inspect.signature(loader_for(loader)).parameters if is_built_in else {}
    if time and "_time" not in takes:
        raise no_time_column(loader)
    if is_built_in:
        unpacked = {key: content_of(value) for key, value in options.items() if isinstance(value, Path)}
        hidden = {key: value for key, value in {"_time": time, "_encoded": encoded}.items() if key in takes}
        dataset = loader_for(loader)(**options | unpacked | hidden)
    else:
        dataset = from_function(loader, loader_for(loader), options)
    if len(dataset.classes) < 2:
        advice = (
            "Check the labels or class folders. A row whose label is empty is left out, so fill in any that mean no"
        )
        raise UserError(f"there is only one class, '{dataset.classes[0]}'. {advice}.")
    return dataset
