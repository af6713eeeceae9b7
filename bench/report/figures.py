"""Draw a chart as a figure for a paper, and hold what all of matplotlib's figures here share.

No figure uses pyplot's state or math markup, and none shows an empty box for a missing glyph.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import BinaryIO, Literal

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.report.blocks import Chart, Point, Series, SeriesStyle, Span
from bench.utils.wording import visible

FONT = "DejaVu Sans"  # ships with matplotlib
STYLE = {"text.parse_math": False, "text.usetex": False, "font.family": FONT, "font.size": 9}
STYLE |= {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "bench"}  # text stays text, and ids stay the same
WIDTH = 5.5  # inches
MAX_NAME_LENGTH = 64
INK = "#1c2430"


@contextmanager
def figure(width: float, height: float, layout: Literal["constrained"] | None = None) -> Iterator[Figure]:
    """Open a figure of this size in inches. Save it within the block, while our style holds."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        picture = Figure((width, height), dpi=110, layout=layout)
        FigureCanvasAgg(picture)
        yield picture


def save(picture: Figure, *targets: Path | BinaryIO) -> None:
    """Save the figure in the format of each path's suffix, or to a stream as a PNG."""
    for target in targets:
        suffix = target.suffix[1:] if isinstance(target, Path) else "png"
        if suffix == "png":
            picture.savefig(target, format=suffix, pil_kwargs={"compress_level": 3})
        else:  # without a date, an export of the same run is the same file
            date_key = {"svg": "Date", "pdf": "CreationDate"}[suffix]
            picture.savefig(target, format=suffix, metadata={date_key: None}, dpi=300)


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont(FONT)).get_charmap())


def drawable(text: str, fallback: str, max_length: int = 24) -> str:
    """Shorten the text, or give the fallback if the font lacks one of its characters."""
    text = visible(text)
    if not text.isascii() and not _glyphs().issuperset(map(ord, text)):
        return fallback
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def draw_chart(chart: Chart, styles: dict[str, SeriesStyle], *targets: Path) -> dict[str, str]:
    """Draw the chart to each file. A name that the font cannot show is drawn as a number; return those names."""
    numbered: dict[str, str] = {}

    def shown(name: str) -> str:
        if drawn := drawable(name, "", MAX_NAME_LENGTH):
            return drawn
        number = f"#{len(numbered) + 1}"
        numbered[number] = name
        return number

    rows = [fill(shown(name), MAX_NAME_LENGTH // 2) if chart.y.has_rows else name for name in chart.y.marks.values()]
    names = [shown(series.name) for series in chart.series] if chart.has_legend else []
    n_columns = max(1, min(4, MAX_NAME_LENGTH // (max(map(len, names), default=0) + 6)))
    if chart.has_legend and chart.crosses:
        names.append("mistake")
    legend_height = 0.2 * ceil(len(names) / n_columns)
    height = legend_height + (0.9 + 0.33 * len(chart.y.marks) if chart.y.has_rows else 3.4)
    with figure(WIDTH, height, "constrained") as picture:
        axes = picture.add_subplot()
        _draw_frame(axes, chart, rows)
        for start, end in chart.guides:
            axes.plot(*_placed(chart, [start, end]), color="#8892a0", linewidth=0.8, dashes=(4, 4))
        for span in chart.bars:
            axes.plot(*_placed(chart, _ends(span)), color=INK, linewidth=3.5, solid_capstyle="round")
        keys = [_draw_series(axes, chart, series, series.style or styles[series.name]) for series in chart.series]
        if chart.crosses:
            keys += axes.plot(*_placed(chart, chart.crosses), "x", color=INK, markersize=4.5, markeredgewidth=0.9)
        if chart.has_legend:
            picture.legend(keys, names, loc="outside lower center", ncols=n_columns, frameon=False, fontsize=8)
        save(picture, *targets)
    return numbered


def _draw_frame(axes: Axes, chart: Chart, y_labels: list[str]) -> None:
    """Draw the titles, ticks and grid. Both axes run from 0 to 100, as on the page."""
    x_title = drawable(chart.x.title, "", MAX_NAME_LENGTH) if chart.x.marks else "a projection onto two dimensions"
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel=x_title, ylabel=chart.y.title)
    axes.figure.suptitle(drawable(chart.title, "", MAX_NAME_LENGTH), size=10)
    axes.set_xticks(list(map(chart.x.place, chart.x.marks)), list(chart.x.marks.values()))
    axes.set_yticks(list(map(chart.y.place, chart.y.marks)), y_labels)
    axes.grid(axis="x" if chart.y.has_rows else "both", color="#e6e9ee")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(not chart.x.marks)


def _draw_series(axes: Axes, chart: Chart, series: Series, style: SeriesStyle) -> Line2D:
    """Draw the series, and return its key for the legend."""
    dashes = (0, style.dashes) if style.dashes else "-"
    axes.plot(*_placed(chart, series.line), color=style.colour, linestyle=dashes, linewidth=1.3)
    for span in series.spans:
        axes.plot(*_placed(chart, _ends(span)), color=style.colour, linewidth=1.3)
    alpha = 1 if series.line else 0.55
    faint = _placed(chart, series.faint)
    axes.plot(*faint, style.shape, color=style.colour, markersize=3.5, markeredgewidth=0, alpha=alpha)
    axes.plot(*_placed(chart, series.dots), style.shape, color=style.colour, markersize=7, markeredgecolor="white")
    return axes.plot([], [], marker=style.shape, color=style.colour, linestyle=dashes if series.line else "")[0]


def _ends(span: Span) -> list[Point]:
    return [(span[0], span[2]), (span[1], span[2])]


def _placed(chart: Chart, points: list[Point]) -> tuple[list[float], list[float]]:
    return [chart.x.place(x) for x, _ in points], [chart.y.place(y) for _, y in points]
