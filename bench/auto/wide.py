"""The candidates for images and other wide rows, which both families meet on a few dozen axes."""

import numpy as np

from bench.auto.views import Size, Steps, View, knn_view, nb_view
from bench.features.chain import Chain, Union
from bench.features.projections import Discriminants, Principal
from bench.models.gaussian import GaussianNB
from bench.models.grid_knn import Distance

MOST_COMPONENTS = 200
SHRINKAGES = (0.1, 0.5)
FEW_CLASSES = 10  # they leave LDA too few axes for angles to say much
LEAST_SIDE_FOR_HOG = 8
HOG_OVER_COLOUR = 2.0


def descriptions(images: np.ndarray) -> dict[str, Steps]:
    """The ways to make a row of an image."""
    from bench.features.images import ColorHistogram, Hog, Thumbnail

    found: dict[str, Steps] = {"pixels": (Thumbnail(),)}
    shapes = [Hog()] * (min(images.shape[1:3]) >= LEAST_SIDE_FOR_HOG)
    if shapes:
        found["HOG"] = (*shapes,)
    if images.ndim == 4:
        found["colours"] = (ColorHistogram(),)
    if shapes and images.ndim == 4:
        both = [Chain(["colours"], [ColorHistogram()]), Chain(["HOG"], [Hog()])]
        found["colours and HOG"] = (Union(both, [1, HOG_OVER_COLOUR]),)
    return found


def nb_views(words: str, first: Steps, standardised: bool = False) -> list[View]:
    principal = (*first, Principal(MOST_COMPONENTS, standardised))
    return [
        nb_view(
            _after_lda(f"Gaussian NB on {words}", shrinkage),
            (*principal, Discriminants(shrinkage)),
            GaussianNB,
            var_smoothing=(0.01, 1),
        )
        for shrinkage in SHRINKAGES
    ]


def knn_views(words: str, first: Steps, size: Size, standardised: bool = False) -> list[View]:
    principal = (*first, Principal(MOST_COMPONENTS, standardised))
    views = [
        knn_view(f"{words} after PCA", principal, "euclidean", size),
        knn_view(
            f"{words} after PCA and whitening",
            (*principal, Discriminants(SHRINKAGES[-1], all_axes=True)),
            "cosine",
            size,
        ),
    ]
    metric: Distance = "cosine" if size.classes > FEW_CLASSES else "euclidean"
    return views + [
        knn_view(_after_lda(words, shrinkage), (*principal, Discriminants(shrinkage)), metric, size)
        for shrinkage in SHRINKAGES
    ]


def _after_lda(words: str, shrinkage: float) -> str:
    return f"{words} after PCA and LDA with shrinkage {shrinkage:g}"
