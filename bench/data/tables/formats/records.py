"""JSON and JSON Lines. A nested object's keys are joined by dots."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.data.tables.layout import table_in_rows
from bench.data.tables.sheet import LABEL_NAMES, Reading, Sheet, check_size, frame_to_sheet
from bench.errors import UserError
from bench.spelling import as_text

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
