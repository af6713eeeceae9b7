"""One search: try a family's candidates on the inner folds, and blend the best."""

import json
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.auto.blending import Family, Mix, brier
from bench.auto.trial import Trial, scored_folds
from bench.auto.views import View
from bench.catalogue.metrics import METRICS
from bench.errors import Unsuitable
from bench.features.chain import Chain, Views
from bench.models.base import Classifier
from bench.models.weighing import softmax
from bench.pipeline.labels import Labels
from bench.pipeline.prediction import Prediction
from bench.pipeline.recipe import call_text
from bench.pipeline.search import Candidate, Found, Problem

MOST_ANSWERS = 250_000  # scored rows times classes
LEAST_ROWS = 500
ROUNDING = 1e-10
TILTS = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True)
class Finalist:
    """A view's best setting. `answers` are calibrated: they are the model's own, times `scale`."""

    view: View
    point: dict[str, Any]
    model: Classifier
    scale: float
    answers: np.ndarray
    row: Candidate

    @property
    def words(self) -> str:
        return f"{self.view.words} {call_text('', self.point)}".strip()


def search(problem: Problem, views: list[View], kind: type[Family], most_rows: int, most_members: int) -> Found:
    """`most_rows` are scored, at most."""
    if not (folds := scored_folds(problem, min(most_rows, max(LEAST_ROWS, MOST_ANSWERS // problem.labels.n_classes)))):
        raise Unsuitable("choosing needs a class with training samples in two groups; here each has 1 sample or group")
    scored = problem.labels[np.concatenate([held for _, held in folds])]
    log_prior = np.log(_class_shares(problem.labels) + 1e-12)
    family = kind(_targets(scored), log_prior, by_correlation=METRICS[problem.metric].needs == "shares")

    rows: list[Candidate] = []
    finalists = []
    for view, all_answers in Trial(problem, folds).answers(views):
        best = None
        for (point, model), answers in zip(view.settings, all_answers, strict=True):
            scale, chances = family.alone(answers)
            row: Candidate = {"candidate": view.words, "params": json.dumps(point), "chosen": False}
            row |= {"score": _score(chances, scored, problem.metric), "brier": brier(chances, family.targets)}
            rows.append(row)
            if best is None or row["brier"] < best.row["brier"] - ROUNDING:
                best = Finalist(view, point, model, scale, scale * answers, row)
        finalists += [best] if best else []
    if not finalists:
        raise Unsuitable("the training rows hold nothing to learn from, such as a word")
    mix = family.mix(np.array([finalist.answers for finalist in finalists]), most_members)
    mix = replace(mix, offsets=mix.offsets - _tilt(mix, family.log_prior, scored, problem.metric) * family.log_prior)
    return _assembled(finalists, mix, family, rows)


def _assembled(finalists: list[Finalist], mix: Mix, family: Family, rows: list[Candidate]) -> Found:
    """The weightiest member comes first. Members with the same steps share them."""
    order = [index for index in np.argsort(-mix.shares, kind="stable") if mix.shares[index] > 0]
    chosen, shares = [finalists[index] for index in order], mix.shares[order].tolist()
    for member, share in zip(chosen, shares, strict=True):
        member.row.update(chosen=True, weight=share)
    chains = {member.view.steps: member.view.chain for member in chosen}
    inputs = [list(chains).index(member.view.steps) for member in chosen]
    weights = mix.weights[order] * [member.scale for member in chosen]
    return Found(
        Chain(["views"], [Views([deepcopy(chain) for chain in chains.values()])]),
        family.blend([member.model for member in chosen], inputs, weights, mix.offsets),
        {member.words: round(share, 2) for member, share in zip(chosen, shares, strict=True)},
        rows,
    )


def _class_shares(labels: Labels) -> np.ndarray:
    if labels.shares is not None:
        return labels.shares.mean(axis=0)
    return np.bincount(labels.codes, minlength=labels.n_classes) / len(labels.codes)


def _targets(labels: Labels) -> np.ndarray:
    if labels.shares is not None:
        return np.ascontiguousarray(labels.shares.T)
    return (np.arange(labels.n_classes)[:, None] == labels.codes).astype(float)


def _score(chances: np.ndarray, scored: Labels, metric: str) -> float:
    n_classes, n = chances.shape
    return scored.score(metric, Prediction(chances.argmax(axis=0), n, n_classes, range(n_classes), chances.transpose))


def _tilt(mix: Mix, log_prior: np.ndarray, scored: Labels, metric: str) -> float:
    """How much of the prior to take away. A metric that counts the classes alike wants rare ones answered more."""
    if METRICS[metric].needs != "labels" or METRICS[metric].counts_hits:
        return 0
    scores = [_score(softmax(mix.scores - tilt * log_prior[:, None]), scored, metric) for tilt in TILTS]
    return TILTS[int(np.argmax(METRICS[metric].sign * np.round(scores, 12)))]
