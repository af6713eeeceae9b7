"""The keys of a config: its sections, and the entries of `datasets` and `models`."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from bench.errors import UserError, brief, some, suggest
from bench.pipeline.builder import declared_by, searches
from bench.pipeline.recipe import BLEND, Recipe, Step
from bench.registry import METRICS, PYTHON_DATA, STEPS, Engine, loader_for, model_factories, step_factory
from bench.utils.options import OptionError, as_factory, check_options, check_params, check_value, param_names, under

Item = TypeVar("Item")


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's, in a config written in Python
    return [] if value is None else list(value) if isinstance(value, list | tuple | range) else [value]


def _or_empty(value: Any) -> Any:
    return {} if value is None else value


Listed = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
MayBeBlank = Annotated[Item, BeforeValidator(_or_empty)]  # as a YAML key with nothing under it


class Section(BaseModel):
    """Its fields are its keys, and their annotations are their ranges."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        checked = check(value)
        if isinstance(value, bool) and isinstance(checked, int | float) and not isinstance(checked, bool):
            raise PydanticCustomError("number", "should be a number")
        return checked


# JOINED: `split`, `timing` and `regression`.

Folds = Annotated[int, Field(ge=2, le=1000)]
Duplicates = Literal["auto", "group", "report", "ignore"]


class Split(Section):
    """With no `method`, a data set's own test part is used if it has one, and otherwise holdouts."""

    method: Literal["holdout", "kfold", "given", "time"] | None = None
    by: str | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] | Annotated[int, Field(ge=2)] = 0.2
    folds: Folds = 5
    seeds: Listed[Annotated[int, Field(ge=0, lt=2**32)]] = tuple(range(10))
    stratify: bool = True
    duplicates: Duplicates = "auto"

    @field_validator("seeds", mode="wrap")
    @classmethod
    def _check_seeds(cls, value: Any, check: Any) -> tuple[int, ...]:
        if not (seeds := check(value)):
            raise UserError("`seeds` needs at least one seed.")
        if len(set(seeds)) < len(seeds):
            raise UserError("`seeds` repeats a seed, which would count one split twice.")
        if isinstance(value, int) and value > 1:
            advice = "for several splits, list their seeds: [0, 1, 2]"
            warnings.warn(f"`seeds: {value}` is one split, with that seed; {advice}.", stacklevel=2)
        return seeds

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if {"folds", "test_size"} <= self.model_fields_set and not self.model_fields_set & {"method", "by"}:
            raise UserError("`folds` is for k-fold and `test_size` for holdouts. Keep one, or set `method`.")
        if self.by is not None and self.method not in (None, "time"):
            raise UserError(f"`by` names the column for `method: time`, not for `{self.method}`.")
        return self

    def over(self, shared: "Split") -> "Split":
        """These keys in place of the shared ones, with the method that they imply."""
        own = self.model_dump(exclude_unset=True)
        keys = shared.model_dump(exclude_unset=True) | own
        if keys.get("by") and not own.get("method"):
            keys["method"] = "time"
        if not keys.get("method") and keys.keys() & {"folds", "test_size", "seeds"}:
            keys["method"] = "kfold" if "folds" in keys else "holdout"
        if keys.get("method") != "time":
            keys.pop("by", None)
        elif shared.method != "time" and not shared.by and "test_size" not in own:
            keys.pop("test_size", None)  # that was meant for holdouts
        elif "test_size" in keys:
            keys.setdefault("folds", 1)
        return Split.model_construct(**keys)


class Timing(Section):
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    threads: PositiveInt | None = None


_TOLERANCES: dict[str, Any] = dict.fromkeys([*METRICS, "recall"], (NonNegativeFloat | None, None))
Regression = create_model(
    "Regression",
    __base__=Section,
    __doc__="How much worse each score may get, and by what factor a time may grow.",
    **_TOLERANCES,
    time=(Annotated[float, Field(gt=1)] | None, None),
    time_floor=(NonNegativeFloat, 0.005),
)

# JOINED: The `features`, `tune` and `threshold` keys.


MAX_CANDIDATES = 10_000
USUAL_AIM = "balanced_accuracy"  # of a threshold, which is mostly wanted for a rare class


def _read_step(entry: Any) -> Step:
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
    with under(name):
        if not isinstance(given, dict | None):
            options = some(param_names(factory))
            raise UserError(f"`{name}` should hold `key: value` pairs; got {given!r}. Its keys: {options or 'none'}.")
        return Step(name, check_params(factory, given or {}, name))


Steps = Listed[Annotated[Any, PlainValidator(_read_step)]]
_UNION = TypeAdapter(dict[str, Listed[Steps]])


def _read_union(entry: dict[str, Any]) -> Step:
    for key in entry.keys() - {"union", "weights"}:
        raise OptionError(key, f"union has no option '{key}'. {suggest(key, ['weights'])}")
    parts = _UNION.validate_python({"union": entry["union"]})["union"]
    weights = check_value("weights", entry.get("weights", [1] * len(parts)), tuple[float, ...], "union")
    if not parts or len(weights) != len(parts):
        raise UserError("`union` needs a list of steps, and `weights` one number for each of them.")
    return Step("union", {"weights": weights}, parts)


def read_grid(recipe: Recipe, tune: dict[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The values to try for each key of `tune`, checked like the parameters that they replace."""
    grid = {}
    for key, values in tune.items():
        with under("tune", key):
            if not as_list(values):
                raise UserError(f"`{key}` needs a list of values to try.")
            grid[key] = tuple(_check_candidate(recipe, key, value) for value in as_list(values))
    if prod(map(len, grid.values())) > MAX_CANDIDATES:
        raise OptionError("tune", f"`tune` has more than the limit of {MAX_CANDIDATES:,} combinations.")
    return grid


def _check_candidate(recipe: Recipe, key: str, value: Any) -> Any:
    name, _, option = key.rpartition(".")
    if not name:
        return recipe.with_values({key: value}).resolve().params[key]
    steps = {step.name: step for step in recipe.all_steps() if not step.parts}
    if name not in steps:
        valid = [f"{step.name}.{option}" for step in steps.values() for option in param_names(step.factory())]
        raise UserError(f"there is no step '{name}' in `features` to tune. {suggest(key, valid)}")
    return check_params(steps[name].factory(), steps[name].params | {option: value}, name)[option]


def read_threshold(value: Any, metric: Any) -> str | float | None:
    """A probability, or the metric to learn one by. `metric` is the config's, if it names one."""
    aims = [name for name, spec in METRICS.items() if spec.needs == "labels"]
    if value is None or (isinstance(value, float) and 0 < value < 1):
        return value
    if isinstance(value, str) and value in ("auto", *aims):
        return next(name for name in (value, metric, USUAL_AIM) if name in aims)
    forms = f"`auto`, a probability between 0 and 1, or the metric to learn it by ({', '.join(aims)})"
    raise UserError(f"`threshold` should be {forms}; got {brief(value)}.")


# JOINED: An entry of `datasets` or of `models`.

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
