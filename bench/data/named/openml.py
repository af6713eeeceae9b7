"""The `openml` loader."""

from dataclasses import replace

from pydantic import PositiveInt

from bench.data.arrays import from_arrays
from bench.data.dataset import Dataset
from bench.errors import UserError
from bench.locations import cache_home


def openml(id: PositiveInt | None = None, dataset: str | None = None, version: PositiveInt | None = None) -> Dataset:
    """A data set from openml.org, by `id`, or by its name as `dataset` with an optional `version`."""
    from sklearn.datasets import fetch_openml

    if (id is None) == (dataset is None):
        raise UserError("the openml loader needs either `id` or `dataset`.")
    source, home = f"OpenML {id or dataset}", str(cache_home())
    try:
        found = fetch_openml(dataset, version=version or "active", data_id=id, data_home=home, n_retries=1)
    except (OSError, ValueError) as error:
        raise UserError(f"{source}: cannot be fetched from https://www.openml.org ({error}).") from None
    return replace(from_arrays(source, found.data, found.target), credit=f"{source}: {found.url}")
