"""What to build, as small picklable values."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Engine = Literal["fast", "sklearn"]


def call_text(name: str, params: dict[str, Any]) -> str:
    """Such as `pca(n_components=40)`."""
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in params.items())})" if params else name


@dataclass(frozen=True)
class Step:
    """A feature step. A union has `parts`: chains of steps whose outputs lie side by side."""

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    parts: tuple[tuple["Step", ...], ...] = ()

    def walk(self) -> Iterator["Step"]:
        yield self
        for part in self.parts:
            for step in part:
                yield from step.walk()

    def with_values(self, values: dict[str, Any]) -> "Step":
        own = {key.rpartition(".")[2]: value for key, value in values.items() if _owner(key) == self.name}
        parts = tuple(tuple(step.with_values(values) for step in part) for part in self.parts)
        return Step(self.name, self.params | own, parts)


@dataclass(frozen=True)
class Recipe:
    """Steps and a model. `grid` holds the values to try for `option` or `step.option` keys."""

    model: str
    params: dict[str, Any] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    engine: Engine = "fast"
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)

    def after(self, steps: tuple[Step, ...]) -> "Recipe":
        return replace(self, steps=steps + self.steps)

    def all_steps(self) -> list[Step]:
        return [inner for step in self.steps for inner in step.walk()]

    def with_values(self, values: dict[str, Any]) -> "Recipe":
        """The recipe at one point of its grid."""
        own = {key: value for key, value in values.items() if not _owner(key)}
        steps = tuple(step.with_values(values) for step in self.steps)
        return replace(self, params=self.params | own, steps=steps, grid={})


def _owner(key: str) -> str:
    return key.rpartition(".")[0]
