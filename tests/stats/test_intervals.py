"""Tests and intervals on a single split's rows, and their agreement with the verdict."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from bench.pipeline import metrics
from bench.registry import METRICS
from bench.stats.intervals import Estimate, SplitPredictions, jackknife, mcnemar
from bench.stats.summary import calibration_curve
from tests.helpers import ONE_SPLIT, blobs, measure


def predictions(metric, true, predicted, units=None):
    spec = METRICS[metric]
    return SplitPredictions(spec, spec.score, true, predicted, true, np.arange(len(true)) if units is None else units)


@given(st.integers(2, 5), st.integers(0, 1000))
def test_the_metrics_for_rare_classes_are_scikit_learns(classes, seed):
    random = np.random.default_rng(seed)
    true, votes = np.arange(30) % classes, random.integers(1, 4, (30, classes))
    probabilities, hot = votes / votes.sum(axis=1, keepdims=True), np.eye(classes)[true]
    assert metrics.mcc(true, votes.argmax(axis=1)) == pytest.approx(
        reference.matthews_corrcoef(true, votes.argmax(axis=1))
    )
    brier = sum(map(reference.brier_score_loss, hot.T, probabilities.T)) / (2 if classes == 2 else 1)
    assert metrics.brier(true, probabilities) == pytest.approx(brier)
    kept = 0 if classes == 2 else slice(None)
    expected = reference.average_precision_score(hot[:, kept], probabilities[:, kept])
    assert metrics.average_precision(true, probabilities, positive=0) == pytest.approx(expected)


def test_equal_models_that_err_by_patient_rarely_get_a_winner():
    random, units = np.random.default_rng(0), np.arange(8).repeat(20)
    true, by_groups, by_rows = units % 2, [], []
    for _ in range(150):
        a, b = (np.where(random.random(160) < random.beta(0.5, 0.5, 8)[units], true, 1 - true) for _ in range(2))
        first, second = predictions("accuracy", true, a, units), predictions("accuracy", true, b, units)
        by_groups.append(first.against(second)[0].p_value)
        by_rows.append(mcnemar(a == true, b == true).p_value)
    assert np.mean(np.less(by_groups, 0.05)) <= 0.06 < 0.3 < np.mean(np.less(by_rows, 0.05))


@pytest.mark.parametrize(("groups", "p_value"), [(4, 2 / 2**4), (7, 2 / 2**7)])
def test_a_win_in_every_group_counts_once_for_each(groups, p_value):
    units = np.arange(groups).repeat(50)
    true = np.arange(len(units)) % 2
    worse = np.where(np.arange(len(units)) % 50 < 10 + units, 1 - true, true)
    estimate, test = predictions("accuracy", true, true, units).against(predictions("accuracy", true, worse, units))
    assert (estimate.p_value, test, estimate.low > 0) == (p_value, "permutation", p_value < 0.05)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).uniform(size=60)
    error = jackknife(lambda rows: values[rows].mean(), np.arange(60), np.zeros(60))
    assert error == pytest.approx((stats.sem(values), 59))


def test_the_interval_for_roc_auc_is_about_delongs():
    random, true = np.random.default_rng(0), np.arange(100) % 2
    a, b = (stats.norm.cdf(random.normal(true)) for _ in range(2))
    wins = (a[true == 1, None] > a[true == 0]).astype(int) - (b[true == 1, None] > b[true == 0])
    error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    first, second = (predictions("roc_auc", true, np.c_[1 - p, p]) for p in (a, b))
    estimate, test = first.against(second)
    assert (estimate.value, test) == (pytest.approx(wins.mean()), "jackknife")
    assert estimate.high - estimate.value == pytest.approx(1.96 * error, rel=0.08)


def test_a_run_keeps_its_groups_and_widens_its_intervals_by_them():
    X, y = blobs(60, classes=2, gap=0.4)
    alone, repeated = ((X.repeat(n, axis=0), y.repeat(n), np.arange(60).repeat(n)) for n in (1, 20))
    alone, repeated = (
        measure(datasets=[d], models=["gaussian_nb", "majority"], split=ONE_SPLIT) for d in (alone, repeated)
    )
    assert repeated.predictions.group.nunique() == 12
    assert repeated.comparisons.p_value[0] == pytest.approx(alone.comparisons.p_value[0])
    assert repeated.summary.accuracy_low[0] == pytest.approx(alone.summary.accuracy_low[0])


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 200), st.integers(1, 50))
def test_an_interval_leaves_out_0_just_when_the_test_rejects_it(wins, losses, rest, picks):
    first, second = (np.repeat(right, [wins, losses, rest]) for right in ([True, False, True], [False, True, True]))
    estimate = mcnemar(first, second).bonferroni(picks, np.inf)
    assert (estimate.p_value < 0.05) == (estimate.low > 0 or estimate.high < 0)
    assert estimate.low <= estimate.value <= estimate.high


def test_a_pick_among_four_gets_the_interval_of_a_quarter_of_the_risk():
    estimate = Estimate.by_t(0.03, 0.01, 9).bonferroni(4, 9)
    assert (estimate.low, estimate.high) == pytest.approx(stats.t.interval(1 - 0.05 / 4, 9, 0.03, 0.01))
    assert estimate.p_value == pytest.approx(8 * stats.t.sf(3, 9))


def test_reliability_by_hand():
    probabilities = np.repeat([0.0, 0.5, 0.62, 1.0, 0.95], [40, 5, 15, 20, 20])
    is_so = np.repeat([False, True, False, True, False], [30, 10, 20, 30, 10])
    np.testing.assert_allclose(calibration_curve(is_so, probabilities), [(0, 0.25), (0.59, 0), (0.975, 0.75)])
