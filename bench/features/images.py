"""Steps on images (n, height, width) in grey or (n, height, width, 3) in RGB. None of them learns."""

from typing import Annotated

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from bench.errors import Unsuitable
from bench.features.chain import Transformer

HistogramBins = Annotated[int, Field(ge=1, le=64)]
HSV_RANGES = [0, 180, 0, 256, 0, 256]  # OpenCV halves the hue to fit a byte
MAX_DEFAULT_SIDE = 128
DEFAULT_CELLS_ACROSS = 8
THUMBNAIL_SIDE = 32
HOG_BLOCK = (2, 2)  # cells
HOG_CLIP = 0.2  # of a block's length, so that one strong edge does not drown the rest
HOG_EPSILON = 1e-5  # a block much shorter than this stays near zero


class Flatten(Transformer):
    """Make each pixel a column."""

    takes = "images"
    is_view = True

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X.reshape(len(X), -1)


class Thumbnail(Transformer):
    """Shrink each image to at most 32 pixels a side, and make each pixel a column."""

    takes = "images"

    def transform(self, X: np.ndarray) -> np.ndarray:
        height, width = X.shape[1:3]
        if (factor := THUMBNAIL_SIDE / max(height, width)) < 1:
            size = (max(1, round(width * factor)), max(1, round(height * factor)))
            X = np.array([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in X])
        return X.reshape(len(X), -1)


class ColorHistogram(Transformer):
    """Describe the colours: square roots of the HSV histogram, of the whole image and of its centre."""

    takes = "images"
    costly = True

    def __init__(
        self, bins: tuple[HistogramBins, HistogramBins, HistogramBins] = (16, 6, 6), center: bool = True
    ) -> None:
        self.bins, self.center = bins, center

    def transform(self, X: np.ndarray) -> np.ndarray:
        if X.ndim != 4:
            raise Unsuitable("color_histogram needs colour images: set `color: true` on the data set")
        return np.array([self._describe(cv2.cvtColor(image, cv2.COLOR_RGB2HSV)) for image in X])

    def _describe(self, hsv: np.ndarray) -> np.ndarray:
        top, left = hsv.shape[0] // 4, hsv.shape[1] // 4
        middle = hsv[top : hsv.shape[0] - top, left : hsv.shape[1] - left]
        regions = [hsv, middle] if self.center else [hsv]
        counts = [cv2.calcHist([part], [0, 1, 2], None, list(self.bins), HSV_RANGES).ravel() for part in regions]
        return np.concatenate([np.sqrt(count / count.sum()) for count in counts])


class Hog(Transformer):
    """Describe the edges: histograms of oriented gradients, of unit length, on the grey image resized to a square.

    This is Dalal and Triggs (2005), with the conventions of scikit-image's `hog`.
    `size` defaults to the shorter side, at most 128, and `cell` to an eighth of it.
    """

    takes = "images"
    costly = True

    def __init__(
        self,
        size: Annotated[int, Field(ge=4, le=2048)] | None = None,
        cell: Annotated[int, Field(ge=2)] | None = None,
        orientations: HistogramBins = 9,
    ) -> None:
        self.size, self.cell, self.orientations = size, cell, orientations

    def transform(self, X: np.ndarray) -> np.ndarray:
        side = self.size or min(MAX_DEFAULT_SIDE, *X.shape[1:3])
        cell = self.cell or max(2, round(side / DEFAULT_CELLS_ACROSS))
        if side < 2 * cell:
            raise Unsuitable(f"hog needs two cells of {cell} pixels across, but the images have {side} pixels")

        def describe(image: np.ndarray) -> np.ndarray:
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
            square = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
            vector = block_vector(cell_histograms(square, cell, self.orientations))
            return (vector / (np.sqrt((vector * vector).sum()) or 1)).astype(np.float32)

        return np.array([describe(image) for image in X])


def cell_histograms(square: np.ndarray, cell: int, orientations: int) -> np.ndarray:
    """Average the gradient magnitudes into (cells, cells, orientations). Incomplete cells are left out."""
    pixels = square.astype(np.float64)
    across = len(square) // cell
    down, right = np.zeros((2, *pixels.shape))
    down[1:-1] = pixels[2:] - pixels[:-2]
    right[:, 1:-1] = pixels[:, 2:] - pixels[:, :-2]
    down, right = down[: across * cell, : across * cell], right[: across * cell, : across * cell]
    degrees = np.rad2deg(np.arctan2(down, right)) % 180
    # The edges are rounded as scikit-image's are, so that a gradient on an edge goes the same way.
    edges = np.float32(180 / orientations) * np.arange(1, orientations, dtype=np.float32)
    cell_of_pixel = np.arange(across * cell) // cell
    cells = cell_of_pixel[:, None] * across + cell_of_pixel
    bins = cells * orientations + np.searchsorted(edges, degrees, side="right")
    magnitudes = np.sqrt(down * down + right * right)
    sums = np.bincount(bins.ravel(), magnitudes.ravel(), minlength=across**2 * orientations)
    return sums.reshape(across, across, orientations) / cell**2


def block_vector(histograms: np.ndarray) -> np.ndarray:
    """Scale each block of neighbouring cells to unit length, clip it and scale again (L2-Hys), all in one row."""
    windows = np.moveaxis(sliding_window_view(histograms, HOG_BLOCK, axis=(0, 1)), 2, -1)
    blocks = windows.reshape(-1, windows[0, 0].size)
    return _unit_length(np.minimum(_unit_length(blocks), HOG_CLIP)).ravel()


def _unit_length(blocks: np.ndarray) -> np.ndarray:
    return blocks / np.sqrt((blocks * blocks).sum(axis=1, keepdims=True) + HOG_EPSILON**2)
