"""Multinomial Naive Bayes with a learned weight for each word, in the spirit of AdaBoost."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative

from bench.errors import Unsuitable
from bench.models.base import Matrix, NaiveBayes, log_shares
from bench.models.counting import class_totals, count_terms, weigh


class BoostedNB(NaiveBayes):
    """Two-class multinomial NB whose positive class has a weight on each word's log-likelihood.

    Each round makes the words of missed positives cheaper for the positive class, and those of false alarms
    dearer. A held-out `validation_fraction` of the rows picks the number of rounds, from 0 to `n_rounds`;
    the model is then fitted on all rows. With no rounds it equals `MultinomialNB`.
    """

    def __init__(
        self,
        *,
        alpha: PositiveFloat = 1.0,
        n_rounds: NonNegativeInt = 30,
        learning_rate: PositiveFloat = 0.02,
        validation_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2,
        pos_label: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.alpha = alpha
        self.n_rounds = n_rounds
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.pos_label = pos_label
        self.random_state = random_state

    def check_suitable(self, shape: tuple[int, int], n_classes: int) -> None:
        if n_classes != 2:
            raise Unsuitable(f"it needs two classes, but there are {n_classes}")

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. Got {len(self.classes_)} class(es).")
        if self.pos_label is not None and self.pos_label not in self.classes_:
            raise ValueError(f"pos_label must be one of {self.classes_.tolist()}, got {self.pos_label!r}")
        check_non_negative(X, "BoostedNB (input X)")
        self._set_prior(np.bincount(codes))
        self.best_round_ = self._pick_round(X, codes)
        self.word_weights_, self.feature_log_prob_ = next(islice(self._rounds(X, codes), self.best_round_, None))

    def _pick_round(self, X: Matrix, codes: np.ndarray) -> int:
        random = np.random.default_rng(self.random_state)
        held = np.zeros(len(codes), dtype=bool)
        for code in (0, 1):
            members = random.permutation(np.flatnonzero(codes == code))
            held[members[: int(len(members) * self.validation_fraction)]] = True
        if not held.any():
            return 0
        rounds, unseen = islice(self._rounds(X[~held], codes[~held]), self.n_rounds + 1), X[held]
        return int(np.argmin([(self._label(unseen, table) != codes[held]).sum() for _, table in rounds]))

    def _rounds(self, X: Matrix, codes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The word weights and the weighted log-likelihoods after 0, 1, 2, ... rounds."""
        positive = 1 if self.pos_label is None else self.classes_.tolist().index(self.pos_label)
        plain = log_shares(class_totals(X, np.eye(2)[codes]), self.alpha)
        weights, present = np.ones(X.shape[1]), (X > 0).astype(np.uint8)
        while True:
            table = plain.copy()
            table[positive] *= weights
            yield weights, table
            # +1 for a false alarm and -1 for a miss. Log-likelihoods are negative, so more weight costs more.
            blame = (self._label(X, table) == positive).astype(float) - (codes == positive)
            votes = class_totals(present, blame[:, None])[0]
            weights = weights * np.exp(self.learning_rate * np.sign(votes))

    def _label(self, X: Matrix, table: np.ndarray) -> np.ndarray:
        return (weigh(X, table) + self.class_log_prior_).argmax(axis=1)

    def _log_likelihood(self, X: Matrix) -> np.ndarray:
        return weigh(X, self.feature_log_prob_)

    def _row_terms(self, values: np.ndarray) -> np.ndarray:
        return count_terms(self.feature_log_prob_, values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags
