"""The `text` loader."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.data.class_folders import label_files
from bench.data.dataset import Dataset
from bench.data.folders import printable
from bench.data.labels import encode_labels
from bench.data.tables.columns import ColumnReader
from bench.data.tables.files import read_sheet
from bench.data.tables.label_column import label_beside_samples
from bench.data.tables.loader import no_time_column, read_test_part, sheet_dataset
from bench.data.tables.options import Delimiter, Header, Names
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import UserError
from bench.textfile import read_text

TEXT_NAMES = ("text", "message", "sentence", "review", "body", "content")
SAMPLED_ROWS = 2000


def text(
    path: Path,
    label: Names = (),
    text: str | None = None,
    test: Path | None = None,
    group: str | None = None,
    exact_case: bool | None = None,
    header: Header = None,
    delimiter: Delimiter | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    _time: str | None = None,
) -> Dataset:
    """Your text: label-tab-text lines, a table with label and text columns, or a folder for each class."""
    if path.is_dir():
        if _time:
            raise no_time_column(str(path))
        if label[1:] or text or test or group:
            raise UserError(f"{path}: is a folder, so `text`, `test`, `group` and a list of labels do not apply.")
        return _from_folders(path, next(iter(label), None), encoding)
    expected = [*label, *filter(None, [text, group, _time])]
    reading = Reading(expected, encoding, delimiter, header, sheet, as_written=True, has_sentences=True)
    first = read_sheet(path, reading)
    others = [read_test_part(test, reading, first)] if test else []
    if len(first.columns) < 2:
        raise UserError(f"{first.where(0)}: has one column. Write a label, a tab and the text on each line.")
    group = group and first.find(group, "`group`")
    time = _time and first.find(_time, "`by`")
    labels = [first.find(name, "`label`") for name in label or first.label]
    free = [name for name in first.columns if name not in (*labels, group, time)]
    text = first.find(text, "`text`") if text else text_column(first, free)
    labels = labels or [label_beside_samples(first, [name for name in free if name != text])]
    if len(first.columns) == 2 and (bare := _lines_without_text(first, labels[0], text)):
        raise UserError(f"{first.where(bare[0])}: has no text after its label. Write both, or remove the line.")
    first = replace(first, columns={name: first.columns[name] for name in filter(None, [*labels, text, group, time])})
    reader = ColumnReader(first.followed_by(others[0]) if others else first, day_first=day_first, exact_case=exact_case)
    return sheet_dataset(reader, labels, group, {text: "text"}, time)


def text_column(sheet: Sheet, candidates: list[str]) -> str:
    """The column with a usual name for text, or else the one with the most different text in it."""
    if not candidates:
        raise UserError(f"{sheet.source}: has no column left for the text. Check `label` and `text`.")
    named = [found for name in TEXT_NAMES if (found := sheet.lookup(name)) in candidates]

    def different_text(name: str) -> int:
        return sum(len(cell) for cell in set(sheet.text(name)[:SAMPLED_ROWS]))

    return max(named or candidates, key=different_text)


def _lines_without_text(sheet: Sheet, label: str, text: str) -> list[int]:
    """Rows whose "label" is a whole line that lacks its delimiter."""
    labels, texts = sheet.text(label), sheet.text(text)
    real = set(labels[texts != ""])
    return [int(row) for row in np.flatnonzero(texts == "") if labels[row] not in real]


def _from_folders(root: Path, pattern: str | None, encoding: str | None) -> Dataset:
    found = label_files(root, pattern)
    with warnings.catch_warnings(record=True, action="always") as caught:
        documents = [read_text(root / file, encoding) for file in found.files]
    if caught:
        warnings.warn(f"{len(caught):,} file(s) are not UTF-8. {printable(str(caught[0].message))}", stacklevel=2)
    X, samples = np.array(documents, dtype=object), list(map(printable, found.files))
    return Dataset("text", X, *encode_labels(found.labels), samples, is_test=found.is_test)
