import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import naive_bayes
from sklearn.metrics import mutual_info_score

from bench.models import TAN, CategoricalNB, DiscretizedNB, GaussianNB, MixedNB
from bench.models.bins import mdl_cuts, quantile_cuts
from bench.models.semi_naive import conditional_information
from tests.helpers import ROOT, measure

CLINIC = pd.read_csv(ROOT / "datasets/clinic.csv")
HEIGHTS = pd.read_csv(ROOT / "datasets/heights.csv")


def clinic(alpha, symptom, job):
    model = CategoricalNB(alpha=alpha).fit(CLINIC[["symptom", "job"]], CLINIC.illness)
    return model.predict_proba(pd.DataFrame({"symptom": [symptom], "job": [job]}))[0]  # allergy, cold, concussion


def test_the_sneezing_builder():
    assert clinic(0, "sneeze", "builder").tolist() == [0, 1, 0]
    assert clinic(1, "sneeze", "builder") == pytest.approx([28 / 171, 12 / 19, 35 / 171])


@pytest.mark.parametrize("job", ["pilot", None])
def test_an_unseen_or_missing_category_is_left_out(job):
    assert clinic(0, "sneeze", job) == pytest.approx([1 / 3, 2 / 3, 0])


@pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
@pytest.mark.parametrize(("ddof", "male"), [(1, 1.1523e-5), (0, 1.5443e-7)])
def test_heights(kind, ddof, male):
    model = kind(ddof=ddof).fit(HEIGHTS.iloc[:, :3].to_numpy(), HEIGHTS.sex)
    assert model.predict_proba([[6, 130, 8]])[0, 1] == pytest.approx(male, rel=1e-4)
    assert (model.theta_[1, 0], model.var_[1, 0]) == pytest.approx((5.855, 0.035033 * 3 / (4 - ddof)), rel=1e-4)


def test_mixed_is_the_product_of_gaussian_and_categorical():
    random, y = np.random.default_rng(0), np.arange(90) % 3
    numbers, codes = random.normal(y[:, None], size=(90, 2)), random.integers(0, 2 + y)[:, None]
    table = pd.DataFrame(numbers, columns=["a", "b"]).assign(c=[f"v{code}" for code in codes[:, 0]])
    by_category = naive_bayes.CategoricalNB().fit(codes, y).predict_proba(codes)
    product = naive_bayes.GaussianNB().fit(numbers, y).predict_proba(numbers) * by_category
    model = MixedNB().fit(table, y)
    np.testing.assert_allclose(model.predict_proba(table), product / product.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(model.predict_proba(table.assign(a=np.nan, b=np.nan)), by_category)


def test_mdl_cuts_where_the_class_changes_and_not_in_noise():
    values = np.arange(300.0)
    assert mdl_cuts(values, (values // 100 == 1).astype(int)).tolist() == [99.5, 199.5]
    assert mdl_cuts(values, np.random.default_rng(0).integers(0, 2, 300)).size == 0


def test_quantile_cuts_keep_a_rare_value_apart():
    assert quantile_cuts(np.arange(8.0), 4).tolist() == [1.5, 3.5, 5.5]
    assert quantile_cuts(np.array([0.0] * 99 + [1]), 4).tolist() == [0.5]
    assert quantile_cuts(np.array([1.0] * 99 + [0]), 4).tolist() == [0.5]


def test_bins_catch_what_one_bell_curve_cannot():
    X = np.arange(400.0)[:, None]
    y = X[:, 0] // 100 % 2
    assert DiscretizedNB(n_bins=4).fit(X, y).score(X, y) == 1 > 0.8 > GaussianNB().fit(X, y).score(X, y)


def test_tan_learns_exclusive_or():
    X = np.random.default_rng(0).integers(0, 2, (400, 4))
    y = X[:, 1] ^ X[:, 3]
    assert TAN().fit(X, y).score(X, y) == 1 > 0.65 > CategoricalNB().fit(X, y).score(X, y)


@pytest.mark.parametrize(
    ("name", "plain", "tan"),
    [
        ("car", 0.848, 0.938),
        ("vote", 0.901, 0.938),
        ("kr.vs.kp", 0.880, 0.920),
        ("nursery", 0.903, 0.934),
        ("mushroom", 0.953, 1.0),
    ],
)
@pytest.mark.slow
def test_reference_accuracies(real, name, plain, tan):
    summary = measure(
        datasets=[{"loader": "table", "path": real(f"samples/tables/{name}.arff")}],
        models=[{"model": "categorical_nb", "params": {"missing": "category"}}, "tan"],
        split={"method": "kfold", "seeds": [0]},
    ).summary
    assert summary.accuracy[0] == pytest.approx(plain, abs=0.015)
    assert summary.accuracy[1] >= tan - 0.015


@given(st.lists(st.integers(0, 12), min_size=6, max_size=6))
@example([10, 2, 0, 2, 10, 0])
@example([9, 3, 0, 3, 9, 0])
@example([12, 2, 0, 1, 10, 0])
def test_mdl_accepts_a_cut_by_fayyad_and_iranis_rule(counts):
    left, right = np.reshape(counts, (2, 3))
    assume(left.sum() and right.sum())
    n, parts = sum(counts), (left + right, left, right)
    (whole, first, second), (k, k1, k2) = [entropy(part, base=2) for part in parts], map(np.count_nonzero, parts)
    gain = whole - (left.sum() * first + right.sum() * second) / n
    price = np.log2(n - 1) + np.log2(3**k - 2) - (k * whole - k1 * first - k2 * second)
    values, codes = np.repeat([0.0, 1.0], [left.sum(), right.sum()]), np.repeat([0, 1, 2] * 2, counts)
    assert mdl_cuts(values, codes).tolist() == ([0.5] if gain > price / n else [])


def test_the_strategy_decides_the_cuts():
    X, y = np.arange(100.0)[:, None], np.arange(100) < 30
    cuts = [DiscretizedNB(strategy=way, n_bins=2).fit(X, y).marks_[0].tolist() for way in ("quantile", "mdl")]
    assert cuts == [[49.5], [29.5]]


def test_tans_information_is_conditional_on_the_class():
    counts = np.random.default_rng(0).integers(0, 9, (3, 4, 2))
    expected = np.average([mutual_info_score(None, None, contingency=c) for c in counts], weights=counts.sum((1, 2)))
    assert conditional_information(counts.transpose(1, 2, 0), np.array([0])).item() == pytest.approx(expected)
