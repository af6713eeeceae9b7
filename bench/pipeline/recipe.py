"""What to build, as plain values."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from bench.catalogue.factories import text_of
from bench.catalogue.models import Engine, Resolved, resolve_model
from bench.catalogue.steps import step_factory

Values = dict[str, Any]  # by `option` or `step.option`


def call_text(name: str, params: dict[str, Any]) -> str:
    """Such as `pca(n_components=40)`."""
    return f"{name}({', '.join(f'{key}={text_of(value)}' for key, value in params.items())})" if params else name


@dataclass(frozen=True)
class Step:
    """A feature step. A union has `parts`: chains of steps whose outputs lie side by side."""

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    parts: tuple[tuple["Step", ...], ...] = ()
    source: Any = None  # what makes it, if the user passed a class or an object rather than a name

    def factory(self) -> Any:
        return step_factory(self.name, self.source)

    def walk(self) -> Iterator["Step"]:
        yield self
        for part in self.parts:
            for step in part:
                yield from step.walk()

    def with_values(self, values: Values) -> "Step":
        own = {key.rpartition(".")[2]: value for key, value in values.items() if _owner(key) == self.name}
        parts = tuple(tuple(step.with_values(values) for step in part) for part in self.parts)
        return replace(self, params=self.params | own, parts=parts)


@dataclass(frozen=True)
class Recipe:
    """Steps and a model. `grid` holds the values to try for `option` or `step.option` keys."""

    model: str
    params: dict[str, Any] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    engine: Engine = "fast"
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    source: Any = None  # as for a step
    raw: bool | None = None  # whether the model is given the samples as they are; by default, worked out
    found: Any = None  # what a model that searches has `Found`; it takes that model's place
    threshold: str | float | None = None  # a probability, or the metric by which to learn one
    calibrate: bool = False
    decision: Any = None  # the `Decision` that these two came to

    @property
    def learns_decision(self) -> bool:
        return self.calibrate or isinstance(self.threshold, str)

    @property
    def first_source(self) -> Any:
        """The user's object that meets the samples first, if it is one."""
        return self.steps[0].source if self.steps else self.source

    def resolve(self, engine: Engine | None = None) -> Resolved:
        return resolve_model(self.model, self.params, engine or self.engine, self.source)

    def after(self, steps: tuple[Step, ...]) -> "Recipe":
        return replace(self, steps=steps + self.steps)

    def all_steps(self) -> list[Step]:
        return [inner for step in self.steps for inner in step.walk()]

    def with_values(self, values: Values) -> "Recipe":
        """The recipe at one point of its grid."""
        own = {key: value for key, value in values.items() if not _owner(key)}
        steps = tuple(step.with_values(values) for step in self.steps)
        return replace(self, params=self.params | own, steps=steps, grid={})

    def step_points(self) -> list[Values]:
        """Every combination of the grid's values for steps."""
        return _combinations({key: values for key, values in self.grid.items() if _owner(key)})

    def model_points(self) -> list[Values]:
        return _combinations({key: values for key, values in self.grid.items() if not _owner(key)})


def _owner(key: str) -> str:
    return key.rpartition(".")[0]


def _combinations(grid: dict[str, tuple[Any, ...]]) -> list[Values]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
