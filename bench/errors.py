"""What is raised when the fault lies in the input, and the wording that such messages share."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from textwrap import shorten
from types import ModuleType

LONGEST_VALUE = 200


class UserError(ValueError):
    """A mistake in a command, config or data file. The message names the cause and the way out."""


class Unsuitable(Exception):
    """This model or step cannot work on this data; its cell is skipped."""


def suggest(wrong: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or lists the names when none is near."""
    names = {str(name).casefold(): str(name) for name in valid}
    if near := get_close_matches(str(wrong).casefold(), names, n=1):
        return f"Did you mean '{names[near[0]]}'?"
    return f"Choose from: {some(names.values(), 20)}." if names else "There are none to choose from."


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def brief(value: object) -> str:
    """A value for a message, which a whole array or table would flood."""
    return shorten(repr(value), LONGEST_VALUE, placeholder=" …")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(extra, purpose, str(error)) from error


def missing_extra(extra: str, purpose: str, cause: str) -> UserError:
    command = f'pip install "nbknn-bench[{extra}]"'
    return UserError(f"{purpose} needs the '{extra}' extra ({cause}). Where nbknn-bench is installed, run: {command}")


# JOINED: Warnings, collected so that they can be stored with the results as well as shown.

FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning, ImportWarning)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Yield a list that holds, once the block ends, each different warning raised within it."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield notes
        finally:
            messages = (str(note.message) for note in caught or () if not issubclass(note.category, FOR_DEVELOPERS))
            notes += dict.fromkeys(" ".join(message.split()) for message in messages)
