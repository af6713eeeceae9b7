"""Where a table starts, and whether its first row holds names."""

import warnings
from collections import Counter
from collections.abc import Collection

from bench.data.tables.dates import looks_like_date
from bench.data.tables.numbers import MISSING, is_missing_number, looks_like_number, parse_bound
from bench.data.tables.sheet import Reading, Row, column_key

SAMPLE_ROWS = 2000
SAMPLE_VALUES = 100
MOST_TITLE_ROWS = 50
MOST_WORDS_IN_A_NAME = 8
FULL_SHARE = 0.6  # of the cells that most rows fill; a title has fewer
NUMERIC_SHARE = 0.8


def extent(cells: list[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: list[Row], width: int, source: str, reading: Reading) -> tuple[int, bool]:
    """The position of the table's first row, and whether that is a header. `width` is most rows'."""
    header, expected = reading.header, reading.expected
    if reading.like and not (header and reading.every_row):  # for a test file, `header` describes the first one
        return _after_an_earlier_file(rows, width, reading)
    if not (header is None or isinstance(header, bool)):
        return next((index for index, (line, _) in enumerate(rows) if line >= header), len(rows)), True
    start = _first_full_row(rows, width, expected)
    if header is None:
        header = _is_header(rows[start : start + SAMPLE_ROWS], expected)
        if header and not expected and any(len(cell.split()) > MOST_WORDS_IN_A_NAME for cell in rows[start][1]):
            message = f"line {rows[start][0]} is taken as the header; set `header: false` if it is data"
            warnings.warn(f"{source}: {message}.", stacklevel=2)
    while not header and start and len(above := rows[start - 1][1]) >= width and filled(above) > 1:
        start -= 1  # a row with many values missing
    return start, header


def count_names(cells: list[str], names: Collection[str]) -> int:
    return len(set(map(column_key, cells)) & set(map(column_key, names)))


def _after_an_earlier_file(rows: list[Row], width: int, reading: Reading) -> tuple[int, bool]:
    """Its names mark the header. Without them, a row is taken for a title or a header only on good evidence."""
    assert reading.like
    names = set(reading.like.names)
    best = max(range(min(len(rows), MOST_TITLE_ROWS)), key=lambda index: count_names(rows[index][1], names))
    cells = rows[best][1]
    some_will_do = not all(map(looks_like_number, names)) and 2 * count_names(cells, names) >= filled(cells)
    if some_will_do or count_names(cells, reading.needed) == len(reading.needed):
        return best, True
    start = _first_full_row(rows, width, ())
    if reading.every_row:  # a row with few values is no title
        start = next(index for index, (_, cells) in enumerate(rows) if index == start or len(cells) >= width)
    rows = rows[start : start + SAMPLE_ROWS]
    if reading.header is False or (above_numbers := _word_above_numbers(rows)):
        return start, reading.header is not False
    all_words = above_numbers is None and not any(map(_is_quantity, rows[0][1]))
    return start, all_words and reading.like.has_header and _is_header(rows, ())


def names_by_position(names: list[str], body: list[list[str]], source: str, reading: Reading) -> list[str]:
    """An earlier file's names, if it or this one has no header, and the numbers of columns match."""
    like = reading.like
    if not like or (any(names) and (like.has_header or count_names(names, like.names))):
        return []
    unlabelled = [name for name in like.names if name not in reading.label]
    for size in (len, extent):
        width = Counter(size(cells) for cells in body).most_common(1)[0][0]
        for known in (known for known in (like.names, unlabelled, reading.needed) if len(known) == width):
            if like.has_header:
                warnings.warn(f"{source}: has no header, so its columns are matched by position.", stacklevel=2)
            return list(known)
    return []


def _names_a_column(cells: list[str], rows: list[Row], expected: Collection[str]) -> bool:
    """Whether a cell is an expected name. One that other rows have in its column too is a value."""
    keys = {column_key(name) for name in expected}
    return any(
        not any(other != cells and other[index : index + 1] == [cell] for _, other in rows[:SAMPLE_ROWS])
        for index, cell in enumerate(cells)
        if column_key(cell) in keys
    )


def _first_full_row(rows: list[Row], width: int, expected: Collection[str]) -> int:
    usual = Counter(filled(cells) for _, cells in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    least_filled = min(usual, max(2, FULL_SHARE * usual))
    least_cells = width - 1 if width > 2 else width  # R's header has no name for the row numbers

    def is_full(index: int) -> bool:
        cells = rows[index][1]
        if filled(cells) < least_filled or len(cells) < least_cells:
            return False
        return len(cells) >= width or width > 3 or _is_header_one_short(rows[index : index + SAMPLE_VALUES])

    full = list(filter(is_full, range(min(len(rows), MOST_TITLE_ROWS))))
    named = next((index for index in full if expected and _names_a_column(rows[index][1], rows, expected)), None)
    if named is not None:
        return named
    # A row that starts with # is a comment if a header follows it; numpy marks its header so.
    plain = next((index for index in full if not rows[index][1][0].startswith("# ")), 0)
    commented = [plain] if full and plain > full[0] and _is_header(rows[plain : plain + SAMPLE_ROWS], ()) else []
    return [*commented, *full, 0][0]


def _is_header_one_short(rows: list[Row]) -> bool:
    """As opposed to a title with a comma in it, above the header."""
    return len(rows) > 2 and _word_above_numbers(rows[1:]) is False


def _is_quantity(cell: str) -> bool:
    return any(parse_bound(cell, mark) is not None for mark in (".", ",")) or looks_like_date(cell)


def _columns_below(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of the first row, with the filled cells below it."""
    below = [cells for _, cells in rows[1:]]
    return [
        (cell.strip(), [cells[index].strip() for cells in below if index < len(cells) and cells[index].strip()])
        for index, cell in enumerate(rows[0][1])
    ]


def _are_numbers(values: list[str]) -> bool:
    sample = [value for value in values[:SAMPLE_VALUES] if not is_missing_number(value)]
    return sum(map(_is_quantity, sample)) > NUMERIC_SHARE * len(sample)


def _word_above_numbers(rows: list[Row]) -> bool | None:
    """None if no column holds numbers."""
    has_numbers = False
    for cell, values in _columns_below(rows[: 2 * SAMPLE_VALUES]):
        if _are_numbers(values):
            if not _is_quantity(cell) and not is_missing_number(cell):
                return True
            has_numbers = True
    return False if has_numbers else None


def _is_header(rows: list[Row], expected: Collection[str]) -> bool:
    """Whether the first row is unlike the rows below it."""
    first = [cell.strip() for cell in rows[0][1]]
    numbered = len(first) > 2 and first == [str(number) for number in range(len(first))]  # as pandas writes it
    rivals = rows if any(map(looks_like_number, first)) else []  # a column of spam and ham may be named spam
    if len(rows) == 1 or numbered or _names_a_column(rows[0][1], rivals, expected):
        return True
    if above_numbers := _word_above_numbers(rows):
        return True
    if "?" in first:  # a gap, and never a name
        return False
    recurring = novel = 0
    for cell, values in _columns_below(rows):
        keys = set(map(column_key, set(values)))
        if cell.lower() not in MISSING and not _are_numbers(values) and len(keys) <= max(2, len(values) / 2):
            recurring += column_key(cell) in keys
            novel += column_key(cell) not in keys
    return novel >= recurring if novel or recurring else above_numbers is None
