"""Read the text formats that are more than delimited rows: libsvm, Orange's tables, JSON and ARFF.

`loader` recognises a file's format, and calls its reader here. libsvm gives a sparse matrix, and the others a `Sheet`.
"""

import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import arff
import numpy as np
import pandas as pd
from pydantic import JsonValue
from scipy import sparse

from bench.data.tables.delimited import first_rows, read_delimited
from bench.data.tables.layout import table_in_rows
from bench.data.tables.sheet import LABEL_NAMES, ReadHints, Sheet, check_size, frame_to_sheet, warn
from bench.errors import UserError, some
from bench.utils.files import read_text
from bench.utils.rows import Matrix
from bench.utils.spelling import as_text

# libsvm
LINE = re.compile(r"\s*(?:[+-]?[\d.,eE+]+\s+)?(?:qid:\d+\s+)?(?:\d+:[+-]?[\d.]+(?:[eE][+-]?\d+)?(?:\s+|$))++")
SAMPLED_CHARACTERS = 2**16
MAX_FEATURES = 5_000_000
MAX_DENSE_FEATURES = 1000
MAX_DENSE_CELLS = 50_000_000

# Orange
TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|numeric|categorical")
ROLE = re.compile(r"[cmiw]|class|meta|ignore|weight|[\w-]+=.*")
NO_FEATURE = {"m", "meta", "i", "ignore", "w", "weight"}

# JSON
MAX_JSON_CHARACTERS = 2**28
MAX_DEPTH = 30
NOT_SPACE = re.compile(r"\S")
SURROGATE = re.compile("[\ud800-\udfff]")
TOO_DEEP = f"is nested past the limit of {MAX_DEPTH} levels"

# ARFF
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
COMMENT = re.compile(rf"({QUOTED})|%.*")
TOKEN = re.compile(rf"({QUOTED})|\s*,\s*|\s+")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
WEIGHT = re.compile(r"(?<=[^\s,])[\s,]*\{\s*[\d.eE+-]+\s*\}$")
TRIVIAL = re.compile(r"[^\s%{\\]*[^\s%{,]")
ESCAPE = re.compile(r"""(\\(?:[\\"'tnrbf0-7]|u[0-9a-fA-F]{4}))|\\(.)""")
DATE_LETTERS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
DATE_LETTERS |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
DATE_LETTERS |= {"EEE": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"}


def is_libsvm(text: str) -> bool:
    """Tell whether most of the first lines are a label and `index:value` pairs. A lone time, such as 10:30, is not."""
    sample = text if len(text) <= SAMPLED_CHARACTERS else text[:SAMPLED_CHARACTERS].rpartition(" ")[0]
    uncommented = [line.partition("#")[0].strip() for line in sample.split("\n")[:50]]
    lines = [line for line in uncommented if len(line.split()) > 1]
    return bool(lines) and 2 * sum(bool(LINE.fullmatch(line)) for line in lines) > len(lines)


def is_libsvm_file(path: Path) -> bool:
    """Tell whether a file starts in the libsvm format."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return is_libsvm(file.read(SAMPLED_CHARACTERS + 1))


def read_libsvm(path: Path) -> tuple[sparse.csr_array, np.ndarray]:
    """Read a libsvm file's features, at their indices as written, and its labels."""
    return parse_libsvm(read_text(path), path.name)


def parse_libsvm(text: str, source: str) -> tuple[sparse.csr_array, np.ndarray]:
    """Parse text in the libsvm format into features and labels. A line without a label gets NaN."""
    lines = re.sub(r"(?m)^[ \t]*(?=\d+:)", "nan ", text).split("\n")
    try:
        X, y = _parse_libsvm(lines)
    except (ValueError, OverflowError):
        low, high = 0, len(lines)
        while high - low > 1:  # bisect, as scikit-learn does not say which line is wrong
            middle = (low + high) // 2
            low, high = (middle, high) if _libsvm_error(lines[low:middle]) is None else (low, middle)
        reason = _libsvm_error(lines[low:high])
        raise UserError(f"{source}, line {high}: is not valid in the libsvm format ({reason}).") from None
    if X.shape[1] > MAX_FEATURES:
        raise UserError(f"{source}: has a feature's index past the limit of {MAX_FEATURES:,}.")
    return sparse.csr_array(X), y


def _parse_libsvm(lines: list[str]) -> tuple[sparse.csr_matrix, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(BytesIO("\n".join(lines).encode()), zero_based=True)
    if not np.isfinite(X.data).all():
        raise ValueError("a value is not finite")
    return X, y


def _libsvm_error(lines: list[str]) -> str | None:
    try:
        _parse_libsvm(lines)
    except (ValueError, OverflowError) as error:
        return str(error)[:100]
    return None


def resize_features(X: sparse.csr_array, first_index: int, width: int) -> Matrix:
    """Cut or pad `X` to `width` features from `first_index` on, and make it dense if they are few."""
    X = X[:, first_index:]
    if X.shape[1] > width:
        warnings.warn(f"features past the {width:,} that training had are left out.", stacklevel=2)
    X.resize((X.shape[0], width))
    return X.toarray() if width <= MAX_DENSE_FEATURES and X.shape[0] * width <= MAX_DENSE_CELLS else X


def _orange_header(text: str) -> tuple[str, list[str], list[set[str]]]:
    """Give the delimiter, and each column's type and roles."""
    names, *lines = [*text.split("\n", 3)[:3], "", ""]
    delimiter = "\t" if "\t" in names else ","
    types, roles = (next(iter(first_rows(line.encode(), delimiter)), []) for line in lines[:2])
    return delimiter, [cell.strip() for cell in types], [set(re.split(r"(?<!\\) ", role)) - {""} for role in roles]


def is_orange(start: str, source: str) -> bool:
    """Recognise Orange's lines of types (or values) and roles. `c` and `d` may be data, so it takes a second sign."""
    _, types, roles = _orange_header(start)
    flags = set().union(*roles)
    are_types = len(types) > 1 and all(TYPE.fullmatch(cell) or " " in cell for cell in filter(None, types))
    is_marked = "class" in flags or (source.lower().endswith(".tab") and any(map(TYPE.fullmatch, types)))
    return are_types and is_marked and all(map(ROLE.fullmatch, flags))


def read_orange(text: str, source: str, reading: ReadHints) -> Sheet:
    """Read a table under Orange's names, types and roles. A `meta` column stays if named, or if no feature is left."""
    delimiter, types, roles = _orange_header(text)
    lines = text.split("\n", 3)
    plain = replace(reading, header=1, like=None, delimiter=delimiter, as_written=True)
    sheet = read_delimited("\n\n\n".join([lines[0], *lines[3:]]).encode(), source, plain)
    roles_of = {name: flags for name, flags in zip(sheet.layout.names, roles, strict=False) if name in sheet.columns}
    typed = zip(sheet.layout.names, types, strict=False)
    declared = {name for name, cell in typed if cell in ("d", "discrete", "categorical") or " " in cell}
    label = tuple(name for name in roles_of if roles_of[name] & {"c", "class"})[:1]
    named = {*map(sheet.lookup, reading.expected), *label}
    unused = [name for name in roles_of if roles_of[name] & NO_FEATURE and name not in named]
    if unused and set(sheet.columns) - {*unused, *label}:
        warn(source, f"left out {some(unused)}, which it marks as no features")
        sheet = sheet.without(unused)
    texts = {name: sheet.text(name) for name in sheet.columns}
    columns = {name: np.where(np.isin(cells, ["?", "~"]), "", cells) for name, cells in texts.items()}
    return replace(sheet, columns=columns, declared=frozenset(declared), label=label)


def is_json(text: str) -> bool:
    """Tell whether a text starts like a JSON object, or a list of them."""
    return bool(re.match(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:', text))


def read_json(text: str, source: str, reading: ReadHints) -> Sheet:
    """Read JSON or JSON Lines. A nested object's keys are joined by dots."""
    if len(text) > MAX_JSON_CHARACTERS:
        raise UserError(f"{source}: is past the limit of {MAX_JSON_CHARACTERS // 2**20} MiB for JSON. Save it as CSV.")
    values, lines = _json_values(text, source)
    records = values if len(values) > 1 else _json_records(values[0])
    rows = [record for record in records if isinstance(record, list)]
    if rows and len(rows) == len(records):
        return table_in_rows([[_without_surrogates(as_text(cell)) for cell in row] for row in rows], source, reading)
    if all(isinstance(record, str) for record in records):
        records = [{"text": record} for record in records]
    if not records or not all(isinstance(record, dict) for record in records):
        raise UserError(f"{source}: holds no table. Write a list of objects, or one object on each line.")
    flat = [_flatten(record, source) for record in records if isinstance(record, dict)]
    names = list(dict.fromkeys(name for record in flat for name in record))
    check_size(source, len(flat), len(names))
    frame = pd.DataFrame({name: pd.Series([record.get(name) for record in flat], dtype=object) for name in names})
    sheet = frame_to_sheet(frame, source, [*reading.expected, "label", "labels"])
    sheet = replace(sheet, label=tuple(filter(None, map(sheet.lookup, LABEL_NAMES[:3])))[:1])  # keys have no order
    return replace(sheet, lines=np.array(lines), unit="line") if len(values) > 1 else sheet


def _json_values(text: str, source: str) -> tuple[list[JsonValue], list[int]]:
    """Decode one value after another, and give the lines on which they start."""
    values: list[JsonValue] = []
    lines = []
    decoder = json.JSONDecoder()
    start = end = 0
    line = 1
    while (next_value := NOT_SPACE.search(text, end)) or not values:  # an empty text is an error, too
        previous = start
        start = next_value.start() if next_value else len(text)
        line += text.count("\n", previous, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise UserError(f"{source}, line {line}: {TOO_DEEP}.") from None
        except ValueError as error:
            reason = getattr(error, "msg", "a number is too long")
            raise UserError(f"{source}, line {getattr(error, 'lineno', line)}: is not valid JSON ({reason}).") from None
        values.append(value)
        lines.append(line)
    return values, lines


def _json_records(document: JsonValue) -> Sequence[JsonValue]:
    """Find the rows of a whole document, in each of the shapes that pandas writes, or under a key such as `data`."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)]
    lists = [part for part in document.values() if isinstance(part, list)]
    if tables := [part for part in lists if part and isinstance(part[0], dict)]:
        return tables[0] if len(tables) == 1 else []
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    objects = [part for part in document.values() if isinstance(part, dict)]
    if not objects or len(objects) < len(document):
        return [document]
    # The rows are the level whose keys are numbers, or else the longer one.
    outer_numbered, inner_numbered = (all(map(str.isdigit, keys)) for keys in (document, objects[0]))
    by_column = len(objects[0]) > len(objects) if outer_numbered == inner_numbered else inner_numbered
    if by_column and all(part.keys() == objects[0].keys() for part in objects):
        return [{name: part[key] for name, part in zip(document, objects, strict=True)} for key in objects[0]]
    return objects


def _flatten(record: dict[str, JsonValue], source: str, prefix: str = "", depth: int = 1) -> dict[str, JsonValue]:
    if depth > MAX_DEPTH:
        raise UserError(f"{source}: {TOO_DEEP}.")
    flat: dict[str, JsonValue] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flatten(value, source, f"{prefix}{key}.", depth + 1)
        else:
            flat[_without_surrogates(prefix + key)] = _without_surrogates(value) if isinstance(value, str) else value
    return flat


def _without_surrogates(text: str) -> str:
    """Replace half an emoji, which JSON can escape but no file could hold."""
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def read_arff(text: str, source: str) -> Sheet:
    """Read ARFF as Weka does. liac-arff knows only its plainest spelling, so each line is first brought to that."""
    lines = [line if TRIVIAL.fullmatch(line) else COMMENT.sub(_unescaped, line).strip() for line in text.split("\n")]
    start = next((number for number, line in enumerate(lines, 1) if line.lower() == "@data"), len(lines))
    attributes = {number: match for number, line in enumerate(lines[:start]) if (match := ATTRIBUTE.fullmatch(line))}
    row_lines = np.array([number for number, line in enumerate(lines[start:], start + 1) if line], dtype=int)
    check_size(source, len(row_lines), len(attributes))
    head = ["@relation data" if line.lower().startswith("@relation") else line for line in lines[:start]]
    types = [_arff_type(match[2], f"{source}, line {number + 1}") for number, match in attributes.items()]
    for (number, match), (arff_type, _) in zip(attributes.items(), types, strict=True):
        head[number] = f"@attribute {match[1]} {arff_type}"
    if any(WEIGHT.search(line) for line in lines[start:] if line.endswith("}")):
        warn(source, "gives rows weights, which are not used")
    content = _load_arff([*head, *(_plain_arff_row(line, len(types)) for line in lines[start:])], source)
    if len(content["attributes"]) != len(types) or len(content["data"]) != len(row_lines):
        raise UserError(f"{source}: is not valid ARFF. Write each `@attribute`, and `@data`, on a line of its own.")
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    for (name, cells), (arff_type, date_format) in zip(frame.items(), types, strict=True):
        frame[name] = cells.astype({"numeric": float, "string": object}.get(arff_type, "category"))
        with suppress(ValueError, re.error):  # the dates are then read like any table's
            frame[name] = pd.to_datetime(cells, format=date_format, utc=True) if date_format else frame[name]
    sheet = replace(frame_to_sheet(frame, source), lines=row_lines, unit="line")
    return replace(sheet, label=tuple(sheet.declared.intersection(sheet.layout.names[-1:])))


def _unescaped(match: re.Match[str]) -> str:
    """Drop a comment. In a quoted value, drop a backslash that starts no escape, as Weka does."""
    return ESCAPE.sub(r"\1\2", match[1] or "")


def _load_arff(lines: list[str], source: str) -> dict[str, list]:
    try:
        return arff.load(lines)
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        try:
            reason = str(error)
        except (TypeError, ValueError):  # the library formats the offending line with %, and trips on one in it
            reason = f"{type(error).__name__} at line {getattr(error, 'line', '?')}."
        raise UserError(f"{source}: is not valid ARFF: {reason[:300]}") from None


def _with_commas(text: str) -> str:
    return TOKEN.sub(lambda match: match[1] or ",", text.strip())


def _arff_type(declared: str, where: str) -> tuple[str, str]:
    """Give an attribute's type as liac-arff spells it, and a date's format."""
    word, *rest = declared.split(None, 1) or [""]
    if declared.startswith("{") and declared.endswith("}"):
        return f"{{{_with_commas(declared[1:-1]).strip(',')}}}", ""
    if word.lower().startswith(("numeric", "real", "integer")):
        return "numeric", ""
    if word.lower() == "date":
        pattern = rest[0][1:-1] if rest and rest[0][0] in "'\"" else "".join(rest)
        strftime = re.sub(r"'(.*?)'|([a-zA-Z])\2*", lambda run: run[1] or DATE_LETTERS.get(run[0], run[0]), pattern)
        return "string", strftime or "ISO8601"
    if word.lower() == "string":
        return "string", ""
    raise UserError(f"{where}: ARFF attributes of the type {word[:40]!r} are not supported.")


def _plain_arff_row(line: str, width: int) -> str:
    if not line or TRIVIAL.fullmatch(line):
        return line
    line = WEIGHT.sub("", line) if line.endswith("}") else line
    if line.startswith("{"):
        return line
    line = _with_commas(line)
    surplus = re.sub(QUOTED, "", line).count(",") + 1 - width
    return line[:-surplus] if surplus > 0 and line.endswith("," * surplus) else line
