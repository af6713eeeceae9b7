"""The models' confusion matrices side by side, readable from 2 classes to several hundred."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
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
DARK_SHARE = 0.35  # past it, a cell needs white digits


def heatmaps_of(run: AnalysedRun) -> dict[str, Png]:
    """Give, for each data set that has predictions, the function that draws its heatmaps."""
    datasets = (data for data in run.datasets.values() if data.confusions)
    return {data.name: partial(_heatmap_png, data.name, data.classes, data.confusions) for data in datasets}


def _heatmap_png(dataset: str, classes: list[str], matrices: dict[str, sparse.csr_array]) -> bytes:
    draw_heatmaps(dataset, classes, matrices, picture := BytesIO())
    return picture.getvalue()


def draw_heatmaps(
    dataset: str, classes: list[str], matrices: dict[str, sparse.csr_array], *targets: Path | BinaryIO
) -> None:
    """Colour is the share of the true class, on a root scale so that rare mistakes show."""
    from matplotlib.colors import PowerNorm  # here, as another process may do the drawing

    from bench.report.figures import drawable, figure, save

    pooled = -(-len(classes) // MAX_DRAWN)
    labels = [drawable(name, f"#{number}") for number, name in enumerate(classes, 1)]
    numbered = any(label.startswith("#") and label != name for label, name in zip(labels, classes, strict=True))
    labels, size = labels[::pooled], len(labels[::pooled])
    step, longest = -(-size // MAX_LABELS), max(map(len, labels))
    side = float(np.clip(0.4 * size, 2.6, 4.4 if MAX_WITH_NUMBERS < size <= MAX_LABELS else 6.4))
    font = 9 if size <= MAX_WITH_NUMBERS else 7
    upright = longest * font / 110 < side / size
    # Margins are worked out, in inches, because a layout engine would draw everything twice.
    text = longest * font / 105
    left, below, above = text + 0.55, 0.6 + (0.1 if upright else text), 0.4
    across = min(len(matrices), PANELS_ACROSS)
    down = -(-len(matrices) // across)
    width, height = across * (left + side) + 1.1, down * (above + side + below) + 0.4
    with figure(width, height) as picture:
        placed = []
        for index in range(len(matrices) + 1):  # the last is the colour bar
            row, column = divmod(index, across) if index < len(matrices) else (0, across)
            x = column * (left + side) + (left if column < across else 0.2)
            y = (down - 1 - row) * (above + side + below) + below
            placed.append((x / width, y / height, (side if column < across else 0.14) / width, side / height))
        for number, ((model, matrix), place) in enumerate(zip(matrices.items(), placed, strict=False), 1):
            cells = matrix.tocoo()
            counts = sparse.coo_array((cells.data, (cells.row // pooled, cells.col // pooled)), (size, size)).toarray()
            axes = picture.add_axes(place, frame_on=False, xlim=(0, size), ylim=(size, 0))
            shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
            axes.pcolormesh(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), rasterized=size > MAX_LABELS)
            for true, predicted in np.argwhere(counts) if size <= MAX_WITH_NUMBERS else ():
                colour = "white" if shares[true, predicted] > DARK_SHARE else "#111"
                digits = min(10, 115 * side / size / (len(str(counts.max())) + 0.5))
                axes.text(
                    predicted + 0.5,
                    true + 0.5,
                    counts[true, predicted],
                    ha="center",
                    va="center",
                    color=colour,
                    size=digits,
                )
            ticks = np.arange(0, size, step) + 0.5
            axes.set_xticks(ticks, labels[::step], rotation=0 if upright else 90, size=font)
            axes.set_yticks(ticks, labels[::step], rotation=0, size=font)
            axes.tick_params(length=0 if step == 1 else 2)
            axes.set(xlabel="predicted class", ylabel="true class")
            name = drawable(model, f"model {number}", int(side * 7))
            axes.set_title(f"{name}: {matrix.trace() / matrix.sum():.1%} right", size=11, y=1)
        bar = picture.colorbar(
            axes.collections[0], picture.add_axes(placed[-1]), ticks=[0, 0.05, 0.25, 0.5, 1], format="{x:.0%}"
        )
        bar.set_label("share of the true class")
        key = " (#n: the n-th class in the CSV)" if numbered else ""
        picture.suptitle(drawable(dataset, "confusions", 40) + key, y=1 - 0.12 / height, size=12)
        save(picture, *targets)
