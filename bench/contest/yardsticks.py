"""The yardsticks that are cheap on a data set, judged by its size alone."""

from typing import Any

from scipy import sparse

from bench.data.dataset import Dataset
from bench.features.tables import MOST_DENSE_LEVELS

# In values times classes, where two classes count as one. A character of text counts as a value, and so does
# each one-hot cell.
MOST_FOR_LOGISTIC = 30_000_000
MOST_FOR_BOOSTING = 5_000_000
MOST_CLASSES_FOR_BOOSTING = 30  # it grows a tree for each
MAX_CLASSES_FOR_WORD_PAIRS = 10  # with more, pairs take five times as long, and each class has too few of them
VALUES_IN_HOG = 1000
VALUES_IN_EMBEDDING = 400
LEAST_SIDE_FOR_HOG = 16
QUICK_BOOSTING = {"max_iter": 40, "learning_rate": 0.25}


def yardsticks_for(dataset: Dataset, rebalanced: bool, encoder: bool | str = False) -> dict[str, dict[str, Any]]:
    """Entries of `models`, each under a name that tells it from those for other kinds of data.

    Where the families move their threshold for a rare class, the yardsticks are `rebalanced` too. Where they may use
    an `encoder` on whole samples, so does a yardstick.
    """
    X, found = dataset.X, {}
    logistic: dict[str, Any] = {"model": "logistic"}
    boosting: dict[str, Any] | None = {"model": "boosting", "params": QUICK_BOOSTING}
    values, variant = _count_values(dataset), ""
    if dataset.kind == "text":
        logistic["features"], boosting, variant = ["tfidf"], None, "_text"
        if len(dataset.classes) <= MAX_CLASSES_FOR_WORD_PAIRS:
            # Each part has unit length. In one vector, the many rare pairs would drown the words.
            logistic["features"], variant = [{"union": ["tfidf", {"tfidf": {"ngram_range": [2, 2]}}]}], "_word_pairs"
    elif boosting and "text" in dataset.schema.columns.values():
        logistic["features"] = boosting["features"] = ["tfidf"]
        variant = "_mixed"
    elif dataset.kind == "images" and min(X.shape[1:3]) >= LEAST_SIDE_FOR_HOG:
        logistic["features"] = ["hog"]
        values, boosting, variant = VALUES_IN_HOG * len(X), None, "_hog"
    if encoder and dataset.kind != "table":
        logistic = {"model": "logistic", "features": ["embed" if encoder is True else {"embed": {"model": encoder}}]}
        values, boosting, variant = VALUES_IN_EMBEDDING * len(X), None, "_embedded"
    n_classes = len(dataset.classes)
    work = values * (n_classes if n_classes > 2 else 1)
    if work <= MOST_FOR_LOGISTIC:
        found[f"logistic{variant}"] = logistic
    if boosting and work <= MOST_FOR_BOOSTING and n_classes <= MOST_CLASSES_FOR_BOOSTING and not sparse.issparse(X):
        found[f"boosting{variant}"] = boosting
    return {f"{key}_rebalanced": model | {"threshold": "auto"} for key, model in found.items()} if rebalanced else found


def _count_values(dataset: Dataset) -> int:
    X = dataset.X
    if dataset.kind == "text":
        return sum(map(len, X))
    if dataset.kind != "table":
        return int(X.nnz if sparse.issparse(X) else X.size)
    kinds = dataset.schema.columns
    levels = sum(X[name].nunique() for name in kinds if kinds[name] == "category")
    characters = sum(X[name].str.len().sum() for name in kinds if kinds[name] == "text")
    return int(X.size + characters + len(X) * levels * (levels <= MOST_DENSE_LEVELS))
