"""The duplicate audit: which samples are exact or near copies of one another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bench.data.dataset import Dataset
from bench.data.duplicates.near_images import near_images
from bench.data.duplicates.near_text import near_texts
from bench.rows import first_rows


@dataclass(frozen=True)
class Copies:
    """For each sample, the first row that is identical to it, and a number shared by all its copies."""

    original: np.ndarray
    family: np.ndarray

    def clusters(self) -> pd.DataFrame:
        """`cluster, row, kind`. Identical rows form an exact cluster; near clusters list each content once."""
        rows = np.arange(len(self.original))
        exact = rows[np.bincount(self.original)[self.original] > 1]
        distinct = rows[self.original == rows]
        near = distinct[np.bincount(self.family[distinct])[self.family[distinct]] > 1]
        keys = np.concatenate([self.original[exact], self.family[near] + len(rows)])
        kinds = ["exact"] * len(exact) + ["near"] * len(near)
        table = pd.DataFrame({"cluster": pd.factorize(keys)[0], "row": np.concatenate([exact, near]), "kind": kinds})
        return table.sort_values(["cluster", "row"], ignore_index=True)


def find_copies(dataset: Dataset) -> Copies:
    contents = pd.factorize(row_hashes(dataset))[0].astype(np.int32)
    distinct = first_rows(contents)
    original, rows = distinct[contents], np.arange(len(dataset))
    if dataset.kind == "images":
        pairs = near_images(dataset.X, distinct)
    elif dataset.kind == "text":
        pairs = distinct[near_texts(dataset.X[distinct])]
    else:
        return Copies(original, contents)
    return Copies(original, linked(len(rows), np.concatenate([pairs, np.column_stack([rows, original])])))


def linked(size: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `size` items, shared by those that a chain of pairs connects."""
    graph = sparse.coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def row_hashes(dataset: Dataset) -> np.ndarray:
    X = dataset.X
    if dataset.kind == "table":
        return pd.util.hash_pandas_object(X, index=False).to_numpy()
    if dataset.kind == "text":
        rows = (text.encode(errors="surrogatepass") for text in X)
    elif sparse.issparse(X):
        spans = map(slice, X.indptr, X.indptr[1:])
        rows = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
    else:
        rows = (row for row in X)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(dataset))
