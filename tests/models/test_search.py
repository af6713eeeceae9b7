"""Each way through the search, on data that takes it, against measuring every pair."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from bench.models import KNN, search
from bench.models.search import Index, float_screens, shortlist, text_screens, tree
from bench.models.search.distances import Space
from bench.models.search.float_screens import Float32Screen
from bench.models.search.shortlist import Shortlist

SEEDS = st.integers(0, 10**6)
METRICS = ["euclidean", "manhattan", "cosine"]


def by_every_pair(train, queries, k, metric="euclidean"):
    """No screen at all: the defining distances, in a stable sort."""
    pairs = np.divmod(np.arange(queries.shape[0] * train.shape[0]), train.shape[0])
    distances = Space(train, queries, metric).between(*pairs).reshape(queries.shape[0], -1)
    dense = [rows.toarray() if sparse.issparse(rows) else rows for rows in (queries, train)]
    theirs = cdist(*dense, {"euclidean": "sqeuclidean", "manhattan": "cityblock"}.get(metric, metric))
    is_defined = np.isfinite(theirs)  # SciPy has no cosine for a row of zeros
    assert np.allclose(distances[is_defined], theirs[is_defined], rtol=1e-9, atol=1e-9 * (metric == "cosine"))
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def check(index, train, queries, k):
    np.testing.assert_array_equal(index.nearest(queries, k)[1], by_every_pair(train, queries, k, index.metric))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@settings(max_examples=8)
@given(SEEDS, st.sampled_from([1, 5, 40, 400]), st.sampled_from([1, 0.1]))
def test_copies_are_searched_once_and_keep_their_order(metric, form, seed, k, step):
    random = np.random.default_rng(seed)
    distinct = random.integers(0, 4, (random.integers(1, 90), 3)) * float(step)
    train, queries = (form(distinct[random.zipf(1.3, 520) % len(distinct)]) for _ in range(2))
    index = Index(train, metric, k)
    assert index.copies
    np.testing.assert_array_equal(index.nearest(queries, k)[1][:30], by_every_pair(train, queries[:30], k, metric))


def test_rows_that_only_share_a_key_are_not_copies(monkeypatch):
    monkeypatch.setattr(search, "_keys", lambda X: X[:, 0])
    rows = np.random.default_rng(0).integers(0, 2, (1300, 2)).astype(float)
    index = Index(rows[:700], "euclidean", 5)
    assert index.copies
    check(index, rows[:700], rows[700:], 5)


SHAPES = {
    "plain": lambda random, rows: rows,
    "an offset": lambda random, rows: rows + 1.7e9,
    "tiny": lambda random, rows: rows * 1e-100,
    "far clusters": lambda random, rows: rows + 1e7 * random.integers(0, 2, (len(rows), 1)),
    "outliers": lambda random, rows: rows * np.where(random.random((len(rows), 1)) < 0.02, 1e30, 1),
    "unlike columns": lambda random, rows: rows * np.geomspace(1e-6, 1e6, rows.shape[1]),
    "a lattice": lambda random, rows: np.rint(rows * 9),
    "nearly a lattice": lambda random, rows: np.rint(rows * 9) + 1e-9 * random.random(rows.shape),
}


def shaped(shape, seed, n, width):
    random = np.random.default_rng(seed)
    rows = SHAPES[shape](random, random.normal(size=(n + 40, width)))
    return rows[:n], rows[n:]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("tree_type", [tree.Tree, tree.Float32Tree])
@settings(max_examples=5)
@given(SEEDS, st.integers(2, 5), st.integers(1, 12))
def test_both_trees(shape, metric, tree_type, seed, width, k):
    train, queries = shaped(shape, seed, 2500, width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "MIN_FOR_FLOAT32", 0 if tree_type is tree.Float32Tree else 10**9)
        patch.setattr(tree, "MIN_VALUES", 0)
        patch.setattr(search, "MIN_ROWS_FOR_COPIES", 10**9)
        index = Index(train, metric, k)
    assert type(index.tree.first) is tree_type
    check(index, train, queries, k)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@settings(max_examples=5)
@given(SEEDS, st.sampled_from([13, 70]), st.integers(1, 12), st.integers(256, 700))
def test_groups_of_dense_rows_in_ragged_strips_and_tiles(shape, metric, seed, width, k, n):
    train, queries = shaped(shape, seed, n, width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(float_screens, "STRIP_ROWS", 64)
        patch.setattr(float_screens, "PANEL_ROWS", 16)
        patch.setattr(Float32Screen, "tile_rows", 320)
        check(Index(train, metric, k), train, queries, k)


def texts(seed, n, weights):
    """Words by Zipf's law. Some texts are empty, and some have only words of their own."""
    random = np.random.default_rng(seed)
    counts = np.zeros((n, 150))
    rows = np.repeat(np.arange(n), random.integers(0, 12, n))
    np.add.at(counts, (rows, random.zipf(1.2, len(rows)) % 149), 1)
    counts[-2] = np.arange(150) == 149
    values = {
        "counts": counts,
        "large counts": counts * 3001,
        "tf-idf": counts * random.uniform(1, 8, 150),
        "far apart": counts * 10.0 ** random.integers(-30, 5, counts.shape),
    }
    return sparse.csr_array(values[weights])


@pytest.mark.parametrize("weights", ["counts", "large counts", "tf-idf", "far apart"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@settings(max_examples=6)
@given(SEEDS, st.integers(1, 25), st.sampled_from([250, 8192]))
def test_text(weights, metric, seed, k, tile_rows):
    rows = texts(seed, 700, weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_screens, "QUERIES_AT_ONCE", 16)
        patch.setattr(text_screens, "TERMS_AT_ONCE", 10 ** (1 + seed % 4))
        patch.setattr(text_screens.TextScreen, "tile_rows", tile_rows)
        index = Index(rows[:660], metric, k)
        assert isinstance(next(iter(index.screens.values())), text_screens.TextScreen)
        check(index, rows[:660], rows[660:], k)


@pytest.mark.parametrize(
    ("rows", "metric"),
    [(shaped("plain", 0, 3000, 30)[0], "euclidean"), (texts(0, 3000, "tf-idf"), "cosine")],
    ids=["dense", "text"],
)
def test_everyday_rows_need_nothing_but_their_groups(rows, metric, monkeypatch):
    monkeypatch.setattr(Shortlist, "_take_bounded", None)
    with threadpool_limits(2):
        neighbours = Index(rows[:2400], metric, 5).nearest(rows[2400:], 5)[1]
    np.testing.assert_array_equal(neighbours[::10], by_every_pair(rows[:2400], rows[2400::10], 5, metric))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("form", "width"), [(np.asarray, 3), (np.asarray, 20), (sparse.csr_array, 20)])
def test_a_kept_index_answers_queries_unlike_its_rows(metric, form, width):
    rows = np.random.default_rng(0).integers(0, 30, (1210, width)).astype(float)
    train, index = form(rows[:1200]), Index(form(rows[:1200]), metric, 5)
    for times, k in ((1, 5), (0.37, 5), (1e12, 2), (-1, 5), (0, 3), (1, 1200), (1, 5)):
        check(index, train, form(rows[1200:] * times), k)


def test_a_saved_model_holds_no_index_and_a_changed_one_searches_anew():
    train, queries = shaped("plain", 0, 2500, 3)
    model = KNN().fit(train, np.arange(2500) % 2)
    saved = pickle.dumps(model)
    assert len(saved) < 1.05 * (train.nbytes + model.labels_.nbytes)
    np.testing.assert_array_equal(pickle.loads(saved).kneighbors(queries)[1], by_every_pair(train, queries, 5))
    model.set_params(metric="manhattan", n_neighbors=9)
    np.testing.assert_array_equal(model.kneighbors(queries)[1], by_every_pair(train, queries, 9, "manhattan"))


def test_one_querys_many_pairs_do_not_lengthen_the_lines_of_the_others(monkeypatch):
    train, queries = np.split(np.random.default_rng(0).normal(size=(1050, 20)), [1000])
    expected = by_every_pair(train, queries, 3)
    query, column = np.r_[[0] * 1000, np.arange(1, 50).repeat(3)], np.r_[:1000, expected[1:, ::-1].ravel()]
    sort = Mock(wraps=shortlist._nearest_first)
    monkeypatch.setattr(shortlist, "_nearest_first", sort)
    nearest = Shortlist(Float32Screen(Space(train, queries, "euclidean")), 3, slice(0, 50))
    nearest._consider(query, column, np.zeros(len(query)), 0)
    np.testing.assert_array_equal(nearest.rows, expected)
    assert sum(call.args[0].size for call in sort.call_args_list) == len(query)
