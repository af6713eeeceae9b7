"""Load and check every data set, and list the cells, before anything is fitted."""

from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np
import xxhash

from bench.config.settings import Config, DatasetSettings
from bench.data.dataset import Dataset
from bench.data.duplicates import find_copies
from bench.data.labels import fold
from bench.data.registry import load_dataset
from bench.errors import UserError, suggest
from bench.imports import code_fingerprint, is_import_path
from bench.notes import collect_notes
from bench.pipeline.recipe import Recipe
from bench.runner import machine
from bench.runner.cell import Cell, Workload
from bench.runner.splits import inseparable, make_splits, seeds_of

MAX_CELLS = 1_000_000
USUAL_POSITIVES = ("spam", "1", "yes", "true", "positive", "pos")


@dataclass(frozen=True)
class Planned:
    """One data set's part of a run."""

    settings: DatasetSettings
    work: Workload
    fingerprint: str
    recipes: dict[str, Recipe]
    cells: list[Cell]
    notes: list[str]

    def spilled_to(self, file: Path) -> "Planned":
        """Move the arrays to a file that this process and its workers all map, rather than each hold a copy."""
        joblib.dump(self.work, file)
        return replace(self, work=joblib.load(file, mmap_mode="r"))


def load_workload(settings: DatasetSettings) -> Workload:
    dataset = load_dataset(settings.loader, settings.options)
    # Rows drawn from a network are independent, so equal ones are no leak.
    audited = settings.split.duplicates != "ignore" and dataset.optimal is None
    copies = find_copies(dataset) if audited else None
    groups = inseparable(dataset, copies, settings.split)
    return Workload(dataset, settings.split, copies, groups, _positive_class(dataset, settings.positive))


def plan_dataset(config: Config, settings: DatasetSettings) -> Planned:
    try:
        with collect_notes() as notes:
            work = load_workload(settings)
            if config.metric == "pearson" and work.dataset.shares is None:
                raise UserError("`metric: pearson` needs labels that are distributions: `label: [a, b, ...]`.")
            splits = [
                (seed, number, rows.fingerprint())
                for seed in seeds_of(work.dataset, work.split)
                for number, rows in enumerate(make_splits(work.dataset, work.groups, work.split, seed))
            ]
    except UserError as error:
        before = "".join(f"\n  while reading it: {note}" for note in notes)  # often the real cause
        raise UserError(f"data set '{settings.name}': {error}{before}") from error
    recipes, shares = config.models_for(settings), sorted({*config.learning_curve, 1.0}, reverse=True)
    if len(splits) * len(recipes) * len(shares) > MAX_CELLS:
        raise UserError(f"data set '{settings.name}' has more than the limit of {MAX_CELLS:,} cells.")
    fingerprint = work.dataset.fingerprint()
    code = (_code(settings.loader), machine.versions(), machine.own_code())
    common = (fingerprint, work.positive, work.split.duplicates, config.timing, code)
    cells = []
    templates = [_template(config, settings.name, name, recipe, common) for name, recipe in recipes.items()]
    # Models take turns within a split, so that a busy spell of the machine slows them alike.
    for seed, number, split_id in splits:
        for share in shares:
            for template in templates:
                key = _digest(template.key, seed, number, split_id, share)
                cells.append(replace(template, seed=seed, fold=number, train_share=share, split_id=split_id, key=key))
    return Planned(settings, work, fingerprint, recipes, cells, notes)


def _template(config: Config, dataset: str, model: str, recipe: Recipe, common: tuple[object, ...]) -> Cell:
    code = [_code(name) for name in (recipe.model, *(step.name for step in recipe.all_steps()))]
    tuning = (config.metric, config.tune_folds) if recipe.grid else None
    key = _digest(common, dataset, model, replace(recipe, params=dict(sorted(recipe.params.items()))), code, tuning)
    return Cell(dataset, model, recipe, config.metric, config.tune_folds, config.timing.repeats, config.folders, key)


def _code(name: str) -> str:
    return code_fingerprint(name) if is_import_path(name) else name


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def _positive_class(dataset: Dataset, wanted: str | None) -> int | None:
    """For two classes: the one named, or one with a usual name such as `spam`, or else the rarer one."""
    folded = [fold(name) for name in dataset.classes]
    if wanted is not None and len(folded) != 2:
        raise UserError(f"`positive` needs two classes, but there are {len(folded)}. Remove it.")
    if wanted is not None and fold(wanted) not in folded:
        raise UserError(f"`positive`: there is no class '{wanted}'. {suggest(wanted, dataset.classes)}")
    if len(folded) != 2:
        return None
    if wanted is not None:
        return dataset.classes.index(wanted) if wanted in dataset.classes else folded.index(fold(wanted))
    usual = [folded.index(name) for name in USUAL_POSITIVES if name in folded]
    return usual[0] if usual else 1 - int(np.bincount(dataset.y, minlength=2).argmax())
