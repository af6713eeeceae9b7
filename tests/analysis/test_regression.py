from copy import deepcopy

import numpy as np
import pytest

from bench.analysis.regression import compare
from bench.results.baseline import baseline_of
from tests.helpers import arrays_entry, blobs, measure

X, Y = blobs(300)
KNN = {"model": "knn", "params": {"n_neighbors": 15}}


@pytest.fixture
def run(tmp_path):
    def make(y=Y, models=("gaussian_nb", KNN), **more):
        results = measure(datasets=[arrays_entry(tmp_path, X, y)], models=list(models), **more)
        # Made-up times, so that no test depends on the machine's mood.
        results.runs[["features_seconds", "fit_seconds", "predict_seconds", "threads"]] = [0.0, 0.02, 0.0005, 2]
        return results

    return make


def found(results, before, *kinds):
    baseline = baseline_of(before)
    findings = compare(results.runs, results.manifest, baseline.cells, baseline.fingerprints)
    return {(f.kind, f.model or f.subject) for f in findings if (f.kind in kinds if kinds else f.fails)}


def test_scores(run):
    before = run()
    assert found(run(), before) == set()
    worse = run(models=["gaussian_nb", {"model": "knn", "params": {"n_neighbors": 230}}])
    assert found(worse, before) == {("regression", "knn")}
    assert found(before, worse, "improvement", "regression") == {("improvement", "knn")}
    lenient = deepcopy(worse)
    lenient.manifest["config"]["regression"]["accuracy"] = 0.9
    assert found(lenient, before) == set()


def test_changed_data_and_splits_are_named_and_still_judged(run):
    shuffled = run(y=np.random.default_rng(0).permutation(Y))
    assert found(shuffled, run(), "changed") == {("changed", "data"), ("changed", "splits")}
    assert found(shuffled, run()) == {("regression", "knn"), ("regression", "gaussian_nb")}


def test_a_missing_skipped_or_empty_cell_never_passes_and_a_new_one_does(run):
    before, fewer = run(), run(models=["gaussian_nb"])
    assert found(fewer, before) == {("missing", "knn")}
    assert found(before, fewer, "new", "missing") == {("new", "knn")}
    skipped = run(models=[{"model": "knn", "params": {"n_neighbors": 999}}])
    assert found(skipped, before) == {("failed", "knn"), ("missing", "gaussian_nb"), ("failed", "run")}


@pytest.mark.parametrize(
    ("column", "factor", "change", "gate", "fails"),
    [
        ("fit_seconds", 5, {}, 1.5, True),
        ("fit_seconds", 5, {}, None, False),
        ("fit_seconds", 5, {}, 6, False),
        ("fit_seconds", 1.9, {}, 1.5, False),
        ("fit_seconds", np.array([1.0] + [5] * 19), {}, 1.5, True),
        ("predict_seconds", 5, {}, 1.5, False),
        ("fit_seconds", 5, {"cpu": "another"}, 1.5, False),
        ("fit_seconds", 5, {"threads": 1}, 1.5, False),
        ("fit_seconds", 5, {"contended": True}, 1.5, False),
    ],
)
def test_the_time_gate(run, column, factor, change, gate, fails):
    now = run(regression={"time": gate})
    now.runs[column] *= factor
    for key, value in change.items():
        now.runs[key] = value
    assert (("slower", "knn") in found(now, run())) == fails


def test_a_cell_without_the_gated_metric_is_held_to_its_accuracy(run):
    gate = {"regression": {"pearson": 0.01}}
    worse = run(models=[{"model": "knn", "params": {"n_neighbors": 230}}], **gate)
    assert found(worse, run(models=[KNN], **gate)) == {("regression", "knn")}
