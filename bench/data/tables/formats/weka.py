"""ARFF as Weka reads it. liac-arff knows only its plainest spelling, so each line is first brought to that."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace

import arff
import numpy as np
import pandas as pd

from bench.data.tables.sheet import Sheet, check_size, frame_to_sheet
from bench.errors import UserError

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
