"""`PooledNB`, and KNN's votes by similarity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn.neighbors import KNeighborsClassifier

from bench.models import KNN, PooledNB
from tests.helpers import blobs, measure


@given(st.integers(0, 99), st.booleans(), st.booleans())
def test_pooled_nb_follows_its_definition(seed, are_soft, is_sparse):
    X, y = blobs(30, seed=seed)
    soft_labels = np.random.default_rng(seed).dirichlet([1, 1, 1], 30) if are_soft else np.eye(3)[y]
    means = np.array([np.average(X, axis=0, weights=weights) for weights in soft_labels.T])
    variance = sum(weights @ (X - mean) ** 2 for weights, mean in zip(soft_labels.T, means, strict=True)) / 30
    logs = stats.norm.logpdf(X[:, None], means, np.sqrt(variance)).sum(axis=2) + np.log(soft_labels.mean(axis=0))
    rows = sparse.csr_array(X) if is_sparse else X
    model = PooledNB(var_smoothing=0).learn(rows, soft_labels if are_soft else y)
    np.testing.assert_allclose(model.predict_proba(rows), special.softmax(logs, axis=1), atol=1e-9)


def test_a_label_with_no_weight_is_never_predicted():
    X, y = blobs(30, classes=2)
    assert not PooledNB().fit_distributions(X, np.eye(3)[y]).predict_proba(X)[:, 2].any()


def test_votes_by_similarity():
    X, y = blobs(60)
    theirs = KNeighborsClassifier(40, metric="cosine", weights=lambda distances: (1 - distances).clip(min=0))
    ours = KNN(40, metric="cosine", weights="similarity").fit(X[:50], y[:50])
    np.testing.assert_allclose(ours.predict_proba(X[50:]), theirs.fit(X[:50], y[:50]).predict_proba(X[50:]))
    assert KNN(2, metric="cosine", weights="similarity").fit(np.eye(2), [0, 1]).predict_proba([[-1, -1]]).min() == 0.5
    with pytest.raises(ValueError, match="needs metric='cosine'"):
        KNN(weights="similarity").fit(X, y)


def test_similarity_falls_back_to_the_engine_that_has_it():
    model = {"model": "knn", "params": {"metric": "cosine", "weights": "similarity"}}
    runs = measure(datasets=[blobs()], models=[model], engine="sklearn", split={"seeds": [0]}).runs
    assert (runs.status[0], runs.engine[0]) == ("ok", "fast")
