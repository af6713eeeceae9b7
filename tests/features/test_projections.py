import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bench.features.numeric import Discriminants
from tests.helpers import blobs


def test_without_shrinkage_the_axes_are_scikit_learns():
    X, y = blobs(300, gap=0.5)
    X = X @ np.random.default_rng(0).normal(size=(4, 4))
    ours, theirs = Discriminants(1e-12).fit_transform(X, y), LinearDiscriminantAnalysis().fit_transform(X, y)
    assert [abs(np.corrcoef(*pair)[0, 1]) for pair in zip(ours.T, theirs.T, strict=True)] == pytest.approx([1, 1])


def test_by_spread_finds_the_direction_in_which_one_class_is_wider():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    hidden = rng.normal(size=(4000, 4)) * np.where(y[:, None], [3, 1, 1, 1], 1)
    axes = Discriminants(1e-6, all_axes=True, by_spread=True).fit_transform(hidden @ rng.normal(size=(4, 4)), y)
    assert abs(np.corrcoef(axes[:, -1], hidden[:, 0])[0, 1]) > 0.99
