"""Naive Bayes and KNN classifiers with scikit-learn's interface. They need nothing from the harness.

The names here are public. A model needs no place among them to be used in a config.
"""

from bench.models.boosted import BoostedNB
from bench.models.counting import BernoulliNB, ComplementNB, MultinomialNB
from bench.models.discretized import DiscretizedNB
from bench.models.gaussian import GaussianNB
from bench.models.knn import KNN
from bench.models.tabular import CategoricalNB, MixedNB
from bench.models.tan import TAN

__all__ = [
    "KNN",
    "TAN",
    "BernoulliNB",
    "BoostedNB",
    "CategoricalNB",
    "ComplementNB",
    "DiscretizedNB",
    "GaussianNB",
    "MixedNB",
    "MultinomialNB",
]
