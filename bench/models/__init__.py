"""Naive Bayes and KNN classifiers with scikit-learn's interface.

The names here are public. A model needs no place among them to be used in a config.
"""

from importlib import import_module

from sklearn.base import BaseEstimator

from bench.models.counting import BernoulliNB, BoostedNB, ComplementNB, MultinomialNB
from bench.models.gaussian import GaussianNB, PooledNB
from bench.models.knn import KNN
from bench.models.semi_naive import AODE, TAN, WeightedNB
from bench.models.tabular import CategoricalNB, DiscretizedNB, MixedNB

__all__ = [
    "AODE",
    "KNN",
    "TAN",
    "AutoKNN",
    "AutoNB",
    "BernoulliNB",
    "BoostedNB",
    "CategoricalNB",
    "ComplementNB",
    "DiscretizedNB",
    "GaussianNB",
    "MixedNB",
    "MultinomialNB",
    "PooledNB",
    "WeightedNB",
]


def __getattr__(name: str) -> type[BaseEstimator]:
    """Import `AutoKNN` and `AutoNB` on first use. They choose their feature steps, so they live in a higher layer."""
    if name not in ("AutoKNN", "AutoNB"):
        raise AttributeError(f"module 'bench.models' has no attribute {name!r}")
    return getattr(import_module("bench.selection.estimators"), name)
