"""The report's charts as coordinates in percent. The page draws them as SVG, so text never shrinks with it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bench.analysis.classes import precision_recall, reliability
from bench.bayes.beta import Beta
from bench.catalogue.metrics import METRICS
from bench.report.formats import duration

MOST_POINTS = 300
MOST_TIME_MARKS = 6


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    marks: dict[float, str]
    logarithmic: bool = False

    def place(self, value: float) -> float:
        value = np.log10(max(value, 1e-6)) if self.logarithmic else value
        return round(100 * (value - self.low) / (self.high - self.low), 2)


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


@dataclass(frozen=True)
class Series:
    model: str
    line: list[tuple[float, float]] = field(default_factory=list)
    dots: list[tuple[float, float]] = field(default_factory=list)
    faint: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: list[Series]
    has_diagonal: bool = False


def spread_chart(cells: pd.DataFrame, summary: pd.DataFrame, metric: str) -> Chart:
    """A row for each model, with a dot for each split."""
    series = []
    for rank, row in enumerate(summary.to_dict("records")):
        values = cells[metric][cells.model == row["model"]].to_numpy(dtype=float)[:MOST_POINTS]
        jitter = np.linspace(-0.22, 0.22, len(values)) if len(values) > 1 else [0]
        ends = [(row[f"{metric}_{end}"], -float(rank)) for end in ("low", "high") if pd.notna(row[f"{metric}_{end}"])]
        splits = [(value, shift - rank) for value, shift in zip(values, jitter, strict=True)]
        series.append(Series(row["model"], ends, [(row[metric], -rank)], splits))
    x = linear_axis(METRICS[metric].title, [x for each in series for x, _ in each.line + each.faint])
    caption = "Small dots are splits. The large dot is their mean, and the bar its 95% interval."
    return Chart("Spread over splits", caption, x, Axis("", 0.4 - len(series), 0.6, {}), series)


def posterior_chart(beliefs: dict[str, Beta]) -> Chart:
    """With one split there is no spread to show, but the test rows still limit what is known."""
    series = []
    for model, belief in beliefs.items():
        chances = np.linspace(*belief.interval(0.9995), 80)
        series.append(Series(model, list(zip(chances, belief.density(chances), strict=True))))
    x, y = np.array([point for each in series for point in each.line]).T
    caption = "One split only: each curve is the Beta posterior of the model's accuracy, from a flat prior."
    return Chart(
        "How sure is each accuracy?", caption, linear_axis("accuracy", x), Axis("", 0, y.max() * 1.05, {}), series
    )


def cost_chart(summary: pd.DataFrame, metric: str) -> Chart:
    seconds, name = (summary.features_seconds + summary.fit_seconds + summary.predict_seconds, METRICS[metric].title)
    series = [Series(model, dots=[(x, y)]) for model, x, y in zip(summary.model, seconds, summary[metric], strict=True)]
    corner = "Upper" if METRICS[metric].sign > 0 else "Lower"
    caption = f"Median time for one split, without tuning. {corner} left is best."
    x = time_axis("features + fit + predict", seconds)
    return Chart(f"{name[0].upper()}{name[1:]} against time", caption, x, linear_axis(name, summary[metric]), series)


def learning_chart(runs: pd.DataFrame, metric: str) -> Chart | None:
    done = runs[runs.status == "ok"].dropna(subset=metric)
    if done.train_share.nunique() < 2:
        return None
    means = done.groupby(["model", "train_share"])[["n_train", metric]].mean().astype(float)
    curves = {model: means.loc[model] for model in done.model.unique()}
    series = [Series(model, points := list(curve.itertuples(index=False)), points) for model, curve in curves.items()]
    leaders = (METRICS[metric].sign * means[metric]).unstack("model")[list(curves)].idxmax(axis=1)
    rows = means.n_train.groupby("train_share").mean()
    turns = [
        f"{model} leads from {rows[share]:,.0f} rows" for share, model in leaders[leaders != leaders.shift()].items()
    ]
    story = (
        f"The curves cross: {', then '.join(turns)}." if len(turns) > 1 else f"{leaders.iloc[0]} leads at every size."
    )
    x, y = linear_axis("training rows", means.n_train), linear_axis(METRICS[metric].title, means[metric])
    return Chart("Learning curves", f"Means over the splits. {story}", x, y, series)


def precision_recall_chart(predictions: pd.DataFrame, positive: str | None) -> Chart | None:
    series = []
    for model, rows in predictions.dropna(subset="p_positive").groupby("model", sort=False):
        actual, claimed = (rows.true == positive).to_numpy(), (rows.predicted == positive).to_numpy()
        if actual.any():
            precision, recall = precision_recall(actual, rows.p_positive.to_numpy(dtype=float))
            kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, MOST_POINTS)))
            # Steps, not slopes: no threshold gives the points between two others.
            corners = zip(np.append(0, recall[kept]), recall[kept], precision[kept], strict=False)
            line = [point for start, end, level in corners for point in ((start, level), (end, level))]
            own = [(claimed[actual].mean(), actual[claimed].mean())] if claimed.any() else []
            series.append(Series(str(model), line, own))
    caption = "Over all thresholds, with the splits pooled. The dot is the model's own decision."
    x, y = linear_axis("recall", [0, 1]), linear_axis("precision", [0, 1])
    return Chart(f"Precision and recall for {positive}", caption, x, y, series) if series else None


def reliability_chart(predictions: pd.DataFrame, positive: str | None) -> Chart | None:
    """For two classes, of the positive one's probability; for more, of the answer's."""
    column, series = "p_predicted" if positive is None else "p_positive", []
    for model, rows in predictions.dropna(subset=column).groupby("model", sort=False):
        is_so = (rows.true == (rows.predicted if positive is None else positive)).to_numpy()
        points = reliability(is_so, rows[column].to_numpy(dtype=float))
        series.append(Series(str(model), points, faint=points))
    what = "the answer" if positive is None else positive
    caption = "With the splits pooled. On the dashed line, probabilities can be believed; calibrate: true aims there."
    x, y = linear_axis(f"probability given to {what}", [0, 1]), linear_axis("share for which it is true", [0, 1])
    return Chart("Reliability of the probabilities", caption, x, y, series, True) if series else None
