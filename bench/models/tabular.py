"""A table's column of sentences, as a multinomial distribution over its words in each class."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from bench.models.base import NaiveBayes, NonNegative, smoothed_log_probabilities
from bench.models.bins import MISSING, Binned, Marks, learn_marks, mdl_cuts, quantile_cuts
from bench.models.counting import class_totals, one_hot_labels, weigh
from bench.models.gaussian import normal_terms
from bench.utils.rows import blocks
from bench.utils.spelling import are_phrases, as_strings, is_text, lowered, words_of

MIN_WORDS = 1.5  # on average

Words = tuple[str, np.ndarray]  # the vocabulary, a word on each line; and its log-probabilities (n_classes, n_words)


def holds_sentences(column: pd.Series) -> bool:
    """A column of the categorical type never does."""
    return is_text(column) and are_phrases(column.dropna().to_numpy(), MIN_WORDS)


def learn_words(column: pd.Series, codes: np.ndarray, alpha: float) -> Words:
    documents = _cut(column)
    vocabulary = sorted(set(chain.from_iterable(documents)))
    totals = class_totals(_counts(documents, vocabulary), one_hot_labels(codes))
    return "\n".join(vocabulary), smoothed_log_probabilities(totals, alpha)


def word_terms(column: pd.Series, words: Words) -> np.ndarray:
    """Log-likelihoods (n_samples, n_classes). A word that training did not show is left out."""
    vocabulary, table = words
    return weigh(_counts(_cut(column), vocabulary.split()), table)


def _cut(column: pd.Series) -> list[list[str]]:
    return [words_of(lowered(cell)) for cell in as_strings(column).fillna("")]


def _counts(documents: list[list[str]], vocabulary: list[str]) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(documents)), list(map(len, documents)))
    columns = pd.Index(vocabulary, dtype=object).get_indexer(pd.Index(chain.from_iterable(documents), dtype=object))
    known = columns >= 0
    return sparse.csr_array((np.ones(known.sum()), (rows[known], columns[known])), (len(documents), len(vocabulary)))


# JOINED: Naive Bayes straight on a table: categories by name, sentences by their words, and missing values left out.

Missing = Literal["omit", "category"]
TableInput = Any  # a DataFrame, or `Binned`
TERMS_AT_ONCE = 2**21
MIN_VALUES_FOR_A_VARIANCE = 3


class TableNB(NaiveBayes):
    """Each column adds one term to the log-likelihood, which by default is looked up by the value's level.

    It takes a table as it is and bins it, or one that the `bins` step has binned already.
    """

    takes = "table"
    alpha: float
    missing: Missing = "omit"
    marks_: list[Marks] | None = None
    words_: tuple[tuple[int, Words], ...] = ()  # by the positions of the columns of sentences
    log_table_: np.ndarray  # (n_levels, n_classes)
    # A column that depends on another: the parent, the child, and a table (parent's levels, child's, n_classes).
    edges_: Sequence[tuple[int, int, np.ndarray]] = ()
    # The columns that follow a normal distribution, its parameters (n_classes, n_normal), and where values are clipped.
    normal_: Any = ()
    theta_: np.ndarray
    var_: np.ndarray
    limits_: Any = (-np.inf, np.inf)

    def _validate(self, X: Any, *, reset: bool) -> TableInput:
        if isinstance(X, Binned):
            return X
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = np.array(X, dtype=object) if isinstance(X, list) else X  # keeps numbers beside words
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan"))
        X = X.set_axis(range(X.shape[1]), axis=1)
        if np.dtype(object) not in X.dtypes.tolist():
            return X
        X = X.infer_objects()
        for position in X.columns[X.dtypes == np.dtype(object)]:
            X[position] = as_strings(X[position])
        return X

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
        """Where to cut a column of numbers. None makes each of them a category."""
        return None

    def _fit(self, X: TableInput, codes: np.ndarray) -> None:
        if not isinstance(X, Binned):
            texts = [position for position, column in X.items() if holds_sentences(column)]
            self.words_ = tuple((position, learn_words(X[position], codes, self.alpha)) for position in texts)
            self.marks_ = learn_marks(self._without_text(X), codes, self._cuts)
        self._set_prior(np.bincount(codes))
        self._fit_levels(self._binned(X), codes)

    def _without_text(self, X: pd.DataFrame) -> pd.DataFrame:
        """Its columns stay in their places, with every value missing."""
        X = X.copy(deep=False)
        for position, _ in self.words_:
            X[position] = np.nan
        return X

    def _binned(self, X: TableInput) -> Binned:
        return X if isinstance(X, Binned) else Binned.of(self._without_text(X), self.marks_ or [])

    def _fit_levels(self, X: Binned, codes: np.ndarray) -> None:
        """Laplace smoothing. A level that does not count has a term of 0, which leaves it out of the product."""
        counts = X.counts(codes, len(self.classes_))
        self.log_table_ = np.zeros_like(counts)
        for table, own in zip(X.by_column(self.log_table_), X.by_column(counts), strict=True):
            counted = self._counted_levels(own)
            table[counted] = smoothed_log_probabilities(own[counted].T, self.alpha).T

    def _counted_levels(self, counts: np.ndarray) -> np.ndarray:
        """Which of a column's levels say something, from their counts in each class."""
        is_counted = counts.sum(axis=1) > 0
        is_counted[MISSING] &= self.missing == "category"
        return is_counted

    def _terms(self, X: Binned) -> np.ndarray:
        """(n_columns, n_samples, n_classes)."""
        terms = self.log_table_.take(X.numbered.T, axis=0)
        for parent, child, table in self.edges_:
            terms[child] = table[X.levels[:, parent], X.levels[:, child]]
        if len(self.normal_):
            values = X.values[:, self.normal_].clip(*self.limits_).T
            for column, own, means, variances in zip(self.normal_, values, self.theta_.T, self.var_.T, strict=True):
                densities = normal_terms(means[:, None], variances[:, None], own)
                np.copyto(terms[column].T, densities, where=~np.isnan(own))
        return terms

    def _sum_of_terms(self, X: Binned) -> np.ndarray:
        return self._terms(X).sum(axis=0)

    def _rows_at_once(self, X: Binned) -> int:
        return TERMS_AT_ONCE // (X.shape[1] * len(self.classes_))

    def _entries_per_class(self, X: TableInput) -> int:
        return len(self.log_table_) + sum(table.shape[1] for _, (_, table) in self.words_)

    def _log_likelihood(self, X: TableInput) -> np.ndarray:
        binned = self._binned(X)
        sums = [self._sum_of_terms(binned[rows]) for rows in blocks(X.shape[0], self._rows_at_once(binned))]
        return sum((word_terms(X[position], words) for position, words in self.words_), start=np.concatenate(sums))

    def terms(self, X: Any) -> Iterator[np.ndarray]:
        table = self._validate(X, reset=False)
        terms = self._terms(self._binned(table))
        for position, words in self.words_:
            terms[position] += word_terms(table[position], words)
        return iter(terms.transpose(1, 2, 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class CategoricalNB(TableNB):
    """Naive Bayes in which every distinct value, numbers included, is a category.

    A value unseen in training is left out. So is a missing one, unless `missing="category"`.
    """

    def __init__(self, *, alpha: NonNegative = 1.0, missing: Missing = "omit") -> None:
        self.alpha = alpha
        self.missing = missing


class DiscretizedNB(TableNB):
    """Categorical NB after binning each numeric column on the training rows.

    `strategy="quantile"` makes up to `n_bins` equally full bins. `"mdl"` lets the labels place the cuts
    and choose their number (Fayyad and Irani's minimum description length rule).
    """

    def __init__(
        self,
        *,
        strategy: Literal["quantile", "mdl"] = "quantile",
        n_bins: Annotated[int, Field(ge=2, le=10_000)] = 10,
        alpha: NonNegative = 1.0,
    ) -> None:
        self.strategy = strategy
        self.n_bins = n_bins
        self.alpha = alpha

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return mdl_cuts(values, codes) if self.strategy == "mdl" else quantile_cuts(values, self.n_bins)


class MixedNB(TableNB):
    """Naive Bayes with normal distributions for numbers, words for sentences, and categories for the rest.

    Each column is smoothed by its own variance, and lends it to a class with too few values for one.
    """

    def __init__(
        self, *, alpha: NonNegative = 1.0, var_smoothing: NonNegative = 1e-9, ddof: NonNegativeInt = 0
    ) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.ddof = ddof

    def _cuts(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return np.empty(0)

    def _fit_levels(self, X: Binned, codes: np.ndarray) -> None:
        super()._fit_levels(X, codes)
        self.normal_ = np.flatnonzero(X.varying_numbers())
        values = X.values[:, self.normal_]
        counts, self.theta_, squares = moments_with_gaps(values, codes)
        overall = np.nanvar(values, axis=0)
        # Equal values show only that a different one is rare: about as rare as one more row.
        variances = np.where(squares > 0, squares / np.maximum(counts - self.ddof, 1), overall / (counts + 1))
        self.var_ = np.where(counts < MIN_VALUES_FOR_A_VARIANCE, overall, variances) + self.var_smoothing * overall


def moments_with_gaps(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's count, mean and sum of squared deviations (n_classes, n_columns), of the values that are not NaN.

    A class that never shows a value borrows the whole column's mean.
    """
    by_class = pd.DataFrame(values).groupby(codes)
    counts = by_class.count().to_numpy()
    means = np.where(counts > 0, by_class.mean(), np.nanmean(values, axis=0))
    return counts, means, np.nan_to_num(by_class.var(ddof=0).to_numpy()) * counts
