"""Which column of a table is the label, and which columns are no features."""

import re
from typing import Any

import pandas as pd

from bench.console import shell_quoted
from bench.contest.entry import Columns, Entry
from bench.data.audit.dataset import audit_columns
from bench.data.audit.entities import Entity
from bench.data.schema import ColumnType, Notation
from bench.data.tables.columns import ColumnReader
from bench.data.tables.loader import DECLARED_TYPES, declared_types, reader_for
from bench.data.tables.roles import ID_NAME, name_key, read_columns, type_if_alone
from bench.data.tables.sheet import Sheet
from bench.data.tables.targets import FEW_CLASSES, UNNAMED, guess_label, labelled_rows, read_labels
from bench.errors import UserError, suggest

TWO_WORDS = re.compile(r"[^\W\d]\s+[^\W\d]")


def named_columns(
    sheet: Sheet, columns: Columns, beside_samples: bool = False
) -> tuple[list[str], str | None, str | None, list[str]]:
    """Those of the label, the group and the time; and what was decided."""
    ignored = [_find(sheet, name, "--ignore") for name in columns.ignore]
    group = columns.group and _find(sheet, columns.group, "--group")
    time = columns.time and _find(sheet, columns.time, "--time")
    labels = [_find(sheet, name, "--label") for name in columns.label]
    if twice := [name for name in [*labels, group] if name in (*ignored, time) and name] + [group] * (group in labels):
        flags = "--label, --group, --time and --ignore"
        raise UserError(f"{sheet.source}: column '{twice[0]}' can be only one of {flags}.")
    if labels:
        return labels, group, time, []
    free = [name for name in sheet.columns if name not in (*ignored, group, time)]
    guess = guess_label(sheet, free, beside_samples)
    if guess.column is None:
        raise guess.refusal(sheet.source, "--label")
    return [guess.column], group, time, [f"The label is '{guess.column}', {guess.reason}; --label names another."]


def table_entry(sheet: Sheet, columns: Columns, may_group: bool = True) -> Entry:
    """Work out the keys that name columns. `may_group` is whether the caller can take a group."""
    labels, group, time, decisions = named_columns(sheet, columns)
    ignored = [_find(sheet, name, "--ignore") for name in columns.ignore]
    kept = [_find(sheet, name, "--keep") for name in columns.keep]
    taken = (*ignored, group, time, *labels)
    for name in (name for name in kept if name in taken):
        raise UserError(f"{sheet.source}: column '{name}' cannot be a feature, as --keep asks, and have another role.")
    types = declared_types(sheet, columns.options)
    reader = reader_for(sheet.take(labelled_rows(reader_for(sheet, columns.options), labels)), columns.options)
    y, classes, _ = read_labels(reader, labels)
    typed, roles = read_columns(reader, [name for name in sheet.columns if name not in taken], types)
    ids = [name for name, role in roles.items() if role == "an id"]
    dates = [name for name in typed if reader.notations.get(name, Notation()).has_dates]
    table = pd.DataFrame({name: own for name, own in typed.items() if name in ids or name not in roles}, copy=False)
    audit = audit_columns(table, y, classes, ids, dates)
    left_out = {name: f"looks like {role}" for name, role in roles.items() if name not in ids} | audit.left_out

    entry, is_random = Entry({}, decisions, time), not time and columns.test is None
    if (entity := audit.entity) and entity.column in kept:
        entry.duplicates = "report"
        decisions.append(f"As '{entity.column}' is kept, the splits are by rows, and any copies may cross them.")
    elif entity and not entity.is_measurement and (group or not is_random or not may_group):
        left_out[entity.column] = "marks entities, such as people, and says nothing of a new one"
    elif entity and not entity.is_measurement and (entity.codes >= 0).all():  # the run's own audit groups the others
        group = entity.column
        decisions.append(_grouped(entity))
    left_out = {name: reason for name, reason in left_out.items() if name not in kept}
    features = {name: column for name, column in typed.items() if name != group and name not in left_out}
    texts = [name for name in _texts_among(features, ids, reader) if name not in types]
    left_out = {name: reason for name, reason in left_out.items() if name not in texts}
    reasons = [_left_out(name, reason, name in typed) for name, reason in left_out.items()]
    if reasons and not features and not texts:
        raise UserError(" ".join([f"{sheet.source}: has nothing to learn from.", *reasons]))

    decisions += [*reasons, *map(_kept_as_category, audit.codes)]
    if is_random and (used_dates := [name for name in dates if name in features]):
        decisions.append(f"'{used_dates[0]}' holds dates: if the model is to predict later rows, name it with --time.")
    codes = [name for name in ids if name in features and (typed[name].dtype == "category" or name in audit.codes)]
    keys: dict[str, Any] = {"label": labels[0] if len(labels) == 1 else labels, "group": group}
    keys["ignore"] = [*ignored, *left_out]
    found: dict[str, ColumnType] = {name: "text" if name in texts else "category" for name in [*codes, *texts]}
    for key, kind in DECLARED_TYPES.items():
        keys[key] = [name for name, own in (found | types).items() if own == kind and name not in keys["ignore"]]
    entry.keys = {key: value for key, value in keys.items() if value}
    return entry


def _texts_among(features: dict[str, pd.Series], ids: list[str], reader: ColumnReader) -> list[str]:
    """The columns to read as text. With no feature that varies, what looked like ids may be names or short reviews."""
    if all(column.nunique(dropna=False) < 2 for column in features.values()):
        return [name for name in ids if not _is_named_id(name) and type_if_alone(reader, name) == "text"]
    is_alone = len(features) == 1
    return [name for name, column in features.items() if name not in ids and _are_short_texts(column, is_alone)]


def _grouped(entity: Entity) -> str:
    return (
        f"Rows with the same '{entity.column}' {entity.evidence}, so they stay on one side of a split, and the scores "
        f"are for new ones; --keep {shell_quoted(entity.column)} makes it a feature and splits by rows."
    )


def _kept_as_category(name: str) -> str:
    return (
        f"'{name}' looks like an id, but rows that share a value are no more alike than others, so it is a category; "
        f"--group {shell_quoted(name)} keeps them on one side of a split instead."
    )


def _find(sheet: Sheet, name: str, flag: str) -> str:
    if (found := sheet.lookup(name)) is not None:
        return found
    names = list(sheet.columns)
    advice = suggest(name, names)
    if all(map(UNNAMED.fullmatch, names)):  # where a near name would be a guess at how the user counts
        advice = f"It has no header, so its columns are {names[0]} to {names[-1]}."
    raise UserError(f"{sheet.source}: has no column '{name}' for {flag}. {advice}")


def _is_named_id(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name_key(name)))


def _are_short_texts(column: pd.Series, is_alone: bool) -> bool:
    """Too short for the loader to take them for text, and too varied to teach anything as categories."""
    if column.dtype != "category" or column.nunique() <= max(FEW_CLASSES, column.count() / 2):
        return False
    return is_alone or bool(column.cat.categories.str.contains(TWO_WORDS).mean() > 0.5)


def _left_out(name: str, reason: str, is_readable: bool) -> str:
    way_back = f"; --keep {shell_quoted(name)} uses it" if is_readable else ""
    return f"Left out '{name}', which {reason}{way_back}."
