"""Why a sample got its label: for Naive Bayes the prior and the weightiest features, for KNN the neighbours."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import UserError
from bench.models.base import log
from bench.models.tabular import TableNB

SHOWN = 5


def explain(
    estimator: Any,
    X: Any,
    codes: np.ndarray,
    classes: list[str],
    names: list[str] | None,
    training: dict[str, list[str]],
) -> list[str]:
    if training:
        return [
            _neighbours(distances, rows, training) for distances, rows in zip(*estimator.kneighbors(X), strict=True)
        ]
    if not any(hasattr(estimator, name) for name in ("log_tables_", "theta_", "feature_log_prob_")):
        raise UserError("--explain works for Naive Bayes and KNN models only.")
    known = [classes[code] for code in estimator.classes_]
    prior = estimator.class_log_prior_ if hasattr(estimator, "class_log_prior_") else log(estimator.class_prior_)
    if type(estimator).__name__ == "ComplementNB":
        prior = np.zeros(len(known))  # the method has none
    texts, label = [], _word if sparse.issparse(X) else _label
    for code, (values, terms) in zip(codes, _values_and_terms(estimator, X), strict=True):
        own = known.index(classes[code])
        ranked = np.argsort(-(prior + terms.sum(axis=1)), kind="stable")
        rival = ranked[ranked != own][0]
        with np.errstate(invalid="ignore"):  # a value that rules out both classes favours neither
            weights = np.where(terms[own] == terms[rival], 0, terms[own] - terms[rival])
        heaviest = [index for index in np.argsort(-np.abs(weights), kind="stable")[:SHOWN] if weights[index]]
        parts = [f"prior {prior[own] - prior[rival]:+.2f}"]
        parts += [f"{label(names[at] if names else f'x{at}', values[at])} {weights[at]:+.2f}" for at in heaviest]
        if rest := np.count_nonzero(weights) - len(heaviest):
            parts.append(f"{rest:,} more {np.delete(weights, heaviest).sum():+.2f}")
        texts.append(f"log-odds of {known[own]} against {known[rival]}: {'; '.join(parts)}")
    return texts


def _neighbours(distances: np.ndarray, rows: np.ndarray, training: dict[str, list[str]]) -> str:
    parts = []
    for distance, row in zip(distances, rows, strict=True):
        text = f" “{training['texts'][row]}”" if training["texts"] else ""
        parts.append(f"{training['names'][row]} ({training['labels'][row]}, distance {distance:.4g}){text}")
    return f"neighbours: {'; '.join(parts)}"


def _values_and_terms(estimator: Any, X: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """For each row: its values, and their log-likelihoods (n_classes, n_features)."""
    if isinstance(estimator, TableNB):
        table = estimator._validate(X, reset=False)
        terms = np.zeros((len(table), len(estimator.classes_), table.shape[1]))
        for position, term in estimator._terms(table):
            terms[:, :, position] = term
        yield from zip(table.itertuples(index=False), terms, strict=True)
        return
    for row in range(X.shape[0]):
        values = (X[[row]].toarray()[0] if sparse.issparse(X) else X[row]).astype(float)
        yield values, _terms(estimator, values)


def _terms(estimator: Any, values: np.ndarray) -> np.ndarray:
    """Both engines name their fitted values alike."""
    if hasattr(estimator, "theta_"):
        return -0.5 * (np.log(2 * np.pi * estimator.var_) + (values - estimator.theta_) ** 2 / estimator.var_)
    table = estimator.feature_log_prob_
    if hasattr(estimator, "binarize"):
        return np.where(values > (estimator.binarize or 0), table, log(-np.expm1(table)))
    return np.multiply(table, values, out=np.zeros(table.shape), where=values != 0)


def _word(name: str, value: Any) -> str:
    return f"“{name}”" if value else f"no “{name}”"


def _label(name: str, value: Any) -> str:
    if "=" in name and value in (0, 1):  # a one-hot column
        return name if value else f"not {name}"
    return f"{name}={'?' if pd.isna(value) else f'{value:g}' if isinstance(value, float) else value}"
