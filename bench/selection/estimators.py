"""Offer `auto_nb` and `auto_knn` as scikit-learn estimators, whose `fit` calls `choose` as a run does."""

import warnings
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from bench.data.dataset import Schema
from bench.data.tables.columns import apply_schema, read_features
from bench.data.tables.sheet import frame_to_sheet
from bench.errors import Unsuitable, some
from bench.features.embed import default_encoder, pinned
from bench.features.shared import FeatureStore, SharedFeatures
from bench.models.base import DTYPES, Classifier
from bench.pipeline.builder import Builder
from bench.pipeline.folds import inner_folds
from bench.pipeline.labels import Labels, Prediction
from bench.pipeline.recipe import Recipe
from bench.registry import METRICS
from bench.selection.choice import choose
from bench.utils.rows import DataKind, Samples
from bench.utils.spelling import as_strings

FOLDS = 5
SOURCE = "X"  # what messages call the samples

MetricName: Any = Literal[tuple(name for name, spec in METRICS.items() if spec.needs != "soft_labels")]


class Auto(Classifier):
    """Chooses and blends the best candidates of one family.

    `metric` is by default the run's, or else accuracy. `pretrained` adds candidates on an encoder: True, or its name.
    """

    takes = "samples"
    _model: str  # its name in a config

    def __init__(
        self, *, metric: MetricName | None = None, pretrained: bool | str = False, random_state: int | None = 0
    ) -> None:
        self.metric = metric
        self.pretrained = pretrained
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose and fit a recipe on a DataFrame, numbers, strings or uint8 images. A group stays in one inner fold."""
        self._check_parameters()
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.kind_, samples, self.schema_ = _samples_to_fit(self, X)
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
        self.pipeline_ = builder.fitted(choice.recipe)
        self.candidates_ = pd.DataFrame(choice.candidates)
        weights = {title: weight for title, weight in choice.values.items() if title != "threshold"}
        self.recipe_ = " + ".join(f"{weight:.0%} {title}" for title, weight in weights.items())
        return self

    def _prediction(self, X: ArrayLike) -> Prediction:
        check_is_fitted(self)
        samples = _samples_to_predict(self, X, self.kind_, self.schema_)
        pipeline, features = self.pipeline_.after_encoders(SharedFeatures(samples))
        return pipeline.predict(features)

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        return self._prediction(X).soft_predictions

    def predict(self, X: ArrayLike) -> np.ndarray:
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


def _samples_to_fit(model: Classifier, X: ArrayLike) -> tuple[DataKind, Samples, Schema]:
    """Read X as one of a run's kinds of samples. A DataFrame is typed as a file would be, and its ids are left out."""
    kind = _kind_of(X)
    if kind != "table":
        return kind, _array(model, X, kind, reset=True), Schema()
    frame, schema, left_out = read_features(frame_to_sheet(_frame(model, X, reset=True), SOURCE))
    if left_out:
        warnings.warn(f"left out as ids or dates: {some(left_out)}.", stacklevel=3)
    return kind, frame, schema


def _samples_to_predict(model: Classifier, X: ArrayLike, kind: DataKind, schema: Schema) -> Samples:
    if kind != "table":
        return _array(model, X, kind, reset=False)
    sheet = frame_to_sheet(_frame(model, X, reset=False), SOURCE)
    with warnings.catch_warnings(action="ignore"):  # of new categories, which every fold of a cross-validation has
        return apply_schema(sheet, schema)


def _kind_of(X: ArrayLike) -> DataKind:
    if isinstance(X, pd.DataFrame):
        return "table"
    if sparse.issparse(X):
        return "numbers"
    is_text_list = isinstance(X, list | tuple) and _holds_text(X[:1])
    array = np.asarray(X, dtype=object if is_text_list else None)
    if array.dtype.kind in "OU" and _holds_text(array[:100]):
        return "text" if array.ndim == 1 else "table"
    return "images" if array.dtype == np.uint8 and (array.ndim == 3 or array.shape[3:] == (3,)) else "numbers"


def _holds_text(rows: ArrayLike) -> bool:
    return any(isinstance(value, str) for value in np.asarray(rows, dtype=object).ravel())


def _frame(model: Classifier, X: ArrayLike, reset: bool) -> pd.DataFrame:
    """Make a DataFrame whose columns go by position, as in scikit-learn, which checks any names."""
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object)).infer_objects()
    validate_data(model, frame, reset=reset, skip_check_array=True)
    return frame.set_axis(getattr(model, "feature_names_in_", [f"x{n}" for n in range(frame.shape[1])]), axis=1)


def _array(model: Classifier, X: ArrayLike, kind: DataKind, reset: bool) -> Samples:
    if kind == "numbers":
        finite = True if sparse.issparse(X) else "allow-nan"
        X = validate_data(model, X, reset=reset, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=finite)
        return sparse.csr_array(X, dtype=float) if sparse.issparse(X) else X
    if _kind_of(X) != kind:
        raise ValueError(f"X must hold {kind}, as it did in `fit`")
    return np.asarray(X) if kind == "images" else as_strings(X).fillna("").to_numpy(dtype=object)
