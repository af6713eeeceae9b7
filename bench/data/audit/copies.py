"""Which samples are copies or near copies of one another, and so must stay on one side of a split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bench.data.audit.near_images import near_images
from bench.data.audit.near_rows import near_rows
from bench.data.audit.near_text import near_texts
from bench.data.audit.repeats import copies_but_for_one_column, repeats_are_copies
from bench.data.dataset import Dataset
from bench.pandas_versions import is_text
from bench.rows import first_rows
from bench.words import SAMPLED_TEXTS, words_of

MAX_SPARSE_COLUMNS = 200  # wider sparse rows, such as word counts, are only checked for being identical
MIN_MESSAGE_WORDS = 7  # on average
SKETCHED = 256


@dataclass(frozen=True)
class Copies:
    """For each sample, the first row that it is an exact copy of, and a number shared with its near copies too."""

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


def find_copies(dataset: Dataset, *, even_by_chance: bool = False, near_in_tables: bool = True) -> Copies:
    """Find the copies in any kind of data. `even_by_chance` counts a table's identical rows without judging them."""
    contents = pd.factorize(row_hashes(dataset))[0]
    distinct = first_rows(contents)
    original, rows = distinct[contents], np.arange(len(dataset))
    table = _as_table(dataset)
    if table is not None and not even_by_chance and not repeats_are_copies(table, dataset.y, original):
        original = rows

    pairs = [np.column_stack([rows, original])]
    if dataset.kind == "images":
        pairs.append(near_images(dataset.X, distinct))
    elif dataset.kind == "text":
        pairs.append(distinct[near_texts(dataset.X[distinct])])
    elif table is not None:
        texts = [column.fillna("").to_numpy(dtype=object) for _, column in table.items() if is_text(column)]
        pairs += [distinct[near_texts(own[distinct])] for own in texts if _are_messages(own)]
        if near_in_tables:
            own = table if len(distinct) == len(rows) else table.iloc[distinct]
            found = [distinct[find(own, dataset.y[distinct])] for find in (copies_but_for_one_column, near_rows)]
            pairs += [near for near in found if not _are_mostly_within(dataset.groups, near)]
    return Copies(original, linked(len(rows), np.concatenate(pairs)))


def _as_table(dataset: Dataset) -> pd.DataFrame | None:
    X = dataset.X
    if dataset.kind != "numbers":
        return X if dataset.kind == "table" else None
    if sparse.issparse(X):
        return pd.DataFrame(X.toarray()) if X.shape[1] <= MAX_SPARSE_COLUMNS else None
    return pd.DataFrame(X, copy=False)


def _are_mostly_within(groups: np.ndarray | None, pairs: np.ndarray) -> bool:
    """Then the groups explain them, and the other pairs would only tie two groups that happen to be alike."""
    return groups is not None and 2 * int(np.sum(groups[pairs[:, 0]] == groups[pairs[:, 1]])) > len(pairs)


def _are_messages(texts: np.ndarray) -> bool:
    """Names, addresses and titles are shorter, and two cases may well have the same."""
    lengths = [len(words_of(text)) for text in texts[:SAMPLED_TEXTS] if text]
    return sum(lengths) > MIN_MESSAGE_WORDS * len(lengths)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge two numberings of the rows: rows that share a number in either get the same. -1 is shared with none."""
    pairs = np.column_stack([first, len(first) + second])[second >= 0]
    return linked(2 * len(first), pairs)[first]


def linked(size: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `size` items, shared by those that a chain of pairs connects."""
    graph = sparse.coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def row_hashes(dataset: Dataset) -> np.ndarray:
    """A 64-bit hash of each sample, without its label."""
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


def sketch_of(dataset: Dataset) -> dict[str, int]:
    """The lowest checksums, each with its class; -1 if equal samples have different ones."""
    hashes = (row_hashes(dataset) >> np.uint64(32)).astype(np.uint32)
    ordered = np.sort(hashes)
    rows = np.flatnonzero(hashes <= ordered[np.append(True, ordered[1:] > ordered[:-1])][:SKETCHED].max())
    sketch: dict[str, int] = {}
    for key, code in sorted(zip(map("{:08x}".format, hashes[rows]), dataset.y[rows].tolist(), strict=True)):
        sketch[key] = code if sketch.get(key, code) == code else -1
    return sketch
