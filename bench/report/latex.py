"""Tables as LaTeX that needs no package, in which names stay text."""

import re
import unicodedata

from bench.console import visible
from bench.report.tables import Table

COMMANDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater"}
COMMANDS |= {"|": "textbar", "'": "textquotesingle", "`": "textasciigrave"}
ESCAPES = {character: f"\\{command}{{}}" for character, command in COMMANDS.items()}
ESCAPES |= {character: f"\\{character}" for character in "#$%&_{}"}
ESCAPES |= {character: f"{{{character}}}" for character in "[*"}  # or a line break would take them for its own
ESCAPES |= {'"': r"\texttt{\char34}", "–": r"\textendash{}", "−": "$-$", "→": r"$\rightarrow$", "×": r"$\times$"}
MINUS = re.compile(r"(?<!\S)-(?=\d)")
LIGATURE = re.compile(r"([-,])(?=\1)")
NEEDS_T1 = re.compile("[\xa1-\u02df\u1e00-\u1eff\u2010-\u203a]")  # pdfLaTeX's default font encoding lacks some
# pdfLaTeX stops at a character that the document has not set up, so there it is printed as its code.
CHARACTER_MACRO = r"""\providecommand{\benchchar}[3][]{\ifdefined\Umathchar #2\else
\ifcsname u8:\detokenize{#2}\endcsname{#1#2}\else[U+#3]\fi\fi}%
"""


def latex(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(visible(text).split()))
    return LIGATURE.sub(r"\1{}", "".join(map(_character, MINUS.sub("−", text))))


def _character(character: str) -> str:
    if character in ESCAPES or character.isascii():
        return ESCAPES.get(character, character)
    encoding = r"[\fontencoding{T1}\selectfont]" if NEEDS_T1.match(character) else ""
    return f"\\benchchar{encoding}{{{character}}}{{{ord(character):04X}}}"


def latex_table(table: Table) -> str:
    """A `tabular`, for `\\input` inside the paper's own `table`."""
    header, *rows = (" & ".join(map(latex, row)) + r" \\" for row in (table[0], *table[1]))
    start = f"\\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    text = "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])
    return CHARACTER_MACRO * (r"\benchchar" in text) + text
