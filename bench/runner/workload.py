"""Load a data set as cells and `train` need it, and settle which pretrained encoders its models use."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from bench.config.entries import DatasetSettings, Split
from bench.data.audit import separate
from bench.data.audit.copies import Copies
from bench.data.dataset import Dataset
from bench.data.image_files import originals_of
from bench.data.loaders import Loaded, load_dataset
from bench.errors import UserError, suggest
from bench.features.embed import (
    TEXT_ENCODER,
    default_encoder,
    is_folder,
    library_versions,
    pinned,
    short_name,
    split_revision,
)
from bench.features.shared import FeatureStore, SharedFeatures
from bench.pipeline.builder import Builder, is_auto_model
from bench.pipeline.folds import Fold, inner_folds, inner_periods
from bench.pipeline.labels import Labels
from bench.pipeline.recipe import Recipe, Step
from bench.runner.splits import SplitRows, has_few_copies, method_of, times_of, with_copies_moved
from bench.selection.choice import choose
from bench.selection.evaluator import Choice
from bench.utils.options import Prototype
from bench.utils.rows import sample_rows
from bench.utils.spelling import find_class

USUAL_POSITIVES = ("spam", "1", "yes", "true", "positive", "pos")
EMBED, OPTION, PARAMETER = "embed", "model", "pretrained"  # the step, its option, and a searching model's parameter
LETTER = re.compile(r"[^\W\d_]")
LATIN = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]")
SAMPLED_TEXTS = 1000
SAMPLED_CHARACTERS = 500
NOTABLE_SHARE = 0.05
FOR_MANY_SCRIPTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Workload:
    """A data set with all that is needed to split it and to fit models on it. A worker receives it once."""

    dataset: Dataset
    split: Split
    copies: Copies | None
    groups: np.ndarray | None
    positive: int | None
    decisions: list[str]  # the audit's
    originals: np.ndarray | None = None  # of the images, if an encoder reads them

    def builder(self, store: FeatureStore | None = None, stem: Path | None = None) -> Builder:
        """Make what turns recipes into pipelines for this data."""
        dataset = self.dataset
        labels = Labels(dataset.y, dataset.soft_labels, len(dataset.classes), self.positive, dataset.classes)
        return Builder(dataset.kind, labels, SharedFeatures(dataset.X, store, stem, self.originals), dataset.given)

    def inner_folds(self, train: np.ndarray, folds: int, seed: int) -> list[Fold]:
        """Divide the training rows for cross-validation, by time or by group if the data set itself is split so."""
        if self.split.method == "time":
            return inner_periods(train, times_of(self.dataset), self.groups, folds)
        if self.groups is None or not has_few_copies(self.dataset, self.groups):
            return inner_folds(train, self.dataset.y, self.groups, folds, seed)
        by_rows = inner_folds(train, self.dataset.y, None, folds, seed)
        moved = [with_copies_moved(SplitRows(*fold), self.groups) for fold in by_rows]
        return [(rows.train, rows.test) for rows in moved if len(rows.train) and len(rows.test)]

    def choose_on_all_rows(self, recipe: Recipe, builder: Builder, n_folds: int, metric: str) -> Choice:
        """Choose among the recipe's candidates by cross-validation on the whole data set."""
        rows = np.arange(len(self.dataset))
        return choose(recipe, builder, rows, self.inner_folds(rows, n_folds, self.split.seeds[0]), metric)

    def without_given(self) -> "Workload":
        """Drop the user's original DataFrame or array, where no model reads it."""
        return replace(self, dataset=replace(self.dataset, given=None))


def load_workload(settings: DatasetSettings, recipes: Iterable[Recipe] = (), loaded: Loaded | None = None) -> Workload:
    """Load a data set, check it against the recipes, and find its copies, its groups and its positive class."""
    recipes = list(recipes)
    encoded = any(encoders_of(recipe, "images") for recipe in recipes)
    dataset, notes = loaded or (load_dataset(settings.loader, settings.options, settings.split.by, encoded), [])
    for note in notes:
        warnings.warn(note, stacklevel=2)
    _check_named_columns(dataset, recipes)
    originals = originals_of(dataset.X, dataset.schema, dataset.files) if encoded and dataset.kind == "images" else None
    audit = separate(dataset, settings.split.duplicates, method_of(dataset, settings.split))
    positive = _positive_class(dataset, settings.positive)
    dataset = replace(dataset, files=None)
    return Workload(dataset, settings.split, audit.copies, audit.groups, positive, audit.decisions, originals)


def _check_named_columns(dataset: Dataset, recipes: list[Recipe]) -> None:
    if dataset.kind != "table":
        return
    for recipe in recipes:
        for step in recipe.all_steps():
            if missing := [name for name in step.named_columns() if name not in dataset.X]:
                advice = f"The label and ignored columns are none. {suggest(missing[0], dataset.X.columns)}"
                raise UserError(f"the step `{step.name}` names '{missing[0]}', which is no feature. {advice}")


def _positive_class(dataset: Dataset, wanted: str | None) -> int | None:
    """Pick the positive of two classes: the one named, one with a usual name such as `spam`, or the rarer one."""
    classes = dataset.classes
    if wanted is not None and len(classes) != 2:
        raise UserError(f"`positive` needs two classes, but there are {len(classes)}. Remove it.")
    if wanted is not None and find_class(wanted, classes) is None:
        raise UserError(f"`positive`: there is no class '{wanted}'. {suggest(wanted, classes)}")
    if len(classes) != 2:
        return None
    names = [wanted] if wanted else USUAL_POSITIVES
    for name in names:
        if (code := find_class(name, classes)) is not None:
            return code
    return 1 - int(np.bincount(dataset.y, minlength=2).argmax())


def with_encoders(recipe: Recipe, kind: str, change: Callable[[str], str]) -> Recipe:
    """Apply `change` to each encoder in a recipe's `embed` steps, its grid and its `pretrained`, defaults included."""

    def changed(value: object) -> str | bool:
        if value is False:
            return False
        return change(value if isinstance(value, str) else default_encoder(kind))

    def of_step(step: Step) -> Step:
        if step.name == EMBED and step.source is None and f"{EMBED}.{OPTION}" not in recipe.grid:
            return replace(step, params={OPTION: changed(step.params.get(OPTION))})
        return replace(step, parts=tuple(tuple(map(of_step, part)) for part in step.parts))

    keys = [f"{EMBED}.{OPTION}"]
    params = recipe.params
    if not recipe.steps and is_auto_model(recipe):
        keys.append(PARAMETER)
        preset = recipe.source.params if isinstance(recipe.source, Prototype) else {}
        if PARAMETER not in recipe.grid and (value := (preset | params).get(PARAMETER)):
            params = params | {PARAMETER: changed(value)}
    grid = {key: tuple(map(changed, values)) if key in keys else values for key, values in recipe.grid.items()}
    members = tuple(replace(member, steps=tuple(map(of_step, member.steps))) for member in recipe.members)
    return replace(recipe, steps=tuple(map(of_step, recipe.steps)), params=params, grid=grid, members=members)


def encoders_of(recipe: Recipe, kind: str) -> list[str]:
    """List the pretrained encoders that the recipe would use on data of this kind."""
    encoders: dict[str, str] = {}
    with_encoders(recipe, kind, lambda encoder: encoders.setdefault(encoder, encoder))
    return list(encoders)


def classic_twins(recipes: dict[str, Recipe]) -> list[str]:
    """Find the searching models that another repeats with an encoder added. That one tries their candidates too."""
    plain = [
        replace(recipe, params={key: value for key, value in recipe.params.items() if key != PARAMETER})
        for recipe in recipes.values()
        if recipe.source is None and is_auto_model(recipe) and recipe.params.get(PARAMETER)
    ]
    return [
        name for name, recipe in recipes.items() if recipe.source is None and is_auto_model(recipe) and recipe in plain
    ]


def encoders_for(recipe: Recipe, dataset: Dataset) -> list[str]:
    """List the pretrained encoders that the recipe uses on this data set."""
    return encoders_of(recipe, dataset.kind) if dataset.has_images_or_text else []


def pin_encoders(
    recipes: dict[str, Recipe], dataset: Dataset, folders: Sequence[str], fetch: bool = True
) -> dict[str, Recipe]:
    """Pin each encoder's weights before any cell, so that all workers agree. Without `fetch`, only check them."""
    encoders = [encoder for recipe in recipes.values() for encoder in encoders_for(recipe, dataset)]
    if not encoders:
        return recipes
    library_versions()
    if any(split_revision(encoder)[0] == TEXT_ENCODER for encoder in encoders):
        _warn_of_other_scripts(dataset)
    pin = cache(lambda encoder: pinned(encoder, folders) if fetch else encoder)
    return {name: with_encoders(recipe, dataset.kind, pin) for name, recipe in recipes.items()}


def pin_to_run(recipe: Recipe, dataset: Dataset, folders: Sequence[str], scored: Sequence[str]) -> Recipe:
    """Pin a recipe's encoders to those that a run `scored`. The hub keeps old revisions; a folder may have changed."""
    on_hub = {split_revision(encoder)[0]: encoder for encoder in scored if not is_folder(split_revision(encoder)[0])}
    if on_hub:
        recipe = with_encoders(recipe, dataset.kind, lambda encoder: on_hub.get(encoder, encoder))
    [recipe] = pin_encoders({"": recipe}, dataset, folders).values()
    revisions = {split_revision(encoder)[1] for encoder in scored}
    for encoder in encoders_for(recipe, dataset):
        if scored and split_revision(encoder)[1] not in revisions:
            message = f"the encoder {short_name(encoder)} has changed since the run; the model uses it as it is now."
            warnings.warn(message, stacklevel=2)
    return recipe


def _warn_of_other_scripts(dataset: Dataset) -> None:
    rows = sample_rows(len(dataset), SAMPLED_TEXTS)
    columns = {"the texts": dataset.X[rows]} if dataset.kind == "text" else {}
    if dataset.kind == "table":
        names = (name for name, kind in dataset.schema.columns.items() if kind == "text")
        columns = {f"column '{name}'": dataset.X[name].iloc[rows].dropna() for name in names}
    for where, texts in columns.items():
        starts = [text[:SAMPLED_CHARACTERS] for text in texts]
        others = sum(2 * len(LATIN.findall(text)) < len(LETTER.findall(text)) for text in starts)
        if others > NOTABLE_SHARE * len(starts):
            problem = f"{others / len(starts):.0%} of {where} are not in the Latin script"
            advice = f"Name one for your language, such as {FOR_MANY_SCRIPTS}."
            warnings.warn(f"{problem}, and the default encoder knows only English. {advice}", stacklevel=2)
