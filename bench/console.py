"""Progress and warnings on stderr. Users' text is never read as markup or as terminal control."""

import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.control import Control
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.segment import ControlType
from rich.text import Text

from bench.utils.wording import visible

REDRAW_SECONDS = 0.2
LOG_SECONDS = 30
NOTEBOOK_REDRAW_SECONDS = 3  # a saved notebook may keep every line
CONFIG_KEY = re.compile(r"`(\w+)(?:: ([^`]+))?`")

_flags: set[str] = set()
# In a notebook, rich would draw with widgets and warn where they are missing. Plain lines work everywhere.
IN_NOTEBOOK = Console().is_jupyter
stderr = Console(
    stderr=True,
    highlight=False,
    markup=False,
    emoji=False,
    soft_wrap=True,
    force_jupyter=False,
    force_terminal=False if IN_NOTEBOOK else None,
)


def shell_quoted(argument: str) -> str:
    """Quote an argument to paste into a shell. On Windows: for both shells, or failing that for PowerShell."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w:./\\-]+", argument):
        return argument
    if not re.search('["“”„$`%!]|\\\\$', argument):
        return f'"{argument}"'
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", argument) + "'"


def name_as_flags(keys: Iterable[str]) -> None:
    """From now on, messages call these keys of a config by the command's flags for them."""
    _flags.update(keys)


def _with_flags(message: str) -> str:
    def flag(match: re.Match[str]) -> str:
        key, value = match.groups("")
        if key not in _flags:
            return match[0]
        name = key.replace("_", "-")
        if value in ("true", "false") and key != "header":
            return f"--{name}" if value == "true" else f"--no-{name}"
        return f"--{name} {value.replace('[]', shell_quoted(''))}".strip()

    return CONFIG_KEY.sub(flag, message)


def warn(message: str) -> None:
    """Print a warning."""
    stderr.print(Text.assemble(("warning: ", "yellow"), visible(_with_flags(message))))


def print_error(message: str) -> None:
    """Print an error."""
    stderr.print(Text.assemble(("error: ", "bold red"), visible(_with_flags(message))))


def counter(what: str, total: int) -> Callable[[int], None]:
    """Make a function that shows how many are done. In a terminal it writes over the run's bar, from any process."""
    shown_at = -float("inf")

    def show(done: int) -> None:
        nonlocal shown_at
        if stderr.is_terminal or done == total or time.monotonic() - shown_at > LOG_SECONDS:
            if stderr.is_terminal:
                stderr.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))
            end = "" if stderr.is_terminal and done < total else "\n"
            stderr.print(visible(f"{what}: {done:,} of {total:,}"), end=end)
            shown_at = time.monotonic()

    return show


@contextmanager
def progress_bar(total: int, done: int) -> Iterator[Callable[[str, int], None]]:
    """Yield a function that names the work and counts cells. It draws between cells, never beside a timed one."""
    if done:
        stderr.print(f"Reusing {done:,} of {total:,} cells.")
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=stderr, auto_refresh=False, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total, completed=done)
        drawn_at = 0.0
        progress.refresh()

        def advance(label: str, cells: int) -> None:
            nonlocal drawn_at, done
            done += cells
            waited = time.monotonic() - drawn_at
            due = waited > NOTEBOOK_REDRAW_SECONDS if IN_NOTEBOOK else waited > REDRAW_SECONDS or not cells
            progress.update(task, completed=done, description=visible(label), refresh=due)
            if due:
                drawn_at = time.monotonic()
            if due and IN_NOTEBOOK:  # which has no cursor to move, but does start a line again
                print(f"{done}/{total} cells", end="\r", file=stderr.file, flush=True)

        yield advance
        progress.update(task, description="cells")
