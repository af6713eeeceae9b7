"""The candidates for embeddings, whose angles mean something as they are."""

from bench.auto.views import Size, Steps, View, knn_view, nb_view
from bench.models.pooled import PooledNB


def nb_views(words: str, first: Steps) -> list[View]:
    return [nb_view(f"pooled NB on {words}", first, PooledNB)]


def knn_views(words: str, first: Steps, size: Size) -> list[View]:
    return [knn_view(words, first, "cosine", size, ("similarity", "linear", "cubic"))]
