"""The candidates for a matrix of numbers and category codes."""

from collections.abc import Sequence

from bench.auto.views import Size, Steps, View, knn_view, nb_view
from bench.features.coded import Bins
from bench.features.nca import NCA
from bench.features.projections import Principal
from bench.features.spaces import Coordinates
from bench.models.binned import BinnedNB, KernelNB, NormalNB
from bench.models.grid_knn import Distance
from bench.models.paired import AveragedNB, TreeNB

MOST_PAIR_WORK = 1e9  # rows * columns^2 * classes
MOST_MANHATTAN_WORK = 5e8  # rows^2 * columns; the Euclidean search is several times as quick
MOST_COLUMNS_FOR_NCA = 64


def nb_views(first: Steps, categorical: Sequence[bool], size: Size) -> list[View]:
    mdl, coarse, fine = ((*first, Bins(categorical, binning)) for binning in ("mdl", "coarse", "fine"))
    has_numbers, width = not all(categorical), len(categorical)
    on_mdl = " on MDL bins" * has_numbers
    views = [nb_view(f"weighted NB{on_mdl}", mdl, BinnedNB)]
    if has_numbers:
        views += [
            nb_view("weighted NB on smoothed bins", fine, KernelNB),
            nb_view("weighted mixed NB", coarse, NormalNB),
        ]
    if width > 1 and size.rows * width**2 * size.classes <= MOST_PAIR_WORK:
        views += [
            nb_view(f"weighted TAN{on_mdl}", mdl, TreeNB, alpha=(1,)),
            nb_view(f"AODE{on_mdl}", mdl, AveragedNB, alpha=(1,)),
        ]
        views += [nb_view("AODE on five bins", coarse, AveragedNB, alpha=(2,))] * has_numbers
    return views


def knn_views(first: Steps, categorical: Sequence[bool], size: Size) -> list[View]:
    binned = (*first, Bins(categorical, "fine"))
    standard = (*binned, Coordinates("standard"))
    metric: Distance = "manhattan" if size.rows**2 * len(categorical) <= MOST_MANHATTAN_WORK else "euclidean"
    views = [
        knn_view("standardised columns", standard, metric, size),
        knn_view("columns weighted by mutual information", (*binned, Coordinates("informed")), metric, size),
        knn_view("class frequencies", (*binned, Coordinates("frequencies")), "euclidean", size),
    ]
    if len(categorical) > MOST_COLUMNS_FOR_NCA:
        return [
            *views,
            knn_view("PCA and NCA", (*standard, Principal(MOST_COLUMNS_FOR_NCA), NCA(True)), "euclidean", size),
        ]
    return [
        *views,
        knn_view("columns weighted by NCA", (*standard, NCA(mixes=False)), "euclidean", size),
        knn_view("columns mixed by NCA", (*standard, NCA(mixes=True)), "euclidean", size),
    ]
