"""What `compare` must beat: a careful grid search for each family, in plain scikit-learn.

    python -m benchmarks.rival titanic.csv

prints each family's mean accuracy on five holdouts, as JSON. It uses every core, and fits each step once for a fold.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import naive_bayes, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.suite import SUITE

SEEDS = range(5)
NEIGHBOURS = [1, 3, 5, 9, 15, 25, 45]
TERMS = [("word", (1, 1)), ("word", (1, 2)), ("char_wb", (1, 4))]

Grid = dict[str, list[Any]]


def grid(steps: list[Any], *models: Any, **settings: list[Any]) -> Grid:
    return {"features": steps, "model": list(models)} | {f"model__{name}": values for name, values in settings.items()}


def grids_for_table(table: pd.DataFrame) -> Iterator[tuple[str, Grid]]:
    """Numbers are scaled, ranked or binned, and categories are one-hot or replaced by their class frequencies."""
    numeric = list(table.select_dtypes("number"))
    categorical = [name for name in table if name not in numeric]

    def encode(for_numbers: list[Any], for_categories: list[Any]) -> ColumnTransformer:
        numbers = make_pipeline(SimpleImputer(strategy="median"), *for_numbers)
        parts = [("numbers", numbers, numeric), ("categories", make_pipeline(*for_categories), categorical)]
        return ColumnTransformer(parts, sparse_threshold=0)

    scale = preprocessing.StandardScaler()
    rank = preprocessing.QuantileTransformer(n_quantiles=100, random_state=0)
    one_hot = preprocessing.OneHotEncoder(min_frequency=5, handle_unknown="infrequent_if_exist")
    frequencies = preprocessing.TargetEncoder(random_state=0)
    continuous = [encode(*pair) for pair in product([[scale], [rank, scale]], [[one_hot], [frequencies, scale]])]
    binned = [
        encode([preprocessing.KBinsDiscretizer(n_bins, strategy=strategy)], [one_hot])
        for n_bins, strategy in [(5, "quantile"), (10, "quantile"), (10, "uniform")]
    ]
    yield "nb", grid(continuous, naive_bayes.GaussianNB(), var_smoothing=[1e-9, 0.01, 0.3])
    yield "nb", grid(binned, naive_bayes.MultinomialNB(), naive_bayes.BernoulliNB(), alpha=[0.1, 1])
    votes = ["uniform", "distance"]
    yield "knn", grid(continuous, KNeighborsClassifier(), n_neighbors=NEIGHBOURS, weights=votes, p=[1, 2])


def grids_for_text() -> Iterator[tuple[str, Grid]]:
    """Words, word pairs or character n-grams: present or not for Naive Bayes, and as TF-IDF for KNN."""
    presence = [CountVectorizer(analyzer=unit, ngram_range=sizes, binary=True) for unit, sizes in TERMS]
    tfidf = [TfidfVectorizer(analyzer=unit, ngram_range=sizes, sublinear_tf=True) for unit, sizes in TERMS]
    variants = [naive_bayes.MultinomialNB(), naive_bayes.ComplementNB(), naive_bayes.BernoulliNB()]
    yield "nb", grid(presence, *variants, alpha=[0.01, 0.1, 0.3, 1])
    yield "knn", grid(tfidf, KNeighborsClassifier(weights="distance", metric="cosine"), n_neighbors=NEIGHBOURS)


def holdout_accuracy(X: pd.DataFrame | np.ndarray, y: np.ndarray, grids: list[Grid], seed: int) -> float:
    """Search by five-fold cross-validation within the training rows, and score the winner on the test rows."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed, stratify=y)
    with TemporaryDirectory() as cache:
        pipeline = Pipeline([("features", None), ("model", KNeighborsClassifier())], memory=cache)
        search = GridSearchCV(pipeline, grids, n_jobs=-1).fit(X_train, y_train)
        return float(search.score(X_test, y_test))


def main(file_name: str) -> None:
    [file] = (file for file in SUITE if file.file_name == file_name)
    table, labels = file.read()
    X = table.iloc[:, 0].fillna("").to_numpy(dtype=object) if file.is_text else table
    y = pd.factorize(labels, sort=True)[0]
    grids = list(grids_for_text() if file.is_text else grids_for_table(table))
    scores = {}
    for family in ("nb", "knn"):
        of_family = [each for name, each in grids if name == family]
        scores[family] = np.mean([holdout_accuracy(X, y, of_family, seed) for seed in SEEDS])
    print(json.dumps(scores))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1])
