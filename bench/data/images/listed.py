"""Images that a table lists with their labels."""

import os
import re
from itertools import islice
from pathlib import Path

import numpy as np

from bench.data.class_folders import Labelled
from bench.data.tables.columns import ColumnReader
from bench.data.tables.files import read_sheet
from bench.data.tables.loader import groups_in, read_test_part, times_in
from bench.data.tables.roles import are_image_names
from bench.data.tables.sheet import Reading, Sheet
from bench.data.tables.targets import label_beside_samples, labelled_rows, read_labels
from bench.errors import UserError, some

MOST_FOLDERS = 50  # beside the table
PROBED_ROWS = 5
USUAL_SUFFIXES = (".jpg", ".png", ".jpeg", ".tif", ".JPG", ".JPEG")

Place = tuple[str, str]  # what goes before and after a cell, to make it a path from the table's folder


def read_list(path: Path, label: str | None, test: Path | None, group: str | None, time: str | None) -> Labelled:
    """Files are named by their paths from the table's folder."""
    reading = Reading([*filter(None, [label, group, time])], as_written=True, has_sentences=True)
    first = read_sheet(path, reading)
    column = _needed_column(first, path)
    group = group and first.find(group, "`group`")
    time = time and first.find(time, "`by`")
    free = [name for name in first.columns if name not in (column, group, time)]
    label = first.find(label, "`label`") if label else label_beside_samples(first, free)
    files, sheet = _files(first, column, path, path.parent), first
    if test:
        second = read_test_part(test, reading, first)
        files, sheet = (
            files + _files(second, second.find(column, "the files"), test, path.parent),
            first.followed_by(second),
        )
    rows = labelled_rows(ColumnReader(sheet), [label])
    y, classes, _ = read_labels(ColumnReader(sheet.take(rows)), [label])
    groups = groups_in(sheet.take(rows), group) if group else None
    times = times_in(ColumnReader(sheet.take(rows)), time) if time else None
    is_test = rows >= len(first) if test else None
    return Labelled([files[row] for row in rows], [classes[code] for code in y], is_test, groups, times)


def listed_files(path: Path) -> list[str]:
    """Of a table that need have no labels."""
    sheet = read_sheet(path, Reading(as_written=True, has_sentences=True))
    return _files(sheet, _needed_column(sheet, path), path, path.parent)


def _needed_column(sheet: Sheet, path: Path) -> str:
    if not (column := file_column(sheet, path, insist=True)):
        advice = "Write their paths from the table's folder, or give a folder of images"
        raise UserError(f"{path}: no column names image files that exist. {advice}.")
    return column


def file_column(sheet: Sheet, path: Path, insist: bool = False) -> str | None:
    """Names without a suffix count only if the table has just one more column, unless it must list images."""
    for name in sheet.columns:
        cells = _first_cells(sheet, name)
        may_be_stems = (insist or len(sheet.columns) == 2) and len(set(cells)) == len(cells)
        if (are_image_names(cells) or may_be_stems) and _places(cells, path):
            return name
    return None


def _first_cells(sheet: Sheet, name: str) -> list[str]:
    return [_as_path(cell) for cell in sheet.take(np.arange(min(len(sheet), PROBED_ROWS))).text(name)]


def _as_path(cell: str) -> str:
    return cell.strip().replace("\\", "/")


def _places(cells: list[str], table: Path) -> list[Place]:
    """Where most of these files are: beside the table, or one or two folders down."""
    folders = [""]
    for depth in range(2):
        for folder in [folder for folder in folders if folder.count("/") == depth]:
            inner = (entry.name for entry in _entries(table.parent / folder) if entry.is_dir())
            folders += [f"{folder}{name}/" for name in sorted(inner)[: max(0, MOST_FOLDERS - len(folders))]]
    suffixes = ("",) if are_image_names(cells) else USUAL_SUFFIXES
    found = [
        (folder, suffix)
        for folder in folders
        for suffix in suffixes
        if 2 * sum(os.path.isfile(os.path.join(table.parent, folder, cell + suffix)) for cell in cells) > len(cells)
    ]
    return found[:1] if found and not found[0][0] else found


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, 20 * MOST_FOLDERS))
    except OSError:
        return []


def _files(sheet: Sheet, column: str, table: Path, root: Path) -> list[str]:
    """Where several folders hold such files, `train.csv` goes with `train/`."""
    places = _places(_first_cells(sheet, column), table)
    words = set(re.findall(r"[a-z]+", table.stem.lower()))
    places = [place for place in places if words & set(re.findall(r"[a-z]+", place[0].lower()))] or places
    if len({folder for folder, _ in places}) != 1:
        found = f"are in each of {some(folder for folder, _ in places)}" if places else "are not beside it"
        raise UserError(f"{table}: the files of column '{column}' {found}. Write their paths from the table's folder.")
    folder, suffix = places[0]
    paths = (os.path.join(table.parent, folder, _as_path(cell) + suffix) for cell in sheet.text(column))
    return [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]
