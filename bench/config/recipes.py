"""The `features`, `tune` and `threshold` keys."""

from math import prod
from typing import Annotated, Any

from pydantic import PlainValidator, TypeAdapter

from bench.catalogue.factories import as_factory, check_params, param_names
from bench.catalogue.metrics import METRICS
from bench.catalogue.steps import step_factory
from bench.config.fields import Listed, as_list
from bench.errors import UserError, brief, some, suggest
from bench.options import OptionError, check_value, under
from bench.pipeline.recipe import Recipe, Step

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
