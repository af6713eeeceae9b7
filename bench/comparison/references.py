"""Pick the reference models for `compare`, in a form that suits the data, and only where they are cheap."""

from scipy import sparse

from bench.data.dataset import Dataset
from bench.features.tables import MAX_DENSE_LEVELS

# Limits on a reference model's work, in values times classes, where two classes count as one. A character of text
# counts as a value, and so does each one-hot cell.
MAX_FOR_LOGISTIC = 30_000_000
MAX_FOR_BOOSTING = 5_000_000
MAX_CLASSES_FOR_BOOSTING = 30  # it grows a tree for each
MAX_COLUMNS_FOR_BOOSTING = 100  # where there are more columns than rows
MAX_CLASSES_FOR_WORD_PAIRS = 10  # with more, pairs take five times as long, and each class has too few of them
VALUES_IN_HOG = 1000
VALUES_IN_EMBEDDING = 400
MIN_SIDE_FOR_HOG = 16
QUICK_BOOSTING = {"max_iter": 40, "learning_rate": 0.25}


def reference_models_for(dataset: Dataset, rebalanced: bool, encoder: bool | str = False) -> dict[str, dict]:
    """Pick the reference models that are cheap at this data's size, each under a name that tells its form.

    Where the families move their threshold for a rare class, these are `rebalanced` too. Where the families may use
    an `encoder` on whole samples, so does the logistic regression.
    """
    X = dataset.X
    n_classes = len(dataset.classes)
    n_values = count_values(dataset)
    features: list[object] = []
    variant = ""
    if encoder and dataset.kind != "table":
        variant, features = "_embedded", ["embed" if encoder is True else {"embed": {"model": encoder}}]
        n_values = VALUES_IN_EMBEDDING * len(X)
    elif dataset.kind == "text" and n_classes <= MAX_CLASSES_FOR_WORD_PAIRS:
        # Each part has unit length. In one vector, the many rare pairs would drown the words.
        variant, features = "_word_pairs", [{"union": ["tfidf", {"tfidf": {"ngram_range": [2, 2]}}]}]
    elif dataset.kind == "text":
        variant, features = "_text", ["tfidf"]
    elif "text" in dataset.schema.columns.values():
        variant, features = "_mixed", ["tfidf"]
    elif dataset.kind == "images" and min(X.shape[1:3]) >= MIN_SIDE_FOR_HOG:
        variant, features = "_hog", ["hog"]
        n_values = VALUES_IN_HOG * len(X)
    keys: dict[str, object] = {"features": features} if features else {}
    can_boost = variant in ("", "_mixed") and n_classes <= MAX_CLASSES_FOR_BOOSTING and not sparse.issparse(X)
    if rebalanced:
        keys["threshold"] = "auto"
        variant += "_rebalanced"
    work = n_values * (n_classes if n_classes > 2 else 1)
    models = {}
    if work <= MAX_FOR_LOGISTIC:
        models[f"logistic{variant}"] = {"model": "logistic", **keys}
    if can_boost and work <= MAX_FOR_BOOSTING:
        if not features and X.ndim == 2 and X.shape[1] > max(len(X), MAX_COLUMNS_FOR_BOOSTING):
            variant += "_selected"
            keys = keys | {"features": [{"select": {"k": MAX_COLUMNS_FOR_BOOSTING}}]}
        models[f"boosting{variant}"] = {"model": "boosting", "params": QUICK_BOOSTING, **keys}
    return models


def count_values(dataset: Dataset) -> int:
    """Count the values that a model reads: numbers, characters of text, and one-hot cells."""
    X = dataset.X
    if dataset.kind == "text":
        return sum(map(len, X))
    if dataset.kind != "table":
        return int(X.nnz if sparse.issparse(X) else X.size)
    kinds = dataset.schema.columns
    levels = sum(X[name].nunique() for name in kinds if kinds[name] == "category")
    characters = sum(X[name].str.len().sum() for name in kinds if kinds[name] == "text")
    one_hot_cells = len(X) * levels if levels <= MAX_DENSE_LEVELS else 0
    return int(X.size + characters + one_hot_cells)
