"""Saved models: skops archives, which hold data and class names but no code.

The names and attributes of the classes in `TRUSTED` are part of the format. Renaming one needs a new
`FORMAT_VERSION` and a migration.
"""

import json
import os
import zipfile
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

import bench
from bench import models
from bench.errors import UserError
from bench.features.chain import Chain, Foreign, Union
from bench.features.images import ColorHistogram, Flatten, Hog
from bench.features.selection import Select
from bench.features.tables import Encode
from bench.features.text import Counts, Terms, Tfidf
from bench.models.reference import BatchedGaussianNB
from bench.results.folder import check_version
from bench.serving.trained import TrainedModel

FORMAT_VERSION = 1
HEADER = "nbknn-bench.json"
MAX_BYTES = 2**34
OWN_CLASSES = [Chain, Foreign, Union, ColorHistogram, Flatten, Hog, Select, Encode, Counts, Terms, Tfidf]
OWN_CLASSES += [BatchedGaussianNB, *(getattr(models, name) for name in models.__all__)]
TRUSTED = {f"{kind.__module__}.{kind.__name__}" for kind in OWN_CLASSES} | {
    "numpy.dtype",
    "scipy.sparse._csr.csr_array",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
}
FITTED = ("_chain", "_estimator")


def save_model(model: TrainedModel, path: Path) -> None:
    """Plain facts go into a JSON header, which can be read before anything else is."""
    import skops.io

    if path.exists() and not _has_header(path):
        raise UserError(f"{path}: exists and is not a saved model. Choose another --out.")
    facts = {field.name.lstrip("_"): getattr(model, field.name) for field in fields(model) if field.name not in FITTED}
    header = {"format_version": FORMAT_VERSION, "written_by": bench.__version__} | facts
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        try:
            skops.io.dump([model._chain, model._estimator], partial, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        except (TypeError, ValueError, RecursionError) as error:
            raise UserError(f"this model holds something that cannot be saved without code: {error}") from error
        with zipfile.ZipFile(partial, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(HEADER, json.dumps(header))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _has_header(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return HEADER in archive.namelist()


def load_model(path: str | os.PathLike[str], *, trust: Collection[str] = ()) -> TrainedModel:
    """Open a file that `train` wrote. `trust` names any classes of your own that it may import and use."""
    import skops.io

    path = Path(path).expanduser()
    try:
        header = _read_header(path)
        unknown = skops.io.get_untrusted_types(file=path)
        if refused := [name for name in unknown if name not in TRUSTED and name not in trust]:
            flags = " ".join(f"--trust {name}" for name in refused)
            raise UserError(f"{path}: needs classes that are not built in. If you trust them, add: {flags}")
        fitted = dict(zip(FITTED, skops.io.load(path, trusted=unknown), strict=True))
        facts = {
            field.name: header[field.name.lstrip("_")] for field in fields(TrainedModel) if field.name not in FITTED
        }
        return TrainedModel(**facts, **fitted)
    except UserError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}).") from None
    except ImportError as error:
        raise UserError(f"{path}: needs a module that is not installed here ({error}).") from None
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is damaged, or not a saved model ({error}). Make one with `train`.") from None


def _read_header(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise UserError(f"{path}: unpacks past the limit of {MAX_BYTES // 2**30} GiB.")
        return check_version(json.loads(archive.read(HEADER)), path, "a saved model", FORMAT_VERSION)
