"""Sparse counts, weighted anew."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.features.chain import Transformer

IMAGINARY_DOCUMENTS = 2.0  # which draw a term's class frequencies towards those of all documents


class TermWeights(Transformer):
    """Weighs counts anew, by `kind`.

    presence: 1 for each term that occurs.
    tfidf: the logarithm of its count, times its rarity.
    informed: the root of what its presence says about the class, in nats. These two give rows of unit length.
    """

    learns = True

    def __init__(self, kind: Literal["presence", "tfidf", "informed"] = "tfidf") -> None:
        self.kind, self.reads_labels = kind, kind == "informed"

    def fit(self, X: Any, y: np.ndarray) -> Self:
        X = sparse.csr_array(X)
        if X.data.min(initial=0) < 0:
            raise Unsuitable("term_weights needs counts, but the features have negative values")
        documents = np.bincount(X.indices, minlength=X.shape[1])
        if self.kind == "tfidf":
            self.weights = np.log((1 + X.shape[0]) / (1 + documents)) + 1
        elif self.kind == "informed":
            self.weights = np.sqrt(_information(X, y, documents).clip(min=0))
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        X = sparse.csr_array(X, dtype=float)
        values = np.ones(X.nnz) if self.kind == "presence" else self.weights[X.indices]
        if self.kind == "tfidf":
            values *= np.log1p(X.data * (np.e - 1))  # 1 for a single count, and never negative
        if self.kind != "presence":
            lengths = np.sqrt(_like(X, values**2) @ np.ones(X.shape[1]))
            values /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(X.indptr))
        return _like(X, values)

    def names(self, given: list[str] | None) -> list[str] | None:
        return given


def _like(X: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def _information(X: sparse.csr_array, y: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """How far each term's class frequencies diverge from the prior, summed only where a term meets a class."""
    prior = np.bincount(y) / len(y)
    members = sparse.csr_array((np.ones(len(y)), (y, np.arange(len(y)))))
    counts = (members @ _like(X, np.ones(X.nnz))).tocoo()
    totals, own = documents + IMAGINARY_DOCUMENTS, prior[counts.row]
    if_absent = IMAGINARY_DOCUMENTS / totals  # a class without the term has this much of its prior
    ratios = if_absent[counts.col] + counts.data / (own * totals[counts.col])
    absent = xlogy(if_absent, if_absent)
    return absent + np.bincount(counts.col, own * (xlogy(ratios, ratios) - absent[counts.col]), len(documents))
