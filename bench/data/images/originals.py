"""Images as an encoder gets them: in colour and at full size, where they came from files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xxhash

from bench.data.folders import printable
from bench.data.images.decoding import decode_image
from bench.data.schema import WHITE, Schema
from bench.errors import UserError
from bench.textfile import read_bytes


@dataclass(frozen=True)
class Original:
    """It is decoded only when it is needed, as a few hundred photos would fill the memory."""

    path: Path
    depth: int
    checksum: str  # by which the feature store knows it, wherever it lies

    @classmethod
    def of(cls, file: str | os.PathLike[str], depth: int) -> Self:
        return cls(Path(file).absolute(), depth, xxhash.xxh3_128_hexdigest(read_bytes(Path(file)), depth))

    def pixels(self) -> np.ndarray:
        data = read_bytes(self.path)
        if xxhash.xxh3_128_hexdigest(data, self.depth) != self.checksum:
            raise UserError(f"{printable(str(self.path))}: changed while it was in use. Run again.")
        return decode_image(data, self.path.name, True, self.depth)[0]


def originals_of(pixels: np.ndarray, schema: Schema, sources: Sequence[Path | np.ndarray] | None) -> np.ndarray | None:
    """`sources` are the files, or whole images, that the pixels were made from. None if the pixels will do."""
    if sources is None:
        return None if schema.white == WHITE else np.rint(pixels * (WHITE / schema.white)).astype(np.uint8)
    originals = np.empty(len(sources), dtype=object)
    for row, source in enumerate(sources):
        originals[row] = source if isinstance(source, np.ndarray) else Original.of(source, schema.depth)
    return originals
