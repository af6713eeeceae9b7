"""Declare and check the parts of a config: its sections, and the entries of `datasets` and `models`."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import BeforeValidator, Field, NonNegativeFloat, PlainValidator, PositiveInt, StrictBool, ValidationInfo
from pydantic_core import PydanticCustomError

from bench.errors import UserError, brief, some, suggest
from bench.pipeline.builder import declared_by, is_auto_model
from bench.pipeline.decision import Threshold
from bench.pipeline.recipe import BLEND, Grid, Recipe, Step, Values
from bench.registry import METRICS, PYTHON_DATA, STEPS, Engine, loader_for, model_factories, step_factory
from bench.utils.options import (
    OptionError,
    as_factory,
    check_options,
    check_params,
    check_value,
    errors_under,
    param_names,
)

MAX_CANDIDATES = 10_000
DEFAULT_THRESHOLD_METRIC = "balanced_accuracy"  # as a threshold is mostly wanted for a rare class
RESERVED_NAMES = ("equivalent", "undecided")  # a verdict is a model's name or one of these
MAX_NAME_LENGTH = 100
GOALS = "{miss: 5, false_alarm: 1}, {precision: 0.7} or {recall: 0.9}"

Item = TypeVar("Item")
Keys = TypeVar("Keys", bound="RecipeKeys")
Listed = Annotated[tuple[Item, ...], BeforeValidator(lambda value: as_list(value))]
MayBeBlank = Annotated[Item, BeforeValidator(lambda value: {} if value is None else value)]  # a key with nothing below
Folds = Annotated[int, Field(ge=2, le=1000)]
Duplicates = Literal["auto", "group", "report", "ignore"]


def as_list(value: object) -> list[object]:
    """Read a value as a list: None is an empty one, and a single value is a list of one."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's, in a config written in Python
    if isinstance(value, list | tuple | range):
        return list(value)
    return [] if value is None else [value]


class ConfigSection(pydantic.BaseModel):
    """Checks one mapping of a config. A subclass's fields are its keys, and their annotations are their ranges."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, value: object, check: pydantic.ValidatorFunctionWrapHandler) -> object:
        checked = check(value)
        if isinstance(value, bool) and isinstance(checked, int | float) and not isinstance(checked, bool):
            raise PydanticCustomError("number", "should be a number")
        return checked


class Split(ConfigSection):
    """Says how to split a data set. With no `method`, its own test part is used if it has one, or else holdouts."""

    method: Literal["holdout", "kfold", "given", "time"] | None = None
    by: str | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] | Annotated[int, Field(ge=2)] = 0.2
    folds: Folds = 5
    seeds: Listed[Annotated[int, Field(ge=0, lt=2**32)]] = tuple(range(10))
    stratify: bool = True
    duplicates: Duplicates = "auto"
    max_test_rows: Annotated[int, Field(ge=2)] | None = None

    @pydantic.field_validator("seeds", mode="wrap")
    @classmethod
    def _check_seeds(cls, value: object, check: pydantic.ValidatorFunctionWrapHandler) -> tuple[int, ...]:
        seeds = check(value)
        if not seeds:
            raise UserError("`seeds` needs at least one seed.")
        if len(set(seeds)) < len(seeds):
            raise UserError("`seeds` repeats a seed, which would count one split twice.")
        if isinstance(value, int) and value > 1:
            advice = "for several splits, list their seeds: [0, 1, 2]"
            warnings.warn(f"`seeds: {value}` is one split, with that seed; {advice}.", stacklevel=2)
        return seeds

    @pydantic.model_validator(mode="after")
    def _one_method(self) -> Self:
        if {"folds", "test_size"} <= self.model_fields_set and not self.model_fields_set & {"method", "by"}:
            raise UserError("`folds` is for k-fold and `test_size` for holdouts. Keep one, or set `method`.")
        if self.by is not None and self.method not in (None, "time"):
            raise UserError(f"`by` names the column for `method: time`, not for `{self.method}`.")
        return self

    def over(self, shared: "Split") -> "Split":
        """Override the config's shared keys with these, and fill in the method that they imply."""
        overrides = self.model_dump(exclude_unset=True)
        keys = shared.model_dump(exclude_unset=True) | overrides
        if keys.get("by") and not overrides.get("method"):
            keys["method"] = "time"
        if not keys.get("method") and keys.keys() & {"folds", "test_size", "seeds"}:
            keys["method"] = "kfold" if "folds" in keys else "holdout"
        if keys.get("method") != "time":
            keys.pop("by", None)
        elif shared.method != "time" and not shared.by and "test_size" not in overrides:
            keys.pop("test_size", None)  # that was meant for holdouts
        elif "test_size" in keys:
            keys.setdefault("folds", 1)
        return Split.model_construct(**keys)


class Timing(ConfigSection):
    """Says how often each fit is timed, and on how many threads."""

    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    threads: PositiveInt | None = None


_TOLERANCES: dict[str, Any] = dict.fromkeys([*METRICS, "recall"], (NonNegativeFloat | None, None))
Regression = pydantic.create_model(
    "Regression",
    __base__=ConfigSection,
    __doc__="How much worse each score may get, and by what factor a time may grow.",
    **_TOLERANCES,
    time=(Annotated[float, Field(gt=1)] | None, None),
    time_floor=(NonNegativeFloat, 0.005),
)


def _read_step(entry: object) -> Step:
    entry = {entry: None} if isinstance(entry, str) else entry
    if callable(entry) or hasattr(entry, "transform"):
        name, source = as_factory(entry)
        return Step(name, check_params(step_factory(name, source), {}, name), source=source)
    if isinstance(entry, dict) and "union" in entry:
        return _read_union(entry)
    if not isinstance(entry, dict) or len(entry) != 1:
        raise UserError(f"a step is a name, or a name and options: {{pca: {{n_components: 40}}}}; got {entry!r}.")
    [(name, given)] = entry.items()
    factory = step_factory(str(name))
    with errors_under(name):
        if not isinstance(given, dict | None):
            options = some(param_names(factory))
            raise UserError(f"`{name}` should hold `key: value` pairs; got {given!r}. Its keys: {options or 'none'}.")
        return Step(name, check_params(factory, given or {}, name))


StepList = Listed[Annotated[Step, PlainValidator(_read_step)]]
_UNION = pydantic.TypeAdapter(dict[str, Listed[StepList]])


def _read_union(entry: Values) -> Step:
    for key in entry.keys() - {"union", "weights"}:
        raise OptionError(key, f"union has no option '{key}'. {suggest(key, ['weights'])}")
    parts = _UNION.validate_python({"union": entry["union"]})["union"]
    weights = check_value("weights", entry.get("weights", [1] * len(parts)), tuple[float, ...], "union")
    if not parts or len(weights) != len(parts):
        raise UserError("`union` needs a list of steps, and `weights` one number for each of them.")
    return Step("union", {"weights": weights}, parts)


def _read_grid(recipe: Recipe, tune: Values) -> Grid:
    """Check the values to try for each key of `tune`, like the parameters that they replace."""
    grid = {}
    for key, values in tune.items():
        with errors_under("tune", key):
            if not as_list(values):
                raise UserError(f"`{key}` needs a list of values to try.")
            grid[key] = tuple(_check_candidate(recipe, key, value) for value in as_list(values))
    if prod(map(len, grid.values())) > MAX_CANDIDATES:
        raise OptionError("tune", f"`tune` has more than the limit of {MAX_CANDIDATES:,} combinations.")
    return grid


def _check_candidate(recipe: Recipe, key: str, value: object) -> object:
    name, _, option = key.rpartition(".")
    if not name:
        return recipe.with_values({key: value}).resolve().params[key]
    steps = {step.name: step for step in recipe.all_steps() if not step.parts}
    if name not in steps:
        valid = [f"{step.name}.{option}" for step in steps.values() for option in param_names(step.factory())]
        raise UserError(f"there is no step '{name}' in `features` to tune. {suggest(key, valid)}")
    return check_params(steps[name].factory(), steps[name].params | {option: value}, name)[option]


class GoalKeys(ConfigSection):
    """Declares the keys of a `threshold` that is learned from costs, or for a precision or a recall."""

    miss: pydantic.PositiveFloat | None = None
    false_alarm: pydantic.PositiveFloat | None = None
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None
    recall: Annotated[float, Field(gt=0, le=1)] | None = None


def _read_goal(value: object) -> object:
    """Check a `threshold` that is a mapping. `_read_threshold` checks the other forms."""
    if not isinstance(value, Mapping):
        return value
    if set(value) not in ({"miss", "false_alarm"}, {"precision"}, {"recall"}) or None in value.values():
        raise UserError(f"`threshold` should be one of {GOALS}; got {brief(value)}.")
    return GoalKeys.model_validate(value).model_dump(exclude_none=True)


def _read_threshold(value: object, metric: object) -> Threshold:
    """Read `threshold` as a probability, or the metric to learn one by. `metric` is the config's, if it names one."""
    metrics = [name for name, spec in METRICS.items() if spec.needs == "labels"]
    if isinstance(value, dict):
        return value
    if value is None or (isinstance(value, float) and 0 < value < 1):
        return value
    if isinstance(value, str) and value in ("auto", *metrics):
        return next(name for name in (value, metric, DEFAULT_THRESHOLD_METRIC) if name in metrics)
    forms = f"`auto`, a probability between 0 and 1, the metric to learn it by ({', '.join(metrics)}), {GOALS}"
    raise UserError(f"`threshold` should be {forms}; got {brief(value)}.")


def _class_name(name: object) -> object:
    """Turn a class back into text if YAML has read it as a boolean, or it was passed as a numpy value."""
    return str(name) if isinstance(name, bool) or hasattr(name, "dtype") else name


class DatasetKeys(ConfigSection):
    """Declares the keys of an entry of `datasets`. All others are options of the loader."""

    model_config = pydantic.ConfigDict(extra="allow")

    loader: str
    name: str | None = None
    features: StepList = ()
    split: MayBeBlank[Split] = Split()
    positive: Annotated[str | None, BeforeValidator(_class_name)] = None


class RecipeKeys(ConfigSection):
    """Declares the keys that a model and a member of a blend have in common."""

    model: object
    params: MayBeBlank[Values] = Field(default_factory=dict)
    features: StepList = ()


class MemberKeys(RecipeKeys):
    """Declares the keys of a member of a blend."""

    weight: pydantic.PositiveFloat = 1


def _read_member(entry: object) -> tuple[Recipe, float]:
    recipe, keys = _read_recipe(entry, MemberKeys, "members")
    if recipe.model == BLEND or is_auto_model(recipe):
        raise OptionError("model", f"a member of a blend is a single model, so it cannot be `{recipe.model}`.")
    return recipe, keys.weight


class ModelKeys(RecipeKeys):
    """Declares the keys of an entry of `models`."""

    name: str | None = None
    members: Listed[Annotated[Any, PlainValidator(_read_member)]] = ()
    tune: MayBeBlank[Values] = Field(default_factory=dict)
    datasets: Listed[str] = ()
    engine: Engine | None = None
    raw: StrictBool | None = None
    threshold: Annotated[object, BeforeValidator(_read_goal)] = None
    calibrate: StrictBool = False


@dataclass(frozen=True)
class DatasetSettings:
    """Holds a checked entry of `datasets`."""

    name: str
    loader: str
    options: Values
    features: tuple[Step, ...]
    split: Split
    positive: str | None


@dataclass(frozen=True)
class ModelSettings:
    """Holds a checked entry of `models`."""

    name: str
    recipe: Recipe
    datasets: tuple[str, ...]  # empty for all


def read_dataset(entry: object, info: ValidationInfo) -> DatasetSettings:
    """Check an entry of `datasets`. `info` holds the top-level keys checked so far, and the config's folders."""
    keys = DatasetKeys.model_validate(_dataset_mapping(entry))
    options = dict(keys.model_extra or {})
    for key in options.keys() & {"path", "test"}:
        if isinstance(options[key], str | os.PathLike):
            options[key] = _resolve_path(key, os.fspath(options[key]), (info.context or {})["folders"])
    owner = "a data set with `data`" if keys.loader == PYTHON_DATA else f"the {keys.loader} loader"
    options = check_options(loader_for(keys.loader), options, owner, tuple(DatasetKeys.model_fields))
    split = keys.split.over(info.data.get("split", Split()))
    return DatasetSettings(_name(keys.name, keys.loader), keys.loader, options, keys.features, split, keys.positive)


def is_samples(value: object) -> bool:
    """Tell a DataFrame, `(X, y)` or a Bunch from a name, a mapping of keys or a list of entries."""
    if isinstance(value, tuple):
        return len(value) in (2, 3) and not any(_is_entry(part) for part in value[1:])
    return hasattr(value, "columns") or (isinstance(value, Mapping) and hasattr(value, "target"))


def _is_entry(value: object) -> bool:
    return isinstance(value, str | Mapping) or (isinstance(value, tuple) and is_samples(value))


def _dataset_mapping(entry: object) -> Mapping[str, object]:
    if isinstance(entry, str):
        return {"loader": entry}
    entry = {"data": entry} if is_samples(entry) else entry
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
    """Expand a path's variables, and find it in the first of the folders that has it."""
    for variable in re.findall(r"\$\{(\w+)\}", text):
        if variable not in os.environ:
            raise OptionError(key, f"`{key}` uses ${{{variable}}}, which is not set. Set it, or write the path.")
    paths = [Path(folder, os.path.expanduser(os.path.expandvars(text))) for folder in folders]
    return next(filter(os.path.exists, paths), paths[0])


def _read_recipe(entry: object, section: type[Keys], listed_in: str, engine: Engine = "fast") -> tuple[Recipe, Keys]:
    """Read an entry's model, parameters and steps. Return them with all the entry's keys."""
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
    with errors_under("params"):
        return replace(recipe, params=recipe.resolve().params), keys


def read_model(entry: object, info: ValidationInfo) -> ModelSettings:
    """Check an entry of `models`, with its `tune` against each data set that it runs on."""
    recipe, keys = _read_recipe(entry, ModelKeys, "models", info.data.get("engine", "fast"))
    if recipe.model == BLEND and not keys.members:
        raise OptionError("members", "`blend` needs `members`, such as [{model: knn, weight: 2}, {model: mixed_nb}].")
    if keys.members and recipe.model != BLEND:
        raise OptionError("members", f"`members` goes with `model: blend`, not with `{recipe.model}`.")
    with errors_under("threshold"):
        threshold = _read_threshold(keys.threshold, (info.context or {})["metric"])
    recipe = replace(recipe, raw=keys.raw, calibrate=keys.calibrate, threshold=threshold)
    if keys.members:
        members, weights = zip(*keys.members, strict=True)
        recipe = replace(recipe, members=members, weights=weights)

    default_grid = {} if recipe.source else declared_by(recipe, "default_grid") or {}
    tune = {key: list(values) for key, values in default_grid.items() if key not in keys.params} | keys.tune
    grid = {}
    for dataset in _datasets_for(keys.datasets, info.data.get("datasets")):
        whole = recipe.after(dataset.features)
        if whole.raw and whole.steps and (whole.steps[0].parts or whole.steps[0].name in STEPS):
            raise OptionError("raw", f"`raw` is for a model or step of your own, but {whole.steps[0].name} is first.")
        grid = _read_grid(whole, tune)
    return ModelSettings(_name(keys.name, recipe.model), replace(recipe, grid=grid), keys.datasets)


def _datasets_for(names: tuple[str, ...], datasets: tuple[DatasetSettings, ...] | None) -> list[DatasetSettings]:
    if datasets is None:  # they have mistakes of their own
        return []
    by_name = {dataset.name: dataset for dataset in datasets}
    for name in names:
        if name not in by_name:
            raise OptionError("datasets", f"there is no data set named '{name}'. {suggest(name, by_name)}")
    return [by_name[name] for name in names or by_name]


def _name(given: str | None, loader_or_model: str) -> str:
    name = given or re.split("[.:]", loader_or_model)[-1]
    if not name.strip() or re.search("[\\x00-\\x1f]", name) or len(name) > MAX_NAME_LENGTH or name in RESERVED_NAMES:
        rule = f"use up to {MAX_NAME_LENGTH} characters on one line, and not a verdict"
        raise OptionError("name", f"{name!r} cannot be a name: {rule}.")
    return name
