"""fastText's lines: words that start with `__label__`, and the text."""

import re

import numpy as np

from bench.data.schema import Layout
from bench.data.tables.sheet import Sheet

LABEL = re.compile(r"(?<!\S)__label__(\S+)(?: ,(?!\S))?")


def is_fasttext(text: str) -> bool:
    """A delimited file may have such labels too; a delimiter then follows them."""
    return bool(re.match(r"\s*__label__[^\s,;]+ |\s*[^\n\t,;]* __label__[^\s,;]+ *\n", text[:10_000]))


def read_fasttext(text: str, source: str) -> Sheet:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    columns = {
        "label": np.array([";".join(LABEL.findall(line)) for line in lines.values()], dtype=object),
        "text": np.array([LABEL.sub("", line).strip() for line in lines.values()], dtype=object),
    }
    return Sheet(source, columns, np.array(list(lines)), Layout(tuple(columns)), label=("label",))
