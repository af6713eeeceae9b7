"""The label column, or several columns that share one label out."""

import warnings

import numpy as np
import pandas as pd

from bench.data.labels import encode_labels, unify_spellings
from bench.data.tables.columns import ColumnReader
from bench.errors import UserError, some


def labelled_rows(reader: ColumnReader, labels: list[str]) -> np.ndarray:
    """The rows that have a label; the others are counted in a warning. `NA` and `None` are labels."""
    sheet = reader.sheet
    if len(labels) == 1:
        known = ~pd.Series(sheet.text(labels[0]), dtype=object).str.strip().isin(["", "?"]).to_numpy()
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


def read_labels(reader: ColumnReader, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...], np.ndarray | None]:
    """Class numbers, class names and, for several columns, each row's shares."""
    sheet = reader.sheet
    if len(labels) == 1:
        exact = reader.exact_case or labels[0] in sheet.declared
        cells = unify_spellings(sheet.text(labels[0]), f"{sheet.source}, column '{labels[0]}'", exact)
        return *encode_labels(cells), None
    classes = encode_labels(labels)[1]
    scores = _scores(reader, list(classes))
    if (bad := ~(scores >= 0).all(axis=1)).any():
        raise UserError(f"{sheet.where(int(bad.argmax()))}: a label share is negative or missing. Write 0 or more.")
    return scores.argmax(axis=1).astype(np.int32), classes, scores / scores.sum(axis=1, keepdims=True)


def _scores(reader: ColumnReader, labels: list[str]) -> np.ndarray:
    return np.column_stack([reader.read(name, "number") for name in labels])
