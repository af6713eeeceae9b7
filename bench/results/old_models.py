"""Turn saved models of formats 1 and 2 into today's objects, which predict the same. `migrations` renames them."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from bench.features.chain import Chain, Transformer
from bench.features.tables import Bins
from bench.models.bins import Marks
from bench.models.blend import Blend
from bench.models.knn import KNN
from bench.models.semi_naive import AODE, MAX_DEVIATIONS
from bench.models.tabular import TableNB
from bench.utils.rows import Matrix, blocks

RADIUS = 2000  # of the ball that a `RoundedKNN`'s rows were scaled into
PAIRS_AT_ONCE = 2**20


def upgrade(chain: Chain, estimator: BaseEstimator, parts: list[object]) -> None:
    """Give a loaded model's objects today's attributes, in place. `parts` are all the objects within the two."""
    for part in parts:
        if isinstance(part, Bins):
            columns = zip(part.marks, vars(part).pop("categorical"), strict=True)
            part.marks = [np.asarray(marks).tolist() if is_category else marks for marks, is_category in columns]
        elif isinstance(part, TableNB) and hasattr(part, "log_tables_"):
            _join_tables(part)
        elif isinstance(part, TableNB) and hasattr(part, "model_"):
            _unwrap(part)
    if isinstance(estimator, Blend):
        _upgrade_blend(chain, estimator)


class Codes(Transformer):
    """Turns a table into one matrix. A category's code is its position in the schema."""

    takes = "table"
    is_view = True
    columns: list[str]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        columns = (X[name] for name in self.columns)
        coded = [col.cat.codes.where(col.notna()) if col.dtype == "category" else col for col in columns]
        return np.column_stack(coded).astype(float)

    def names(self, given: list[str] | None) -> list[str]:
        return self.columns


class RoundedKNN(KNN):
    """KNN whose training rows were saved as whole numbers within `RADIUS`. It rounds the queries in the same way."""

    p = 2
    centre_: np.ndarray
    length_: float

    def _search(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.metric != "cosine":
            return super()._search(_rounded(X - self.centre_, self.length_), k)
        X = _rounded(X, np.finfo(float).tiny)
        distances, rows = [], []
        for block in blocks(X.shape[0], PAIRS_AT_ONCE // self.rows_.shape[0]):
            products = X[block] @ self.rows_.T
            products = (products if isinstance(products, np.ndarray) else products.toarray()).astype(float)
            rows.append(np.argsort(-products, axis=1, kind="stable")[:, :k].copy())
            distances.append(1 - np.take_along_axis(products, rows[-1], axis=1) / RADIUS**2)
        min_distance = 0 if self.depth == self.n_neighbors else -np.inf
        return np.concatenate(distances).clip(min=min_distance), np.concatenate(rows)


def _rounded(X: Matrix, length: float) -> Matrix:
    """Scale and round the rows, so that those of this length reach `RADIUS`. Longer ones are shortened to it."""
    if isinstance(X, np.ndarray):
        return np.rint(X / np.linalg.norm(X, axis=1, keepdims=True).clip(min=length) * RADIUS).astype(np.float32)
    lengths = np.repeat(np.sqrt(X.power(2) @ np.ones(X.shape[1])).clip(min=length), np.diff(X.indptr))
    return sparse.csr_array((np.rint(X.data / lengths * RADIUS).astype(np.float32), X.indices, X.indptr), X.shape)


def _join_tables(model: TableNB) -> None:
    """Join the columns' tables into one. Each had the levels seen in training, with None for a missing value."""
    state = model.__dict__
    numeric = list(state.pop("numeric_", ()))
    cuts = dict(zip(numeric, state.pop("cuts_", ()), strict=False))
    columns = list(zip(state.pop("levels_"), state.pop("log_tables_"), strict=True))
    if (informative := state.pop("informative_", None)) is not None:  # of `MixedNB`, whose numbers had no table
        for column in numeric:
            cuts[column] = np.empty(0)
            columns.insert(column, ([], np.zeros((1, len(state["classes_"])))))
        state["normal_"] = np.array(numeric, dtype=int)[informative]
        state["theta_"], state["var_"] = state["theta_"][:, informative], state["var_"][:, informative]
    state["marks_"], orders, tables = [], [], []
    for column, (levels, table) in enumerate(columns):
        marks = cuts.get(column, [level for level in levels if level is not None])
        positions = {level: position for position, level in enumerate(levels)}
        values = range(len(marks) + 1) if column in cuts else marks
        orders.append(np.array([*(positions.get(value, -1) for value in [*values, None]), -1]))
        state["marks_"].append(marks)
        tables.append(table[orders[-1]])
    state["log_table_"], state["edges_"] = np.concatenate(tables), []
    for child, (parent, pairs) in enumerate(zip(state.pop("parents_", ()), state.pop("pair_tables_", ()), strict=True)):
        if pairs is not None:
            pairs = np.pad(pairs.transpose(1, 2, 0), ((0, 1), (0, 1), (0, 0)))[np.ix_(orders[parent], orders[child])]
            is_known = np.outer(orders[parent] >= 0, orders[child] >= 0)
            state["edges_"].append((int(parent), child, np.where(is_known[..., None], pairs, tables[child])))


def _unwrap(model: TableNB) -> None:
    """Merge into an `AODE` or a `WeightedNB` the model of binned rows that it used to wrap."""
    state = model.__dict__
    inner = state.pop("model_")
    columns = zip(state.pop("categorical_"), state.pop("levels_"), state["marks_"], strict=True)
    state["marks_"] = [levels if is_category else cuts for is_category, levels, cuts in columns]
    _counts_to_tables(inner, state["marks_"])
    state.update(vars(inner) | state)


def _counts_to_tables(model: TableNB, marks: list[Marks]) -> None:
    """Turn the counts of a model of binned rows into log tables. Its last level stood for any unseen value."""
    state = model.__dict__
    sizes = np.array([len(column) + (1 if isinstance(column, list) else 2) for column in marks])

    def level_rows(n_levels: np.ndarray) -> list[np.ndarray]:
        ends = n_levels.cumsum()
        return [np.append(np.arange(end - size, end), -1) for size, end in zip(n_levels, ends, strict=True)]

    def smoothed(counts: np.ndarray, towards: np.ndarray) -> np.ndarray:
        return (counts + model.alpha * towards) / (counts.sum(axis=-1, keepdims=True) + model.alpha)

    prior = state["sizes_"] / state.pop("sizes_").sum()
    by_level = smoothed(state.pop("counts_"), prior)
    posteriors = [by_level[rows] for rows in level_rows(sizes)]
    state["log_table_"] = np.log(np.concatenate(posteriors) / prior)
    paired = state.get("paired_", np.empty(0, dtype=int))
    among_pairs = level_rows(sizes[paired])
    if isinstance(model, AODE):
        order = np.concatenate([np.empty(0, dtype=int), *among_pairs])
        state["log_given_"], state["seen_"] = state["log_given_"][np.ix_(order, order)], state["seen_"][order]
        return
    state |= {"tree": "pairs_" in state, "numbers": "normal" if "means_" in state else "bins", "edges_": []}
    pairs = state.pop("pairs_", None)
    for parent, child in zip(state.pop("parents_", ()), state.pop("children_", ()), strict=True):
        of_parent = posteriors[paired[parent]][:, None]
        independent = of_parent * posteriors[paired[child]] / prior
        counts = pairs[np.ix_(among_pairs[parent], among_pairs[child])]
        table = np.log(smoothed(counts, independent / independent.sum(axis=2, keepdims=True)) / of_parent)
        state["edges_"].append((int(paired[parent]), int(paired[child]), table))
    if "means_" in state:
        centre, spread = state.pop("centre_"), state.pop("spread_")
        state["theta_"], state["var_"] = centre + spread * state.pop("means_"), spread**2 * state.pop("variances_")
        state["limits_"] = (centre - MAX_DEVIATIONS * spread, centre + MAX_DEVIATIONS * spread)


def _upgrade_blend(chain: Chain, blend: Blend) -> None:
    """Give each member a chain of its own. Members with the same steps used to share one."""
    state, member_chains = blend.__dict__, chain.steps[-1].__dict__
    member_chains["parts"] = [member_chains["parts"][part] for part in state.pop("inputs")]
    for member, part in zip(blend.members_, member_chains["parts"], strict=True):
        if isinstance(member, TableNB):
            _counts_to_tables(member, part.steps[-1].marks)
    del state["members"]
    offsets = state.pop("offsets")
    blend.weights_ = state.pop("weights").tolist()
    blend.offsets_ = np.where(np.isin(np.arange(len(offsets)), state.pop("classes_")), offsets, -np.inf)
