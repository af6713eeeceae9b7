"""The terminal, Markdown and HTML reports ask the same questions of a run, which never changes."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from bench.results.store import StoredRun

Run = TypeVar("Run", bound=StoredRun)
Answer = TypeVar("Answer")


def remembered(function: Callable[[Run, str], Answer]) -> Callable[[Run, str], Answer]:
    """Work it out once for each data set, and forget it with the run."""
    answers: WeakKeyDictionary[Any, dict[str, Answer]] = WeakKeyDictionary()

    @wraps(function)
    def ask(run: Run, dataset: str) -> Answer:
        if dataset not in (known := answers.setdefault(run, {})):
            known[dataset] = function(run, dataset)
        return known[dataset]

    return ask
