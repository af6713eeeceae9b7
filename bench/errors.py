"""The errors for faults in the input, the wording that their messages share, and the collecting of warnings."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from textwrap import shorten
from types import ModuleType

MAX_VALUE_LENGTH = 200
FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning, ImportWarning)


class UserError(ValueError):
    """A mistake in a command, config or data file. The message names the cause and the way out."""


class Unsuitable(Exception):
    """This model or step cannot work on this data; its cell is skipped."""


def suggest(wrong: object, valid: Iterable[object]) -> str:
    """Write a sentence that offers the nearest valid name, or lists the names when none is near."""
    names = {str(name).casefold(): str(name) for name in valid}
    if near := get_close_matches(str(wrong).casefold(), names, n=1):
        return f"Did you mean '{names[near[0]]}'?"
    return f"Choose from: {some(names.values(), 20)}." if names else "There are none to choose from."


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items, and say how many more there are."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def brief(value: object) -> str:
    """Shorten a value for a message, which a whole array or table would flood."""
    return shorten(repr(value), MAX_VALUE_LENGTH, placeholder=" …")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(extra, purpose, str(error)) from error


def missing_extra(extra: str, purpose: str, cause: str) -> UserError:
    """Make the error that says which extra to install, and how."""
    command = f'pip install "nbknn-bench[{extra}]"'
    return UserError(f"{purpose} needs the '{extra}' extra ({cause}). Where nbknn-bench is installed, run: {command}")


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Collect warnings to store with the results. The list holds each different one once the block ends."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield notes
        finally:
            messages = (str(note.message) for note in caught or () if not issubclass(note.category, FOR_DEVELOPERS))
            notes += dict.fromkeys(" ".join(message.split()) for message in messages)
