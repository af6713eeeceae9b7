from copy import deepcopy

import numpy as np
import pytest

from bench.gate.baseline import baseline_of
from bench.gate.check import check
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


def kinds_found(results, before, *kinds):
    findings = check(results, baseline_of(before)).findings
    return {(f.kind, f.model or f.subject) for f in findings if (f.kind in kinds if kinds else f.fails)}


def test_scores(run):
    before = run()
    assert kinds_found(run(), before) == set()
    worse = run(models=["gaussian_nb", {"model": "knn", "params": {"n_neighbors": 230}}])
    assert kinds_found(worse, before) == {("regression", "knn")}
    assert kinds_found(before, worse, "improvement", "regression") == {("improvement", "knn")}
    lenient = deepcopy(worse)
    lenient.info.config.regression["accuracy"] = 0.9
    assert kinds_found(lenient, before) == set()


def test_changed_data_and_splits_are_named_and_still_judged(run):
    shuffled = run(y=np.random.default_rng(0).permutation(Y))
    assert kinds_found(shuffled, run(), "changed") == {("changed", "data")}
    assert kinds_found(run(split={"test_size": 0.3}), run(), "changed") == {("changed", "splits")}
    assert kinds_found(shuffled, run()) == {("regression", "knn"), ("regression", "gaussian_nb")}


def test_a_missing_skipped_or_empty_cell_never_passes_and_a_new_one_does(run):
    before, fewer = run(), run(models=["gaussian_nb"])
    assert kinds_found(fewer, before) == {("missing", "knn")}
    assert kinds_found(before, fewer, "new", "missing") == {("new", "knn")}
    skipped = run(models=[{"model": "knn", "params": {"n_neighbors": 999}}])
    assert kinds_found(skipped, before) == {("failed", "knn"), ("missing", "gaussian_nb"), ("failed", "run")}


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
    assert (("slower", "knn") in kinds_found(now, run())) == fails


def test_a_cell_without_the_gated_metric_is_judged_by_its_accuracy(run):
    gate = {"regression": {"pearson": 0.01}}
    worse = run(models=[{"model": "knn", "params": {"n_neighbors": 230}}], **gate)
    assert kinds_found(worse, run(models=[KNN], **gate)) == {("regression", "knn")}


@pytest.mark.parametrize(
    ("before", "now", "contended", "finding"),
    [
        ([0.02] * 9 + [1], [0.1] * 10, False, ("slower", "20 ms → 100 ms (5.0x); limit 1.5x")),
        ([0.02] * 10, [0.02] * 9 + [1], False, None),
        ([0.02] * 10, [0.02] + [0.1] * 9, False, ("advisory", "20 ms → 100 ms (5.0x); within the noise")),
        ([0.02] * 10, [0.1] * 10, True, ("advisory", "20 ms → 100 ms (5.0x); not gated, as cells ran side by side")),
        ([0.02] * 10, [0.1] * 9 + [0.02], [True] * 9 + [False], None),
        ([0.02] * 10, [0.02] * 9 + [0.1], [True] * 9 + [False], ("slower", "20 ms → 100 ms (5.0x); limit 1.5x")),
    ],
)
def test_one_odd_cell_neither_raises_nor_hides_an_alarm(run, before, now, contended, finding):
    old, new = (run(models=["gaussian_nb"], regression={"time": 1.5}) for _ in range(2))
    old.runs["fit_seconds"], new.runs["fit_seconds"] = before, now
    new.runs["contended"] = contended
    findings = check(new, baseline_of(old)).findings
    assert next(((f.kind, f.detail) for f in findings if f.subject == "fit time"), None) == finding


def test_failures_come_first_and_state_the_change(run):
    old, new = run(models=["gaussian_nb"]), run(models=["gaussian_nb"])
    old.runs.loc[7, "accuracy"], new.runs.loc[7, "accuracy"] = 0.9, 0.8
    first = check(new, baseline_of(old)).findings[0]
    assert (first.subject, first.detail) == ("seed 7, fold 0", "accuracy 0.9000 → 0.8000 (-0.1000; tolerance 0.005)")
