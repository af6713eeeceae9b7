"""Images that are the same picture saved again, as opposed to another picture of the same thing.

A short signature proposes a few neighbours for each image. A pair is a copy if its thumbnails agree almost
to the grey level, or if they agree closely and so does the fine detail. Two frames of a video share a
thumbnail but not their sensor noise, so they fail both tests.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from scipy.spatial import cKDTree

from bench.models.threads import parallel
from bench.rows import blocks

SMALLEST_SIDE = 16  # below this, different samples look alike by chance
THUMBNAIL = 32
NEIGHBOURS = 4
SIGNATURE_GAP = 0.03
# Gaps are root-mean-square differences, in units of the image's contrast.
SAME_THUMBNAIL = 0.012
CLOSE_THUMBNAIL = 0.05
SAME_DETAIL = 0.992  # a correlation
LARGEST_TINT = 6  # grey levels by which the channels' balance may differ


def near_images(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Pairs (n_pairs, 2) among the given rows."""
    if min(images.shape[1:3]) < SMALLEST_SIDE or len(rows) < 2:
        return np.empty((0, 2), dtype=int)
    signatures = _in_parts(partial(_signatures, images), rows)
    # A fixed number of neighbours keeps the cost near linear, even if thousands of images look alike.
    tree = cKDTree(signatures[:, :4, :4].reshape(len(rows), -1)[:, 1:], balanced_tree=False)
    found = np.empty((len(rows), NEIGHBOURS + 1), dtype=int)
    in_order = tree.data[tree.indices]  # neighbouring queries then walk the same part of the tree
    found[tree.indices] = tree.query(in_order, NEIGHBOURS + 1, eps=1, distance_upper_bound=2 * SIGNATURE_GAP)[1]
    own, rank = np.nonzero((found < len(rows)) & (found != np.arange(len(rows))[:, None]))
    pairs = np.sort(np.column_stack([own, found[own, rank]]))
    close = [pairs[block][_gaps(signatures[pairs[block]]) <= CLOSE_THUMBNAIL] for block in blocks(len(pairs), 4096)]
    pairs = rows[np.unique(np.concatenate([pairs[:0], *close]), axis=0)]
    return _in_parts(partial(_copies_among, images), pairs) if len(pairs) else pairs


def _in_parts(work: Callable[[np.ndarray], np.ndarray], items: np.ndarray) -> np.ndarray:
    """Side by side, as OpenCV lets other threads run."""
    with parallel(len(items) * THUMBNAIL**2) as each:
        return np.concatenate(each(work, [items[block] for block in blocks(len(items), 256)]))


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def _thumbnails(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Grey, with mean 0 and length 1."""
    side = min(THUMBNAIL, *images.shape[1:3])
    small = [cv2.resize(_grey(images[row]), (side, side), interpolation=cv2.INTER_AREA) for row in rows]
    thumbnails = np.array(small, dtype=np.float32)
    thumbnails -= thumbnails.mean(axis=(1, 2), keepdims=True)
    return thumbnails / np.maximum(np.linalg.norm(thumbnails, axis=(1, 2), keepdims=True), 1e-6)


def _signatures(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The 8x8 slowest cosine waves of each thumbnail. Their gap is at most the thumbnails' gap."""
    thumbnails = _thumbnails(images, rows)
    side = thumbnails.shape[1]
    waves = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(side) + 0.5) / side)
    waves = (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
    return waves @ thumbnails @ waves.T


def _gaps(pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=(1, 2))


def _copies_among(images: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    rows, position = np.unique(pairs, return_inverse=True)
    thumbnails = _thumbnails(images, rows)[position.reshape(pairs.shape)]
    gaps = _gaps(thumbnails)
    keep = (gaps <= CLOSE_THUMBNAIL) & thumbnails[:, 0].any(axis=(1, 2))  # blank images have nothing to match
    for index in np.flatnonzero(keep):
        first, second = images[pairs[index]]
        same = gaps[index] <= SAME_THUMBNAIL or (_detail(first) * _detail(second)).sum() >= SAME_DETAIL
        keep[index] = same and _same_tint(first, second)
    return pairs[keep]


def _detail(image: np.ndarray) -> np.ndarray:
    grey = _grey(image).astype(np.float32)
    band = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2)
    return band / max(float(np.sqrt((band * band).sum())), 1e-6)


def _same_tint(first: np.ndarray, second: np.ndarray) -> bool:
    """One shape in two colours is two pictures."""
    return first.ndim == 2 or bool(np.ptp(np.subtract(cv2.mean(first), cv2.mean(second))[:3]) <= LARGEST_TINT)
