"""Orange's tables: a line of names, one of types and one of roles."""

import re
import warnings
from dataclasses import replace

import numpy as np

from bench.data.tables.delimited import first_rows, split_rows
from bench.data.tables.layout import find_table
from bench.data.tables.sheet import Reading, Sheet
from bench.errors import some

TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|numeric|categorical")
ROLE = re.compile(r"[cmiw]|class|meta|ignore|weight|[\w-]+=.*")
NO_FEATURE = {"m", "meta", "i", "ignore", "w", "weight"}


def read_orange(text: str, source: str, reading: Reading) -> Sheet | None:
    """None for any other text. A column with the role `meta` stays if it is named, or if no other feature is left."""
    head = text[:100_000].split("\n", 3)
    if len(head) < 4 or reading.header not in (None, True):
        return None
    delimiter = "\t" if "\t" in head[0] else ","
    names, types, roles = (next(iter(first_rows(line, delimiter)), []) for line in head[:3])
    flags = [re.split(r"(?<!\\) ", role.strip()) if role.strip() else [] for role in roles]
    if not (
        len(names) > 1 and _are_types(types, flags, source) and all(ROLE.fullmatch(f) for own in flags for f in own)
    ):
        return None
    rows = [row for row in split_rows(text, source, delimiter) if row[0] not in (2, 3)]
    sheet = find_table(rows, source, delimiter, replace(reading, header=1, like=None))
    role = {name: set(own) for name, own in zip(sheet.layout.names, flags, strict=False) if name in sheet.columns}
    kinds = {name: kind.strip() for name, kind in zip(sheet.layout.names, types, strict=False) if name in sheet.columns}
    declared = {name for name, kind in kinds.items() if kind in ("d", "discrete", "categorical") or " " in kind}
    label = tuple(name for name in role if role[name] & {"c", "class"})[:1]
    named = {*map(sheet.lookup, reading.expected), *label}
    unused = [name for name in role if role[name] & NO_FEATURE and name not in named]
    if unused and set(sheet.columns) - {*unused, *label}:
        warnings.warn(f"{source}: left out {some(unused)}, which it marks as no features.", stacklevel=2)
        sheet = sheet.without(unused)
    columns = {name: np.where(np.isin(cells, ["?", "~"]), "", cells) for name, cells in sheet.columns.items()}
    return replace(sheet, columns=columns, declared=frozenset(declared), label=label)


def _are_types(types: list[str], flags: list[list[str]], source: str) -> bool:
    """A type may also be a list of values. Letters such as `c` and `d` may be data, so it takes a second sign."""
    kinds = [kind.strip() for kind in types if kind.strip()]
    named = [bool(TYPE.fullmatch(kind)) for kind in kinds]
    has_class = any("class" in own for own in flags)
    if not kinds or not all(is_named or " " in kind for kind, is_named in zip(kinds, named, strict=True)):
        return False
    return has_class or (source.lower().endswith(".tab") and any(named))
