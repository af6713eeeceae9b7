"""The least bound of each small group of rows says which few groups can hold a query's neighbours."""

import numpy as np

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # queries, columns, and their bounds


class Groups:
    """The bounds of a block of queries on a tile."""

    minima: np.ndarray  # (groups, queries)
    size: int

    def open(self, group: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns and bounds of the listed groups, each (len(group), size)."""
        raise NotImplementedError

    def ceiling(self, bounds: np.ndarray) -> np.ndarray:
        """For each query, a guess at the most that a pair with this bound may measure. Measuring then checks it."""
        raise NotImplementedError

    def complete(self, ceiling: np.ndarray) -> np.ndarray | bool:
        """Where no row at or above this ceiling can be a neighbour, whatever the others measure."""
        return False

    def kth(self, k: int) -> np.ndarray:
        """For each query, a bound that k rows reach. It is seldom above the k-th least."""
        groups, queries = self.minima.shape
        count = min(groups, max(64, 12 * k))
        coarse = self.minima[: groups - groups % count].reshape(-1, count, queries).min(axis=0)
        return np.partition(np.ascontiguousarray(coarse.T), k - 1, axis=1)[:, k - 1]

    def below(self, cut: np.ndarray, most: int) -> Pairs | None:
        """The pairs whose bound is under their query's cut, or None if there are more than `most`."""
        group, query = np.divmod(np.flatnonzero(self.minima < cut), len(cut))
        if len(group) > most:
            return None
        columns, bounds = self.open(group, query)
        places = np.flatnonzero(bounds < cut[query, None])
        return (query[places // self.size], columns.take(places), bounds.take(places)) if len(places) <= most else None
