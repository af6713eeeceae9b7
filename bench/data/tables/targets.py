"""A table's label: which column it is, which rows have one, and what the classes are."""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.dataset import encode_labels, unify_spellings
from bench.data.tables.columns import ID_NAME, ColumnReader, name_key
from bench.data.tables.notations import ERROR_CELL, is_missing_number, looks_like_number, parse_number
from bench.data.tables.sheet import LABEL_NAMES, Cells, Sheet
from bench.errors import UserError, some
from bench.utils.spelling import fold, label_key, number_in, value_key

FEW_CLASSES = 20
MAX_CLASSES = 1000
MAX_GRADES = 10  # such as half stars; more different fractions are measurements
LIST_MARK = re.compile(r"\s*[;,|]\s*")
MIN_ROWS_FOR_A_CASE = 5
MIN_SHARE_FOR_A_CASE = 0.25  # of the commoner spelling's rows
YES_AND_NO = [("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"), ("1", "0")]
YES_AND_NO += [("ja", "nein"), ("oui", "non"), ("sí", "no"), ("是", "否")]
SHORT_WORDS = ("y", "n", "t", "f", "m", "no", "ok")
SAMPLE_LABEL_NAMES = ("category", "sentiment")  # in a table they may be features, but not beside texts or images
LIKELY_NAME = re.compile(
    r".*\b(label|class|target|outcome|result|response|category|type|status|sentiment|diagnosis)\b.*"
)
UNNAMED = re.compile(r"column_\d+")
SHOWN = 6


def labelled_rows(reader: ColumnReader, labels: list[str]) -> np.ndarray:
    """The rows that have a label; the others are counted in a warning."""
    sheet = reader.sheet
    if len(labels) == 1:
        cells = sheet.cells(labels[0])
        known = ~_gaps_among(cells, reader.missing)[cells.codes]
    else:
        known = np.nansum(_scores(reader, labels), axis=1) > 0
    starts = [0, *sheet.later, len(sheet)]
    for source, start, stop in zip([sheet.source, *sheet.later.values()], starts, starts[1:], strict=False):
        if not known[start:stop].any():
            raise UserError(f"{source}: no row has a label in {some(labels)}. To label it, use `train` and `predict`.")
    if not known.all():
        places = some((sheet.where(row) for row in np.flatnonzero(~known)[:3].tolist()), 3)
        warnings.warn(f"left out {(~known).sum():,} row(s) with no label, such as {places}.", stacklevel=2)
    return np.flatnonzero(known)


def _gaps_among(cells: Cells, missing: tuple[str, ...] | None = None) -> np.ndarray:
    """Mark the values that are no label. `NA` and `None` are labels, unless all the others are numbers."""
    gaps = np.array(list(map(_is_no_label, cells.values)), dtype=bool)
    words = ~gaps & np.array([not looks_like_number(value) for value in cells.values], dtype=bool)
    is_gap = is_missing_number if missing is None else lambda value: value.strip() in missing
    numbers = {parse_number(value, ".") for value in cells.values[~gaps & ~words]}
    are_numbered = len(numbers) > 1 and cells.name not in cells.sheet.declared
    return gaps | words if are_numbered and all(map(is_gap, cells.values[words])) else gaps


def _is_no_label(cell: str) -> bool:
    cell = cell.strip().lower()
    return cell in ("", "?") or (cell[:1] == "#" and cell[-1] != "#" and bool(ERROR_CELL.fullmatch(cell)))


def read_labels(reader: ColumnReader, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...], np.ndarray | None]:
    """Class numbers, class names and, for several columns, each row's shares."""
    sheet = reader.sheet
    if len(labels) == 1:
        cells = sheet.cells(labels[0])
        codes, classes = encode_labels(_class_names(cells, reader.exact_case))
        y = codes[cells.codes]
        _check_classes(cells, classes, np.bincount(y))
        return y, classes, None
    classes = encode_labels(labels)[1]
    scores = _scores(reader, list(classes))
    if (bad := ~(scores >= 0).all(axis=1)).any():
        raise UserError(f"{sheet.where(int(bad.argmax()))}: a label share is negative or missing. Write 0 or more.")
    return scores.argmax(axis=1).astype(np.int32), classes, scores / scores.sum(axis=1, keepdims=True)


def _scores(reader: ColumnReader, labels: list[str]) -> np.ndarray:
    return np.column_stack([reader.read(name, "number") for name in labels])


def _class_names(cells: Cells, exact_case: bool | None) -> np.ndarray:
    """For each of the column's values."""
    values, where = _without_full_stops(cells), f"{cells.sheet.source}, column '{cells.name}'"
    if exact_case or cells.name in cells.sheet.declared:
        return unify_spellings(values, cells.counts, where, str.strip)
    if all(map(looks_like_number, values)):
        names = unify_spellings(values, cells.counts, where, label_key)
        plain = list(map(_plainest, names))
        return names if any("." in name for name in plain) else np.array(plain, dtype=object)
    if exact_case is None and (pair := _apart_by_case(values, cells.counts)):
        cells.warn(f"has many rows of both {pair}, so case tells its classes apart; `exact_case: false` merges them")
        return unify_spellings(values, cells.counts, where, str.strip)
    answers = _yes_and_no({value_key(value) for value in values})
    return unify_spellings(values, cells.counts, where, lambda value: answers.get(value_key(value), value_key(value)))


def _yes_and_no(labels: set[str]) -> dict[str, bool]:
    """The labels that spell yes or no, if at most one says anything else.

    A spelling counts if its opposite is there too, or if it is the first letter of one that counts.
    """
    pairs = [pair for pair in YES_AND_NO if labels.issuperset(pair)]
    pairs += [(yes[0], no[0]) for yes, no in pairs]
    answers = {word: word == pair[0] for pair in pairs for word in pair}
    others = labels - set(answers)
    return answers if len(others) < 2 and not any(len(other) < 2 for other in others) else {}


def _plainest(name: str) -> str:
    """`1.0` and `1.0e+00` are `1`."""
    number = number_in(name)
    return str(int(number)) if number is not None and number == int(number) and re.search("[.,eE]", name) else name


def _without_full_stops(cells: Cells) -> np.ndarray:
    """Where one of two files ends every row in a full stop, as C4.5's format allows."""
    if not cells.sheet.later:
        return cells.values
    parts = [np.unique(codes) for codes in np.split(cells.codes, [min(cells.sheet.later)])]
    first, second = ([value.strip().endswith(".") for value in cells.values[part]] for part in parts)
    if not (all(first) and not any(second)) and not (all(second) and not any(first)):
        return cells.values
    cells.warn("ends in a full stop in one of the two files, which is dropped")
    return np.array([value.strip().removesuffix(".") for value in cells.values], dtype=object)


def _apart_by_case(values: np.ndarray, counts: np.ndarray) -> str | None:
    """Two spellings, such as `hid` and `hId` or `a` and `A`, that are too common and too odd to be slips."""
    families: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for value, count in zip(values, counts, strict=True):
        families[fold(value)][" ".join(value.split())] += count
    for word, family in families.items():
        least = max(MIN_ROWS_FOR_A_CASE, MIN_SHARE_FOR_A_CASE * max(family.values()))
        common = [spelling for spelling, count in family.items() if count >= least]
        usual = {word, word.upper(), word.title(), word.capitalize()} if len(word) > 2 or word in SHORT_WORDS else set()
        if len(common) > 1 and len(set(map(str.lower, common))) == 1 and not usual.issuperset(common):
            return f"{common[0]!r} and {common[1]!r}"
    return None


def _check_classes(cells: Cells, classes: tuple[str, ...], sizes: np.ndarray) -> None:
    if len(classes) > max(FEW_CLASSES, sizes.sum() / 2):
        likely = [f"'{name}'" for name in cells.sheet.columns if count_classes(cells.sheet, name)]
        raise UserError(
            f"{cells.sheet.source}: column '{cells.name}' has {len(classes):,} different values in {sizes.sum():,} "
            "rows, so it does not look like classes. Set `label` to the column to predict"
            + (f", such as {some(likely)}." if likely else ".")
        )
    if all(map(looks_like_number, classes)):
        has_fractions = len(classes) > MAX_GRADES and any(re.search("[.,]", name) for name in classes)
        if has_fractions or (len(classes) > FEW_CLASSES and sizes.min() < MIN_ROWS_FOR_A_CASE < sizes.max() / 2):
            cells.warn(
                f"is the label, but its {len(classes):,} different numbers look like a continuous measurement. "
                "Each counts as a class of its own: cut them into bands, or set `label`"
            )
    elif example := _a_list_among(classes):
        cells.warn(
            f"has cells such as {example!r}, which look like lists of labels. "
            "That is not supported: each different cell is one class"
        )


def _a_list_among(classes: tuple[str, ...]) -> str | None:
    """A class that is in brackets, or is made of parts that also come alone or in another order."""
    parts = {name: frozenset(LIST_MARK.split(name.strip("[]{}()"))) - {""} for name in classes}
    alone = {part for own in parts.values() if len(own) == 1 for part in own}
    firsts: dict[frozenset[str], str] = {}
    for name, own in parts.items():
        is_range = all(looks_like_number(part) for part in own) and not own <= alone
        if (
            len(own) > 1
            and not is_range
            and (name[0] == "[" or len(own & alone) > 1 or firsts.setdefault(own, name) != name)
        ):
            return name
    return None


def count_classes(sheet: Sheet, name: str) -> int:
    """0 if the column cannot hold classes. Many numbers, or any fractions, are measurements."""
    if len(pd.unique(sheet.columns[name][: 2 * MAX_CLASSES])) > MAX_CLASSES:
        return 0
    cells = sheet.cells(name)
    if len(cells.values) > min(MAX_CLASSES, len(sheet) / 2):
        return 0
    values = {value_key(_plainest(cell)) for cell in cells.values[~_gaps_among(cells)]}
    if all(map(looks_like_number, values)) and (len(values) > FEW_CLASSES or any("." in value for value in values)):
        return 0
    return len(values) if len(values) > 1 else 0


@dataclass(frozen=True)
class Guess:
    """`column` is None if the label is not clear."""

    column: str | None
    reason: str
    likely: dict[str, int]  # the columns that could hold classes, the likeliest first, with their numbers of values

    def refusal(self, source: str, key: str) -> UserError:
        listing = some((f"'{name}' ({size:,} values)" for name, size in self.likely.items()), SHOWN)
        likely = f"Likely: {listing}." if listing else "No column has a few values that repeat, as classes do."
        return UserError(f"{source}: it is not clear which column to predict. Name it with {key}. {likely}")


def guess_label(sheet: Sheet, free: list[str], beside_samples: bool = False) -> Guess:
    """Choose among the `free` columns. `beside_samples` is whether the table lists texts or images."""
    if not free:
        raise UserError(f"{sheet.source}: has no column left to predict. Check `ignore` and `group`.")
    if declared := [name for name in sheet.label if name in free]:
        return Guess(declared[0], "going by its name or its role in the file", {})
    columns = [name for name in free if not ID_NAME.fullmatch(name_key(name))] or free
    first, last = columns[0], columns[-1]
    sizes = {name: size for name in columns if (size := count_classes(sheet, name))}
    order = sorted(
        sizes, key=lambda name: (not LIKELY_NAME.match(name_key(name)), name not in (first, last), sizes[name])
    )
    likely = {name: sizes[name] for name in order}

    def is_named_so(name: str) -> bool:
        # Amid the columns, `class` may be a passenger's. Beside `x`, `y` may be a coordinate.
        is_doubtful = name_key(name) == "class" or (name_key(name) == "y" and sheet.lookup("x"))
        if is_doubtful and not beside_samples and name != last:
            leads = name == first and not sizes.get(last) == 2 < sizes.get(name, 0)
            return name in sizes and (leads or len(sizes) == 1)
        return name_key(name) in LABEL_NAMES and (beside_samples or name in sizes or _may_be_label(sheet, name))

    named = list(filter(is_named_so, columns))
    if beside_samples:
        named = named[:1] or [name for name in columns if name_key(name) in SAMPLE_LABEL_NAMES][:1]
    if len(named) == 1:
        return Guess(named[0], "going by its name", likely)
    if len(free) == 1 or (len(sizes) == 1 and (beside_samples or last in sizes or not _has_rival(sheet, columns))):
        return Guess(next(iter(sizes), last), "the only column that could hold classes", likely)
    has_fewest = all(sizes.get(last, MAX_CLASSES) < size for name, size in sizes.items() if name != last)
    if all(map(UNNAMED.fullmatch, free)) and last in sizes and has_fewest and not has_words_first(sheet, free):
        return Guess(last, "the last column and the one with the fewest values", likely)
    return Guess(None, "", likely)


def label_beside_samples(sheet: Sheet, free: list[str]) -> str:
    guess = guess_label(sheet, free, beside_samples=True)
    if guess.column is None:
        raise guess.refusal(sheet.source, "`label`")
    return guess.column


def _may_be_label(sheet: Sheet, name: str) -> bool:
    """A looser test than `count_classes`, which many numbered classes, a few grades or a tiny table also pass."""
    values = [value.strip() for value in sheet.cells(name).values if value.strip()]
    if not 1 < len(values) <= max(FEW_CLASSES, len(sheet) / 2):
        return False
    are_numbered = len(values) <= len(sheet) / 5 and all(re.fullmatch(r"\d{1,3}", value) for value in values)
    return are_numbered or len(values) <= MAX_GRADES or not all(map(looks_like_number, values))


def _has_rival(sheet: Sheet, names: list[str]) -> bool:
    """Whether the last column may be the label too. After a first one of words, it must count from 0 or 1."""
    counts_from_start = bool({"0", "1"}.intersection(sheet.cells(names[-1]).values))
    return _may_be_label(sheet, names[-1]) and (counts_from_start or not has_words_first(sheet, names))


def has_words_first(sheet: Sheet, names: list[str]) -> bool:
    """Whether the first of these columns could hold classes, and is the only one that is not numbers."""

    def are_numbers(name: str) -> bool:
        sample = [cell for cell in sheet.take(np.arange(min(len(sheet), 100))).text(name) if cell.strip("? ")]
        return sum(map(looks_like_number, sample)) >= len(sample) / 2

    return not are_numbers(names[0]) and all(map(are_numbers, names[1:])) and count_classes(sheet, names[0]) > 0
