"""From the candidates' answers to the members of a blend, and their weights.

Accuracy on a few hundred rows is too rough a guide, and the best of many candidates is mostly the luckiest. So
candidates are judged by the Brier score, and the best few answer together.
"""

from dataclasses import dataclass

import numpy as np

from bench.models.base import log
from bench.models.blend import Blend, BlendedKNN, BlendedNB
from bench.models.weighing import learn_weights, softmax
from bench.rows import spread_rows

VOTE_PARTS = 8  # a KNN member's weight is a whole number of these
WEIGHT_PULL = 10.0
SCALE_PULL = 0.01  # only enough to keep a faultless candidate's scale finite
LEAST_STRETCH = 0.01
LEAST_WEIGHT_SHARE = 0.05
CALIBRATING_ANSWERS = 30_000  # enough to find one candidate's scale and offsets


def brier(chances: np.ndarray, targets: np.ndarray) -> float:
    """Both are (n_classes, n_samples)."""
    errors = chances - targets
    return float(np.vdot(errors, errors) / targets.shape[1])


@dataclass(frozen=True)
class Mix:
    """Of calibrated answers (n_members, n_classes, n_samples). `shares` are the weights, summing to 1."""

    weights: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray
    scores: np.ndarray  # the blend's own, as logarithms


@dataclass(frozen=True)
class Family:
    """`targets` are the scored rows' labels (n_classes, n_samples); `log_prior` is of all the training rows."""

    targets: np.ndarray
    log_prior: np.ndarray
    by_correlation: bool = False  # the metric ignores how far the answers lie from their mean

    blend = Blend

    def alone(self, answers: np.ndarray) -> tuple[float, np.ndarray]:
        """The factor that calibrates one candidate's answers, and its probabilities."""
        raise NotImplementedError

    def mix(self, answers: np.ndarray, most: int) -> Mix:
        raise NotImplementedError


class Bayes(Family):
    """Weights and class offsets are learned together, which also calibrates the scores and sets the threshold."""

    blend = BlendedNB

    def alone(self, answers: np.ndarray) -> tuple[float, np.ndarray]:
        """Log-likelihoods differ a hundredfold in scale between models, so the search starts from a spread of 1."""
        rows = spread_rows(answers.shape[1], CALIBRATING_ANSWERS // len(answers))
        spread = np.sqrt(np.vdot(answers, answers) / answers.size) + 1e-12
        terms, targets = answers.take(rows, axis=1)[None] / spread, self.targets.take(rows, axis=1)
        [weight], offsets = learn_weights(terms, self.log_prior, targets, np.ones(1), SCALE_PULL)
        return weight / spread, softmax(weight / spread * answers + (self.log_prior + offsets)[:, None])

    def mix(self, answers: np.ndarray, most: int) -> Mix:
        shares = self._fitted(answers, np.ones(len(answers), bool)).shares
        best = np.argsort(-shares, kind="stable")[: np.clip((shares >= LEAST_WEIGHT_SHARE).sum(), 1, most)]
        return self._fitted(answers, np.isin(np.arange(len(answers)), best))

    def _fitted(self, answers: np.ndarray, used: np.ndarray) -> Mix:
        """The weights are drawn towards a plain mean. A candidate that is no use alone has answers of 0, and no say."""
        terms, weights = answers[used], np.zeros(len(answers))
        start = np.full(len(terms), 1 / len(terms))
        weights[used], offsets = learn_weights(terms, self.log_prior, self.targets, start, WEIGHT_PULL)
        weights *= answers.any(axis=(1, 2))
        scores = np.tensordot(weights, answers, 1) + (offsets := offsets + self.log_prior)[:, None]
        return Mix(weights, offsets, weights / weights.sum() if weights.any() else used / used.sum(), scores)


class Neighbours(Family):
    """Each part of the vote goes to the member that helps the blend most (Caruana and others)."""

    blend = BlendedKNN

    def alone(self, answers: np.ndarray) -> tuple[float, np.ndarray]:
        """Many neighbours draw every answer towards the mean. If that does no harm, they are judged stretched."""
        if not self.by_correlation:
            return 1, answers
        own, mean = answers - answers.mean(axis=1, keepdims=True), self.targets.mean(axis=1, keepdims=True)
        stretch = max(float(np.vdot(own, self.targets - mean) / (np.vdot(own, own) or 1)), LEAST_STRETCH)
        chances = (mean + stretch * own).clip(min=0)
        return stretch, chances / chances.sum(axis=0)

    def mix(self, answers: np.ndarray, most: int) -> Mix:
        errors = answers - self.targets
        errors = (errors - errors.mean(axis=2, keepdims=True) if self.by_correlation else errors).reshape(
            len(answers), -1
        )
        products, parts = errors @ errors.T, np.zeros(len(answers))
        for _ in range(VOTE_PARTS):
            losses = (products.diagonal() + 2 * products @ parts).round(6)
            is_full = np.count_nonzero(parts) == most
            parts[np.where(is_full & (parts == 0), np.inf, losses).argmin()] += 1
        weights = parts / VOTE_PARTS
        return Mix(weights, np.zeros(len(self.log_prior)), weights, log(np.tensordot(weights, answers, 1)))
