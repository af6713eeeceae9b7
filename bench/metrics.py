"""Scores from class numbers and probabilities. Written out, as a library call would cost more than a cell."""

import numpy as np

METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "log_loss", "pearson")


def gain_sign(metric: str) -> int:
    """1 if more is better, and -1 if less is."""
    return -1 if metric == "log_loss" else 1


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where the bottom is 0: an undefined share is not a share of 0."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def label_scores(true: np.ndarray, predicted: np.ndarray, n_classes: int) -> dict[str, float]:
    """Averages over classes leave out those for which the score is undefined."""
    support, claimed = np.bincount(true, minlength=n_classes), np.bincount(predicted, minlength=n_classes)
    hits = np.bincount(true[true == predicted], minlength=n_classes)
    return {
        "accuracy": float(hits.sum() / len(true)),
        "balanced_accuracy": float(np.nanmean(ratio(hits, support))),
        "macro_f1": float(np.nanmean(ratio(2 * hits, support + claimed))),
    }


def roc_auc(true: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean one-against-rest area, over the classes in `true`."""
    present = np.unique(true)
    if len(present) < 2:
        return np.nan
    areas = []
    for code in present[1:] if probabilities.shape[1] == 2 else present:
        own, others = probabilities[true == code, code], np.sort(probabilities[true != code, code])
        beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(beaten.mean() / (2 * len(others)))
    return float(np.mean(areas))


def log_loss(true: np.ndarray, probabilities: np.ndarray) -> float:
    """Probabilities are clipped at machine precision, as in scikit-learn."""
    tiny = np.finfo(np.float64).eps
    return float(-np.log(np.clip(probabilities[np.arange(len(true)), true], tiny, 1 - tiny)).mean())


def pearson(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each column's correlation: 0 where the prediction is constant, and NaN where the truth is."""
    a, b = true - true.mean(axis=0), predicted - predicted.mean(axis=0)
    r = ratio((a * b).sum(axis=0), np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))
    return np.where(np.ptp(true, axis=0) == 0, np.nan, np.where(np.ptp(predicted, axis=0) < 1e-12, 0, r))


def mean_pearson(true: np.ndarray, predicted: np.ndarray) -> float:
    r = pearson(true, predicted)
    return float(np.nanmean(r)) if np.isfinite(r).any() else np.nan


def all_scores(
    true: np.ndarray, predicted: np.ndarray, n_classes: int, probabilities: np.ndarray | None, shares: np.ndarray | None
) -> dict[str, float]:
    """Every metric that applies."""
    scores = label_scores(true, predicted, n_classes)
    if probabilities is not None:
        scores |= {"roc_auc": roc_auc(true, probabilities), "log_loss": log_loss(true, probabilities)}
        if shares is not None:
            scores["pearson"] = mean_pearson(shares, probabilities)
    return scores
