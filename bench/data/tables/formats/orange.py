"""Orange's tables: a line of names, one of types and one of roles."""

import re
import warnings
from dataclasses import replace

import numpy as np

from bench.data.tables.delimited import first_rows, read_delimited
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import some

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
