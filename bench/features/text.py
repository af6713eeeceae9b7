"""Steps from text to sparse counts. `Terms` tokenises and learns nothing, so splits share it; `Counts` learns."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, repeat
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from scipy.special import xlogy

from bench.errors import Unsuitable
from bench.features.chain import Transformer
from bench.features.numeric import largest
from bench.utils.rows import Matrix, sums_by_row, with_values
from bench.utils.spelling import lowered, unicode_word, words_of

Analyzer = Literal["word", "char", "char_wb"]
Tokens = Literal["ascii", "unicode"]
Length = Annotated[int, Field(ge=1, le=10)]
ASCII_WORD = re.compile("[a-z]+")
MAX_CACHED_WORDS = 50_000
SMOOTHING_DOCUMENTS = 2.0  # a pseudo-count, which draws a term's class frequencies towards those of all documents


@dataclass(frozen=True)
class Bag:
    """A bag of words: the counts (n_documents, n_terms) of the sorted `terms`."""

    counts: sparse.csr_array
    terms: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Bag":
        return Bag(self.counts[rows], self.terms)

    def __getstate__(self) -> tuple[sparse.csr_array, str]:
        """Join the terms, as one string is stored and read back many times as fast."""
        return self.counts, "\n".join(self.terms.tolist())

    def __setstate__(self, state: tuple[sparse.csr_array, str]) -> None:
        counts, terms = state
        vars(self).update(counts=counts, terms=np.array(terms.split("\n") if terms else [], dtype=object))


class Terms(Transformer):
    """Cut each document into lower-cased words or character n-grams, and count them."""

    takes = "text"

    def __init__(self, analyzer: Analyzer, tokens: Tokens, ngram_range: tuple[int, int]) -> None:
        self.analyzer, self.tokens, self.ngram_range = analyzer, tokens, ngram_range

    def warm_up(self) -> None:
        if (self.analyzer, self.tokens) == ("word", "unicode"):
            unicode_word()

    def _words(self, text: str) -> list[str]:
        words = ASCII_WORD.findall(text) if self.tokens == "ascii" else words_of(text)
        if max(self.ngram_range) == 1:
            return words
        return [" ".join(words[at : at + n]) for n in self._sizes for at in range(len(words) - n + 1)]

    def _grams(self, run: str) -> list[str]:
        return [run[at : at + n] for n in self._sizes for at in range(len(run) - n + 1)]

    @property
    def _sizes(self) -> range:
        return range(min(self.ngram_range), max(self.ngram_range) + 1)

    def transform(self, X: Iterable[str]) -> Bag:
        term_ids: defaultdict[str, int] = defaultdict(count().__next__)

        def ids_of(terms: list[str]) -> array:
            return array("i", list(map(term_ids.__getitem__, terms)))

        @lru_cache(MAX_CACHED_WORDS)
        def gram_ids_of(word: str) -> array:
            return ids_of(self._grams(f" {word} "))

        columns, starts = array("i"), array("q", [0])
        for document in X:
            text = lowered(document)
            if self.analyzer == "char_wb":
                columns.frombytes(b"".join(map(gram_ids_of, text.split())))
            elif self.analyzer == "word":
                columns += ids_of(self._words(text))
            else:
                columns += ids_of(self._grams(" ".join(text.split())))
            starts.append(len(columns))
        terms = sorted(term_ids)
        rank = np.fromiter(map(term_ids.__getitem__, terms), np.int32, len(terms)).argsort().astype(np.int32)
        parts = (np.ones(len(columns)), rank[np.asarray(columns)], np.asarray(starts, dtype=np.int32))
        counts = sparse.csr_array(parts, shape=(len(starts) - 1, len(terms)))
        counts.sum_duplicates()
        return Bag(counts, np.array(terms, dtype=object))


class Counts(Transformer):
    """Count the terms that the training rows have: a-z words, words in any script, or character n-grams."""

    takes = "text"
    learns = True
    reads_labels = False
    _last_terms: tuple[np.ndarray, np.ndarray] | None = None  # those of the bag that it learned from, and their places

    def __init__(
        self,
        analyzer: Analyzer = "word",
        tokens: Tokens = "unicode",
        ngram_range: tuple[Length, Length] | None = None,
        min_df: PositiveInt = 1,
        max_features: PositiveInt | None = None,
        binary: bool = False,
    ) -> None:
        self.analyzer, self.tokens = analyzer, tokens
        self.ngram_range = ngram_range or ((1, 1) if analyzer == "word" else (2, 5))
        self.min_df, self.max_features, self.binary = min_df, max_features, binary

    def tokenizer(self) -> Terms:
        """Make the tokenising step, which must come before this one."""
        return Terms(self.analyzer, self.tokens, self.ngram_range)

    def fit(self, X: Bag, y: np.ndarray) -> Self:
        self._learn_vocabulary(X)
        return self

    def fit_transform(self, X: Bag, y: np.ndarray) -> sparse.csr_array:
        return self._select_columns(X, self._learn_vocabulary(X))

    def _learn_vocabulary(self, X: Bag) -> np.ndarray:
        """Choose the terms to keep, and return the place of each of the bag's among them."""
        document_counts = np.bincount(X.counts.indices, minlength=len(X.terms))
        kept = np.flatnonzero(document_counts >= self.min_df)
        if self.max_features:
            kept = kept[largest(X.counts.sum(axis=0)[kept], self.max_features)]
        vars(self).pop("_positions", None)
        # One string, as a saved model would give each item of a list an entry of its own.
        self.vocabulary = "\n".join(X.terms[kept].tolist())
        self.idf = np.log((1 + X.counts.shape[0]) / (1 + document_counts[kept])) + 1
        places = np.full(len(X.terms), -1, np.int32)
        places[kept] = np.arange(len(kept))
        self._last_terms = X.terms, places
        return places

    @property
    def terms(self) -> list[str]:
        return self.vocabulary.split("\n") if self.vocabulary else []

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.terms, count(), strict=False))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_positions", "_last_terms")}

    def transform(self, X: Bag) -> sparse.csr_array:
        if self._last_terms and X.terms is self._last_terms[0]:  # other rows of that bag, such as the test rows
            return self._select_columns(X, self._last_terms[1])
        places = np.fromiter(map(self._positions.get, X.terms, repeat(-1)), np.int32, len(X.terms))
        return self._select_columns(X, places)

    def _select_columns(self, X: Bag, places: np.ndarray) -> sparse.csr_array:
        """Move each of the bag's terms to its place in the vocabulary. -1 drops it."""
        columns = places.take(X.counts.indices)
        kept = np.flatnonzero(columns >= 0)
        data = np.ones(len(kept)) if self.binary else X.counts.data.take(kept)
        starts = kept.searchsorted(X.counts.indptr).astype(np.int32)
        return sparse.csr_array((data, columns.take(kept), starts), shape=(len(starts) - 1, len(self.idf)))

    def names(self, given: list[str] | None) -> list[str]:
        return self.terms


class Tfidf(Counts):
    """Count terms, weight each by its rarity in the training rows, and scale the rows to unit length."""

    def _select_columns(self, X: Bag, places: np.ndarray) -> sparse.csr_array:
        counts = super()._select_columns(X, places)
        counts.data = counts.data * self.idf[counts.indices]
        counts.data /= np.repeat(np.sqrt(sums_by_row(counts, counts.data**2)), np.diff(counts.indptr))
        return counts


class TermWeights(Transformer):
    """Reweight term counts, in the way that `kind` names.

    presence: 1 for each term that occurs.
    tfidf: the logarithm of its count, times its rarity.
    informed: the root of what its presence says about the class, in nats. These two give rows of unit length.
    """

    learns = True

    def __init__(self, kind: Literal["presence", "tfidf", "informed"] = "tfidf") -> None:
        self.kind, self.reads_labels = kind, kind == "informed"

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        counts = sparse.csr_array(X)
        if counts.data.min(initial=0) < 0:
            raise Unsuitable("term_weights needs counts, but the features have negative values")
        document_counts = np.bincount(counts.indices, minlength=X.shape[1])
        if self.kind == "tfidf":
            self.weights = np.log((1 + X.shape[0]) / (1 + document_counts)) + 1
        elif self.kind == "informed":
            self.weights = np.sqrt(_information(counts, y, document_counts).clip(min=0))
        return self

    def transform(self, X: Matrix) -> sparse.csr_array:
        counts = X if isinstance(X, sparse.csr_array) else sparse.csr_array(X, dtype=float)
        if self.kind == "presence":
            return with_values(counts, np.ones(counts.nnz))
        values = self.weights[counts.indices]
        if self.kind == "tfidf":
            values *= np.log1p(counts.data * (np.e - 1))  # 1 for a single count, and never negative
        lengths = np.sqrt(sums_by_row(counts, values**2))
        values /= np.where(lengths > 0, lengths, 1).repeat(counts.indptr[1:] - counts.indptr[:-1])
        return with_values(counts, values)

    def names(self, given: list[str] | None) -> list[str] | None:
        return given


def _information(X: sparse.csr_array, y: np.ndarray, document_counts: np.ndarray) -> np.ndarray:
    """Find the KL divergence of each term's class frequencies from the prior, visiting only the nonzero counts."""
    prior = np.bincount(y) / len(y)
    members = sparse.csr_array((np.ones(len(y)), (y, np.arange(len(y)))))
    counts = (members @ with_values(X, np.ones(X.nnz))).tocoo()  # (n_classes, n_terms)
    totals = document_counts + SMOOTHING_DOCUMENTS
    priors = prior[counts.row]
    if_absent = SMOOTHING_DOCUMENTS / totals  # a class without the term has this much of its prior
    ratios = if_absent[counts.col] + counts.data / (priors * totals[counts.col])
    absent = xlogy(if_absent, if_absent)
    return absent + np.bincount(counts.col, priors * (xlogy(ratios, ratios) - absent[counts.col]), len(totals))
