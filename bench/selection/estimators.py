"""`AutoNB` and `AutoKNN`. A run calls `choose` in their place; as scikit-learn estimators, `fit` does."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.encoders.weights import default_encoder, pinned
from bench.features.shared import SharedFeatures
from bench.features.store import FeatureStore
from bench.models.base import Classifier
from bench.pipeline.builder import Builder
from bench.pipeline.folds import inner_folds
from bench.pipeline.labels import Labels
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import Recipe
from bench.selection.choice import choose
from bench.selection.samples import first_samples, later_samples

FOLDS = 5

Metric: Any = Literal[tuple(name for name, spec in METRICS.items() if spec.needs != "shares")]


class Auto(Classifier):
    """`metric` is the run's, or else accuracy. `pretrained` adds candidates on an encoder: True, or its name."""

    takes = "samples"
    _model: str  # its name in a config

    def __init__(
        self, *, metric: Metric | None = None, pretrained: bool | str = False, random_state: int | None = 0
    ) -> None:
        self.metric = metric
        self.pretrained = pretrained
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is a DataFrame, rows of numbers, strings or uint8 images. The rows of a group share an inner fold."""
        self._check_parameters()
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.kind_, samples, self.schema_ = first_samples(self, X)
        check_consistent_length(samples, y, groups)
        self.classes_, codes = np.unique(y, return_inverse=True)
        pretrained, store = self.pretrained, None
        if pretrained and (self.kind_ in ("images", "text") or "text" in self.schema_.columns.values()):
            pretrained = pinned(default_encoder(self.kind_) if pretrained is True else pretrained)
            store = FeatureStore("untimed", timed=False)
        builder = Builder(self.kind_, Labels(codes, None, len(self.classes_), None), SharedFeatures(samples, store))
        groups = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        rows = np.arange(len(codes))
        try:
            folds = inner_folds(rows, codes, groups, FOLDS, self.random_state)
            recipe = Recipe(self._model, {"pretrained": pretrained})
            choice = choose(recipe, builder, rows, folds, self.metric or "accuracy")
        except Unsuitable as error:
            raise ValueError(f"{error} (n_samples={len(codes)})") from None
        self.candidates_, self.pipeline_ = pd.DataFrame(choice.candidates), builder.fitted(choice.recipe)
        shares = {title: share for title, share in choice.values.items() if title != "threshold"}
        self.recipe_ = " + ".join(f"{share:.0%} {title}" for title, share in shares.items())
        return self

    def _prediction(self, X: Any) -> Prediction:
        check_is_fitted(self)
        pipeline, X = self.pipeline_.after_encoders(SharedFeatures(later_samples(self, X, self.kind_, self.schema_)))
        return pipeline.predict(X)

    def evidence(self, X: Any) -> np.ndarray:
        return self._prediction(X).leanings

    def predict(self, X: Any) -> np.ndarray:
        codes = self._prediction(X).codes
        return self.classes_[codes]

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class AutoNB(Auto):
    """The best of the Naive Bayes family for the training rows, chosen and blended by cross-validation within them.

    After `fit`, `recipe_` says what it chose, and `candidates_` what it tried.
    """

    _model = "auto_nb"


class AutoKNN(Auto):
    """The best of the KNN family for the training rows, chosen and blended by cross-validation within them.

    After `fit`, `recipe_` says what it chose, and `candidates_` what it tried.
    """

    _model = "auto_knn"
