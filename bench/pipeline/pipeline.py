"""Steps and a model, fitted and asked as one."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import Unsuitable
from bench.features.chain import Chain
from bench.features.embed import embed_steps
from bench.features.shared import SharedFeatures
from bench.models.blend import Blend, BlendedKNN
from bench.models.levels import Binned
from bench.pipeline.adapters import Adapter
from bench.pipeline.decision import Decision
from bench.pipeline.explain import Training, by_neighbours, by_terms, by_votes
from bench.pipeline.labels import Labels
from bench.pipeline.naming import codes_of
from bench.pipeline.prediction import Prediction
from bench.rows import blocks

SWAMPING_SHARE = 0.9
COMPARED_AT_ONCE = 256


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
            _check(self.model, features, labels)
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

    def predict_grid(
        self, models: list[Adapter], X: Any, labels: Labels, held: Any
    ) -> Iterator[tuple[int, Prediction | Unsuitable]]:
        """Fit the steps once, and try each of these models in place of its own. Yields their positions too."""
        features = self.chain.fit_transform(X, labels.codes)
        held, by_class = self.chain.transform(held), defaultdict(list)
        for position, model in enumerate(models):
            try:
                _check(model, features, labels)
                by_class[type(model.estimator)].append(position)
            except Unsuitable as error:
                yield position, error
        for positions in by_class.values():
            variants = [models[position] for position in positions]
            yield from zip(positions, variants[0].predict_grid(variants, features, labels, held), strict=True)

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
        if isinstance(estimator, BlendedKNN):
            return by_votes(*estimator.voters(features), training)
        if self.model.has_neighbours:
            distances, rows = estimator.kneighbors(features)
            return by_neighbours(distances, rows, training)
        prior, terms = self.model.terms(features)
        known = [classes[code] for code in codes_of(estimator.classes_, self.model.taught)]
        return by_terms(self._named_parts(X, features, columns), prior, terms, [classes[code] for code in codes], known)

    def _named_parts(self, X: Any, features: Any, columns: list[str] | None) -> list[tuple[Any, list[str] | None]]:
        """What the model reads, or each member of a blend. Binned columns show their values as they were given."""
        if not isinstance(self.model.estimator, Blend):
            return [(features, self.chain.names(columns))]
        views: Any = self.chain.steps[-1]
        given, parts = Chain([], self.chain.steps[:-1]).names(columns), []
        for part in self.model.estimator.inputs:
            own, names = features.parts[part], views.parts[part].names(given)
            if isinstance(own, Binned):
                own = X[names] if len(self.chain.steps) == 1 and columns else own.values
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


def _check(model: Adapter, X: Any, labels: Labels) -> None:
    """Raise `Unsuitable` if this model cannot work on these rows, or `ValueError` if no model could."""
    if model.needs_variety:
        check_varies(X)
    model.check_suitable(X, labels)


def check_varies(X: Any) -> None:
    if 0 in X.shape[1:] or _all_rows_equal(X):
        raise ValueError("all features are constant in the training rows, so there is nothing to learn from")


def _all_rows_equal(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return all(column.nunique(dropna=False) < 2 for _, column in X.items())
    # Nearly always, the first two rows settle it.
    for block in [slice(0, 2), *blocks(X.shape[0], COMPARED_AT_ONCE)]:
        first_row_repeated = X[np.zeros(X[block].shape[0], dtype=int)]
        if (X[block] != first_row_repeated).sum():
            return False
    return True
