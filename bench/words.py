"""What a word is in any script, and whether a column holds sentences or the names of categories."""

import re
import sys
import unicodedata
from functools import cache

import numpy as np

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"  # kana and Han: each character counts as a word
LAST_SPACED_CHARACTER = "\u2e7f"  # the Chinese, Japanese and Korean scripts follow it
PLAIN_WORD = re.compile(r"\w+")
SAMPLED_TEXTS = 2000
LEAST_DISTINCT_SHARE = 0.5
ENOUGH_DISTINCT_TEXTS = 50


def words_of(text: str) -> list[str]:
    """In any script. The whole pattern is slow, and ASCII does not need it."""
    return (PLAIN_WORD if text.isascii() else unicode_word()).findall(text)


@cache
def unicode_word() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which would cut Hindi or Thai words at each vowel.
    characters = map(chr, range(0x300, min(sys.maxunicode, 0x1FFFF)))
    marks = "".join(character for character in characters if unicodedata.category(character)[0] == "M")
    return re.compile(f"[{UNSPACED}]|(?:[^\\W{UNSPACED}]|[{marks}])+")


def lowered(document: str) -> str:
    return unicodedata.normalize("NFC", document).lower()


def are_phrases(cells: np.ndarray, least_words: float) -> bool:
    """Whether the cells mostly differ, and average at least this many words."""
    filled = [cell for cell in cells[:SAMPLED_TEXTS] if cell.strip()]
    distinct = set(filled)
    if not distinct or len(distinct) < min(LEAST_DISTINCT_SHARE * len(filled), ENOUGH_DISTINCT_TEXTS):
        return False
    return sum(map(_count_words, distinct)) >= least_words * len(distinct)


def _count_words(text: str) -> float:
    """Scripts without spaces have about a word in every two characters."""
    unspaced = 0 if text.isascii() else sum(character > LAST_SPACED_CHARACTER for character in text)
    return max(len(text.split()), unspaced / 2)
