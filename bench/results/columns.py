"""The columns that each raw table has in format 1. Later formats may add columns, but never drop one."""

SPLIT_KEYS = ["dataset", "model", "seed", "fold"]
COLUMNS = {
    "runs": [
        *SPLIT_KEYS,
        *("train_share", "status", "message", "engine", "n_train", "n_test"),
        *("accuracy", "balanced_accuracy", "macro_f1", "features_seconds", "fit_seconds", "predict_seconds"),
        *("peak_mb", "host", "model_mb", "roc_auc", "log_loss", "majority_accuracy", "bayes_optimal_accuracy"),
        *("n_test_copies", "n_test_exact_copies", "accuracy_without_copies", "tuned", "tune_seconds"),
        *("cpu", "threads", "contended", "reused", "split", "pearson"),
    ],
    "predictions": [*SPLIT_KEYS, "sample", "true", "predicted", "p_positive"],
    "distributions": [*SPLIT_KEYS, "sample", "label", "true_share", "predicted_share"],
    "duplicates": ["dataset", "cluster", "sample", "kind"],
    "mistakes": ["dataset", "sample", "true", "predicted", "wrong", "tested", "text", "image"],
}
