"""Identical rows are searched for, and among, only once."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from bench.models.base import Matrix
from bench.models.search.distances import BLOCK_ELEMENTS, LONG_ROW, picked
from bench.rows import blocks, first_rows

FEWEST_ROWS = 512
SAMPLE = 8  # times the root of the rows; if each row has one copy, 32 such pairs then meet in the sample
FEWEST_MET = 12
MOST_DISTINCT = 0.9  # of the rows; with fewer copies, setting them aside costs more than it saves


@dataclass(frozen=True)
class Copies:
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

    def spell_out(self, distances: np.ndarray, groups: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """From each query's k nearest groups, or all of them, to its k nearest rows.

        No other group matters: a row comes after the first of its group, so that one is among the nearest too.
        """
        parts = [self._rows(distances[block], groups[block], k) for block in blocks(len(groups), 2**20 // k**2)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _rows(self, distances: np.ndarray, groups: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        sizes, (members, starts) = self.sizes[groups], self.members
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


def find_copies(X: Matrix) -> Copies | None:
    """None where there are too few to matter. A copy that is missed costs time, and changes no answer."""
    n, width = X.shape
    if n < FEWEST_ROWS or (X.dtype == np.uint8 and width >= LONG_ROW):  # ties cost the pixels' screen nothing
        return None
    sample = np.random.default_rng(0).choice(n, int(SAMPLE * np.sqrt(n)), replace=False)
    if len(sample) - len(np.unique(_keys(picked(X, sample)))) < FEWEST_MET:
        return None
    first = _first_alike(_keys(X))
    own = np.arange(n)
    for block in blocks(n, 16 * BLOCK_ELEMENTS // (1 + X.size // n)):
        differing = (X[block] != picked(X, first[block])).nonzero()[0] + block.start
        first[differing] = differing
    leads = first == own
    return Copies(own[leads], (leads.cumsum() - 1)[first]) if leads.mean() <= MOST_DISTINCT else None


def _keys(X: Matrix) -> np.ndarray:
    """A number for each row, which other rows seldom share."""
    weights = _weights(X.shape[1])
    return X @ weights if sparse.issparse(X) else np.einsum("ij,j->i", X, weights)


@cache
def _weights(width: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 2, width)


def _first_alike(keys: np.ndarray) -> np.ndarray:
    """For each row, the first with the same key."""
    import pandas as pd

    codes = pd.factorize(keys, use_na_sentinel=False)[0]
    return first_rows(codes)[codes]
