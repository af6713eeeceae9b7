from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from bench.models import KNN
from bench.models.search import float_screens
from bench.models.search.distances import Space, numkong
from bench.models.search.float_screens import ByteProjectionScreen, Float32Screen, FloatScreen, ProjectionScreen
from bench.models.search.screens import ByteScreen
from bench.models.search.shortlist import scan

METRICS = ["euclidean", "manhattan", "cosine"]


def neighbours(train, queries, k, metric="euclidean"):
    return KNN(k, metric=metric).fit(train, np.arange(train.shape[0]) % 2).kneighbors(queries)[1]


def by_fractions(train, queries, k, metric):
    """The definition, with no rounding at all."""

    def key(a, b):
        a, b = [Fraction(float(v)) for v in a], [Fraction(float(v)) for v in b]
        if metric == "cosine":
            dot, norms = sum(x * y for x, y in zip(a, b, strict=True)), sum(x * x for x in a) * sum(y * y for y in b)
            return -dot * abs(dot) / norms if norms else 0
        return sum(abs(x - y) ** (2 if metric == "euclidean" else 1) for x, y in zip(a, b, strict=True))

    return [sorted(range(len(train)), key=lambda row: key(query, train[row]))[:k] for query in queries]


def by_brute_force(train, queries, k, metric="euclidean"):
    name = {"euclidean": "sqeuclidean", "manhattan": "cityblock"}.get(metric, metric)
    return np.argsort(cdist(queries, train, name), axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", [np.uint8, np.float32, np.float64, sparse.csr_array])
@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 6), st.integers(2, 4))
def test_ties_duplicates_and_constant_columns(metric, form, seed, n, width, levels):
    random = np.random.default_rng(seed)
    rows = random.integers(0, levels, (n + 5, width))
    rows[:, 0] *= seed % 2
    k = int(random.integers(1, n + 1))
    formed = form(rows)
    assert neighbours(formed[:n], formed[n:], k, metric).tolist() == by_fractions(rows[:n], rows[n:], k, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@given(st.integers(0, 10**6), st.sampled_from([0, 1e4, 1.7e9]), st.sampled_from([1e-30, 1, 1e30]))
def test_huge_offsets_and_odd_scales(metric, form, seed, offset, scale):
    rows = (np.random.default_rng(seed).normal(size=(35, 4)) + offset) * scale
    nearest = neighbours(form(rows[:30]), form(rows[30:]), 3, metric)
    assert nearest.tolist() == by_fractions(rows[:30], rows[30:], 3, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_images_wide_enough_to_overflow_32_bits(metric):
    rows = np.random.default_rng(0).integers(250, 256, (14, 108_000), dtype=np.uint8)
    rows[3] = 0
    rows[3, 0] = 1
    assert (neighbours(rows[:10], rows[10:], 10, metric) == by_brute_force(rows[:10], rows[10:], 10, metric)).all()


def pictures(n, seed=0):
    """Low-rank bytes with duplicates, on which the projection is worth using."""
    random = np.random.default_rng(seed)
    rows = 128 + 12 * random.normal(size=(n, 8)) @ random.normal(size=(8, 260)) + random.normal(size=(n, 260))
    return rows.clip(0, 255).astype(np.uint8)[random.integers(0, n, n)]


SCREENS = [ByteScreen, ProjectionScreen, ByteProjectionScreen, Float32Screen, FloatScreen]


@pytest.mark.parametrize("make", SCREENS)
@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([7, 64, 500]), st.booleans(), st.booleans())
def test_every_screen_tile_size_and_row_order_gives_the_same_answer(make, seed, k, tile_rows, ordered, pivots):
    rows = pictures(330, seed) // (1 + 100 * (seed % 3 == 0))  # coarse values tie often
    train, queries = rows[:300], rows[300:]
    train = train[train[:, 0].argsort()] if ordered else train
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(float_screens, "LEAF_ROWS", 16)
        patch.setattr(float_screens, "MAX_WIDTH_FOR_COMPONENTS", 100 if pivots else 1000)
        screen = make(Space(train, queries, "euclidean"))
        screen.tile_rows, screen.replaceable = tile_rows, False
        if isinstance(screen, ProjectionScreen):
            screen.usual_survivors = 1
        assert (scan(screen, k)[1] == by_brute_force(train, queries, k)).all()


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_rows_beyond_one_tile(metric):
    rows = sparse.random_array((9000, 60), density=0.1, format="csr", random_state=0)
    rows = rows[np.flatnonzero(np.diff(rows.indptr) > 1)]
    train, queries = rows[:-40], rows[-40:]
    assert (
        neighbours(train, queries, 5, metric) == by_brute_force(train.toarray(), queries.toarray(), 5, metric)
    ).all()


def test_texts_with_no_word_in_common_tie_in_training_order():
    train = sparse.csr_array(np.pad(np.random.default_rng(0).random((300, 5)), ((0, 0), (0, 2))))
    assert neighbours(train, sparse.csr_array([[0, 0, 0, 0, 0, 0.3, 0.7]]), 3, "cosine").tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    "rows",
    [
        np.random.default_rng(0).normal(size=(5000, 3)) + 1.7e9,
        np.random.default_rng(1).integers(0, 2, (5000, 7)).astype(float),
        np.random.default_rng(2).integers(0, 30, (5000, 2)) / 4,
        np.random.default_rng(3).normal(size=(5000, 20)) + 1e7 * (np.arange(5000) % 2)[:, None],
        np.random.default_rng(4).integers(0, 2, (5000, 20)) / 4,
        pictures(9500),
        np.random.default_rng(5).integers(0, 256, (9500, 260), dtype=np.uint8),
        np.tile(pictures(2100), 32),
    ],
    ids=["tree", "mass ties", "tree with ties", "far clusters", "inexact ties", "projection", "noise", "wide"],
)
def test_large_searches_with_any_threads_and_without_simd(rows):
    train, queries = rows[:-1000], rows[-1000:]
    expected = by_brute_force(train, queries[:200], 5)
    with threadpool_limits(2):
        nearest = neighbours(train, queries, 5)
    assert (nearest[:200] == expected).all()
    simd = [name for name, on in numkong.get_capabilities().items() if on and name != "serial"] if numkong else []
    try:
        for name in simd:
            numkong.disable_capability(name)
        with threadpool_limits(1):
            assert (neighbours(train, queries, 5) == nearest).all()
    finally:
        for name in simd:
            numkong.enable_capability(name)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n", "repeats"), [(300, 1), (8300, 1), (1700, 32)])
def test_pixels_have_the_same_neighbours_and_distances_without_numkong(monkeypatch, metric, n, repeats):
    rows = np.tile(pictures(n), repeats)
    results = [KNN(5, metric=metric).fit(rows[20:], np.arange(n - 20) % 2).kneighbors(rows[:20])]
    monkeypatch.setattr("bench.models.search.distances.numkong", None)
    results.append(KNN(5, metric=metric).fit(rows[20:], np.arange(n - 20) % 2).kneighbors(rows[:20]))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", METRICS)
def test_votes_agree_with_scikit_learn(weights, metric):
    random = np.random.default_rng(0)
    X, y, queries = random.normal(size=(80, 5)), random.choice(list("abcd"), 80), random.normal(size=(60, 5))
    ours, theirs = (kind(4, weights=weights, metric=metric).fit(X, y) for kind in (KNN, KNeighborsClassifier))
    assert (ours.predict(queries) == theirs.predict(queries)).all()
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-9)
    np.testing.assert_allclose(ours.kneighbors(queries)[0], theirs.kneighbors(queries)[0], atol=1e-9)


def test_a_neighbour_at_distance_zero_outvotes_the_rest():
    model = KNN(3, weights="distance").fit([[0.0], [1e-9], [2e-9]], ["a", "b", "b"])
    assert model.predict_proba([[0.0]]).tolist() == [[1, 0]]


def test_distributions_are_averaged():
    model = KNN(2).fit_distributions([[0], [1], [9]], [[1, 0], [0.5, 0.5], [0, 1]])
    assert model.predict_proba([[0.2]]).tolist() == [[0.75, 0.25]]


def test_sparse_manhattan_takes_64_bit_indices():
    random = np.random.default_rng(0)
    dense = (random.random((500, 50)) < 0.3) * random.integers(1, 9, (500, 50)) * 1.0
    X = sparse.csr_array((dense[dense.nonzero()], dense.nonzero()), shape=dense.shape)
    distances = KNN(metric="manhattan").fit(X[:400], np.arange(400) % 2).kneighbors(X[400:])[0]
    np.testing.assert_array_equal(distances, np.sort(cdist(dense[400:], dense[:400], "cityblock"))[:, :5])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_cosine_query_does_not_depend_on_its_batch(form):
    train, queries = np.random.default_rng(0).integers(0, 4, (2, 200, 4)).astype(float)
    queries[::7] += 0.5
    model = KNN(metric="cosine").fit(form(train), np.arange(200) % 2)
    alone = [model.kneighbors(form(query[None]))[1][0] for query in queries]
    np.testing.assert_array_equal(model.kneighbors(form(queries))[1], alone)
