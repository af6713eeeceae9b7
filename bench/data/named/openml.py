"""The `openml` loader."""

import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import PositiveInt

from bench.data.archives import DAMAGE
from bench.data.arrays import from_arrays
from bench.data.dataset import Dataset
from bench.data.named.download import download
from bench.data.tables.formats.weka import read_arff
from bench.data.tables.loader import dataset_of
from bench.data.tables.options import Names, TableOptions
from bench.errors import UserError
from bench.locations import cache_home
from bench.textfile import read_text

SITE = "https://www.openml.org"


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
    if (id is None) == (dataset is None) or (id and version):
        raise UserError("the openml loader needs either `id`, or `dataset` and perhaps `version`.")
    source = f"OpenML {id or dataset}"
    try:
        id = id or _id_of(str(dataset), version)
        about, credit = _ask(f"data/{id}")["data_set_description"], f"{source}: {SITE}/d/{id}"
        if about["format"].lower() == "sparse_arff" and not (label or group or ignore or _time):
            from sklearn.datasets import fetch_openml  # our reader would make it dense

            X, y = fetch_openml(data_id=id, data_home=str(cache_home()), n_retries=1, return_X_y=True)
            return replace(from_arrays(source, X, y), credit=credit)
        columns = _ask(f"data/features/{id}")["data_features"]["feature"]
        file = download(about["url"], f"md5:{about['md5_checksum']}", cache_home() / "openml" / str(id))
    except (*DAMAGE, LookupError) as error:
        cause = "the download is cut short or damaged" if "hash" in str(error) else str(error)
        raise UserError(f"{source}: cannot be fetched from {SITE} ({cause}). Check it, and try again.") from None
    if about.get("status", "active") != "active":
        warnings.warn(f"{source}: is marked as inactive, as faults were found in it.", stacklevel=2)

    sheet = read_arff(read_text(file), source)
    if not (label := label or tuple(column["name"] for column in columns if column["is_target"] == "true")):
        raise UserError(f"{source}: does not say which column to predict. Set `label`.")
    options = TableOptions(Path(), label, group=group, ignore=ignore, _time=_time)
    unused = {column["name"] for column in columns if "true" in (column["is_ignore"], column["is_row_identifier"])}
    unused.difference_update(map(sheet.lookup, options.named_columns))
    return replace(dataset_of([sheet.without(unused)], options), credit=credit)


def _id_of(name: str, version: int | None) -> int:
    """Without a version, the oldest active one."""
    which = f"data_version/{version}/status/all" if version else "status/active"
    first, *others = _ask(f"data/list/data_name/{quote(name.lower(), safe='')}/limit/2/{which}")["data"]["dataset"]
    if others:
        warnings.warn(f"OpenML {name}: has several versions; {first['version']} is used. Set `version`.", stacklevel=2)
    return int(first["did"])


def _ask(question: str) -> Any:
    """The API's answer, from the cache if it has been asked before."""
    file = download(f"{SITE}/api/v1/json/{question}", None, cache_home() / "openml" / question)
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        file.unlink()
        raise
