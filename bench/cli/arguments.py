"""What depends on the user's shell, and on how this program was started."""

import glob
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from bench.data.tables.table_options import FLAGS, Names


def program() -> str:
    """Under pipx or uvx, no `python` on the PATH has this package."""
    return "python -m bench" if sys.argv[0].endswith("__main__.py") else "nbknn-bench"


def with_wildcards(names: list[str]) -> list[str]:
    """Windows' shells leave `*` and `?` to the program. A name that exists, or matches nothing, stays as it is."""
    return [match for name in names for match in _matches(name) or [name]]


def _matches(name: str) -> list[str]:
    if os.path.lexists(name) or not {"*", "?"}.intersection(name):
        return []
    return sorted(glob.glob(os.path.expanduser(name).replace("[", "[[]")))


# JOINED: Give a command the `table` loader's options as flags.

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
