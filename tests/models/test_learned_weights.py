"""The learned weights, against a general optimiser on the loss as it is written in the docstring."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from bench.models.blend import learn_weights


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [2, 4])
def test_they_minimise_the_penalised_log_loss(seed, n_classes):
    rng = np.random.default_rng(seed)
    targets = np.eye(n_classes)[rng.integers(0, n_classes, 300)].T
    terms = rng.normal(size=(3, n_classes, 300)) + np.array([1, 0.3, -0.5])[:, None, None] * targets
    log_prior, start = np.log(rng.dirichlet(np.full(n_classes, 5))), np.full(3, 0.5)

    def loss(values):
        weights, offsets = values[:3], values[3:]
        scores = np.tensordot(weights, terms, 1) + (log_prior + offsets)[:, None]
        penalty = 4 * ((weights - start) ** 2).sum() + 0.5 * (offsets**2).sum()
        return penalty / 2 - (targets * special.log_softmax(scores, axis=0)).sum()

    bounds = [(0, None)] * 3 + [(None, None)] * n_classes
    best = optimize.minimize(loss, np.ones(3 + n_classes), method="SLSQP", bounds=bounds)
    weights, offsets = learn_weights(terms, log_prior, targets, start, 4)
    assert loss(np.r_[weights, offsets]) == pytest.approx(best.fun, rel=1e-4)
    np.testing.assert_allclose(weights, best.x[:3], atol=0.01)
    assert weights[2] == 0  # it points the wrong way


def test_for_two_classes_and_no_penalty_they_are_those_of_logistic_regression():
    rng, y = np.random.default_rng(0), (np.arange(3000) % 3 == 0).astype(int)
    X = rng.normal(size=(3000, 2)) + np.outer(y, [1, 0.5])
    terms = np.stack([np.zeros((2, 3000)), X.T], axis=1)
    weights, offsets = learn_weights(terms, np.zeros(2), np.eye(2)[y].T, np.zeros(2), 1e-6)
    reference = LogisticRegression(C=1e6).fit(X, y)
    np.testing.assert_allclose(
        [*weights, offsets[1] - offsets[0]], np.c_[reference.coef_, reference.intercept_][0], atol=0.01
    )
