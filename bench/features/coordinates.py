"""Spaces in which to look for the neighbours of a `Binned` table's rows."""

from typing import Literal, Self

import numpy as np
from scipy.special import xlogy

from bench.features.chain import Transformer
from bench.models.bins import MISSING, Binned, middle_ranks

FARTHEST = 4.0  # standard deviations; an outlier beyond would have no neighbours
IMAGINARY_ROWS = 10.0  # which draw a level's class frequencies towards those of all rows
MIN_ROWS_FOR_A_LEVEL = 5
MAX_AXES_FOR_A_COLUMN = 24
MAX_COORDINATES = 10_000_000  # of all rows; past it, each column gets fewer axes


class Coordinates(Transformer):
    """Gives each of a table's numbers and categories its axes, by `kind`. Text columns are left out.

    standard: numbers standardised, and categories one-hot.
    informed: numbers as ranks and categories as class frequencies, each stretched by its mutual information.
    frequencies: every value as the class frequencies among the rows like it (the value difference metric).
    """

    takes = "bins"
    learns = True

    def __init__(self, kind: Literal["standard", "informed", "frequencies"] = "standard") -> None:
        self.kind, self.reads_labels = kind, kind != "standard"

    def fit(self, X: Binned, y: np.ndarray) -> Self:
        codes = np.unique(y, return_inverse=True)[1]
        prior = np.bincount(codes) / len(codes)
        counts = X.counts(codes, len(prior))
        sizes, smoothed = counts.sum(axis=1), X.blurred(counts) + IMAGINARY_ROWS * prior
        frequencies = smoothed / smoothed.sum(axis=1, keepdims=True)
        information = np.add.reduceat(sizes * xlogy(frequencies, frequencies / prior).sum(axis=1), X.starts).clip(min=0)
        stretch = np.sqrt(information / (information.max() or 1))
        most = int(np.clip(MAX_COORDINATES // X.levels.size, 2, MAX_AXES_FOR_A_COLUMN))

        self.standardised = np.flatnonzero(~X.categorical & (self.kind == "standard"))
        numbers = np.ma.masked_invalid(X.values[:, self.standardised])
        self.centre, self.spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
        self.spread[self.spread == 0] = np.inf
        # For each other column, a point for each of its levels.
        self.tabled, self.tables = np.setdiff1d(np.arange(X.shape[1]), self.standardised), []
        for column in self.tabled:
            own = X.starts[column] + np.arange(X.sizes[column])
            if self.kind == "standard":
                table = _one_hot(sizes[own], most)
            elif self.kind == "frequencies":
                table = _narrowed(frequencies[own], sizes[own], min(most, len(prior)))
            else:
                points = frequencies[own] / np.sqrt(prior) if X.categorical[column] else _ranks(sizes[own])
                table = stretch[column] * _unit_variance(_narrowed(points, sizes[own], most), sizes[own])
            self.tables.append(table)
        return self

    def transform(self, X: Binned) -> np.ndarray:
        numbers = np.nan_to_num((X.values[:, self.standardised] - self.centre) / self.spread)
        points = [table[X.levels[:, column]] for column, table in zip(self.tabled, self.tables, strict=True)]
        return np.hstack([numbers.clip(-FARTHEST, FARTHEST), *points])

    def names(self, given: list[str] | None) -> list[str]:
        names = given or [f"x{column}" for column in range(len(self.standardised) + len(self.tabled))]
        tables = zip(self.tabled, self.tables, strict=True)
        axes = [f"{names[column]}, axis {axis + 1}" for column, table in tables for axis in range(table.shape[1])]
        return [*(names[column] for column in self.standardised), *axes]


def _one_hot(sizes: np.ndarray, most: int) -> np.ndarray:
    """Rare levels all lie at the origin. Two levels need only one axis."""
    kept = np.argsort(-sizes, kind="stable")[:most]
    kept = kept[: max(1, (sizes[kept] >= MIN_ROWS_FOR_A_LEVEL).sum())]
    table = (np.arange(len(sizes))[:, None] == kept).astype(float)
    return (table[:, :1] - table[:, 1:]) / np.sqrt(2) if len(kept) == 2 and sizes[kept].sum() == sizes.sum() else table


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """A missing or new value lies in the middle."""
    return np.append(middle_ranks(sizes[:MISSING]), [0.5, 0.5])[:, None]


def _narrowed(points: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """On at most this many axes, the principal ones. Of two classes' frequencies, one says it all."""
    points = points - sizes @ points / sizes.sum()
    if points.shape[1] == 2:
        return points[:, 1:]
    if points.shape[1] <= most:
        return points
    return points @ np.linalg.svd(points * np.sqrt(sizes)[:, None], full_matrices=False)[2][:most].T


def _unit_variance(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return points / (np.sqrt(sizes @ (points**2).sum(axis=1) / sizes.sum()) + 1e-9)
