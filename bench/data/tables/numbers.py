"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from bench.data.schema import Decimal
from bench.spelling import TypedNumber

MISSING = frozenset({"", "?", "nan", "na", "n/a", "#n/a", "null", "<na>"})
BLANKS = sorted({spell(word) for word in MISSING for spell in (str.lower, str.upper)} | {"NaN"})  # as they are spelt
# In a column of numbers these can mean nothing else; among categories they may be real values.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "n.a.", "nil", "missing", "\\n"}
# A spreadsheet's errors in any language, and infinity.
ERROR_CELL = re.compile(
    r"#(?:[^\W\d][\w/¡¿ ]{1,16}[!?]|[¡¿][\w/ ]{1,16}[!?]|n/?[avdb]|#+)|err:\d+|[+-]?(?:inf|infinity|∞|nan|1\.#\w+)"
)
# Among measurements, these say that there is none. Among a few numbers they may be categories.
NO_MEASUREMENT = re.compile(
    r"[\W_]{1,4}|unk(?:nown)?|undefined|n[./]?[dr]\.?|n\.? ?a\.?|tb[ad]|nat|error|blank"
    r"|(?:no|not) (?:data|value|available|applicable|known|recorded|measured)"
)
DASH = re.compile(r"\s*(?:[$€£¥₹]\s*)?[-–—]\s*(?:[$€£¥₹]\s*)?")
PLAIN_SIGNS = str.maketrans("−－．，％￥", "--.,%¥")
LONGEST_NUMBER = 60
BOUND = re.compile(
    r"(?:(?P<below><|under|below|less than)|(?P<above>>|over|above|more than)|<=|>=|≤|≥|up to|at least)? *"
    r"(?P<number>[^<>=≤≥]+?) *(?:\+|(?:or|and) (?:more|less|over|under|above|below))?",
    re.IGNORECASE,
)
CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?")


PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def is_missing_number(cell: str) -> bool:
    cell = cell.strip().lower()
    return cell in NO_NUMBER or bool(ERROR_CELL.fullmatch(cell) or DASH.fullmatch(cell))


def parse_number(cell: str, decimal: Decimal) -> float | None:
    """Also takes grouped digits, a currency, a percentage and an accountant's minus. None if it is no number."""
    if isinstance(cell, TypedNumber):
        return value if math.isfinite(value := float(cell)) else None
    text, factor = cell.strip(), 1.0
    if len(text) > LONGEST_NUMBER:
        return None
    if not PATTERNS[decimal].fullmatch(text):
        text = SPACING.sub("", CURRENCY.sub("", text.translate(PLAIN_SIGNS).lstrip("'"))).strip()
        if text.endswith("%"):
            text, factor = text[:-1].strip(), 100.0
        if text[:1] + text[-1:] == "()" or text[-1:] == "-":
            text = "-" + text.strip("()-")
        text = re.sub(r"^([+-])\s+", r"\1", text).strip()
        if not PATTERNS[decimal].fullmatch(text):
            return None
    value = float(text.replace("," if decimal == "." else ".", "").replace(",", ".")) / factor
    return value if math.isfinite(value) else None


def parse_bound(cell: str, decimal: Decimal) -> float | None:
    """`3+` is 3. `<5` and `>5` lie half a step of their last digit from 5, which keeps them in order."""
    bound = BOUND.fullmatch(cell.strip()) if len(cell) <= LONGEST_NUMBER else None
    if not bound or (number := parse_number(bound["number"], decimal)) is None:
        return None
    decimals = sum(map(str.isdigit, bound["number"].partition(decimal)[2])) + 2 * bound["number"].endswith("%")
    step = 0.5 / 10**decimals
    return number - step if bound["below"] else number + step if bound["above"] else number


def looks_like_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def decimal_marks(cells: Iterable[str]) -> tuple[set[Decimal], str | None]:
    """The marks that some cell proves to be the decimal one, and a cell such as 1,234 that fits both."""
    proven: set[Decimal] = set()
    doubtful = None
    for cell in (cell for cell in cells if ("." in cell or "," in cell) and not isinstance(cell, TypedNumber)):
        with_point, with_comma = parse_bound(cell, "."), parse_bound(cell, ",")
        if with_point is not None and with_comma is not None:
            doubtful = doubtful or cell
        elif with_point is not None or with_comma is not None:
            proven.add("," if with_point is None else ".")
    return proven, doubtful
