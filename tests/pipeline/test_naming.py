"""A user's estimator works with the user's labels."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import ONE_SPLIT, blobs, measure, reopened, trained

X, CODES = blobs(60, classes=2, gap=0.3)
LABELS = pytest.mark.parametrize("labels", [(1, 2), ("no", "yes"), (-1.0, 1.0), (False, True)], ids=str)


def predictions(labels, model):
    results = measure(datasets=[(X, np.array(labels)[CODES])], models=[model], split=ONE_SPLIT)
    assert results.runs.status.tolist() == ["ok"], results.runs.message[0]
    return [results.manifest["datasets"]["data"]["classes"].index(name) for name in results.predictions.predicted]


@LABELS
@pytest.mark.parametrize("favoured", [0, 1])
def test_parameters_speak_of_the_labels(labels, favoured):
    label = labels[favoured]
    for model in (
        {"model": "sklearn.linear_model.LogisticRegression", "params": {"class_weight": {str(label): 1000}}},
        {"model": make_pipeline(StandardScaler(), LogisticRegression(class_weight={label: 1000}))},
        {"model": LogisticRegression(), "tune": {"class_weight": [{label: 1000}]}},
        {"model": "sklearn.dummy.DummyClassifier", "params": {"strategy": "constant", "constant": str(label)}},
    ):
        assert set(predictions(labels, model)) == {favoured}


class Favourite(ClassifierMixin, BaseEstimator):
    def __init__(self, answer=None):
        self.answer = answer

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        assert self.answer in self.classes_
        return self

    def predict(self, X):
        return [self.answer] * len(X)


@LABELS
def test_fit_gets_the_labels(labels):
    assert set(predictions(labels, Favourite(labels[0]))) == {0}


class NeedsNumbers(GaussianNB):
    def fit(self, X, y):
        if set(y) != {0, 1}:
            X[:] = 0
            raise ValueError("the classes must be 0 and 1")
        return super().fit(X, y)


class CountsFromZero:
    def fit(self, X, y):
        self.inner = GaussianNB().fit(X, y == 1)

    def predict(self, X):
        return self.inner.predict_proba(X).argmax(axis=1)


@LABELS
@pytest.mark.parametrize("kind", [NeedsNumbers, CountsFromZero])
def test_an_estimator_that_relies_on_class_numbers_still_gets_them(labels, kind):
    assert predictions(labels, kind()) == predictions(labels, "gaussian_nb")


@LABELS
def test_a_saved_model_and_its_explanations_keep_the_labels(labels, tmp_path):
    data = (X, np.array(labels)[CODES])
    ours, theirs = trained(data, "gaussian_nb"), reopened(trained(data, GaussianNB()), tmp_path)
    np.testing.assert_allclose(theirs.predict_proba(X), ours.predict_proba(X))
    assert (
        theirs.apply(X[:3], explained=True).explanation.tolist()
        == ours.apply(X[:3], explained=True).explanation.tolist()
    )


class Generous(DummyClassifier):
    def predict_proba(self, X):
        return np.ones((len(X), 2))


def test_probabilities_that_do_not_sum_to_one_are_an_error():
    runs = measure(datasets=[(X, CODES)], models=[Generous()], split=ONE_SPLIT).runs
    assert (runs.status[0], "sum to 1" in runs.message[0], runs.log_loss.isna()[0]) == ("error", True, True)
