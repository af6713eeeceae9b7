import numpy as np
import pytest

from bench import UserError
from bench.data.dataset import encode_labels
from tests.helpers import arrays_entry, blobs, load, measure, write


def test_npz_with_its_own_test_part(tmp_path):
    X, y = blobs()
    runs = measure(datasets=[arrays_entry(tmp_path, X[:90], y[:90], X_test=X[90:], y_test=y[90:])], models=["knn"]).runs
    assert runs[["n_train", "n_test"]].values.tolist() == [[90, 30]]


def test_missing_values_in_arrays_are_imputed(tmp_path):
    X, y = blobs()
    X[::7, 0] = np.nan
    assert measure(datasets=[arrays_entry(tmp_path, X, y)], models=["gaussian_nb"]).summary.accuracy[0] > 0.8


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"a": [1]}, "needs X and y"),
        ({"X": np.eye(2), "y": [0, 1], "y_test": [0]}, "needs X and y"),
        ({"X": np.eye(3), "y": [0, 1]}, "shape"),
        ({"X": np.eye(2), "y": np.array([{}, {}])}, "cannot be read"),
        ({"X": 1, "y": [0, 1]}, "single value"),
    ],
)
def test_bad_npz(tmp_path, parts, words):
    np.savez(tmp_path / "a.npz", **parts)
    with pytest.raises(UserError, match=words):
        load("arrays", path=tmp_path / "a.npz")


def test_a_function_by_import_path(tmp_path):
    assert load("sklearn.datasets.load_iris")[0].classes == ("setosa", "versicolor", "virginica")
    write(tmp_path / "own_loader.py", "def texts(n):\n    return ['aa bb', 'cc dd'] * n, ['x', 'y'] * n\n")
    config = write(tmp_path / "c.yaml", "datasets: [{loader: own_loader.texts, n: 10}]\nmodels: [multinomial_nb]")
    assert measure(config).summary[["dataset", "accuracy"]].values.tolist() == [["texts", 1]]


def test_classes_sort_by_value_only_if_all_are_numbers():
    assert [encode_labels(names)[1] for names in (["10", "9"], ["10", "9", "inf"])] == [("9", "10"), ("10", "9", "inf")]
