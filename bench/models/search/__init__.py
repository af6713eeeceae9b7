"""Exact nearest-neighbour search: a fast screen rules pairs out, and the rest are measured directly.

`distances` defines what a distance is. Screens only bound it from below, so the choice of screen
changes the time and never the result. Identical rows are searched for, and among, only once.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bench.models.search.distances import BLOCK_ELEMENTS, LONG_ROW, MAX_WIDTH_FOR_COMPONENTS, Space, copy_rows
from bench.models.search.float_screens import ByteProjectionScreen, Float32Screen, FloatScreen, ProjectionScreen
from bench.models.search.screens import ByteScreen, ManhattanScreen, Screen, SparseScreen
from bench.models.search.shortlist import TooLoose, prepare, scan
from bench.models.search.text_screens import TextCosineScreen, TextScreen
from bench.models.search.tree import TreeSearch
from bench.utils.rows import Matrix, blocks, first_of_group

# Where each method starts to pay. These change the time, never the result.
MAX_WIDTH_FOR_TREE = 12
TREE_ROWS_PER_VISIT = 40
TREE_GROWTH = {"euclidean": 1.0, "manhattan": 0.6}  # how often each column doubles the rows that it takes
MIN_FOR_TEXT = 500
MIN_TO_PROJECT = 8000  # rows; projecting them costs as much as a brute-force search for a hundred queries
MIN_TO_PROJECT_WIDE_PIXELS = 1600
MAX_DIRECTIONS_TO_PROJECT = 24
MIN_ROWS_FOR_COPIES = 512
SAMPLE_FACTOR = 8  # times the root of the rows; if each row has one copy, 32 such pairs then meet in the sample
MIN_SAMPLED_COPIES = 12
MAX_DISTINCT = 0.9  # of the rows; with fewer copies, setting them aside costs more than it saves


class Index:
    """Training rows, made ready for searches of about k neighbours. What a search has to add is kept for the next."""

    def __init__(self, train: Matrix, metric: str, k: int) -> None:
        self.metric = metric
        self.copies = find_copies(train)
        distinct = copy_rows(train, self.copies.firsts) if self.copies else train
        self.space = Space(distinct, distinct[:1], metric)
        self.screens: dict[type[Screen], Screen] = {}
        self.tree = TreeSearch(self.space) if _tree_pays(self.space, k) else None
        if not self.tree:
            prepare(self._screen(next(_screens(self.space)), self.space))

    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the distances and numbers (n_queries, k) of the nearest training rows, by distance and then row."""
        repeated = find_copies(queries)
        space = self.space.with_queries(copy_rows(queries, repeated.firsts) if repeated else queries)
        distances, rows = self._search(space, min(k, space.train.shape[0]))
        if self.copies:
            distances, rows = self.copies.expand(distances, rows, k)
        if self.metric == "euclidean":
            distances = np.sqrt(distances)
        if repeated:
            distances, rows = copy_rows(distances, repeated.groups), copy_rows(rows, repeated.groups)
        return distances, rows

    def _search(self, space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.tree and _tree_pays(space, k):
            distances, rows, tied = self.tree.nearest(space, k)
            if len(tied):
                distances[tied], rows[tied] = self._screened(space.with_queries(space.queries[tied]), k)
        elif self.metric == "cosine" and (whole := space.whole_queries()).any() and not whole.all():
            # Whole numbers have a formula of their own, and a query's result must not depend on its batch.
            distances, rows = np.empty((len(whole), k)), np.empty((len(whole), k), dtype=np.intp)
            for part in (whole, ~whole):
                distances[part], rows[part] = self._screened(space.with_queries(space.queries[part]), k)
        else:
            distances, rows = self._screened(space, k)
        return distances, rows

    def _screened(self, space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
        for screen_type in _screens(space):
            with suppress(TooLoose):
                return scan(self._screen(screen_type, space), k)
        raise AssertionError("the last screen is never replaceable")

    def _screen(self, screen_type: type[Screen], space: Space) -> Screen:
        screen = self.screens.get(screen_type)
        if screen is None or not screen.suits(space):
            screen = self.screens[screen_type] = screen_type(space)
        return screen.with_queries(space)


def _tree_pays(space: Space, k: int) -> bool:
    n, width = space.train.shape
    if space.metric == "cosine" or sparse.issparse(space.train) or width > MAX_WIDTH_FOR_TREE:
        return False
    visited = k + 2 ** (width * TREE_GROWTH[space.metric])
    return n >= TREE_ROWS_PER_VISIT * visited


def _screens(space: Space) -> Iterator[type[Screen]]:
    """Yield the screens that suit the data, from the quickest to the tightest."""
    n, width = space.train.shape
    if sparse.issparse(space.train):
        if space.metric != "manhattan" and space.extent[0] >= 0 and n >= MIN_FOR_TEXT:
            yield TextCosineScreen if space.metric == "cosine" else TextScreen
        yield SparseScreen
    if space.metric == "manhattan":
        yield ManhattanScreen
    wide = width > MAX_WIDTH_FOR_COMPONENTS
    pixels = space.bytes and space.metric == "euclidean"
    can_project = width >= LONG_ROW and n >= (MIN_TO_PROJECT_WIDE_PIXELS if wide else MIN_TO_PROJECT)
    if can_project and pixels:
        yield ByteProjectionScreen
    elif can_project and not wide and space.train_set.directions < MAX_DIRECTIONS_TO_PROJECT:
        yield ProjectionScreen
    if space.bytes and width >= LONG_ROW:
        yield ByteScreen
    if not wide:
        yield Float32Screen
    yield FloatScreen


@dataclass(frozen=True)
class IdenticalRows:
    """Groups of identical rows, numbered in the order of their first rows."""

    firsts: np.ndarray
    groups: np.ndarray  # of each row

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """All rows, by group and then in order, and where each group starts."""
        groups = self.groups.astype(np.min_scalar_type(len(self.firsts)))  # short numbers sort in linear time
        return np.argsort(groups, kind="stable"), self.sizes.cumsum() - self.sizes

    def expand(self, distances: np.ndarray, groups: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Turn each query's k nearest groups, or all of them, into its k nearest rows.

        No other group matters: a row comes after the first of its group, so that one is among the nearest too.
        """
        parts = [self._rows(distances[block], groups[block], k) for block in blocks(len(groups), 2**20 // k**2)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _rows(self, distances: np.ndarray, groups: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.sizes[groups]
        members, starts = self.members
        before = sizes.cumsum(axis=1) - sizes
        before[:, 1:] *= distances[:, 1:] > distances[:, :-1]
        nearer = np.maximum.accumulate(before, axis=1)  # rows at a smaller distance
        counts = np.clip(k - nearer, 0, sizes).ravel()
        firsts = counts.cumsum() - counts
        place = np.repeat(np.arange(len(counts)), counts)
        rows = members[(starts[groups.ravel()] - firsts)[place] + np.arange(len(place))]
        rank = (nearer + k * np.arange(len(groups))[:, None]).ravel()[place]
        order = np.argsort(rank * len(members) + rows, kind="stable")
        best = order[firsts[:: groups.shape[1], None] + np.arange(k)]
        return distances.ravel()[place[best]], rows[best]


def find_copies(X: Matrix) -> IdenticalRows | None:
    """Group identical rows, or return None if too few matter. A missed copy costs time, and changes no result."""
    n, width = X.shape
    if n < MIN_ROWS_FOR_COPIES or (X.dtype == np.uint8 and width >= LONG_ROW):  # ties cost the pixels' screen nothing
        return None
    sample = np.random.default_rng(0).choice(n, int(SAMPLE_FACTOR * np.sqrt(n)), replace=False)
    if len(sample) - len(np.unique(_keys(copy_rows(X, sample)))) < MIN_SAMPLED_COPIES:
        return None
    codes = pd.factorize(_keys(X), use_na_sentinel=False)[0]
    first = first_of_group(codes)  # for each row, the first with the same key
    for block in blocks(n, 16 * BLOCK_ELEMENTS // (1 + X.size // n)):
        differing = (X[block] != copy_rows(X, first[block])).nonzero()[0] + block.start
        first[differing] = differing
    is_first = first == np.arange(n)
    groups = (is_first.cumsum() - 1)[first]
    return IdenticalRows(np.flatnonzero(is_first), groups) if is_first.mean() <= MAX_DISTINCT else None


def _keys(X: Matrix) -> np.ndarray:
    """Hash each row to a number that other rows seldom share."""
    weights = _weights(X.shape[1])
    return X @ weights if sparse.issparse(X) else np.einsum("ij,j->i", X, weights)


@cache
def _weights(width: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 2, width)
