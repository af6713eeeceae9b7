"""Texts that differ only in case, punctuation, numbers or, if they are long enough, in one word."""

import re

import numpy as np
import pandas as pd

WORD = re.compile(r"[^\W\d_]+|\d+")
FEWEST_WORDS = 4  # shorter texts, such as "OK!" and "ok", match by chance
FEWEST_WORDS_FOR_AN_EDIT = 10


def near_texts(texts: np.ndarray) -> np.ndarray:
    """Pairs of positions (n_pairs, 2). Sorting sums of word hashes finds them without comparing all pairs."""
    words = [WORD.findall(text.casefold()) for text in texts]
    lengths = np.array([len(some) for some in words])
    flat = np.array(["0" if word.isdecimal() else word for some in words for word in some], dtype=object)
    hashes, owner = pd.util.hash_array(flat), np.repeat(np.arange(len(texts)), lengths)
    totals = np.zeros(len(texts), dtype=np.uint64)
    np.add.at(totals, owner, hashes)
    whole, editable = np.flatnonzero(lengths >= FEWEST_WORDS), lengths[owner] >= FEWEST_WORDS_FOR_AN_EDIT
    # A text's keys are its own sum, and its sum with each one word left out.
    keys = np.concatenate([totals[whole], (totals[owner] - hashes)[editable]])
    order = np.argsort(keys)
    keys, owners = keys[order], np.concatenate([whole, owner[editable]])[order]
    return np.column_stack([owners[:-1], owners[1:]])[keys[:-1] == keys[1:]]
