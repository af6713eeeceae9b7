import os
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import naive_bayes

from bench import models
from bench.models.gaussian import BatchedGaussianNB


@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB"])
@pytest.mark.parametrize("form", [np.uint8, np.float32, np.float64, sparse.csr_array])
@given(st.integers(0, 10**6), st.sampled_from([2, 5, 256]), st.sampled_from([3, 20, 1500]))
def test_agrees_with_scikit_learn(name, form, seed, levels, width):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, levels, (30, width))[random.integers(0, 30, 60)], np.arange(60) % 3
    X[:, 0] = 1  # constant
    X[y == 0, 1] = 0  # constant within a class
    ours = getattr(models, name)().fit(form(X[:40]), y[:40]).predict_proba(form(X[40:]))
    theirs = getattr(naive_bayes, name)().fit(X[:40], y[:40]).predict_proba(X[40:])
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("GaussianNB", {"priors": [0.9, 0.1], "var_smoothing": 0.1}),
        ("MultinomialNB", {"alpha": 0.2, "fit_prior": False}),
        ("BernoulliNB", {"binarize": 2, "class_prior": [0.2, 0.8]}),
        ("ComplementNB", {"norm": True}),
    ],
)
def test_parameters_mean_what_they_do_in_scikit_learn(name, params):
    X, y = np.random.default_rng(0).integers(0, 5, (50, 6)), np.arange(50) % 3 == 0
    ours, theirs = (getattr(home, name)(**params).fit(X, y).predict_proba(X) for home in (models, naive_bayes))
    np.testing.assert_allclose(ours, theirs)


@given(st.integers(0, 10**6), st.sampled_from([1e4, 1.7e9]), st.sampled_from([1, 1e-3]))
def test_gaussian_with_a_huge_mean_and_a_tiny_variance(seed, offset, spread):
    random, y = np.random.default_rng(seed), np.arange(90) % 3
    X = offset + spread * random.normal(size=(90, 4)) + 1e3 * (y[:, None] == 2)
    ours = models.GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    theirs = naive_bayes.GaussianNB(var_smoothing=0).fit(X - offset, y).predict_proba(X - offset)
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


def test_gaussian_on_wide_images():
    X, y = np.random.default_rng(0).integers(0, 256, (30, 108_000), dtype=np.uint8), np.arange(30) % 2
    ours, theirs = models.GaussianNB().fit(X[:20], y[:20]), naive_bayes.GaussianNB().fit(X[:20] * 1.0, y[:20])
    np.testing.assert_allclose(ours.var_, theirs.var_)
    assert (ours.predict(X[20:]) == theirs.predict(X[20:] * 1.0)).all()


def test_float32_sums_over_many_rows_give_the_right_variance():
    X, y = (np.random.default_rng(0).normal(size=(200_000, 2)) + 1e4).astype(np.float32), np.arange(200_000) % 2
    np.testing.assert_allclose(models.GaussianNB().fit(X, y).var_[0], X[::2].astype(float).var(axis=0), rtol=1e-7)


@pytest.mark.parametrize("kind", [models.GaussianNB, BatchedGaussianNB])
def test_gaussian_on_sparse_text_needs_no_dense_copy(kind):
    X, y = sparse.random_array((3000, 20_000), density=0.001, random_state=0, format="csr"), np.arange(3000) % 2
    tracemalloc.start()
    predicted = kind().fit(X, y).predict(X[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 * 8 / 3
    assert (predicted == y[:500]).all()
    small, labels = X[:300, :2000], y[:300]
    np.testing.assert_allclose(
        kind().fit(small, labels).var_, naive_bayes.GaussianNB().fit(small.toarray(), labels).var_
    )


def test_smoothing_adds_the_vocabulary_size_to_the_denominator():
    model = models.MultinomialNB().fit([[2, 1, 0, 0, 0], [0, 0, 1, 1, 1]], [0, 1])
    np.testing.assert_allclose(np.exp(model.feature_log_prob_[0]), np.array([3, 2, 1, 1, 1]) / 8)


def test_likelihoods_are_normalised_for_each_class():
    model = models.MultinomialNB().fit(np.ones((4, 3)), [0, 0, 0, 1])
    assert model.predict_proba(np.ones((1, 3)))[0, 0] == pytest.approx(0.75)


def test_a_long_document_does_not_underflow():
    X = np.random.default_rng(0).integers(0, 3, (10, 5000))
    assert models.MultinomialNB().fit(X, np.arange(10) % 2).predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_soft_labels_weigh_the_counts():
    model = models.MultinomialNB().fit_distributions([[4, 0], [0, 2]], [[0.75, 0.25], [0, 1]])
    np.testing.assert_allclose(np.exp(model.feature_log_prob_), [[4 / 5, 1 / 5], [2 / 5, 3 / 5]])
    np.testing.assert_allclose(np.exp(model.class_log_prior_), [0.375, 0.625])


def test_boosting_with_no_rounds_is_multinomial():
    X, y = np.random.default_rng(0).integers(0, 4, (60, 9)), np.arange(60) % 3 == 0
    plain = naive_bayes.MultinomialNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(models.BoostedNB(n_rounds=0).fit(X, y).predict_proba(X), plain)


def test_boosting_mends_what_repeated_words_distort():
    """Word 0 comes in bursts, so NB overrates it. Rows that are only asked about change no weight."""
    random, y = np.random.default_rng(0), np.arange(4000) % 2
    X = np.column_stack(
        [20 * (random.random(4000) < 0.2 + 0.2 * y), random.poisson(2 + 3 * y), random.poisson(5 - 3 * y)]
    )
    boosted = models.BoostedNB().fit(X[:2000], y[:2000])
    weights = boosted.word_weights_.copy()
    assert boosted.score(X[2000:], y[2000:]) > models.MultinomialNB().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert boosted.best_round_ > 0
    assert (boosted.word_weights_ == weights).all()


SCRIPT = """
import hashlib, numpy as np
from bench import models
r = np.random.default_rng(0)
X, y = r.integers(0, 3, (1500, 900)), np.arange(1500) % 4
X[1::4] = X[0::4]  # two classes tie on every row
kinds = [models.KNN(), models.KNN(metric="cosine"), models.GaussianNB(), models.MultinomialNB(), models.BernoulliNB()]
found = [m.fit(A[:1200], y[:1200]).predict(A[1200:]) for m in kinds for A in (X.astype("uint8"), X / 3)]
print(hashlib.md5(np.array(found)).hexdigest())
"""


@pytest.mark.slow
def test_predictions_do_not_depend_on_threads_or_numpys_simd():
    from numpy._core._multiarray_umath import __cpu_dispatch__

    def digest(threads, **more):
        environment = os.environ | {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads} | more
        return subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, check=True).stdout

    assert digest("2") == digest("1", NPY_DISABLE_CPU_FEATURES=" ".join(__cpu_dispatch__))


@pytest.mark.parametrize(
    "model", [models.KNN(0), models.KNN("3"), models.GaussianNB(ddof=-1), models.MultinomialNB(alpha=-1)], ids=repr
)
def test_a_bad_parameter_is_named_with_its_value(model):
    with pytest.raises(ValueError, match=r"(n_neighbors|ddof|alpha).*got"):
        model.fit(np.eye(4), [0, 1, 0, 1])


def test_a_round_of_boosting_by_hand():
    """Row 3 is a false alarm. Its word, and no other, becomes dearer for the positive class."""
    X, y = np.array([[3, 0], [3, 0], [0, 3], [1, 0]]), np.array([1, 1, 0, 0])
    model = models.BoostedNB(learning_rate=0.5).fit(X, y)
    weights = [weights.tolist() for weights, _ in islice(model._rounds(X, y), 2)]
    assert weights == [[1, 1], [np.exp(0.5), 1]]


def test_bernoullis_smoothing_adds_alpha_for_presence_and_for_absence():
    model = models.BernoulliNB(alpha=0.5).fit([[1], [1], [0], [0]], [0, 0, 0, 1])
    np.testing.assert_allclose(np.exp([model.feature_log_prob_, model.absent_log_prob_])[:, 0, 0], [2.5 / 4, 1.5 / 4])


def test_gaussian_variances_of_sorted_rows_that_span_many_blocks():
    X, y = np.sort(np.random.default_rng(0).normal(size=(3000, 400)), axis=0), np.arange(3000) % 2
    np.testing.assert_allclose(models.GaussianNB().fit(X, y).var_, naive_bayes.GaussianNB().fit(X, y).var_)


def test_gaussian_without_smoothing_refuses_one_constant_column():
    with pytest.raises(ValueError, match="no variance"):
        models.GaussianNB(var_smoothing=0).fit([[1, 1], [1, 2], [3, 3], [4, 5]], [0, 0, 1, 1])


def test_a_sparse_entry_that_is_stored_in_two_pieces_is_their_sum():
    pieces = sparse.csr_array(([1.0, 1.0, 1.0, 3.0], [0, 0, 1, 1], [0, 2, 3, 4]), shape=(3, 2))
    ours = models.BernoulliNB(binarize=1.5).fit(pieces, [0, 1, 1])
    theirs = naive_bayes.BernoulliNB(binarize=1.5).fit([[2, 0], [0, 1], [0, 3]], [0, 1, 1])
    np.testing.assert_allclose(ours.feature_log_prob_, theirs.feature_log_prob_)


@pytest.mark.parametrize("soft_labels", [[[0.5, 0.4], [0, 1]], [[1.5, -0.5], [0, 1]]])
def test_soft_labels_must_be_a_distribution(soft_labels):
    with pytest.raises(ValueError, match="sum to 1"):
        models.MultinomialNB().fit_distributions(np.eye(2), soft_labels)


def test_gaussian_with_two_close_narrow_classes_and_a_distant_one():
    """The expanded square cancels here, so the close classes must be summed directly."""
    y = np.arange(90) % 3
    X = 1e-3 * np.random.default_rng(0).normal(size=(90, 4)) + 1e5 * (y[:, None] == 2)
    ours, theirs = (home.GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X) for home in (models, naive_bayes))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB"])
def test_many_classes_are_scored_in_blocks(name, form):
    random, y = np.random.default_rng(0), np.arange(9000) % 500
    X = (random.random((500, 8))[y] * 3 + random.normal(size=(9000, 8))).clip(0)
    tracemalloc.start()
    ours = getattr(models, name)().fit(form(X), y)
    predicted, peak = ours.predict(form(X)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000 * 500 * 8 / 2  # half of one table of all the scores
    theirs = getattr(naive_bayes, name)().fit(X, y).predict_proba(X[:1100])
    np.testing.assert_allclose(ours.predict_proba(form(X[:1100])), theirs, atol=1e-9)
    np.testing.assert_allclose(theirs[np.arange(1100), predicted[:1100]], theirs.max(axis=1))
