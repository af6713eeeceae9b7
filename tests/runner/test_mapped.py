import joblib
import numpy as np
import pytest

from bench.runner import measure


@pytest.mark.parametrize("rows", [np.arange(10, 60), np.random.default_rng(0).permutation(100)[:70], np.array([3])])
@pytest.mark.parametrize("large", [False, True])
def test_mapped_rows_equal_plain_indexing(tmp_path, monkeypatch, rows, large):
    if large:
        monkeypatch.setattr(measure, "LARGE_BYTES", 0)
        monkeypatch.setattr(measure, "STRETCH_BYTES", 1000)
    X = np.random.default_rng(1).normal(size=(100, 3, 5))
    joblib.dump(X, tmp_path / "data")
    shared = joblib.load(tmp_path / "data", mmap_mode="r").reshape(100, -1)
    np.testing.assert_array_equal(measure.resident_rows(shared, rows), X.reshape(100, -1)[rows])
    np.testing.assert_array_equal(shared, X.reshape(100, -1))
