"""Our `logistic`, as `compare` sets it up for text, against a grid search in scikit-learn.

Both get the same five holdouts of each text of `benchmarks/suite.py`, cut to 3,000 samples if it has many
classes. The search tries words and word pairs with five values of C, by five-fold cross-validation.
"""

import os
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from bench.comparison.references import reference_models_for
from bench.data.loaders import load_dataset
from bench.errors import collect_notes
from bench.utils.rows import sample_rows
from bench.utils.spelling import words_of
from benchmarks.rig import header, measure, row
from benchmarks.suite import SUITE

SEEDS = [0, 1, 2, 3, 4]
MANY_CLASSES, ROWS_WITH_MANY_CLASSES = 10, 3000
GRID = {"terms__ngram_range": [(1, 1), (1, 2)], "model__C": [1, 3, 10, 30, 100]}


def searched(texts: np.ndarray, y: np.ndarray, seed: int) -> float:
    train, test, y_train, y_test = train_test_split(texts, y, test_size=0.2, random_state=seed, stratify=y)
    terms = TfidfVectorizer(tokenizer=words_of, token_pattern=None)  # its own pattern cannot cut Chinese
    pipeline = Pipeline([("terms", terms), ("model", LogisticRegression(max_iter=300))])
    return float(GridSearchCV(pipeline, GRID, n_jobs=-1).fit(train, y_train).score(test, y_test))


def main() -> None:
    if not os.environ.get("BENCH_SUITE"):
        print("Skipped: BENCH_SUITE is not set.")
        return
    header("text", "`logistic`", "the search")
    for file in (file for file in SUITE if file.is_text):
        with collect_notes():
            dataset = load_dataset("table", {"path": file.path, "label": [file.label_name]})
        if len(dataset.classes) > MANY_CLASSES:
            rows = sample_rows(len(dataset), ROWS_WITH_MANY_CLASSES)
            dataset = replace(dataset, X=dataset.X[rows], y=dataset.y[rows])
        models, split = list(reference_models_for(dataset, False).values()), {"seeds": SEEDS, "duplicates": "report"}
        [ours] = measure(datasets=[(dataset.X, dataset.y)], models=models, split=split).summary.accuracy
        row(file.title, f"{ours:.3f}", f"{np.mean([searched(dataset.X, dataset.y, seed) for seed in SEEDS]):.3f}")
