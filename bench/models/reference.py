"""Models of neither family, all scikit-learn's: two that show how much is left to gain, and the score to beat."""

import warnings
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from bench.models.base import Classifier
from bench.utils.rows import Matrix, small_products

MAX_SPARSE_COLUMNS = 100
MIN_ROWS_WITH_A_WORD = 10  # a rarer one takes a tree more time than it is worth
MIN_LEAF, USUAL_LEAF = 2, 20  # rows


class ReferenceModel(Classifier):
    """The base of the models that wrap one of scikit-learn's, and prepare the columns as it needs them."""

    model_: BaseEstimator

    def _prepared(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def _fit_model(self, model: BaseEstimator, X: Matrix, codes: np.ndarray) -> None:
        if len(self.classes_) < 2:
            raise ValueError("it needs two classes, but the training rows have only one class")
        # A model that has not converged is close enough by then.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), small_products(X.size):
            self.model_ = model.fit(self._prepared(X), codes)
        self.n_iter_ = self.model_.n_iter_

    def _scores(self, X: Matrix) -> np.ndarray:
        with small_products(X.size):
            return self.model_.predict_proba(self._prepared(X))

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        return scores


class Logistic(ReferenceModel):
    """A reference model: logistic regression on standardised numbers. Columns of 0 and 1 are not rescaled."""

    # Words need a far weaker penalty than standardised numbers do. A tie goes to the first.
    default_grid: ClassVar = {"C": (1, 10, 100, 0.1)}
    rows_to_tune = 400

    def __init__(self, *, C: PositiveFloat = 1.0, max_iter: PositiveInt = 200) -> None:
        self.C = C
        self.max_iter = max_iter

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        if not isinstance(X, np.ndarray):  # centring would make it dense, and a rare word has hardly any spread
            self.centre_ = 0.0
            self.spread_ = np.sqrt(X.power(2).mean(axis=0)).clip(min=1)
        else:
            self.centre_ = X.mean(axis=0, dtype=float)
            spread = X.std(axis=0, dtype=float)
            self.spread_ = np.where(_are_flags(X) | (spread == 0), 1, spread)
        model = LogisticRegression(solver="newton-cg", max_iter=self.max_iter)  # on text, ten times as fast as L-BFGS
        penalty = {"alpha": 1 / self.C} if hasattr(model, "alpha") else {"C": self.C}  # scikit-learn 1.10 renamed it
        self._fit_model(model.set_params(**penalty), X, codes)

    def _prepared(self, X: Matrix) -> Matrix:
        if sparse.issparse(X) and np.ndim(self.centre_) == 0:
            return X @ sparse.diags_array(1 / self.spread_)
        return ((X if isinstance(X, np.ndarray) else X.toarray()) - self.centre_) / self.spread_


class Boosting(ReferenceModel):
    """A reference model: histogram gradient boosting. Of sparse features, the 100 commonest and 100 most relevant."""

    def __init__(
        self, *, learning_rate: PositiveFloat = 0.1, max_iter: PositiveInt = 100, random_state: int | None = 0
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.feature_selection import f_classif

        self.columns_ = np.arange(X.shape[1])
        if not isinstance(X, np.ndarray):
            with warnings.catch_warnings(action="ignore"):  # of constant columns, whose NaN is sorted last
                relevance = f_classif(X, codes)[0]
            filled = np.bincount(X.indices, minlength=X.shape[1])
            best = [np.argsort(-merit, kind="stable")[:MAX_SPARSE_COLUMNS] for merit in (filled, relevance)]
            self.columns_ = np.union1d(*best)
        columns = self._prepared(X)
        is_rare = sparse.issparse(X) & (np.count_nonzero(columns, axis=0) < MIN_ROWS_WITH_A_WORD)
        counts = np.where(_are_flags(columns), columns.sum(axis=0, dtype=float), np.where(is_rare, 0, np.inf))
        # A tree cannot split off a one-hot category that has fewer rows than a leaf must.
        rarest = counts[counts > 0].min(initial=np.inf)
        leaf = int(np.clip(len(codes) // 10, 1, np.clip(rarest / 2, MIN_LEAF, USUAL_LEAF)))
        if (counts >= leaf).any():  # the others would only take time
            self.columns_ = self.columns_[counts >= leaf]
        # Stopping early would need two rows of every class. Without the penalty, many classes make it diverge.
        fixed = {"min_samples_leaf": leaf, "early_stopping": False, "l2_regularization": 1.0}
        model = HistGradientBoostingClassifier(**fixed, **self.get_params())
        self._fit_model(model, X, codes)

    def _prepared(self, X: Matrix) -> np.ndarray:
        return X[:, self.columns_] if isinstance(X, np.ndarray) else X[:, self.columns_].toarray()


def _are_flags(X: np.ndarray) -> np.ndarray:
    """Tell for each column whether it holds only 0 and 1."""
    return ((X == 0) | (X == 1)).all(axis=0)


def majority() -> DummyClassifier:
    """Always predict the commonest training class: the score to beat."""
    return DummyClassifier(strategy="prior")
