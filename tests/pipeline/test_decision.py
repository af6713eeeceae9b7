"""`threshold` and `calibrate`."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OutputCodeClassifier

import bench
from bench.config.load import load_config
from bench.pipeline.decision import Calibration, Decision
from bench.pipeline.labels import Labels, Prediction
from tests.helpers import ONE_SPLIT, blobs, measure, reopened, trained

Y = (np.arange(1500) % 10 == 0).astype(int)
SIGNAL = np.random.default_rng(0).normal(size=(1500, 1)) + 1.5 * Y[:, None]
X = SIGNAL + np.random.default_rng(1).normal(scale=0.1, size=(1500, 8))  # eight echoes make Naive Bayes too sure


def scores(model, data=(X, Y), **more):
    return measure(datasets=[data], models=[model], **{"split": ONE_SPLIT} | more).runs.iloc[0]


def test_calibration_recovers_the_true_probabilities_and_keeps_the_order():
    random = np.random.default_rng(0)
    odds = np.sort(random.normal(-1, 2, 5000))
    codes = (random.random(5000) < special.expit(odds)).astype(int)
    raw = special.expit(np.c_[-(20 * odds + 7), 20 * odds + 7])
    fixed = Calibration.fit(raw, Labels(codes, None, 2, 1)).transform(raw)[:, 1]
    assert np.abs(fixed - special.expit(odds)).mean() < 0.015
    assert (np.diff(fixed) >= 0).all()


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=40), st.integers(0, 1))
def test_no_threshold_beats_the_learned_one_on_its_own_rows(rows, positive):
    votes, codes = np.array([*rows, (0, False), (5, True)]).T
    probabilities = np.c_[5 - votes, votes] / 5
    decision = Decision.fit(probabilities, Labels(codes, None, 2, positive), False, "balanced_accuracy")
    predicted = decision.apply(Prediction(codes, len(codes), 2, [0, 1], probabilities.copy)).codes
    best = max(balanced_accuracy_score(codes, votes >= threshold) for threshold in range(1, 6))
    assert balanced_accuracy_score(codes, predicted) >= best - 1e-12


@pytest.mark.parametrize(
    "model", ["knn", "gaussian_nb", RidgeClassifier(), {"model": "auto_nb", "features": ["scale"]}], ids=str
)
def test_any_model_finds_more_of_a_rare_class_and_gives_probabilities(model):
    model = model if isinstance(model, dict) else {"model": model}
    decided = scores(model | {"threshold": "auto", "calibrate": True})
    assert decided.balanced_accuracy > 0.7
    assert decided.log_loss < 0.29 < -(0.1 * np.log(0.1) + 0.9 * np.log(0.9))


def test_without_them_the_same_models_do_worse():
    assert scores("knn").balanced_accuracy < 0.7
    assert scores("gaussian_nb").log_loss > 0.6


def test_a_model_with_nothing_but_labels_can_be_calibrated():
    row = scores({"model": OutputCodeClassifier(RidgeClassifier(), code_size=4), "calibrate": True}, blobs(300, gap=2))
    assert row.log_loss < np.log(3)


def test_with_more_classes_the_prior_is_corrected_and_a_number_is_refused():
    y = np.digitize(np.arange(900) % 20, [1, 3])
    data = (np.random.default_rng(0).normal(size=(900, 3)) + 1.2 * np.eye(3)[y], y)
    plain, corrected = (scores({"model": "gaussian_nb"} | keys, data) for keys in ({}, {"threshold": "auto"}))
    assert corrected.balanced_accuracy > plain.balanced_accuracy + 0.1
    assert "needs two classes" in scores({"model": "knn", "threshold": 0.3}, data).message


def test_the_test_rows_play_no_part():
    frame = pd.DataFrame(X).assign(y=Y)
    tests = [frame[1000:], frame[1000:].assign(y=1 - Y[1000:])]
    model = {"model": "gaussian_nb", "threshold": "auto", "calibrate": True}
    first, second = (
        measure(datasets=[{"data": frame[:1000], "test": test}], models=[model]).predictions for test in tests
    )
    pd.testing.assert_frame_equal(first.drop(columns="true"), second.drop(columns="true"))


def test_it_is_learned_out_of_fold():
    """On its own training rows, 1-NN is always right, even about noise."""
    noise = (np.random.default_rng(0).normal(size=(600, 3)), np.arange(600) % 2)
    assert scores({"model": "knn", "params": {"n_neighbors": 1}, "calibrate": True}, noise).log_loss < 0.72


def test_tuning_picks_the_k_that_is_best_with_a_threshold():
    assert '"n_neighbors": 60' in scores({"model": "knn", "tune": {"n_neighbors": [1, 60]}, "threshold": "auto"}).tuned


@pytest.mark.parametrize(("positive", "threshold"), [("1", 0.2), ("0", 0.8), (True, 0.4)])
def test_a_number_is_the_minimum_probability_for_the_positive_class(positive, threshold):
    dataset = {"data": (X, Y.astype(bool) if positive is True else Y), "positive": positive}
    rows = measure(datasets=[dataset], models=[{"model": "knn", "threshold": threshold}], split=ONE_SPLIT).predictions
    assert (rows.predicted == str(positive)).tolist() == (rows.p_positive > threshold - 0.01).tolist()


@pytest.mark.parametrize(
    ("more", "aim"),
    [({}, "balanced_accuracy"), ({"metric": "mcc"}, "mcc"), ({"metric": "roc_auc"}, "balanced_accuracy")],
)
def test_auto_goes_by_a_metric_that_is_set_and_scores_labels(more, aim):
    config = load_config({"datasets": ["digits"], "models": [{"model": "knn", "threshold": "auto"}]} | more)
    assert config.models[0].recipe.threshold == aim


@pytest.mark.parametrize("value", [30, True, "30%", "log_loss", 0.0])
def test_other_thresholds_are_refused(value):
    with pytest.raises(bench.UserError, match="`threshold` should be `auto`"):
        load_config({"datasets": ["digits"], "models": [{"model": "knn", "threshold": value}]})


def test_a_saved_model_keeps_both(tmp_path):
    live = trained({"data": (X, Y)}, {"model": "gaussian_nb", "threshold": "auto", "calibrate": True})
    saved = reopened(live, tmp_path)
    probabilities, threshold = saved.predict_proba(X)[:, 1], float(saved.steps[-1].split()[1])
    np.testing.assert_array_equal(saved.predict_proba(X), live.predict_proba(X))
    assert probabilities.mean() == pytest.approx(0.1, abs=0.01)
    assert ((saved.predict(X) == 1) == (probabilities >= threshold)).mean() > 0.998
    assert (saved.apply(X, threshold=0.5).predicted == "1").tolist() == (probabilities >= 0.5).tolist()
    assert re.search(
        r"; calibration [+-][\d.]+; all before the threshold$", saved.apply(X[:1], None, True).explanation[0]
    )


def test_a_probability_to_cut_at_needs_a_model_that_gives_one():
    model = {"model": "sklearn.svm.LinearSVC", "threshold": 0.2}
    models = [model, model | {"name": "calibrated", "calibrate": True}]
    runs = measure(datasets=[blobs(classes=2)], models=models, split={"seeds": [0]}).runs
    assert (runs.status.tolist(), "add `calibrate: true`" in runs.message[0]) == (["skipped", "ok"], True)
