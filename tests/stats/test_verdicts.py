import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_curve

from bench.report.sections.verdict import brief, next_steps
from bench.stats.intervals import holm
from bench.stats.summary import precision_recall
from tests.helpers import ROOT, arrays_entry, blobs, cautions_on, measure, verdict_on


def test_holm_by_hand():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, np.nan, 0.03])), [0.06, 0.03, np.nan, 0.06])


@pytest.mark.parametrize("seeds", [[0], list(range(10))])
def test_the_three_verdicts(seeds):
    models = [
        "gaussian_nb",
        "knn",
        {"model": "knn", "name": "same"},
        {"model": "knn", "name": "k7", "params": {"n_neighbors": 1}},
    ]
    pairs = measure(
        datasets=["digits"], models=models, split={"seeds": seeds, "test_size": 0.5}, margin=0.004
    ).comparisons
    verdicts = pairs.set_index(["model_a", "model_b"]).verdict
    assert (verdicts["gaussian_nb", "knn"], verdicts["knn", "same"]) == ("knn", "equivalent")
    assert verdicts["knn", "k7"] == "undecided"
    assert set(pairs.test) == {"t over rows"}
    assert (pairs.p_value >= pairs.p_unadjusted).all()


@pytest.mark.parametrize(("metric", "seeds"), [("log_loss", range(5)), ("macro_f1", [0]), ("roc_auc", range(5))])
def test_other_metrics_name_the_better_model(tmp_path, metric, seeds):
    entry, split = arrays_entry(tmp_path, *blobs(300)), {"seeds": list(seeds)}
    results = measure(datasets=[entry], models=["majority", "gaussian_nb"], metric=metric, split=split)
    assert results.comparisons.verdict[0] == "gaussian_nb"
    assert verdict_on(results).startswith("gaussian_nb beats majority")


def test_naive_bayes_meets_knn_even_when_two_knns_lead():
    models = ["gaussian_nb", "multinomial_nb", "knn", {"model": "knn", "name": "1nn", "params": {"n_neighbors": 1}}]
    verdict = verdict_on(measure(datasets=["digits"], models=models), "digits")
    assert re.match("(knn|1nn) beats multinomial_nb:", verdict)


def test_a_model_no_better_than_the_majority_is_called_out(tmp_path):
    X, y = blobs(300, gap=0)
    results = measure(datasets=[arrays_entry(tmp_path, X, y == 0)], models=["gaussian_nb", "knn"])
    assert any("commonest class" in caution for caution in cautions_on(results))


def test_the_sms_verdict_says_that_knn_misses_most_of_the_spam(real):
    real("sms")
    results = measure(ROOT / "configs/sms.yaml")
    assert verdict_on(results, "sms").startswith("multinomial_nb beats")
    assert "knn misses 76% of the class 'spam'" in " ".join(cautions_on(results, "sms"))


def test_a_caution_says_when_accuracy_and_balanced_accuracy_disagree():
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 1)) + 1.5 * y[:, None]
    models = [{"model": "gaussian_nb", "params": {"priors": [0.5, 0.5]}}, "knn"]
    results = measure(datasets=[{"name": "d", "data": (X, y)}], models=models, metric="accuracy")
    assert "disagree: knn is ahead of gaussian_nb on accuracy" in " ".join(cautions_on(results, "d"))


def test_precision_and_recall_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    actual, scores = random.random(50) < 0.3, random.integers(0, 8, 50) / 8
    np.testing.assert_allclose(
        precision_recall(actual, scores), np.array(precision_recall_curve(actual, scores)[:2])[:, -2::-1]
    )


def test_under_balanced_accuracy_a_model_may_give_up_accuracy():
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 1)) + 1.5 * y[:, None]
    models = [{"model": "gaussian_nb", "params": {"priors": [0.5, 0.5]}}, "majority"]
    results = measure(datasets=[{"name": "d", "data": (X, y)}], models=models, metric="balanced_accuracy")
    assert results.summary.accuracy[0] < results.summary.accuracy[1]
    assert cautions_on(results, "d") == []


def test_one_column_that_gives_the_label_away_is_named():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["lag1", "change", "lag2"])
    dataset = {"name": "d", "data": frame.assign(up=frame.change > 0), "split": {"seeds": [0]}}
    [caution] = cautions_on(measure(datasets=[dataset], models=["mixed_nb"]), "d")
    assert caution.startswith("The column 'change' alone gives the label of 100.0% of the rows")


def test_other_models_leave_the_headline_as_it_is_and_a_pick_widens_it():
    def run(*more):
        return measure(datasets=[blobs(200, gap=0.6)], models=["gaussian_nb", "knn", *more], split={"seeds": range(5)})

    plain, crowded = run(), run("majority", "sklearn.tree.DecisionTreeClassifier")
    pd.testing.assert_frame_equal(plain.verdicts, crowded.verdicts)
    assert len({verdict_on(each).partition(";")[0] for each in (plain, crowded)}) == 1
    [alone], [picked] = plain.verdicts.itertuples(), run({"model": "knn", "name": "twin"}).verdicts.itertuples()
    assert (picked.p_value, picked.low < alone.low, picked.high > alone.high) == (min(1, 2 * alone.p_value), True, True)


def test_the_interval_of_a_difference_stays_within_what_is_possible():
    results = measure(datasets=[blobs(15, gap=0.3)], models=["gaussian_nb", "knn"], split={"seeds": [0]})
    assert results.verdicts[["low", "high"]].values.tolist() == [[-1, 1]]


@pytest.mark.parametrize(
    ("metric", "faster", "gaps"),
    [
        ("accuracy", "gaussian_nb", "up to 0.050 better in accuracy than knn, or up to 0.010 worse"),
        ("accuracy", "knn", "up to 0.010 better in accuracy than gaussian_nb, or up to 0.050 worse"),
        ("log_loss", "gaussian_nb", "up to 0.010 better in log loss than knn, or up to 0.050 worse"),
    ],
)
def test_an_undecided_verdict_gives_the_gap_both_ways_and_the_cheaper_model(metric, faster, gaps):
    results = measure(datasets=[blobs()], models=["gaussian_nb", "knn"], split={"seeds": [0, 1]}, metric=metric)
    results.runs["predict_seconds"] = np.where(results.runs.model == faster, 1, 5)
    results.comparisons[["difference", "low", "high", "p_unadjusted"]] = [0.02, -0.01, 0.05, 0.2]
    advice, command = next_steps(results.datasets["data"], [])
    assert advice.startswith(f"{faster} may be {gaps}. If you can bear that loss, use {faster}, which predicts faster")
    assert faster in command
    assert any(gaps in getattr(block, "text", "") for block in brief(results.datasets["data"]))


@pytest.mark.parametrize("seconds", [(1, 1.1), (1.1, 1), (0.0004, 0.0012), (0.0012, 0.0004)])
def test_times_that_noise_could_swap_do_not_decide_the_advice(seconds):
    results = measure(datasets=[blobs()], models=["gaussian_nb", "knn"], split={"seeds": [0, 1]})
    results.runs["predict_seconds"] = np.where(results.runs.model == "knn", *seconds)
    results.comparisons[["difference", "low", "high", "p_unadjusted"]] = [0.02, -0.01, 0.05, 0.2]
    data = results.datasets["data"]
    assert f"use {data.best_first[0]}, which scores at least as well" in next_steps(data, [])[0]


def test_costs_count_the_features():
    results = measure(datasets=[blobs()], models=["majority", "knn"], split={"seeds": [0, 1]})
    results.runs[["features_seconds", "fit_seconds", "predict_seconds"]] = np.repeat(
        [[0.0, 1, 1], [9, 1, 1]], 2, axis=0
    )
    assert "knn is 10x slower to prepare and fit" in verdict_on(results)
    assert results.comparisons[["fit_ratio", "total_ratio"]].values.tolist() == [[1, 2 / 11]]


def test_a_class_that_some_folds_lack_is_not_passed_over_in_silence():
    X, y = blobs(62, classes=2, gap=4)
    y[:2] = 2
    results = measure(datasets=[(X, y)], models=["knn"], metric="macro_f1", split={"folds": 20, "seeds": [0]})
    assert "some splits have no test row of the class '2'" in " ".join(results.info.datasets["data"].notes)
    assert "knn misses 100% of the class '2'" in " ".join(cautions_on(results))
