"""A view is one preparation of the samples, with the settings of one model to try on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.features.chain import Chain, Transformer
from bench.models.base import Classifier
from bench.models.grid_knn import Distance, GridKNN, Votes

NEIGHBOURS = (3, 6, 12, 25, 50, 100)
VOTES: tuple[Votes, ...] = ("uniform", "distance", "linear", "cubic")

Steps = tuple[Transformer, ...]


@dataclass(frozen=True)
class View:
    """Views that start with the very same step objects share those steps' work."""

    words: str
    steps: Steps
    settings: tuple[tuple[dict[str, Any], Classifier], ...]  # what sets each model apart, and the model

    @property
    def chain(self) -> Chain:
        return Chain([type(step).__name__ for step in self.steps], list(self.steps))


@dataclass(frozen=True)
class Size:
    """Of the training rows. It alone decides the effort, so that a rerun gives the same answer."""

    rows: int
    classes: int
    fewest_known: int  # the rows that the smallest inner fold learns from
    has_shares: bool = False  # so every row speaks of every class


def nb_view(words: str, steps: Steps, kind: type[Classifier], **grid: tuple[Any, ...]) -> View:
    """`grid` has the values of at most one option."""
    points = [{name: value} for name, values in grid.items() for value in values] or [{}]
    return View(words, steps, tuple((point, kind(**point)) for point in points))


def knn_view(words: str, steps: Steps, metric: Distance, size: Size, votes: tuple[Votes, ...] = VOTES) -> View:
    """A k far past a class's size would only blur the classes."""
    most = np.clip(size.rows if size.has_shares else 2 * size.rows // size.classes, NEIGHBOURS[0], NEIGHBOURS[-1])
    most = min(most, size.fewest_known - 1)
    points = [{"n_neighbors": 1, "weights": "uniform"}]
    points += [{"n_neighbors": k, "weights": weights} for k in NEIGHBOURS if k <= most for weights in votes]
    settings = [(point | {"metric": metric}, GridKNN(**point, metric=metric)) for point in points]  # type: ignore[arg-type]
    return View(f"KNN on {words}", steps, tuple(settings))
