"""The `table` loader: from a file of any supported format to a `Dataset`.

`read_sheet` picks the format's reader, and for a workbook the right sheet. `sheet_dataset` then types the columns.
"""

import re
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum
from scipy import sparse

from bench.data.dataset import ColumnType, Dataset, Layout, Notation, Schema, encode_labels, schema_of
from bench.data.tables import formats
from bench.data.tables.columns import NO_NAME, PADDED, ColumnReader, name_key, warn_if_useless
from bench.data.tables.delimited import read_delimited
from bench.data.tables.layout import filled, table_in_rows
from bench.data.tables.sheet import LABEL_NAMES, ReadHints, Sheet, check_size, frame_to_sheet, warn
from bench.data.tables.table_options import TableOptions, table_signature
from bench.data.tables.targets import guess_label, has_words_first, labelled_rows, read_labels
from bench.errors import UserError, brief, import_extra, some, suggest
from bench.utils.files import MAX_BYTES, as_utf8, decode, read_bytes
from bench.utils.options import check_options
from bench.utils.spelling import as_text, is_text, value_key, with_type

DECLARED_TYPES: dict[str, ColumnType] = {"categorical": "category", "numeric": "number", "text": "text"}
ENDS_IN_YEAR = re.compile(r"\s*\d{1,4}[.,]?(19|20)\d\d\s*")  # such as 02.2023 or 09022023
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".arff", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)
SAMPLED_BYTES = 2**17
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?: ,(?!\S))?")
MANY_COLUMNS = 30
MIN_SHEET_ROWS = 3  # of a table, with its header; fewer are notes

SheetRows = list[list[str]]


def table(**keys: Any) -> Dataset:
    """Your table: CSV, TSV, a workbook, Parquet, JSON, ARFF or libsvm. The label is worked out unless you name it."""
    options = TableOptions(**keys)
    path = options.path
    if formats.is_libsvm_file(path):
        if options.time:
            raise no_time_column(path.name)
        if set(options.named_columns) - {NO_NAME}.intersection(options.label):
            raise UserError(f"{path.name}: is in the libsvm format, which has no columns to name. Give only `path`.")
        return _from_libsvm(path, options.test)
    reading = reading_for(options)
    sheets = [read_sheet(path, reading)]
    if options.test:
        sheets.append(read_test_part(options.test, reading, sheets[0]))
    return dataset_of(sheets, options)


table.__signature__ = table_signature(table)  # type: ignore[attr-defined]


def flag_options(flags: Mapping[str, object], command: str) -> TableOptions:
    """Check a command's flags as a config's keys would be checked."""
    return TableOptions(**check_options(table, {**flags, "path": ""}, f"`{command}`"))


def reading_for(options: TableOptions) -> ReadHints:
    """Collect what the options say about a file before it is opened."""
    as_written = options.missing is not None or options.decimal is not None
    layout = options.encoding, options.delimiter, options.header, options.sheet
    return ReadHints(options.named_columns, *layout, as_written=as_written)


def reader_for(sheet: Sheet, options: TableOptions) -> ColumnReader:
    """Make a reader of the sheet's columns that follows the options."""
    return ColumnReader(sheet, options.decimal, options.missing, options.day_first, options.exact_case)


def dataset_of(sheets: list[Sheet], options: TableOptions) -> Dataset:
    """Type a table without its ignored columns, with any test part below it."""
    time = options.time and sheets[0].find(options.time, "`by`")
    ignored = {sheets[0].find(name, "`ignore`") for name in options.ignore}.difference([time])
    sheet, *test = (sheet.without(ignored) for sheet in sheets)
    sheet = sheet.followed_by(test[0]) if test else sheet
    return sheet_dataset(reader_for(sheet, options), options.label, options.group, declared_types(sheet, options), time)


def read_test_part(path: Path, reading: ReadHints, first: Sheet) -> Sheet:
    """Read a test file with the columns of `first`. It may lack the header, or have one that `first` lacks."""
    return read_sheet(path, replace(reading, like=first.layout, needed=tuple(first.columns)))


def _from_libsvm(path: Path, test: Path | None) -> Dataset:
    parts, labels = zip(*(formats.read_libsvm(file) for file in filter(None, [path, test])), strict=True)
    y = np.concatenate(labels)
    if np.isnan(y).any():
        raise UserError(f"{path.name}: a line of it, or of its test file, has no label before its libsvm pairs.")
    first_index = 0 if any((part.indices == 0).any() for part in parts) else 1
    width = max(1, max(part.shape[1] for part in parts) - first_index)
    for part in parts:
        part.resize((part.shape[0], width + first_index))
    X = formats.resize_features(sparse.vstack(parts, format="csr"), first_index, width)
    is_test = np.arange(len(y)) >= len(labels[0]) if test else None
    schema = Schema(width=width, first_index=first_index, typed_labels=True)
    return Dataset("numbers", X, *encode_labels(y), is_test=is_test, schema=schema)


def declared_types(sheet: Sheet, options: TableOptions) -> dict[str, ColumnType]:
    """Collect the types that the user has set, by column."""
    listed = [(key, name) for key in DECLARED_TYPES for name in getattr(options, key)]
    return {sheet.find(name, f"`{key}`"): DECLARED_TYPES[key] for key, name in listed}


def sheet_dataset(
    reader: ColumnReader, label: Sequence[str], group: str | None, types: dict[str, ColumnType], time: str | None
) -> Dataset:
    """Build a data set from the labelled rows. Every column but the label, the group and the time is a feature."""
    whole = reader.sheet
    group = group and whole.find(group, "`group`")
    time = time and whole.find(time, "`by`")
    others = [name for name in whole.columns if name not in (group, time)]
    labels = [whole.find(name, "`label`") for name in label] or _default_label(whole, others)
    if time in labels:
        raise UserError(f"{whole.source}: column '{time}' cannot be both the label and the time.")
    if not (features := [name for name in others if name not in labels]):
        raise UserError(f"{whole.source}: has no column besides the label. Check `delimiter` and `ignore`.")
    rows = labelled_rows(reader, labels)
    reader = replace(reader, sheet=whole.take(rows))
    y, classes, soft_labels = read_labels(reader, labels)
    # A copy has its numbers in one block, whose rows pandas then takes at once and not column by column.
    columns = {name: reader.values(name, types.get(name), None) for name in features}
    frame = pd.DataFrame(columns, copy=len(features) > MANY_COLUMNS)
    typed_labels = soft_labels is None and labels[0] not in whole.strings
    schema = replace(schema_of(frame, reader.notations), label=tuple(labels), typed_labels=typed_labels)
    for name, column in frame.items():
        if name not in types:
            warn_if_useless(whole, name, column, reader.notations.get(name, Notation()))
    only_text = len(features) == 1 and is_text(frame.iloc[:, 0])
    return Dataset(
        "text" if only_text else "table",
        frame.iloc[:, 0].fillna("").to_numpy(dtype=object) if only_text else frame,
        y,
        classes,
        samples=None if len(rows) == len(whole) else rows,
        soft_labels=soft_labels,
        groups=read_groups(reader.sheet, group) if group else None,
        times=read_times(reader, time) if time else None,
        is_test=rows >= min(whole.appended) if whole.appended else None,
        schema=replace(schema, decimal=reader.decimal, missing=reader.missing, layout=whole.layout),
    )


def _default_label(sheet: Sheet, names: list[str]) -> list[str]:
    """Choose the label that `compare` would take or, where that is not clear, the last column."""
    guess = guess_label(sheet, names)
    if guess.column is None:
        rivals = [name for name in names[:-1] if name_key(name) in LABEL_NAMES] or names[:1]
        if name_key(rivals[0]) in LABEL_NAMES or has_words_first(sheet, names):
            message = f"the label is the last column, '{names[-1]}', and '{rivals[0]}' is a feature"
            warn(sheet.source, f"{message}. Set `label` if that is wrong")
    elif guess.column not in (names[-1], *sheet.label):
        warn(sheet.source, f"the label is '{guess.column}', {guess.reason}. Set `label` if that is wrong")
    return [guess.column or names[-1]]


def read_groups(sheet: Sheet, name: str) -> np.ndarray:
    """Number the groups that a column names, and give each row's number."""
    return pd.factorize(group_keys(sheet, name))[0]


def group_keys(sheet: Sheet, name: str) -> np.ndarray:
    """Name each row's group in one way, however the column spells it."""
    cells = sheet.cells(name)
    keys = np.array(list(map(value_key, cells.values)), dtype=object)
    if (keys == "").any():
        raise UserError(f"{cells.first(keys == '')[0]}: the group column '{name}' is empty. Give every row a group.")
    return keys[cells.codes]


def read_times(reader: ColumnReader, name: str) -> np.ndarray:
    """Read each row's time, as a date or a number. Words are refused: the alphabet's order is rarely that of time."""
    sheet = reader.sheet
    are_digits = not sheet.has_numbers(name) and any(map(PADDED.fullmatch, sheet.cells(name).values))
    column = reader.read(name, "number" if are_digits else None)
    subject = f"{sheet.source}: the time column '{name}'"
    advice = "Write dates as 2024-03-31"
    if column.dtype.kind != "f":
        example = brief(column.dropna().iloc[0])
        raise UserError(f"{subject} needs dates or numbers, but has values such as {example}. {advice}.")
    if not reader.notations[name].is_date and all(map(ENDS_IN_YEAR.fullmatch, sheet.text(name))):
        problem = "end in a year, so their order as numbers is not that of time"
        raise UserError(f"{subject} has values such as {sheet.text(name)[0]}, which {problem}. {advice}.")
    if (gaps := column.isna().to_numpy()).any():
        where = sheet.where(int(gaps.argmax()))
        raise UserError(f"{where}: has no time in column '{name}', like {gaps.sum():,} row(s) in all. Give each one.")
    return column.to_numpy()


def no_time_column(source: str) -> UserError:
    """Make the error for a split by time of data that has no columns."""
    return UserError(f"{source}: has no columns for `by` to name. Without `by`, the samples' own order is their time.")


def read_sheet(path: Path, reading: ReadHints) -> Sheet:
    """Read a table file of any supported format."""
    suffix = path.suffix.lower()
    if path.is_dir():
        files = some(sorted(file.name for file in path.rglob("*") if file.is_file())) or "nothing"
        raise UserError(f"{path.name}: holds {files}, not one table. Unpack any archive, and give one file.")
    if suffix == ".numbers":
        raise UserError(f"{path}: .numbers files are not supported. Export it as xlsx or CSV.")
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(path, reading)
    if suffix in WORKBOOK_SUFFIXES:
        return read_workbook(path, reading)
    return parse_sheet(read_bytes(path), path.name, reading, path.absolute() if path.is_file() else None)


def parse_sheet(content: bytes, source: str, reading: ReadHints, path: Path | None = None) -> Sheet:
    """Read any format that is text. `source` is the file's name, and `path` where it can be read again."""
    data, encoding = as_utf8(content, source, reading.encoding, reading.like.encoding if reading.like else None)
    start = re.sub("\r\n?", "\n", data[:SAMPLED_BYTES].decode(errors="ignore"))
    suffix = Path(source).suffix.lower()
    if suffix == ".arff" or re.match(r"(?:\s|%.*\n){0,1000}+@relation\b", start, re.IGNORECASE):
        sheet = formats.read_arff(decode(data, source, "utf-8"), source)
    elif suffix in JSON_SUFFIXES or formats.is_json(start):
        sheet = formats.read_json(decode(data, source, "utf-8"), source, reading)
    elif is_fasttext(start):
        sheet = read_fasttext(decode(data, source, "utf-8"), source)
    elif formats.is_libsvm(start):
        raise UserError(f"{source}: is in the libsvm format, which has no named columns. Use `loader: table` alone.")
    elif reading.header in (None, True) and formats.is_orange(start, source):
        sheet = formats.read_orange(decode(data, source, "utf-8"), source, reading)
    else:
        is_unchanged = data is content or encoding in ("utf-8", "utf-8-sig")
        sheet = read_delimited(data, source, reading, path if is_unchanged else None)
    return replace(sheet, layout=replace(sheet.layout, encoding=encoding))


def is_fasttext(text: str) -> bool:
    """Recognise fastText's `__label__` lines. A delimited file may have such labels too, but before a delimiter."""
    return bool(re.match(r"\s*__label__[^\s,;]+ |\s*[^\n\t,;]* __label__[^\s,;]+ *\n", text[:10_000]))


def read_fasttext(text: str, source: str) -> Sheet:
    """Read fastText's lines into the columns `label` and `text`."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    columns = {
        "label": np.array([";".join(FASTTEXT_LABEL.findall(line)) for line in lines.values()], dtype=object),
        "text": np.array([FASTTEXT_LABEL.sub("", line).strip() for line in lines.values()], dtype=object),
    }
    return Sheet(source, columns, np.array(list(lines)), Layout(tuple(columns)), label=("label",))


def read_parquet(path: Path, reading: ReadHints) -> Sheet:
    """Read a Parquet file. An index with a name is a column, as it would be in a CSV file."""
    parquet = import_extra("pyarrow.parquet", "tables", "Reading Parquet")
    data = read_bytes(path)
    try:
        file = parquet.ParquetFile(BytesIO(data), coerce_int96_timestamp_unit="us")  # in ns, Spark's years wrap
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    except UserError:
        raise
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is not a valid Parquet file ({error}).") from None
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return frame_to_sheet(frame, path.name, reading.expected)


def read_workbook(path: Path, reading: ReadHints) -> Sheet:
    """Read the right sheet of an Excel or OpenDocument workbook, with calamine."""
    sheets = _candidate_sheets(path, reading)
    name = next(iter(sheets)) if len(sheets) == 1 else _choose_sheet(sheets, path.name, reading)
    sheet = table_in_rows(sheets[name], path.name, reading)
    zeros = [column for column, cells in sheet.columns.items() if len(cells) >= MIN_SHEET_ROWS and set(cells) == {"0"}]
    if zeros:
        advice = "If a script wrote formulas there, calculate them in a spreadsheet and save the file"
        warn(path.name, f"every cell of column {some(map(repr, zeros))} is 0. {advice}")
    return replace(sheet, layout=replace(sheet.layout, sheet=name))


def _candidate_sheets(path: Path, reading: ReadHints) -> dict[str, SheetRows]:
    """Read the sheet that the user named, or else those that are visible or that an earlier file used."""
    data = BytesIO(read_bytes(path))
    earlier = reading.like and reading.like.sheet
    try:
        if zipfile.is_zipfile(data) and sum(part.file_size for part in zipfile.ZipFile(data).filelist) > 2 * MAX_BYTES:
            raise ValueError("it unpacks past the limit of 2 GiB")
        book = CalamineWorkbook.from_filelike(BytesIO(data.getvalue()))
        listed = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
        usual = [name for name, state in listed.items() if state == SheetVisibleEnum.Visible or name == earlier]
        names = [name for name in listed if name == reading.sheet] if reading.sheet else usual
        sheets = {name: _sheet_rows(book, name, with_type if reading.every_row else as_text) for name in names}
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is not a valid workbook ({error}). Save it again, as xlsx or CSV.") from None
    if not sheets:
        raise UserError(f"{path}: has no sheet '{reading.sheet or ''}'. {suggest(reading.sheet, listed)}")
    return sheets


def _sheet_rows(book: CalamineWorkbook, name: str, to_text: Callable[[object], str]) -> SheetRows:
    """Give a sheet's cells as text. A cell that is merged down a column stands for each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        merged = []
    rows = [list(map(to_text, values)) for values in sheet.to_python(skip_empty_area=False)]
    done = set()
    for (top, column), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if (row, column) in done:
                raise ValueError("merged cells overlap")
            done.add((row, column))
            if any(rows[row]) and column < len(rows[top]):
                rows[row][column] = rows[top][column]
    return rows


def _choose_sheet(sheets: dict[str, SheetRows], source: str, reading: ReadHints) -> str:
    """Choose the only sheet with the wanted columns. For prediction, prefer one of those that has no labels."""
    tables: dict[str, Sheet] = {}
    for name, rows in sheets.items():
        with suppress(UserError), warnings.catch_warnings(action="ignore"):
            tables[name] = table_in_rows(rows, source, reading)
    wanted = reading.needed or reading.expected
    large = [name for name, rows in sheets.items() if sum(filled(cells) > 1 for cells in rows) >= MIN_SHEET_ROWS]
    fitting = [name for name, table in tables.items() if wanted and all(map(table.lookup, wanted))]
    fitting = fitting if reading.like else [name for name in fitting if name in large]
    labelled = [name for name, table in tables.items() if _has_labels(table, reading.label or LABEL_NAMES)]
    choices = fitting or large or list(tables) or list(sheets)
    if reading.wants_labels:
        likely, reason = [name for name in choices if name in labelled] or choices, "the only one with labels"
    elif reading.every_row and (unlabelled := [name for name in fitting if name not in labelled]):
        likely, reason = unlabelled, "which has the model's columns, and rows without a label"
    elif reading.like and reading.like.sheet in choices:
        likely, reason = [str(reading.like.sheet)], "as in training"
    elif fitting:
        likely, reason = fitting, f"the only one with the column {some(map(repr, wanted))}"
    else:
        likely, reason = [name for name in choices if name in labelled] or choices, "the only one with a label"
    if len(likely) > 1 and (fitting or large):
        raise UserError(f"{source}: has tables on several sheets. Set `sheet` to one of: {', '.join(likely)}.")
    if others := [name for name in dict.fromkeys([*fitting, *large]) if name != likely[0]]:
        message = f"read the sheet '{likely[0]}', {reason}, and not {some(map(repr, others))}"
        warn(source, f"{message}; set `sheet` if that is wrong")
    return likely[0]


def _has_labels(table: Sheet, names: tuple[str, ...]) -> bool:
    """Tell whether a column of one of these names is mostly filled."""
    return any(2 * filled(list(table.text(name))) > len(table) for name in filter(None, map(table.lookup, names)))
