"""Classes as a user's own estimator knows them: by the user's labels, not by our numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.features.chain import Chain, Foreign, Fork
from bench.spelling import find_class, number_in

LABEL_PARAMETERS = ("class_weight", "constant", "pos_label", "outlier_label")


def own_values(classes: Sequence[str]) -> list[Any]:
    """Whole numbers, booleans or else strings, as pandas would read the label column."""
    if list(classes) == ["False", "True"]:
        return [False, True]
    numbers = [number_in(name) for name in classes]
    whole = [int(number) for number in numbers if number is not None and number == int(number) and abs(number) < 2**63]
    return whole if len(set(whole)) == len(classes) else list(classes)


def as_array(values: Sequence[Any]) -> np.ndarray:
    return np.array(values, dtype=object if isinstance(values[0], str) else None)


def respelt(estimator: Any, classes: Sequence[str], values: Sequence[Any]) -> Any:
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


def respell_steps(chain: Chain, classes: Sequence[str]) -> None:
    """Steps are given the class numbers."""
    for step in chain.steps:
        if isinstance(step, Foreign):
            respelt(step.inner, classes, range(len(classes)))
        for part in step.parts if isinstance(step, Fork) else ():
            respell_steps(part, classes)


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}


def codes_of(answers: Any, taught: Sequence[Any] | None) -> np.ndarray:
    """The class number of each answer, or -1. Where the labels are words, a number can only be a class number."""
    answers = np.asarray(answers).ravel()
    if taught is None or (not isinstance(taught[0], int) and answers.dtype.kind in "iufb"):
        return answers
    return pd.Index(as_array(taught).astype(object)).get_indexer(answers.astype(object))
