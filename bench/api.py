"""`run`, `compare` and `train`. A whole run is: config, data, plan, measure, store, report."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loky import cpu_count

from bench.console import progress_bar, warn
from bench.errors import UserError
from bench.runner.child import import_for_later
from bench.runner.pools import LocalPool, Pool, dispatch, prepare
from bench.utils.files import folders_to_record

if TYPE_CHECKING:
    from bench.comparison.setup import Comparison
    from bench.config.load import Config, ConfigSource
    from bench.report.publish import Results
    from bench.results.journal import Journal
    from bench.runner.measure import Cell, Outcome
    from bench.runner.plan import Planned
    from bench.serving.model import TrainedModel


def run(
    config: "ConfigSource",
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    explain: bool = False,
    history: str | os.PathLike[str] | None = None,
) -> "Results":
    """Run the experiment that a YAML file, or a dict of the same shape, describes.

    In a dict, a data set may be a DataFrame or `(X, y)`, and a model or a step may be an object of your own.
    With `out`, the result files and reports are written to that folder. Progress and warnings go to stderr.
    `explain` turns on the config's key of that name. `history` is a CSV file to append the scores to.
    A cell that fails is a row of `runs`; a mistake in the config or data raises `UserError`.
    """
    if resume and out is None:
        raise UserError("`resume` needs `out`, the folder of the run to take up.")
    with _workers(jobs, scheduler) as (stack, pool, scratch):
        from bench.config.load import load_config
        from bench.gate.history import append_history, check_history, history_rows
        from bench.report.publish import run_files

        settings, file = load_config(config), _folder(history)
        if file:  # first, so that a wrong path costs no run
            check_history(file)
            own = run_files([dataset.name for dataset in settings.datasets])
            if out and file.resolve() in (Path(out, name).expanduser().resolve() for name in own):
                raise UserError(f"{file}: is one of the run's own files. Give the history another name.")
        settings = settings.model_copy(update={"explain": True}) if explain else settings
        results = _run(stack, pool, scratch, settings, _folder(out), resume)
    if file:
        append_history(file, history_rows(results))
    return results


def compare(
    data: Any,
    *more: Any,
    label: Any = None,
    test: Any = None,
    ignore: Any = None,
    keep: Any = None,
    group: Any = None,
    duplicates: str | None = None,
    time: Any = None,
    positive: Any = None,
    metric: str | None = None,
    seeds: int | None = None,
    also: Any = None,
    pretrained: bool | str | os.PathLike[str] = False,
    explain: bool = True,
    out: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    **options: Any,
) -> "Results":
    """Naive Bayes against KNN, each at its best, with no config.

    `data` is a path, a named set, a DataFrame or `(X, y)`; more arguments are more data sets. The keywords are the
    command's flags, and `options` are the loader's. `also` is a model, a list of them, or a dict that names them.
    `pretrained` is True, or the encoder. Files are written only with `out`.
    """
    options |= {
        "label": label,
        "test": test,
        "ignore": ignore,
        "keep": keep,
        "group": group,
        "duplicates": duplicates,
        "metric": metric,
        "seeds": seeds,
    }
    options |= {"time": time, "positive": positive, "pretrained": pretrained, "explain": explain}
    return compare_into(lambda _: _folder(out), [data, *more], also=also, jobs=jobs, **options)[0]


def compare_into(
    folder_for: Callable[[str], Path | None], data: list[Any], *, jobs: int, **options: Any
) -> "tuple[Results, Path | None]":
    """`folder_for` is given the comparison's name."""
    with _workers(jobs, None) as (stack, pool, scratch):
        pool.here.lend(import_for_later)
        from bench.comparison.setup import plan_comparison
        from bench.config.load import load_config

        comparison = plan_comparison(data, **options)
        config, out = load_config(comparison.config, comparison.name), folder_for(comparison.name)
        return _run(stack, pool, scratch, config, out, resume=False, comparison=comparison), out


def train(source: "Results | ConfigSource", *, dataset: str | None = None, model: str | None = None) -> "TrainedModel":
    """Fit a model on all of a data set. Of a finished run or its folder, the winner; or one of a config's models."""
    from bench.config.load import load_config
    from bench.report.publish import Results, load_results
    from bench.serving.train import train as train_from_config
    from bench.serving.train import train_from_run

    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        source = load_results(source)
    if isinstance(source, Results):
        return train_from_run(source, source.config, source.folder, dataset, model)
    return train_from_config(load_config(source), dataset, model)


def _folder(out: str | os.PathLike[str] | None) -> Path | None:
    return None if out is None else Path(out).expanduser()


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[tuple[ExitStack, Pool, Path]]:
    """Started first, so that the workers import their libraries while this process imports its own."""
    if jobs < 1 or (scheduler and jobs > 1):
        raise UserError("--jobs must be 1 or more, and does not go with --scheduler: start more Dask workers.")
    with ExitStack() as stack:
        scratch = stack.enter_context(_scratch_folder())
        yield stack, stack.enter_context(closing(_cluster(scheduler) if scheduler else LocalPool(jobs))), scratch


def _cluster(address: str) -> Pool:
    from bench.runner.cluster import ClusterPool

    return ClusterPool(address)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A temporary folder that loky's tracker process removes if this one is killed."""
    from loky.backend import resource_tracker

    with tempfile.TemporaryDirectory(prefix="nbknn-bench-", ignore_cleanup_errors=True) as folder:
        resource_tracker.register(folder, "folder")
        try:
            yield Path(folder)
        finally:
            resource_tracker.unregister(folder, "folder")


def _run(
    stack: ExitStack,
    pool: Pool,
    scratch: Path,
    config: "Config",
    out: Path | None,
    resume: bool,
    comparison: "Comparison | None" = None,
) -> "Results":
    from bench.features.shared import size_limit
    from bench.report.publish import publish_run, run_files
    from bench.results.folder import open_for_writing
    from bench.results.journal import open_journal
    from bench.results.manifest import BestEntries

    size_limit()  # a bad setting is refused before the work
    folder = out and stack.enter_context(open_for_writing(out))
    if folder:
        configs = comparison.file_names if comparison else []
        folder.refuse_foreign(run_files([dataset.name for dataset in config.datasets]) + configs)
    files = {dataset.name: scratch / f"{index}.data" for index, dataset in enumerate(config.datasets)}
    plan = []
    for planned in plan_with_probes(config):
        planned = planned.spilled_to(files[planned.settings.name])
        plan.append(planned)
        for note in planned.notes:
            warn(f"{planned.settings.name}: {note}")

    cells = {cell.key: cell for planned in plan for cell in [*planned.cells, *planned.probes]}
    journal = stack.enter_context(open_journal(folder.private if folder else scratch, fresh=not resume))
    outcomes = _measure(pool, config, cells, files, journal)
    last = [
        cell for planned in plan for cell in planned.on_all_rows(comparison.families if comparison else (), outcomes)
    ]
    waiting = [pool.here.begin(cell, files[cell.dataset], cpu_count()) for cell in last]
    results = results_of(config, plan, outcomes)
    datasets = results.info.datasets
    for name, decisions in comparison.decisions.items() if comparison else ():
        datasets[name].decisions[:0] = decisions

    def finish_comparison() -> dict[str, str]:
        for cell, row in zip(last, (wait().row for wait in waiting), strict=True):
            if row["status"] == "ok":
                datasets[cell.dataset].best[cell.model] = BestEntries(**row["entries"])
            else:
                warn(f"{cell.dataset}, {cell.model}: no recipe was chosen on all rows: {row['message']}")
        return (
            comparison.files({name: info.model_dump()["best"] for name, info in datasets.items()}) if comparison else {}
        )

    if folder:
        results.info.config.folders = folders_to_record(config.folders, folder.path)
        publish_run(results, folder, finish_comparison if comparison else None, pool.here.lend)
        journal.keep_only(cells)
    else:
        finish_comparison()
    return results


def plan_with_probes(config: "Config") -> "Iterator[Planned]":
    """Plan each data set's cells, and with `explain` its probes."""
    from bench.explain.model_probes import with_probes
    from bench.runner.plan import plan_run

    return map(with_probes, plan_run(config)) if config.explain else plan_run(config)


def results_of(config: "Config", plan: "list[Planned]", outcomes: dict[str, "Outcome"]) -> "Results":
    """Gather the cells' outcomes into a run's manifest and raw tables."""
    import pandas as pd

    from bench.explain.disagreements import Disagreement, pick_examples
    from bench.explain.model_probes import probe_tables
    from bench.report.publish import Results
    from bench.runner.collect import collect, describe_run, with_previews

    parts = defaultdict(list)
    for planned in plan:
        probed = probe_tables(planned, outcomes) if config.explain else ()
        for name, table in [*collect(planned, outcomes).items(), *probed]:
            if len(table):
                parts[name].append(table)
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    results, disputes = Results.of(describe_run(config, plan), tables), [pd.DataFrame()]
    # The examples of a disagreement come last, as only the scores say which two models it is between.
    for planned in plan:
        data = results.datasets.get(planned.settings.name)
        if data and len(data.contenders) == 2:
            samples = pick_examples(Disagreement(data).answers)[["sample"]]
            disputes.append(with_previews(samples.assign(dataset=data.name), planned.work.dataset))
    tables["disputes"] = pd.concat(disputes, ignore_index=True)
    return replace(Results.of(results.info, tables), config=config)


def _measure(
    pool: Pool, config: "Config", cells: dict[str, "Cell"], files: dict[str, Path], journal: "Journal"
) -> dict[str, "Outcome"]:
    """Every cell's outcome by its key: from the journal if it is there, and otherwise measured and stored."""
    from bench.runner.measure import Outcome

    outcomes = {key: Outcome(*entry) for key, entry in journal.reusable(cells).items()}
    missing, shown = [cell for key, cell in cells.items() if key not in outcomes], set()
    with progress_bar(len(cells), len(outcomes)) as advance:

        def preparing(cell: "Cell") -> None:
            advance(f"{cell.dataset}, features", 0)

        def finished(cell: "Cell", outcome: Outcome) -> None:
            journal.add(cell.key, outcome.row, outcome.arrays)
            outcomes[cell.key] = outcome
            status = "" if outcome.row["status"] == "ok" else f"{outcome.row['status']}: "
            where = f"{cell.dataset}, {cell.model}{', `explain`' if cell.follows else ''}"
            note = f"{where}: {status}{outcome.row['message']}"
            if outcome.row["message"] and note not in shown:
                shown.add(note)
                warn(note)
            advance(f"{cell.dataset}, {cell.model}", 1)

        def probes_a_failure(cell: "Cell") -> bool:
            return cell.follows in outcomes and outcomes[cell.follows].row["status"] != "ok"

        needs = prepare(pool, missing, files, config.timing.threads, config.timeout, preparing)
        dispatch(pool, missing, needs, config.timing.threads, config.timeout, finished, probes_a_failure)
    return outcomes
