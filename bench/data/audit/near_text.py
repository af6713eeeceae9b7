"""Texts that differ only in case, punctuation, numbers or, if they are long enough, in one word."""

import numpy as np
import pandas as pd

from bench.models.threads import parallel
from bench.rows import blocks

FEWEST_WORDS = 4  # shorter texts, such as "OK!" and "ok", match by chance
FEWEST_WORDS_FOR_AN_EDIT = 10
CHARACTERS_AT_ONCE = 2**17


def near_texts(texts: np.ndarray) -> np.ndarray:
    """Pairs of positions (n_pairs, 2). Sorting sums of word hashes finds them without comparing all pairs."""
    characters = sum(map(len, texts))
    parts = blocks(len(texts), CHARACTERS_AT_ONCE * len(texts) // max(characters, 1))
    with parallel(characters) as each:
        keys, owners = map(np.concatenate, zip(*each(lambda part: _keys(texts[part], part.start), parts), strict=True))
    order = np.argsort(keys)
    keys = keys.take(order)
    repeats = np.flatnonzero(keys[:-1] == keys[1:])
    return np.column_stack([owners[order[repeats]], owners[order[repeats + 1]]])


def _keys(texts: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Each text's sum, and its sum with each one word left out; and the number of the text that each belongs to."""
    hashes, lengths = _word_hashes([text.casefold() for text in texts])
    owner, totals = np.repeat(np.arange(len(texts)), lengths), np.zeros(len(texts), dtype=np.uint64)
    np.add.at(totals, owner, hashes)
    whole, editable = np.flatnonzero(lengths >= FEWEST_WORDS), lengths[owner] >= FEWEST_WORDS_FOR_AN_EDIT
    keys = np.concatenate([totals[whole], (totals[owner] - hashes)[editable]])
    return keys, first + np.concatenate([whole, owner[editable]])


def _word_hashes(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each word, and each text's number of words. A word is a run of letters, or any run of digits."""
    characters = np.array([" ".join(["", *texts, ""])]).view("U1")
    digit = np.strings.isdecimal(characters)
    kind = np.strings.isalnum(characters).view(np.uint8) + digit
    runs = np.flatnonzero(kind[1:] != kind[:-1]) + 1
    places = np.arange(len(characters)) - np.repeat(np.r_[0, runs], np.diff(runs, prepend=0, append=len(characters)))
    sums = np.add.reduceat(pd.util.hash_array(places << 32 | characters.view(np.uint32)), runs)
    sums[digit[runs]] = 1
    words = kind[runs] > 0
    ends = np.cumsum([len(text) + 1 for text in texts])
    return pd.util.hash_array(sums[words]), np.diff(np.searchsorted(runs[words], ends), prepend=0)
