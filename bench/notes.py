"""Warnings, collected so that they can be stored with the results as well as shown."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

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
