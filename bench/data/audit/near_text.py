"""Texts that differ only in case, punctuation, numbers or, if they are long enough, in a few words.

No two texts are compared unless they share a key. A short text's keys are sums of its words' hashes. A long one's are
also bands of a MinHash signature of its word pairs (Broder, 1997).
"""

from collections import Counter

import numpy as np
import pandas as pd

from bench.models.threads import parallel
from bench.rows import blocks
from bench.words import words_of

FEWEST_WORDS = 4  # shorter texts, such as "OK!" and "ok", match by chance
FEWEST_WORDS_FOR_AN_EDIT = 10
FEWEST_WORDS_FOR_EDITS = 15
SHARED_WORDS = 0.85  # of the longer text's
SHARED_PAIRS = 0.35  # for two texts to be compared; three edits in 20 words leave about half
N_BANDS, BAND_WIDTH = 20, 2
CHARACTERS_AT_ONCE = 2**17


def near_texts(texts: np.ndarray) -> np.ndarray:
    """Find the pairs of positions (n_pairs, 2) of near copies."""
    characters = sum(map(len, texts))
    parts = blocks(len(texts), CHARACTERS_AT_ONCE * len(texts) // max(characters, 1))
    with parallel(characters) as each:
        found = each(lambda part: _keys(texts[part], part.start), parts)
    keys, owners, signatures, long_texts = map(np.concatenate, zip(*found, strict=True))
    proposed = []
    for band in np.split(signatures, N_BANDS, axis=1):
        candidates = _equal_neighbours(band.sum(axis=1, dtype=np.uint64), stable=True)
        agreement = (signatures[candidates[:, 0]] == signatures[candidates[:, 1]]).mean(axis=1)
        proposed.append(long_texts[candidates[agreement >= SHARED_PAIRS]])
    edited = np.unique(np.concatenate(proposed), axis=0)
    is_copy = np.array([_share_most_words(*texts[pair]) for pair in edited], dtype=bool)
    return np.concatenate([owners[_equal_neighbours(keys)], edited[is_copy]])


def _share_most_words(first: str, second: str) -> bool:
    """Numbers count here, or reports that are written to one pattern would be copies."""
    bags = [Counter(words_of(text.casefold())) for text in (first, second)]
    return (bags[0] & bags[1]).total() >= SHARED_WORDS * max(bag.total() for bag in bags)


def _equal_neighbours(keys: np.ndarray, stable: bool = False) -> np.ndarray:
    """Pairs of positions (n_pairs, 2) that chain each key to its equals.

    A `stable` chain is slower, but the same on every machine, which matters where only some of its pairs are kept.
    """
    order = np.argsort(keys, stable=stable)
    repeats = np.flatnonzero(np.diff(keys.take(order)) == 0)
    return np.column_stack([order[repeats], order[repeats + 1]])


def _keys(texts: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
    """The keys and the number of each one's text; then the long texts' signatures and their numbers.

    A text's keys are its sum, and its sum with each one word left out.
    """
    hashes, lengths = _word_hashes([text.casefold() for text in texts])
    owner, totals = np.repeat(np.arange(len(texts)), lengths), np.zeros(len(texts), dtype=np.uint64)
    np.add.at(totals, owner, hashes)
    whole, editable = np.flatnonzero(lengths >= FEWEST_WORDS), lengths[owner] >= FEWEST_WORDS_FOR_AN_EDIT
    keys = np.concatenate([totals[whole], (totals[owner] - hashes)[editable]])
    is_long = lengths >= FEWEST_WORDS_FOR_EDITS
    signatures = _signatures(hashes[is_long[owner]], lengths[is_long])
    return keys, first + np.concatenate([whole, owner[editable]]), signatures, first + np.flatnonzero(is_long)


def _signatures(hashes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The least hash of each text's word pairs, under each of several hash functions (n_texts, n_functions)."""
    starts = np.cumsum(lengths) - lengths
    previous = np.roll(hashes, 1)
    previous[starts] = 0
    pairs = pd.util.hash_array(previous * np.uint64(3) + hashes).astype(np.uint32)
    multipliers = np.random.default_rng(0).integers(2**32, size=N_BANDS * BAND_WIDTH, dtype=np.uint32) | 1
    return np.minimum.reduceat(multipliers[:, None] * pairs, starts, axis=1).T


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
