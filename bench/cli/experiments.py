"""Commands that run a config or work on its results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.console import stderr, visible, warn
from bench.errors import Unsuitable, UserError, some

if TYPE_CHECKING:
    from bench.analysis.tables import AnalysedRun
    from bench.results.baseline import Baseline

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `run` wrote to.")]
Jobs = Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Cells to run side by side.")]


def run(
    config: ConfigFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/<the config's name>.")] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="DIR", help="Then check against this baseline.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Run only cells that are missing or failed.")] = False,
    jobs: Jobs = 1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Also measure why the models score as they do.")] = False,
    history: Annotated[Path | None, typer.Option(metavar="FILE", help="Append the scores to this CSV.")] = None,
) -> None:
    """Run an experiment and write its tables and reports."""
    from bench import api

    out, reference = out or Path("results", config.stem), None
    if baseline:  # read first, so that a wrong path costs no run
        from bench.report.publish import CHECK_FILES, withdraw_check
        from bench.results.baseline import read_baseline
        from bench.results.folder import RunFolder as Folder

        if baseline.resolve() == out.resolve():
            raise UserError(f"{out}: the run would replace its own baseline. Save one elsewhere with `baseline`.")
        withdraw_check(out)
        reference = read_baseline(baseline)
        Folder(out).refuse_foreign(CHECK_FILES)
    try:
        results = api.run(config, out, resume=resume, jobs=jobs, scheduler=scheduler, explain=explain, history=history)
    except KeyboardInterrupt:
        stderr.print("Interrupted. Add --resume to keep the cells that finished.")
        raise typer.Exit(130) from None
    print_outcome(results, out)
    if reference:
        _judge(out, reference)
    exit_if_failed(results)


def print_outcome(results: "AnalysedRun", folder: Path) -> None:
    from bench.report.terminal import print_results

    print_results(results)
    print(visible(f"\nReport: {folder / 'report.html'}"))


def exit_if_failed(results: "AnalysedRun") -> None:
    status = results.runs.status
    if status.isin(["error", "timeout"]).any() or not (status == "ok").any():
        raise typer.Exit(3)


def validate(config: ConfigFile) -> None:
    """Check a config and its data, and print the plan. Fits nothing."""
    from bench.config.load import load_config
    from bench.report.cautions import leak_cautions
    from bench.report.tables import setting
    from bench.runner.manifest import dataset_facts
    from bench.runner.plan import plan_run

    total = 0
    for planned in plan_run(load_config(config), fetch=False):
        dataset = planned.settings
        facts, total = dataset_facts(planned), total + len(planned.cells)
        for note in [*planned.notes, *leak_cautions(facts)]:
            warn(f"{dataset.name}: {note}")
        print(visible(f"{dataset.name}: {setting(facts, len({(cell.seed, cell.fold) for cell in planned.cells}))}"))
        for decision in facts["decisions"]:
            print(visible(f"  {decision}"))
        if label := planned.work.dataset.schema.label:
            print(visible(f"  label: {some(label, 30)}"))
        print(visible(f"  classes: {some(facts['classes'], 30)}"))
        kinds = {
            name: "date" if planned.work.dataset.schema.is_date(name) else own for name, own in facts["columns"].items()
        }
        for kind in ("number", "date", "category", "text"):
            if names := [name for name, own in kinds.items() if own == kind]:
                print(visible(f"  {kind} columns: {some(names, 30)}"))
        for model, steps in facts["pipelines"].items():
            print(visible(f"  {model}: {' → '.join(steps)}"))
            try:
                planned.work.builder().chain(planned.recipes[model])
            except Unsuitable as error:
                warn(f"{dataset.name}, {model}: will be skipped: {error}")
    print(f"The config is valid: {total:,} cells to run.")


def report(
    folder: RunFolder,
    export: Annotated[
        Path | None, typer.Option(metavar="DEST", help="Also write SVG, PDF, LaTeX and Markdown to this folder.")
    ] = None,
) -> None:
    """Rebuild a run's tables, pictures and reports from its raw files."""
    from bench.report.publish import rebuild_reports

    print_outcome(results := rebuild_reports(folder), folder)
    if export:
        from bench.report.export import export_run

        print(visible(f"Exported {export_run(results, export):,} files to {export}"))


def history(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV that `run --history` appends to.")],
    out: Annotated[Path | None, typer.Option(metavar="PAGE", help="Default: FILE, ending in .html.")] = None,
) -> None:
    """Draw the scores and times of a history, and mark where data, config, code or versions changed."""
    from bench.report.trend import publish_trend

    page = out or file.parent / f"{file.stem}.html"
    for line in [*publish_trend(file, page), f"Page: {page}"]:
        print(visible(line))


def baseline(
    folder: RunFolder, destination: Annotated[Path, typer.Argument(metavar="DEST", help="A folder, or a .json file.")]
) -> None:
    """Save a run as a small baseline to commit."""
    from bench.results.baseline import baseline_of, write_baseline
    from bench.results.store import StoredRun

    saved = baseline_of(StoredRun.read(folder))
    print(visible(f"Saved {len(saved.cells):,} cells to {write_baseline(saved, destination)}"))


def check(
    folder: RunFolder, baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="A baseline, or another run.")]
) -> None:
    """Compare a run with a baseline; exit 1 if it is worse."""
    from bench.report.publish import withdraw_check
    from bench.results.baseline import read_baseline

    withdraw_check(folder)
    _judge(folder, read_baseline(baseline))


def _judge(folder: Path, reference: "Baseline") -> None:
    from bench.report.gate import terminal_text
    from bench.report.publish import publish_check

    outcome = publish_check(folder, reference)
    print(terminal_text(outcome))
    if outcome.fails:
        raise typer.Exit(1)
