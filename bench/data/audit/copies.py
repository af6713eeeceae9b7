"""Find the samples that are copies or near copies of one another, and so must stay on one side of a split.

A table's identical rows may be different cases that coincide: two voters may well cast the same 16 votes, while two
customers hardly ever have the same 25 measurements. Chance leaves traces, which `repeats_are_copies` looks for: it
makes more rows that nearly coincide, and it repeats rows an irregular number of times.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from bench.data.audit.near_copies import equal_neighbours, near_images, near_rows, near_texts
from bench.data.dataset import Dataset
from bench.data.tables.columns import MOSTLY_UNIQUE_SHARE
from bench.models.bins import is_number
from bench.utils.rows import parallel, sample_rows
from bench.utils.spelling import SAMPLED_TEXTS, is_text, words_of

MAX_SPARSE_COLUMNS = 200  # wider sparse rows, such as word counts, are only checked for being identical
MIN_MESSAGE_WORDS = 7  # on average
SKETCH_SIZE = 256

# Whether a table's identical rows are copies.
MAX_PROFILED_ROWS = 20_000
MAX_PROBED_ROWS = 40
SIGNIFICANCE = 1e-3
MIN_EXCESS = 1.25  # identical pairs, over those that independent columns would give
NEAR_MISS = 3  # in the units of `_differences`
MAX_COLUMNS = 64  # among more, one column hardly parts two rows, and `near_rows` finds them
MIN_COPIES = 10
MIN_LABEL_AGREEMENT = 0.95
COUNT_NOISE = 1.5  # three standard deviations of the square root of a Poisson count


@dataclass(frozen=True)
class Copies:
    """Which samples are exact or near copies of which."""

    original: np.ndarray  # (n_samples,), the first row that each is an exact copy of
    family: np.ndarray  # (n_samples,), a number that each shares with its exact and near copies

    def clusters(self) -> pd.DataFrame:
        """Tabulate `cluster, row, kind`. Identical rows form an exact cluster; a near one lists each content once."""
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
    original = _first_equal(row_hashes(dataset))
    rows = np.arange(len(dataset))
    distinct = rows[original == rows]
    table = _as_table(dataset)
    if table is not None and not even_by_chance and not repeats_are_copies(table, dataset.y, original):
        original = rows

    pairs = [np.column_stack([rows, original])[original < rows]]
    if dataset.kind == "images":
        pairs.append(near_images(dataset.X, distinct))
    elif dataset.kind == "text":
        pairs.append(distinct[near_texts(dataset.X[distinct])])
    elif table is not None:
        texts = [column.fillna("").to_numpy(dtype=object) for _, column in table.items() if is_text(column)]
        pairs += [distinct[near_texts(column[distinct])] for column in texts if _are_messages(column)]
        if near_in_tables:
            unique = table if len(distinct) == len(rows) else table.iloc[distinct]
            labels = dataset.y[distinct]
            with parallel(unique.size) as map_each:
                proposed = map_each(lambda find: distinct[find(unique, labels)], (copies_but_for_one_column, near_rows))
            pairs += [near for near in proposed if not _are_mostly_within(dataset.groups, near)]
    return Copies(original, component_numbers(len(rows), np.concatenate(pairs)))


def _as_table(dataset: Dataset) -> pd.DataFrame | None:
    X = dataset.X
    if dataset.kind != "numbers":
        return X if dataset.kind == "table" else None
    if sparse.issparse(X):
        return pd.DataFrame(X.toarray()) if X.shape[1] <= MAX_SPARSE_COLUMNS else None
    return pd.DataFrame(X, copy=False)


def _are_mostly_within(groups: np.ndarray | None, pairs: np.ndarray) -> bool:
    """Tell whether the groups explain most pairs. The rest would only tie two groups that happen to be alike."""
    return groups is not None and 2 * int(np.sum(groups[pairs[:, 0]] == groups[pairs[:, 1]])) > len(pairs)


def _are_messages(texts: np.ndarray) -> bool:
    """Tell messages from names, addresses and titles, which are shorter, and which two cases may well share."""
    lengths = [len(words_of(text)) for text in texts[:SAMPLED_TEXTS] if text]
    return sum(lengths) > MIN_MESSAGE_WORDS * len(lengths)


def merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge two numberings of the rows: rows that share a number in either get the same. -1 is shared with none."""
    pairs = np.column_stack([first, len(first) + second])[second >= 0]
    return component_numbers(2 * len(first), pairs)[first]


def component_numbers(size: int, pairs: np.ndarray) -> np.ndarray:
    """Number `size` items by connected component: those that a chain of pairs connects get the same number."""
    graph = sparse.coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def row_hashes(dataset: Dataset) -> np.ndarray:
    """Hash each sample, without its label, to 64 bits."""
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
    """Summarise the samples by their lowest hashes, each with its class, or -1 if equal samples differ in class."""
    hashes = _short_hashes(dataset)
    ordered = np.sort(hashes)
    lowest = ordered[np.append(True, ordered[1:] > ordered[:-1])][:SKETCH_SIZE]
    rows = np.flatnonzero(hashes <= lowest.max())
    sketch: dict[str, int] = {}
    for key, code in sorted(zip(map("{:08x}".format, hashes[rows]), dataset.y[rows].tolist(), strict=True)):
        sketch[key] = code if sketch.get(key, code) == code else -1
    return sketch


def are_in_sketch(dataset: Dataset, sketch: list[str]) -> np.ndarray:
    """Tell whether each sample is in a sketch of other data, for just those whose hashes are low enough to be."""
    hashes, known = _short_hashes(dataset), [int(key, 16) for key in sketch]
    return np.isin(hashes if len(known) < SKETCH_SIZE else hashes[hashes <= max(known)], known)


def _short_hashes(dataset: Dataset) -> np.ndarray:
    return (row_hashes(dataset) >> np.uint64(32)).astype(np.uint32)


def first_identical(table: pd.DataFrame) -> np.ndarray:
    """Find, for each row, the first row that is identical to it."""
    return _first_equal(pd.util.hash_pandas_object(table, index=False).to_numpy())


def _first_equal(hashes: np.ndarray) -> np.ndarray:
    """Find the first row with each row's hash. On many rows, sorting is quicker than `factorize`."""
    first = np.arange(len(hashes))
    earlier, later = equal_neighbours(hashes).T
    starts_a_chain = earlier != np.append(-1, later[:-1])
    first[later] = earlier[starts_a_chain][starts_a_chain.cumsum() - 1]
    return first


def repeats_are_copies(table: pd.DataFrame, y: np.ndarray, original: np.ndarray) -> bool:
    """Tell whether a table's repeats are copies and not chance. `original` (n_rows,) is as from `first_identical`."""
    distinct = np.flatnonzero(counts := np.bincount(original))
    counts = counts[distinct]
    if not _exceed_independence(table, y, counts):
        return False
    return _are_too_regular(counts) or _are_isolated(table.iloc[distinct], np.flatnonzero(counts > 1))


def copies_but_for_one_column(table: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Find pairs (n_pairs, 2) of rows that differ only in a column that hardly repeats, such as the time of entry."""
    no_pairs = np.empty((0, 2), dtype=int)
    if not 1 < table.shape[1] <= MAX_COLUMNS:
        return no_pairs
    sample = table.iloc[sample_rows(len(y), MAX_PROFILED_ROWS)]
    n_values = sample.nunique()
    if n_values.max() < MOSTLY_UNIQUE_SHARE * len(sample):
        return no_pairs
    rest = table.drop(columns=n_values.idxmax())
    original = first_identical(rest)
    later = np.flatnonzero(original != np.arange(len(y)))
    share_labels = len(later) >= MIN_COPIES and np.mean(y[later] == y[original[later]]) >= MIN_LABEL_AGREEMENT
    if not share_labels or not repeats_are_copies(rest, y, original):
        return no_pairs
    return np.column_stack([later, original[later]])


def _exceed_independence(table: pd.DataFrame, y: np.ndarray, counts: np.ndarray) -> bool:
    """Test whether more pairs of rows are identical than if the columns were independent within each class."""
    observed = (counts * (counts - 1) / 2).sum()
    if not observed:
        return False
    rows = sample_rows(len(y), MAX_PROFILED_ROWS)
    labels = y[rows].astype(np.int64)
    class_sizes = np.bincount(labels).clip(min=1)
    p_identical, p_identical_in_class = 1.0, np.ones(len(class_sizes))
    for _, column in table.iloc[rows].items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        p_identical *= ((np.bincount(codes) / len(rows)) ** 2).sum()
        cells, sizes = np.unique(labels * len(rows) + codes, return_counts=True)
        equal_pairs = np.bincount(cells // len(rows), sizes * (sizes - 1.0), len(class_sizes))
        p_identical_in_class *= equal_pairs / (class_sizes * (class_sizes - 1.0)).clip(min=1)
    p_same_class = (class_sizes / len(rows)) ** 2
    expected = len(y) ** 2 / 2 * max(p_identical, p_same_class @ p_identical_in_class)
    return bool(observed > MIN_EXCESS * expected and special.pdtrc(observed - 1, expected) < SIGNIFICANCE)


def _are_too_regular(counts: np.ndarray) -> bool:
    """Test whether too many rows occur exactly k times, for some k, as in a file that was joined to itself.

    If N(k) rows occur k times by chance, then k N(k)² is at most (k + 1) N(k - 1) N(k + 1), however the columns depend
    on each other. That is the Cauchy-Schwarz inequality for a mixture of Poisson counts.
    """
    roots = np.sqrt(np.append(np.bincount(counts), 0))
    lowest, highest = (roots - COUNT_NOISE).clip(min=0) ** 2, (roots + COUNT_NOISE) ** 2
    k = np.arange(2, len(roots) - 1)
    return bool((k * lowest[k] ** 2 > (k + 1) * highest[k - 1] * highest[k + 1]).any())


def _are_isolated(distinct: pd.DataFrame, repeated: np.ndarray) -> bool:
    """Test whether most of the `repeated` rows of `distinct` have no near miss among its other rows."""
    columns = [(pd.factorize(cells, sort=is_number(cells))[0], is_number(cells)) for _, cells in distinct.items()]
    columns.sort(key=lambda column: -column[0].max())  # the most varied rule out the most rows
    probed = repeated[sample_rows(len(repeated), MAX_PROBED_ROWS)]
    n_isolated = 0
    for row in probed:
        near = np.delete(np.arange(len(distinct)), row)
        distances = np.zeros(len(distinct) - 1)
        for ranks, is_ordered in columns:
            distances += _differences(ranks[near], ranks[row], is_ordered)
            near, distances = near[distances < NEAR_MISS], distances[distances < NEAR_MISS]
            if not len(near):
                n_isolated += 1
                break
    return n_isolated > len(probed) / 2


def _differences(ranks: np.ndarray, rank: int, is_ordered: bool) -> np.ndarray:
    """Count 1 for another category or the next number, and 1 more for each doubling of the steps between numbers."""
    return np.log2(1 + np.abs(ranks - rank)) if is_ordered else ranks != rank
