"""Work out a text table's delimiter and quotes from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from typing import Any

from bench.data.tables.numbers import looks_like_number
from bench.data.tables.sheet import Row
from bench.errors import UserError

DELIMITERS = "\t;|,"  # a comma comes last, as it also turns up in numbers and sentences
SPACES = " "  # any run of spaces and tabs
QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
SAMPLED_BYTES = 2**20
SAMPLED_ROWS = 200
NEARLY = 0.8
MIN_SINGLE_QUOTED = 0.1  # cells for each row; fewer may be quotations

csv.field_size_limit(2**30)


@dataclass(frozen=True)
class Dialect:
    """How cells are set apart. With no `quote`, every line is a row."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Keywords that mean the same to `csv.reader` and to `pandas.read_csv`."""
        quoting = {"quotechar": self.quote, "skipinitialspace": True} if self.quote else {"quoting": csv.QUOTE_NONE}
        return {"delimiter": self.delimiter, "escapechar": self.escape, **quoting}

    def rows(self, data: bytes, source: str = "", strict: bool = True) -> Iterator[Row]:
        """Go through UTF-8 data row by row. If `strict`, a stray quote is refused."""
        reader = csv.reader(TextIOWrapper(BytesIO(data), "utf-8", "replace"), strict=strict, **self.options)
        line = 1
        try:
            for cells in reader:
                yield line, cells if self.quote else list(map(unquote, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{source}, line {line}: a quote is not closed where its cell ends ({error}). "
                'Put the whole cell in quotes, and write a quote inside it as "".'
            ) from None


def unquote(cell: str) -> str:
    return match[1].replace('""', '"') if cell[:1] == '"' and (match := QUOTED.fullmatch(cell)) else cell


def dialect_of(data: bytes, delimiter: str) -> Dialect:
    """Choose the quotes. Labelled lines have none, and a message may well start with one."""
    sample, edge = data[:SAMPLED_BYTES], re.escape(delimiter)
    if b"'" in sample:
        lines = sample.decode(errors="ignore").split("\n")[: 10 * SAMPLED_ROWS]
        pattern = rf"(?<![^{edge}\n]) *('(?:\\'|''|[^'\n])*+'|\"[^\"\n]*\")(?![^{edge}\r\n])"
        quoted = re.findall(pattern, "\n".join(lines))
        single = [cell for cell in quoted if cell[0] == "'"]
        are_meant = len(single) >= MIN_SINGLE_QUOTED * len(lines) or any(delimiter in cell for cell in single)
        dialect = Dialect(delimiter, "'", "\\" if any("\\'" in cell[:-1] for cell in single) else None)
        if are_meant and 2 * len(single) > len(quoted) and _quotes_hold(data, dialect):
            return dialect
    if delimiter == "\t" and not (b'"' in data and _quotes_hold(data, Dialect(delimiter))):
        return Dialect(delimiter, quote="")
    return Dialect(delimiter)


def _quotes_hold(data: bytes, dialect: Dialect) -> bool:
    """Whether no quote is stray, or swallows other rows."""
    try:
        return not any("\n" in cell and dialect.delimiter in cell for _, cells in dialect.rows(data) for cell in cells)
    except UserError:
        return False


def singly_spaced(data: bytes) -> bytes:
    """Prepare a table whose delimiter is any run of spaces and tabs."""
    return b"\n".join(line.strip() for line in data.replace(b"\t", b" ").splitlines())


def first_rows(data: bytes, delimiter: str) -> list[list[str]]:
    """The first rows that are not blank, as this delimiter would split them."""
    sample = b"\n".join(data[:SAMPLED_BYTES].split(b"\n", 10 * SAMPLED_ROWS)[: 10 * SAMPLED_ROWS])
    sample = singly_spaced(sample) if delimiter == SPACES else sample
    rows = islice(dialect_of(sample, delimiter).rows(sample, strict=False), SAMPLED_ROWS)
    return [cells for _, cells in rows if "".join(cells).strip()]


def likeliest_delimiter(data: bytes) -> str:
    """The one that gives the most rows one and the same number of cells."""
    shapes = {delimiter: _shape(first_rows(data, delimiter)) for delimiter in DELIMITERS}
    best = max(agreement for agreement, _ in shapes.values())
    choice = next(each for each, (agreement, _) in shapes.items() if agreement >= NEARLY * best) if best else ","
    return SPACES if _spaces_are_better(data, choice, *shapes[choice]) else choice


def _shape(rows: list[list[str]]) -> tuple[float, int]:
    """The usual number of cells, if it is over one, after the share of the rows that have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(rows), 1), width


def _spaces_are_better(data: bytes, other: str, agreement: float, width: int) -> bool:
    """Spaces are in every sentence, so they come last. They beat tabs that are doubled, and decimal commas."""
    rows = first_rows(data, SPACES)
    own_agreement, own_width = _shape(rows)
    if own_agreement < max(NEARLY, agreement):
        return False
    if agreement < 0.5 or (other == "\t" and own_width == width and own_agreement > agreement):
        return True
    numbers, others = (sum(map(looks_like_number, chain(*each))) for each in (rows, first_rows(data, other)))
    return numbers > others and (own_agreement > agreement or 2 * numbers > sum(map(len, rows)))
