"""A model's answers, checked. The checks and the probabilities wait until they are asked for, off the clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bench.features.chain import Chain, Foreign, Fork
from bench.registry import METRICS
from bench.utils.spelling import find_class, number_in

SUM_TOLERANCE = 1e-3  # single precision, over many classes


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # as the estimator gave them
    n_rows: int
    n_classes: int
    known_classes: Any  # those that training showed, which are the columns of `get_probabilities()`
    get_probabilities: Callable[[], Any] | None
    class_values: list[Any] | None = None  # the estimator's value for each class, if that is not its number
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
        codes = codes_of(self.labels, self.class_values)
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
        columns = codes_of(self.known_classes, self.class_values).astype(int)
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
    def soft_predictions(self) -> np.ndarray:
        """The probabilities. A model without any has its margins, or else just its labels, put in their shape."""
        if self.probabilities is not None:
            return self.probabilities
        if self.get_margins is not None:
            margins = np.asarray(self.get_margins(), dtype=float)
            margins = np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins
            if margins.shape == (self.n_rows, len(self.known_classes)):  # unlike those for each pair of classes
                return replace(self, get_probabilities=lambda: special.softmax(margins, axis=1)).soft_predictions
        return (self.codes[:, None] == np.arange(self.n_classes)).astype(float)


# JOINED: What a model is class_values, and how its answers are scored against it.


@dataclass(frozen=True)
class Labels:
    """Class numbers, and for labels that are distributions their shares (n_samples, n_classes)."""

    codes: np.ndarray
    soft_labels: np.ndarray | None
    n_classes: int
    positive: int | None
    classes: tuple[str, ...] = ()

    def __getitem__(self, rows: Any) -> "Labels":
        shares = None if self.soft_labels is None else self.soft_labels[rows]
        return Labels(self.codes[rows], shares, self.n_classes, self.positive, self.classes)

    @property
    def targets(self) -> np.ndarray:
        """(n_samples, n_classes), whether or not the labels are distributions."""
        return (
            (self.codes[:, None] == np.arange(self.n_classes)).astype(float)
            if self.soft_labels is None
            else self.soft_labels
        )

    @property
    def class_frequencies(self) -> np.ndarray:
        if self.soft_labels is not None:
            return self.soft_labels.mean(axis=0)
        return np.bincount(self.codes, minlength=self.n_classes) / len(self.codes)

    def score(self, metric: str, prediction: Prediction) -> float:
        """NaN if the metric needs what the model or the labels do not have."""
        spec = METRICS[metric]
        if spec.needs == "labels":
            return spec.score(self.codes, prediction.codes)
        truth = self.soft_labels if spec.needs == "soft_labels" else self.codes
        if truth is None or prediction.probabilities is None:
            return np.nan
        return spec.scorer(self.positive)(truth, prediction.probabilities)


# JOINED: Classes as a user's own estimator knows them: by the user's labels, not by our numbers.

LABEL_PARAMETERS = ("class_weight", "constant", "pos_label", "outlier_label")


def typed_class_values(classes: Sequence[str]) -> list[Any]:
    """Whole numbers, booleans or else strings, as pandas would read the label column."""
    if list(classes) == ["False", "True"]:
        return [False, True]
    numbers = [number_in(name) for name in classes]
    whole = [int(number) for number in numbers if number is not None and number == int(number) and abs(number) < 2**63]
    return whole if len(set(whole)) == len(classes) else list(classes)


def as_array(values: Sequence[Any]) -> np.ndarray:
    return np.array(values, dtype=object if isinstance(values[0], str) else None)


def with_class_parameters(estimator: Any, classes: Sequence[str], values: Sequence[Any]) -> Any:
    """With each parameter that names a class, however it spells it, set to the value that `fit` will get."""

    def value_of(label: Any) -> Any:
        return label if (code := find_class(label, classes)) is None else values[code]

    for name, given in _parameters(estimator).items():
        kind = name.rpartition("__")[2]
        if kind in LABEL_PARAMETERS and isinstance(given, dict):
            estimator.set_params(**{name: {value_of(label): weight for label, weight in given.items()}})
        elif kind in LABEL_PARAMETERS[1:] and given is not None and np.isscalar(given):
            estimator.set_params(**{name: value_of(given)})
    return estimator


def set_class_parameters(chain: Chain, classes: Sequence[str]) -> None:
    """Steps are given the class numbers."""
    for step in chain.steps:
        if isinstance(step, Foreign):
            with_class_parameters(step.inner, classes, range(len(classes)))
        for part in step.parts if isinstance(step, Fork) else ():
            set_class_parameters(part, classes)


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}


def codes_of(answers: Any, class_values: Sequence[Any] | None) -> np.ndarray:
    """The class number of each answer, or -1. Where the labels are words, a number can only be a class number."""
    answers = np.asarray(answers).ravel()
    if class_values is None or (not isinstance(class_values[0], int) and answers.dtype.kind in "iufb"):
        return answers
    return pd.Index(as_array(class_values).astype(object)).get_indexer(answers.astype(object))
