"""A chart as plain coordinates. The page draws it as SVG whose text never shrinks, and the export with matplotlib."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bench.report.formats import duration

MOST_TIME_MARKS = 6
# Okabe and Ito's colours stay distinct under colour blindness. Shapes and dashes do so in grey too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4b5563")
SHAPES = ("o", "s", "^", "D", "v", "P", "h")  # by matplotlib's names
DASHES = ((), (4, 2), (1, 1.5), (4, 1.5, 1, 1.5))

Point = tuple[float, float]
Span = tuple[float, float, float]  # from x to x, at a height


@dataclass(frozen=True)
class Look:
    colour: str
    shape: str
    dashes: tuple[float, ...] = ()


PALE = Look("#b6bdc8", "o")


def looks_for(names: Iterable[str]) -> dict[str, Look]:
    size = len(COLOURS)
    return {
        name: Look(COLOURS[n % size], SHAPES[(n + n // size) % size], DASHES[n % len(DASHES)])
        for n, name in enumerate(names)
    }


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    marks: dict[float, str]
    logarithmic: bool = False
    has_rows: bool = False

    def place(self, value: float) -> float:
        value = np.log10(max(value, 10**self.low)) if self.logarithmic else value
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def depth(self, value: float) -> float:
        """As `place`, in percent, but from the top."""
        return round(100 - self.place(value), 2)


def linear_axis(title: str, values: Any) -> Axis:
    low, high = np.nanmin(values), np.nanmax(values)
    pad = (high - low) * 0.06 or 0.01
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low - pad, high + pad)
    decimals = max(0, -int(np.floor(np.log10(ticks[1] - ticks[0]) + 1e-9)))
    marks = {tick: f"{round(tick, decimals) + 0:,.{decimals}f}" for tick in ticks if low - pad <= tick <= high + pad}
    return Axis(title, low - pad, high + pad, marks)


def time_axis(title: str, seconds: pd.Series) -> Axis:
    powers = np.log10(seconds.clip(lower=1e-6))
    low, high = int(np.floor(powers.min() - 0.05)), int(np.ceil(powers.max() + 0.05))
    marked = range(low, high + 1, 1 + (high - low) // MOST_TIME_MARKS)
    marks = {10.0**power: duration(10.0**power).replace(".0 ", " ") for power in marked}
    return Axis(title, low, high, marks, logarithmic=True)


def rows_axis(names: Sequence[str]) -> Axis:
    """Named rows, at the heights 0, -1, -2 and so on."""
    return Axis("", 0.4 - len(names), 0.6, {-float(row): name for row, name in enumerate(names)}, has_rows=True)


@dataclass(frozen=True)
class Series:
    name: str
    line: list[Point] = field(default_factory=list)
    dots: list[Point] = field(default_factory=list)
    faint: list[Point] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    look: Look | None = None  # if it is not a model's


@dataclass(frozen=True)
class Chart:
    key: str  # names its files in an export
    title: str
    caption: str
    x: Axis
    y: Axis
    series: list[Series]
    has_legend: bool = True
    guides: list[tuple[Point, Point]] = field(default_factory=list)  # dashed lines
    bars: list[Span] = field(default_factory=list)
    crosses: list[Point] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)  # upright lines, each with a letter or two
