"""A data set as cells and `train` need it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.config.entries import DatasetSettings
from bench.config.sections import Split
from bench.data.audit.copies import Copies
from bench.data.audit.dataset import separate
from bench.data.dataset import Dataset
from bench.data.images.decoding import originals_of
from bench.data.load import load_dataset
from bench.errors import UserError, suggest
from bench.features.shared import SharedFeatures
from bench.features.store import FeatureStore
from bench.pipeline.builder import Builder
from bench.pipeline.encoders import encoders_of
from bench.pipeline.folds import Fold, inner_folds, inner_periods
from bench.pipeline.labels import Labels
from bench.pipeline.recipe import Recipe
from bench.runner.splits import Rows, has_few_copies, method_of, times_of, with_copies_moved
from bench.selection.choice import choose
from bench.selection.evaluator import Choice
from bench.spelling import find_class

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
        labels = Labels(dataset.y, dataset.shares, len(dataset.classes), self.positive, dataset.classes)
        return Builder(dataset.kind, labels, SharedFeatures(dataset.X, store, stem, self.originals), dataset.given)

    def inner_folds(self, train: np.ndarray, folds: int, seed: int) -> list[Fold]:
        """The training rows, divided as the data set itself is."""
        if self.split.method == "time":
            return inner_periods(train, times_of(self.dataset), self.groups, folds)
        if self.groups is None or not has_few_copies(self.dataset, self.groups):
            return inner_folds(train, self.dataset.y, self.groups, folds, seed)
        by_rows = inner_folds(train, self.dataset.y, None, folds, seed)
        moved = [with_copies_moved(Rows(*fold), self.groups) for fold in by_rows]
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
