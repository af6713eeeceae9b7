"""Where the rows of delimited bytes end, and how many cells each has. It works on one bit for each byte."""

from concurrent.futures import ThreadPoolExecutor
from mmap import mmap

import numpy as np

from bench.rows import blocks

Bytes = bytes | mmap
QUOTE, NEWLINE, RETURN = b'"\n\r'
CONTROLS = b"\0\x1a\x1b"  # which end a cell for pandas, end a DOS file, and may change the encoding
BYTES_AT_ONCE = 2**18
THREADS = 2
ONE = np.uint64(1)


def row_bounds(data: Bytes, delimiter: str) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Each row's end, first line and number of cells. None if a quote or a control character is stray.

    Empty lines after the last row do not count.
    """
    tail = data[-1000:]
    values = np.frombuffer(data, np.uint8, len(data) - len(tail) + len(tail.rstrip(b"\r\n")))
    if (marks := _marks(values, [NEWLINE, ord(delimiter), QUOTE, RETURN])) is None:
        return None
    breaks, separators, quotes, returns = marks
    breaks[-1] |= ONE << np.uint64(len(values) % 64)  # the last row ends too
    ends = breaks
    if quotes.any():
        inside = _between(quotes)
        edges = breaks | separators | quotes | returns
        stray = quotes & (inside & ~_moved_on(edges, first=1)) | _moved_on(quotes & ~inside) & ~edges
        if delimiter == "\t" or inside[-1] >> np.uint64(63) or stray.any():
            return None
        ends, separators = breaks & ~inside, separators & ~inside
    if returns.any() and (_moved_on(returns) & ~ends).any():
        return None
    places = _places(ends)
    lines = np.arange(1, len(places) + 1)
    if not np.array_equal(ends, breaks):
        lines[1:] = _count_before(breaks, places[:-1]) + 2
    return places, lines, np.diff(_count_before(separators, places), prepend=0) + 1


def _marks(values: np.ndarray, wanted: list[int]) -> list[np.ndarray] | None:
    """For each wanted byte, words of 64 bits with room for one bit more."""
    bits = [np.zeros(8 * (len(values) // 64 + 1), np.uint8) for _ in wanted]

    def mark(share: slice) -> bool:
        for block in blocks(share.stop, BYTES_AT_ONCE, share.start):
            text = values[block].tobytes()
            if any(byte in text for byte in CONTROLS):
                return False
            for byte, own in zip(wanted, bits, strict=True):
                if byte in text:
                    own[block.start // 8 : (block.stop + 7) // 8] = np.packbits(values[block] == byte, None, "little")
        return True

    with ThreadPoolExecutor(THREADS) as pool:
        is_plain = all(pool.map(mark, blocks(len(values), 8 * BYTES_AT_ONCE)))
    return [own.view("<u8") for own in bits] if is_plain else None


def _moved_on(marks: np.ndarray, first: int = 0) -> np.ndarray:
    """Marks on the bytes that follow these."""
    moved = marks << ONE
    moved[1:] |= marks[:-1] >> np.uint64(63)
    moved[0] |= np.uint64(first)
    return moved


def _between(quotes: np.ndarray) -> np.ndarray:
    """From each opening quote up to its closing one, which is left out."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> np.uint64(63))
    return inside


def _places(marks: np.ndarray) -> np.ndarray:
    """Rows are seldom so short that two end within eight bytes."""
    filled = np.flatnonzero(marks.view(np.uint8) != 0)
    bits = marks.view(np.uint8).take(filled)
    if not (bits & (bits - 1)).any():
        return 8 * filled + np.bitwise_count(bits - 1)
    found = np.flatnonzero(np.unpackbits(bits, bitorder="little").view(bool))
    return 8 * filled.take(found >> 3) + (found & 7)


def _count_before(marks: np.ndarray, places: np.ndarray) -> np.ndarray:
    words = places >> 6
    later = np.bitwise_count(marks.take(words) >> (places & 63).astype(np.uint64))
    return np.bitwise_count(marks).cumsum(dtype=np.int32).take(words) - later
