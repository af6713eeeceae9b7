"""Check a config whole, before any work."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.config.document import Document, Place, read_document
from bench.config.recipes import as_list, as_mapping, read_grid, read_steps
from bench.config.settings import Config, DatasetSettings, General, ModelSettings, Regression, Split, Timing
from bench.data.registry import loader_for
from bench.errors import UserError, suggest
from bench.imports import search_also
from bench.options import OptionError, check_options, check_value
from bench.pipeline.estimators import model_classes, resolve_model
from bench.pipeline.recipe import Engine, Recipe

SECTIONS = ("datasets", "models", "split", "timing", "regression")
DATASET_KEYS = ("loader", "name", "features", "split", "positive")
MODEL_KEYS = ("model", "name", "params", "features", "tune", "datasets", "engine")
RESERVED_NAMES = ("equivalent", "undecided")  # a verdict is a model's name or one of these

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


def load_config(source: ConfigSource) -> Config:
    """Settings from a YAML file, or from a mapping of the same shape with paths relative to here."""
    if isinstance(source, Mapping):
        document, folder, name = Document("config", dict(source)), Path.cwd(), "run"
    else:
        path = Path(source).expanduser()
        document, folder, name = read_document(path), path.absolute().parent, path.stem
    top = document.value
    if not isinstance(top, dict):
        raise UserError(f"{document.source}: a config needs `datasets` and `models`. `init` writes an example.")
    folders = tuple(dict.fromkeys([str(folder), str(Path.cwd())]))
    search_also(folders)

    general: dict[str, Any] = {}
    for key in (key for key in top if key not in SECTIONS):
        with document.at():
            general |= check_options(General, {key: top[key]}, "the config", SECTIONS)
    split = _section(document, (), top, "split", Split)
    datasets, models = [], []
    for place, entry in _entries(document, "datasets", "loader"):
        with document.at(*place):
            datasets.append(_dataset(document, place, entry, folder, split))
            _refuse_repeated_name(datasets, "data sets")
    for place, entry in _entries(document, "models", "model"):
        with document.at(*place):
            models.append(_model(document, place, entry, datasets, general.get("engine", "fast")))
            _refuse_repeated_name(models, "models")
    timing = Timing(**_section(document, (), top, "timing", Timing))
    regression = Regression(**_section(document, (), top, "regression", Regression))
    document.raise_problems()
    return Config(
        name=name,
        folders=folders,
        datasets=tuple(datasets),
        models=tuple(models),
        timing=timing,
        regression=regression,
        **general,
    )


def _section(document: Document, place: Place, parent: dict[str, Any], key: str, kind: type) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    with document.at(*place):
        for name, value in as_mapping(parent.get(key), key).items():
            with document.at(*place, key):
                if name == "seeds":
                    if isinstance(value, int) and value > 1:
                        advice = "for several splits, list their seeds: [0, 1, 2]"
                        warnings.warn(f"`seeds: {value}` is one split, with that seed; {advice}.", stacklevel=2)
                    value = as_list(value)
                checked |= check_options(kind, {name: value}, f"`{key}`")
                if name == "seeds" and len(set(checked[name])) < len(value):
                    raise OptionError(name, "`seeds` repeats a seed, which would count one split twice.")
        if {"folds", "test_size"} <= checked.keys() and "method" not in checked:
            raise OptionError(key, "`folds` is for k-fold and `test_size` for holdouts. Keep one, or set `method`.")
    return checked


def _entries(document: Document, section: str, key: str) -> list[tuple[Place, dict[str, Any]]]:
    """A section's entries, where a bare name stands for `{key: name}`."""
    entries = as_list(document.value.get(section))
    found: list[tuple[Place, dict[str, Any]]] = []
    if not entries and not document.problems:  # a misspelt section has its own message
        with document.at(section):
            raise UserError(f"`{section}` needs at least one entry. `list` shows the choices.")
    for index, entry in enumerate(entries):
        place = (section, index) if isinstance(document.value[section], list) else (section,)
        entry = {key: entry} if isinstance(entry, str) else entry
        with document.at(*place):
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str):
                raise UserError(f"an entry of `{section}` is a name, or a mapping with `{key}: NAME`; got {entry!r}.")
            found.append((place, entry))
    return found


def _name(entry: dict[str, Any], default: str) -> str:
    name = check_value("name", entry.get("name") or re.split("[.:]", default)[-1], str, default)
    if not name.strip() or re.search("[\\x00-\\x1f]", name) or len(name) > 100 or name in RESERVED_NAMES:
        raise OptionError(
            "name", f"{name!r} cannot be a name: use up to 100 characters on one line, and not a verdict."
        )
    return name


def _refuse_repeated_name(entries: list[Any], what: str) -> None:
    if any(other.name == entries[-1].name for other in entries[:-1]):
        raise OptionError("name", f"two {what} are named '{entries[-1].name}'. Give each its own `name`.")


def _dataset(
    document: Document, place: Place, entry: dict[str, Any], folder: Path, shared_split: dict[str, Any]
) -> DatasetSettings:
    loader, options = entry["loader"], {key: entry[key] for key in entry if key not in DATASET_KEYS}
    with document.at(*place):
        for key in options.keys() & {"path", "test"}:
            if isinstance(options[key], str | os.PathLike):
                options[key] = _resolve_path(key, os.fspath(options[key]), folder)
        options = check_options(loader_for(loader), options, f"the {loader} loader", DATASET_KEYS)
    split = shared_split | _section(document, place, entry, "split", Split)
    if not split.get("method") and split.keys() & {"folds", "test_size", "seeds"}:
        split["method"] = "kfold" if "folds" in split else "holdout"
    return DatasetSettings(
        name=_name(entry, loader),
        loader=loader,
        options=options,
        features=read_steps(document, (*place, "features"), entry.get("features")),
        split=Split(**split),
        positive=check_value("positive", entry.get("positive"), str | None, loader),
    )


def _resolve_path(key: str, text: str, folder: Path) -> Path:
    for variable in re.findall(r"\$\{(\w+)\}", text):
        if variable not in os.environ:
            raise OptionError(key, f"`{key}` uses ${{{variable}}}, which is not set. Set it, or write the path.")
    return folder / os.path.expanduser(os.path.expandvars(text))


def _model(
    document: Document, place: Place, entry: dict[str, Any], datasets: list[DatasetSettings], engine: Engine
) -> ModelSettings:
    model, params = entry["model"], as_mapping(entry.get("params"), "params")
    model_classes(model)
    for key in (key for key in entry if key not in MODEL_KEYS):
        hint = f"{suggest(key, MODEL_KEYS)} The estimator's own parameters go under `params`."
        raise OptionError(key, f"a model has no key '{key}'. {hint}")
    engine = check_value("engine", entry.get("engine", engine), Engine, model)
    known, only = ([dataset.name for dataset in datasets], [str(name) for name in as_list(entry.get("datasets"))])
    for name in (name for name in only if name not in known):
        raise OptionError("datasets", f"there is no data set named '{name}'. {suggest(name, known)}")
    recipe = Recipe(model, {}, read_steps(document, (*place, "features"), entry.get("features")), engine)
    with document.at(*place, "params"):
        recipe = replace(recipe, params=resolve_model(model, params, engine).params)
    grid = {}
    for dataset in (dataset for dataset in datasets if dataset.name in (only or known)):
        grid = read_grid(document, place, recipe.after(dataset.features), entry.get("tune"))
    return ModelSettings(_name(entry, model), replace(recipe, grid=grid), tuple(only) or None)
