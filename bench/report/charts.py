"""The charts of one data set's scores and costs."""

import numpy as np
import pandas as pd

from bench.analysis.answers import answers_in
from bench.analysis.classes import precision_recall, reliability
from bench.analysis.families import ranked_models
from bench.analysis.summary import full_cells
from bench.analysis.tables import AnalysedRun, families
from bench.bayes.beta import Beta
from bench.catalogue.metrics import METRICS
from bench.report.chart import Axis, Chart, Series, linear_axis, rows_axis, time_axis
from bench.report.formats import capitalised, score

MOST_POINTS = 300
MOST_ROWS = 12


def lead_chart(results: AnalysedRun, dataset: str) -> Chart | None:
    """A row for each model, the best first. One that ignores its input would only squeeze the others together."""
    metric, kinds = results.manifest["config"]["metric"], families(results, dataset)
    ranked, series = ranked_models(results.summary, dataset, metric), []
    trivial = [model for model in ranked.index if kinds[model] == "trivial"] if len(ranked) > 2 else []
    shown, cells = ranked.drop(trivial)[:MOST_ROWS], full_cells(results.runs[results.runs.dataset == dataset])
    if shown.empty:
        return None
    is_single = shown.n_splits.max() == 1
    for rank, (model, row) in enumerate(shown.iterrows()):
        values = cells[metric][cells.model == model].dropna().to_numpy(dtype=float)[: 0 if is_single else MOST_POINTS]
        splits = list(zip(values, np.linspace(-0.25, 0.25, len(values)) - rank, strict=True))
        spans = [(row[f"{metric}_low"], row[f"{metric}_high"], -float(rank))] * int(pd.notna(row[f"{metric}_low"]))
        series.append(Series(str(model), dots=[(row[metric], -rank)], faint=splits, spans=spans))
    places = [point[0] for each in series for point in each.dots + each.faint]
    x = linear_axis(METRICS[metric].title, places + [end for each in series for span in each.spans for end in span[:2]])
    caption = "Each bar is a 95% interval." if is_single else "Small marks are splits; the bar is their 95% interval."
    caption += "".join(f" {model} scores {score(ranked[metric][model])}." for model in trivial[:1])
    title = "Scores on the test rows" if is_single else "Spread over splits"
    return Chart("scores", title, caption, x, rows_axis(list(shown.index)), series, has_legend=False)


def score_charts(results: AnalysedRun, dataset: str) -> list[Chart]:
    positive, metric = results.manifest["datasets"][dataset]["positive"], results.manifest["config"]["metric"]
    runs, summary, predictions = (
        table[table.dataset == dataset] for table in (results.runs, results.summary, results.predictions)
    )
    charts: list[Chart | None] = []
    if len(scored := summary.dropna(subset=metric)):
        if summary.n_splits.max() == 1:
            cells = full_cells(runs).dropna(subset=metric)
            answers = {cell.model: answers_in(results, cell, "accuracy") for _, cell in cells.iterrows()}
            charts.append(posterior_chart({model: own.belief() for model, own in answers.items() if own}))
        charts.append(cost_chart(scored, metric))
    charts.append(precision_recall_chart(predictions, positive))
    if summary.pearson.isna().all():  # or the top label's chance is beside the point
        charts.append(reliability_chart(predictions, positive))
    return [chart for chart in [*charts, learning_chart(runs, metric)] if chart]


def posterior_chart(beliefs: dict[str, Beta]) -> Chart:
    """With one split there is no spread to show, but the test rows still limit what is known."""
    series = []
    for model, belief in beliefs.items():
        chances = np.linspace(*belief.interval(0.9995), 80)
        series.append(Series(model, list(zip(chances, belief.density(chances), strict=True))))
    x, y = np.array([point for each in series for point in each.line]).T
    caption = "One split only: each curve is the Beta posterior of the model's accuracy, from a flat prior."
    height = Axis("", 0, y.max() * 1.05, {})
    return Chart("posterior", "How sure is each accuracy?", caption, linear_axis("accuracy", x), height, series)


def cost_chart(summary: pd.DataFrame, metric: str) -> Chart:
    seconds, name = (summary.features_seconds + summary.fit_seconds + summary.predict_seconds, METRICS[metric].title)
    series = [Series(model, dots=[(x, y)]) for model, x, y in zip(summary.model, seconds, summary[metric], strict=True)]
    corner = "Upper" if METRICS[metric].sign > 0 else "Lower"
    caption = f"Median time for one split, without tuning. {corner} left is best."
    x = time_axis("features + fit + predict", seconds)
    return Chart("cost", f"{capitalised(name)} against time", caption, x, linear_axis(name, summary[metric]), series)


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
    return Chart("learning", "Learning curves", f"Means over the splits. {story}", x, y, series)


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
    return Chart("precision-recall", f"Precision and recall for {positive}", caption, x, y, series) if series else None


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
    title, ideal = "Reliability of the probabilities", [((0.0, 0.0), (1.0, 1.0))]
    return Chart("reliability", title, caption, x, y, series, guides=ideal) if series else None
