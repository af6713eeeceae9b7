"""A few models of one family that answer as one. Each reads its own part of the features."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from bench.models.base import Classifier, NaiveBayes, log


def on_all_classes(model: Classifier, evidence: np.ndarray, n_classes: int) -> np.ndarray:
    """What a member brings to a blend (n_samples, n_classes): shares of the vote, or log-likelihoods around 0."""
    if isinstance(model, NaiveBayes):
        # A class with no share of any label has a prior of 0, which the blend's own prior repeats.
        is_possible = np.isfinite(model.class_log_prior_)
        evidence = np.subtract(evidence, model.class_log_prior_, out=np.zeros(evidence.shape), where=is_possible)
        evidence = evidence - evidence.mean(axis=1, keepdims=True)
    else:
        evidence = model.probabilities_from(evidence)
    if evidence.shape[1] == n_classes:
        return evidence
    full = np.zeros((len(evidence), n_classes))
    full[:, model.classes_] = evidence
    return full


def teach(model: Classifier, X: Any, y: np.ndarray) -> Any:
    return model.learn(X, targets_for(model, y))


def targets_for(model: Classifier, y: np.ndarray) -> np.ndarray:
    """Of class numbers or shares: a model that cannot learn from shares gets the largest one's class."""
    return y.argmax(axis=1) if y.ndim == 2 and not model.learns_shares else y


class Blend(Classifier):
    """`inputs` is each member's part. `offsets` are added to the logarithm of each class's score."""

    learns_shares = True

    def __init__(self, members: Sequence[Any], inputs: Sequence[int], weights: np.ndarray, offsets: np.ndarray) -> None:
        self.members, self.inputs, self.weights, self.offsets = members, inputs, weights, offsets

    def learn(self, X: Any, y: np.ndarray) -> Self:
        self.classes_ = np.arange(y.shape[1]) if y.ndim == 2 else np.unique(y)
        self.members_ = [
            teach(clone(model), X.parts[part], y) for model, part in zip(self.members, self.inputs, strict=True)
        ]
        return self

    def _each(self, X: Any) -> Iterator[tuple[Any, Any, float]]:
        return zip(self.members_, (X.parts[part] for part in self.inputs), self.weights, strict=True)

    def _sum(self, X: Any) -> np.ndarray:
        n_classes = len(self.offsets)
        parts = (weight * on_all_classes(model, model.evidence(own), n_classes) for model, own, weight in self._each(X))
        return sum(parts, start=np.zeros(n_classes))[:, self.classes_]

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.evidence(X).argmax(axis=1)]

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class BlendedNB(Blend):
    """The members' log-likelihoods add up, each times its weight, as one Naive Bayes model's columns do."""

    def evidence(self, X: Any) -> np.ndarray:
        return self._sum(X) + self.class_log_prior_

    @property
    def class_log_prior_(self) -> np.ndarray:
        return self.offsets[self.classes_]

    def terms(self, X: Any) -> Iterator[np.ndarray]:
        """For each row, the members' terms side by side (n_classes, all members' features)."""

        def weighted(model: NaiveBayes, own: Any, weight: float) -> Iterator[np.ndarray]:
            for terms in model.terms(own):
                full = np.zeros((len(self.offsets), terms.shape[1]))
                full[model.classes_] = weight * (terms - terms.mean(axis=0))
                yield full[self.classes_]

        return map(np.hstack, zip(*(weighted(*each) for each in self._each(X)), strict=True))


class BlendedKNN(Blend):
    """The members' shares of the vote are averaged, by their weights."""

    def evidence(self, X: Any) -> np.ndarray:
        return log(self._sum(X)) + self.offsets[self.classes_]

    def voters(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Training rows and their shares of the vote, each (n_samples, all members' neighbours). A row may repeat."""
        rows, shares = [], []
        for model, own, weight in self._each(X):
            distances, found = model.kneighbors(own, model.depth)
            votes = model.vote_weights(distances)
            rows.append(found[:, : model.n_neighbors])
            shares.append(weight * votes / votes.sum(axis=1, keepdims=True))
        return np.hstack(rows), np.hstack(shares)
