"""Other libraries' exact searches as 5-NN classifiers, and a race against them."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from loky import cpu_count
from sklearn.model_selection import train_test_split

from benchmarks.rig import medians

Split = tuple[Any, np.ndarray, Any]  # training rows, their labels, test rows
Factory = Callable[[], Any]
K = 5


def vote(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    classes = labels.max() + 1
    slots = np.arange(len(rows))[:, None] * classes + labels[rows]
    return np.bincount(slots.ravel(), minlength=len(rows) * classes).reshape(len(rows), -1).argmax(axis=1)


class FaissKNN:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import faiss

        self.index, self.labels = faiss.IndexFlatL2(X.shape[1]), y
        self.index.add(X)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return vote(self.labels, self.index.search(X, K)[1])


class KDTreeKNN:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from pykdtree.kdtree import KDTree

        self.tree, self.labels = KDTree(X), y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return vote(self.labels, self.tree.query(X, K)[1])


class SparseTopKNN:
    """For rows of length 1. A query that has words in common with fewer than five rows gets fewer votes."""

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.columns, self.labels = X.T.tocsr(), y
        return self

    def predict(self, X: Any) -> np.ndarray:
        from sparse_dot_topn import sp_matmul_topn

        found, classes = sp_matmul_topn(X, self.columns, K, n_threads=cpu_count()), self.labels.max() + 1
        slots = np.repeat(np.arange(X.shape[0]), np.diff(found.indptr)) * classes + self.labels[found.indices]
        return np.bincount(slots, minlength=X.shape[0] * classes).reshape(-1, classes).argmax(axis=1)


def intelex() -> dict[str, Factory]:
    """It exists for x86 only."""
    if not find_spec("sklearnex"):
        return {}
    from sklearnex.neighbors import KNeighborsClassifier

    return {"intelex": KNeighborsClassifier}


def brute_force_peers() -> dict[str, Factory]:
    return {"FAISS": FaissKNN, **intelex()}


def holdout(X: Any, y: np.ndarray) -> Split:
    train, test, labels, _ = train_test_split(X, y, test_size=0.2, random_state=22)
    return train, labels, test


def converted(split: Split) -> Split:
    train, labels, test = split
    return (train.astype(np.float32), labels, test.astype(np.float32)) if train.dtype == np.uint8 else split


def race(ours: Factory, others: dict[str, Factory], split: Split, rounds: int, calls: int = 1) -> tuple[dict, str]:
    """Each one's milliseconds, and the share of our predictions that equal scikit-learn's."""
    predictions, floats = {}, converted(split)

    def job(name: str, factory: Factory, data: Split) -> None:
        predictions[name] = factory().fit(*data[:2]).predict(data[2])

    jobs = {name: partial(job, name, factory, floats) for name, factory in others.items()}
    times = medians({"ours": partial(job, "ours", ours, split)} | jobs, rounds, calls)
    same = (predictions["ours"] == predictions["scikit-learn"]).mean()
    return {name: 1000 * seconds for name, seconds in times.items()}, f"{same:.1%}"
