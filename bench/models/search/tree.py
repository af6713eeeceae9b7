"""k-d trees for few columns and many rows, where a query visits a small part of the data.

A tree proposes more rows than are wanted. If the last is beyond the k-th by more than the tree's rounding, no row
outside the list can matter, and the list is measured. Otherwise the query is asked again, for a longer list.
"""

from functools import cached_property, partial

import numpy as np
from scipy.spatial import cKDTree

from bench.models.search.distances import Space
from bench.utils.rows import blocks, parallel, sample_rows

MIN_TO_ORDER = 2000  # rows
MIN_FOR_FLOAT32 = 20_000  # rows; with fewer, loading OpenCV is not repaid
MIN_VALUES = 0.1  # of the sampled rows; FLANN goes on cutting along a column of few values, to no effect
ROWS_PER_PROPOSAL = 100  # past this, a scan is quicker than a longer list
PROPOSALS_AT_ONCE = 2**14
WORK_PER_PROPOSAL = 500  # in array elements
KEY_BITS = 16


class Curve:
    """A path through the cells of a grid (Morton's). Rows taken along it find their neighbours in the cache."""

    def __init__(self, sample: np.ndarray) -> None:
        self.bits = min(8, KEY_BITS // sample.shape[1])
        self.low, high = np.quantile(sample, [0.01, 0.99], axis=0)
        self.step = np.maximum(high - self.low, 1e-150) / 2**self.bits
        cells = np.arange(2**self.bits, dtype=np.uint16)
        self.spaced = sum((cells >> bit & 1) << bit * sample.shape[1] for bit in range(self.bits))

    def order(self, rows: np.ndarray) -> np.ndarray:
        """Sort the row numbers along the path, if there are enough rows to repay it."""
        if len(rows) < MIN_TO_ORDER:
            return np.arange(len(rows))
        keys = np.zeros(len(rows), np.uint16)
        for block in blocks(len(rows), 2**14):
            for column, (values, low, step) in enumerate(zip(rows[block].T, self.low, self.step, strict=True)):
                cells = ((values - low) / step).clip(0, 2**self.bits - 1).astype(np.intp)
                keys[block] |= np.take(self.spaced << column, cells)
        return np.argsort(keys, kind="stable")


class Tree:
    """SciPy's tree, in float64."""

    def __init__(self, rows: np.ndarray, metric: str) -> None:
        self.power = 1 if metric == "manhattan" else 2
        self.tree = cKDTree(rows, leafsize=24, balanced_tree=False)

    def propose(self, queries: np.ndarray, k: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Propose rows (n_queries, depth), nearest first, and tell if each query's last is surely past its k-th."""
        rough, proposed = self.tree.query(queries, depth, p=self.power)
        return proposed, rough[:, -1] > rough[:, k - 1] * (1 + 1e-12)


class Float32Tree:
    """OpenCV's exact FLANN tree, on centred rows. It is half as fast again as SciPy's."""

    def __init__(self, rows: np.ndarray, metric: str, centre: np.ndarray, span: float) -> None:
        import cv2

        self.manhattan, self.centre = metric == "manhattan", centre
        self.factor = 2.0 ** -int(np.clip(np.frexp(span)[1], -400, 500))
        single_tree = {"algorithm": 4, "leaf_max_size": 20}
        norm = 2 if self.manhattan else 1
        self.tree = cv2.flann.Index(self._points(rows), single_tree, norm)  # type: ignore[arg-type]

    def _points(self, rows: np.ndarray) -> np.ndarray:
        points = rows - self.centre
        points *= self.factor
        return points.clip(-(2.0**40), 2.0**40, out=points).astype(np.float32)  # a clipped query is never sure

    def propose(self, queries: np.ndarray, k: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
        points = self._points(queries)
        proposed, rough = self.tree.knnSearch(points, depth, params={"checks": -1, "eps": 0.0})
        last, kth = (rough[:, place] if self.manhattan else np.sqrt(rough[:, place]) for place in (-1, k - 1))
        # Rounding moves a point by 2^-24 of its length, and the tree's running sums by as much at each level.
        doubt = 2.0**-21 * np.einsum("ij->i", np.abs(points)) + 2.0**-13 * last + 2.0**-60
        return proposed, last - kth > doubt


class TreeSearch:
    """An exact search by trees: the quicker one first, and the precise one for the queries that stay in doubt."""

    def __init__(self, space: Space) -> None:
        self.train, self.metric = space.train, space.metric
        low, high = space.train_set.extent
        sample = self.train[sample_rows(len(self.train), 256)].astype(np.float64)
        self.curve = Curve(sample)
        self.order = self.curve.order(self.train)
        varied = all(len(np.unique(column)) >= MIN_VALUES * len(sample) for column in sample.T)
        self.first: Tree | Float32Tree
        if varied and len(self.train) >= MIN_FOR_FLOAT32:
            ordered = self.train.take(self.order, axis=0)
            self.first = Float32Tree(ordered, self.metric, np.median(sample, axis=0), high - low)
        else:
            self.first = self.precise

    @cached_property
    def precise(self) -> Tree:
        return Tree(self.train.take(self.order, axis=0), self.metric)

    def nearest(self, space: Space, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find distances and rows (n_queries, k), and the queries left open by too many ties at the k-th place."""
        _ = space.extent  # refuses values that would overflow
        result = np.empty((len(space.queries), k)), np.empty((len(space.queries), k), dtype=np.intp)
        unsettled = self.curve.order(space.queries)
        depth = k + 1
        while len(unsettled) and depth <= min(len(self.train), max(4 * k + 16, len(self.train) // ROWS_PER_PROPOSAL)):
            settle = partial(self._settle, self.first if depth <= 3 * (k + 1) else self.precise, space, result, depth)
            parts = blocks(len(unsettled), min(PROPOSALS_AT_ONCE // depth, 64 + len(unsettled) // 4))
            with parallel(len(unsettled) * depth * WORK_PER_PROPOSAL) as parallel_map:
                unsettled = np.concatenate(parallel_map(settle, [unsettled[part] for part in parts]))
            depth *= 3
        return *result, unsettled

    def _settle(
        self, tree: Tree | Float32Tree, space: Space, result: tuple[np.ndarray, ...], depth: int, batch: np.ndarray
    ) -> np.ndarray:
        """Fill in the results that are sure, and return the other queries."""
        distances, rows = result
        k = rows.shape[1]
        proposed, sure = tree.propose(space.queries.take(batch, axis=0), k, depth)
        settled, proposed = batch[sure], self.order.take(proposed[sure, :-1])
        exact = space.between(np.repeat(settled, depth - 1), proposed.ravel()).reshape(proposed.shape)
        unsorted = np.unique((exact[:, 1:] <= exact[:, :-1]).nonzero()[0])
        if len(unsorted):
            order = np.lexsort((proposed[unsorted], exact[unsorted]))
            exact[unsorted], proposed[unsorted] = exact[unsorted[:, None], order], proposed[unsorted[:, None], order]
        distances[settled], rows[settled] = exact[:, :k], proposed[:, :k]
        return batch[~sure]
