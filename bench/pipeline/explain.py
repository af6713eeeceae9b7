"""Why a sample got its label: for Naive Bayes the prior and the weightiest features, for KNN the neighbours."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import some
from bench.models.base import dense_rows
from bench.models.knn import KNN

SHOWN = 5

Training = dict[str, list[str]]  # the training rows' `names`, `labels` and, for text, `texts`


def by_neighbours(distances: np.ndarray, rows: np.ndarray, training: Training) -> list[str]:
    def neighbour(distance: float, row: int) -> str:
        return _neighbour(row, f"distance {distance:.4g}", training)

    return [f"neighbours: {'; '.join(map(neighbour, *found))}" for found in zip(distances, rows, strict=True)]


def by_likeness(vectors: np.ndarray, known: np.ndarray, training: Training) -> list[str]:
    """An embedding's dimensions mean nothing to a reader, but the training samples that lie near it do."""
    search = KNN(min(SHOWN, len(known)), metric="cosine").fit(known, np.zeros(len(known), dtype=int))
    return [
        text.replace("neighbours", "nearest training samples", 1)
        for text in by_neighbours(*search.kneighbors(vectors), training)
    ]


def by_votes(models: Sequence[KNN], inputs: Sequence[Any], weights: Sequence[float], training: Training) -> list[str]:
    """For many neighbours, or those of several models: the ones with the most say, and the rest by class."""
    rows, shares = [], []
    for model, X, weight in zip(models, inputs, weights, strict=True):
        distances, found = model.kneighbors(X, model.depth)
        own = model.vote_weights(distances)
        rows.append(found[:, : model.n_neighbors])
        shares.append(weight / sum(weights) * own / own.sum(axis=1, keepdims=True))
    texts, labels = [], np.array(training["labels"], dtype=object)
    for own_rows, own_shares in zip(np.hstack(rows), np.hstack(shares), strict=True):
        votes = pd.Series(own_shares).groupby(own_rows, sort=False).sum().sort_values(ascending=False, kind="stable")
        votes = votes[votes > 0]
        parts = [_neighbour(row, f"{share:.1%} of the vote", training) for row, share in votes.iloc[:SHOWN].items()]
        if len(rest := votes.iloc[SHOWN:]):
            by_class = rest.groupby(labels[rest.index]).sum().sort_values(ascending=False, kind="stable")
            parts.append(
                f"{len(rest):,} more ({some((f'{name} {share:.1%}' for name, share in by_class.items()), SHOWN)})"
            )
        texts.append(f"neighbours: {'; '.join(parts)}")
    return texts


def _neighbour(row: int, how_near: str, training: Training) -> str:
    text = f" “{training['texts'][row]}”" if training["texts"] else ""
    return f"{training['names'][row]} ({training['labels'][row]}, {how_near}){text}"


def by_terms(
    parts: list[tuple[Any, list[str] | None]],
    prior: np.ndarray,
    all_terms: Iterable[np.ndarray],
    answers: list[str],
    classes: list[str],
    calibrated: np.ndarray | None = None,
) -> list[str]:
    """The log-odds of each row's answer against its runner-up, term by term. `classes` is the order of the terms.

    `parts` are the features and their names, for each member of a blend. What several read is shown once.
    With `calibrated` log-probabilities, a last term is what calibration adds.
    """
    names = [name for X, own in parts for name in own or (f"x{index}" for index in range(X.shape[1]))]
    are_words = np.concatenate([np.full(X.shape[1], sparse.issparse(X)) for X, _ in parts])
    features = (
        np.arange(len(names)) if len(parts) == 1 else pd.factorize(pd.Series(zip(are_words, names, strict=True)))[0]
    )
    places, texts = np.unique(features, return_index=True)[1], []
    rows = zip(
        *(X.itertuples(index=False) if isinstance(X, pd.DataFrame) else dense_rows(X) for X, _ in parts), strict=True
    )
    for number, (answer, row, terms) in enumerate(zip(answers, rows, all_terms, strict=True)):
        own, values = classes.index(answer), list(chain.from_iterable(row))
        scores = prior + terms.sum(axis=1) if calibrated is None else calibrated[number]
        ranked = np.argsort(-scores, kind="stable")
        rival = ranked[ranked != own][0]
        with np.errstate(invalid="ignore"):  # a value that rules out both classes favours neither
            weights = np.bincount(features, np.where(terms[own] == terms[rival], 0, terms[own] - terms[rival]))
        heaviest = [index for index in np.argsort(-np.abs(weights), kind="stable")[:SHOWN] if weights[index]]
        shown = [f"prior {prior[own] - prior[rival]:+.2f}"]
        for place, weight in zip(places[heaviest], weights[heaviest], strict=True):
            shown.append(f"{(_word if are_words[place] else _label)(names[place], values[place])} {weight:+.2f}")
        if rest := np.count_nonzero(weights) - len(heaviest):
            shown.append(f"{rest:,} more {np.delete(weights, heaviest).sum():+.2f}")
        if calibrated is not None:
            shown.append(f"calibration {scores[own] - scores[rival] - prior[own] + prior[rival] - weights.sum():+.2f}")
        texts.append(f"log-odds of {answer} against {classes[rival]}: {'; '.join(shown)}")
    return texts


def _word(name: str, value: Any) -> str:
    return f"“{name}”" if value else f"no “{name}”"


def _label(name: str, value: Any) -> str:
    if "=" in name and value in (0, 1):  # a one-hot column
        return name if value else f"not {name}"
    if pd.isna(value):
        return f"{name}=?"
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
