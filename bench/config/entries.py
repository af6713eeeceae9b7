"""An entry of `datasets` or of `models`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, PositiveFloat, StrictBool, ValidationInfo

from bench.catalogue.factories import as_factory
from bench.catalogue.loaders import PYTHON_DATA, loader_for
from bench.catalogue.models import Engine, model_factories
from bench.catalogue.steps import STEPS
from bench.config.fields import Listed, MayBeBlank, Section
from bench.config.recipes import Steps, read_grid, read_threshold
from bench.config.sections import Split
from bench.errors import UserError, brief, suggest
from bench.options import OptionError, check_options, under
from bench.pipeline.builder import declared_by, searches
from bench.pipeline.recipe import BLEND, Recipe, Step

RESERVED_NAMES = ("equivalent", "undecided")  # a verdict is a model's name or one of these
LONGEST_NAME = 100


def _spelt(name: Any) -> Any:
    """YAML reads `true` as no word, and a class may be passed as numpy has it."""
    return str(name) if isinstance(name, bool) or hasattr(name, "dtype") else name


class DatasetKeys(Section):
    """Any other key is an option of the loader."""

    model_config = ConfigDict(extra="allow")

    loader: str
    name: str | None = None
    features: Steps = ()
    split: MayBeBlank[Split] = Split()
    positive: Annotated[str | None, BeforeValidator(_spelt)] = None


class RecipeKeys(Section):
    model: Any
    params: MayBeBlank[dict[str, Any]] = Field(default_factory=dict)
    features: Steps = ()


class MemberKeys(RecipeKeys):
    weight: PositiveFloat = 1


def _read_member(entry: Any) -> tuple[Recipe, float]:
    recipe, keys = _read_recipe(entry, MemberKeys, "members")
    if recipe.model == BLEND or searches(recipe):
        raise OptionError("model", f"a member of a blend is a single model, so it cannot be `{recipe.model}`.")
    return recipe, keys.weight


class ModelKeys(RecipeKeys):
    name: str | None = None
    members: Listed[Annotated[Any, PlainValidator(_read_member)]] = ()
    tune: MayBeBlank[dict[str, Any]] = Field(default_factory=dict)
    datasets: Listed[str] = ()
    engine: Engine | None = None
    raw: StrictBool | None = None
    threshold: Any = None
    calibrate: StrictBool = False


@dataclass(frozen=True)
class DatasetSettings:
    name: str
    loader: str
    options: dict[str, Any]
    features: tuple[Step, ...]
    split: Split
    positive: str | None


@dataclass(frozen=True)
class ModelSettings:
    name: str
    recipe: Recipe
    datasets: tuple[str, ...]  # empty for all


def read_dataset(entry: Any, info: ValidationInfo) -> DatasetSettings:
    """`info` holds the top-level keys that are checked already, and the config's folders."""
    keys = DatasetKeys.model_validate(_dataset_mapping(entry))
    options, folders = dict(keys.model_extra or {}), (info.context or {})["folders"]
    for key in options.keys() & {"path", "test"}:
        if isinstance(options[key], str | os.PathLike):
            options[key] = _resolve_path(key, os.fspath(options[key]), folders)
    owner = "a data set with `data`" if keys.loader == PYTHON_DATA else f"the {keys.loader} loader"
    options = check_options(loader_for(keys.loader), options, owner, tuple(DatasetKeys.model_fields))
    split = keys.split.over(info.data.get("split", Split()))
    return DatasetSettings(_name(keys.name, keys.loader), keys.loader, options, keys.features, split, keys.positive)


def is_samples(value: Any) -> bool:
    """A DataFrame, `(X, y)` or a Bunch, as opposed to a name, a mapping of keys or a list of entries."""
    if isinstance(value, tuple):
        return len(value) in (2, 3) and not any(_is_entry(part) for part in value[1:])
    return hasattr(value, "columns") or (isinstance(value, Mapping) and hasattr(value, "target"))


def _is_entry(value: Any) -> bool:
    return isinstance(value, str | Mapping) or (isinstance(value, tuple) and is_samples(value))


def _dataset_mapping(entry: Any) -> Mapping[str, Any]:
    entry = {"loader": entry} if isinstance(entry, str) else {"data": entry} if is_samples(entry) else entry
    if isinstance(entry, Mapping) and "loader" in entry:
        return entry
    if not isinstance(entry, Mapping) or "data" not in entry:
        forms = "a name, or a mapping with `loader: NAME` or, in Python, with `data`"
        raise UserError(f"an entry of `datasets` is {forms}; got {brief(entry)}.")
    if isinstance(entry["data"], str | os.PathLike):
        raise OptionError("data", "`data` is for a DataFrame or (X, y). For a file, give `loader` and `path`.")
    if hasattr(entry.get("label"), "shape") and not hasattr(entry["label"], "get_loc"):
        raise OptionError("label", "`label` names a column. With the labels apart, write `data: (X, y)`.")
    return {"loader": PYTHON_DATA, **entry}


def _resolve_path(key: str, text: str, folders: Sequence[str]) -> Path:
    """In the first of the folders that has it."""
    for variable in re.findall(r"\$\{(\w+)\}", text):
        if variable not in os.environ:
            raise OptionError(key, f"`{key}` uses ${{{variable}}}, which is not set. Set it, or write the path.")
    paths = [Path(folder, os.path.expanduser(os.path.expandvars(text))) for folder in folders]
    return next(filter(os.path.exists, paths), paths[0])


def _read_recipe(entry: Any, section: type[RecipeKeys], listed_in: str, engine: Engine = "fast") -> tuple[Recipe, Any]:
    """The model with its parameters and steps, and all the entry's keys."""
    entry = entry if isinstance(entry, Mapping) else {"model": entry}
    model, source = entry.get("model"), None
    if callable(model) or hasattr(model, "fit"):
        model, source = as_factory(model)
    elif not isinstance(model, str):
        forms = "a name, a mapping with `model: NAME` or, in Python, an estimator"
        raise UserError(f"an entry of `{listed_in}` is {forms}; got {brief(model or entry)}.")
    model_factories(model, source)
    keys = section.model_validate(entry)
    recipe = Recipe(model, keys.params, keys.features, getattr(keys, "engine", None) or engine, source=source)
    if model == BLEND and keys.params:
        raise OptionError("params", "a blend has no `params` of its own. Give them to its members.")
    with under("params"):
        return replace(recipe, params=recipe.resolve().params), keys


def read_model(entry: Any, info: ValidationInfo) -> ModelSettings:
    recipe, keys = _read_recipe(entry, ModelKeys, "models", info.data.get("engine", "fast"))
    if recipe.model == BLEND and not keys.members:
        raise OptionError("members", "`blend` needs `members`, such as [{model: knn, weight: 2}, {model: mixed_nb}].")
    if keys.members and recipe.model != BLEND:
        raise OptionError("members", f"`members` goes with `model: blend`, not with `{recipe.model}`.")
    with under("threshold"):
        threshold = read_threshold(keys.threshold, (info.context or {})["metric"])
    members, weights = zip(*keys.members, strict=True) if keys.members else ((), ())
    recipe = replace(
        recipe, members=members, weights=weights, raw=keys.raw, calibrate=keys.calibrate, threshold=threshold
    )

    default_grid = {} if recipe.source else declared_by(recipe, "default_grid") or {}
    tune = {key: list(values) for key, values in default_grid.items() if key not in keys.params} | keys.tune
    grid = {}
    for dataset in _datasets_for(keys.datasets, info.data.get("datasets")):
        whole = recipe.after(dataset.features)
        if whole.raw and whole.steps and (whole.steps[0].parts or whole.steps[0].name in STEPS):
            raise OptionError("raw", f"`raw` is for a model or step of your own, but {whole.steps[0].name} is first.")
        grid = read_grid(whole, tune)
    return ModelSettings(_name(keys.name, recipe.model), replace(recipe, grid=grid), keys.datasets)


def _datasets_for(names: tuple[str, ...], datasets: tuple[DatasetSettings, ...] | None) -> list[DatasetSettings]:
    if datasets is None:  # they have mistakes of their own
        return []
    known = {dataset.name: dataset for dataset in datasets}
    for name in (name for name in names if name not in known):
        raise OptionError("datasets", f"there is no data set named '{name}'. {suggest(name, known)}")
    return [known[name] for name in names or known]


def _name(given: str | None, loader_or_model: str) -> str:
    name = given or re.split("[.:]", loader_or_model)[-1]
    if not name.strip() or re.search("[\\x00-\\x1f]", name) or len(name) > LONGEST_NAME or name in RESERVED_NAMES:
        rule = f"use up to {LONGEST_NAME} characters on one line, and not a verdict"
        raise OptionError("name", f"{name!r} cannot be a name: {rule}.")
    return name
