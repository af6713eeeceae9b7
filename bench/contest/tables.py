"""Which column of a table is the label, and which columns are no features."""

import re
from typing import Any

import pandas as pd

from bench.contest.entry import Columns, Entry
from bench.data.schema import Notation
from bench.data.tables.columns import ColumnReader
from bench.data.tables.numbers import MISSING
from bench.data.tables.roles import ID_NAME, MOSTLY_UNIQUE_SHARE, Role, name_key, sort_columns, type_if_alone
from bench.data.tables.sheet import LABEL_NAMES, Sheet
from bench.data.tables.targets import FEW_CLASSES, MOST_CLASSES, count_classes, has_words_first
from bench.errors import UserError, some, suggest

USUAL_NAMES = (*LABEL_NAMES, "labels", "classes", "y")
LIKELY_NAME = re.compile(
    r".*\b(label|class|target|outcome|result|response|category|type|status|sentiment|diagnosis)\b.*"
)
UNNAMED = re.compile(r"column_\d+")
TWO_WORDS = re.compile(r"[^\W\d]\s+[^\W\d]")
SHOWN = 6
LEAST_SUBJECTS = 5  # in a typical class; with fewer, an id is more like the label's other name


def named_columns(
    sheet: Sheet, columns: Columns, label_is_last: bool = False
) -> tuple[list[str], str | None, str | None, list[str]]:
    """Those of the label, the group and the time; and what was decided. `label_is_last` is for a format so made."""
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
    label, reason = _guess_label(sheet, free, label_is_last)
    return [label], group, time, [f"The label is '{label}', {reason}; --label names another."]


def table_entry(sheet: Sheet, columns: Columns, label_is_last: bool = False, may_split: bool = True) -> Entry:
    """The keys that name columns. `may_split` is whether a column could steer the splits."""
    labels, group, time, decisions = named_columns(sheet, columns, label_is_last)
    ignored, entry = [_find(sheet, name, "--ignore") for name in columns.ignore], Entry({}, decisions, time)
    reader = ColumnReader(sheet)
    features, left_out = sort_columns(
        reader, [name for name in sheet.columns if name not in (*ignored, group, time, *labels)]
    )
    texts = []
    if not features:  # such as people's names, or one-word reviews
        ids = [name for name, role in left_out.items() if role == "an id" and not _is_named_id(name)]
        texts = [name for name in ids if type_if_alone(reader, name) == "text"]
        left_out = {name: role for name, role in left_out.items() if name not in texts}
    else:
        texts = [name for name, column in features.items() if _are_short_texts(column, len(features) == 1)]
    if may_split and not time and columns.test is None:
        if not group and (group := _subjects(sheet, left_out, labels)):
            del left_out[group]
            decisions.append(
                f"The rows of each '{group}' stay on one side of a split, so the scores are for new ones; "
                "--ignore it to split by rows."
            )
        if dates := [name for name in features if reader.notations.get(name, Notation()).is_date]:
            decisions.append(f"'{dates[0]}' holds dates: if the model is to predict later rows, name it with --time.")
    reasons = [_left_out(sheet, name, role) for name, role in left_out.items()]
    if reasons and not features and not texts:
        raise UserError(" ".join([f"{sheet.source}: has nothing to learn from.", *reasons]))
    entry.decisions += reasons
    keys: dict[str, Any] = {"label": labels[0] if len(labels) == 1 else labels, "group": group}
    keys |= {"ignore": [*ignored, *left_out], "text": texts}
    entry.keys = {key: value for key, value in keys.items() if value}
    return entry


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


def _repeats(sheet: Sheet, name: str) -> bool:
    return len(set(sheet.text(name))) < MOSTLY_UNIQUE_SHARE * len(sheet)


def _subjects(sheet: Sheet, left_out: dict[str, Role], labels: list[str]) -> str | None:
    """A repeated id, such as a patient's, that can be the group. Of several, the one that says most of the label."""
    label, found = pd.Series(sheet.text(labels[0]) if len(labels) == 1 else "", range(len(sheet))), {}
    for name in (name for name, role in left_out.items() if role == "an id" and _repeats(sheet, name)):
        ids = pd.Series(sheet.text(name)).str.strip()
        has_blanks = ids.str.lower().isin(["", *MISSING]).any()
        if not has_blanks and ids.groupby(label).nunique().median() >= LEAST_SUBJECTS:
            found[name] = (label.groupby(ids).nunique().mean(), ids.nunique())
    return min(found, key=found.__getitem__, default=None)


def _left_out(sheet: Sheet, name: str, role: Role) -> str:
    sentence = f"Left out '{name}', which looks like {role}."
    if role == "an id" and _repeats(sheet, name):
        return f"{sentence} Its values repeat: to keep the rows of each on one side of a split, name it with --group."
    return sentence


def _guess_label(sheet: Sheet, free: list[str], label_is_last: bool) -> tuple[str, str]:
    """The column and the reason, or a refusal that lists the likely ones."""
    if not free:
        raise UserError(f"{sheet.source}: has no column left to predict. Check --ignore and --group.")
    sizes = {name: size for name in free if not _is_named_id(name) and (size := count_classes(sheet, name))}
    usual = [name for name in sizes if name_key(name) in USUAL_NAMES]
    if declared := [name for name in sheet.label if name in free]:
        return declared[0], "going by its name or its role in the file"
    if label_is_last and free[-1] in sizes:
        return free[-1], "the last column, as is usual in this format"
    if len(usual) == 1 and (name_key(usual[0]) != "class" or usual[0] in (free[0], free[-1]) or len(sizes) == 1):
        return usual[0], "going by its name"  # but a `class` amid the columns may be a passenger's or a pupil's
    if len(sizes) == 1:
        return next(iter(sizes)), "the only column that could hold classes"
    if not sizes:
        raise UserError(
            f"{sheet.source}: no column looks like classes, which are a few values that repeat. Name the one to "
            f"predict with --label: {some(free, SHOWN)}."
        )

    edges = (next(name for name in free if not _is_named_id(name)), free[-1])

    def unlikeliness(name: str) -> tuple[bool, bool, int]:
        return not LIKELY_NAME.fullmatch(name_key(name)), name not in edges, sizes[name]

    likely = sorted(sizes, key=unlikeliness)
    has_fewest = sizes.get(free[-1], MOST_CLASSES) < min(sizes[name] for name in sizes if name != free[-1])
    if all(map(UNNAMED.fullmatch, free)) and has_fewest and not has_words_first(sheet, free):
        return free[-1], "the last column and the one with the fewest values"
    listing = some((f"'{name}' ({sizes[name]:,} values)" for name in likely), SHOWN)
    raise UserError(
        f"{sheet.source}: it is not clear which column to predict. Name it with --label. Likely: {listing}."
    )
