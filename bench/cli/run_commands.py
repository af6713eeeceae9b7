"""The commands that run a comparison or a config, work on the results, and show what there is to choose from."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bench
from bench.cli.arguments import given_flags, program, with_table_flags, with_wildcards
from bench.console import name_as_flags, shell_quoted, stderr, warn
from bench.errors import Unsuitable, UserError, some, suggest
from bench.utils.wording import visible

if TYPE_CHECKING:
    from bench.gate.baseline import Baseline
    from bench.stats.analysis import AnalysedRun

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config file.")]
RunDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `run` wrote to.")]
Resume = Annotated[bool, typer.Option("--resume", help="Run only cells that are missing or failed.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
DATA_FILE = re.compile(r"\.\./datasets/([\w.-]+)")  # as an example config names it


@with_table_flags()
def compare(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, folders, archives or named sets.")],
    label: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="The column to predict; default: found, if it is clear.")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Test on this table, not on random splits.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave this column out. Repeatable.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Use this column, whatever it looks like. Repeatable.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="Keep rows that share this value on one side of a split.")
    ] = None,
    duplicates: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="Copies stay on one side of a split. `report` lets them cross it."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Train on earlier rows and test on later ones, by this column.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Of two classes, the one to find; default: `yes`, or the rarer.")
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="M", help="Default: accuracy. `list` shows the others.")] = None,
    folds: Annotated[int | None, typer.Option(metavar="K", help="Cross-validate in K folds; default: 5.")] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Use N holdouts instead; with --folds, N rounds of the folds.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Another model, by name or import path. Repeatable.")
    ] = None,
    pretrained: Annotated[
        bool, typer.Option("--pretrained", help="Also try a pretrained encoder's vectors; downloads it once.")
    ] = False,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="As --pretrained, with this encoder: a hub name or a folder.")
    ] = None,
    explain: Annotated[bool, typer.Option(help="Also measure why the models score as they do.")] = True,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/<the data's name>.")] = None,
    resume: Resume = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, metavar="N", help="Cells to run side by side; default: one a core, and one split alone."
        ),
    ] = None,
    scheduler: Scheduler = None,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Go on without damaged images.")] = False,
    **flags: object,
) -> None:
    """Naive Bayes or KNN on your data, each at its best. Needs no config."""
    from bench.runner.child import prepare_to_fork

    data = with_wildcards(data)
    options: dict[str, object] = {"label": label, "test": test, "ignore": ignore, "keep": keep, "group": group}
    options |= {"duplicates": duplicates, "metric": metric, "folds": folds, "seeds": seeds, "time": time}
    options |= {"explain": explain, "positive": positive, "pretrained": pretrained if encoder is None else encoder}
    options |= given_flags(flags | {"skip_unreadable": skip_unreadable or None})
    name_as_flags([*flags, "skip_unreadable", "label", "test", "ignore", "group"])
    with _resumable():
        fork = prepare_to_fork()
        from bench.api import compare_into

        results, folder = compare_into(
            lambda name: out or Path("results", name), data, resume, jobs, scheduler, fork, also=also, **options
        )
    assert folder is not None
    _print_outcome(results, folder)
    if len(data) == 1 and results.summary[results.info.config.metric].notna().any():
        print(visible(_how_to_save(results, folder)))
    _exit_if_failed(results)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        stderr.print("Interrupted. Add --resume to keep the cells that finished.")
        raise typer.Exit(130) from None


def _how_to_save(results: "AnalysedRun", folder: Path) -> str:
    """Give the command that saves the advised model, which after a draw need not be the one with the better score."""
    from bench.report.sections.verdict import model_to_use

    [data] = results.datasets.values()
    model = model_to_use(data)[0]
    command = f"{program()} train {shell_quoted(str(folder))} --model {shell_quoted(model)} --out model.skops"
    return f"To save {model}: {command}"


def run(
    config: ConfigFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/<the config's name>.")] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="DIR", help="Then check against this baseline.")] = None,
    resume: Resume = False,
    jobs: Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Cells to run side by side.")] = 1,
    scheduler: Scheduler = None,
    explain: Annotated[bool, typer.Option("--explain", help="Also measure why the models score as they do.")] = False,
    history: Annotated[Path | None, typer.Option(metavar="FILE", help="Append the scores to this CSV.")] = None,
) -> None:
    """Run an experiment and write its tables and reports."""
    from bench import api

    out = out or Path("results", config.stem)
    reference = None
    if baseline:  # read first, so that a wrong path costs no run
        from bench.gate.baseline import read_baseline
        from bench.gate.check import CHECK_FILES, withdraw_check
        from bench.results.folder import RunFolder

        if baseline.resolve() == out.resolve():
            raise UserError(f"{out}: the run would replace its own baseline. Save one elsewhere with `baseline`.")
        withdraw_check(out)
        reference = read_baseline(baseline)
        RunFolder(out).refuse_foreign(CHECK_FILES)
    with _resumable():
        results = api.run(config, out, resume=resume, jobs=jobs, scheduler=scheduler, explain=explain, history=history)
    _print_outcome(results, out)
    if reference:
        _check_against(out, reference)
    _exit_if_failed(results)


def _print_outcome(results: "AnalysedRun", folder: Path) -> None:
    from bench.report.writers import print_results

    print_results(results)
    print(visible(f"\nReport: {folder / 'report.html'}"))


def _exit_if_failed(results: "AnalysedRun") -> None:
    status = results.runs.status
    if status.isin(["error", "timeout"]).any() or not (status == "ok").any():
        raise typer.Exit(3)


def validate(config: ConfigFile) -> None:
    """Check a config and its data, and print the plan. Fits nothing."""
    from bench.config.load import load_config
    from bench.report.sections.cautions import leak_cautions
    from bench.report.sections.provenance import describe_setting
    from bench.runner.collect import describe_dataset
    from bench.runner.plan import plan_run

    n_cells = 0
    for planned in plan_run(load_config(config), dry=True):
        name = planned.settings.name
        schema = planned.work.dataset.schema
        info = describe_dataset(planned)
        n_cells += len(planned.cells)
        for note in [*planned.notes, *leak_cautions(info)]:
            warn(f"{name}: {note}")
        print(visible(f"{name}: {describe_setting(info)}"))
        for decision in info.decisions:
            print(visible(f"  {decision}"))
        if schema.label:
            print(visible(f"  label: {some(schema.label, 30)}"))
        print(visible(f"  classes: {some(info.classes, 30)}"))
        types = {column: "date" if schema.is_date(column) else info.columns[column] for column in info.columns}
        for column_type in ("number", "date", "category", "text"):
            if columns := [column for column in types if types[column] == column_type]:
                print(visible(f"  {column_type} columns: {some(columns, 30)}"))
        for model, steps in info.pipelines.items():
            print(visible(f"  {model}: {' → '.join(steps)}"))
            try:
                planned.work.builder().chain(planned.recipes[model])
            except Unsuitable as error:
                warn(f"{name}, {model}: will be skipped: {error}")
    print(f"The config is valid: {n_cells:,} cells to run.")


def report(
    folder: RunDirectory,
    export: Annotated[
        Path | None, typer.Option(metavar="DEST", help="Also write SVG, PDF, LaTeX and Markdown to this folder.")
    ] = None,
) -> None:
    """Rebuild a run's tables, pictures and reports from its raw files."""
    from bench.report.publish import rebuild_reports

    results = rebuild_reports(folder)
    _print_outcome(results, folder)
    if export:
        from bench.report.export import export_run

        lead = "Start with table.tex (or table.md) and methods.md; the rest are the report's figures and tables."
        print(visible(f"Exported {export_run(results, export):,} files to {export}. {lead}"))


def history(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV that `run --history` appends to.")],
    out: Annotated[Path | None, typer.Option(metavar="PAGE", help="Default: FILE, ending in .html.")] = None,
) -> None:
    """Draw the scores and times of a history, and mark where data, config, code or versions changed."""
    from bench.gate.history import publish_trend

    page = out or file.parent / f"{file.stem}.html"
    for line in [*publish_trend(file, page), f"Page: {page}"]:
        print(visible(line))


def baseline(
    folder: RunDirectory,
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A folder, or a .json file.")],
) -> None:
    """Save a run as a small baseline to commit."""
    from bench.gate.baseline import baseline_of, write_baseline
    from bench.results.store import StoredRun

    saved = baseline_of(StoredRun.read(folder))
    print(visible(f"Saved {len(saved.cells):,} cells to {write_baseline(saved, destination)}"))


def check(
    folder: RunDirectory,
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="A baseline, or another run.")],
) -> None:
    """Compare a run with a baseline; exit 1 if it is worse."""
    from bench.gate.baseline import read_baseline
    from bench.gate.check import withdraw_check

    withdraw_check(folder)
    _check_against(folder, read_baseline(baseline))


def _check_against(folder: Path, reference: "Baseline") -> None:
    from bench.gate.check import publish_check
    from bench.gate.findings import terminal_text

    outcome = publish_check(folder, reference)
    print(terminal_text(outcome))
    if outcome.fails:
        raise typer.Exit(1)


def list_all() -> None:
    """List the loaders, features, models and metrics with their options."""
    from bench.registry import LOADERS, METRICS, MODELS, STEPS, loader_for, resolve_model, step_factory

    _print_section("Loaders (or the import path of a function)", {name: loader_for(name) for name in LOADERS})
    _print_section("\nFeatures (or the import path of a transformer)", {name: step_factory(name) for name in STEPS})
    print(f"  {'union':19}Steps side by side: {{union: [a, b], weights: [1, 2]}}")
    models = {name: resolve_model(name, {}, "fast").factory for name in MODELS}
    _print_section("\nModels (or the import path of an estimator)", models)
    _print_section("\nMetrics", {name: spec.score for name, spec in METRICS.items()}, with_options=False)
    print(f"\nExamples for `init`: {', '.join(example_names())}")


def _print_section(title: str, entries: Mapping[str, Callable[..., object]], with_options: bool = True) -> None:
    from bench.utils.options import describe_options

    print(title)
    for name, factory in entries.items():
        summary = (inspect.getdoc(factory) or "").partition("\n")[0]
        print(textwrap.fill(summary, 100, initial_indent=f"  {name:19}", subsequent_indent=" " * 21))
        if with_options and (options := describe_options(factory)):
            print(textwrap.fill(options, 100, initial_indent=" " * 23, subsequent_indent=" " * 23))


def init(example: Annotated[str, typer.Argument(help="`list` shows the examples.")] = "faces") -> None:
    """Write an example config into this folder."""
    name = example.removesuffix(".yaml")
    if name not in example_names():
        raise UserError(f"there is no example '{name}'. {suggest(name, example_names())}")
    text = (_examples() / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
    config = Path(f"{name}.yaml")
    files = {config: DATA_FILE.sub(r"\1", text).replace("configs/", "").encode()}
    files |= {Path(file): (_examples() / "datasets" / file).read_bytes() for file in DATA_FILE.findall(text)}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise UserError(f"{path} already exists, and is left as it is. Move it, or use another folder.")
    for path, content in files.items():
        path.write_bytes(content)
    print(f"Wrote {' and '.join(map(str, files))}. Next: {program()} run {config}")


def example_names() -> list[str]:
    """List the example configs that `init` can write."""
    return sorted(path.stem for path in (_examples() / "configs").glob("*.yaml"))


def _examples() -> Path:
    """Find the examples' folder. A wheel carries them inside the package; in a clone they lie beside it."""
    package = Path(bench.__file__).parent
    return package / "examples" if (package / "examples").is_dir() else package.parent
