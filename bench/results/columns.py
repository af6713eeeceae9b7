"""The columns that each raw table has. A later format may add some, but never drops one."""

from bench.catalogue.metrics import METRICS

SPLIT_KEYS = ["dataset", "model", "seed", "fold"]
CELL_KEYS = [*SPLIT_KEYS, "train_share"]
PHASES = ["features_seconds", "fit_seconds", "predict_seconds"]
COUNTS = ["n_train", "n_test", "n_test_copies", "n_test_exact_copies", "threads"]
COLUMNS = {
    "runs": [
        *SPLIT_KEYS,
        *("train_share", "status", "message", "engine", "n_train", "n_test"),
        *("accuracy", "balanced_accuracy", "macro_f1", "features_seconds", "fit_seconds", "predict_seconds"),
        *("peak_mb", "host", "model_mb", "roc_auc", "log_loss", "majority_accuracy", "bayes_optimal_accuracy"),
        *("n_test_copies", "n_test_exact_copies", "accuracy_without_copies", "tuned", "tune_seconds"),
        *("cpu", "threads", "contended", "reused", "split", "pearson", "single_score"),
    ],
    "predictions": [*SPLIT_KEYS, "sample", "true", "predicted", "p_positive", "group", "p_predicted"],
    "distributions": [*SPLIT_KEYS, "sample", "label", "true_share", "predicted_share"],
    "duplicates": ["dataset", "cluster", "sample", "kind"],
    "mistakes": ["dataset", "sample", "true", "predicted", "wrong", "tested", "text", "image"],
    "candidates": [*SPLIT_KEYS, "candidate", "params", "score", "chosen", "brier", "weight", "recipe", "message"],
    "disputes": ["dataset", "sample", "text", "image"],
    "projection": ["dataset", "seed", "fold", "sample", "x", "y"],
    "reliance": [*SPLIT_KEYS, "feature", "rows", "fall", "error", "label"],
    "diagnosis": [*SPLIT_KEYS, "cause", "columns", "metric", "before", "after", "error", "rows"],
}


def all_columns(table: str) -> list[str]:
    """Each registered metric has a column in `runs`."""
    return list(dict.fromkeys([*COLUMNS[table], *(METRICS if table == "runs" else ())]))
