"""The `openml` loader."""

from dataclasses import replace

import pandas as pd
from pydantic import PositiveInt

from bench.data.arrays import from_arrays
from bench.data.dataset import Dataset
from bench.data.tables.columns import ColumnReader
from bench.data.tables.frames import frame_to_sheet
from bench.data.tables.loader import Names, joined, sheet_dataset
from bench.errors import UserError
from bench.locations import cache_home


def openml(
    id: PositiveInt | None = None,
    dataset: str | None = None,
    version: PositiveInt | None = None,
    label: Names = (),
    group: str | None = None,
    ignore: Names = (),
    _time: str | None = None,
) -> Dataset:
    """A data set from openml.org, by `id`, or by its name as `dataset` with an optional `version`."""
    from sklearn.datasets import fetch_openml

    if (id is None) == (dataset is None):
        raise UserError("the openml loader needs either `id` or `dataset`.")
    source, home = f"OpenML {id or dataset}", str(cache_home())
    try:
        found = fetch_openml(dataset, version=version or "active", data_id=id, data_home=home, n_retries=1)
    except (OSError, ValueError) as error:
        raise UserError(f"{source}: cannot be fetched from https://www.openml.org ({error}).") from None
    if found.target is None and not label:
        raise UserError(f"{source}: does not say which column to predict. Set `label`.")
    if not (label or group or ignore or _time):
        return replace(from_arrays(source, found.data, found.target), credit=f"{source}: {found.url}")
    if not isinstance(found.data, pd.DataFrame):
        raise UserError(f"{source}: is sparse, so `label`, `group`, `ignore` and `by` do not apply.")
    targets = pd.DataFrame(found.target)
    sheet = joined([frame_to_sheet(pd.concat([found.data, targets], axis=1), source)], ignore, _time)
    read = sheet_dataset(ColumnReader(sheet), label or list(map(str, targets.columns)), group, {}, _time)
    return replace(read, credit=f"{source}: {found.url}")
