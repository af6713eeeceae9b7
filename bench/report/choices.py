"""What a model chose and how steadily, and how its inner score moved with each setting."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.analysis.choices import Tried, tried_by
from bench.analysis.summary import full_cells
from bench.analysis.tables import AnalysedRun
from bench.catalogue.metrics import METRICS
from bench.report.chart import Axis, Chart, Series, linear_axis, looks_for, rows_axis
from bench.report.formats import capitalised, counted

TITLES = {"n_neighbors": "k", "alpha": "smoothing (alpha)", "var_smoothing": "smoothing (var_smoothing)"}
STEADY = 0.8  # of the splits
MOST_CANDIDATES = 8
MOST_MARKS = 7
MOST_VALUES = 3
WIDE_RANGE = 20  # from the least value to the largest; it gets a logarithmic axis


def choice_line(results: AnalysedRun, dataset: str, model: str) -> str:
    tried, steps = tried_by(results, dataset, model), results.manifest["datasets"][dataset]["pipelines"][model]
    if tried is None:
        return (
            f"Chose {chosen}." if (chosen := tuned_values(results, dataset, model)) else f"Fixed: {' → '.join(steps)}."
        )
    picks, sentences = tried.picks, []
    counts = Counter(picks.candidate if tried.is_blend else picks.params.map(str))
    if tried.is_blend:
        recipes = counted(tried.rows.candidate.nunique(), "recipe")
        sentences.append(f"Of {recipes}, it gave the most weight to {_how_often(counts, len(picks))}.")
    values = [
        f"{TITLES.get(name, name)} = {_how_often(own, len(picks))}" for name, own in tried.values_picked().items()
    ]
    sentences += [f"It chose {'; '.join(values)}."] * bool(values)
    if len(picks) > 1:
        is_steady = max(counts.values()) >= STEADY * len(picks)
        steadiness = "is steady" if is_steady else "varies with the split, so read little into it"
        sentences.insert(1, f"That choice {steadiness}.")
    return " ".join(sentences)


def _how_often(counts: Counter[str], splits: int) -> str:
    (first, most), *others = counts.most_common(MOST_VALUES)
    if most == splits:
        return first + f" in all {splits} splits" * (splits > 1)
    return " or ".join([f"{first} ({most} of {splits} splits)", *(f"{value} ({count})" for value, count in others)])


def tuned_values(results: AnalysedRun, dataset: str, model: str) -> str:
    """From `runs`, which every format has. Such as `n_neighbors=3 (7 of 10); n_neighbors=1 (3 of 10)`."""
    cells = full_cells(results.runs[(results.runs.dataset == dataset) & (results.runs.model == model)])
    texts = [", ".join(f"{key}={value}" for key, value in json.loads(text).items()) for text in cells.tuned if text]
    return "; ".join(f"{text} ({count} of {len(texts)})" for text, count in Counter(texts).most_common(MOST_VALUES))


def choice_charts(results: AnalysedRun, dataset: str, model: str) -> Iterator[Chart]:
    if (tried := tried_by(results, dataset, model)) is None or tried.rows.score.isna().all():
        return
    metric = f"inner {METRICS[results.manifest['config']['metric']].title}"
    if tried.is_blend and tried.rows.candidate.nunique() > 1:
        yield _candidate_chart(tried, model, metric)
    for name, curves in tried.curves():
        looks, title = looks_for(curves), TITLES.get(name, name)
        points = {each: list(curve.items()) for each, curve in curves.items()}
        series = [
            Series(each, own, faint=own, look=looks[each]) if tried.is_blend else Series(model, own, own)
            for each, own in points.items()
        ]
        joined = pd.concat(curves.values())
        x, y = _setting_axis(title, sorted(set(joined.index))), linear_axis(metric, joined)
        caption = "On folds of the training rows, with any other setting at its best; means over the splits."
        caption += " It picks by the Brier score, so its choice may miss the peak." * tried.is_blend
        yield Chart(f"{model}-{name}", f"{model}: score against {title}", caption, x, y, series, tried.is_blend)


def _candidate_chart(tried: Tried, model: str, metric: str) -> Chart:
    best = tried.best_scores().dropna(how="all")[:MOST_CANDIDATES]
    rows = [(-float(place), row.dropna()) for place, (_, row) in enumerate(best.iterrows())]
    dots, spans = [(row.mean(), y) for y, row in rows], [(row.min(), row.max(), y) for y, row in rows]
    x, y = linear_axis(metric, best.to_numpy()), rows_axis([capitalised(name) for name in best.index])
    caption = "Each recipe at its best setting, on folds of the training rows. The bar is the range over the splits."
    series = [Series(model, dots=dots, spans=spans)]
    return Chart(f"{model}-recipes", f"{model}: the best recipes that it tried", caption, x, y, series, False)


def _setting_axis(title: str, values: list[float]) -> Axis:
    is_wide = values[0] > 0 and values[-1] >= WIDE_RANGE * values[0]
    if not is_wide:
        return linear_axis(title, values)
    low, high = np.log10([values[0], values[-1]])
    marks = {value: f"{value:g}" for value in values[:: -(-len(values) // MOST_MARKS)]}
    return Axis(title, low - 0.05 * (high - low), high + 0.05 * (high - low), marks, logarithmic=True)
