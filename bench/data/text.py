"""The `text` loader."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.class_folders import label_files
from bench.data.dataset import Dataset
from bench.data.folders import printable
from bench.data.labels import encode_labels
from bench.data.tables.files import read_sheet
from bench.data.tables.loader import no_time_column, read_test_part, reader_for, reading_for, sheet_dataset
from bench.data.tables.options import TableOptions, table_signature
from bench.data.tables.sheet import Sheet
from bench.data.tables.targets import label_beside_samples
from bench.errors import UserError
from bench.textfile import read_text

TEXT_NAMES = ("text", "message", "sentence", "review", "body", "content")
SAMPLED_ROWS = 2000


def text(path: Path, text: str | None = None, **keys: Any) -> Dataset:
    """Your text: label-tab-text lines, a table with label and text columns, or a folder for each class."""
    options = TableOptions(path, text=(text,) if text else (), **keys)
    label, test = options.label, options.test
    if path.is_dir():
        if options.time:
            raise no_time_column(str(path))
        if label[1:] or text or test or options.group:
            raise UserError(f"{path}: is a folder, so `text`, `test`, `group` and a list of labels do not apply.")
        return _from_folders(path, next(iter(label), None), options.encoding)
    reading = replace(reading_for(options), as_written=True, has_sentences=True)
    first = read_sheet(path, reading)
    others = [read_test_part(test, reading, first)] if test else []
    if len(first.columns) < 2:
        raise UserError(f"{first.where(0)}: has one column. Write a label, a tab and the text on each line.")
    group = options.group and first.find(options.group, "`group`")
    time = options.time and first.find(options.time, "`by`")
    labels = [first.find(name, "`label`") for name in label or first.label]
    free = [name for name in first.columns if name not in (*labels, group, time)]
    text = first.find(text, "`text`") if text else text_column(first, free)
    labels = labels or [label_beside_samples(first, [name for name in free if name != text])]
    if len(first.columns) == 2 and (bare := _lines_without_text(first, labels[0], text)):
        raise UserError(f"{first.where(bare[0])}: has no text after its label. Write both, or remove the line.")
    first = replace(first, columns={name: first.columns[name] for name in filter(None, [*labels, text, group, time])})
    reader = reader_for(first.followed_by(others[0]) if others else first, options)
    return sheet_dataset(reader, labels, group, {text: "text"}, time)


text.__signature__ = table_signature(  # type: ignore[attr-defined]
    text, without=("path", "text", "ignore", "categorical", "numeric", "missing", "decimal")
)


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
