import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, train_test_split

from bench import UserError
from bench.config.entries import Split
from bench.config.load import load_config
from bench.data.dataset import Dataset
from bench.runner.plan import plan_run
from bench.runner.splits import SplitRows, is_ample, make_splits, subsample_by_class


def dataset(y, **more):
    return Dataset("numbers", np.zeros((len(y), 1)), np.array(y), tuple("abc"), **more)


def test_splits_are_scikit_learns():
    y = np.arange(50) % 3
    [ours] = make_splits(dataset(y), None, Split(), 22)
    theirs = train_test_split(np.arange(50), test_size=0.2, random_state=22, stratify=y)
    assert [ours.train.tolist(), ours.test.tolist()] == [part.tolist() for part in theirs]
    folds = make_splits(dataset(y), None, Split(method="kfold"), 3)
    expected = StratifiedKFold(5, shuffle=True, random_state=3).split(y, y)
    assert [fold.test.tolist() for fold in folds] == [test.tolist() for _, test in expected]


@given(st.integers(0, 999), st.integers(5, 60), st.sampled_from(["holdout", "kfold"]))
def test_no_group_is_on_both_sides_and_no_side_is_empty(seed, n_groups, method):
    groups = np.random.default_rng(seed).permutation(200) % n_groups
    splits = make_splits(dataset(np.arange(200) % 3), groups, Split(method=method), seed)
    for rows in splits:
        assert len(rows.test) * len(rows.train) > 0
        assert sorted([*rows.train, *rows.test]) == list(range(200))
        assert not set(groups[rows.train]) & set(groups[rows.test])
    if method == "kfold":
        assert sorted(np.concatenate([rows.test for rows in splits])) == list(range(200))


def test_a_grouped_holdout_is_stratified():
    y = np.repeat([0, 1], [400, 100])
    [rows] = make_splits(dataset(y), np.arange(500) // 2, Split(), 0)
    assert np.bincount(y[rows.test]).tolist() == [80, 20]


def test_a_class_of_one_is_named():
    with pytest.raises(UserError, match="'c'.*stratify"):
        make_splits(dataset([0, 0, 1, 1, 2]), None, Split(), 0)


def test_a_given_split_needs_a_test_part():
    with pytest.raises(UserError, match="test part"):
        make_splits(dataset([0, 1]), None, Split(method="given"), 0)


def test_learning_curve_shares_are_nested_and_keep_every_class():
    y, train = np.repeat([0, 1], [95, 5]), np.arange(100)[::-1]
    small, large = (subsample_by_class(train, y, share, 0) for share in (0.05, 0.4))
    assert set(small) < set(large)
    assert (np.bincount(y[small]).tolist(), len(large)) == ([5, 1], 40)


def test_a_share_is_of_each_class():
    y = np.repeat([0, 1, 2], [60, 30, 10])
    assert np.bincount(y[subsample_by_class(np.arange(100), y, 0.1, 0)]).tolist() == [6, 3, 1]


@pytest.mark.filterwarnings("error")
def test_a_given_split_leaves_out_training_rows_of_a_tested_group():
    data = dataset([0, 1, 0, 1, 0, 1], is_test=np.arange(6) > 3)
    assert make_splits(data, np.arange(6), Split(), 0)[0].train.tolist() == [0, 1, 2, 3]
    with pytest.warns(UserWarning, match="1 training rows are left out"):
        assert make_splits(data, np.array([0, 1, 2, 3, 2, 4]), Split(), 0)[0].train.tolist() == [0, 1, 3]


def test_a_splits_fingerprint_covers_both_sides():
    splits = [([0, 1], [2]), ([0, 3], [2]), ([0, 1], [3]), ([0], [1, 2])]
    assert len({SplitRows(*map(np.array, split)).fingerprint() for split in splits}) == 4


@pytest.mark.parametrize("method", ["holdout", "kfold", "time"])
def test_a_limit_on_test_rows_keeps_every_training_row(method):
    data = dataset(np.arange(600) % 3)
    whole, limited = (make_splits(data, None, Split(method=method, max_test_rows=limit), 0) for limit in (None, 30))
    for all_rows, some_rows in zip(whole, limited, strict=True):
        assert np.array_equal(some_rows.train, all_rows.train)
        assert len(set(some_rows.test) & set(all_rows.test)) == len(some_rows.test) == 30


@pytest.mark.parametrize(
    ("split", "rows_per_group", "expected"),
    [
        (Split(), 1, True),
        (Split(method="kfold"), 1, True),
        (Split(), 2, False),
        (Split(method="kfold", folds=10), 1, False),
        (Split(test_size=0.9), 1, False),
        (Split(test_size=10**6), 1, False),
        (Split(max_test_rows=100), 1, False),
        (Split(method="time"), 1, False),
    ],
)
def test_splits_are_ample_only_with_a_thousand_groups_of_each_class_on_both_sides(split, rows_per_group, expected):
    y = np.repeat([0, 1, 2], [6000, 9000, 9000])
    assert is_ample(dataset(y), np.arange(len(y)) // rows_per_group, split) == expected


@pytest.mark.parametrize("method", ["holdout", "kfold"])
def test_a_dry_plan_of_large_data_lists_the_cells_of_the_run(method):
    y = np.arange(12_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    config = load_config({"datasets": [(X, y)], "models": ["knn"], "split": {"method": method, "seeds": [3, 4]}})
    [dry], [real] = plan_run(config, dry=True), plan_run(config)
    assert [(cell.seed, cell.fold) for cell in dry.cells] == [(cell.seed, cell.fold) for cell in real.cells]
