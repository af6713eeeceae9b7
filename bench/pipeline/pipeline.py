"""Steps and a model, fitted and asked as one."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import some
from bench.features.chain import Chain, MemberChains
from bench.features.embed import embed_steps
from bench.features.shared import SharedFeatures
from bench.models.base import dense_rows, log
from bench.models.bins import Binned
from bench.models.blend import Blend
from bench.models.knn import KNN
from bench.pipeline.adapters import Adapter
from bench.pipeline.decision import Decision
from bench.pipeline.labels import Labels, Prediction, codes_of

SWAMPING_SHARE = 0.9
MAX_LISTED_NEIGHBOURS = 20

Training = dict[str, list[str]]  # the training rows' `names`, `labels` and, for text, `texts`


class Pipeline:
    """`seconds` adds up the time of each phase: features, fit and predict."""

    def __init__(self, chain: Chain, model: Adapter, n_classes: int, decision: Decision | None = None) -> None:
        self.chain, self.model, self.n_classes, self.decision = chain, model, n_classes, decision
        self.seconds: dict[str, float] = defaultdict(float)

    def divide(self) -> tuple[Chain, "Pipeline"]:
        """The steps that all splits can share, and the pipeline that takes their output. Fitting that fits this."""
        shared, rest = self.chain.divide()
        return shared, Pipeline(rest, self.model, self.n_classes, self.decision)

    def after_encoders(self, samples: SharedFeatures) -> tuple["Pipeline", Any]:
        """What is left to do, and its input. An encoder runs once, however many members of a blend read it."""
        if not embed_steps(self.chain):
            return self, samples.X
        shared, rest = self.divide()
        output = samples.output_of(shared)
        for note in output.notes:
            warnings.warn(note, stacklevel=1)
        return rest, output.values

    def fit(self, X: Any, labels: Labels) -> None:
        with self._timed("features"):
            numbers = [self.chain.fit_transform(X, labels.codes)]

        def attempt() -> None:
            with self._timed("features"):  # the output is kept only if a second attempt may need it
                features = self.model.as_input(numbers[0] if self.model.make_anew else numbers.pop())
            self.model.check(features, labels)
            self.seconds["fit"] = 0
            with self._timed("fit"):
                self.model.fit(features, labels)

        self.model.learn(attempt)

    def predict(self, X: Any) -> Prediction:
        with self._timed("features"):
            features = self.features(X)
        self.model.check_samples(features)
        with self._timed("predict"):
            raw = self.model.predict(features, self.n_classes)
            return self.decision.applied(raw) if self.decision else raw

    def predict_proba(self, X: Any) -> np.ndarray | None:
        return self.predict(X).probabilities

    def explain(
        self,
        samples: SharedFeatures,
        codes: np.ndarray,
        classes: list[str],
        columns: list[str] | None,
        training: Training,
    ) -> list[str]:
        """Why each sample got the class in `codes`. `columns` names a table's."""
        rest, prepared = self.after_encoders(samples)
        X, features, estimator = samples.X, rest.features(prepared), self.model.estimator
        if isinstance(estimator, Blend) and self.model.has_neighbours:
            return by_votes(estimator.members_, features.parts, estimator.weights_, training)
        if isinstance(estimator, KNN) and estimator.n_neighbors > MAX_LISTED_NEIGHBOURS:
            return by_votes([estimator], [features], [1], training)
        if self.model.has_neighbours:
            distances, rows = estimator.kneighbors(features)
            return by_neighbours(distances, rows, training)
        prior, terms = self.model.terms(features)
        known = (
            range(len(classes))
            if isinstance(estimator, Blend)
            else codes_of(estimator.classes_, self.model.class_values)
        )
        calibrated = None
        if self.decision and self.decision.calibration:
            calibrated = log(rest.predict(prepared).soft_predictions)[:, known]
        answers, known_classes = [classes[code] for code in codes], [classes[code] for code in known]
        return by_terms(self._named_parts(X, features, columns), prior, terms, answers, known_classes, calibrated)

    def _named_parts(self, X: Any, features: Any, columns: list[str] | None) -> list[tuple[Any, list[str] | None]]:
        """What the model reads, or each member of a blend. Binned columns show their values as they were given."""
        inputs, chains = [features], [self.chain]
        if isinstance(self.model.estimator, Blend):
            *first, views = self.chain.steps
            assert isinstance(views, MemberChains)
            inputs, chains = features.parts, [Chain([], [*first, *part.steps]) for part in views.parts]
        parts = []
        for own, names in zip(inputs, (chain.names(columns) for chain in chains), strict=True):
            if isinstance(own, Binned):
                own = X[names] if names and set(names) <= set(columns or ()) else own.values
            parts.append((own, names))
        return parts

    def warn_if_swamped(self, X: Any) -> None:
        """Distances add up the columns' variances, so one large unit can silence all the other columns."""
        X = self.chain.transform(X)
        variance = X.power(2).mean(axis=0) - X.mean(axis=0) ** 2 if sparse.issparse(X) else X.var(axis=0)
        if (variance > 0).sum() > 1 and variance.max() > SWAMPING_SHARE * variance.sum():
            name = (self.chain.names() or [])[variance.argmax()]
            message = f"the scale of column '{name}' swamps the rest in KNN's distances; add `scale` to `features`"
            warnings.warn(message, stacklevel=2)

    def features(self, X: Any) -> Any:
        return self.model.as_input(self.chain.transform(X))

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.seconds[phase] += perf_counter() - start


# JOINED: Why a sample got its label: for Naive Bayes the prior and the weightiest features, for KNN the neighbours.

SHOWN = 5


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
        own, values = classes.index(answer), list(itertools.chain.from_iterable(row))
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
