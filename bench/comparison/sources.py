"""Work out a config's `datasets` entry for an argument of `compare`: its loader, its columns' roles, its image size."""

import os
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from bench.config.entries import MAX_NAME_LENGTH, is_samples
from bench.console import shell_quoted
from bench.data.archives import ARCHIVE_SUFFIXES, content_of, data_files
from bench.data.audit import audit_columns
from bench.data.audit.entities import Entity
from bench.data.dataset import ColumnType, Notation
from bench.data.folders import printable
from bench.data.image_files import FORMATS
from bench.data.image_loader import MAX_SIDE, file_column, median_size, read_image_list, sample_sizes, shrink_size
from bench.data.loaders import LABEL, checked_labels
from bench.data.tables.columns import ID_NAME, NO_NAME, ColumnReader, name_key, read_columns, type_if_alone
from bench.data.tables.formats import is_libsvm_file
from bench.data.tables.loader import DECLARED_TYPES, TABLE_SUFFIXES, declared_types, read_sheet, reader_for, reading_for
from bench.data.tables.sheet import Sheet, frame_to_sheet
from bench.data.tables.table_options import TableOptions
from bench.data.tables.targets import FEW_CLASSES, UNNAMED, guess_label, labelled_rows, read_labels
from bench.errors import UserError, brief, some, suggest
from bench.registry import NAMED_SETS, PYTHON_DATA, loader_for
from bench.utils.files import portable
from bench.utils.options import options_of
from bench.utils.rows import sample_rows
from bench.utils.spelling import as_strings

MAX_TABLES = 20  # more in one folder are documents
TWO_WORDS = re.compile(r"[^\W\d]\s+[^\W\d]")
SAMPLED_HEADERS = 5000
SAMPLED_FOR_COLOUR = 24
MIN_TINT = 8  # levels between a pixel's channels; JPEG leaves less in a grey picture


@dataclass(frozen=True)
class ColumnFlags:
    """The columns that the user named, and any second file or DataFrame to test on."""

    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    test: object = None
    time: str | None = None
    keep: tuple[str, ...] = ()
    options: TableOptions = field(default=TableOptions(Path()))  # how to read them

    @property
    def names(self) -> list[str]:
        named = [*self.label, *self.ignore, *self.keep, *self.options.named_columns]
        return [*named, *filter(None, [self.group, self.time])]

    @property
    def flags(self) -> list[str]:
        given = {"label": self.label, "ignore": self.ignore, "group": self.group, "test": self.test is not None}
        return [f"--{name}" for name, value in (given | {"time": self.time, "keep": self.keep}).items() if value]


@dataclass
class DatasetEntry:
    """The keys of an entry of `datasets`, with what was decided on the way to them."""

    keys: dict[str, Any]
    decisions: list[str] = field(default_factory=list)  # sentences, as nothing is guessed in silence
    time: str | None = None  # the column that the split goes by
    duplicates: str | None = None  # the split's key of that name, where a decision needs it


def entry_for(data: object, columns: ColumnFlags) -> DatasetEntry:
    """Work out the entry for a DataFrame, `(X, y)`, a path or a named set."""
    if isinstance(data, pd.DataFrame):
        entry = table_entry(frame_to_sheet(data, "the DataFrame", columns.names), columns)
        test = {} if columns.test is None else {"test": columns.test}
        return _with(entry, name="data", loader=PYTHON_DATA, data=data, **test)
    if is_samples(data):
        return _pair_entry(data, columns)
    if not isinstance(data, str | os.PathLike):
        raise UserError(f"`compare` takes a path, a named set, a DataFrame or (X, y); got {brief(data)}.")
    path = Path(data).expanduser()
    if path.exists():
        return _with(_path_entry(path, columns), name=_name_of(path))
    if data in NAMED_SETS:
        return _named_entry(str(data), columns)
    advice = f"The named sets are {some(NAMED_SETS, 20)}."
    raise UserError(f"{printable(str(data))}: there is no such file or folder. {advice}")


def _with(entry: DatasetEntry, **keys: object) -> DatasetEntry:
    return replace(entry, keys=keys | entry.keys)


def _refuse_flags(columns: ColumnFlags, what: str) -> None:
    if columns.flags:
        raise UserError(f"{what}, so {' and '.join(columns.flags)} cannot apply to it.")


def _pair_entry(data: Any, columns: ColumnFlags) -> DatasetEntry:
    """Work out the entry for `(X, y)` or a Bunch. If X is a DataFrame, its columns are audited like any table's."""
    X = data[0] if isinstance(data, tuple) else None
    _refuse_flags(replace(columns, ignore=(), keep=()), "(X, y) holds its own labels and any groups")
    if not isinstance(X, pd.DataFrame):
        _refuse_flags(columns, "X has no named columns")
        return DatasetEntry({"name": "data", "loader": PYTHON_DATA, "data": data})
    labelled = X.assign(**{LABEL: pd.Categorical(checked_labels("(X, y)", *data))})
    entry = table_entry(frame_to_sheet(labelled, "X"), replace(columns, label=(LABEL,)), may_group=len(data) == 2)
    names = {str(name): name for name in X}
    group = entry.keys.get("group")
    kept = X.loc[:, [str(name) not in (*entry.keys.get("ignore", ()), group) for name in X]]
    kept = kept.astype({names[name]: "category" for name in entry.keys.get("categorical", ())})
    kept = as_strings(kept.iloc[:, 0]) if "text" in entry.keys and kept.shape[1] == 1 else kept
    data = (kept, data[1], X[names[group]]) if group else (kept, *data[1:])
    return replace(entry, keys={"name": "data", "loader": PYTHON_DATA, "data": data})


def _named_entry(name: str, columns: ColumnFlags) -> DatasetEntry:
    _refuse_flags(columns, f"{name} is a named set")
    entry = DatasetEntry({"name": name, "loader": name})
    options = options_of(loader_for(name))
    if "color" in options:
        size = shrink_size(list(options["size"].default))
        entry.keys |= {"size": size, "color": True}
        entry.decisions.append(f"The images are resized to {size[0]}x{size[1]}.")
    return entry


def _path_entry(path: Path, columns: ColumnFlags) -> DatasetEntry:
    content = content_of(path)
    if content.is_dir():
        return _folder_entry(content, path, columns)
    if content.suffix.lower() == ".npz":
        _refuse_flags(columns, f"{path.name} holds arrays")
        return DatasetEntry({"loader": "arrays", "path": portable(path)})
    if columns.test is not None and not isinstance(columns.test, str | os.PathLike):
        raise UserError(f"for a file, `test` is a second file's path; got {brief(columns.test)}.")
    test = {} if columns.test is None else {"test": portable(Path(columns.test))}
    if is_libsvm_file(content):
        others = tuple(name for name in columns.label if name != NO_NAME)  # the label does come first
        _refuse_flags(replace(columns, label=others, test=None), f"{path.name} is in the libsvm format")
        return DatasetEntry({"loader": "table", "path": portable(path)} | test)
    sheet = read_sheet(content, replace(reading_for(columns.options), expected=columns.names))
    if len(sheet.columns) < 2:
        raise UserError(f"{sheet.source}: has one column. Each row needs its label, such as before a comma or a tab.")
    if listed := file_column(sheet.without(columns.ignore), content):
        return _with(_listed_entry(content, sheet, listed, columns), loader="images", path=portable(path), **test)
    return _with(table_entry(sheet, columns), loader="table", path=portable(path), **test)


def _listed_entry(path: Path, sheet: Sheet, listed: str, columns: ColumnFlags) -> DatasetEntry:
    """Work out the entry for a table whose column `listed` names image files."""
    columns = replace(columns, ignore=(*columns.ignore, listed))
    label, group, time, decisions = _named_columns(sheet, columns, beside_samples=True)
    files = read_image_list(path, label[0], None, group, None).files
    if not (sizes := sample_sizes(path.parent, files, SAMPLED_HEADERS)):
        raise UserError(f"{path}: the files that column '{listed}' names cannot be read as images.")
    entry = _images_entry(sizes, len(files))
    choice = f"The images that '{listed}' names are the samples; --ignore it to use the other columns."
    entry.decisions += [*decisions, choice]
    return _with(replace(entry, time=time), label=label[0], **{"group": group} if group else {})


def _name_of(path: Path) -> str:
    name = printable(Path(os.path.abspath(path)).name)
    for suffix in ARCHIVE_SUFFIXES:
        name = name[: -len(suffix)] if name.lower().endswith(suffix) else name
    name = name if path.is_dir() else Path(name).stem
    return re.sub(r"[\x00-\x1f]", " ", name)[: MAX_NAME_LENGTH - 10].strip() or "data"


def _folder_entry(folder: Path, given: Path, columns: ColumnFlags) -> DatasetEntry:
    files = data_files(folder)
    sizes = sample_sizes(folder, files, SAMPLED_HEADERS)
    tables = [file for file in files if file.lower().endswith(TABLE_SUFFIXES)]
    are_images = len(sizes) > min(len(files), SAMPLED_HEADERS) / 2
    is_flat = len({file.rpartition("/")[0] for file in files if file not in tables}) == 1
    is_about_tables = (is_flat and not columns.label) if are_images else len(files) <= 2 * MAX_TABLES
    if 0 < len(tables) <= MAX_TABLES and is_about_tables:
        advice = "Give one of them" if given.is_dir() else "Unpack it, and give one of them"
        raise UserError(f"{given}: holds the tables {some(tables)}. {advice}; --test names a second to test on.")
    _refuse_flags(replace(columns, label=columns.label[1:]), f"the classes of {given.name} are its folders")
    pattern = {"label": columns.label[0]} if columns.label else {}
    if are_images:
        return _with(_images_entry(sizes, len(files)), loader="images", path=portable(given), **pattern)
    return DatasetEntry({"loader": "text", "path": portable(given)} | pattern, ["Each file is read as a text."])


def _named_columns(
    sheet: Sheet, columns: ColumnFlags, beside_samples: bool = False
) -> tuple[list[str], str | None, str | None, list[str]]:
    """Find the label's columns, the group's and the time's, and list what was decided."""
    ignored = [_find(sheet, name, "--ignore") for name in columns.ignore]
    group = columns.group and _find(sheet, columns.group, "--group")
    time = columns.time and _find(sheet, columns.time, "--time")
    labels = [_find(sheet, name, "--label") for name in columns.label]
    twice = [name for name in [*labels, group] if name and name in (*ignored, time)]
    if group in labels:
        twice.append(group)
    if twice:
        flags = "--label, --group, --time and --ignore"
        raise UserError(f"{sheet.source}: column '{twice[0]}' can be only one of {flags}.")
    if labels:
        return labels, group, time, []
    free = [name for name in sheet.columns if name not in (*ignored, group, time)]
    guess = guess_label(sheet, free, beside_samples)
    if guess.column is None:
        raise guess.refusal(sheet.source, "--label")
    return [guess.column], group, time, [f"The label is '{guess.column}', {guess.reason}; --label names another."]


def table_entry(sheet: Sheet, columns: ColumnFlags, may_group: bool = True) -> DatasetEntry:
    """Work out the keys that name columns. `may_group` is whether the caller can take a group."""
    labels, group, time, decisions = _named_columns(sheet, columns)
    ignored = [_find(sheet, name, "--ignore") for name in columns.ignore]
    kept = [_find(sheet, name, "--keep") for name in columns.keep]
    taken = (*ignored, group, time, *labels)
    if both := [name for name in kept if name in taken]:
        problem = "cannot be a feature, as --keep asks, and have another role"
        raise UserError(f"{sheet.source}: column '{both[0]}' {problem}.")
    types = declared_types(sheet, columns.options)
    reader = reader_for(sheet.take(labelled_rows(reader_for(sheet, columns.options), labels)), columns.options)
    y, classes, _ = read_labels(reader, labels)
    typed, roles = read_columns(reader, [name for name in sheet.columns if name not in taken], types)
    ids = [name for name, role in roles.items() if role == "an id"]
    dates = [name for name in typed if reader.notations.get(name, Notation()).has_dates]
    table = pd.DataFrame({name: typed[name] for name in typed if name in ids or name not in roles}, copy=False)
    audit = audit_columns(table, y, classes, ids, dates)
    left_out = {name: f"looks like {role}" for name, role in roles.items() if name not in ids} | audit.left_out

    entry = DatasetEntry({}, decisions, time)
    is_random = not time and columns.test is None
    entity = audit.entity
    if entity and entity.column in kept:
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
    ignored += left_out
    keys: dict[str, object] = {"label": labels[0] if len(labels) == 1 else labels, "group": group, "ignore": ignored}
    guessed: dict[str, ColumnType] = {name: "text" if name in texts else "category" for name in [*codes, *texts]}
    for key, wanted in DECLARED_TYPES.items():
        keys[key] = [name for name, type_ in (guessed | types).items() if type_ == wanted and name not in ignored]
    entry.keys = {key: value for key, value in keys.items() if value}
    return entry


def _texts_among(features: dict[str, pd.Series], ids: list[str], reader: ColumnReader) -> list[str]:
    """Find the columns to read as text. If no feature varies, what looked like ids may be names or short reviews."""
    if all(column.nunique(dropna=False) < 2 for column in features.values()):
        unnamed = [name for name in ids if not ID_NAME.fullmatch(name_key(name))]
        return [name for name in unnamed if type_if_alone(reader, name) == "text"]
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


def _are_short_texts(column: pd.Series, is_alone: bool) -> bool:
    """Tell whether values are too short for the loader to take for text, yet too varied to serve as categories."""
    if column.dtype != "category" or column.nunique() <= max(FEW_CLASSES, column.count() / 2):
        return False
    return is_alone or bool(column.cat.categories.str.contains(TWO_WORDS).mean() > 0.5)


def _left_out(name: str, reason: str, is_readable: bool) -> str:
    way_back = f"; --keep {shell_quoted(name)} uses it" if is_readable else ""
    return f"Left out '{name}', which {reason}{way_back}."


def _images_entry(sizes: dict[Path, tuple[int, int]], count: int) -> DatasetEntry:
    """Choose the size and colour in which to read `count` images, from the `sizes` of some of them."""
    usual = median_size(sizes)
    size = shrink_size(usual, count)
    paths = list(sizes)
    colour = any(_has_colour(paths[index]) for index in sample_rows(len(paths), SAMPLED_FOR_COLOUR))
    entry = DatasetEntry({"size": size, "color": colour})
    if len(set(sizes.values())) > 1:
        entry.decisions.append(f"The images differ in size, and are resized to {size[0]}x{size[1]}.")
    elif size != usual:
        entry.decisions.append(f"The images are resized from {usual[0]}x{usual[1]} to {size[0]}x{size[1]}.")
    return entry


def _has_colour(path: Path) -> bool:
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        return bool(np.ptp(np.asarray(image.convert("RGB")), axis=2).max() >= MIN_TINT)
    return False
