"""The `features`, `params` and `tune` keys."""

from math import prod
from typing import Any

from bench.config.document import Document, Place
from bench.errors import UserError, suggest
from bench.features.registry import step_factory
from bench.options import OptionError, check_options, check_value, options_of
from bench.pipeline.estimators import resolve_model
from bench.pipeline.recipe import Recipe, Step

MAX_CANDIDATES = 10_000


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's, in a config written in Python
    return [] if value is None else list(value) if isinstance(value, list | tuple | range) else [value]


def as_mapping(value: Any, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise OptionError(what, f"`{what}` should hold `key: value` pairs; got {value!r}.")
    return dict(value or {})


def read_steps(document: Document, place: Place, entries: Any) -> tuple[Step, ...]:
    steps = []
    for index, entry in enumerate(as_list(entries)):
        here = (*place, index) if isinstance(entries, list) else place
        with document.at(*here):
            steps.append(_read_step(document, here, entry))
    return tuple(steps)


def _read_step(document: Document, place: Place, entry: Any) -> Step:
    entry = {entry: None} if isinstance(entry, str) else entry
    if isinstance(entry, dict) and "union" in entry:
        return _read_union(document, place, entry)
    if not isinstance(entry, dict) or len(entry) != 1:
        raise UserError(f"a step is a name, or a name and options: {{pca: {{n_components: 40}}}}; got {entry!r}.")
    [(name, given)] = entry.items()
    factory, params = step_factory(str(name)), {}
    with document.at(*place, name):
        params = check_options(factory, as_mapping(given, name), name)
    return Step(name, params)


def _read_union(document: Document, place: Place, entry: dict[str, Any]) -> Step:
    for key in entry.keys() - {"union", "weights"}:
        raise OptionError(key, f"union has no option '{key}'. {suggest(key, ['weights'])}")
    members = as_list(entry["union"])
    weights = check_value("weights", entry.get("weights", [1] * len(members)), tuple[float, ...], "union")
    if not members or len(weights) != len(members):
        raise UserError("`union` needs a list of steps, and `weights` one number for each of them.")
    parts = [read_steps(document, (*place, "union", index), member) for index, member in enumerate(members)]
    return Step("union", {"weights": weights}, tuple(parts))


def read_grid(document: Document, place: Place, recipe: Recipe, tune: Any) -> dict[str, tuple[Any, ...]]:
    """The values to try for each key of `tune`, checked like the parameters that they replace."""
    grid = {}
    for key, values in as_mapping(tune, "tune").items():
        with document.at(*place, "tune", key):
            if not as_list(values):
                raise UserError(f"`{key}` needs a list of values to try.")
            grid[key] = tuple(_check_candidate(recipe, key, value) for value in as_list(values))
    if prod(map(len, grid.values())) > MAX_CANDIDATES:
        raise OptionError("tune", f"`tune` has more than the limit of {MAX_CANDIDATES:,} combinations.")
    return grid


def _check_candidate(recipe: Recipe, key: str, value: Any) -> Any:
    name, _, option = key.rpartition(".")
    if not name:
        return resolve_model(recipe.model, recipe.params | {key: value}, recipe.engine).params[key]
    steps = {step.name: step for step in recipe.all_steps() if not step.parts}
    if name not in steps:
        valid = [f"{step}.{option}" for step in steps for option in options_of(step_factory(step))]
        raise UserError(f"there is no step '{name}' in `features` to tune. {suggest(key, valid)}")
    return check_options(step_factory(name), steps[name].params | {option: value}, name)[option]
