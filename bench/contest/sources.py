"""What kind of data an argument of `compare` is, and so which loader reads it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bench.catalogue.loaders import LOADERS, PYTHON_DATA, loader_for
from bench.config.entries import LONGEST_NAME, is_samples
from bench.contest.entry import Columns, Entry
from bench.contest.images import SAMPLED_HEADERS, images_entry
from bench.contest.tables import named_columns, table_entry
from bench.data.archives import ARCHIVE_SUFFIXES, content_of, data_files
from bench.data.arrays import LABEL, checked_labels
from bench.data.folders import printable
from bench.data.images.listed import file_column, read_list
from bench.data.images.loader import sample_sizes, shrunk
from bench.data.tables.files import TABLE_SUFFIXES, read_sheet
from bench.data.tables.formats.libsvm import holds_libsvm
from bench.data.tables.loader import reading_for
from bench.data.tables.roles import NO_NAME
from bench.data.tables.sheet import Sheet, frame_to_sheet
from bench.errors import UserError, brief, some
from bench.locations import portable
from bench.options import options_of
from bench.pandas_versions import as_strings

MOST_TABLES = 20  # more in one folder are documents


def entry_for(data: Any, columns: Columns) -> Entry:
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
        return _path_entry(path, columns)
    if data in (names := _named_sets()):
        return _named_entry(str(data), columns)
    raise UserError(f"{printable(str(data))}: there is no such file or folder. The named sets are {some(names, 20)}.")


def _with(entry: Entry, **keys: Any) -> Entry:
    return replace(entry, keys=keys | entry.keys)


def _refuse_flags(columns: Columns, what: str) -> None:
    if columns.flags:
        raise UserError(f"{what}, so {' and '.join(columns.flags)} cannot apply to it.")


def _pair_entry(data: Any, columns: Columns) -> Entry:
    """A DataFrame beside its labels has ids and dates like any other."""
    X = data[0] if isinstance(data, tuple) else None
    _refuse_flags(replace(columns, ignore=(), keep=()), "(X, y) holds its own labels and any groups")
    if not isinstance(X, pd.DataFrame):
        _refuse_flags(columns, "X has no named columns")
        return Entry({"name": "data", "loader": PYTHON_DATA, "data": data})
    labelled = X.assign(**{LABEL: pd.Categorical(checked_labels("(X, y)", *data))})
    entry = table_entry(frame_to_sheet(labelled, "X"), replace(columns, label=(LABEL,)), may_group=len(data) == 2)
    names, group = {str(name): name for name in X}, entry.keys.get("group")
    kept = X.loc[:, [str(name) not in (*entry.keys.get("ignore", ()), group) for name in X]]
    kept = kept.astype({names[name]: "category" for name in entry.keys.get("categorical", ())})
    kept = as_strings(kept.iloc[:, 0]) if "text" in entry.keys and kept.shape[1] == 1 else kept
    data = (kept, data[1], X[names[group]]) if group else (kept, *data[1:])
    return replace(entry, keys={"name": "data", "loader": PYTHON_DATA, "data": data})


def _named_sets() -> list[str]:
    return [
        name for name, path in LOADERS.items() if path.startswith(("bench.data.named.images", "bench.data.named.text"))
    ]


def _named_entry(name: str, columns: Columns) -> Entry:
    """In colour, where it has any."""
    _refuse_flags(columns, f"{name} is a named set")
    entry, options = Entry({"name": name, "loader": name}), options_of(loader_for(name))
    if "color" in options:
        entry.keys |= {"size": (size := shrunk(list(options["size"].default))), "color": True}
        entry.decisions.append(f"The images are resized to {size[0]}x{size[1]}.")
    return entry


def _path_entry(path: Path, columns: Columns) -> Entry:
    content, place = content_of(path), {"name": _name_of(path)}
    if content.is_dir():
        return _with(_folder_entry(content, path, columns), **place)
    if content.suffix.lower() == ".npz":
        _refuse_flags(columns, f"{path.name} holds arrays")
        return Entry(place | {"loader": "arrays", "path": portable(path)})
    if columns.test is not None and not isinstance(columns.test, str | os.PathLike):
        raise UserError(f"for a file, `test` is a second file's path; got {brief(columns.test)}.")
    test = {} if columns.test is None else {"test": portable(Path(columns.test))}
    if holds_libsvm(content):
        others = tuple(name for name in columns.label if name != NO_NAME)  # the label does come first
        _refuse_flags(replace(columns, label=others, test=None), f"{path.name} is in the libsvm format")
        return Entry(place | {"loader": "table", "path": portable(path)} | test)
    sheet = read_sheet(content, replace(reading_for(columns.options), expected=columns.names))
    if len(sheet.columns) < 2:
        raise UserError(f"{sheet.source}: has one column. Each row needs its label, such as before a comma or a tab.")
    if listed := file_column(sheet.without(columns.ignore), content):
        return _with(
            _listed_entry(content, sheet, listed, columns), **place, loader="images", path=portable(path), **test
        )
    entry = table_entry(sheet, columns)
    return _with(entry, **place, loader="table", path=portable(path), **test)


def _listed_entry(path: Path, sheet: Sheet, listed: str, columns: Columns) -> Entry:
    label, group, time, decisions = named_columns(
        sheet, replace(columns, ignore=(*columns.ignore, listed)), beside_samples=True
    )
    files = read_list(path, label[0], None, group, None).files
    if not (sizes := sample_sizes(path.parent, files, SAMPLED_HEADERS)):
        raise UserError(f"{path}: the files that column '{listed}' names cannot be read as images.")
    entry = images_entry(sizes, len(files))
    entry.decisions += [
        *decisions,
        f"The images that '{listed}' names are the samples; --ignore it to use the other columns.",
    ]
    return _with(replace(entry, time=time), label=label[0], **{"group": group} if group else {})


def _name_of(path: Path) -> str:
    name = printable(Path(os.path.abspath(path)).name)
    for suffix in ARCHIVE_SUFFIXES:
        name = name[: -len(suffix)] if name.lower().endswith(suffix) else name
    name = name if path.is_dir() else Path(name).stem
    return re.sub(r"[\x00-\x1f]", " ", name)[: LONGEST_NAME - 10].strip() or "data"


def _folder_entry(folder: Path, given: Path, columns: Columns) -> Entry:
    files = data_files(folder)
    sizes = sample_sizes(folder, files, SAMPLED_HEADERS)
    tables = [file for file in files if file.lower().endswith(TABLE_SUFFIXES)]
    are_images = len(sizes) > min(len(files), SAMPLED_HEADERS) / 2
    is_flat = len({file.rpartition("/")[0] for file in files if file not in tables}) == 1
    if 0 < len(tables) <= MOST_TABLES and (
        is_flat and not columns.label if are_images else len(files) <= 2 * MOST_TABLES
    ):
        advice = "Give one of them" if given.is_dir() else "Unpack it, and give one of them"
        raise UserError(f"{given}: holds the tables {some(tables)}. {advice}; --test names a second to test on.")
    _refuse_flags(replace(columns, label=columns.label[1:]), f"the classes of {given.name} are its folders")
    pattern = {"label": columns.label[0]} if columns.label else {}
    if are_images:
        return _with(images_entry(sizes, len(files)), loader="images", path=portable(given), **pattern)
    return Entry({"loader": "text", "path": portable(given)} | pattern, ["Each file is read as a text."])
