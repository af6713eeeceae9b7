"""A model's answers, checked. The checks and the probabilities wait until they are asked for, off the clock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bench.pipeline.naming import codes_of

SUM_TOLERANCE = 1e-3  # single precision, over many classes


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # as the estimator gave them
    n_rows: int
    n_classes: int
    known_classes: Any  # those that training showed, which are the columns of `get_probabilities()`
    get_probabilities: Callable[[], Any] | None
    taught: list[Any] | None = None  # the estimator's value for each class, if that is not its number
    get_margins: Callable[[], Any] | None = None  # its `decision_function`
    get_log_likelihoods: Callable[[], np.ndarray] | None = None  # of our own Naive Bayes models

    @classmethod
    def of(cls, probabilities: np.ndarray, log_likelihoods: np.ndarray | None = None) -> "Prediction":
        """The likeliest classes. Both arrays are (n_samples, n_classes)."""
        n_rows, n_classes = probabilities.shape
        get = None if log_likelihoods is None else log_likelihoods.view
        codes = probabilities.argmax(axis=1)
        return cls(codes, n_rows, n_classes, range(n_classes), probabilities.view, get_log_likelihoods=get)

    @property
    def log_likelihoods(self) -> np.ndarray:
        """(n_samples, n_classes), around 0 in each row. Ask before `probabilities`, which may take over its memory."""
        assert self.get_log_likelihoods is not None
        return self.get_log_likelihoods()

    @cached_property
    def codes(self) -> np.ndarray:
        """Class numbers (n_samples,)."""
        codes = codes_of(self.labels, self.taught)
        if codes.size != self.n_rows or not np.isin(codes, np.arange(self.n_classes)).all():
            raise ValueError("predict must return one of the training labels for each row")
        return codes.astype(np.int32)

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """(n_samples, n_classes), with 0 for a class that training did not show; None if the model has none."""
        if self.get_probabilities is None:
            return None
        known = np.asarray(self.get_probabilities())
        if not np.isfinite(sums := known.sum(axis=-1)).all():
            raise ValueError("the model's probabilities are not numbers, so its labels mean nothing")
        columns = codes_of(self.known_classes, self.taught).astype(int)
        if known.shape != (self.n_rows, len(columns)) or (columns < 0).any():
            raise ValueError("predict_proba must return a row for each sample and a column for each of `classes_`")
        if known.min(initial=0) < -SUM_TOLERANCE or (np.abs(sums - 1) > SUM_TOLERANCE).any():
            raise ValueError("the model's probabilities must be from 0 to 1, and sum to 1 for each sample")
        if np.array_equal(columns, np.arange(self.n_classes)):
            return np.ascontiguousarray(known, np.float64)
        full = np.zeros((len(known), self.n_classes))
        full[:, columns] = known
        return full

    @cached_property
    def leanings(self) -> np.ndarray:
        """The probabilities. A model without any has its margins, or else just its labels, put in their shape."""
        if self.probabilities is not None:
            return self.probabilities
        if self.get_margins is not None:
            margins = np.asarray(self.get_margins(), dtype=float)
            margins = np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins
            if margins.shape == (self.n_rows, len(self.known_classes)):  # unlike those for each pair of classes
                return replace(self, get_probabilities=lambda: special.softmax(margins, axis=1)).leanings
        return (self.codes[:, None] == np.arange(self.n_classes)).astype(float)
