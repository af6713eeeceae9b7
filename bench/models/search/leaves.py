"""A tile's projected rows, cut into leaves of near neighbours, so that a query can skip whole leaves."""

import numpy as np

from bench.models.search.groups import Pairs

LEAF_ROWS = 512
FEWEST_LEAVES = 8  # with fewer, little is skipped, and the whole tile gives a better first limit
BOX_COLUMNS = 12  # the leading coordinates, along which leaves are cut and bounded

Tried = list[tuple[np.ndarray, np.ndarray]]  # for each leaf: some queries, and places in the leaf for each


class Leaves:
    """Rows and queries are in the form of `FloatScreen`: their product is the bound."""

    def __init__(self, rows: np.ndarray) -> None:
        points = np.ascontiguousarray(rows[:, :BOX_COLUMNS])
        self.members = [np.arange(len(rows))]
        while len(self.members[0]) > LEAF_ROWS and len(rows) > FEWEST_LEAVES * LEAF_ROWS:
            self.members = [half for members in self.members for half in _halves(points, members)]
        self.rows = [rows[members] for members in self.members]
        boxes = [np.ascontiguousarray(points[members].T) for members in self.members]
        self.low, self.high, self.middle = (
            np.array([measure(box, axis=1) for box in boxes]) for measure in (np.min, np.max, np.mean)
        )

    def promising(self, queries: np.ndarray, count: int) -> tuple[Pairs, Tried]:
        """Each query's lowest bounds in the leaf that is nearest to it."""
        homes = (queries[:, :BOX_COLUMNS] @ self.middle.T + (self.middle**2).sum(axis=1)).argmin(axis=1)
        parts, tried = [], []
        for leaf, (rows, members) in enumerate(zip(self.rows, self.members, strict=True)):
            own, taken = np.flatnonzero(homes == leaf), min(count, len(rows))
            bounds = queries[own] @ rows.T
            places = np.argpartition(bounds, taken - 1, axis=1)[:, :taken]
            parts.append((own.repeat(taken), members[places].ravel(), np.take_along_axis(bounds, places, 1).ravel()))
            tried.append((own, places))
        return _joined(parts), tried

    def below(self, queries: np.ndarray, cut: np.ndarray, reach: np.ndarray, tried: Tried, most: int) -> Pairs | None:
        """The untried pairs under their query's cut, in the leaves within its reach; None if more than `most`."""
        points, parts = np.ascontiguousarray(queries[:, :BOX_COLUMNS].T) / -2, []
        for rows, members, low, high, (own, places) in zip(
            self.rows, self.members, self.low, self.high, tried, strict=True
        ):
            gaps = np.maximum(np.maximum(low[:, None] - points, points - high[:, None]), 0)
            near = np.einsum("ij,ij->j", gaps, gaps) <= reach
            near[own] = True
            asking = np.flatnonzero(near)
            bounds = queries[asking] @ rows.T
            bounds[np.searchsorted(asking, own)[:, None], places] = np.inf
            found = (bounds < cut[asking, None]).ravel().nonzero()[0]
            if (most := most - len(found)) < 0:
                return None
            query = found // len(rows)
            parts.append((asking[query], members[found - query * len(rows)], bounds.take(found)))
        return _joined(parts)


def _halves(points: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    widest = points[members[:: len(members) // 64 + 1]].var(axis=0).argmax()
    return np.array_split(members[np.argpartition(points[members, widest], len(members) // 2)], 2)


def _joined(parts: list[Pairs]) -> Pairs:
    query, column, bound = map(np.concatenate, zip(*parts, strict=True))
    return query, column, bound
