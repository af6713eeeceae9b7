"""Steps and a model, fitted and asked as one."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse

from bench.features.chain import Chain, Views
from bench.features.embed import embed_steps
from bench.features.shared import SharedFeatures
from bench.models.base import log
from bench.models.bins import Binned
from bench.models.blend import Blend
from bench.models.knn import KNN
from bench.pipeline.adapters import Adapter
from bench.pipeline.decision import Decision
from bench.pipeline.explain import Training, by_neighbours, by_terms, by_votes
from bench.pipeline.labels import Labels
from bench.pipeline.naming import codes_of
from bench.pipeline.prediction import Prediction

SWAMPING_SHARE = 0.9
MAX_LISTED_NEIGHBOURS = 20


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
                features = self.model.as_input(numbers[0] if self.model.spare else numbers.pop())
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
        known = range(len(classes)) if isinstance(estimator, Blend) else codes_of(estimator.classes_, self.model.taught)
        calibrated = None
        if self.decision and self.decision.calibration:
            calibrated = log(rest.predict(prepared).leanings)[:, known]
        answers, known_classes = [classes[code] for code in codes], [classes[code] for code in known]
        return by_terms(self._named_parts(X, features, columns), prior, terms, answers, known_classes, calibrated)

    def _named_parts(self, X: Any, features: Any, columns: list[str] | None) -> list[tuple[Any, list[str] | None]]:
        """What the model reads, or each member of a blend. Binned columns show their values as they were given."""
        inputs, chains = [features], [self.chain]
        if isinstance(self.model.estimator, Blend):
            *first, views = self.chain.steps
            assert isinstance(views, Views)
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
