"""The pretrained encoders that a recipe names: in its `embed` steps, its grid, or a searching model's `pretrained`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bench.catalogue.factories import Prototype
from bench.features.encoders.weights import default_encoder
from bench.pipeline.builder import searches
from bench.pipeline.recipe import Recipe, Step

STEP, OPTION, PARAMETER = "embed", "model", "pretrained"


def with_encoders(recipe: Recipe, kind: str, change: Callable[[str], str]) -> Recipe:
    """Each one changed; a default, for data of this kind, is first spelt out."""

    def changed(value: Any) -> Any:
        return value if value is False else change(value if isinstance(value, str) else default_encoder(kind))

    def of_step(step: Step) -> Step:
        if step.name == STEP and step.source is None and f"{STEP}.{OPTION}" not in recipe.grid:
            return replace(step, params={OPTION: changed(step.params.get(OPTION))})
        return replace(step, parts=tuple(tuple(map(of_step, part)) for part in step.parts))

    keys, params = [f"{STEP}.{OPTION}"], recipe.params
    if not recipe.steps and searches(recipe):
        keys.append(PARAMETER)
        own = recipe.source.params if isinstance(recipe.source, Prototype) else {}
        if PARAMETER not in recipe.grid and (value := (own | params).get(PARAMETER)):
            params = params | {PARAMETER: changed(value)}
    grid = {key: tuple(map(changed, values)) if key in keys else values for key, values in recipe.grid.items()}
    members = tuple(replace(member, steps=tuple(map(of_step, member.steps))) for member in recipe.members)
    return replace(recipe, steps=tuple(map(of_step, recipe.steps)), params=params, grid=grid, members=members)


def encoders_of(recipe: Recipe, kind: str) -> list[str]:
    found: dict[str, str] = {}
    with_encoders(recipe, kind, lambda encoder: found.setdefault(encoder, encoder))
    return list(found)


def classic_twins(recipes: dict[str, Recipe]) -> list[str]:
    """The searching models that another repeats with an encoder added. That one tries all their candidates too."""
    plain = [
        replace(recipe, params={key: value for key, value in recipe.params.items() if key != PARAMETER})
        for recipe in recipes.values()
        if recipe.source is None and searches(recipe) and recipe.params.get(PARAMETER)
    ]
    return [name for name, recipe in recipes.items() if recipe.source is None and searches(recipe) and recipe in plain]
