import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.features.chain import Transformer
from bench.features.images import Hog
from bench.features.shared import FeatureStore
from tests.helpers import measure, write

X = np.arange(40.0).reshape(20, 2)


class Scaled(Transformer):
    costly = True
    batch = 8

    def __init__(self, factor=2, width=1):
        self.factor, self.width = factor, width

    def transform(self, X):
        return np.tile(X * self.factor, self.width)


@pytest.fixture
def computed(monkeypatch, tmp_path, clock):
    """The first value of each sample that is computed. Each takes a second."""
    seen, plain = [], Scaled.transform
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(Scaled, "transform", lambda s, X: (seen.extend(X[:, 0]), clock.spend(len(X)), plain(s, X))[2])
    return seen


def through_store(X, step=None, conditions="cpu"):
    return FeatureStore(conditions).transform(step or Scaled(), X)


@given(st.lists(st.integers(0, 19), min_size=1, max_size=30))
def test_any_samples_in_any_order_are_computed_once_and_charged_in_full(computed, rows):
    values, seconds = through_store(X[rows])
    assert (values.tolist(), seconds) == ((2 * X[rows]).tolist(), len(rows))
    assert len(computed) == len(set(computed))


def test_other_settings_or_another_machine_get_their_own_entries(computed):
    through_store(X)
    assert through_store(X, Scaled(3))[0].tolist() == (3 * X).tolist()
    through_store(X, conditions="another cpu")
    assert len(computed) == 60


@pytest.mark.parametrize("damage", ["a byte", "cut short", "emptied", "sound but other values"])
def test_a_damaged_entry_is_computed_again(computed, tmp_path, damage):
    through_store(X[:8])
    [file] = (tmp_path / "features").iterdir()
    data = file.read_bytes()
    if damage == "sound but other values":
        entry = dict(np.load(file))
        np.savez(file, **entry | {"values": entry["values"] + 1})
    else:
        flipped = data.replace(np.float64(30).tobytes(), np.float64(31).tobytes())
        write(file, {"a byte": flipped, "cut short": data[:-200], "emptied": b""}[damage])
    for _ in range(2):
        assert (through_store(X[:8])[0].tolist(), len(computed)) == ((2 * X[:8]).tolist(), 16)


def test_the_size_is_bounded_and_what_was_used_longest_ago_goes(computed, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_FEATURES_MB", "1")
    folder, wide = tmp_path / "features", Scaled(width=25_000)  # 400 kB a sample

    def use(row):
        for file in folder.glob("*"):  # as if an hour had passed
            os.utime(file, (0, file.stat().st_mtime - 3600))
        through_store(X[[row]], wide)
        assert sum(file.stat().st_size for file in folder.iterdir()) <= 2**20

    for row in (0, 1, 0, 2, 0, 1):
        use(row)
    assert computed == X[[0, 1, 2, 1], 0].tolist()
    assert through_store(X, wide)[0].shape == (20, 50_000)  # more than the store can hold
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 2**20


def test_it_can_be_off_or_unwritable_and_a_bad_limit_is_refused(computed, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_FEATURES_MB", "0")
    assert (through_store(X)[1], list(tmp_path.iterdir())) == (20, [])
    monkeypatch.setenv("BENCH_FEATURES_MB", "5")
    write(tmp_path / "features", "a file in the folder's place")
    assert through_store(X)[0].tolist() == (2 * X).tolist()
    monkeypatch.setenv("BENCH_FEATURES_MB", "2GB")
    with pytest.raises(bench.UserError, match="whole number of MB"):
        through_store(X)


def test_a_later_run_computes_only_new_samples_and_reports_the_same_cost(computed, monkeypatch, clock):
    plain = Hog.transform
    monkeypatch.setattr(Hog, "transform", lambda self, X: clock.spend(len(X)) or plain(self, X))
    images, y = np.random.default_rng(0).integers(0, 256, (30, 8, 8), np.uint8), np.arange(30) % 2
    for n in (20, 30):
        config = {"datasets": [{"data": (images[:n], y[:n]), "features": ["hog"]}], "models": ["knn", "gaussian_nb"]}
        stored = measure(store=FeatureStore("cpu"), **config)
        assert (clock.now, set(stored.runs.features_seconds)) == (n, {n})
    assert stored.predictions.equals(measure(**config).predictions)
