"""A data set as cells and `train` need it."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.config.entries import DatasetSettings, Split
from bench.data.audit import separate
from bench.data.audit.copies import Copies
from bench.data.dataset import Dataset
from bench.data.image_files import originals_of
from bench.data.load import load_dataset
from bench.errors import UserError, suggest
from bench.features.embed import (
    TEXT_ENCODER,
    default_encoder,
    is_folder,
    library_versions,
    parts_of,
    pinned,
    short_name,
)
from bench.features.shared import FeatureStore, SharedFeatures
from bench.pipeline.builder import Builder, searches
from bench.pipeline.folds import Fold, inner_folds, inner_periods
from bench.pipeline.labels import Labels
from bench.pipeline.recipe import Recipe, Step
from bench.runner.splits import SplitRows, has_few_copies, method_of, times_of, with_copies_moved
from bench.selection.choice import choose
from bench.selection.evaluator import Choice
from bench.utils.options import Prototype
from bench.utils.rows import spread_rows
from bench.utils.spelling import find_class

USUAL_POSITIVES = ("spam", "1", "yes", "true", "positive", "pos")


@dataclass(frozen=True)
class Workload:
    """A worker receives it once."""

    dataset: Dataset
    split: Split
    copies: Copies | None
    groups: np.ndarray | None
    positive: int | None
    decisions: list[str]  # the audit's
    originals: np.ndarray | None = None  # of the images, if an encoder reads them

    def builder(self, store: FeatureStore | None = None, stem: Path | None = None) -> Builder:
        dataset = self.dataset
        labels = Labels(dataset.y, dataset.soft_labels, len(dataset.classes), self.positive, dataset.classes)
        return Builder(dataset.kind, labels, SharedFeatures(dataset.X, store, stem, self.originals), dataset.given)

    def inner_folds(self, train: np.ndarray, folds: int, seed: int) -> list[Fold]:
        """The training rows, divided as the data set itself is."""
        if self.split.method == "time":
            return inner_periods(train, times_of(self.dataset), self.groups, folds)
        if self.groups is None or not has_few_copies(self.dataset, self.groups):
            return inner_folds(train, self.dataset.y, self.groups, folds, seed)
        by_rows = inner_folds(train, self.dataset.y, None, folds, seed)
        moved = [with_copies_moved(SplitRows(*fold), self.groups) for fold in by_rows]
        return [(rows.train, rows.test) for rows in moved if len(rows.train) and len(rows.test)]

    def choose_on_all_rows(self, recipe: Recipe, builder: Builder, n_folds: int, metric: str) -> Choice:
        rows = np.arange(len(self.dataset))
        return choose(recipe, builder, rows, self.inner_folds(rows, n_folds, self.split.seeds[0]), metric)

    def without_given(self) -> "Workload":
        return replace(self, dataset=replace(self.dataset, given=None))


def load_workload(settings: DatasetSettings, recipes: Iterable[Recipe] = ()) -> Workload:
    recipes = list(recipes)
    encoded = any(encoders_of(recipe, "images") for recipe in recipes)
    dataset = load_dataset(settings.loader, settings.options, settings.split.by, encoded)
    _check_named_columns(dataset, recipes)
    originals = originals_of(dataset.X, dataset.schema, dataset.files) if encoded and dataset.kind == "images" else None
    separation = separate(dataset, settings.split.duplicates, method_of(dataset, settings.split))
    positive = _positive_class(dataset, settings.positive)
    return Workload(
        replace(dataset, files=None),
        settings.split,
        separation.copies,
        separation.groups,
        positive,
        separation.decisions,
        originals,
    )


def _check_named_columns(dataset: Dataset, recipes: list[Recipe]) -> None:
    if dataset.kind != "table":
        return
    for step in (step for recipe in recipes for step in recipe.all_steps()):
        for name in (name for name in step.named_columns() if name not in dataset.X):
            advice = f"The label and ignored columns are none. {suggest(name, dataset.X.columns)}"
            raise UserError(f"the step `{step.name}` names '{name}', which is no feature. {advice}")


def _positive_class(dataset: Dataset, wanted: str | None) -> int | None:
    """For two classes: the one named, or one with a usual name such as `spam`, or else the rarer one."""
    classes = dataset.classes
    if wanted is not None and len(classes) != 2:
        raise UserError(f"`positive` needs two classes, but there are {len(classes)}. Remove it.")
    if wanted is not None and find_class(wanted, classes) is None:
        raise UserError(f"`positive`: there is no class '{wanted}'. {suggest(wanted, classes)}")
    if len(classes) != 2:
        return None
    usual = [
        code for name in ([wanted] if wanted else USUAL_POSITIVES) if (code := find_class(name, classes)) is not None
    ]
    commoner = int(np.bincount(dataset.y, minlength=2).argmax())
    return usual[0] if usual else 1 - commoner


# JOINED: The pretrained encoders that a recipe names: in its `embed` steps, its grid, or a searching model's `pretrained`.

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


# JOINED: Settle which weights a data set's models use, once and before any cell, so that every worker agrees.

LETTER = re.compile(r"[^\W\d_]")
LATIN = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]")
SAMPLED_TEXTS = 1000
SAMPLED_CHARACTERS = 500
NOTABLE_SHARE = 0.05
FOR_MANY_SCRIPTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def encoders_for(recipe: Recipe, dataset: Dataset) -> list[str]:
    return encoders_of(recipe, dataset.kind) if dataset.has_images_or_text else []


def pin_encoders(
    recipes: dict[str, Recipe], dataset: Dataset, folders: Sequence[str], fetch: bool = True
) -> dict[str, Recipe]:
    """Without `fetch`, they are only checked as far as that needs no weights."""
    if not (encoders := [encoder for recipe in recipes.values() for encoder in encoders_for(recipe, dataset)]):
        return recipes
    library_versions()
    if any(parts_of(encoder)[0] == TEXT_ENCODER for encoder in encoders):
        _warn_of_other_scripts(dataset)
    pin = cache(lambda encoder: pinned(encoder, folders) if fetch else encoder)
    return {name: with_encoders(recipe, dataset.kind, pin) for name, recipe in recipes.items()}


def pin_as_scored(recipe: Recipe, dataset: Dataset, folders: Sequence[str], scored: Sequence[str]) -> Recipe:
    """The hub still has the revision that a run `scored`. A folder has only what it holds now."""
    on_hub = {source: encoder for encoder in scored if not is_folder(source := parts_of(encoder)[0])}
    if on_hub:
        recipe = with_encoders(recipe, dataset.kind, lambda encoder: on_hub.get(encoder, encoder))
    [recipe] = pin_encoders({"": recipe}, dataset, folders).values()
    for encoder in encoders_for(recipe, dataset) if scored else ():
        if parts_of(encoder)[1] not in (parts_of(each)[1] for each in scored):
            message = f"the encoder {short_name(encoder)} has changed since the run; the model uses it as it is now."
            warnings.warn(message, stacklevel=2)
    return recipe


def _warn_of_other_scripts(dataset: Dataset) -> None:
    rows = spread_rows(len(dataset), SAMPLED_TEXTS)
    columns = {"the texts": dataset.X[rows]} if dataset.kind == "text" else {}
    if dataset.kind == "table":
        names = (name for name, kind in dataset.schema.columns.items() if kind == "text")
        columns = {f"column '{name}'": dataset.X[name].iloc[rows].dropna() for name in names}
    for where, texts in columns.items():
        starts = [text[:SAMPLED_CHARACTERS] for text in texts]
        others = sum(2 * len(LATIN.findall(text)) < len(LETTER.findall(text)) for text in starts)
        if others > NOTABLE_SHARE * len(starts):
            warnings.warn(
                f"{others / len(starts):.0%} of {where} are not in the Latin script, and the default encoder knows "
                f"only English. Name one for your language, such as {FOR_MANY_SCRIPTS}.",
                stacklevel=2,
            )
