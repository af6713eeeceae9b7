"""Load and check every data set, and list the cells, before anything is fitted."""

import pickle
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import xxhash

from bench.config.entries import DatasetSettings, Split
from bench.config.load import Config
from bench.data.audit import leaking_columns
from bench.data.audit.copies import sketch_of
from bench.data.audit.leaks import find_leaks
from bench.data.loaders import Loaded
from bench.errors import UserError, collect_notes, some
from bench.features.embed import library_versions
from bench.pipeline.builder import uses_inner_folds
from bench.pipeline.recipe import Recipe
from bench.registry import METRICS, Family
from bench.runner.measure import Cell, Measurer, Outcome, PackedRecipe
from bench.runner.splits import is_ample, make_splits, seeds_of
from bench.runner.workload import Workload, encoders_for, load_workload, pin_encoders
from bench.utils.fingerprints import Fingerprints, foreign_source, project_fingerprint
from bench.utils.imports import import_object, is_import_path, split_path
from bench.utils.options import Prototype

MAX_KEPT_PROBABILITIES = 500_000  # for one model; each is a line of distributions.csv
MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class DatasetPlan:
    """One data set's part of a run: its data, its cells, and what the audit found."""

    settings: DatasetSettings
    work: Workload
    fingerprint: str
    recipes: dict[str, Recipe]
    cells: list[Cell]
    notes: list[str]
    leaks: dict[str, float]
    leak_reasons: dict[str, str]
    sketch: dict[str, int]
    code: dict[str, str]  # for each model, a fingerprint of the modules that its config names
    n_test: int  # the first split's test rows
    probes: Sequence[Cell] = ()  # the cells that `explain` adds

    @cached_property
    def families(self) -> dict[str, Family]:
        builder = self.work.builder()
        return {name: builder.family(recipe) for name, recipe in self.recipes.items()}

    def on_all_rows(self, models: Collection[str], outcomes: dict[str, Outcome]) -> list[Cell]:
        """Give a cell for each of these models that has a score, to make its choices again on the whole data set."""
        scored = {cell.model: cell for cell in self.cells if outcomes[cell.key].row["status"] == "ok"}
        return [replace(scored[model], task=Measurer.best_entries) for model in models if model in scored]

    def spilled_to(self, file: Path) -> "DatasetPlan":
        """Move the arrays to a file that this process and its workers all map, rather than each hold a copy."""
        try:
            joblib.dump(self.work, file)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise UserError(f"data set '{self.settings.name}' cannot be sent to a worker process ({error}).") from None
        if sys.platform == "win32":  # which could not delete the file after the run while this process maps it
            return self
        return replace(self, work=joblib.load(file, mmap_mode="r"))


def plan_run(config: Config, dry: bool = False, loaded: dict[str, Loaded] | None = None) -> Iterator[DatasetPlan]:
    """Plan one data set at a time, so that each can leave memory before the next is loaded.

    A `dry` plan makes every check but cannot be run: it fetches no encoder, takes no fingerprint of the data, and
    draws no split that cannot go wrong. Data sets that are `loaded` already are taken out of that mapping.
    """
    fingerprints = Fingerprints()
    for settings in config.datasets:
        yield _plan_dataset(config, settings, fingerprints, dry, (loaded or {}).pop(settings.name, None))


def _plan_dataset(
    config: Config, settings: DatasetSettings, fingerprints: Fingerprints, dry: bool, loaded: Loaded | None
) -> DatasetPlan:
    recipes = config.models_for(settings)
    train_shares = sorted({*config.learning_curve, 1.0}, reverse=True)
    try:
        with collect_notes() as notes:
            work = load_workload(settings, recipes.values(), loaded)
            if METRICS[config.metric].needs == "soft_labels" and work.dataset.soft_labels is None:
                raise UserError(f"`metric: {config.metric}` needs labels that are distributions: `label: [a, b, ...]`.")
            _warn_of_frozen_parts(recipes)
            is_needless = dry and is_ample(work.dataset, work.groups, work.split)
            splits, n_test = (_undrawn_splits(work.split), 0) if is_needless else _list_splits(work, config.metric)
            recipes = pin_encoders(recipes, work.dataset, config.folders, fetch=not dry)
    except UserError as error:
        before = "".join(f"\n  while reading it: {note}" for note in notes)  # often the real cause
        raise UserError(f"data set '{settings.name}': {error}{before}") from error
    if len(splits) * len(recipes) * len(train_shares) > MAX_CELLS:
        raise UserError(f"data set '{settings.name}' has more than the limit of {MAX_CELLS:,} cells.")

    # A cell's key is a fingerprint of all that its outcome depends on.
    content = "" if dry else work.dataset.fingerprint()
    builder = work.builder()
    loader = list(map(fingerprints.of_module, _modules([settings.loader])))
    judged = [name for name in METRICS if name == config.metric or getattr(config.regression, name) is not None]
    # The tests need each row's probabilities. Of two classes `p_positive` has them; a single split has no other test.
    n_classes = len(work.dataset.classes)
    is_worth_keeping = n_classes > 2 and len(splits) * n_test * n_classes <= MAX_KEPT_PROBABILITIES
    keeps = (len(splits) == 1 or is_worth_keeping) and any(METRICS[name].needs == "probabilities" for name in judged)
    common = (
        content,
        loader,
        project_fingerprint(),
        work.positive,
        work.split.duplicates,
        config.timing.model_dump(),
        keeps,
    )
    raw = [name for name, recipe in recipes.items() if builder.is_raw(recipe)]
    given = fingerprints.of(work.dataset.given) if raw else None
    inputs = {name: given if name in raw else None for name in recipes}
    if encoding := [name for name, recipe in recipes.items() if encoders_for(recipe, work.dataset)]:
        photos = [] if work.originals is None else [getattr(image, "checksum", "") for image in work.originals]
        inputs |= dict.fromkeys(encoding, fingerprints.of(given, photos, library_versions()))
    templates = []
    for name, recipe in recipes.items():
        template = _template(config, settings.name, name, recipe, (common, inputs[name]), fingerprints)
        templates.append(replace(template, keeps_probabilities=keeps))
    # Models take turns within a split, so that a busy spell of the machine slows them alike.
    cells = []
    for (seed, fold, split_id), share, template in product(splits, train_shares, templates):
        key = xxhash.xxh3_128_hexdigest(f"{template.key} {seed} {fold} {split_id} {share}".encode())
        cells.append(replace(template, seed=seed, fold=fold, train_share=share, split_id=split_id, key=key))
    source = cache(foreign_source)
    code = {
        name: xxhash.xxh32_hexdigest(" ".join(map(source, _modules([settings.loader, *_names_in(recipe)]))).encode())
        for name, recipe in recipes.items()
    }
    work = work if raw else work.without_given()
    leaks = find_leaks(work.dataset, work.groups)
    sketch = {} if dry else sketch_of(work.dataset)
    reasons = leaking_columns(work.dataset)
    return DatasetPlan(settings, work, content, recipes, cells, notes, leaks, reasons, sketch, code, n_test)


def _list_splits(work: Workload, metric: str) -> tuple[list[tuple[int, int, str]], int]:
    """List each split's seed, fold and fingerprint, and count the first one's test rows. Warn of untested classes."""
    dataset = work.dataset
    splits, test_sizes = [], []
    times_tested = np.zeros(len(dataset.classes), dtype=int)
    for seed in seeds_of(dataset, work.split):
        for fold, rows in enumerate(make_splits(dataset, work.groups, work.split, seed)):
            splits.append((seed, fold, rows.fingerprint()))
            test_sizes.append(len(rows.test))
            times_tested += np.bincount(dataset.y[rows.test], minlength=len(times_tested)) > 0
    sizes = np.bincount(dataset.y, minlength=len(times_tested))
    names = [f"'{dataset.classes[code]}' ({sizes[code]:,} in all)" for code in np.flatnonzero(times_tested == 0)]
    if names and dataset.soft_labels is None:
        message = f"no split has a test row of the class {some(names)}, so no score says how it fares."
        warnings.warn(message, stacklevel=2)
    skipped = [f"'{dataset.classes[code]}'" for code in np.flatnonzero(times_tested % len(splits))]
    if skipped and METRICS[metric].by_class:
        message = f"some splits have no test row of the class {some(skipped)}, so it counts for less in {metric}."
        warnings.warn(message, stacklevel=2)
    return splits, test_sizes[0]


def _undrawn_splits(split: Split) -> list[tuple[int, int, str]]:
    return list(product(split.seeds, range(split.folds if split.method == "kfold" else 1), [""]))


def _warn_of_frozen_parts(recipes: dict[str, Recipe]) -> None:
    for name, recipe in recipes.items():
        sources = [recipe.source, *(member.source for member in recipe.members)]
        sources += [step.source for step in recipe.all_steps()]
        if any(isinstance(source, Prototype) and source.keeps_its_fit for source in sources):
            message = "holds a frozen estimator. If that was fitted on this data, it has seen the test rows"
            warnings.warn(f"model '{name}' {message}.", stacklevel=2)


def _template(
    config: Config, dataset: str, model: str, recipe: Recipe, setting: object, fingerprints: Fingerprints
) -> Cell:
    """Make the cell of which a model's cells are copies. `setting` is what else their outcomes depend on."""
    code = list(map(fingerprints.of_module, _modules(_names_in(recipe))))
    tuning = (config.metric, config.tune_folds) if uses_inner_folds(recipe) else None
    in_order = replace(recipe, params=dict(sorted(recipe.params.items())))
    packed = PackedRecipe(model, recipe)
    key = fingerprints.of(setting, dataset, model, in_order, code, tuning)
    return Cell(dataset, model, packed, config.metric, config.tune_folds, config.timing.repeats, config.folders, key)


def _names_in(recipe: Recipe) -> list[str]:
    return [recipe.model, *(member.model for member in recipe.members), *(step.name for step in recipe.all_steps())]


def _modules(names: list[str]) -> list[str]:
    """List, for each import path, the module that it names and the one that defines the object."""
    modules = []
    for path in filter(is_import_path, names):
        named = split_path(path)[0]
        modules += [named, getattr(import_object(path), "__module__", named)]
    return modules
