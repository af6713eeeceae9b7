"""The reference models must be at their best too, or they flatter both families."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from tests.helpers import ONE_SPLIT, blobs, measure


@pytest.mark.filterwarnings("ignore")
def test_logistic_chooses_its_penalty_unless_the_config_does():
    random = np.random.default_rng(0)
    words = np.array(["".join(each) for each in random.choice(list("abcdefgh"), (400, 5))])
    y = np.minimum(*random.integers(12, size=(2, 700)))
    texts = [" ".join([*random.choice(words[120:], 6), *random.choice(words[10 * code :][:10], 2)]) for code in y]
    models = [{"model": "logistic"}, {"model": "logistic", "name": "fixed", "params": {"C": 1}}]
    runs = measure(datasets=[{"data": (texts, y), "features": ["tfidf"]}], models=models, split=ONE_SPLIT).runs
    train, test, y_train, y_test = train_test_split(texts, y, test_size=0.2, random_state=0, stratify=y)
    rival = make_pipeline(TfidfVectorizer(), LogisticRegressionCV(cv=3)).fit(train, y_train).score(test, y_test)
    assert runs.accuracy[0] > rival - 0.02 > runs.accuracy[1]
    assert (json.loads(runs.tuned[0])["C"] > 1, runs.tuned[1]) == (True, "")


def test_logistic_runs_where_an_inner_fold_has_one_class():
    X, y = blobs(12)[0], np.arange(12) < 2
    assert measure(datasets=[(X, y)], models=["logistic"], split={"folds": 2, "seeds": [0]}).runs.status.eq("ok").all()


@pytest.mark.parametrize(("n_rows", "n_categories"), [(400, 60), (1500, 200)])
def test_boosting_uses_small_categories(n_rows, n_categories):
    random = np.random.default_rng(0)
    codes = random.integers(n_categories, size=n_rows)
    frame = pd.DataFrame({"district": [f"D{code}" for code in codes], "x": random.normal(size=n_rows), "y": codes % 2})
    if n_categories < 100:  # the words of a text must not crowd it out
        frame.insert(0, "note", [" ".join(map("".join, random.choice(list("abcd"), (20, 4)))) for _ in codes])
    assert measure(datasets=[frame], models=["boosting"], split=ONE_SPLIT).runs.accuracy[0] > 0.9
