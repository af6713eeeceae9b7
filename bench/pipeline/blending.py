"""The `blend` model: several members that answer as one, each from its own features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from bench.errors import UserError
from bench.features.chain import Branches
from bench.models.base import NaiveBayes, log
from bench.models.blend import Blend
from bench.models.knn import KNN
from bench.pipeline.adapters import Adapter, Own, Terms, adapter_for
from bench.pipeline.labels import Labels
from bench.pipeline.prediction import Prediction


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
            scores = log(np.einsum("m,mnc->nc", weights, [prediction.leanings for prediction in predictions]))
        return Prediction.of(special.softmax(scores + self.estimator.offsets_, axis=1))

    def terms(self, X: Branches) -> Terms:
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
