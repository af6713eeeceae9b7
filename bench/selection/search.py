"""What `auto_nb` and `auto_knn` do: try their family's candidates on the inner folds, and blend the best.

Accuracy on a few hundred rows is too rough a guide, and the best of many candidates is mostly the luckiest. So
candidates are judged by the Brier score, and the best few answer together.

Scores and targets are (n_classes, n_samples) here, as numpy is many times quicker along the longer axis.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.models.weighing import SLIGHT_PENALTY, learn_weights
from bench.pipeline.adapters import Own, check_varies
from bench.pipeline.builder import Builder, searches
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import BLEND, Recipe, call_text
from bench.rows import Kind, spread_rows, take
from bench.selection.candidates import Candidate, Size, candidates_for
from bench.selection.evaluator import Choice, Evaluator, Trial

KNN_ROW_SHARE, MIN_KNN_ROWS, MAX_KNN_ROWS = 0.3, 1200, 2500  # of the rows that NB scores, as each costs a search
MAX_NB_MEMBERS, MAX_KNN_MEMBERS = 4, 3
MANY_ROWS = 20_000  # past this, a KNN blend has a member fewer, as each makes a search of its own
VOTE_PARTS = 8  # a KNN member's weight is a whole number of these
WEIGHT_PENALTY = 10.0
MIN_WEIGHT_SHARE = 0.05
MIN_STRETCH = 0.01
SCORES_TO_SCALE = 30_000  # enough to find one candidate's scale
ROUNDING = 1e-10


@dataclass(frozen=True)
class Finalist:
    """A candidate at its best setting. `scores` are what it brings to a blend, already multiplied by `scale`."""

    title: str
    member: Recipe
    prediction: Prediction
    scale: float
    scores: np.ndarray
    row: dict[str, Any]


def is_automatic(recipe: Recipe, builder: Builder) -> bool:
    """Whether its model chooses its own recipe, and nothing of the user's has changed how."""
    return searches(recipe) and isinstance(builder.model(recipe), Own)


def candidates_of(recipe: Recipe, builder: Builder, train: np.ndarray, min_fold_rows: int) -> list[Candidate]:
    """Those that suit the training rows as the recipe's own steps leave them."""
    X, labels, kind = take(builder.shared_output(recipe).values, train), builder.labels[train], builder.kind
    if recipe.steps:
        X = builder.chain(recipe).divide()[1].fit_transform(X, labels.codes)
        kind = _kind_of(X)
    check_varies(X)
    size = Size(len(train), len(np.unique(labels.codes)), min_fold_rows, labels.shares is not None)
    return candidates_for(builder.family(recipe), kind, X, size, builder.model(recipe).estimator.pretrained)


def _kind_of(features: Any) -> Kind:
    if isinstance(features, pd.DataFrame):
        return "table"
    return "text" if features.ndim == 1 else "numbers"


def search(before: Choice, evaluator: Evaluator, metric: str) -> Choice:
    """The recipe that takes an `auto_` model's place, with its own steps, `calibrate` and `threshold`."""
    recipe, builder = before.recipe, evaluator.builder
    metric = builder.model(recipe).estimator.metric or metric
    if builder.family(recipe) == "nb":
        judge: Judge = BayesJudge(evaluator, metric)
        recipe = replace(recipe, calibrate=True)
    else:
        n_rows = np.clip(KNN_ROW_SHARE * len(evaluator.truth.codes), MIN_KNN_ROWS, MAX_KNN_ROWS)
        evaluator = evaluator.limited_to(int(n_rows))
        judge = NeighboursJudge(evaluator, metric)
    if recipe.threshold is None and METRICS[metric].needs == "labels" and not METRICS[metric].counts_hits:
        recipe = replace(recipe, threshold=metric)  # such a metric wants rare classes answered more often

    rows, finalists = _tried(recipe, evaluator, judge)
    members = _members(finalists, judge.weights(finalists))
    single = members[0][0] if len(members) == 1 else min(finalists, key=lambda finalist: finalist.row["brier"])
    best = alone = replace(recipe.with_member(single.member), calibrate=recipe.calibrate, threshold=recipe.threshold)
    if len(members) > 1:
        weights = tuple(float(f"{weight * finalist.scale:.3g}") for finalist, weight in members)
        recipes = tuple(finalist.member for finalist, _ in members)
        best = replace(recipe, model=BLEND, params={}, source=None, members=recipes, weights=weights)
    for finalist, weight in members:
        finalist.row.update(chosen=True, weight=weight / sum(each for _, each in members))
    values = before.values | {finalist.title: round(finalist.row["weight"], 2) for finalist, _ in members}
    seconds = before.shared_seconds + evaluator.seconds_beyond(best)
    return Choice(best, values, before.candidates + rows, alone if best.members else None, seconds)


def _tried(recipe: Recipe, evaluator: Evaluator, judge: "Judge") -> tuple[list[dict[str, Any]], list[Finalist]]:
    """A row for every setting of every candidate, and the best setting of those that did not fail."""
    rows, finalists = [], []
    min_fold_rows = min(len(train) for train, _ in evaluator.folds)
    for candidate in candidates_of(recipe, evaluator.builder, evaluator.train, min_fold_rows):
        best = None
        for trial in evaluator.trials(recipe.with_member(candidate.recipe)):
            rows.append(row := trial.row(candidate.title))
            if trial.error is None:
                finalist = judge.finalist(candidate, trial, row)
                if best is None or row["brier"] < best.row["brier"] - ROUNDING:
                    best = finalist
        if best:
            finalists.append(best)
            evaluator.remember(recipe.with_member(best.member), best.prediction)
    if not finalists:
        raise Unsuitable("the training rows hold nothing to learn from, such as a word")
    return rows, finalists


def _members(finalists: list[Finalist], weights: np.ndarray) -> list[tuple[Finalist, float]]:
    """Those with any weight, the weightiest first. If all are useless, the first stands in."""
    order = np.argsort(-weights, kind="stable")
    return [(finalists[index], float(weights[index])) for index in order if weights[index] > 0] or [(finalists[0], 1)]


class Judge:
    """Scores one family's candidates on the evaluator's validation rows, and weighs them for a blend."""

    def __init__(self, evaluator: Evaluator, metric: str) -> None:
        self.truth, self.metric, self.n_train = evaluator.truth, metric, len(evaluator.train)
        self.targets = np.ascontiguousarray(self.truth.soft_labels.T)
        self.log_prior = np.log(evaluator.builder.labels[evaluator.train].class_frequencies + 1e-12)

    def finalist(self, candidate: Candidate, trial: Trial, row: dict[str, Any]) -> Finalist:
        """The trial's scores go into its row."""
        prediction = trial.prediction()
        scale, scores, probabilities = self.scaled(prediction)
        errors = probabilities - self.targets
        row["score"] = self.truth.score(self.metric, Prediction.of(probabilities.T))
        row["brier"] = float(np.vdot(errors, errors) / errors.shape[1])
        title = f"{candidate.title} {call_text('', trial.values)}".strip()
        return Finalist(title, candidate.recipe.with_values(trial.values), prediction, scale, scores, row)

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        """The factor that makes one candidate comparable to others, its scores times that, and its probabilities."""
        raise NotImplementedError

    def weights(self, finalists: list[Finalist]) -> np.ndarray:
        raise NotImplementedError


class BayesJudge(Judge):
    """Weights are learned along with an offset for each class, which `calibrate` later finds again."""

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        """Log-likelihoods differ a hundredfold in scale between models, so the search starts from a spread of 1."""
        scores = np.ascontiguousarray(prediction.log_likelihoods.T)
        rows = spread_rows(scores.shape[1], SCORES_TO_SCALE // len(scores))
        scores /= (spread := np.sqrt(np.vdot(scores, scores) / scores.size) + 1e-12)
        terms, targets = scores.take(rows, axis=1)[None], self.targets.take(rows, axis=1)
        [weight], offsets = learn_weights(terms, self.log_prior, targets, np.ones(1), SLIGHT_PENALTY)
        scores *= weight
        return weight / spread, scores, special.softmax(scores + (self.log_prior + offsets)[:, None], axis=0)

    def weights(self, finalists: list[Finalist]) -> np.ndarray:
        """Learned for all the finalists, and again for the weightiest few."""
        scores = np.array([finalist.scores for finalist in finalists])
        weights = self._learned(scores)
        n_members = np.clip((weights >= MIN_WEIGHT_SHARE * weights.sum()).sum(), 1, MAX_NB_MEMBERS)
        members = np.argsort(-weights, kind="stable")[:n_members]
        weights[:] = 0
        weights[members] = self._learned(scores[members])
        return weights

    def _learned(self, scores: np.ndarray) -> np.ndarray:
        """The weights are drawn towards a plain mean. A candidate that is no use alone has scores of 0, and no say."""
        start = np.full(len(scores), 1 / len(scores))
        return learn_weights(scores, self.log_prior, self.targets, start, WEIGHT_PENALTY)[0] * scores.any(axis=(1, 2))


class NeighboursJudge(Judge):
    @property
    def _by_correlation(self) -> bool:
        """Whether the metric ignores how far the probabilities lie from their mean."""
        return METRICS[self.metric].needs == "shares"

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        """Many neighbours draw every answer towards the mean. If that does no harm, they are judged stretched."""
        votes = np.ascontiguousarray(prediction.leanings.T)
        if not self._by_correlation:
            return 1, votes, votes
        own, mean = votes - votes.mean(axis=1, keepdims=True), self.targets.mean(axis=1, keepdims=True)
        stretch = max(float(np.vdot(own, self.targets - mean) / (np.vdot(own, own) or 1)), MIN_STRETCH)
        probabilities = (mean + stretch * own).clip(min=0)
        return stretch, stretch * votes, probabilities / probabilities.sum(axis=0)

    def weights(self, finalists: list[Finalist]) -> np.ndarray:
        """Each part of the vote goes to the member that helps the blend most (Caruana and others)."""
        errors = np.array([finalist.scores for finalist in finalists]) - self.targets
        if self._by_correlation:
            errors -= errors.mean(axis=2, keepdims=True)
        errors = errors.reshape(len(finalists), -1)
        products, parts = errors @ errors.T, np.zeros(len(finalists))
        max_members = MAX_KNN_MEMBERS - 1 if self.n_train > MANY_ROWS else MAX_KNN_MEMBERS
        for _ in range(VOTE_PARTS):
            losses = (products.diagonal() + 2 * products @ parts).round(6)
            if np.count_nonzero(parts) == max_members:
                losses[parts == 0] = np.inf
            parts[losses.argmin()] += 1
        return parts / VOTE_PARTS
