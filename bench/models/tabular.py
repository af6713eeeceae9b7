"""Naive Bayes straight on a table: categories by name, and missing values left out of the product."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from bench.models.base import NaiveBayes, NonNegative, log_shares
from bench.models.gaussian import normal_terms
from bench.models.sentences import Words, holds_sentences, learn_words, word_terms
from bench.pandas_versions import as_strings

Missing = Literal["omit", "category"]
FEWEST_FOR_A_VARIANCE = 3


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def _coded(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct values, or -1. A categorical column has them already."""
    codes, values = (column.array.codes, column.array.categories) if column.dtype == "category" else column.factorize()
    return codes, values.tolist()


def observed_levels(column: pd.Series, missing: Missing = "omit") -> list[Any]:
    """The values that occur, with None last if a missing value counts as one of them."""
    codes, values = _coded(column)
    seen = pd.unique(codes).tolist()
    levels = [values[code] for code in seen if code >= 0]
    return [*levels, None] if missing == "category" and -1 in seen else levels


def level_codes(column: pd.Series, levels: list[Any]) -> np.ndarray:
    """Each value's position in `levels`, or -1 if it is not there."""
    codes, values = _coded(column)
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(value, -1) for value in [*values, None]]).take(codes)


def cross_counts(shape: tuple[int, ...], *codes: np.ndarray) -> np.ndarray:
    """The contingency table of the rows in which every code is known."""
    padded, cells = np.add(shape, 1), np.zeros(len(codes[0]), np.intp)
    for size, own in zip(padded, codes, strict=True):
        cells *= size
        cells += own + 1
    return np.bincount(cells, minlength=padded.prod()).reshape(padded)[(slice(1, None),) * len(shape)]


class TableNB(NaiveBayes):
    """Each column adds one term to the log-likelihood. By default a column is a set of categories."""

    takes = "table"
    alpha: float
    missing: Missing = "omit"
    words_: tuple[tuple[int, Words], ...] = ()  # by the positions of the columns of sentences

    def _validate(self, X: Any, *, reset: bool) -> pd.DataFrame:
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

    def _categories(self, X: pd.DataFrame) -> dict[int, pd.Series]:
        """The columns to treat as categories, by their position in X."""
        return dict(X.items())

    def _fit(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        texts = [position for position, column in X.items() if holds_sentences(column)]
        self.words_ = tuple((position, learn_words(X[position], codes, self.alpha)) for position in texts)
        self._fit_columns(self._without_text(X), codes)

    def _without_text(self, X: pd.DataFrame) -> pd.DataFrame:
        """Its columns stay in their places, with every value missing."""
        X = X.copy(deep=False)
        for position, _ in self.words_:
            X[position] = np.nan
        return X

    def _fit_columns(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        self._set_prior(np.bincount(codes))
        self.levels_: list[list[Any]] = []
        self.log_tables_: list[np.ndarray] = []
        for column in self._categories(X).values():
            levels = observed_levels(column, self.missing)
            counts = cross_counts((len(self.classes_), len(levels)), codes, level_codes(column, levels))
            self.levels_.append(levels)
            # The row of zeros at -1 leaves a missing or unseen value out of the product.
            self.log_tables_.append(np.pad(log_shares(counts, self.alpha).T.copy(), ((0, 1), (0, 0))))

    def _column_terms(self, X: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        """Each column's position and its log-likelihoods (n_samples, n_classes)."""
        columns = self._categories(X).items()
        for (position, column), levels, table in zip(columns, self.levels_, self.log_tables_, strict=True):
            yield position, table[level_codes(column, levels)]

    def _entries_per_class(self, X: pd.DataFrame) -> int:
        return sum(map(len, self.levels_)) + sum(table.shape[1] for _, (_, table) in self.words_)

    def terms(self, X: Any) -> Iterator[np.ndarray]:
        table = self._validate(X, reset=False)
        terms = np.zeros((len(table), len(self.classes_), table.shape[1]))
        for position, term in self._column_terms(self._without_text(table)):
            terms[:, :, position] = term
        for position, words in self.words_:
            terms[:, :, position] += word_terms(table[position], words)
        return iter(terms)

    def _column_sums(self, X: pd.DataFrame) -> np.ndarray:
        sums = np.zeros((len(X), len(self.classes_)))
        for _, term in self._column_terms(X):
            sums += term
        return sums

    def _log_likelihood(self, X: pd.DataFrame) -> np.ndarray:
        texts = (word_terms(X[position], words) for position, words in self.words_)
        return sum(texts, start=self._column_sums(self._without_text(X)))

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

    def _categories(self, X: pd.DataFrame) -> dict[int, pd.Series]:
        return {position: X[position] for position in X.columns.drop(self.numeric_)}

    def _fit_columns(self, X: pd.DataFrame, codes: np.ndarray) -> None:
        self.numeric_ = [position for position, column in X.items() if is_number(column)]
        super()._fit_columns(X, codes)
        numbers = X[self.numeric_].astype(float)
        by_class, overall = numbers.groupby(codes), numbers.var(ddof=0).to_numpy()
        means, counts = by_class.mean().to_numpy(), by_class.count().to_numpy()
        # A class that never shows a value borrows the whole column's mean and variance.
        self.theta_ = means if counts.all() else np.where(counts > 0, means, numbers.mean())
        spread = by_class.var(ddof=0).to_numpy() * counts / np.maximum(counts - self.ddof, 1)
        # Equal values show only that a different one is rare: about as rare as one more row.
        spread = np.where(by_class.max().to_numpy() > by_class.min().to_numpy(), spread, overall / (counts + 1))
        spread[counts < FEWEST_FOR_A_VARIANCE] = np.nan
        self.var_ = np.where(np.isnan(spread), overall, spread) + self.var_smoothing * overall
        self.informative_ = overall > 0
        if not self.var_[:, self.informative_].all():
            raise ValueError("a numeric column is constant within a class: set var_smoothing above 0")

    def _column_terms(self, X: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        yield from super()._column_terms(X)
        for index in np.flatnonzero(self.informative_):
            values = X[self.numeric_[index]].astype(float).to_numpy()
            term = normal_terms(self.theta_[:, [index]], self.var_[:, [index]], values).T
            term[np.isnan(values)] = 0
            yield self.numeric_[index], term
