"""Read the right sheet of an Excel or OpenDocument workbook, by calamine."""

import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bench.data.tables.layout import filled, table_in_rows
from bench.data.tables.sheet import LABEL_NAMES, Reading, Sheet
from bench.errors import UserError, some, suggest
from bench.spelling import as_text
from bench.textfile import MAX_BYTES, read_bytes

MIN_ROWS = 3  # of a table, with its header; fewer are notes

Rows = list[list[str]]


def read_workbook(path: Path, reading: Reading) -> Sheet:
    sheets = _sheets(path, reading)
    name = next(iter(sheets)) if len(sheets) == 1 else _choose(sheets, path.name, reading)
    sheet = table_in_rows(sheets[name], path.name, reading)
    if zeros := [column for column, cells in sheet.columns.items() if len(cells) >= MIN_ROWS and set(cells) == {"0"}]:
        advice = "If a script wrote formulas there, calculate them in a spreadsheet and save the file"
        warnings.warn(f"{path.name}: every cell of column {some(map(repr, zeros))} is 0. {advice}.", stacklevel=2)
    return replace(sheet, layout=replace(sheet.layout, sheet=name))


def _sheets(path: Path, reading: Reading) -> dict[str, Rows]:
    """The one that the user named; or else those that are visible, or that an earlier file used."""
    data, earlier = BytesIO(read_bytes(path)), reading.like and reading.like.sheet
    try:
        if zipfile.is_zipfile(data) and sum(part.file_size for part in zipfile.ZipFile(data).filelist) > 2 * MAX_BYTES:
            raise ValueError("it unpacks past the limit of 2 GiB")
        book = CalamineWorkbook.from_filelike(BytesIO(data.getvalue()))
        listed = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
        usual = [name for name, state in listed.items() if state == SheetVisibleEnum.Visible or name == earlier]
        names = [name for name in listed if name == reading.sheet] if reading.sheet else usual
        sheets = {name: _rows(book.get_sheet_by_name(name)) for name in names}
    except Exception as error:  # damage can surface anywhere in the reader
        raise UserError(f"{path}: is not a valid workbook ({error}). Save it again, as xlsx or CSV.") from None
    if not sheets:
        raise UserError(f"{path}: has no sheet '{reading.sheet or ''}'. {suggest(reading.sheet, listed)}")
    return sheets


def _rows(sheet: CalamineSheet) -> Rows:
    """A cell that is merged down a column stands for each of its rows."""
    rows = [list(map(as_text, values)) for values in sheet.to_python(skip_empty_area=False)]
    done = set()
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if (row, column) in done:
                raise ValueError("merged cells overlap")
            done.add((row, column))
            if any(rows[row]) and column < len(rows[top]):
                rows[row][column] = rows[top][column]
    return rows


def _choose(sheets: dict[str, Rows], source: str, reading: Reading) -> str:
    """The only sheet with the wanted columns. To be labelled, the only one of those that has no labels."""
    tables: dict[str, Sheet] = {}
    for name, rows in sheets.items():
        with suppress(UserError), warnings.catch_warnings(action="ignore"):
            tables[name] = table_in_rows(rows, source, reading)
    wanted = reading.needed or reading.expected
    large = [name for name, rows in sheets.items() if sum(filled(cells) > 1 for cells in rows) >= MIN_ROWS]
    fitting = [name for name, table in tables.items() if wanted and all(map(table.lookup, wanted))]
    fitting = fitting if reading.like else [name for name in fitting if name in large]
    labelled = [name for name, table in tables.items() if _has_labels(table, reading.label or LABEL_NAMES)]
    choices = fitting or large or list(tables) or list(sheets)
    if reading.every_row and (unlabelled := [name for name in fitting if name not in labelled]):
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
        warnings.warn(f"{source}: {message}; set `sheet` if that is wrong.", stacklevel=2)
    return likely[0]


def _has_labels(table: Sheet, names: tuple[str, ...]) -> bool:
    """Whether a column of one of these names is mostly filled."""
    return any(2 * filled(list(table.text(name))) > len(table) for name in filter(None, map(table.lookup, names)))
