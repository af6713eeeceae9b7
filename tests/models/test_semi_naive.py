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

from bench.models import AODE, KNN, TAN, BernoulliNB, CategoricalNB, ComplementNB, MixedNB, MultinomialNB, WeightedNB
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
    for (train, validation), results in zip(
        folds, kind.fold_scores(variants, sparse.csr_array(X), y, folds), strict=True
    ):
        seen = X[:, X[train].any(axis=0)]
        for fitted, scores in results:
            reference = getattr(naive_bayes, kind.__name__)(alpha=fitted.alpha).fit(seen[train], y[train])
            np.testing.assert_allclose(fitted.probabilities_from(scores), reference.predict_proba(seen[validation]))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "sparse cosine"])
@given(SEEDS, st.integers(1, 101), st.sampled_from([110, 700]))
def test_a_deep_search_finds_the_neighbours_of_a_brute_force(metric, seed, k, n):
    rng = np.random.default_rng(seed)
    rows = rng.random((n + 9, 60)) * (rng.random((n + 9, 60)) < 0.5)
    distances = cdist(rows[n:], rows[:n], metric.split()[-1].replace("manhattan", "cityblock"))
    rows = sparse.csr_array(rows) if "sparse" in metric else rows
    found = KNN(k, metric=metric.split()[-1]).fit(rows[:n], np.arange(n) % 2).kneighbors(rows[n:])
    np.testing.assert_array_equal(found[1], np.argsort(distances, axis=1)[:, :k])
    np.testing.assert_allclose(found[0], np.sort(distances, axis=1)[:, :k], atol=1e-12)


def test_a_sparse_cosine_is_the_same_to_the_last_bit_however_deep_the_search():
    rows = sparse.csr_array(np.random.default_rng(0).random((620, 300)).clip(min=0.8) - 0.8)
    model = KNN(metric="cosine").fit(rows[:600], np.arange(600) % 2)
    np.testing.assert_array_equal(model.kneighbors(rows[590:], 100)[0][:, :2], model.kneighbors(rows[590:], 2)[0])


@pytest.mark.parametrize(
    ("k", "weights", "expected"),
    [(3, "linear", [6, 8]), (3, "cubic", [216, 152]), (4, "linear", [6, 8]), (1, "cubic", [1, 0])],
)
def test_a_vote_fades_to_nothing_at_the_first_row_that_is_left_out(k, weights, expected):
    """The rows are 6, 5 and 3 nearer than the last. With none left out, the last has no say."""
    model = KNN(k, weights=weights).fit([[1], [2], [4], [7]], [0, 1, 1, 0])
    assert model.predict_proba([[0]])[0] == pytest.approx(np.divide(expected, sum(expected)))


def test_tan_is_the_product_of_its_tables():
    rng = np.random.default_rng(0)
    first, y = rng.choice(list("abc"), 60), np.arange(60) % 2
    second = np.where(rng.random(60) < 0.6, first, rng.choice(list("abc"), 60))
    joint = []
    for in_class in (y == 0, y == 1):
        with_parent = in_class & (first == "a")
        joint.append(
            (with_parent.sum() + 1) / 33 * ((with_parent & (second == "b")).sum() + 1) / (with_parent.sum() + 3)
        )
    assert TAN().fit(np.c_[first, second], y).predict_proba([["a", "b"]])[0] == pytest.approx(joint / np.sum(joint))


@pytest.mark.parametrize("options", [{}, {"tree": True}, {"numbers": "kernel"}, {"numbers": "normal"}], ids=str)
def test_weighted_nb_gives_no_weight_to_a_column_that_only_names_the_rows(options):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = pd.DataFrame(
        {
            "size": rng.normal(1.5 * y),
            "code": pd.Categorical(rng.integers(0, 45, 400)),
            "name": pd.Categorical(rng.integers(0, 250, 400)),
        }
    )
    size, *idle = WeightedNB(**options).fit(X, y).weights_
    assert size > 0.6 and max(idle) < 0.3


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
