"""Copies in a table stay on one side of every split, and rows that coincide by chance change nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.model_selection import StratifiedKFold, train_test_split

from bench.config.load import load_config
from bench.data.audit import near_copies
from bench.errors import UserError
from bench.runner.splits import make_splits
from bench.runner.workload import load_workload
from tests.helpers import load, measure

ROWS = {
    "two floats": lambda random, n: random.normal(size=(n, 2)).round(4),
    "wide floats": lambda random, n: random.normal(size=(n, 100)),
    "categories": lambda random, n: random.choice(list("abcd"), (n, 12)),
    "flags": lambda random, n: random.integers(2, size=(n, 25)),
}
SOURCES = {  # of each row
    "thrice": lambda random: np.repeat(np.arange(100), 3),
    "a few": lambda random: np.r_[:300, :15],
    "resampled": lambda random: random.integers(150, size=300),
}


def workload(X, y, **split):
    return load_workload(load_config({"datasets": [(X, y)], "models": ["knn"], "split": split}).datasets[0])


def share_crossing(work, sources):
    """Of the rows that an outer or inner split holds out, those whose source it trains on."""
    [rows] = make_splits(work.dataset, work.groups, work.split, 0)
    splits = [(rows.train, rows.test), *work.inner_folds(rows.train, 3, 0)]
    return np.concatenate([np.isin(sources[test], sources[train]) for train, test in splits]).mean()


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("manner", SOURCES)
def test_exact_copies_never_cross(kind, manner):
    random = np.random.default_rng(0)
    sources = random.permutation(SOURCES[manner](random))
    work = workload(pd.DataFrame(ROWS[kind](random, 300)[sources]), random.integers(3, size=300)[sources])
    assert share_crossing(work, sources) == 0
    assert "--duplicates report" in work.decisions[0]


@pytest.mark.parametrize(
    ("n_cases", "times", "width", "noise"), [(100, 6, 5, 0.1), (200, 2, 8, 0.01), (15, 30, 40, 0.3), (900, 3, 10, 0.05)]
)
def test_noisy_copies_hardly_cross(n_cases, times, width, noise):
    random = np.random.default_rng(1)
    sources = random.permutation(np.repeat(np.arange(n_cases), times))
    X = random.normal(size=(n_cases, width))[sources] + noise * random.normal(size=(len(sources), width))
    assert share_crossing(workload(X, sources % 2), sources) < 0.02


def test_noisy_copies_with_blanks_hardly_cross():
    random, sources = np.random.default_rng(1), np.arange(600) // 3
    X = random.normal(size=(200, 7))[sources] + random.normal(0, 0.02, (600, 7))
    X[:, :2][random.random((600, 2)) < 0.15] = np.nan
    assert share_crossing(workload(X, sources % 2), sources) < 0.02


def test_copies_that_were_entered_at_another_time_never_cross():
    random = np.random.default_rng(2)
    sources = np.r_[:200, :60]
    X = np.c_[random.integers(40, size=(200, 4))[sources], random.random(260)]
    assert share_crossing(workload(X, sources % 2), sources) == 0


def test_a_message_that_was_sent_again_never_crosses_beside_other_columns():
    random = np.random.default_rng(3)
    words, sources = ["".join(letters) for letters in random.choice(list("abcdefgh"), (300, 5))], np.arange(200) // 2
    messages = np.array([" ".join(random.choice(words, 12)) for _ in range(100)])[sources]
    frame = pd.DataFrame({"message": [text + "!" * (n % 2) for n, text in enumerate(messages)]})
    assert share_crossing(workload(frame.assign(a=random.random(200), b=random.random(200)), sources % 2), sources) == 0


def without_copies(kind, random, n):
    cells, seed = random.integers(3, size=(n, 4)), int(random.integers(1000))
    parity, party, spots = cells.sum(axis=1) % 2, random.integers(2, size=n), random.random((n, 2))
    return {
        "small table": (pd.DataFrame(cells).astype("category"), parity),
        "one-hot": (np.eye(3)[cells].reshape(n, -1), parity),
        "votes": (party[:, None] ^ (random.random((n, 16)) < 0.1), party),
        "mixed": (np.c_[cells, random.normal(size=n)], parity),
        "chessboard": (spots, (spots * 4).astype(int).sum(axis=1) % 2),
        "moons": make_moons(n, noise=0.1, random_state=seed),
        "tight classes": make_blobs(n, n_features=4, centers=10, cluster_std=0.1, random_state=seed),
    }[kind]


@pytest.mark.parametrize("kind", ["small table", "one-hot", "votes", "mixed", "chessboard", "moons", "tight classes"])
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), n=st.sampled_from([100, 300, 700]))
def test_data_without_copies_keeps_scikit_learns_splits(kind, seed, n):
    X, y = without_copies(kind, np.random.default_rng(seed), n)
    work = workload(X, y)
    [rows], expected = (
        make_splits(work.dataset, work.groups, work.split, 4),
        train_test_split(np.arange(n), test_size=0.2, random_state=4, stratify=y),
    )
    assert (work.groups, work.decisions, [rows.train.tolist(), rows.test.tolist()]) == (
        None,
        [],
        list(map(list, expected)),
    )


def test_group_ties_identical_rows_even_where_they_coincide_by_chance():
    X, y = without_copies("small table", np.random.default_rng(0), 300)
    assert share_crossing(workload(X, y, duplicates="group"), X.astype(int).to_numpy() @ [1, 3, 9, 27]) == 0


def test_a_few_copies_move_only_themselves():
    sources = np.r_[:200, :10]
    work = workload(np.random.default_rng(0).normal(size=(200, 5))[sources], sources % 2, folds=5)
    expected = StratifiedKFold(5, shuffle=True, random_state=0).split(sources, sources % 2)
    for rows, (_, test) in zip(make_splits(work.dataset, work.groups, work.split, 0), expected, strict=True):
        assert sorted(rows.test) == np.flatnonzero(np.isin(sources, test)).tolist()


def test_a_template_is_not_kept_whole_and_the_report_says_so():
    texts = [f"your order number {n} was {('late', 'fine')[n % 2]}" for n in range(100)]
    results = measure(datasets=[(texts, np.arange(100) % 2)], models=["multinomial_nb"], split={"seeds": [0]})
    assert results.runs.n_test.tolist() == [20]
    assert "too often to keep on one side" in str(results)


def test_a_test_file_that_repeats_the_training_rows_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))).assign(label=np.arange(50) % 2)
    with pytest.raises(UserError, match="too few are left to train on.*--duplicates report"):
        measure(datasets=[{"data": frame, "test": frame}], models=["knn"])


@pytest.mark.parametrize(
    ("name", "has_copies"), [("vote", False), ("letter", False), ("car", False), ("segment", True)]
)
def test_real_tables(real, name, has_copies):
    dataset = load("table", path=real("samples") / f"tables/{name}.arff")[0]
    assert (workload(dataset.X, dataset.y).groups is not None) == has_copies


def test_distances_between_rows_with_blanks_are_scikit_learns():
    random = np.random.default_rng(0)
    points = np.where(random.random((40, 4)) < 0.4, np.nan, random.normal(size=(40, 4)))
    expected = np.nan_to_num(nan_euclidean_distances(points, squared=True), nan=near_copies.FAR)
    np.testing.assert_allclose(near_copies._squared_distances(points), expected, atol=1e-12)
