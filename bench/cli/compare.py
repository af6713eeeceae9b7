"""The command that needs no config."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.experiments import Jobs, exit_if_failed, print_outcome
from bench.cli.shell import program, with_wildcards
from bench.cli.table_flags import given_flags, with_table_flags
from bench.console import name_as_flags, shell_quoted, visible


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
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Split with the seeds 0 to N-1; default: 5.")] = None,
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
    jobs: Jobs = 1,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Go on without damaged images.")] = False,
    **flags: Any,
) -> None:
    """Naive Bayes or KNN on your data, each at its best. Needs no config."""
    from bench import api

    data = with_wildcards(data)
    options: dict[str, Any] = {
        "label": label,
        "test": test,
        "ignore": ignore,
        "keep": keep,
        "group": group,
        "duplicates": duplicates,
        "metric": metric,
        "seeds": seeds,
        "explain": explain,
    }
    options |= {"time": time, "positive": positive, "pretrained": pretrained if encoder is None else encoder}
    options |= given_flags(flags | {"skip_unreadable": skip_unreadable or None})
    name_as_flags([*flags, "skip_unreadable", "label", "test", "ignore", "group"])
    results, folder = api.compare_into(lambda name: out or Path("results", name), data, also=also, jobs=jobs, **options)
    assert folder is not None
    print_outcome(results, folder)
    if len(data) == 1:
        print(visible(f"To save the best model: {program()} train {shell_quoted(str(folder))} --out model.skops"))
    exit_if_failed(results)
