"""The Python entry points: `run`, `compare` and `train`. A run is: config, data, plan, measure, store, report.

Most imports are inside the functions, so that the worker processes start before the heavy libraries load.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loky import cpu_count

from bench.console import progress_bar, warn
from bench.errors import UserError
from bench.runner.child import import_for_later
from bench.runner.pools import LocalPool, Pool
from bench.utils.files import CONFIG_FILE, folders_to_record

if TYPE_CHECKING:
    from bench.comparison.setup import Comparison
    from bench.config.load import Config, ConfigSource
    from bench.data.loaders import Loaded
    from bench.report.publish import Results
    from bench.results.journal import Journal
    from bench.runner.measure import Cell, Outcome
    from bench.runner.plan import DatasetPlan
    from bench.serving.model import TrainedModel

MAX_DEFAULT_JOBS = 8  # as many as the two families have cells beside the timed split

FilePath = str | os.PathLike[str]
ColumnName = str | int
Pending = list[tuple["Cell", Callable[[], "Outcome"]]]  # cells under way, each with a call that waits for it


@dataclass(frozen=True)
class _Resources:
    stack: ExitStack  # closes all that the run opens
    pool: Pool
    scratch: Path  # a temporary folder
    times_one_split: bool  # and spreads the others over the workers


def run(
    config: "ConfigSource",
    out: FilePath | None = None,
    *,
    resume: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    explain: bool = False,
    history: FilePath | None = None,
) -> "Results":
    """Run the experiment that a YAML file, or a dict of the same shape, describes.

    In a dict, a data set may be a DataFrame or `(X, y)`, and a model or a step may be an object of your own.
    With `out`, the result files and reports are written to that folder. Progress and warnings go to stderr.
    `explain` turns on the config's key of that name. `history` is a CSV file to append the scores to.
    A cell that fails is a row of `runs`; a mistake in the config or data raises `UserError`.
    """
    with _start_workers(jobs, scheduler) as resources:
        from bench.config.load import load_config
        from bench.gate.history import append_history, check_history, history_rows
        from bench.report.publish import run_files

        settings = load_config(config)
        file = _path(history)
        if file:  # first, so that a wrong path costs no run
            check_history(file)
            outputs = run_files([dataset.name for dataset in settings.datasets])
            if out and file.resolve() in (Path(out, name).expanduser().resolve() for name in outputs):
                raise UserError(f"{file}: is one of the run's own files. Give the history another name.")
        settings = settings.model_copy(update={"explain": True}) if explain else settings
        results = _run(resources, settings, _path(out), resume)
    if file:
        append_history(file, history_rows(results))
    return results


def compare(
    data: object,
    *more: object,
    label: ColumnName | Iterable[ColumnName] | None = None,
    test: object = None,
    ignore: ColumnName | Iterable[ColumnName] | None = None,
    keep: ColumnName | Iterable[ColumnName] | None = None,
    group: ColumnName | None = None,
    duplicates: str | None = None,
    time: ColumnName | None = None,
    positive: object = None,
    metric: str | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    also: object = None,
    pretrained: bool | FilePath = False,
    explain: bool = True,
    out: FilePath | None = None,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> "Results":
    """Compare Naive Bayes with KNN, each at its best, with no config.

    `data` is a path, a named set, a DataFrame or `(X, y)`; more arguments are more data sets. The keywords are the
    command's flags, and `options` are the loader's. `also` is a model, a list of them, or a dict that names them.
    `pretrained` is True, or the encoder. Files are written only with `out`.
    """
    options |= {"label": label, "ignore": ignore, "keep": keep, "group": group, "positive": positive}
    options |= {"test": test, "time": time, "duplicates": duplicates, "folds": folds, "seeds": seeds}
    options |= {"metric": metric, "also": also, "pretrained": pretrained, "explain": explain}
    return compare_into(lambda _: _path(out), [data, *more], resume, jobs, scheduler, **options)[0]


def compare_into(
    folder_for: Callable[[str], Path | None],
    data: Sequence[object],
    resume: bool,
    jobs: int | None,
    scheduler: str | None,
    fork: bool = False,
    /,
    **options: Any,
) -> "tuple[Results, Path | None]":
    """Do `compare`'s work in the folder that `folder_for` gives for the comparison's name, and return that too."""
    with _start_workers(jobs, scheduler, fork) as resources:
        resources.pool.here.lend(partial(import_for_later, "sklearn.ensemble", "sklearn.linear_model"))
        resources.pool.spare.lend(partial(import_for_later, "sklearn.ensemble", "bench.report.figures"))
        from bench.comparison.setup import plan_comparison
        from bench.config.load import load_config

        comparison = plan_comparison(data, **options)
        config = load_config(comparison.config, comparison.name)
        out = folder_for(comparison.name)
        return _run(resources, config, out, resume, comparison), out


def train(source: "Results | ConfigSource", *, dataset: str | None = None, model: str | None = None) -> "TrainedModel":
    """Fit a model on all of a data set: the winner of a finished run or its folder, or one of a config's models."""
    from bench.config.load import load_config
    from bench.report.publish import Results, load_results
    from bench.serving.train import train as train_from_config
    from bench.serving.train import train_from_run

    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        source = load_results(source)
    if isinstance(source, Results):
        return train_from_run(source, source.config, source.folder, dataset, model)
    return train_from_config(load_config(source), dataset, model)


def _run(
    resources: _Resources, config: "Config", out: Path | None, resume: bool, comparison: "Comparison | None" = None
) -> "Results":
    from bench.features.shared import size_limit
    from bench.report.publish import publish_run, run_files
    from bench.results.folder import open_for_writing
    from bench.results.journal import open_journal

    # Config: a bad setting or output folder is refused before the work.
    if resume and out is None:
        raise UserError("`resume` needs `out`, the folder of the run to take up.")
    size_limit()
    names = [dataset.name for dataset in config.datasets]
    folder = out and resources.stack.enter_context(open_for_writing(out))
    if folder:
        folder.refuse_foreign(run_files(names) + (comparison.file_names if comparison else []))

    # Data and plan.
    files = {name: resources.scratch / f"{index}.data" for index, name in enumerate(names)}
    plan = _load_and_plan(config, files, comparison.loaded if comparison else {})
    cells = {cell.key: cell for planned in plan for cell in [*planned.cells, *planned.probes]}

    # Measure and store: each outcome goes into the journal as it comes.
    journal_folder = folder.private if folder else resources.scratch
    journal = resources.stack.enter_context(open_journal(journal_folder, fresh=not resume))
    if folder and comparison and CONFIG_FILE in comparison.file_names:
        folder.write_ahead(CONFIG_FILE, comparison.files({})[CONFIG_FILE])
    outcomes = _measure(resources, config, cells, files, journal)

    # Report. Meanwhile the worker chooses a comparison's best recipes on all rows.
    families = comparison.families if comparison else ()
    final_cells = [cell for planned in plan for cell in planned.on_all_rows(families, outcomes)]
    pending = [(cell, resources.pool.here.begin(cell, files[cell.dataset], cpu_count())) for cell in final_cells]
    results = gather_results(config, plan, outcomes)
    finish = None
    if comparison:
        for name, decisions in comparison.decisions.items():
            results.info.datasets[name].decisions[:0] = decisions
        finish = partial(_finish_comparison, comparison, results, pending)
    if folder:
        results.info.config.folders = folders_to_record(config.folders, folder.path)
        publish_run(results, folder, finish, resources.pool.spare.lend)
        journal.keep_only(cells)
    elif finish:
        finish()
    return results


def _path(given: FilePath | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


@contextmanager
def _start_workers(jobs: int | None, scheduler: str | None, fork: bool = False) -> Iterator[_Resources]:
    """Start the workers first, so that they import their libraries while this process imports its own."""
    from loky.backend import resource_tracker

    if jobs is not None and (jobs < 1 or (scheduler and jobs > 1)):
        raise UserError("--jobs must be 1 or more, and does not go with --scheduler: start more Dask workers.")
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="nbknn-bench-", ignore_cleanup_errors=True))
        resource_tracker.register(scratch, "folder")  # loky's tracker process removes it if this one is killed
        stack.callback(resource_tracker.unregister, scratch, "folder")
        if scheduler:
            from bench.runner.cluster import ClusterPool
        size = jobs or min(cpu_count(), MAX_DEFAULT_JOBS)
        pool: Pool = ClusterPool(scheduler) if scheduler else LocalPool(size, fork)
        yield _Resources(stack, stack.enter_context(closing(pool)), Path(scratch), times_one_split=jobs is None)


def _load_and_plan(config: "Config", files: dict[str, Path], loaded: dict[str, "Loaded"]) -> "list[DatasetPlan]":
    """Plan each data set, and move its arrays to its file before the next is loaded."""
    plan = []
    for planned in plan_with_probes(config, loaded):
        planned = planned.spilled_to(files[planned.settings.name])
        plan.append(planned)
        for note in planned.notes:
            warn(f"{planned.settings.name}: {note}")
    return plan


def plan_with_probes(config: "Config", loaded: dict[str, "Loaded"] | None = None) -> "Iterator[DatasetPlan]":
    """Plan each data set's cells, and with `explain` its probes."""
    from bench.explain.model_probes import with_probes
    from bench.runner.plan import plan_run

    plan = plan_run(config, loaded=loaded)
    return map(with_probes, plan) if config.explain else plan


def gather_results(config: "Config", plan: "list[DatasetPlan]", outcomes: dict[str, "Outcome"]) -> "Results":
    """Gather the cells' outcomes into a run's manifest and raw tables."""
    import pandas as pd

    from bench.explain.disagreements import Disagreement, pick_examples
    from bench.explain.model_probes import probe_tables
    from bench.report.publish import Results
    from bench.runner.collect import MAX_PREVIEWS, collect, describe_run, suspect_labels, with_previews

    def joined(parts: dict[str, list[pd.DataFrame]]) -> dict[str, pd.DataFrame]:
        filled = {name: [frame for frame in frames if len(frame)] for name, frames in parts.items()}
        return {name: pd.concat(frames, ignore_index=True) for name, frames in filled.items() if frames}

    parts = defaultdict(list)
    for planned in plan:
        probed = probe_tables(planned, outcomes) if config.explain else ()
        for name, table in [*collect(planned, outcomes).items(), *probed]:
            parts[name].append(table)
    tables = joined(parts)
    results = Results.of(describe_run(config, plan), tables)
    # These come last, as only the scores say which models they are about.
    parts = defaultdict(list)
    for planned in plan:
        if data := results.datasets.get(planned.settings.name):
            dataset = planned.work.dataset
            learners = [model for model in data.contenders if data.families[model] != "trivial"]
            suspects = suspect_labels(planned, outcomes, learners)
            parts["suspects"].append(suspects)
            parts["previews"].append(with_previews(suspects[["dataset", "sample"]][:MAX_PREVIEWS], dataset))
            if len(data.contenders) == 2:
                samples = pick_examples(Disagreement(data).answers)[["sample"]]
                parts["disputes"].append(with_previews(samples.assign(dataset=data.name), dataset))
    return replace(Results.of(results.info, tables | joined(parts)), config=config)


def _measure(
    resources: _Resources, config: "Config", cells: dict[str, "Cell"], files: dict[str, Path], journal: "Journal"
) -> dict[str, "Outcome"]:
    """Measure and store each cell that the journal lacks, and return every cell's outcome by its key."""
    from bench.runner.measure import Outcome
    from bench.runner.schedule import alone_then_together, dispatch, prepare

    pool = resources.pool
    outcomes = {key: Outcome(*entry) for key, entry in journal.reusable(cells).items()}
    missing = [cell for key, cell in cells.items() if key not in outcomes]
    shown = set()
    with progress_bar(len(cells), len(outcomes)) as advance:

        def preparing(cell: "Cell") -> None:
            advance(f"{cell.dataset}, features", 0)

        def finished(cell: "Cell", outcome: Outcome) -> None:
            journal.add(cell.key, outcome.row, outcome.arrays)
            status = "" if outcome.row["status"] == "ok" else f"{outcome.row['status']}: "
            where = f"{cell.dataset}, {cell.model}{', `explain`' if cell.follows else ''}"
            note = f"{where}: {status}{outcome.row['message']}"
            if outcome.row["message"] and note not in shown:
                shown.add(note)
                warn(note)
            advance(f"{cell.dataset}, {cell.model}", 1)

        needs = prepare(pool, config, missing, files, preparing)
        if resources.times_one_split and isinstance(pool, LocalPool):
            for stage, jobs in alone_then_together(list(cells.values()), missing, needs, outcomes, len(pool.workers)):
                pool.jobs = jobs
                dispatch(pool, config, stage, needs, outcomes, finished)
        else:
            dispatch(pool, config, missing, needs, outcomes, finished)
    return outcomes


def _finish_comparison(comparison: "Comparison", results: "Results", pending: Pending) -> dict[str, str]:
    """Wait for the recipes chosen on all rows, record them, and return the text of each config to write."""
    from bench.results.manifest import BestEntries

    datasets = results.info.datasets
    for cell, wait in pending:
        row = wait().row
        if row["status"] == "ok":
            datasets[cell.dataset].best[cell.model] = BestEntries(**row["entries"])
        else:
            warn(f"{cell.dataset}, {cell.model}: no recipe was chosen on all rows: {row['message']}")
    return comparison.files({name: info.model_dump()["best"] for name, info in datasets.items()})
