"""`AutoNB` and `AutoKNN`. In a run the harness calls `search`; as scikit-learn estimators, `fit` does."""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from bench.auto.blending import Bayes, Neighbours
from bench.auto.candidates import candidates_for
from bench.auto.samples import first_samples, later_samples
from bench.auto.search import search
from bench.auto.views import Size, View
from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.chain import Chain
from bench.features.encoders.weights import default_encoder, pinned
from bench.features.shared import SharedFeatures
from bench.features.store import FeatureStore
from bench.pipeline.adapters import adapter_for
from bench.pipeline.folds import inner_folds
from bench.pipeline.labels import Labels
from bench.pipeline.pipeline import Pipeline
from bench.pipeline.search import Found, Problem, Searcher
from bench.rows import Kind

FOLDS = 5
NB_SCORED_ROWS = 8000
KNN_SCORED_ROWS = 2500  # each costs a search
MANY_ROWS = 20_000  # past this, a KNN blend has fewer members, as each makes a search of its own

Metric: Any = Literal[tuple(name for name, spec in METRICS.items() if spec.needs != "shares")]


class Auto(Searcher):
    def __init__(
        self, *, metric: Metric | None = None, pretrained: bool | str = False, random_state: int | None = 0
    ) -> None:
        self.metric = metric
        self.pretrained = pretrained
        self.random_state = random_state

    def _views(self, kind: Kind, X: Any, size: Size) -> list[View]:
        raise NotImplementedError

    def _search(self, problem: Problem, views: list[View]) -> Found:
        raise NotImplementedError

    def chains(self, kind: Kind, X: Any, n_classes: int) -> list[Chain]:
        return [view.chain for view in self._views(kind, X, Size(X.shape[0], n_classes, X.shape[0]))]

    def search(self, problem: Problem) -> Found:
        codes = problem.labels.codes
        fewest_known = min(len(known) for known, _ in problem.folds)
        size = Size(len(codes), len(np.unique(codes)), fewest_known, problem.labels.shares is not None)
        views = self._views(problem.kind, problem.after(Chain([], [])), size)
        return self._search(replace(problem, metric=self.metric or problem.metric), views)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is a DataFrame, rows of numbers, strings or uint8 images. The rows of a group share an inner fold."""
        self._check_parameters()
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.kind_, samples, self.schema_ = first_samples(self, X)
        check_consistent_length(samples, y, groups)
        self.classes_, codes = np.unique(y, return_inverse=True)
        labels, searcher, store = Labels(codes, None, len(self.classes_), None), copy(self), None
        if self.pretrained and (self.kind_ in ("images", "text") or "text" in self.schema_.columns.values()):
            searcher.pretrained = pinned(default_encoder(self.kind_) if self.pretrained is True else self.pretrained)
            store = FeatureStore("untimed", timed=False)
        shared = SharedFeatures(samples, store)
        groups = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        try:
            folds = inner_folds(np.arange(len(codes)), codes, groups, FOLDS, self.random_state)
            found = searcher.search(
                Problem(self.kind_, lambda chain: shared.output_of(chain).values, labels, folds, "accuracy")
            )
        except Unsuitable as error:
            raise ValueError(f"{error} (n_samples={len(codes)})") from None
        self.recipe_, self.candidates_ = found.words, pd.DataFrame(found.candidates)
        self.pipeline_ = Pipeline(deepcopy(found.chain), adapter_for(found.model), labels.n_classes)
        first, rest = self.pipeline_.divide()
        rest.fit(shared.output_of(first).values, labels)
        return self

    def evidence(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        pipeline, X = self.pipeline_.after_encoders(SharedFeatures(later_samples(self, X, self.kind_, self.schema_)))
        return np.asarray(pipeline.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.evidence(X).argmax(axis=1)
        return self.classes_[best]

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class AutoNB(Auto):
    """The best of the Naive Bayes family for the training rows, chosen and blended by cross-validation within them.

    `metric` is the run's, or else accuracy. `pretrained` adds candidates on an encoder: True, or its name.
    After `fit`, `recipe_` says what it chose, and `candidates_` what it tried.
    """

    def _views(self, kind: Kind, X: Any, size: Size) -> list[View]:
        return candidates_for(kind, X, size, self.pretrained).nb

    def _search(self, problem: Problem, views: list[View]) -> Found:
        return search(problem, views, Bayes, NB_SCORED_ROWS, most_members=4)


class AutoKNN(Auto):
    """The best of the KNN family for the training rows, chosen and blended by cross-validation within them.

    `metric` is the run's, or else accuracy. `pretrained` adds candidates on an encoder: True, or its name.
    After `fit`, `recipe_` says what it chose, and `candidates_` what it tried.
    """

    def _views(self, kind: Kind, X: Any, size: Size) -> list[View]:
        return candidates_for(kind, X, size, self.pretrained).knn

    def _search(self, problem: Problem, views: list[View]) -> Found:
        most_members = 2 if len(problem.labels.codes) > MANY_ROWS else 3
        return search(problem, views, Neighbours, KNN_SCORED_ROWS, most_members)
