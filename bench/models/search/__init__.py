"""Exact nearest-neighbour search: a fast screen rules pairs out, and the rest are measured directly.

`distances` defines what a distance is. Screens only bound it from below, so the choice of screen
changes the time and never the answer.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import sparse

from bench.models.base import Matrix
from bench.models.search.byte_screen import ByteScreen
from bench.models.search.copies import find_copies
from bench.models.search.distances import LONG_ROW, Space, picked
from bench.models.search.float_screen import Float32Screen, FloatScreen
from bench.models.search.projection import WIDEST_FOR_COMPONENTS, ByteProjectionScreen, ProjectionScreen
from bench.models.search.scan import prepare, scan
from bench.models.search.screens import ManhattanScreen, Screen, SparseScreen
from bench.models.search.shortlist import TooLoose
from bench.models.search.text_screen import TextCosineScreen, TextScreen
from bench.models.search.tree import TreeSearch

# Where each method starts to pay. These change the time, never the answer.
WIDEST_FOR_TREE = 12
TREE_ROWS_PER_VISIT = 40
TREE_GROWTH = {"euclidean": 1.0, "manhattan": 0.6}  # how often each column doubles the rows that it takes
LEAST_FOR_TEXT = 500
LEAST_TO_PROJECT = 8000  # rows; projecting them costs as much as a brute-force search for a hundred queries
LEAST_TO_PROJECT_WIDE_PIXELS = 1600
MOST_DIRECTIONS_TO_PROJECT = 24


class Index:
    """Training rows, made ready for searches of about k neighbours. What a search has to add is kept for the next."""

    def __init__(self, train: Matrix, metric: str, k: int) -> None:
        self.metric = metric
        self.copies = find_copies(train)
        distinct = picked(train, self.copies.firsts) if self.copies else train
        self.space = Space(distinct, distinct[:1], metric)
        self.screens: dict[type[Screen], Screen] = {}
        self.tree = TreeSearch(self.space) if _tree_pays(self.space, k) else None
        if not self.tree:
            prepare(self._screen(next(_screens(self.space)), self.space))

    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and row numbers (n_queries, k) of the nearest training rows, by distance and then row."""
        repeated = find_copies(queries)
        space = self.space.asking(picked(queries, repeated.firsts) if repeated else queries)
        distances, rows = self._search(space, min(k, space.train.shape[0]))
        if self.copies:
            distances, rows = self.copies.spell_out(distances, rows, k)
        if self.metric == "euclidean":
            distances = np.sqrt(distances)
        return (picked(distances, repeated.groups), picked(rows, repeated.groups)) if repeated else (distances, rows)

    def _search(self, space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.tree and _tree_pays(space, k):
            distances, rows, tied = self.tree.nearest(space, k)
            if len(tied):
                distances[tied], rows[tied] = self._screened(space.asking(space.queries[tied]), k)
        elif self.metric == "cosine" and (whole := space.whole_queries()).any() and not whole.all():
            # Whole numbers have a formula of their own, and a query's answer must not depend on its batch.
            distances, rows = np.empty((len(whole), k)), np.empty((len(whole), k), dtype=np.intp)
            for part in (whole, ~whole):
                distances[part], rows[part] = self._screened(space.asking(space.queries[part]), k)
        else:
            distances, rows = self._screened(space, k)
        return distances, rows

    def _screened(self, space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
        for kind in _screens(space):
            with suppress(TooLoose):
                return scan(self._screen(kind, space), k)
        raise AssertionError("the last screen is never replaceable")

    def _screen(self, kind: type[Screen], space: Space) -> Screen:
        screen = self.screens.get(kind)
        if screen is None or not screen.suits(space):
            screen = self.screens[kind] = kind(space)
        return screen.asking(space)


def _tree_pays(space: Space, k: int) -> bool:
    n, width = space.train.shape
    if space.metric == "cosine" or sparse.issparse(space.train) or width > WIDEST_FOR_TREE:
        return False
    visited = k + 2 ** (width * TREE_GROWTH[space.metric])
    return n >= TREE_ROWS_PER_VISIT * visited


def _screens(space: Space) -> Iterator[type[Screen]]:
    """From the quickest to the tightest."""
    n, width = space.train.shape
    if sparse.issparse(space.train):
        if space.metric != "manhattan" and space.extent[0] >= 0 and n >= LEAST_FOR_TEXT:
            yield TextCosineScreen if space.metric == "cosine" else TextScreen
        yield SparseScreen
    if space.metric == "manhattan":
        yield ManhattanScreen
    wide, pixels = width > WIDEST_FOR_COMPONENTS, space.bytes and space.metric == "euclidean"
    if pixels and width >= LONG_ROW and n >= (LEAST_TO_PROJECT_WIDE_PIXELS if wide else LEAST_TO_PROJECT):
        yield ByteProjectionScreen
    elif (
        LONG_ROW <= width <= WIDEST_FOR_COMPONENTS
        and n >= LEAST_TO_PROJECT
        and space.known.directions < MOST_DIRECTIONS_TO_PROJECT
    ):
        yield ProjectionScreen
    if space.bytes and width >= LONG_ROW:
        yield ByteScreen
    if not wide:
        yield Float32Screen
    yield FloatScreen
