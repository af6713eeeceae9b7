"""Give a command the `table` loader's options as flags."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from bench.data.tables.options import FLAGS, Names

Command = Callable[..., None]


def with_table_flags(names: Iterable[str] = FLAGS) -> Callable[[Command], Command]:
    """Decorate a command whose last parameter is `**flags`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *map(_parameter, names)])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    metavar, help = FLAGS[name].metadata["metavar"], FLAGS[name].metadata["help"]
    is_list = FLAGS[name].type in (Names, Names | None)
    kind: Any = list[str] if is_list else str if metavar else bool
    option = typer.Option(metavar=metavar or None, help=f"{help} Repeatable." if is_list else help, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def given_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that were given, as a config would hold them."""
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    if header := given.get("header"):
        given["header"] = int(header) if header.isdecimal() else {"true": True, "false": False}.get(header, header)
    return given
