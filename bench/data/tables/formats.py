"""libsvm's lines of a label and `index:value` pairs, read by scikit-learn."""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import arff
import numpy as np
import pandas as pd
from scipy import sparse

from bench.data.tables.delimited import first_rows, read_delimited
from bench.data.tables.layout import table_in_rows
from bench.data.tables.sheet import LABEL_NAMES, Reading, Sheet, check_size, frame_to_sheet
from bench.errors import UserError, some
from bench.utils.files import read_text
from bench.utils.spelling import as_text

LINE = re.compile(r"\s*(?:[+-]?[\d.,eE+]+\s+)?(?:qid:\d+\s+)?(?:\d+:[+-]?[\d.]+(?:[eE][+-]?\d+)?(?:\s+|$))++")
SAMPLED_CHARACTERS = 2**16
MAX_FEATURES = 5_000_000
MAX_DENSE_FEATURES = 1000
MAX_DENSE_CELLS = 50_000_000


def is_libsvm(text: str) -> bool:
    """Whether most of the first lines are such pairs. A column of times, such as 10:30, has no label before them."""
    sample = (
        text[:SAMPLED_CHARACTERS] if len(text) <= SAMPLED_CHARACTERS else text[:SAMPLED_CHARACTERS].rpartition(" ")[0]
    )
    lines = [
        line for line in (line.partition("#")[0].strip() for line in sample.split("\n")[:50]) if len(line.split()) > 1
    ]
    return bool(lines) and 2 * sum(bool(LINE.fullmatch(line)) for line in lines) > len(lines)


def holds_libsvm(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return is_libsvm(file.read(SAMPLED_CHARACTERS + 1))


def read_libsvm(path: Path) -> tuple[sparse.csr_array, np.ndarray]:
    """The features by their indices as written, and the labels."""
    return libsvm_in(read_text(path), path.name)


def libsvm_in(text: str, source: str) -> tuple[sparse.csr_array, np.ndarray]:
    """A line without a label gets NaN."""
    lines = re.sub(r"(?m)^[ \t]*(?=\d+:)", "nan ", text).split("\n")
    try:
        X, y = _parsed(lines)
    except (ValueError, OverflowError):
        low, high = 0, len(lines)
        while high - low > 1:  # the library does not say where
            low, high = (middle, high) if _fault(lines[low : (middle := (low + high) // 2)]) is None else (low, middle)
        raise UserError(
            f"{source}, line {high}: is not valid in the libsvm format ({_fault(lines[low:high])})."
        ) from None
    if X.shape[1] > MAX_FEATURES:
        raise UserError(f"{source}: has a feature's index past the limit of {MAX_FEATURES:,}.")
    return sparse.csr_array(X), y


def _parsed(lines: list[str]) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(BytesIO("\n".join(lines).encode()), zero_based=True)
    if not np.isfinite(X.data).all():
        raise ValueError("a value is not finite")
    return X, y


def _fault(lines: list[str]) -> str | None:
    try:
        _parsed(lines)
    except (ValueError, OverflowError) as error:
        return str(error)[:100]
    return None


def fitted_to(X: sparse.csr_array, first_index: int, width: int) -> Any:
    """Exactly these features, and dense where they are few."""
    X = X[:, first_index:]
    if X.shape[1] > width:
        warnings.warn(f"features past the {width:,} that training had are left out.", stacklevel=2)
    X.resize((X.shape[0], width))
    return X.toarray() if width <= MAX_DENSE_FEATURES and X.shape[0] * width <= MAX_DENSE_CELLS else X


# JOINED: Orange's tables: a line of names, one of types and one of roles.

TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|numeric|categorical")
ROLE = re.compile(r"[cmiw]|class|meta|ignore|weight|[\w-]+=.*")
NO_FEATURE = {"m", "meta", "i", "ignore", "w", "weight"}


def _declarations(text: str) -> tuple[str, list[str], list[set[str]]]:
    """The delimiter, and each column's type and roles."""
    names, *lines = [*text.split("\n", 3)[:3], "", ""]
    delimiter = "\t" if "\t" in names else ","
    types, roles = (next(iter(first_rows(line.encode(), delimiter)), []) for line in lines[:2])
    return delimiter, [kind.strip() for kind in types], [set(re.split(r"(?<!\\) ", role)) - {""} for role in roles]


def is_orange(start: str, source: str) -> bool:
    """A type may also be a list of values. Letters such as `c` and `d` may be data, so it takes a second sign."""
    _, types, roles = _declarations(start)
    flags = set().union(*roles)
    are_types = len(types) > 1 and all(TYPE.fullmatch(kind) or " " in kind for kind in filter(None, types))
    is_marked = "class" in flags or (source.lower().endswith(".tab") and any(map(TYPE.fullmatch, types)))
    return are_types and is_marked and all(map(ROLE.fullmatch, flags))


def read_orange(text: str, source: str, reading: Reading) -> Sheet:
    """A column with the role `meta` stays if it is named, or if no other feature is left."""
    delimiter, types, roles = _declarations(text)
    lines = text.split("\n", 3)
    plain = replace(reading, header=1, like=None, delimiter=delimiter, as_written=True)
    sheet = read_delimited("\n\n\n".join([lines[0], *lines[3:]]).encode(), source, plain)
    role = {name: own for name, own in zip(sheet.layout.names, roles, strict=False) if name in sheet.columns}
    kinds = zip(sheet.layout.names, types, strict=False)
    declared = {name for name, kind in kinds if kind in ("d", "discrete", "categorical") or " " in kind}
    label = tuple(name for name in role if role[name] & {"c", "class"})[:1]
    named = {*map(sheet.lookup, reading.expected), *label}
    unused = [name for name in role if role[name] & NO_FEATURE and name not in named]
    if unused and set(sheet.columns) - {*unused, *label}:
        warnings.warn(f"{source}: left out {some(unused)}, which it marks as no features.", stacklevel=2)
        sheet = sheet.without(unused)
    texts = {name: sheet.text(name) for name in sheet.columns}
    columns = {name: np.where(np.isin(cells, ["?", "~"]), "", cells) for name, cells in texts.items()}
    return replace(sheet, columns=columns, declared=frozenset(declared), label=label)


# JOINED: JSON and JSON Lines. A nested object's keys are joined by dots.

MAX_CHARACTERS = 2**28
MAX_DEPTH = 30
SURROGATE = re.compile("[\ud800-\udfff]")
TOO_DEEP = f"is nested past the limit of {MAX_DEPTH} levels"


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:', text))


def read_json(text: str, source: str, reading: Reading) -> Sheet:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{source}: is past the limit of {MAX_CHARACTERS // 2**20} MiB for JSON. Save it as CSV.")
    values, lines = _values(text, source)
    records = values if len(values) > 1 else _records(values[0])
    if records and all(isinstance(record, list) for record in records):
        return table_in_rows([[_clean(as_text(cell)) for cell in cells] for cells in records], source, reading)
    if records and all(isinstance(record, str) for record in records):
        records = [{"text": record} for record in records]
    if not records or not all(isinstance(record, dict) for record in records):
        raise UserError(f"{source}: holds no table. Write a list of objects, or one object on each line.")
    flat = [_flat(record, source) for record in records]
    names = list(dict.fromkeys(name for record in flat for name in record))
    check_size(source, len(flat), len(names))
    frame = pd.DataFrame({name: pd.Series([record.get(name) for record in flat], dtype=object) for name in names})
    sheet = frame_to_sheet(frame, source, [*reading.expected, "label", "labels"])
    sheet = replace(sheet, label=tuple(filter(None, map(sheet.lookup, LABEL_NAMES[:3])))[:1])  # keys have no order
    return replace(sheet, lines=np.array(lines), unit="line") if len(values) > 1 else sheet


def _values(text: str, source: str) -> tuple[list[Any], list[int]]:
    """One value after another, and the lines on which they start."""
    values: list[Any] = []
    decoder, space, lines = json.JSONDecoder(), re.compile(r"\s*"), []
    end, counted, line = 0, 0, 1
    while (start := space.match(text, end).end()) < len(text) or not values:  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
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


def _records(value: Any) -> list[Any]:
    """The rows of a whole document, in each of the shapes that pandas writes, or under a key such as `data`."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [
            dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"] if isinstance(row, list)
        ]
    parts = list(value.values())
    tables = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    if tables:
        return tables[0] if len(tables) == 1 else []
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if not parts or not all(isinstance(part, dict) for part in parts):
        return [value]
    by_column = all(part.keys() == parts[0].keys() for part in parts) and (
        len(parts[0]) > len(parts)
        if all(map(str.isdigit, value)) == all(map(str.isdigit, parts[0]))
        else not all(map(str.isdigit, value))
    )
    return [{name: part[key] for name, part in value.items()} for key in parts[0]] if by_column else parts


def _flat(record: dict[str, Any], source: str, prefix: str = "", depth: int = 1) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise UserError(f"{source}: {TOO_DEEP}.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, source, f"{prefix}{key}.", depth + 1)
        else:
            flat[_clean(prefix + key)] = _clean(value) if isinstance(value, str) else value
    return flat


def _clean(text: str) -> str:
    """JSON can escape half an emoji, which no file could hold."""
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


# JOINED: ARFF as Weka reads it. liac-arff knows only its plainest spelling, so each line is first brought to that.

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


def read_arff(text: str, source: str) -> Sheet:
    lines = [line if TRIVIAL.fullmatch(line) else COMMENT.sub(_unescaped, line).strip() for line in text.split("\n")]
    start = next((number for number, line in enumerate(lines, 1) if line.lower() == "@data"), len(lines))
    attributes = {number: found for number, line in enumerate(lines[:start]) if (found := ATTRIBUTE.fullmatch(line))}
    numbers = np.array([number for number, line in enumerate(lines[start:], start + 1) if line], dtype=int)
    check_size(source, len(numbers), len(attributes))
    head = ["@relation data" if line.lower().startswith("@relation") else line for line in lines[:start]]
    types = [_declared(found[2], f"{source}, line {number + 1}") for number, found in attributes.items()]
    for (number, found), (kind, _) in zip(attributes.items(), types, strict=True):
        head[number] = f"@attribute {found[1]} {kind}"
    if any(WEIGHT.search(line) for line in lines[start:] if line.endswith("}")):
        warnings.warn(f"{source}: gives rows weights, which are not used.", stacklevel=2)
    content = _decoded([*head, *(_plain_row(line, len(types)) for line in lines[start:])], source)
    if len(content["attributes"]) != len(types) or len(content["data"]) != len(numbers):
        raise UserError(f"{source}: is not valid ARFF. Write each `@attribute`, and `@data`, on a line of its own.")
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    for (name, cells), (kind, date_format) in zip(frame.items(), types, strict=True):
        frame[name] = cells.astype({"numeric": float, "string": object}.get(kind, "category"))
        with suppress(ValueError, re.error):  # the dates are then read like any table's
            frame[name] = pd.to_datetime(cells, format=date_format, utc=True) if date_format else frame[name]
    sheet = replace(frame_to_sheet(frame, source), lines=numbers, unit="line")
    return replace(sheet, label=tuple(sheet.declared.intersection(sheet.layout.names[-1:])))


def _unescaped(found: re.Match[str]) -> str:
    """Nothing for a comment. In a quoted value, Weka drops a backslash that starts no escape."""
    return ESCAPE.sub(r"\1\2", found[1] or "")


def _decoded(lines: list[str], source: str) -> dict[str, list]:
    try:
        return arff.load(lines)
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        try:
            reason = str(error)
        except (TypeError, ValueError):  # the library formats the offending line with %, and trips on one in it
            reason = f"{type(error).__name__} at line {getattr(error, 'line', '?')}."
        raise UserError(f"{source}: is not valid ARFF: {reason[:300]}") from None


def _with_commas(text: str) -> str:
    return TOKEN.sub(lambda found: found[1] or ",", text.strip())


def _declared(kind: str, where: str) -> tuple[str, str]:
    """The type as the library spells it, and a date's format."""
    word, *rest = kind.split(None, 1) or [""]
    if kind.startswith("{") and kind.endswith("}"):
        return f"{{{_with_commas(kind[1:-1]).strip(',')}}}", ""
    if word.lower().startswith(("numeric", "real", "integer")):
        return "numeric", ""
    if word.lower() == "date":
        pattern = rest[0][1:-1] if rest and rest[0][0] in "'\"" else "".join(rest)
        spelt = re.sub(r"'(.*?)'|([a-zA-Z])\2*", lambda run: run[1] or DATE_LETTERS.get(run[0], run[0]), pattern)
        return "string", spelt or "ISO8601"
    if word.lower() == "string":
        return "string", ""
    raise UserError(f"{where}: ARFF attributes of the type {word[:40]!r} are not supported.")


def _plain_row(line: str, width: int) -> str:
    if not line or TRIVIAL.fullmatch(line):
        return line
    line = WEIGHT.sub("", line) if line.endswith("}") else line
    if line.startswith("{"):
        return line
    line = _with_commas(line)
    surplus = re.sub(QUOTED, "", line).count(",") + 1 - width
    return line[:-surplus] if surplus > 0 and line.endswith("," * surplus) else line
