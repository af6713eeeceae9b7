"""One way to fit and ask any estimator, whatever its engine and whether labels are classes or shares."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.errors import Unsuitable
from bench.features.chain import float_copy, input_tags
from bench.models import KNN, TAN, BoostedNB, MultinomialNB
from bench.models.base import Classifier
from bench.models.threads import blocks
from bench.pipeline.estimators import instantiate, resolve_model
from bench.pipeline.recipe import Engine, Recipe

SWAMPING_SHARE = 0.9


@dataclass(frozen=True)
class Labels:
    """Class numbers, and for labels that are distributions their shares (n_samples, n_classes)."""

    codes: np.ndarray
    shares: np.ndarray | None
    n_classes: int
    positive: int | None

    def __getitem__(self, rows: Any) -> "Labels":
        shares = None if self.shares is None else self.shares[rows]
        return Labels(self.codes[rows], shares, self.n_classes, self.positive)


def new_estimator(recipe: Recipe, labels: Labels) -> tuple[Any, Engine]:
    """The unfitted estimator, and the engine that it belongs to."""
    needs_shares = labels.shares is not None and recipe.model in ("multinomial_nb", "knn")
    chosen = resolve_model(recipe.model, recipe.params, "fast" if needs_shares else recipe.engine)
    params = {"pos_label": labels.positive} | chosen.params if chosen.factory is BoostedNB else chosen.params
    return instantiate(chosen.factory, params), chosen.engine


def as_input(estimator: Any, X: Any) -> Any:
    """Our own models, and `majority`, which never reads the rows, need no copy."""
    return X if isinstance(estimator, Classifier) or type(estimator).__name__ == "DummyClassifier" else float_copy(X)


def check_suitable(recipe: Recipe, estimator: Any, X: Any, labels: Labels) -> None:
    """Raise `Unsuitable` if the model cannot work on these rows, or `ValueError` if no model could."""
    tags, (n_rows, n_columns) = input_tags(estimator), X.shape
    if recipe.model == "majority":
        return
    if not n_columns or _all_rows_equal(X):
        raise ValueError("all features are constant in the training rows, so there is nothing to learn from")
    if recipe.model == "knn" and estimator.n_neighbors > n_rows:
        raise Unsuitable(f"n_neighbors is {estimator.n_neighbors}, but there are {n_rows} training rows")
    if isinstance(estimator, BoostedNB) and labels.n_classes != 2:
        raise Unsuitable(f"boosted_nb needs two classes, but there are {labels.n_classes}")
    if tags and sparse.issparse(X) and not tags.sparse and recipe.model != "gaussian_nb":
        raise Unsuitable(f"{recipe.model} cannot take sparse features such as word counts; add a `pca` step")
    if tags and tags.positive_only and X.dtype != np.uint8 and X.min() < 0:
        raise Unsuitable(f"{recipe.model} needs counts, but the features have negative values")
    if recipe.model == "tan" and n_columns > TAN.MAX_COLUMNS:
        raise Unsuitable(f"tan compares every pair of columns, and {n_columns:,} are too many; add `select`")


def _all_rows_equal(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return all(column.nunique(dropna=False) < 2 for _, column in X.items())
    for rows in [slice(0, 2), *blocks(X.shape[0], 256)]:
        if (X[rows] != X[np.zeros(X[rows].shape[0], dtype=int)]).sum():
            return False
    return True


def warn_if_swamped(X: Any, names: list[str]) -> None:
    """Distances add up the columns' variances, so one large unit can silence all the other columns."""
    X = X[:5000]
    variance = X.power(2).mean(axis=0) - X.mean(axis=0) ** 2 if sparse.issparse(X) else X.var(axis=0)
    if (variance > 0).sum() > 1 and variance.max() > SWAMPING_SHARE * variance.sum():
        warnings.warn(
            f"the scale of column '{names[variance.argmax()]}' swamps the rest in KNN's distances; "
            "add `features: [scale]`",
            stacklevel=2,
        )


def fit(estimator: Any, X: Any, labels: Labels) -> None:
    if labels.shares is not None and isinstance(estimator, MultinomialNB | KNN):
        estimator.fit_distributions(X, labels.shares)
    else:
        estimator.fit(X, labels.codes)


def predict(estimator: Any, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Class numbers, by the work that `estimator.predict` does, and our own models' scores behind them."""
    if not isinstance(estimator, Classifier):
        return np.asarray(estimator.predict(X)), None
    evidence = estimator._evidence(X)
    return estimator.classes_[evidence.argmax(axis=1)], evidence


def checked_codes(predicted: np.ndarray, n_rows: int, n_classes: int) -> np.ndarray:
    if predicted.size != n_rows or not np.isin(predicted, np.arange(n_classes)).all():
        raise ValueError("predict must return one of the training labels for each row")
    return predicted.ravel().astype(np.int32)


def probabilities(estimator: Any, X: Any, evidence: np.ndarray | None, n_classes: int) -> np.ndarray | None:
    """(n_samples, n_classes), with 0 for a class that training did not show; None if the model has none."""
    if evidence is not None:
        known = estimator._probabilities(evidence)
    elif hasattr(estimator, "predict_proba"):
        known = np.asarray(estimator.predict_proba(X))
    else:
        return None
    if not np.isfinite(known).all():
        raise ValueError("the model's probabilities are not numbers, so its labels mean nothing")
    full = np.zeros((len(known), n_classes))
    full[:, np.asarray(getattr(estimator, "classes_", range(n_classes)), dtype=int)] = known
    return full
