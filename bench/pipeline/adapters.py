"""One way to check, fit and ask any estimator.

Our own models speak for themselves. scikit-learn's cannot, so what we know of them is here, found by their class.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from bench.errors import Unsuitable, UserError
from bench.features.library import declares_input, float_copy, input_tags
from bench.imports import is_a, is_ours
from bench.models.base import Classifier, NaiveBayes, dense_rows, log
from bench.models.blend import Blend, BlendedKNN, BlendedNB
from bench.models.counting import count_terms, presence_terms
from bench.models.gaussian import normal_terms
from bench.models.knn import check_enough_rows
from bench.pipeline.labels import Labels
from bench.pipeline.naming import as_array
from bench.pipeline.prediction import Prediction

Terms = tuple[np.ndarray, Iterator[np.ndarray]]  # the log prior, and for each row (n_classes, n_features)
NO_EXPLANATION = "--explain works only for the built-in kinds of Naive Bayes and KNN."


class Adapter:
    """Any estimator with `fit` and `predict`."""

    needs_variety = True  # whether training rows that are all equal are an error

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.taught: list[Any] | None = None  # its value for each class, if that is not the class's number
        self.spare: Callable[[], Any] | None = None  # makes it anew for class numbers; None if it gets those

    @property
    def has_neighbours(self) -> bool:
        return hasattr(self.estimator, "kneighbors")

    def as_input(self, X: Any) -> Any:
        return float_copy(X)

    def check_suitable(self, X: Any, labels: Labels) -> None:
        """Raise `Unsuitable` if the model cannot work on these training rows."""
        tags = input_tags(self.estimator)
        if tags and sparse.issparse(X) and not tags.sparse:
            raise Unsuitable("it cannot take sparse features such as word counts; add a `pca` step")
        if tags and tags.positive_only and X.dtype != np.uint8 and X.min() < 0:
            raise Unsuitable("it needs counts, but the features have negative values")

    def fit(self, X: Any, labels: Labels) -> None:
        self.estimator.fit(X, as_array(self.taught)[labels.codes] if self.taught and self.spare else labels.codes)

    def learn(self, attempt: Callable[[], None]) -> None:
        """`attempt` calls `fit`. One that refuses the labels, as XGBoost does, or keeps no `classes_`, gets numbers."""
        if not (self.spare and self.taught):
            return attempt()
        refusal = None
        try:
            attempt()
            if hasattr(self.estimator, "classes_"):
                return None
        except (ValueError, TypeError, LookupError) as error:
            refusal = error
        self.estimator, self.spare = self.spare(), None
        self.taught = self.taught if isinstance(self.taught[0], str) else None
        try:
            return attempt()
        except Exception as error:
            raise refusal or error from None

    def check_samples(self, X: Any) -> None:
        """Warn of rows to predict that the model has no meaning for."""
        is_signed = getattr(X, "dtype", np.dtype(object)).kind in "fi" and X.shape[0]
        if is_signed and (tags := input_tags(self.estimator)) and tags.positive_only and X.min() < 0:
            warnings.warn("it needs counts, but some rows to predict have negative values", stacklevel=2)

    def predict(self, X: Any, n_classes: int) -> Prediction:
        estimator = self.estimator
        labels = np.asarray(estimator.predict(X))
        probabilities = partial(estimator.predict_proba, X) if hasattr(estimator, "predict_proba") else None
        known = getattr(estimator, "classes_", range(n_classes))
        margins = partial(estimator.decision_function, X) if hasattr(estimator, "decision_function") else None
        return Prediction(labels, X.shape[0], n_classes, known, probabilities, self.taught, margins)

    @classmethod
    def predict_grid(cls, variants: list[Self], X: Any, labels: Labels, held: Any) -> Iterator[Prediction]:
        """What each variant of one estimator, fitted on X, says of `held`."""
        for variant in variants:
            variant.learn(lambda own=variant: own.fit(own.as_input(X), labels))  # type: ignore[misc]
            yield variant.predict(variant.as_input(held), labels.n_classes)

    def terms(self, X: Any) -> Terms:
        raise UserError(NO_EXPLANATION)


class Raw(Adapter):
    """An estimator that prepares the samples itself."""

    needs_variety = False

    def as_input(self, X: Any) -> Any:
        return X.copy()

    def check_suitable(self, X: Any, labels: Labels) -> None:
        pass


class Derived(Adapter):
    """A user's subclass of one of our models. It may have changed `predict`, so that is what is called."""

    estimator: Classifier

    def as_input(self, X: Any) -> Any:
        return float_copy(X) if self.estimator.takes == "numbers" else X.copy()

    def check_suitable(self, X: Any, labels: Labels) -> None:
        self.estimator.check_suitable(X.shape, labels.n_classes)
        super().check_suitable(X, labels)

    def fit(self, X: Any, labels: Labels) -> None:
        self.set_positive(labels)
        self.estimator.learn(X, self.targets(labels))

    def set_positive(self, labels: Labels) -> None:
        if hasattr(self.estimator, "pos_label") and self.estimator.pos_label is None:
            self.estimator.pos_label = labels.positive

    def targets(self, labels: Labels) -> np.ndarray:
        return labels.shares if labels.shares is not None and self.estimator.learns_shares else labels.codes

    def terms(self, X: Any) -> Terms:
        if not isinstance(self.estimator, NaiveBayes | BlendedNB):
            raise UserError(NO_EXPLANATION)
        return self.estimator.class_log_prior_, self.estimator.terms(X)


class Own(Derived):
    """Our own models need no copy of the rows, and one pass gives both their labels and their probabilities."""

    def as_input(self, X: Any) -> Any:
        return X

    def predict(self, X: Any, n_classes: int) -> Prediction:
        return _from_evidence(self.estimator, self.estimator.evidence(X), n_classes)

    @classmethod
    def predict_grid(cls, variants: list[Self], X: Any, labels: Labels, held: Any) -> Iterator[Prediction]:
        for variant in variants:
            variant.set_positive(labels)
        estimators = [variant.estimator for variant in variants]
        for fitted, evidence in estimators[0].grid_evidence(estimators, X, variants[0].targets(labels), held):
            yield _from_evidence(fitted, evidence, labels.n_classes)


class Blended(Own):
    """What a search found. The search has checked the rows."""

    needs_variety = False

    @property
    def has_neighbours(self) -> bool:
        return isinstance(self.estimator, BlendedKNN)

    def check_suitable(self, X: Any, labels: Labels) -> None:
        pass


def _from_evidence(model: Classifier, evidence: np.ndarray, n_classes: int) -> Prediction:
    labels = model.classes_[evidence.argmax(axis=1)]
    probabilities = cache(partial(model.turn_to_probabilities, evidence))
    return Prediction(labels, len(labels), n_classes, model.classes_, probabilities)


class Dummy(Adapter):
    needs_variety = False

    def as_input(self, X: Any) -> Any:
        return X


class Neighbours(Adapter):
    def check_suitable(self, X: Any, labels: Labels) -> None:
        if declares_input(self.estimator):  # a user's subclass may choose its k while it fits
            check_enough_rows(self.estimator.n_neighbors or 1, X.shape[0])
        super().check_suitable(X, labels)


class Gaussian(Adapter):
    def terms(self, X: Any) -> Terms:
        model = self.estimator
        return log(model.class_prior_), (normal_terms(model.theta_, model.var_, row) for row in dense_rows(X))


class Multinomial(Adapter):
    def terms(self, X: Any) -> Terms:
        model = self.estimator
        return model.class_log_prior_, (count_terms(model.feature_log_prob_, row) for row in dense_rows(X))


class Complement(Multinomial):
    def terms(self, X: Any) -> Terms:
        prior, terms = super().terms(X)
        return np.zeros_like(prior), terms  # the method has no prior


class Bernoulli(Adapter):
    def terms(self, X: Any) -> Terms:
        model = self.estimator
        rows = dense_rows(X)
        return model.class_log_prior_, (presence_terms(model.feature_log_prob_, row, model.binarize) for row in rows)


KNOWN = {
    "sklearn.neighbors.KNeighborsClassifier": Neighbours,
    "sklearn.naive_bayes.GaussianNB": Gaussian,
    "sklearn.naive_bayes.MultinomialNB": Multinomial,
    "sklearn.naive_bayes.ComplementNB": Complement,
    "sklearn.naive_bayes.BernoulliNB": Bernoulli,
}


def adapter_for(estimator: Any, raw: bool = False) -> Adapter:
    kind = type(estimator)
    if raw:
        return Raw(estimator)
    if isinstance(estimator, Blend):
        return Blended(estimator)
    if isinstance(estimator, Classifier):
        return Own(estimator) if is_ours(kind) else Derived(estimator)
    if kind.__module__ == "sklearn.dummy":  # but not a subclass, which may look at the rows
        return Dummy(estimator)
    return next((adapter for path, adapter in KNOWN.items() if is_a(kind, path)), Adapter)(estimator)
