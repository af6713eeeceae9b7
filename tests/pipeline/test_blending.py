"""The `blend` model, against scikit-learn's voting and products worked out from its models."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bench
from bench.config.load import load_config
from tests.helpers import LOANS, ONE_SPLIT, blobs, measure, reopened, trained, write

X, Y = blobs(100, gap=0.7)
Y = np.where(np.arange(100) % 10 == 0, 0, Y)
NEW = blobs(20, gap=0.7, seed=1)[0]


def blend(*members, **more):
    return {"model": "blend", "members": list(members), **more}


def test_probabilities_are_averaged_by_the_weights(tmp_path):
    near = {"model": "knn", "weight": 3, "features": ["scale"], "params": {"n_neighbors": 9, "metric": "manhattan"}}
    model = trained((X, Y), blend(near, "gaussian_nb", {"model": LogisticRegression(), "weight": 0.5}))
    scaled = make_pipeline(StandardScaler(), KNeighborsClassifier(9, metric="manhattan"))
    members = [("a", scaled), ("b", GaussianNB()), ("c", LogisticRegression())]
    expected = VotingClassifier(members, voting="soft", weights=[3, 1, 0.5]).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(reopened(model, tmp_path).predict_proba(NEW), expected, atol=1e-9)


def test_naive_bayes_members_multiply_their_likelihoods_and_count_the_prior_once():
    model = trained((X, Y), blend({"model": "gaussian_nb", "weight": 0.4}, {"model": "bernoulli_nb", "weight": 1.5}))
    prior = np.log(np.bincount(Y) / len(Y))
    first, second = (kind().fit(X, Y).predict_joint_log_proba(NEW) - prior for kind in (GaussianNB, BernoulliNB))
    np.testing.assert_allclose(model.predict_proba(NEW), special.softmax(prior + 0.4 * first + 1.5 * second, axis=1))


def test_a_member_that_rules_a_class_out_is_believed():
    table = pd.DataFrame({"a": list("ppqq") * 3, "b": list("uvvv") * 3, "y": [0, 0, 1, 1] * 3})
    model = trained(table, blend({"model": "categorical_nb", "params": {"alpha": 0}}, "mixed_nb"))
    assert model.predict_proba([{"a": "q", "b": "v"}]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("members", "family"), [(["knn", "knn"], "knn"), (["aode", "gaussian_nb"], "nb"), (["knn", "aode"], "other")]
)
def test_it_has_the_family_that_its_members_share(members, family):
    model = blend(*members, features=[{"columns": {"drop": ["purpose"]}}], calibrate=True, threshold="auto")
    results = measure(datasets=[LOANS], models=[model], split=ONE_SPLIT)
    assert (results.runs.status.item(), results.manifest["datasets"]["table"]["families"]) == ("ok", {"blend": family})


@pytest.mark.parametrize("step", [{"columns": {"keep": ["Income"]}}, {"text_column": {"name": "Income"}}], ids=str)
def test_a_column_that_a_member_names_is_checked_before_any_work(step):
    with pytest.raises(bench.UserError, match="names 'Income', which is no feature.* Did you mean 'income'"):
        measure(datasets=[LOANS], models=[blend({"model": "knn", "features": [step]})])


def test_its_own_steps_come_first_and_can_be_tuned():
    model = blend("knn", "gaussian_nb", features=["pca"], tune={"pca.n_components": [1, 9]})
    tried = measure(datasets=[(X, Y)], models=[model], split=ONE_SPLIT).candidates
    assert (tried.chosen.tolist(), "asked for 9 components" in tried.message[1]) == ([True, False], True)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{model: blend}", "line 3: `blend` needs `members`"),
        ("{model: knn, members: [knn]}", "goes with `model: blend`"),
        ("{model: blend, members: [auto_nb]}", "cannot be `auto_nb`"),
        ("{model: blend, members: [{model: knn, calibrate: true}]}", "`calibrate` is for a whole blend"),
        ("{model: blend, members: [blend]}", "cannot be `blend`"),
        ("{model: blend, members: [knn], params: {k: 1}}", "no `params` of its own"),
        ("{model: blend, members: [{model: knn, weight: 0}]}", "`weight` should be greater than 0"),
        ("{model: blend, members: [{model: knn, wieght: 1}]}", "a member of a blend has no key 'wieght'. Did you mean"),
        ("model: blend\n    members:\n      - knn\n      - {model: knn, params: {k: 7}}", "line 6: knn has no option"),
    ],
)
def test_mistakes_are_named_with_their_line(tmp_path, entry, message):
    with pytest.raises(bench.UserError, match=re.escape(message)):
        load_config(write(tmp_path / "c.yaml", f"datasets: [digits]\nmodels:\n  - {entry}\n"))
