"""One way to check, fit and ask any estimator.

Our own models speak for themselves. scikit-learn's cannot, so what we know of them is here, found by their class.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.errors import Unsuitable, UserError
from bench.features.chain import Branches, declares_input, float_copy, input_tags
from bench.models.base import Classifier, NaiveBayes, dense_rows, log
from bench.models.bins import Binned
from bench.models.blend import Blend
from bench.models.counting import CountingNB, count_terms, presence_terms
from bench.models.gaussian import normal_terms
from bench.models.knn import KNN, check_enough_rows
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels, Prediction, as_array
from bench.utils.imports import is_a, is_ours
from bench.utils.rows import blocks

FeatureTerms = tuple[np.ndarray, Iterator[np.ndarray]]  # the log prior, and for each row (n_classes, n_features)
NO_EXPLANATION = "--explain works only for the built-in kinds of Naive Bayes and KNN."
COMPARED_AT_ONCE = 256
RULED_OUT = -1e9  # in a blend, the log-likelihood of what cannot happen


class Adapter:
    """Any estimator with `fit` and `predict`."""

    needs_variety = True  # whether training rows that are all equal are an error

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.class_values: list[Any] | None = None  # its value for each class, if that is not the class's number
        self.make_anew: Callable[[], Any] | None = None  # makes it anew for class numbers; None if it gets those

    @property
    def has_neighbours(self) -> bool:
        return hasattr(self.estimator, "kneighbors")

    def as_input(self, X: Any) -> Any:
        return float_copy(X)

    def check(self, X: Any, labels: Labels) -> None:
        """Raise `Unsuitable` if this model cannot work on these training rows, or `ValueError` if no model could."""
        if self.needs_variety:
            check_varies(X)
        self.check_suitable(X, labels)

    def check_suitable(self, X: Any, labels: Labels) -> None:
        tags = input_tags(self.estimator)
        if tags and sparse.issparse(X) and not tags.sparse:
            raise Unsuitable("it cannot take sparse features such as word counts; add a `pca` step")
        if tags and tags.positive_only and X.dtype != np.uint8 and X.min() < 0:
            raise Unsuitable("it needs counts, but the features have negative values")

    def fit(self, X: Any, labels: Labels) -> None:
        self.estimator.fit(
            X, as_array(self.class_values)[labels.codes] if self.class_values and self.make_anew else labels.codes
        )

    def learn(self, attempt: Callable[[], None]) -> None:
        """`attempt` calls `fit`. One that refuses the labels, as XGBoost does, or keeps no `classes_`, gets numbers."""
        if not (self.make_anew and self.class_values):
            return attempt()
        refusal = None
        try:
            attempt()
            if hasattr(self.estimator, "classes_"):
                return None
        except (ValueError, TypeError, LookupError) as error:
            refusal = error
        self.estimator, self.make_anew = self.make_anew(), None
        self.class_values = self.class_values if isinstance(self.class_values[0], str) else None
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
        return Prediction(labels, X.shape[0], n_classes, known, probabilities, self.class_values, margins)

    @staticmethod
    def predict_grid(variants: list[Any], X: Any, labels: Labels, test: Any) -> Iterator[Prediction]:
        """What each variant of one estimator, fitted on X, says of `test`."""
        for variant in variants:
            variant.check(X, labels)
            variant.learn(lambda own=variant: own.fit(own.as_input(X), labels))
            yield variant.predict(variant.as_input(test), labels.n_classes)

    def terms(self, X: Any) -> FeatureTerms:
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
        return (
            labels.soft_labels if labels.soft_labels is not None and self.estimator.learns_soft_labels else labels.codes
        )

    def terms(self, X: Any) -> FeatureTerms:
        if not isinstance(self.estimator, NaiveBayes):
            raise UserError(NO_EXPLANATION)
        return self.estimator.class_log_prior_, self.estimator.terms(X)


class Own(Derived):
    """Our own models need no copy of the rows, and one pass gives both their labels and their probabilities."""

    def as_input(self, X: Any) -> Any:
        return X

    def predict(self, X: Any, n_classes: int) -> Prediction:
        return _from_scores(self.estimator, self.estimator.class_scores(X), n_classes)

    @staticmethod
    def predict_grid(variants: list[Any], X: Any, labels: Labels, test: Any) -> Iterator[Prediction]:
        variants[0].check(X, labels)
        for variant in variants:
            variant.set_positive(labels)
        estimators = [variant.estimator for variant in variants]
        for fitted, evidence in estimators[0].grid_scores(estimators, X, variants[0].targets(labels), test):
            yield _from_scores(fitted, evidence, labels.n_classes)


class Counting(Own):
    def predict_folds(self, variants: list[Own], X: Any, labels: Labels, folds: list[Fold]) -> Iterator[Iterator[Any]]:
        """`predict_grid` for each fold of these sparse rows."""
        self.check(X, labels)
        estimators: list[Any] = [variant.estimator for variant in variants]
        for in_fold in estimators[0].fold_scores(estimators, X, self.targets(labels), folds):
            yield (_from_scores(fitted, evidence, labels.n_classes) for fitted, evidence in in_fold)


def _from_scores(model: Classifier, evidence: np.ndarray, n_classes: int) -> Prediction:
    labels = model.classes_[evidence.argmax(axis=1)]
    probabilities = cache(partial(model.turn_to_probabilities, evidence))
    likelihoods = partial(_log_likelihoods, model, evidence, n_classes) if isinstance(model, NaiveBayes) else None
    return Prediction(labels, len(labels), n_classes, model.classes_, probabilities, get_log_likelihoods=likelihoods)


def _log_likelihoods(model: NaiveBayes, evidence: np.ndarray, n_classes: int) -> np.ndarray:
    """A class with no share of any label has a prior of 0, which a blend's own prior repeats."""
    is_possible = np.isfinite(model.class_log_prior_)
    own = np.subtract(evidence, model.class_log_prior_, out=np.zeros(evidence.shape), where=is_possible)
    own = np.maximum(own, RULED_OUT)
    full = np.zeros((len(own), n_classes))
    full[:, model.classes_] = own - own.mean(axis=1, keepdims=True)
    return full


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
    def terms(self, X: Any) -> FeatureTerms:
        model = self.estimator
        return log(model.class_prior_), (normal_terms(model.theta_, model.var_, row) for row in dense_rows(X))


class Multinomial(Adapter):
    def terms(self, X: Any) -> FeatureTerms:
        model = self.estimator
        return model.class_log_prior_, (count_terms(model.feature_log_prob_, row) for row in dense_rows(X))


class Complement(Multinomial):
    def terms(self, X: Any) -> FeatureTerms:
        prior, terms = super().terms(X)
        return np.zeros_like(prior), terms  # the method has no prior


class Bernoulli(Adapter):
    def terms(self, X: Any) -> FeatureTerms:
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
    if isinstance(estimator, Classifier) and is_ours(kind):
        return Counting(estimator) if isinstance(estimator, CountingNB) else Own(estimator)
    if isinstance(estimator, Classifier):
        return Derived(estimator)
    if kind.__module__ == "sklearn.dummy":  # but not a subclass, which may look at the rows
        return Dummy(estimator)
    return next((adapter for path, adapter in KNOWN.items() if is_a(kind, path)), Adapter)(estimator)


def predict_grid(models: list[Adapter], X: Any, labels: Labels, test: Any) -> Iterator[Prediction]:
    """What each model says of `test`, in their order. Those of one class that follow each other may share work."""
    for _, group in groupby(models, lambda model: type(model.estimator)):
        variants = list(group)
        yield from variants[0].predict_grid(variants, X, labels, test)


def check_varies(X: Any) -> None:
    if 0 in X.shape[1:] or _all_rows_equal(X.values if isinstance(X, Binned) else X):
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


# JOINED: The `blend` model: several members that answer as one, each from its own features.


class Blended(Adapter):
    """Naive Bayes members add up their log-likelihoods, each times its weight, as one model's columns do.

    Any other members give the weighted mean of their probabilities.
    """

    estimator: Blend
    last_predictions: list[Prediction]  # each member's own

    def __init__(self, estimator: Blend) -> None:
        super().__init__(estimator)
        self.members = list(map(adapter_for, estimator.members_))

    @classmethod
    def of(cls, members: Sequence[Any], weights: Sequence[float]) -> "Blended":
        blend = Blend()
        blend.members_, blend.weights_ = list(members), list(weights)
        return cls(blend)

    def _all_are(self, kind: type) -> bool:
        return all(isinstance(member, Own) and isinstance(member.estimator, kind) for member in self.members)

    @property
    def has_neighbours(self) -> bool:
        return self._all_are(KNN)

    def _with_inputs(self, X: Branches) -> Iterator[tuple[Adapter, Any]]:
        return zip(self.members, X.parts, strict=True)

    def as_input(self, X: Branches) -> Branches:
        return Branches(tuple(member.as_input(own) for member, own in self._with_inputs(X)))

    def check(self, X: Branches, labels: Labels) -> None:
        for member, own in self._with_inputs(X):
            member.check(own, labels)

    def fit(self, X: Branches, labels: Labels) -> None:
        self.set_prior(labels)
        for member, own in self._with_inputs(X):
            member.fit(own, labels)

    def set_prior(self, labels: Labels) -> None:
        """Probabilities hold the prior already."""
        is_bayes = self._all_are(NaiveBayes)
        self.estimator.offsets_ = log(labels.class_frequencies) if is_bayes else np.zeros(labels.n_classes)

    def predict(self, X: Branches, n_classes: int) -> Prediction:
        self.last_predictions = [member.predict(own, n_classes) for member, own in self._with_inputs(X)]
        return self.combined(self.last_predictions)

    def combined(self, predictions: list[Prediction]) -> Prediction:
        weights = self.estimator.weights_
        if self._all_are(NaiveBayes):
            scores = np.einsum("m,mnc->nc", weights, [prediction.log_likelihoods for prediction in predictions])
        else:
            scores = log(np.einsum("m,mnc->nc", weights, [prediction.soft_predictions for prediction in predictions]))
        return Prediction.of(special.softmax(scores + self.estimator.offsets_, axis=1))

    def terms(self, X: Branches) -> FeatureTerms:
        """For each row, the members' weighted terms side by side."""
        if not self._all_are(NaiveBayes):
            raise UserError("--explain works for a blend only if its members are all Naive Bayes, or all KNN.")
        prior = self.estimator.offsets_

        def on_all_classes(model: NaiveBayes, own: Any, weight: float) -> Iterator[np.ndarray]:
            for terms in model.terms(own):
                full = np.zeros((len(prior), terms.shape[1]))
                full[model.classes_] = weight * terms
                yield full

        members = map(on_all_classes, self.estimator.members_, X.parts, self.estimator.weights_)
        return prior, map(np.hstack, zip(*members, strict=True))
