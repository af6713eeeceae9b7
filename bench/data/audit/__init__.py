"""The audit: find what in a data set would inflate a model's scores, before any split is drawn.

`copies` finds the samples that must stay on one side of a split. `entities` and `leaks` find the columns of a table
that a model must not see. All judge by the values, and take a column's name only as a hint.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bench.data.audit.copies import Copies, find_copies, merge_groups
from bench.data.audit.entities import Entity, find_entity
from bench.data.audit.leaks import class_that_fills, follows_sorted_labels, numbers_the_rows, plain_measurements
from bench.data.dataset import Dataset
from bench.utils.rows import count_groups

MAX_CODE_FRACTION = 0.5  # distinct values per row; a column with more identifies rows, and is no category
MAX_FAMILY_FRACTION = 0.2  # of the samples; more would not fit into a test part
# Fewer families are like the values of one category. A table's have already been tested against chance.
MIN_FAMILIES, MIN_FAMILIES_OF_ROWS = 15, 8
MIN_EXPLAINED_BY_COPIES = 0.75  # of the rows that share a measurement, for it to mark no entity
HOW_TO_ALLOW = "`--duplicates report` (in a config, `split: {duplicates: report}`) lets them cross it"


@dataclass
class ColumnAudit:
    """What `compare` should do with a table's columns. A column that is not named here is a feature."""

    entity: Entity | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # each with the reason, to follow "which"
    codes: list[str] = field(default_factory=list)  # they look like ids, but are categories


@dataclass(frozen=True)
class Separation:
    """The groups of samples that a split must keep together, and why."""

    copies: Copies | None  # None if they were not looked for
    groups: np.ndarray | None  # (n_samples,), None if every sample is on its own
    decisions: list[str] = field(default_factory=list)  # a line for each reason, besides the user's own group


def audit_columns(
    table: pd.DataFrame, y: np.ndarray, classes: Sequence[str], ids: Collection[str], dates: Collection[str]
) -> ColumnAudit:
    """Decide which columns to group by or leave out. `ids` look like identifiers, by their names or their values."""
    row_ids = [name for name in ids if table[name].nunique() == len(table)]
    audit = ColumnAudit(find_entity(table.drop(columns=row_ids), y))
    entity = audit.entity
    plain = plain_measurements(table) - set(ids)
    for name in table:
        if name in plain or (entity and name == entity.column):
            continue
        column = table[name]
        if name in ids and (column.nunique() > MAX_CODE_FRACTION * len(table) or _is_alias(column, entity)):
            audit.left_out[name] = "looks like an id"
        elif leak := leak_in(column, y, classes, name in dates):
            audit.left_out[name] = leak
        elif name not in dates and numbers_the_rows(column, y):
            audit.left_out[name] = "only numbers the rows"
        elif name in ids:
            audit.codes.append(name)
    return audit


def separate(dataset: Dataset, duplicates: str, method: str) -> Separation:
    """Join the user's groups, any entities and the copies, as the split's keys `duplicates` and `method` ask.

    A split by time or into a given test part may mean to meet the same entities again, so none are looked for.
    """
    if duplicates == "ignore" or dataset.optimal is not None:  # rows drawn from a network are independent
        return Separation(None, dataset.groups)
    seeks_entities = dataset.groups is None and duplicates != "report" and method not in ("time", "given")
    entity = find_entity(dataset.X, dataset.y) if seeks_entities and dataset.kind == "table" else None
    groups = merge_groups(np.arange(len(dataset)), entity.codes) if entity else dataset.groups
    grouped = replace(dataset, groups=None if entity and entity.is_measurement else groups)
    copies = find_copies(grouped, even_by_chance=duplicates == "group", near_in_tables=method != "time")
    if duplicates == "report":
        return Separation(copies, groups)

    decisions = []
    if entity and entity.is_measurement and _n_tied(copies.family) > MIN_EXPLAINED_BY_COPIES * _n_tied(groups):
        groups = None  # rows share that measurement just because they are copies
    elif entity:
        reason = f"Rows with the same '{entity.column}' {entity.evidence}"
        decisions.append(f"{reason}, so they stay on one side of a split; {HOW_TO_ALLOW}.")
    min_families = MIN_FAMILIES_OF_ROWS if dataset.kind in ("table", "numbers") else MIN_FAMILIES
    families = copies.family if duplicates == "group" else _separable(copies, min_families)
    merged = families if groups is None else merge_groups(families, groups)
    if _n_tied(merged) > _n_tied(groups):
        groups = merged
        count = f"{_n_tied(families):,} of the {len(dataset):,} samples"
        decisions.append(f"Copies and near copies ({count}) stay on their original's side of a split; {HOW_TO_ALLOW}.")
    return Separation(copies, groups, decisions)


def leaking_columns(dataset: Dataset) -> dict[str, str]:
    """Find the features that `compare` would leave out as leaks, each with the reason."""
    if dataset.kind != "table":
        return {}
    plain = plain_measurements(dataset.X)
    reasons = {
        name: leak_in(dataset.X[name], dataset.y, dataset.classes, dataset.schema.is_date(name))
        for name in dataset.X
        if name not in plain
    }
    return {name: reason for name, reason in reasons.items() if reason}


def leak_in(column: pd.Series, y: np.ndarray, classes: Sequence[str], is_date: bool) -> str | None:
    """Say why this column would inflate the scores, in words that follow its name; or None if it would not."""
    if follows_sorted_labels(column, y, is_date):
        return "only follows the order of the rows, in which each class comes in a run"
    if (code := class_that_fills(column, y)) is not None:
        return f"is filled in for the class '{classes[code]}' alone, and so is likely a leak from after the outcome"
    return None


def _is_alias(column: pd.Series, entity: Entity | None) -> bool:
    """Tell whether a column is a second id of the same entities, such as each customer's account."""
    if entity is None:
        return False
    pairs = pd.DataFrame({"entity": entity.codes, "value": column.to_numpy()})[entity.codes >= 0].drop_duplicates()
    return not pairs.value.dropna().duplicated().any()


def _separable(copies: Copies, min_families: int) -> np.ndarray:
    """Number the families of copies, and dissolve those that a split cannot keep whole.

    A huge family is a template or a common case, and so are all if there are very few. The report says if they cross.
    """
    families = rows = np.arange(len(copies.family))
    if not _n_tied(copies.family):
        return families
    for numbers in (copies.original, copies.family):
        sizes = np.bincount(numbers)[numbers]
        is_huge = (sizes > MAX_FAMILY_FRACTION * len(rows)) & (sizes > MIN_FAMILIES)
        tried = _renumbered(np.where(is_huge, len(rows) + families, numbers))
        if len(rows) - _n_tied(tried) >= min(min_families, len(rows) / 2):
            families = tried
    return families


def _renumbered(numbers: np.ndarray) -> np.ndarray:
    """Close the gaps between the numbers, so that they run from 0."""
    return (np.bincount(numbers) > 0).cumsum()[numbers] - 1


def _n_tied(numbers: np.ndarray | None) -> int:
    """Count the rows that have the number of an earlier row."""
    return 0 if numbers is None else len(numbers) - count_groups(numbers)
