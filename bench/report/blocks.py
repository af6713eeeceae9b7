"""What a report is made of: text, tables, charts and groups of them. A section yields these, and a writer draws them.

Blocks hold plain text and numbers. Each writer escapes the text for its own format.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from bench.utils.wording import duration

MAX_STEPS = 6  # between the ticks of a linear axis
MAX_TIME_MARKS = 6
# Okabe and Ito's colours stay distinct under colour blindness. Shapes and dashes do so in grey too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4b5563")
SHAPES = ("o", "s", "^", "D", "v", "P", "h")  # by matplotlib's names
DASHES = ((), (4, 2), (1, 1.5), (4, 1.5, 1, 1.5))

Point = tuple[float, float]
Span = tuple[float, float, float]  # from x to x, at a height


@dataclass(frozen=True)
class Text:
    """A paragraph. It may open with a bold `label`. With `has_code`, words between backticks are set as code."""

    text: str
    style: Literal["plain", "muted", "sentence", "headline", "recipe"] = "plain"
    label: str = ""
    has_code: bool = False


@dataclass(frozen=True)
class Bullets:
    """A list. Words between backticks are set as code."""

    items: list[str]


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. With a `key`, it is exported under that name."""

    header: list[str]
    rows: list[list[str]]
    key: str = ""
    has_models: bool = False  # in its first column, so that each gets its mark
    in_terminal: bool = True


@dataclass(frozen=True)
class Definitions:
    """Terms, each with a few lines of text. A term that is a model's name gets its mark."""

    items: list[tuple[str, list[str]]]


@dataclass(frozen=True)
class ConfusionGrid:
    """A confusion matrix that is small enough to be a table. True classes are its rows."""

    classes: list[str]
    counts: list[list[int]]


@dataclass(frozen=True)
class Heatmap:
    """The picture of all the models' confusion matrices on a data set."""

    dataset: str


@dataclass(frozen=True)
class Sample:
    """A misclassified sample, with its text or its image, which is a PNG in base 64."""

    name: str
    true: str
    predicted: str
    text: str
    image: str
    model: str = ""  # that made the mistake, if it was one
    remark: str = ""
    is_suspect: bool = False  # the label may be what is wrong


@dataclass(frozen=True)
class Links:
    """Links to groups on the same page, as each one's `anchor` and title."""

    targets: list[tuple[str, str]]


@dataclass(frozen=True)
class Group:
    """Blocks that belong together. `style` lists classes of report.css. With `is_open`, it can be folded."""

    blocks: Sequence["Block"]
    style: str = "card"
    title: str = ""
    is_open: bool | None = None
    model: str = ""  # whose colour marks it
    anchor: str = ""


@dataclass(frozen=True)
class Chart:
    """A chart as plain coordinates. The page draws it as SVG, and the export with matplotlib."""

    key: str  # names its files in an export
    title: str
    caption: str
    x: "Axis"
    y: "Axis"
    series: list["Series"]
    has_legend: bool = True
    guides: list[tuple[Point, Point]] = field(default_factory=list)  # dashed lines
    bars: list[Span] = field(default_factory=list)
    crosses: list[Point] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)  # upright lines, each with a letter or two


Block = Text | Bullets | Table | Definitions | Chart | ConfusionGrid | Heatmap | Sample | Links | Group


def in_rows(blocks: Iterable[Block | None]) -> Group:
    """Lay out cards or charts in rows, as many as fit. Those that are None are left out."""
    shown = [block for block in blocks if block]
    are_three_plots = len(shown) == 3 and all(isinstance(block, Chart) and not block.y.has_rows for block in shown)
    return Group(shown, "cards thirds" if are_three_plots else "cards")


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield every block that is no group, in the order of reading."""
    for block in blocks:
        if isinstance(block, Group):
            yield from walk(block.blocks)
        else:
            yield block


@dataclass(frozen=True)
class Series:
    """What a chart draws in one look, usually for one model. `faint` are small dots, and `spans` intervals."""

    name: str
    line: list[Point] = field(default_factory=list)
    dots: list[Point] = field(default_factory=list)
    faint: list[Point] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    style: "SeriesStyle | None" = None  # if it is not a model's


@dataclass(frozen=True)
class SeriesStyle:
    """How a series is drawn."""

    colour: str
    shape: str
    dashes: tuple[float, ...] = ()


PALE = SeriesStyle("#b6bdc8", "o")


def styles_for(names: Iterable[str]) -> dict[str, SeriesStyle]:
    """Give each model a look of its own."""
    size = len(COLOURS)
    return {
        name: SeriesStyle(COLOURS[n % size], SHAPES[(n + n // size) % size], DASHES[n % len(DASHES)])
        for n, name in enumerate(names)
    }


@dataclass(frozen=True)
class Axis:
    """An axis and its labelled ticks. If it is logarithmic, `low` and `high` are powers of ten."""

    title: str
    low: float
    high: float
    marks: dict[float, str]
    logarithmic: bool = False
    has_rows: bool = False

    def place(self, value: float) -> float:
        """Locate a value along the axis, in percent."""
        value = np.log10(max(value, 10**self.low)) if self.logarithmic else value
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def depth(self, value: float) -> float:
        """Locate a value in percent from the top, as SVG measures."""
        return round(100 - self.place(value), 2)


def linear_axis(title: str, values: Sequence[float] | np.ndarray) -> Axis:
    """Make an axis that spans the values, with ticks at round numbers. Importing matplotlib would slow each run."""
    low, high = np.nanmin(values), np.nanmax(values)
    pad = (high - low) * 0.06 or 0.01
    least_step = (high - low + 2 * pad) / MAX_STEPS
    power = 10 ** np.floor(np.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    ticks = step * np.arange(np.ceil((low - pad) / step), np.floor((high + pad) / step) + 1)
    decimals = max(0, -int(np.floor(np.log10(step) + 1e-9)))
    marks = {tick: f"{round(tick, decimals) + 0:,.{decimals}f}" for tick in ticks}
    return Axis(title, low - pad, high + pad, marks)


def time_axis(title: str, seconds: pd.Series) -> Axis:
    """Make a logarithmic axis that spans the times, with ticks at powers of ten."""
    powers = np.log10(seconds.clip(lower=1e-6))
    low, high = int(np.floor(powers.min() - 0.05)), int(np.ceil(powers.max() + 0.05))
    marked = range(low, high + 1, 1 + (high - low) // MAX_TIME_MARKS)
    marks = {10.0**power: duration(10.0**power).replace(".0 ", " ") for power in marked}
    return Axis(title, low, high, marks, logarithmic=True)


def rows_axis(names: Sequence[str]) -> Axis:
    """Make an axis of named rows, at the heights 0, -1, -2 and so on."""
    return Axis("", 0.4 - len(names), 0.6, {-float(row): name for row, name in enumerate(names)}, has_rows=True)
