"""A few samples' checksums, which show later how much of a data set is the same, whatever its order."""

import numpy as np

from bench.data.audit.copies import row_hashes
from bench.data.dataset import Dataset

SKETCHED = 256


def sketch_of(dataset: Dataset) -> dict[str, int]:
    """The lowest checksums, each with its class; -1 if equal samples have different ones."""
    hashes = (row_hashes(dataset) >> np.uint64(32)).astype(np.uint32)
    ordered = np.sort(hashes)
    rows = np.flatnonzero(hashes <= ordered[np.append(True, ordered[1:] > ordered[:-1])][:SKETCHED].max())
    sketch: dict[str, int] = {}
    for key, code in sorted(zip(map("{:08x}".format, hashes[rows]), dataset.y[rows].tolist(), strict=True)):
        sketch[key] = code if sketch.get(key, code) == code else -1
    return sketch
