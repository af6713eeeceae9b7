"""A chart as a figure for a paper, which gives it its own caption."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bench.report.chart import Chart, Look, Point, Series, Span
from bench.report.pictures import drawable, figure, save

WIDTH = 5.5  # inches
LONGEST_NAME = 60
INK = "#1c2430"


def draw_chart(chart: Chart, looks: dict[str, Look], *targets: Path) -> None:
    """A name with a character that the font lacks gets its number in the chart's order."""
    names = [drawable(each.name, f"#{number}", LONGEST_NAME) for number, each in enumerate(chart.series, 1)]
    across = max(1, min(4, LONGEST_NAME // (max(map(len, names), default=0) + 6)))
    legend = 0.2 * -(-(len(names) + bool(chart.crosses)) // across) * chart.has_legend
    height = legend + (0.9 + 0.27 * len(chart.y.marks) if chart.y.has_rows else 3.4)
    with figure(WIDTH, height, "constrained") as picture:
        axes = picture.add_subplot()
        _frame(axes, chart)
        for start, end in chart.guides:
            axes.plot(*_placed(chart, [start, end]), color="#8892a0", linewidth=0.8, dashes=(4, 4))
        for span in chart.bars:
            axes.plot(*_placed(chart, _ends(span)), color=INK, linewidth=3.5, solid_capstyle="round")
        keys = [_draw(axes, chart, each, each.look or looks[each.name]) for each in chart.series]
        if chart.crosses:
            keys += axes.plot(*_placed(chart, chart.crosses), "x", color=INK, markersize=4.5, markeredgewidth=0.9)
        if chart.has_legend:
            names += ["mistake"] * bool(chart.crosses)
            picture.legend(keys, names, loc="outside lower center", ncols=across, frameon=False, fontsize=8)
        save(picture, *targets)


def _frame(axes: Axes, chart: Chart) -> None:
    """Both axes run from 0 to 100, as on the page."""
    axes.set(xlim=(0, 100), ylim=(0, 100), ylabel=drawable(chart.y.title, "", LONGEST_NAME))
    axes.set_xlabel(drawable(chart.x.title, "", LONGEST_NAME))
    axes.figure.suptitle(drawable(chart.title, "", LONGEST_NAME), size=10)
    for axis, ticks in ((chart.x, axes.set_xticks), (chart.y, axes.set_yticks)):
        labels = [
            drawable(text, f"#{number}", LONGEST_NAME * 2 // 3) for number, text in enumerate(axis.marks.values(), 1)
        ]
        ticks(list(map(axis.place, axis.marks)), labels)
    if not chart.x.marks:
        axes.set_xlabel("a projection onto two dimensions")
    axes.grid(axis="x" if chart.y.has_rows else "both", color="#e6e9ee")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(not chart.x.marks)


def _draw(axes: Axes, chart: Chart, series: Series, look: Look) -> Line2D:
    """Returns its key for the legend."""
    style = (0, look.dashes) if look.dashes else "-"
    axes.plot(*_placed(chart, series.line), color=look.colour, linestyle=style, linewidth=1.3)
    for span in series.spans:
        axes.plot(*_placed(chart, _ends(span)), color=look.colour, linewidth=1.3)
    alpha = 1 if series.line else 0.55
    axes.plot(
        *_placed(chart, series.faint), look.shape, color=look.colour, markersize=3.5, markeredgewidth=0, alpha=alpha
    )
    axes.plot(*_placed(chart, series.dots), look.shape, color=look.colour, markersize=7, markeredgecolor="white")
    return axes.plot([], [], marker=look.shape, color=look.colour, linestyle=style if series.line else "")[0]


def _ends(span: Span) -> list[Point]:
    return [(span[0], span[2]), (span[1], span[2])]


def _placed(chart: Chart, points: list[Point]) -> tuple[list[float], list[float]]:
    return [chart.x.place(x) for x, _ in points], [chart.y.place(y) for _, y in points]
