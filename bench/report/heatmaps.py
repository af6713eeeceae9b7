"""Draw the models' confusion matrices side by side, readable from 2 classes to several hundred."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy import sparse

from bench.pipeline.metrics import ratio
from bench.stats.analysis import AnalysedRun

Png = Callable[[], bytes]  # a picture that may not be drawn yet
MAX_WITH_NUMBERS = 20
MAX_LABELS = 40
MAX_DRAWN = 400  # classes; more are pooled into blocks of neighbours
PANELS_ACROSS = 3
DARK_FRACTION = 0.35  # past it, a cell needs white digits


def heatmaps_of(run: AnalysedRun) -> dict[str, Png]:
    """Give, for each data set that has predictions, the function that draws its heatmaps."""
    datasets = (data for data in run.datasets.values() if data.confusions)
    return {data.name: partial(_heatmap_png, data.name, data.classes, data.confusions) for data in datasets}


def _heatmap_png(dataset: str, classes: list[str], matrices: dict[str, sparse.csr_array]) -> bytes:
    picture = BytesIO()
    draw_heatmaps(dataset, classes, matrices, picture)
    return picture.getvalue()


def draw_heatmaps(
    dataset: str, classes: list[str], matrices: dict[str, sparse.csr_array], *targets: Path | BinaryIO
) -> None:
    """Draw a panel for each model. Colour is the fraction of the true class, on a root scale so rare mistakes show."""
    from matplotlib.colors import PowerNorm  # here, as another process may do the drawing

    from bench.report.figures import drawable, figure, save

    pooled = ceil(len(classes) / MAX_DRAWN)  # classes to a cell
    labels = [drawable(name, f"#{number}") for number, name in enumerate(classes, 1)]
    numbered = any(label.startswith("#") and label != name for label, name in zip(labels, classes, strict=True))
    labels = labels[::pooled]
    size = len(labels)
    label_step = ceil(size / MAX_LABELS)
    label_length = max(map(len, labels))
    side = float(np.clip(0.4 * size, 2.6, 4.4 if MAX_WITH_NUMBERS < size <= MAX_LABELS else 6.4))
    font = 9 if size <= MAX_WITH_NUMBERS else 7
    upright = label_length * font / 110 < side / size
    # Margins are worked out, in inches, because a layout engine would draw everything twice.
    label_width = label_length * font / 105
    left = label_width + 0.55
    below = 0.6 + (0.1 if upright else label_width)
    panel_width, panel_height = left + side, 0.4 + side + below
    n_columns = min(len(matrices), PANELS_ACROSS)
    n_rows = ceil(len(matrices) / n_columns)
    width, height = n_columns * panel_width + 1.1, n_rows * panel_height + 0.4

    def box(row: int, x: float, box_width: float) -> tuple[float, float, float, float]:
        y = (n_rows - 1 - row) * panel_height + below
        return x / width, y / height, box_width / width, side / height

    with figure(width, height) as picture:
        for index, (model, matrix) in enumerate(matrices.items()):
            row, column = divmod(index, n_columns)
            place = box(row, column * panel_width + left, side)
            axes = picture.add_axes(place, frame_on=False, xlim=(0, size), ylim=(size, 0))
            cells = matrix.tocoo()
            counts = sparse.coo_array((cells.data, (cells.row // pooled, cells.col // pooled)), (size, size)).toarray()
            fractions = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
            axes.pcolormesh(fractions, cmap="Blues", norm=PowerNorm(0.5, 0, 1), rasterized=size > MAX_LABELS)
            if size <= MAX_WITH_NUMBERS:
                digit_size = min(10, 115 * side / size / (len(str(counts.max())) + 0.5))
                for y, x in np.argwhere(counts):
                    colour = "white" if fractions[y, x] > DARK_FRACTION else "#111"
                    axes.text(x + 0.5, y + 0.5, counts[y, x], ha="center", va="center", color=colour, size=digit_size)
            ticks = np.arange(0, size, label_step) + 0.5
            axes.set_xticks(ticks, labels[::label_step], rotation=0 if upright else 90, size=font)
            axes.set_yticks(ticks, labels[::label_step], rotation=0, size=font)
            axes.tick_params(length=0 if label_step == 1 else 2)
            axes.set(xlabel="predicted class", ylabel="true class")
            name = drawable(model, f"model {index + 1}", int(side * 7))
            axes.set_title(f"{name}: {matrix.trace() / matrix.sum():.1%} right", size=11, y=1)
        bar_axes = picture.add_axes(box(0, n_columns * panel_width + 0.2, 0.14))
        bar = picture.colorbar(axes.collections[0], bar_axes, ticks=[0, 0.05, 0.25, 0.5, 1], format="{x:.0%}")
        bar.set_label("share of the true class")
        key = " (#n: the n-th class in the CSV)" if numbered else ""
        picture.suptitle(drawable(dataset, "confusions", 40) + key, y=1 - 0.12 / height, size=12)
        save(picture, *targets)
