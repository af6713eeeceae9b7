"""Weighted sums of scores: the estimator that holds a blend, and the learning of such weights."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator

from bench.utils.rows import small_products

MAX_STEPS = 60
MIN_PENALTY = 0.01  # only enough to keep the weight of a faultless term finite
FEW_CLASSES = 12  # more have few rows each, so their offsets are held closer to 0
OFFSET_PENALTY, OFFSET_PENALTY_FOR_MANY = 0.5, 20.0


class Blend(BaseEstimator):
    """Several models that predict as one. Its entry lists them as `members`, each with a `weight`."""

    members_: Sequence[BaseEstimator]  # `bench.pipeline.adapters` fits them and predicts with them
    weights_: Sequence[float]
    offsets_: np.ndarray  # added to the logarithm of each class's score: for Naive Bayes, the log prior


@small_products()
def learn_weights(
    terms: np.ndarray, base: np.ndarray, targets: np.ndarray, start: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Learn non-negative weights for `terms` (n_terms, n_classes, n_samples), and an offset for each class.

    The scores are `base` (n_classes,) + offsets + the weighted terms. A weight pays `penalty` times half its squared
    distance from `start`, against the summed log loss on `targets` (n_classes, n_samples).
    """
    n_terms, n_classes, n = terms.shape
    flat = (terms - terms.mean(axis=1, keepdims=True)).reshape(n_terms, -1)
    # In these units every variable has about the same curvature, so the search needs few steps.
    units = 1 / np.sqrt(np.append(np.einsum("tx,tx->t", flat, flat) / n_classes + penalty, np.full(n_classes, n / 2)))
    centre = np.append(start, np.zeros(n_classes))
    offset_penalty = OFFSET_PENALTY if n_classes <= FEW_CLASSES else OFFSET_PENALTY_FOR_MANY
    penalties = np.append(np.full(n_terms, penalty), np.full(n_classes, offset_penalty))

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        values = scaled * units
        scores = (values[:n_terms] @ flat).reshape(n_classes, n) + (base + values[n_terms:])[:, None]
        scores -= scores.max(axis=0)
        errors = np.exp(scores)
        totals = errors.sum(axis=0)
        errors /= totals
        errors -= targets
        from_start = values - centre
        value = np.log(totals).sum() - np.vdot(scores, targets) + penalties @ from_start**2 / 2
        gradient = np.append(flat @ errors.ravel(), errors.sum(axis=1)) + penalties * from_start
        return value, gradient * units

    bounds = [(0, None)] * n_terms + [(None, None)] * n_classes
    options = {"maxiter": MAX_STEPS, "gtol": 1e-2, "ftol": 1e-5}
    values = minimize(loss, centre / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x * units
    return values[:n_terms], values[n_terms:]
