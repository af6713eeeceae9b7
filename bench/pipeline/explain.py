"""Why a sample got its label: for Naive Bayes the prior and the weightiest features, for KNN the neighbours."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.models.base import dense_rows

SHOWN = 5

Training = dict[str, list[str]]  # the training rows' `names`, `labels` and, for text, `texts`


def by_neighbours(distances: np.ndarray, rows: np.ndarray, training: Training) -> list[str]:
    def neighbour(distance: float, row: int) -> str:
        text = f" “{training['texts'][row]}”" if training["texts"] else ""
        return f"{training['names'][row]} ({training['labels'][row]}, distance {distance:.4g}){text}"

    return [f"neighbours: {'; '.join(map(neighbour, *found))}" for found in zip(distances, rows, strict=True)]


def by_terms(
    X: Any,
    prior: np.ndarray,
    all_terms: Iterable[np.ndarray],
    answers: list[str],
    classes: list[str],
    names: list[str] | None,
) -> list[str]:
    """The log-odds of each row's answer against its runner-up, term by term. `classes` is the order of the terms."""
    all_values = X.itertuples(index=False) if isinstance(X, pd.DataFrame) else dense_rows(X)
    texts, label = [], _word if sparse.issparse(X) else _label
    for answer, values, terms in zip(answers, all_values, all_terms, strict=True):
        own = classes.index(answer)
        ranked = np.argsort(-(prior + terms.sum(axis=1)), kind="stable")
        rival = ranked[ranked != own][0]
        with np.errstate(invalid="ignore"):  # a value that rules out both classes favours neither
            weights = np.where(terms[own] == terms[rival], 0, terms[own] - terms[rival])
        heaviest = [index for index in np.argsort(-np.abs(weights), kind="stable")[:SHOWN] if weights[index]]
        parts = [f"prior {prior[own] - prior[rival]:+.2f}"]
        for index in heaviest:
            name = names[index] if names else f"x{index}"
            parts.append(f"{label(name, values[index])} {weights[index]:+.2f}")
        if rest := np.count_nonzero(weights) - len(heaviest):
            parts.append(f"{rest:,} more {np.delete(weights, heaviest).sum():+.2f}")
        texts.append(f"log-odds of {answer} against {classes[rival]}: {'; '.join(parts)}")
    return texts


def _word(name: str, value: Any) -> str:
    return f"“{name}”" if value else f"no “{name}”"


def _label(name: str, value: Any) -> str:
    if "=" in name and value in (0, 1):  # a one-hot column
        return name if value else f"not {name}"
    if pd.isna(value):
        return f"{name}=?"
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
