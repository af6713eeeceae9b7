"""The yardsticks that are cheap on a data set, judged by its size alone."""

from typing import Any

from scipy import sparse

from bench.data.dataset import Dataset

# In values times classes, where two classes count as one. A character of text counts as a value.
MOST_FOR_LOGISTIC = 30_000_000
MOST_FOR_BOOSTING = 5_000_000
MOST_CLASSES_FOR_BOOSTING = 30  # it grows a tree for each
VALUES_IN_HOG = 1000
LEAST_SIDE_FOR_HOG = 16
QUICK_BOOSTING = {"max_iter": 40, "learning_rate": 0.25}


def yardsticks_for(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Entries of `models`, each under a name that tells it from those for other kinds of data."""
    X, found = dataset.X, {}
    logistic: dict[str, Any] = {"model": "logistic"}
    boosting: dict[str, Any] | None = {"model": "boosting", "params": QUICK_BOOSTING}
    texts = [X] if dataset.kind == "text" else []
    if dataset.kind == "table":
        texts = [X[name].dropna() for name, kind in dataset.schema.columns.items() if kind == "text"]
    values, variant = (
        (X.nnz if sparse.issparse(X) else X.size) + sum(len(each) for column in texts for each in column),
        "",
    )
    if dataset.kind == "text":
        logistic |= {"features": [{"tfidf": {"ngram_range": [1, 2]}}], "params": {"C": 10}}
        boosting, variant = None, "_text"
    elif texts and boosting:
        logistic["features"] = boosting["features"] = ["tfidf"]
        variant = "_mixed"
    elif dataset.kind == "images" and min(X.shape[1:3]) >= LEAST_SIDE_FOR_HOG:
        logistic["features"] = ["hog"]
        values, boosting, variant = VALUES_IN_HOG * len(X), None, "_hog"
    n_classes = len(dataset.classes)
    work = values * (n_classes if n_classes > 2 else 1)
    if work <= MOST_FOR_LOGISTIC:
        found[f"logistic{variant}"] = logistic
    if boosting and work <= MOST_FOR_BOOSTING and n_classes <= MOST_CLASSES_FOR_BOOSTING and not sparse.issparse(X):
        found[f"boosting{variant}"] = boosting
    return found
