"""Help the commands with their arguments: the program's name, wildcards, and the flags for reading a table."""

import glob
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated

import typer

from bench.data.tables.table_options import FLAGS, Names

Command = Callable[..., None]


def program() -> str:
    """Name this program as it was started. Under pipx or uvx, no `python` on the PATH has this package."""
    return "python -m bench" if sys.argv[0].endswith("__main__.py") else "nbknn-bench"


def with_wildcards(names: list[str]) -> list[str]:
    """Expand `*` and `?`, as Windows' shells do not. A name that exists, or matches nothing, stays as it is."""
    return [match for name in names for match in _matches(name) or [name]]


def _matches(name: str) -> list[str]:
    if os.path.lexists(name) or not {"*", "?"}.intersection(name):
        return []
    return sorted(glob.glob(os.path.expanduser(name).replace("[", "[[]")))


def with_table_flags(names: Iterable[str] = FLAGS) -> Callable[[Command], Command]:
    """Give a command these options of the `table` loader as flags. Its last parameter must be `**flags`."""

    def decorate(command: Command) -> Command:
        *declared, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*declared, *map(_parameter, names)])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    metavar, help = FLAGS[name].metadata["metavar"], FLAGS[name].metadata["help"]
    is_list = FLAGS[name].type in (Names, Names | None)
    single_type = str if metavar else bool
    value_type = list[str] if is_list else single_type
    option = typer.Option(metavar=metavar or None, help=f"{help} Repeatable." if is_list else help, show_default=False)
    annotation: object = Annotated[value_type | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def given_flags(flags: Mapping[str, object]) -> dict[str, object]:
    """Keep the flags that were given, with their values as a config would hold them."""
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    header = given.get("header")
    if isinstance(header, str):
        given["header"] = int(header) if header.isdecimal() else {"true": True, "false": False}.get(header, header)
    return given
