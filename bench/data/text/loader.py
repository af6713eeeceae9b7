"""The `text` loader."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.data.class_folders import classes_from_paths, files_in_classes, note_skipped, printable
from bench.data.dataset import Dataset
from bench.data.labels import encode_labels
from bench.data.tables.columns import ColumnReader
from bench.data.tables.files import read_sheet
from bench.data.tables.loader import LABEL_NAMES, Delimiter, Header, Names, sheet_dataset
from bench.data.tables.sheet import Sheet
from bench.errors import UserError, some
from bench.textfile import read_text

TEXT_NAMES = ("text", "message", "sentence", "review", "body", "content")
SAMPLED_ROWS = 2000


def text(
    path: Path,
    label: Names = (),
    text: str | None = None,
    test: Path | None = None,
    group: str | None = None,
    exact_case: bool = False,
    header: Header = None,
    delimiter: Delimiter | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Your text: label-tab-text lines, a table with label and text columns, or a folder for each class."""
    if path.is_dir():
        if label or text or test or group:
            raise UserError(f"{path}: is a folder, so `label`, `text`, `test` and `group` do not apply.")
        return _from_folders(path, encoding)
    expected = [*label, *filter(None, [text, group])]
    first, *others = (
        read_sheet(file, expected, encoding=encoding, delimiter=delimiter, header=header, sheet=sheet)
        for file in filter(None, [path, test])
    )
    if len(first.columns) < 2:
        raise UserError(f"{first.where(0)}: has one column. Write a label, a tab and the text on each line.")
    group = group and first.find(group, "`group`")
    labels = [first.find(name, "`label`") for name in label]
    free = [name for name in first.columns if name not in (*labels, group)]
    text = first.find(text, "`text`") if text else text_column(first, free)
    labels = labels or [_label_column(first, [name for name in free if name != text])]
    if len(first.columns) == 2 and (bare := _lines_without_text(first, labels[0], text)):
        raise UserError(f"{first.where(bare[0])}: has no text after its label. Write both, or remove the line.")
    first = replace(first, columns={name: first.columns[name] for name in filter(None, [*labels, text, group])})
    reader = ColumnReader(first.followed_by(others[0]) if others else first, exact_case=exact_case)
    return sheet_dataset(reader, labels, group, {text: "text"})


def text_column(sheet: Sheet, candidates: list[str]) -> str:
    """The column with a usual name for text, or else the one with the most different text in it."""
    if not candidates:
        raise UserError(f"{sheet.source}: has no column left for the text. Check `label` and `text`.")
    named = [found for name in TEXT_NAMES if (found := sheet.lookup(name)) in candidates]

    def different_text(name: str) -> int:
        return sum(len(cell) for cell in set(sheet.text(name)[:SAMPLED_ROWS]))

    return max(named or candidates, key=different_text)


def _label_column(sheet: Sheet, candidates: list[str]) -> str:
    named = [found for name in (*LABEL_NAMES, "category", "sentiment") if (found := sheet.lookup(name)) in candidates]
    if named:
        return named[0]
    repeating = [name for name in candidates if 1 < len(set(sheet.text(name))) <= len(sheet) / 2]
    if len(choices := repeating or candidates) != 1:
        raise UserError(f"{sheet.source}: it is not clear which column is the label. Set `label`: {some(choices)}?")
    return choices[0]


def _lines_without_text(sheet: Sheet, label: str, text: str) -> list[int]:
    """Rows whose "label" is a whole line that lacks its delimiter."""
    labels, texts = sheet.text(label), sheet.text(text)
    real = set(labels[texts != ""])
    return [int(row) for row in np.flatnonzero(texts == "") if labels[row] not in real]


def _from_folders(root: Path, encoding: str | None) -> Dataset:
    files, clutter = files_in_classes(root)
    note_skipped(root, clutter, "that are hidden or in no class folder")
    with warnings.catch_warnings(record=True, action="always") as caught:
        documents = [read_text(root / file, encoding) for file in files]
    if caught:
        warnings.warn(f"{len(caught):,} file(s) are not UTF-8. {printable(str(caught[0].message))}", stacklevel=2)
    labels, is_test = classes_from_paths(files)
    samples = [printable(file) for file in files]
    return Dataset("text", np.array(documents, dtype=object), *encode_labels(labels), samples, is_test=is_test)
