"""The one rule that finds a table's label where the user names none."""

import re
from dataclasses import dataclass

import numpy as np

from bench.data.tables.numbers import looks_like_number
from bench.data.tables.roles import ID_NAME, name_key
from bench.data.tables.sheet import LABEL_NAMES, Sheet
from bench.data.tables.targets import FEW_CLASSES, MOST_CLASSES, MOST_GRADES, count_classes
from bench.errors import UserError, some

SAMPLE_LABEL_NAMES = ("category", "sentiment")  # in a table they may be features, but not beside texts or images
LIKELY_NAME = re.compile(
    r".*\b(label|class|target|outcome|result|response|category|type|status|sentiment|diagnosis)\b.*"
)
UNNAMED = re.compile(r"column_\d+")
SHOWN = 6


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
    has_fewest = all(sizes.get(last, MOST_CLASSES) < size for name, size in sizes.items() if name != last)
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
    return are_numbered or len(values) <= MOST_GRADES or not all(map(looks_like_number, values))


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
