"""Draw the pictures of the `bayes` commands: a coin's posteriors, and a network's graph."""

from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from bench.bayes.beta import Beta
from bench.errors import UserError
from bench.report.figures import drawable, figure

BLUE, ORANGE, GREY = "#2166ac", "#f4a259", "#e8ebef"
SUFFIXES = (".png", ".svg", ".pdf")
MAX_NODES = 250


def draw_coin(updates: pd.DataFrame, level: float, bias: float | None, path: Path) -> None:
    """Draw the posterior and its credible interval, in a panel for each row of `updates`."""
    n_columns = min(len(updates), 5)
    n_rows = ceil(len(updates) / n_columns)
    with figure(max(5.5, 2.5 * n_columns), 2.1 * n_rows + 0.6, "constrained") as picture:
        for index, row in enumerate(updates.itertuples(), 1):
            axes = picture.add_subplot(n_rows, n_columns, index)
            inside = np.linspace(max(row.low, 1e-3 * row.high), min(row.high, 1 - 1e-3 * (1 - row.low)), 200)
            probabilities = np.union1d(np.linspace(0.001, 0.999, 400), inside)
            belief = Beta(row.a, row.b)
            axes.plot(probabilities, belief.density(probabilities), color=BLUE)
            axes.fill_between(inside, belief.density(inside), color=BLUE, alpha=0.25, linewidth=0)
            if bias is not None:
                axes.axvline(bias, color="#444", linestyle="--", linewidth=1)
            axes.set(xlim=(0, 1), ylim=(0, 1.15 * belief.density(probabilities).max()), yticks=[], xticks=[0, 0.5, 1])
            axes.set_title(f"heads: {row.heads:,} of {row.n:,}\n{row.low:.3f} to {row.high:.3f}", size=9)
            axes.spines[["top", "left", "right"]].set_visible(False)
        truth = "" if bias is None else "; dashed: the true chance"
        picture.supxlabel(f"chance of heads (shaded: {level * 100:g}% credible interval{truth})", size=10)
        picture.savefig(path)


def draw_network(parents: dict[str, list[str]], order: list[str], asked: set[str], given: set[str], path: Path) -> None:
    """Draw the graph in layers, with causes above their effects. `order` has parents first."""
    if len(order) > MAX_NODES:
        raise UserError(f"{len(order)} variables are past the limit of {MAX_NODES} for a drawing.")
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path}: a picture's name must end in one of {', '.join(SUFFIXES)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    depth: dict[str, int] = {}
    for name in order:
        depth[name] = 1 + max((depth[parent] for parent in parents[name]), default=-1)
    children = {name: [other for other in order if name in parents[other]] for name in order}
    for name in order:
        if children[name] and not parents[name]:  # a root moves down to just above its highest child
            depth[name] = min(depth[child] for child in children[name]) - 1
    layers = [[name for name in order if depth[name] == level] for level in range(max(depth.values()) + 1)]
    x = dict.fromkeys(order, 0.5)
    for layer in layers * 6:  # each node moves towards its neighbours, which untangles the arrows
        layer.sort(key=lambda name: np.mean([x[other] for other in parents[name] + children[name]] or [1]))
        x |= {name: (rank + 0.5) / len(layer) for rank, name in enumerate(layer)}
    labels = {name: drawable(name, f"#{number}", 18) for number, name in enumerate(parents, 1)}
    width = max(5.0, max(map(len, layers)) * (0.085 * max(map(len, labels.values())) + 0.5))
    with figure(width, 0.95 * len(layers) + 0.5, "constrained") as picture:
        axes = picture.add_subplot(xlim=(0, 1), ylim=(len(layers) - 0.6, -0.4))
        axes.set_axis_off()
        boxes = {}
        for name in order:
            unasked_fill = ORANGE if name in given else GREY
            fill, ink = (BLUE, "white") if name in asked else (unasked_fill, "black")
            box = {"boxstyle": "round,pad=0.4", "facecolor": fill, "edgecolor": "#555"}
            boxes[name] = axes.text(x[name], depth[name], labels[name], ha="center", va="center", color=ink, bbox=box)
        picture.supxlabel("blue: asked about; orange: observed", size=9)
        picture.draw_without_rendering()  # places the boxes at which the arrows stop
        for name in order:
            for parent in parents[name]:
                bend = 0.2 if depth[name] - depth[parent] > 1 else 0
                ends = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[name].get_bbox_patch()}
                arrow = {"arrowstyle": "-|>", "color": "#555", "connectionstyle": f"arc3,rad={bend}", **ends}
                axes.annotate("", (x[name], depth[name]), (x[parent], depth[parent]), arrowprops=arrow, zorder=1)
        picture.savefig(path)
