import numpy as np
import pytest
from scipy import optimize, special
from scipy.spatial.distance import cdist

from bench.features import numeric


@pytest.mark.parametrize("n_rows", [20, 130])
def test_the_gradient_is_that_of_the_loss_by_finite_differences(n_rows):
    rng = np.random.default_rng(0)
    X, y, matrix = rng.normal(size=(n_rows, 3)), np.arange(n_rows) % 3, rng.normal(0, 0.5, (3, 3))

    def loss(flat):
        mapped = X @ flat.reshape(3, 3)
        distances = cdist(mapped, mapped, "sqeuclidean") + np.diag(np.full(n_rows, np.inf))
        p_correct = (special.softmax(-distances, axis=1) * (y[:, None] == y)).sum(axis=1)
        return -np.log(p_correct[: numeric.BATCH_QUERIES] + numeric.MIN_PROBABILITY).mean()

    expected = optimize.approx_fprime(matrix.ravel(), loss, 1e-7).reshape(3, 3)
    np.testing.assert_allclose(numeric._gradient(matrix, X, y), expected, atol=1e-5)


@pytest.mark.parametrize("diagonal", [False, True])
def test_it_stretches_the_column_that_tells_the_classes_apart(diagonal):
    y = np.arange(300) % 2
    X = np.random.default_rng(0).normal(size=(300, 5)) + np.outer(y, [0, 0, 3, 0, 0])
    lengths = np.linalg.norm(numeric.NCA(diagonal).fit(X, y).matrix, axis=1)
    assert lengths[2] > 2 * np.delete(lengths, 2).max()
