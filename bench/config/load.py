"""Load a config and check it whole, before any work, so that every mistake is reported with its line."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, PlainValidator, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from bench.config import entries
from bench.config.entries import (
    ConfigSection,
    DatasetSettings,
    Listed,
    MayBeBlank,
    ModelSettings,
    Regression,
    Split,
    Timing,
)
from bench.config.yaml_files import KeyPath, read_document
from bench.errors import UserError, brief, suggest
from bench.pipeline.recipe import Recipe
from bench.registry import METRICS, Engine
from bench.utils.files import CONFIG_FILES, recorded_folders
from bench.utils.imports import search_also
from bench.utils.options import OptionError, errors_under, hint_for

MAX_SHOWN = 20  # mistakes
SECTIONS: dict[str, type[ConfigSection]] = {"split": Split, "timing": Timing, "regression": Regression}

ConfigSource = str | os.PathLike[str] | Mapping[str, object]
Entry = DatasetSettings | ModelSettings


def load_config(source: ConfigSource, name: str = "run", also: Sequence[str] = ()) -> "Config":
    """Read and check a YAML file, or a mapping of the same shape, which gets `name` and paths relative to here.

    Files, modules and encoders are looked for first in the folders of `also`.
    """
    lines: dict[KeyPath, int] = {}
    if isinstance(source, Mapping):
        document: object = dict(source)
        title, folder = "config", Path.cwd()
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        document, lines = read_document(path)
        title, folder, name = str(path), path.absolute().parent, path.stem
        also = _folders_of_run(folder) if path.name in CONFIG_FILES else also
    else:
        example = '{"datasets": [{"data": frame, "label": "y"}], "models": ["mixed_nb", "knn"]}'
        raise UserError(f"a config is a YAML file's path or a dict, such as {example}; got {type(source).__name__}.")
    if not isinstance(document, dict):
        raise UserError(f"{title}: a config needs `datasets` and `models`. `init` writes an example.")
    folders = tuple(dict.fromkeys([*also, str(folder), str(Path.cwd())]))
    search_also(folders)
    try:
        context = {"name": name, "folders": folders, "metric": document.get("metric")}
        return Config.model_validate(document, context=context)
    except ValidationError as error:
        mistakes = [(_line(place, lines), text) for place, text in _mistakes(error)]
        mistakes.sort(key=lambda mistake: mistake[0])
        messages = [f"{title}, line {line}: {text}" if line else f"{title}: {text}" for line, text in mistakes]
        raise UserError("\n".join(list(dict.fromkeys(messages))[:MAX_SHOWN])) from None


class Config(ConfigSection):
    """Holds a checked config. `datasets` and `models` come last, as checking them needs the keys above."""

    engine: Engine = "fast"
    metric: Literal[tuple(METRICS)] = "accuracy"  # type: ignore[valid-type]
    margin: pydantic.NonNegativeFloat = 0.005
    timeout: pydantic.PositiveFloat | None = None
    tune_folds: entries.Folds = 5
    explain: bool = False
    learning_curve: Listed[Annotated[float, Field(gt=0, le=1)]] = ()
    split: MayBeBlank[Split] = Split()
    timing: MayBeBlank[Timing] = Timing()
    regression: MayBeBlank[Regression] = Regression()  # type: ignore[valid-type]
    datasets: Listed[Annotated[DatasetSettings, PlainValidator(entries.read_dataset)]]
    models: Listed[Annotated[ModelSettings, PlainValidator(entries.read_model)]]

    _origin: dict[str, Any] = pydantic.PrivateAttr()  # the context that `load_config` passes

    def model_post_init(self, context: dict[str, object]) -> None:
        self._origin = context
        for key, value in self.regression.model_dump().items():  # type: ignore[attr-defined]
            if key == "recall" or key in METRICS:
                _warn_of_percent(key, value, key, "the check can never fail on it")
        _warn_of_percent("margin", self.margin, self.metric, "any two models count as equivalent")

    @property
    def name(self) -> str:
        return self._origin["name"]

    @property
    def folders(self) -> tuple[str, ...]:
        """Where import paths are looked up; the config's own folder first."""
        return self._origin["folders"]

    @field_validator("learning_curve", mode="before")
    @classmethod
    def _false_is_off(cls, value: object) -> object:
        return None if value is False or (isinstance(value, int) and value == 0) else value

    @field_validator("datasets", mode="before")
    @classmethod
    def _a_pair_is_one_entry(cls, value: object) -> object:
        return [value] if entries.is_samples(value) else value

    @field_validator("datasets", "models")
    @classmethod
    def _check_names(cls, listed: tuple[Entry, ...], info: ValidationInfo) -> tuple[Entry, ...]:
        if not listed:
            raise UserError(f"`{info.field_name}` needs at least one entry. `list` shows the choices.")
        what = "models" if info.field_name == "models" else "data sets"
        for index, entry in enumerate(listed):
            with errors_under(index):
                if any(entry.name == other.name and not _are_apart(entry, other) for other in listed[:index]):
                    raise OptionError("name", f"two {what} are named '{entry.name}'. Give each its own `name`.")
        return listed

    def models_for(self, dataset: DatasetSettings) -> dict[str, Recipe]:
        """Give the whole recipe, with the data set's steps first, of each model that runs on this data set."""
        return {
            model.name: replace(model.recipe.after(dataset.features), n_dataset_steps=len(dataset.features))
            for model in self.models
            if not model.datasets or dataset.name in model.datasets
        }


def _are_apart(entry: Entry, other: Entry) -> bool:
    """Tell whether two models never run on the same data set, so that they may share a name."""
    first, second = getattr(entry, "datasets", ()), getattr(other, "datasets", ())
    return bool(first and second and set(first).isdisjoint(second))


def _warn_of_percent(key: str, value: float | None, metric: str, effect: str) -> None:
    """Warn of a tolerance that looks like a percentage. It is not an error, as such a config has always run."""
    if value is not None and value >= METRICS.get(metric, METRICS["accuracy"]).limits[1]:
        advice = f"For {value:g}%, write {value / 100:g}."
        warnings.warn(f"`{key}: {value:g}` is no percentage, so {effect}. {advice}", stacklevel=2)


def _folders_of_run(folder: Path) -> list[str]:
    """Read where a stored run looked for files, as the paths in its folder's config start there."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return recorded_folders(json.loads((folder / "manifest.json").read_bytes())["config"]["folders"], folder)
    return []


def _line(place: KeyPath, lines: dict[KeyPath, int]) -> int:
    """Find the line of the deepest part of `place` that the file has. An entry outside a list has no index there."""
    deepest: KeyPath = ()
    for part in place:
        if (*deepest, part) in lines:
            deepest = (*deepest, part)
    return lines.get(deepest, 0)


def _mistakes(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    problems = error.errors()
    out_of_range = defaultdict(list)
    misspelt = any(problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1 for problem in problems)
    for problem in problems:
        place, cause = problem["loc"], problem.get("ctx", {}).get("error")
        if isinstance(cause, UserError):
            yield (*place, *cause.place) if isinstance(cause, OptionError) else place, str(cause)
        elif problem["type"] in ("extra_forbidden", "invalid_key"):
            yield place, _unknown_key(place)
        elif problem["type"] == "missing":
            if not misspelt:  # which has its own message
                yield place, f"`{place[-1]}` needs at least one entry. `list` shows the choices."
        else:
            # A value that fits no member of a union has an error for each, under the member's own tag.
            out_of_range[tuple(part for part in place if "constrained-" not in str(part))].append(problem)
    for place, alternatives in out_of_range.items():
        yield place, _bad_value(place, alternatives)


def _unknown_key(place: KeyPath) -> str:
    *above, key = place
    if not above:
        return f"the config has no option '{key}'. {suggest(key, Config.model_fields)}"
    if above[-1] in SECTIONS:
        return f"`{above[-1]}` has no option '{key}'. {suggest(key, SECTIONS[str(above[-1])].model_fields)}"
    hint = "The estimator's own parameters go under `params`."
    if "members" in above and key in entries.ModelKeys.model_fields:
        return f"`{key}` is for a whole blend. A member has only {', '.join(entries.MemberKeys.model_fields)}."
    if "members" in above:
        return f"a member of a blend has no key '{key}'. {suggest(key, entries.MemberKeys.model_fields)} {hint}"
    return f"a model has no key '{key}'. {suggest(key, entries.ModelKeys.model_fields)} {hint}"


def _bad_value(place: KeyPath, alternatives: list[ErrorDetails]) -> str:
    key = next(part for part in reversed(place) if isinstance(part, str))
    value = alternatives[0]["input"]
    if alternatives[0]["type"] in ("model_type", "dict_type"):
        return f"`{key}` should hold `key: value` pairs; got {brief(value)}."
    reasons = dict.fromkeys(problem["msg"].removeprefix("Input ") for problem in alternatives)
    return f"`{key}` {', or '.join(reasons)}; got {brief(value)}.{hint_for(value)}"
