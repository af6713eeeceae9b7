"""The derived tables, recomputed from the raw ones by other means."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

from bench.stats.intervals import mcnemar
from tests.helpers import ONE_SPLIT, WITH_COPIES, blobs, measure

X, Y = blobs(200, gap=0.5)


@pytest.fixture(scope="module")
def results():
    """The rows of class 1 come twice."""
    rows = np.r_[:200, np.flatnonzero(Y == 1)]
    results = measure(datasets=[(X[rows], Y[rows])], models=["knn", "gaussian_nb"], split=WITH_COPIES)
    results.runs[["fit_seconds", "predict_seconds"]] = [[1.0, 6.0], [4.0, 2.0]]
    return results


def test_scores_for_each_class(results):
    for model, rows in results.predictions.groupby("model"):
        ours = results.per_class[results.per_class.model == model][["precision", "recall", "f1", "support"]]
        np.testing.assert_allclose(
            ours.T.astype(float), precision_recall_fscore_support(rows.true, rows.predicted, average=None)
        )


def test_one_split_has_a_beta_interval_for_accuracy_and_none_for_other_scores(results):
    row = results.summary.iloc[0]
    right = round(row.accuracy * row.n_test)
    expected = stats.beta.interval(0.95, 1 + right, 1 + row.n_test - right)
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(expected)
    assert np.isnan(row.macro_f1_low)


def test_a_pairs_difference_and_cost(results):
    pair, accuracy = results.comparisons.iloc[0], results.summary.accuracy
    assert pair.difference == pytest.approx(accuracy[0] - accuracy[1]) != 0
    assert (pair.fit_ratio, pair.predict_ratio) == (0.25, 3)


def test_the_majority_and_the_accuracy_without_copies(results):
    rows, run = results.predictions.query("model == 'knn'"), results.runs.iloc[0]
    originals = np.r_[:200, np.flatnonzero(Y == 1)][rows["sample"].astype(int)]
    alone = (rows.true != "1") | pd.Series(originals, rows.index).duplicated(keep=False)
    assert run.majority_accuracy == (rows.true == "1").mean()
    assert run.n_test_copies == (~alone).sum()
    assert run.accuracy_without_copies == pytest.approx((rows.true == rows.predicted)[alone].mean())


def test_each_labels_correlation_is_summarised_even_if_another_is_undefined():
    frame = pd.DataFrame(np.c_[X, np.eye(3)[Y], np.zeros(200)], columns=[*"abcd", "x", "y", "z", "never"])
    row = measure(datasets=[{"data": frame, "label": list(frame)[4:]}], models=["knn"], split=ONE_SPLIT).summary.iloc[0]
    assert row.pearson == pytest.approx(np.mean([row.pearson_x, row.pearson_y, row.pearson_z]))


def test_bonett_and_prices_interval_by_hand():
    """With 19 wins and 4 losses in 48 rows, the adjusted shares are 0.4 and 0.1."""
    estimate = mcnemar(np.repeat([True, False, True], [19, 4, 25]), np.repeat([False, True, True], [19, 4, 25]))
    reach = 1.959964 * np.sqrt((0.5 - 0.09) / 50)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((15 / 48, 0.3 - reach, 0.3 + reach))


def test_models_that_agree_get_an_interval_as_wide_as_the_rarest_class_requires():
    y = np.arange(200) % 10 == 0
    models = ["knn", {"model": "knn", "name": "same"}]
    pair = measure(datasets=[(X, y)], models=models, split=ONE_SPLIT, metric="balanced_accuracy").comparisons.iloc[0]
    reach = stats.t.ppf(0.975, 39) * np.sqrt(2) / (2 * 4 + 2)  # two classes, and four test rows of the rarer
    assert (pair.low, pair.high, pair.verdict) == (pytest.approx(-reach), pytest.approx(reach), "undecided")


def test_a_single_splits_test_uses_its_own_data_sets_rows():
    datasets = [{"name": f"{gap}", "data": blobs(200, gap=gap)} for gap in (0.3, 3)]
    results = measure(datasets=datasets, models=["knn", "majority"], split=ONE_SPLIT)
    accuracy = results.summary.accuracy.to_numpy()
    assert results.comparisons.difference.tolist() == pytest.approx(accuracy[::2] - accuracy[1::2])
