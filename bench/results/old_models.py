"""Saved models of formats 1 and 2, turned into today's objects that predict the same. `migrations` renames them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.features.chain import Chain, Transformer
from bench.features.tables import Bins
from bench.models.blend import Blend
from bench.models.knn import KNN
from bench.models.semi_naive import AODE, FARTHEST
from bench.models.tabular import TableNB
from bench.utils.rows import Matrix, blocks

RADIUS = 2000
PAIRS_AT_ONCE = 2**20


class Codes(Transformer):
    """A table as one matrix. A category's code is its place in the schema."""

    takes = "table"
    is_view = True
    columns: list[str]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        columns = (X[name] for name in self.columns)
        coded = [each.cat.codes.where(each.notna()) if each.dtype == "category" else each for each in columns]
        return np.column_stack(coded).astype(float)

    def names(self, given: list[str] | None) -> list[str]:
        return self.columns


class RoundedKNN(KNN):
    """Its training rows were saved rounded to whole numbers, within a radius. So the queries are rounded too."""

    p = 2
    centre_: np.ndarray
    length_: float

    def _search(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.metric != "cosine":
            return super()._search(_rounded(X - self.centre_, self.length_), k)
        X, distances, rows = _rounded(X, np.finfo(float).tiny), [], []
        for block in blocks(X.shape[0], PAIRS_AT_ONCE // self.rows_.shape[0]):
            products = X[block] @ self.rows_.T
            products = (products.toarray() if sparse.issparse(products) else products).astype(float)
            rows.append(np.argsort(-products, axis=1, kind="stable")[:, :k].copy())
            distances.append(1 - np.take_along_axis(products, rows[-1], axis=1) / RADIUS**2)
        least = 0 if self.depth == self.n_neighbors else -np.inf
        return np.concatenate(distances).clip(min=least), np.concatenate(rows)


def _rounded(X: Matrix, length: float) -> Matrix:
    """Rows of this length reach the radius, and longer ones are shortened to it."""
    if sparse.issparse(X):
        lengths = np.repeat(np.sqrt(X.power(2) @ np.ones(X.shape[1])).clip(min=length), np.diff(X.indptr))
        return sparse.csr_array((np.rint(X.data / lengths * RADIUS).astype(np.float32), X.indices, X.indptr), X.shape)
    return np.rint(X / np.linalg.norm(X, axis=1, keepdims=True).clip(min=length) * RADIUS).astype(np.float32)


def upgrade(chain: Chain, estimator: Any, parts: list[Any]) -> None:
    """`parts` are all the objects within the two."""
    for part in parts:
        if isinstance(part, Bins):
            is_category = vars(part).pop("categorical")
            part.marks = [
                np.asarray(own).tolist() if flag else own for own, flag in zip(part.marks, is_category, strict=True)
            ]
        elif isinstance(part, TableNB) and hasattr(part, "log_tables_"):
            _join_tables(part.__dict__)
        elif isinstance(part, TableNB) and hasattr(part, "model_"):
            _unwrap(part)
    if isinstance(estimator, Blend):
        _upgrade_blend(chain, estimator)


def _join_tables(state: dict[str, Any]) -> None:
    """Each column had a table of the levels that it showed, in their order, with None for a missing value."""
    numeric, n_classes = list(state.pop("numeric_", ())), len(state["classes_"])
    cuts = dict(zip(numeric, state.pop("cuts_", ()), strict=False))
    columns = list(zip(state.pop("levels_"), state.pop("log_tables_"), strict=True))
    if (informative := state.pop("informative_", None)) is not None:  # of `MixedNB`, whose numbers had no table
        for column in numeric:
            cuts[column] = np.empty(0)
            columns.insert(column, ([], np.zeros((1, n_classes))))
        state["normal_"] = np.array(numeric, dtype=int)[informative]
        state["theta_"], state["var_"] = state["theta_"][:, informative], state["var_"][:, informative]
    state["marks_"], orders, tables = [], [], []
    for column, (levels, table) in enumerate(columns):
        marks = cuts.get(column, [level for level in levels if level is not None])
        places = {level: place for place, level in enumerate(levels)}
        values = range(len(marks) + 1) if column in cuts else marks
        orders.append(np.array([*(places.get(value, -1) for value in [*values, None]), -1]))
        state["marks_"].append(marks)
        tables.append(table[orders[-1]])
    state["log_table_"], state["edges_"] = np.concatenate(tables), []
    for child, (parent, pairs) in enumerate(zip(state.pop("parents_", ()), state.pop("pair_tables_", ()), strict=True)):
        if pairs is not None:
            pairs = np.pad(pairs.transpose(1, 2, 0), ((0, 1), (0, 1), (0, 0)))[np.ix_(orders[parent], orders[child])]
            is_known = np.outer(orders[parent] >= 0, orders[child] >= 0)
            state["edges_"].append((int(parent), child, np.where(is_known[..., None], pairs, tables[child])))


def _unwrap(model: TableNB) -> None:
    """`AODE` and `WeightedNB` held a model of binned rows."""
    state = model.__dict__
    inner, columns = (
        state.pop("model_"),
        zip(state.pop("categorical_"), state.pop("levels_"), state["marks_"], strict=True),
    )
    state["marks_"] = [levels if is_category else cuts for is_category, levels, cuts in columns]
    _tabulate(inner, state["marks_"])
    state.update(vars(inner) | state)


def _tabulate(model: Any, marks: list[Any]) -> None:
    """A model of binned rows kept counts, and one last level for what no column had seen."""
    state = model.__dict__
    sizes = np.array([len(own) + (1 if isinstance(own, list) else 2) for own in marks])

    def places(own_sizes: np.ndarray) -> list[np.ndarray]:
        return [
            np.append(np.arange(end - size, end), -1) for size, end in zip(own_sizes, own_sizes.cumsum(), strict=True)
        ]

    def smoothed(counts: np.ndarray, towards: np.ndarray) -> np.ndarray:
        return (counts + model.alpha * towards) / (counts.sum(axis=-1, keepdims=True) + model.alpha)

    prior = state["sizes_"] / state.pop("sizes_").sum()
    by_level = smoothed(state.pop("counts_"), prior)
    posteriors = [by_level[own] for own in places(sizes)]
    state["log_table_"] = np.log(np.concatenate(posteriors) / prior)
    paired = state.get("paired_", np.empty(0, dtype=int))
    among_pairs = places(sizes[paired])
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
        state["limits_"] = (centre - FARTHEST * spread, centre + FARTHEST * spread)


def _upgrade_blend(chain: Chain, blend: Blend) -> None:
    """Members with the same steps shared one part of the features."""
    state, views = blend.__dict__, chain.steps[-1].__dict__
    views["parts"] = [views["parts"][part] for part in state.pop("inputs")]
    for member, part in zip(blend.members_, views["parts"], strict=True):
        if isinstance(member, TableNB):
            _tabulate(member, part.steps[-1].marks)
    del state["members"]
    offsets = state.pop("offsets")
    blend.weights_ = state.pop("weights").tolist()
    blend.offsets_ = np.where(np.isin(np.arange(len(offsets)), state.pop("classes_")), offsets, -np.inf)
