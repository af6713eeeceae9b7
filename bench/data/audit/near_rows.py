"""Rows of a table that are the same case with small changes, such as noise that was added to enlarge the data.

Near copies form a small cluster with a gap around it. Chance leaves gaps too, so a table has near copies only if it
has far more such clusters than it does with each column shuffled, and if their rows share labels as copies would.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from bench.models.bins import is_number
from bench.rows import spread_rows

MIN_ROWS = 30
MAX_COLUMNS = 64  # rows that are near in all columns are near in a sample of them
AXES_PER_CATEGORY = 3
LEAF_SIZE = 1500
N_JUDGED_LEAVES = 3
N_TREES = 4
N_NEIGHBOURS = 64
MIN_CLUSTERS_PER_CLASS = 4  # a larger cluster is the class itself, or a kind within it
# A gap is the ratio of the distances before and after it. The first bounds judge the table, the second link its rows.
CLEAR_GAP, CLEAR_P = 0.6, 0.01
LIKELY_GAP, LIKELY_P = 0.8, 0.1
FAR = 1e6
MIN_SHARE = 0.03  # of the rows, beyond chance
CHANCE_FACTOR = 3
MIN_LABEL_Z = 3
MIN_GAIN = 0.15  # in the agreement of labels; any gain will do where the gaps are wide
WIDE_GAP = 0.2
RADIUS_FACTOR = 4  # times the lower quartile of the clusters' radii; the upper ones include the data's own clusters


@dataclass(frozen=True)
class Gaps:
    """For each row, the least likely gap among its neighbours. The shapes are (n_rows,) unless given."""

    neighbours: np.ndarray  # (n_rows, k), the nearest first
    distances: np.ndarray  # (n_rows, k)
    n_inside: np.ndarray  # how many come before the gap
    ratio: np.ndarray
    p_value: np.ndarray

    def rows_with(self, ratio: float, p_value: float) -> np.ndarray:
        """The rows whose gap is at least this wide and this unlikely."""
        return np.flatnonzero((self.ratio <= ratio) & (self.p_value <= p_value))


def near_rows(table: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Find the pairs (n_pairs, 2) of near copies in a table whose rows all differ."""
    pairs = [np.empty((0, 2), dtype=int)]
    if len(y) < MIN_ROWS:
        return pairs[0]
    random = np.random.default_rng(0)
    points, column_of_axis = _as_points(table.iloc[:, spread_rows(table.shape[1], MAX_COLUMNS)], random)
    max_inside = np.bincount(y)[y] // MIN_CLUSTERS_PER_CLASS - 1
    max_radius = _radius_of_copies(points, column_of_axis, y, max_inside, random)
    if max_radius is None:
        return pairs[0]
    for _ in range(N_TREES if len(y) > LEAF_SIZE else 1):
        for leaf in _leaves(points, np.arange(len(y)), random):
            gaps = _find_gaps(points[leaf], max_inside[leaf])
            rows = gaps.rows_with(LIKELY_GAP, LIKELY_P)
            is_inside = np.arange(gaps.neighbours.shape[1]) < gaps.n_inside[rows, None]
            own, rank = np.nonzero(is_inside & (gaps.distances[rows] <= max_radius))
            pairs.append(leaf[np.column_stack([rows[own], gaps.neighbours[rows[own], rank]])])
    return np.concatenate(pairs)


def _radius_of_copies(
    points: np.ndarray, column_of_axis: np.ndarray, y: np.ndarray, max_inside: np.ndarray, random: np.random.Generator
) -> float | None:
    """How far apart near copies lie at most, or None if there are none. The first few leaves speak for the table."""
    n_rows = n_by_chance = 0
    found_ratios, found_radii, found_gains = [], [], []
    for leaf in islice(_leaves(points, np.arange(len(y)), random), N_JUDGED_LEAVES):
        gaps, labels = _find_gaps(points[leaf], max_inside[leaf]), y[leaf]
        rows = gaps.rows_with(CLEAR_GAP, CLEAR_P)
        last_inside, first_outside = (gaps.neighbours[rows, gaps.n_inside[rows] + step] for step in (-1, 0))
        found_gains.append(1 * (labels[last_inside] == labels[rows]) - (labels[first_outside] == labels[rows]))
        found_ratios.append(gaps.ratio[rows])
        found_radii.append(gaps.distances[rows, gaps.n_inside[rows] - 1])
        n_rows += len(leaf)
        if len(rows) >= MIN_SHARE * len(leaf):
            orders = np.column_stack([random.permutation(leaf) for _ in range(column_of_axis.max() + 1)])
            shuffled = np.take_along_axis(points, orders[:, column_of_axis], axis=0)
            n_by_chance += len(_find_gaps(shuffled, max_inside[leaf]).rows_with(CLEAR_GAP, CLEAR_P))
    # A gain is 1 where only the neighbour before the gap has the row's label, and -1 where only the next one has.
    ratios, gains = np.concatenate(found_ratios), np.concatenate(found_gains)
    if len(ratios) < CHANCE_FACTOR * n_by_chance + MIN_SHARE * n_rows:
        return None
    is_significant = gains.sum() > MIN_LABEL_Z * np.sqrt(np.abs(gains).sum())
    if not is_significant or (gains.mean() < MIN_GAIN and np.median(ratios) > WIDE_GAP):
        return None
    return RADIUS_FACTOR * float(np.quantile(np.concatenate(found_radii), 0.25))


def _as_points(table: pd.DataFrame, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Standardised coordinates (n_rows, n_axes), and the column of each axis. Categories get random places.

    A blank is NaN, and plays no part in a distance.
    """
    parts = []
    for _, column in table.items():
        if is_number(column):
            axes = column.to_numpy(dtype=float)[:, None]
        else:
            codes = pd.factorize(column)[0]
            places = random.normal(size=(codes.max() + 1, AXES_PER_CATEGORY))
            axes = np.vstack([places, np.full(AXES_PER_CATEGORY, np.nan)])[codes]
        known = axes[column.notna().to_numpy()] if column.count() else np.zeros((1, axes.shape[1]))
        spread = known.std(axis=0) * np.sqrt(axes.shape[1])
        parts.append(np.array((axes - known.mean(axis=0)) / np.where(spread > 0, spread, 1), np.float32))
    return np.hstack(parts), np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])


def _leaves(points: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree. Near copies mostly share one, so only a leaf's pairs are measured."""
    if len(rows) <= LEAF_SIZE:
        yield rows
        return
    direction = random.standard_normal((points.shape[1],), dtype=np.float32)
    for half in np.array_split(rows[np.argsort(np.nan_to_num(points[rows], copy=False) @ direction)], 2):
        yield from _leaves(points, half, random)


def _find_gaps(points: np.ndarray, max_inside: np.ndarray) -> Gaps:
    """Among points that are spread evenly in d dimensions, the j-th gap's ratio is below t with probability t^(jd)."""
    from sklearn.metrics.pairwise import euclidean_distances, nan_euclidean_distances

    measure = nan_euclidean_distances if np.isnan(points).any() else euclidean_distances
    squared = np.nan_to_num(measure(points.astype(float), squared=True), copy=False, nan=FAR)  # no column in common
    np.fill_diagonal(squared, np.inf)
    k = min(N_NEIGHBOURS, len(points) // 3)
    nearest = np.argpartition(squared, k, axis=1)[:, :k]
    neighbours = np.take_along_axis(nearest, np.take_along_axis(squared, nearest, 1).argsort(axis=1), 1)
    log_distances = np.log(np.take_along_axis(squared, neighbours, 1).clip(min=1e-10)) / 2

    growth = np.median(log_distances[:, -1] - log_distances[:, k // 4])  # over four times the neighbours
    dimension = np.log(4) / max(growth, np.log(4) / points.shape[1])
    n_inside, log_ratios = np.arange(1, k), -np.diff(log_distances, axis=1)
    is_possible = (n_inside <= max_inside[:, None]) & (log_ratios <= np.log(LIKELY_GAP))
    log_p = np.where(is_possible, dimension * n_inside * log_ratios, 0)
    rows, best = np.arange(len(points)), log_p.argmin(axis=1)
    ratio, p_value = np.exp(log_ratios[rows, best]), np.exp(log_p[rows, best])
    return Gaps(neighbours, np.exp(log_distances), n_inside[best], ratio, p_value)
