"""Make a recipe's choices on inner folds: its tuned values, an `auto_` model's recipes, and then its decision.

`auto_nb` and `auto_knn` try their family's candidates. Accuracy on a few hundred rows is too rough a guide, and the
best of many candidates is mostly the luckiest. So they are judged by the Brier score, and the best few are blended.
Scores and targets are (n_classes, n_samples) here, as numpy is many times quicker along the longer axis.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from bench.errors import Unsuitable, collect_notes
from bench.models.blend import MIN_PENALTY, learn_weights
from bench.pipeline.adapters import BuiltIn, check_varies
from bench.pipeline.builder import Builder, declared_by, is_auto_model
from bench.pipeline.decision import Decision, goal_merit
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels, Prediction
from bench.pipeline.recipe import BLEND, Recipe, call_text
from bench.registry import METRICS
from bench.selection.candidates import Candidate, DataSize, candidates_for
from bench.selection.evaluator import CandidateRow, Choice, Evaluator, Trial
from bench.utils.rows import DataKind, Features, sample_rows, take

TIE_DECIMALS = 12  # means that agree this far differ by rounding alone
# How many rows are scored to learn a decision, and to choose among Naive Bayes recipes.
USUAL_SCORED_ROWS = 4000
SCORED_ROWS_OF_RAREST_CLASS = 250
MAX_SCORES = 150_000  # rows times classes
MIN_SCORED_ROWS = 500
USUAL_FITTED_ROWS, FITTED_ROWS_OF_RAREST_CLASS = 100_000, 500  # that candidates learn from, at most
KNN_ROW_FRACTION, MIN_KNN_ROWS, MAX_KNN_ROWS = 0.3, 1200, 2500  # of the rows that NB scores, as each costs a search
MAX_NB_MEMBERS, MAX_KNN_MEMBERS = 4, 3
MANY_ROWS = 20_000  # past this, a KNN blend has a member fewer, as each makes a search of its own
VOTE_PARTS = 8  # a KNN member's weight is a whole number of these
WEIGHT_PENALTY = 10.0
MIN_WEIGHT_FRACTION = 0.05
MIN_STRETCH = 0.01
SCORES_TO_SCALE = 30_000  # enough to find one candidate's scale
ROUNDING = 1e-10


def choose(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """Settle everything that the recipe leaves open. Only the `train` rows, which the folds divide, are seen."""
    if isinstance(recipe.threshold, str) and METRICS[metric].needs == "labels":
        metric = recipe.threshold  # or the values would be picked for one metric, and the labels for another
    choice = _tune(recipe, builder, train, folds, metric) if recipe.grid else Choice(recipe)
    evaluator = Evaluator(builder, train, folds, shares_steps=True)
    is_auto = is_automatic(choice.recipe, builder)
    if is_auto or recipe.learns_decision:
        evaluator = evaluator.limited_to(_rows_to_score(builder.labels[train]))
    if is_auto:
        n_rows = _enough_rows(builder.labels[train], USUAL_FITTED_ROWS, FITTED_ROWS_OF_RAREST_CLASS)
        evaluator = evaluator.fitted_on(n_rows)
        with collect_notes():  # the final fit repeats any warning that matters
            choice = _search(choice, evaluator, train, metric)
    best = _with_decision(choice.recipe, evaluator)
    with collect_notes():
        single = choice.single and _with_decision(choice.single, evaluator)
    threshold = best.decision.threshold if best.decision and best.learns_decision else None
    learned = {} if threshold is None else {"threshold": float(f"{threshold:.6g}")}
    return replace(choice, recipe=best, values=choice.values | learned, single=single)


def has_choices(recipe: Recipe, builder: Builder) -> bool:
    """Tell whether the recipe must go through `choose` before it is fitted."""
    return bool(recipe.grid or is_automatic(recipe, builder) or recipe.calibrate or recipe.threshold)


def is_automatic(recipe: Recipe, builder: Builder) -> bool:
    """Tell whether the model chooses its own recipe, and nothing of the user's has changed how."""
    return is_auto_model(recipe) and isinstance(builder.model(recipe), BuiltIn)


def recipes_to_prepare(recipe: Recipe, builder: Builder) -> Iterator[Recipe]:
    """Yield the recipes whose shared steps `choose` may ask for, as far as that is known before there is a split."""
    for point in map(recipe.with_values, recipe.step_points()):
        yield point
        if not point.steps and is_automatic(point, builder):
            rows = np.arange(len(builder.labels.codes))
            for candidate in _candidates(point, builder, rows, len(rows)):
                yield point.with_member(candidate.recipe)


def _rows_to_score(labels: Labels) -> int:
    wanted = _enough_rows(labels, USUAL_SCORED_ROWS, SCORED_ROWS_OF_RAREST_CLASS)
    return min(wanted, max(MIN_SCORED_ROWS, MAX_SCORES // labels.n_classes))


def _enough_rows(labels: Labels, usual: int, of_rarest_class: int) -> int:
    """Size a sample: the usual number of rows, or as many as hold so many of the rarest class."""
    rarest = labels.class_frequencies[labels.class_frequencies > 0].min()
    return int(max(usual, of_rarest_class / rarest))


def _with_decision(recipe: Recipe, evaluator: Evaluator) -> Recipe:
    if recipe.learns_decision:
        with collect_notes():  # as in `choose`
            probabilities = evaluator.out_of_fold(recipe).soft_predictions
        decision = Decision.fit(probabilities, evaluator.truth, recipe.calibrate, recipe.threshold)
        return replace(recipe, decision=decision)
    if not isinstance(recipe.threshold, float):
        return recipe
    if not recipe.members and not hasattr(evaluator.builder.model(recipe).estimator, "predict_proba"):
        raise Unsuitable("`threshold` is a probability, but the model gives none; add `calibrate: true`")
    return replace(recipe, decision=Decision().cut_at(recipe.threshold, evaluator.builder.labels))


def _tune(recipe: Recipe, builder: Builder, train: np.ndarray, folds: list[Fold], metric: str) -> Choice:
    """Find the point of the grid with the best mean score; a tie goes to the first listed."""
    if n_rows := declared_by(recipe, "rows_to_tune"):
        folds = _first_folds(folds, builder.labels.codes, n_rows)
        if not folds:
            return Choice(recipe.with_values({key: values[0] for key, values in recipe.grid.items()}))
    evaluator = Evaluator(builder, train, folds)
    with collect_notes():  # as in `choose`; and a fold may have no score
        trials = list(evaluator.trials(recipe, partial(_score, recipe, metric)))
        means = np.array([np.nan if trial.error else np.nanmean(trial.readings) for trial in trials])
    errors = [trial.error for trial in trials if trial.error]
    if np.isnan(means).all():
        raise errors[-1] if errors else Unsuitable(f"{metric} is undefined for every candidate of `tune`")
    sign = 1 if isinstance(recipe.threshold, dict) else METRICS[metric].sign
    best = trials[np.nanargmax(sign * means.round(TIE_DECIMALS))]
    rows = []
    for trial, mean in zip(trials, means, strict=True):
        if trial.error and not isinstance(trial.error, Unsuitable):
            warnings.warn(f"`tune` passed over a candidate that failed ({trial.message})", stacklevel=2)
        rows.append(trial.row(recipe.model) | {"score": float(mean), "chosen": trial is best})
    return Choice(best.recipe, best.values, rows, None, evaluator.seconds_beyond(best.recipe))


def _first_folds(folds: list[Fold], y: np.ndarray, n_rows: int) -> list[Fold]:
    """Take as many folds as are needed to hold out `n_rows`, of those that leave two classes to learn from."""
    folds = [(train, validation) for train, validation in folds if np.ptp(y[train]) > 0]
    held_out = np.cumsum([len(validation) for _, validation in folds])
    return folds[: np.searchsorted(held_out, n_rows) + 1]


def _score(recipe: Recipe, metric: str, prediction: Prediction, truth: Labels) -> float:
    """Score under the best decision. Otherwise a rare class would favour k = 1, which leaves a threshold no room."""
    if recipe.calibrate or recipe.threshold:
        decision = Decision.fit(prediction.soft_predictions, truth, recipe.calibrate, recipe.threshold)
        prediction = decision.apply(prediction)
    if isinstance(recipe.threshold, dict):
        return goal_merit(recipe.threshold, truth.codes == truth.positive, prediction.codes == truth.positive)
    return truth.score(metric, prediction)


@dataclass(frozen=True)
class ScoredCandidate:
    """Holds a candidate at one setting. `scores` are what it brings to a blend, already multiplied by `scale`."""

    title: str
    member: Recipe
    prediction: Prediction
    scale: float
    scores: np.ndarray
    row: CandidateRow


def _search(tuned: Choice, evaluator: Evaluator, train: np.ndarray, metric: str) -> Choice:
    """Find the recipe that takes an `auto_` model's place, keeping its steps, `calibrate` and `threshold`."""
    recipe = tuned.recipe
    metric = evaluator.builder.model(recipe).estimator.metric or metric
    if evaluator.builder.family(recipe) == "nb":
        judge: Judge = BayesJudge(evaluator, metric)
        recipe = replace(recipe, calibrate=True)
    else:
        n_rows = np.clip(KNN_ROW_FRACTION * len(evaluator.truth.codes), MIN_KNN_ROWS, MAX_KNN_ROWS)
        evaluator = evaluator.limited_to(int(n_rows))
        judge = NeighboursJudge(evaluator, metric)
    if recipe.threshold is None and METRICS[metric].needs == "labels" and not METRICS[metric].is_accuracy:
        recipe = replace(recipe, threshold=metric)  # such a metric wants rare classes predicted more often

    listed = _candidates(recipe, evaluator.builder, train, min(len(fold[0]) for fold in evaluator.folds))
    rows, candidates = _score_candidates(recipe, listed, evaluator, judge)
    members = _members(candidates, judge.weights(candidates))
    winner = members[0][0] if len(members) == 1 else min(candidates, key=lambda scored: scored.row["brier"])
    best = single = replace(recipe.with_member(winner.member), calibrate=recipe.calibrate, threshold=recipe.threshold)
    if len(members) > 1:
        weights = tuple(float(f"{weight * scored.scale:.3g}") for scored, weight in members)
        recipes = tuple(scored.member for scored, _ in members)
        best = replace(recipe, model=BLEND, params={}, source=None, members=recipes, weights=weights)
    total_weight = sum(weight for _, weight in members)
    for scored, weight in members:
        scored.row.update({"chosen": True, "weight": weight / total_weight})
    values = tuned.values | {scored.title: round(scored.row["weight"], 2) for scored, _ in members}
    seconds = tuned.shared_seconds + evaluator.seconds_beyond(best)
    return Choice(best, values, tuned.candidates + rows, single if best.members else None, seconds)


def _candidates(recipe: Recipe, builder: Builder, train: np.ndarray, min_fold_rows: int) -> list[Candidate]:
    """List the candidates that suit the training rows, as the recipe's own steps leave them."""
    X, labels = take(builder.shared_output(recipe).values, train), builder.labels[train]
    kind = builder.kind
    if recipe.steps:
        X = builder.chain(recipe).divide()[1].fit_transform(X, labels.codes)
        kind = _kind_of(X)
    check_varies(X)
    size = DataSize(len(train), len(np.unique(labels.codes)), min_fold_rows, labels.soft_labels is not None)
    return candidates_for(builder.family(recipe), kind, X, size, builder.model(recipe).estimator.pretrained)


def _kind_of(X: Features) -> DataKind:
    if isinstance(X, pd.DataFrame):
        return "table"
    return "text" if X.ndim == 1 else "numbers"


def _score_candidates(
    recipe: Recipe, candidates: list[Candidate], evaluator: Evaluator, judge: "Judge"
) -> tuple[list[CandidateRow], list[ScoredCandidate]]:
    """Try every setting of every candidate. Return a row for each, and each candidate's best setting that worked."""
    rows, best_settings = [], []
    for candidate in candidates:
        best = None
        for trial in evaluator.trials(recipe.with_member(candidate.recipe)):
            row = trial.row(candidate.title)
            rows.append(row)
            if trial.error is None:
                scored = judge.score(candidate, trial, row)
                if best is None or row["brier"] < best.row["brier"] - ROUNDING:
                    best = scored
        if best:
            best_settings.append(best)
            evaluator.remember(recipe.with_member(best.member), best.prediction)
    if not best_settings:
        raise Unsuitable("the training rows hold nothing to learn from, such as a word")
    return rows, best_settings


def _members(candidates: list[ScoredCandidate], weights: np.ndarray) -> list[tuple[ScoredCandidate, float]]:
    """Keep the candidates with any weight, the heaviest first. If all are useless, the first stands in."""
    order = np.argsort(-weights, kind="stable")
    return [(candidates[index], float(weights[index])) for index in order if weights[index] > 0] or [(candidates[0], 1)]


class Judge:
    """Scores one family's candidates on the evaluator's validation rows, and weighs them for a blend."""

    def __init__(self, evaluator: Evaluator, metric: str) -> None:
        self.truth, self.metric, self.n_train = evaluator.truth, metric, len(evaluator.train)
        self.targets = np.ascontiguousarray(self.truth.targets.T)
        self.log_prior = np.log(evaluator.builder.labels[evaluator.train].class_frequencies + 1e-12)

    def score(self, candidate: Candidate, trial: Trial, row: CandidateRow) -> ScoredCandidate:
        """Score one setting of a candidate, and write its metric and its Brier score into `row`."""
        prediction = trial.prediction()
        scale, scores, probabilities = self.scaled(prediction)
        errors = probabilities - self.targets
        row["score"] = self.truth.score(self.metric, Prediction.of(probabilities.T))
        row["brier"] = float(np.vdot(errors, errors) / errors.shape[1])
        title = f"{candidate.title} {call_text('', trial.values)}".strip()
        return ScoredCandidate(title, candidate.recipe.with_values(trial.values), prediction, scale, scores, row)

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        """Find the factor that makes a candidate comparable to others, its scores times that, and its probabilities."""
        raise NotImplementedError

    def weights(self, candidates: list[ScoredCandidate]) -> np.ndarray:
        """Find each candidate's weight in the blend, which is 0 for those left out."""
        raise NotImplementedError


class BayesJudge(Judge):
    """Weighs log-likelihoods. It learns an offset for each class as well, which `calibrate` later finds again."""

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        scores = np.ascontiguousarray(prediction.log_likelihoods.T)
        rows = sample_rows(scores.shape[1], SCORES_TO_SCALE // len(scores))
        spread = np.sqrt(np.vdot(scores, scores) / scores.size) + 1e-12
        scores /= spread  # models differ a hundredfold in scale, so the search starts from a spread of 1
        terms, targets = scores.take(rows, axis=1)[None], self.targets.take(rows, axis=1)
        [weight], offsets = learn_weights(terms, self.log_prior, targets, np.ones(1), MIN_PENALTY)
        scores *= weight
        return weight / spread, scores, special.softmax(scores + (self.log_prior + offsets)[:, None], axis=0)

    def weights(self, candidates: list[ScoredCandidate]) -> np.ndarray:
        """Learn weights for all the candidates, and then again for the heaviest few."""
        scores = np.array([scored.scores for scored in candidates])
        weights = self._learned(scores)
        n_members = np.clip((weights >= MIN_WEIGHT_FRACTION * weights.sum()).sum(), 1, MAX_NB_MEMBERS)
        members = np.argsort(-weights, kind="stable")[:n_members]
        weights[:] = 0
        weights[members] = self._learned(scores[members])
        return weights

    def _learned(self, scores: np.ndarray) -> np.ndarray:
        """Learn weights, shrunk towards a plain mean. A candidate that is useless alone has scores of 0, and gets 0."""
        start = np.full(len(scores), 1 / len(scores))
        return learn_weights(scores, self.log_prior, self.targets, start, WEIGHT_PENALTY)[0] * scores.any(axis=(1, 2))


class NeighboursJudge(Judge):
    """Weighs KNN's votes, by greedy ensemble selection (Caruana and others, 2004)."""

    @property
    def _by_correlation(self) -> bool:
        """Whether the metric ignores how far the probabilities lie from their mean."""
        return METRICS[self.metric].needs == "soft_labels"

    def scaled(self, prediction: Prediction) -> tuple[float, np.ndarray, np.ndarray]:
        """Stretch the votes if the metric is a correlation, as a large k draws every prediction towards the mean."""
        votes = np.ascontiguousarray(prediction.soft_predictions.T)
        if not self._by_correlation:
            return 1, votes, votes
        centred = votes - votes.mean(axis=1, keepdims=True)
        mean = self.targets.mean(axis=1, keepdims=True)
        stretch = max(float(np.vdot(centred, self.targets - mean) / (np.vdot(centred, centred) or 1)), MIN_STRETCH)
        probabilities = (mean + stretch * centred).clip(min=0)
        return stretch, stretch * votes, probabilities / probabilities.sum(axis=0)

    def weights(self, candidates: list[ScoredCandidate]) -> np.ndarray:
        """Give each part of the vote in turn to the candidate that lowers the blend's squared error most."""
        errors = np.array([scored.scores for scored in candidates]) - self.targets
        if self._by_correlation:
            errors -= errors.mean(axis=2, keepdims=True)
        errors = errors.reshape(len(candidates), -1)
        products = errors @ errors.T
        parts = np.zeros(len(candidates))
        max_members = MAX_KNN_MEMBERS - 1 if self.n_train > MANY_ROWS else MAX_KNN_MEMBERS
        for _ in range(VOTE_PARTS):
            losses = (products.diagonal() + 2 * products @ parts).round(6)
            if np.count_nonzero(parts) == max_members:
                losses[parts == 0] = np.inf
            parts[losses.argmin()] += 1
        return parts / VOTE_PARTS
