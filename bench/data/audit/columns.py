"""What to do with each column of a table: group the rows by it, leave it out, or use it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bench.data.audit.entities import Entity, find_entity
from bench.data.audit.leaks import class_that_fills, follows_sorted_labels, numbers_the_rows, plain_measurements

MAX_CODE_SHARE = 0.5  # different values for each row; a column with more identifies rows, and is no category


@dataclass
class ColumnAudit:
    """The audit's decisions. Any column that it does not name is a feature."""

    entity: Entity | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # each with the reason, to follow "which"
    codes: list[str] = field(default_factory=list)  # they look like ids, but are categories


def audit_columns(
    table: pd.DataFrame, y: np.ndarray, classes: Sequence[str], ids: Collection[str], dates: Collection[str]
) -> ColumnAudit:
    """Judge a table's typed columns. `ids` look like identifiers, by their names or their values."""
    row_ids = [name for name in ids if table[name].nunique() == len(table)]
    audit = ColumnAudit(find_entity(table.drop(columns=row_ids), y))
    entity, plain = audit.entity, plain_measurements(table) - set(ids)
    for name in table:
        if name in plain or (entity and name == entity.column):
            continue
        column = table[name]
        if name in ids and (column.nunique() > MAX_CODE_SHARE * len(table) or _is_alias(column, entity)):
            audit.left_out[name] = "looks like an id"
        elif leak := leak_in(column, y, classes, name in dates):
            audit.left_out[name] = leak
        elif name not in dates and numbers_the_rows(column, y):
            audit.left_out[name] = "only numbers the rows"
        elif name in ids:
            audit.codes.append(name)
    return audit


def leak_in(column: pd.Series, y: np.ndarray, classes: Sequence[str], is_date: bool) -> str | None:
    """Say why this column would inflate the scores, in words that follow its name; or None if it would not."""
    if follows_sorted_labels(column, y, is_date):
        return "only follows the order of the rows, in which each class comes in a run"
    if (code := class_that_fills(column, y)) is not None:
        return f"is filled in for the class '{classes[code]}' alone, and so is likely a leak from after the outcome"
    return None


def _is_alias(column: pd.Series, entity: Entity | None) -> bool:
    """Whether it is a second id of the same entities, such as each customer's account."""
    if entity is None:
        return False
    pairs = pd.DataFrame({"entity": entity.codes, "value": column.to_numpy()})[entity.codes >= 0].drop_duplicates()
    return not pairs.value.dropna().duplicated().any()
