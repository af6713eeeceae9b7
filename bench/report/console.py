"""Progress and warnings on stderr. Users' text is never read as markup or as terminal control."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

REDRAW_SECONDS = 0.2
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

stderr = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def visible(text: object) -> str:
    """The text with control characters shown as escapes."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def warn(message: str) -> None:
    stderr.print(Text.assemble(("warning: ", "yellow"), visible(message)))


def complain(message: str) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), visible(message)))


@contextmanager
def progress_bar(total: int, done: int) -> Iterator[Callable[[str], None]]:
    """Yield a function that counts a cell. The bar is drawn between cells, never beside a timed one."""
    if done:
        stderr.print(f"Reusing {done:,} of {total:,} cells.")
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=stderr, auto_refresh=False, redirect_stdout=False) as progress:
        task, drawn = progress.add_task("", total=total, completed=done), 0.0
        progress.refresh()

        def advance(label: str) -> None:
            nonlocal drawn
            if due := time.monotonic() - drawn > REDRAW_SECONDS:
                drawn = time.monotonic()
            progress.update(task, advance=1, description=visible(label), refresh=due)

        yield advance
        progress.update(task, description="cells")
