"""How a data set was read, which is how `predict` must read new samples."""

import json
import math
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse

from bench.errors import some
from bench.utils.rows import DataKind
from bench.utils.spelling import as_texts, is_text, number_in, value_key

ColumnType = Literal["number", "category", "text"]
Decimal = Literal[".", ","]
WHITE = 255
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Layout:
    """Of a table's file. A later file with the same columns is read alike."""

    names: tuple[str, ...] = ()  # of all its columns, used or not
    has_header: bool = True
    delimiter: str = ""  # a space stands for any run of spaces and tabs
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers. None is for what its cells did not show."""

    decimal: Decimal | None = None
    dash_is_zero: bool = False
    is_date: bool = False  # or a time or a duration, as all are read as days
    day_first: bool | None = None
    first_year: int = 1969  # of the hundred that two digits stand for
    clock: Literal["hours", "minutes"] | None = None  # what `42:37` starts with, in a column without dates

    @property
    def has_dates(self) -> bool:
        return self.is_date and not self.clock


@dataclass(frozen=True)
class Schema:
    """Each kind of data fills in its own part."""

    # Tables, and text that came from one.
    columns: dict[str, ColumnType] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    label: tuple[str, ...] = ()
    decimal: Decimal | None = None
    missing: tuple[str, ...] | None = None  # None stands for the usual spellings
    new_is_missing: bool = False  # a category that training lacked; the first saved models read it so
    layout: Layout = Layout()
    notations: dict[str, Notation] = field(default_factory=dict)
    # Images.
    size: tuple[int, int] = (0, 0)  # width and height
    color: bool = False
    white: int = WHITE  # the brightest level
    depth: int = 16  # the bits that its 16-bit files use
    from_files: bool = False  # so an encoder saw them whole, and not at `size`
    # Numbers.
    width: int = 0
    first_index: int = 1  # of a libsvm file's features
    # Any kind.
    typed_labels: bool = False  # so that classes that spell numbers or booleans are returned as those

    def is_date(self, name: str) -> bool:
        return self.notations.get(name, Notation()).has_dates


def schema_of(frame: pd.DataFrame, notations: dict[str, Notation]) -> Schema:
    """The types and categories of a frame of float, category and str columns."""
    columns: dict[str, ColumnType] = {}
    categories = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name], categories[name] = "category", list(column.cat.categories)
        else:
            columns[name] = "number" if column.dtype.kind == "f" else "text"
    return Schema(columns, categories, notations={name: notations[name] for name in columns if name in notations})


# JOINED: Labels are text. Classes are sorted by name, or by value if all of them are numbers.


def encode_labels(labels: Iterable[Any]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers and the sorted class names."""
    codes, values = pd.factorize(labels if isinstance(labels, np.ndarray) else np.array(list(labels), object))
    names = as_texts(values)
    classes = sorted(set(names))
    try:
        if all(math.isfinite(float(name)) for name in classes):
            classes.sort(key=float)
    except ValueError:
        pass
    position = {name: index for index, name in enumerate(classes)}
    return np.array([position[name] for name in names], dtype=np.int32)[codes], tuple(classes)


def are_strings(labels: Any) -> bool:
    """Whether labels that are already in Python came as text, and not as numbers or booleans."""
    return any(isinstance(label, str | bytes) for label in np.asarray(labels[:1000], dtype=object))


def label_values(classes: Sequence[str]) -> list[Any]:
    """The numbers or booleans that the classes spell, or else their names."""
    if {name.lower() for name in classes} == {"true", "false"} and len(classes) == 2:
        return [name.lower() == "true" for name in classes]
    numbers = [number for name in classes if (number := number_in(name)) is not None]
    if len(set(numbers)) < len(classes):
        return list(classes)
    return list(map(int if all(number == int(number) for number in numbers) else float, numbers))


def unify_spellings(
    values: np.ndarray, counts: np.ndarray, where: str, key: Callable[[str], Any] = value_key
) -> np.ndarray:
    """Of distinct values: `Spam`, `spam` and `spam ` become the commonest of them, with a warning."""
    families = defaultdict(list)
    for index, value in enumerate(values):
        families[key(value)].append(index)
    unified, merged = np.empty(len(values), dtype=object), []
    for family in families.values():
        usual = max(family, key=lambda index: (counts[index], values[index].islower())) if family[1:] else family[0]
        unified[family] = unicodedata.normalize("NFC", " ".join(values[usual].split()))
        if family[1:] and len(spellings := dict.fromkeys(values[[usual, *family]])) > 1 and values[usual].strip():
            merged.append(" = ".join(map(repr, spellings)))
    if merged:
        way_out = "" if key is str.strip else " Set `exact_case: true` to keep them apart."
        warnings.warn(f"{where}: these spellings are read as the first of them: {some(merged)}.{way_out}", stacklevel=2)
    return unified


# JOINED: What every loader returns.

PREVIEWED_COLUMNS = 30


@dataclass(frozen=True)
class Dataset:
    """Samples in file order. `X` depends on the kind:

    images: uint8 (n, height, width) in grey or (n, height, width, 3) in RGB. text: an array of str.
    table: a DataFrame of float, category and str (free text) columns. numbers: a 2-D array or CSR matrix.
    """

    kind: DataKind
    X: Any
    y: np.ndarray  # positions in `classes`
    classes: tuple[str, ...]
    samples: Sequence[str] | np.ndarray | None = None  # paths or row numbers; by default 0, 1, 2, ...
    soft_labels: np.ndarray | None = None  # (n, n_classes), where a label is a distribution and `y` its top
    groups: np.ndarray | None = None  # rows with one number stay on one side of a split
    is_test: np.ndarray | None = None  # the data set's own test part
    optimal: np.ndarray | None = None  # the Bayes-optimal predictions, where the true distribution is known
    schema: Schema = field(default_factory=Schema)
    credit: str = ""
    given: Any = None  # the user's own DataFrame or array, for a model that prepares its input itself
    times: np.ndarray | None = None  # of the column that a split by time names
    files: list[Path] | None = None  # that the images were made from

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_images_or_text(self) -> bool:
        return self.kind in ("images", "text") or "text" in self.schema.columns.values()

    def sample_names(self) -> np.ndarray:
        return np.arange(len(self)) if self.samples is None else np.asarray(self.samples, dtype=object)

    def preview(self, row: int, length: int = 300) -> str:
        """A text or table sample in words."""
        if self.kind == "text":
            text = self.X[row]
        elif self.kind == "table":
            cells = self.X.iloc[row, :PREVIEWED_COLUMNS].dropna().items()
            text = ", ".join(f"{name}: {self._shown(name, value)}" for name, value in cells)
        else:
            return ""
        return text if len(text) <= length else text[: length - 1] + "…"

    def _shown(self, name: str, value: Any) -> str:
        if self.schema.notations.get(name, Notation()).clock:
            return str(timedelta(days=value))
        if self.schema.is_date(name):
            moment = str(np.datetime64(round(value * SECONDS_A_DAY), "s"))
            return moment.removesuffix("T00:00:00").replace("T", " ")
        return f"{value:.12g}" if isinstance(value, float) else str(value)

    def fingerprint(self) -> str:
        """Changes with any value, label, name or order, and not with the way the file was saved."""
        digest = xxhash.xxh3_128()
        for part in (self.X, self.y, self.classes, self.samples, self.soft_labels, self.groups, self.is_test):
            _feed(digest, part)
        if self.times is not None:
            _feed(digest, self.times)
        return digest.hexdigest()


def _feed(digest: Any, part: Any) -> None:
    if isinstance(part, pd.DataFrame):
        for name, column in part.items():
            _feed(digest, [name, "str" if is_text(column) else column.dtype.name])
            if column.dtype == "category":  # the same bytes as its values would give, sooner
                written = np.array([*map(json.dumps, column.cat.categories.tolist()), "NaN"], dtype=object)
                digest.update(f"[{', '.join(written.take(column.cat.codes.to_numpy()).tolist())}]".encode())
            else:
                _feed(digest, column.to_numpy())
    elif sparse.issparse(part):
        for piece in (part.shape, part.data, part.indices.astype(np.int64), part.indptr.astype(np.int64)):
            _feed(digest, piece)
    elif isinstance(part, np.ndarray) and part.dtype != object:
        digest.update(f"{part.dtype}{part.shape}".encode())
        digest.update(np.ascontiguousarray(part))
    else:
        digest.update(json.dumps(None if part is None else list(part)).encode())
