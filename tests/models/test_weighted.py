"""The models and shortcuts behind the automatic choice, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import naive_bayes
from sklearn.metrics import log_loss

from bench.models import AODE, TAN, BernoulliNB, CategoricalNB, ComplementNB, MixedNB, MultinomialNB, WeightedNB
from bench.models.search.grid import nearest_on_grid, on_grid
from tests.helpers import measure

SEEDS = st.integers(0, 10_000)


def aode_by_hand(X, y, row, alpha):
    def alone(rows, column):
        return ((rows[:, column] == row[column]).sum() + 1) / (len(rows) + len(set(X[:, column])))

    def with_parent(rows, parent):
        alike = rows[rows[:, parent] == row[parent]]
        children = [
            ((alike[:, child] == row[child]).sum() + alpha * alone(rows, child)) / (len(alike) + alpha)
            for child in range(len(row))
            if child != parent
        ]
        return len(rows) * alone(rows, parent) * np.prod(children)

    joint = np.array([sum(with_parent(X[y == code], parent) for parent in range(len(row))) for code in np.unique(y)])
    return joint / joint.sum()


@given(SEEDS, st.sampled_from([0.5, 1, 4]))
def test_aode_is_the_mean_of_the_one_parent_models(seed, alpha):
    rng = np.random.default_rng(seed)
    X, y = rng.choice(list("abc"), (40, 3)), np.arange(40) % 3
    expected = [aode_by_hand(X, y, row, alpha) for row in X[:4]]
    np.testing.assert_allclose(AODE(alpha=alpha).fit(X, y).predict_proba(X[:4]), expected, rtol=1e-9)


def test_weights_make_copies_of_a_column_count_once():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    weak, strong = (np.where(rng.random(4000) < right, y, 1 - y) for right in (0.65, 0.85))
    X = pd.DataFrame({"strong": strong} | {f"copy{number}": weak for number in range(6)}).astype("category")
    plain, weighted = (model.fit(X[:2000], y[:2000]) for model in (CategoricalNB(), WeightedNB()))
    assert plain.score(X[2000:], y[2000:]) < 0.7
    assert weighted.score(X[2000:], y[2000:]) == (strong == y)[2000:].mean()
    ideal = CategoricalNB().fit(X.iloc[:2000, :2], y[:2000]).predict_proba(X.iloc[2000:, :2])
    assert log_loss(y[2000:], weighted.predict_proba(X[2000:])) == pytest.approx(log_loss(y[2000:], ideal), abs=0.01)


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB, ComplementNB])
@given(SEEDS)
def test_subtracted_counts_equal_a_fit_on_each_fold(kind, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.poisson(0.15, (30, 25)).astype(float), np.arange(30) % 3
    folds = [(np.arange(10, 30), np.arange(10)), (np.arange(20), np.arange(25, 30))]
    variants = [kind(alpha=0.1), kind(alpha=1)]
    for (known, held), answers in zip(folds, kind.fold_evidence(variants, sparse.csr_array(X), y, folds), strict=True):
        seen = X[:, X[known].any(axis=0)]
        for fitted, evidence in answers:
            reference = getattr(naive_bayes, kind.__name__)(alpha=fitted.alpha).fit(seen[known], y[known])
            np.testing.assert_allclose(fitted.probabilities_from(evidence), reference.predict_proba(seen[held]))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "sparse cosine"])
@given(SEEDS, st.integers(1, 60), st.sampled_from([60, 700]))
def test_the_deep_search_is_exact_on_the_rounded_rows(metric, seed, k, n):
    rng = np.random.default_rng(seed)
    rows = on_grid(rng.integers(-2, 3, (n + 9, 6)) * (rng.random((n + 9, 6)) < 0.5), 0 if "cosine" in metric else 5)
    train, queries = rows[:n].astype(float), rows[n:].astype(float)
    if "cosine" in metric:
        order = -queries @ train.T
    else:
        order = cdist(queries, train, "sqeuclidean" if metric == "euclidean" else "cityblock")
    rows = sparse.csr_array(rows) if "sparse" in metric else rows
    _, found = nearest_on_grid(rows[:n], rows[n:], k, metric.split()[-1])
    np.testing.assert_array_equal(found, np.argsort(order, axis=1, kind="stable")[:, :k])


def test_tan_cuts_numbers():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 2)) + 3 * y[:, None]
    assert TAN().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_a_large_column_does_not_drown_mixed_nb():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = np.c_[rng.normal(0.04 * y, 0.01), rng.normal(1e6, 1e6, 300)]
    assert MixedNB().fit(X, y).score(X, y) > 0.95
    assert naive_bayes.GaussianNB().fit(X, y).score(X, y) < 0.7


def test_mixed_nb_does_not_trust_a_variance_of_two_values():
    X = np.r_[np.linspace(-1, 1, 30), 5, 5.001][:, None]
    y = np.r_[[0] * 30, 1, 1]
    assert MixedNB().fit(X, y).predict([[4.5]]) == [1]
    assert naive_bayes.GaussianNB().fit(X, y).predict([[4.5]]) == [0]


def accuracies(frame, models):
    dataset = {"data": frame, "label": "label", "split": {"seeds": [0, 1]}}
    return measure(datasets=[dataset], models=models).summary.accuracy.tolist()


def test_mixed_nb_reads_a_text_column_by_its_words():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    reviews = [f"order {number} was really {('awful', 'great')[code]}" for number, code in enumerate(y)]
    frame = pd.DataFrame({"review": reviews, "price": rng.normal(size=200), "label": y})
    assert list(accuracies(frame, ["mixed_nb"])) == [1]


def test_scale_leaves_rare_categories_small():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    regions = [f"region{number}" for number in rng.integers(0, 80, 400)]
    frame = pd.DataFrame({"margin": rng.normal(3 * y), "turnout": rng.normal(y), "region": regions, "label": y})
    old = {"model": "knn", "name": "old", "features": ["sklearn.preprocessing.StandardScaler"]}
    numbers, everything = accuracies(frame, [{"model": "knn", "features": ["scale"]}, old])
    assert numbers > everything + 0.1
