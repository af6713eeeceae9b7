"""Every model's scores and costs on one data set, as tables and charts."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from bench.registry import METRICS
from bench.report.blocks import (
    Axis,
    Block,
    Chart,
    Group,
    Series,
    Table,
    Text,
    in_rows,
    linear_axis,
    rows_axis,
    time_axis,
)
from bench.results.store import PHASES
from bench.stats.analysis import DatasetResults
from bench.stats.influence import ModelPredictions
from bench.stats.summary import calibration_curve, precision_recall
from bench.utils.wording import NOTHING, capitalised, duration, interval, megabytes, p_cell, score, signed

MIN_SHOWN_SECONDS = 1e-4
MAX_POINTS = 300
MAX_CHART_ROWS = 12
MAX_UNFOLDED_PAIRS = 6

TextColumns = dict[str, list[str]]  # a table's cells, by the title of their column


def page(data: DatasetResults) -> Iterator[Block]:
    """Yield the tables of scores and costs, the charts, and the comparison of every pair."""
    note = "Scores are means over the splits; times and sizes are medians."
    if data.run.has_rough_times:
        note += " Cells ran side by side, so the times are rough."
    elif data.cells.contended.any():
        note = "Scores are means over the splits; times and sizes are from the cells that ran alone."
    yield Text(note, "muted")
    titles = {name: spec.title for name, spec in METRICS.items()}
    yield Group([_table(data, _score_columns(data, titles, "accuracy without copies"), "scores")])
    sizes = _formatted(data, {"peak_mb": "peak memory", "model_mb": "model size"}, megabytes)
    if costs := _time_columns(data) | sizes:
        yield Group([_table(data, costs, "costs")])
    if pearson := pearson_table(data):
        yield Group([pearson], title="Pearson r for each label")
    charts = [_posterior_chart, _cost_chart, _precision_recall_chart, _reliability_chart, _learning_chart]
    yield in_rows(chart(data) for chart in charts)
    yield from _pairs(data)


def short_score_table(data: DatasetResults) -> Table:
    """Tabulate the main scores and the times, narrowly enough for a terminal."""
    scores = _score_columns(data, {"accuracy": "accuracy", "balanced_accuracy": "balanced"}, "no copies")
    return _table(data, scores | _time_columns(data), "summary")


def _score_columns(data: DatasetResults, titles: dict[str, str], title_without_copies: str) -> TextColumns:
    summary, metric = data.summary, data.metric
    columns = {
        data.metric_spec.title: list(map(score, summary[metric])),
        "95% interval": list(map(interval, summary[f"{metric}_low"], summary[f"{metric}_high"])),
    }
    if (summary.status != "ok").any():
        columns["status"] = [
            f"{row.status} ({row.n_ok}/{row.n_splits} ok)" if 0 < row.n_ok < row.n_splits else row.status
            for row in summary.itertuples()
        ]
    others = {name: title for name, title in titles.items() if name != metric}
    if summary.n_test_copies.sum():
        others["accuracy_without_copies"] = title_without_copies
    return columns | _formatted(data, others, score)


def _time_columns(data: DatasetResults) -> TextColumns:
    titles = {name: name.removesuffix("_seconds") for name in ("tune_seconds", *PHASES)}
    if data.summary.features_seconds.max() < MIN_SHOWN_SECONDS:
        del titles["features_seconds"]
    return _formatted(data, titles, duration)


def _formatted(data: DatasetResults, titles: dict[str, str], to_text: Callable[[float], str]) -> TextColumns:
    """Format these columns of the summary. One that no model has is left out."""
    summary = data.summary
    return {title: list(map(to_text, summary[name])) for name, title in titles.items() if summary[name].notna().any()}


def _table(data: DatasetResults, columns: TextColumns, key: str) -> Table:
    rows = [list(row) for row in zip(data.summary.model, *columns.values(), strict=True)]
    optimal = data.summary.bayes_optimal_accuracy.max()
    if pd.notna(optimal) and "accuracy" in columns:
        rows.append(["(Bayes-optimal)", *(score(optimal) if title == "accuracy" else "" for title in columns)])
    return Table(["model", *columns], rows, key, has_models=True)


def pearson_table(data: DatasetResults) -> Table | None:
    """Tabulate Pearson's r for each label, where the labels are distributions."""
    if not data.has_soft_labels:
        return None
    # From the cells, since in the summary `pearson_low` is the interval and not a label named `low`.
    columns = [*(f"pearson_{label}" for label in data.info.classes), "pearson"]
    means = data.runs[data.runs.train_share == 1].groupby("model", sort=False)[columns].mean()
    rows = [[model, *map(score, row)] for model, row in means.iterrows()]
    return Table(["model", *data.info.classes, "mean"], rows, "pearson", has_models=True)


def _pairs(data: DatasetResults) -> Iterator[Block]:
    rows = []
    for pair in data.rows_of(data.run.comparisons).itertuples():
        bounds = f"{pair.low:+.3f} to {pair.high:+.3f}" if pd.notna(pair.p_value) else NOTHING
        names = f"{pair.model_a} − {pair.model_b}"
        rows.append([names, signed(pair.difference), bounds, p_cell(pair.p_value), pair.test, pair.verdict])
    blocks: list[Block] = [Table(["pair", "difference", "95% interval", "p (Holm)", "test", "verdict"], rows, "pairs")]
    if len(rows) > 1:
        note = f"Here p and the verdict allow for all {len(rows)} pairs at once, and each interval stands alone."
        blocks.append(Text(f"{note} So a pair may be undecided here, and still be settled in the headline.", "muted"))
    if rows:
        yield Group(blocks, title="Every pair of models", is_open=len(rows) <= MAX_UNFOLDED_PAIRS)


def spread_chart(data: DatasetResults) -> Chart | None:
    """Chart each model's score and interval, the best first. One that ignores its input would squeeze the rest."""
    metric, ranked = data.metric, data.ranked
    trivial = [model for model in data.best_first if data.families[model] == "trivial" and len(ranked) > 2]
    shown = ranked.drop(trivial)[:MAX_CHART_ROWS]
    if shown.empty:
        return None
    has_splits = shown.n_splits.max() > 1
    series, extent = [], []
    for rank, (model, row) in enumerate(shown.iterrows()):
        values = list(data.cells[metric][data.cells.model == model].dropna())[:MAX_POINTS] if has_splits else []
        splits = list(zip(values, np.linspace(-0.25, 0.25, len(values)) - rank, strict=True))
        low, high = row[f"{metric}_low"], row[f"{metric}_high"]
        spans = [(low, high, -float(rank))] if pd.notna(low) else []
        series.append(Series(str(model), dots=[(row[metric], -rank)], faint=splits, spans=spans))
        extent += [row[metric], low, high, *values]
    title, caption = "Scores on the test rows", "Each bar is a 95% interval."
    if has_splits:
        title, caption = "Spread over splits", "Small marks are splits; the bar is the mean's 95% interval."
    if trivial:
        caption += f" {trivial[0]} scores {score(ranked[metric][trivial[0]])}."
    x, y = linear_axis(data.metric_spec.title, extent), rows_axis(list(shown.index))
    return Chart("scores", title, caption, x, y, series, has_legend=False)


def _posterior_chart(data: DatasetResults) -> Chart | None:
    """With one split there is no spread to show, but the test rows still limit what is known."""
    if not data.best_first or data.summary.n_splits.max() > 1:
        return None
    series = []
    for model, cell in data.cells.dropna(subset=data.metric).groupby("model", sort=False):
        evidence = ModelPredictions.of(data.run, cell).evidence("accuracy")
        if evidence.influences:
            posterior = evidence.posterior(METRICS["accuracy"])
            accuracies = np.linspace(*posterior.interval(0.9995), 80)
            series.append(Series(str(model), list(zip(accuracies, posterior.density(accuracies), strict=True))))
    if not series:
        return None
    accuracies, densities = np.array([point for curve in series for point in curve.line]).T
    caption = "One split only: each curve is the Beta posterior of the model's accuracy, from a flat prior."
    x, y = linear_axis("accuracy", accuracies), Axis("", 0, densities.max() * 1.05, {})
    return Chart("posterior", "How sure is each accuracy?", caption, x, y, series)


def _cost_chart(data: DatasetResults) -> Chart | None:
    scored, spec = data.summary.dropna(subset=data.metric), data.metric_spec
    if scored.empty:
        return None
    seconds, scores = scored[PHASES].sum(axis=1), scored[data.metric]
    series = [Series(model, dots=[(x, y)]) for model, x, y in zip(scored.model, seconds, scores, strict=True)]
    caption = f"Time for one split, without tuning. {'Upper' if spec.sign > 0 else 'Lower'} left is best."
    x, y = time_axis("features + fit + predict", seconds), linear_axis(spec.title, scores)
    return Chart("cost", f"{capitalised(spec.title)} against time", caption, x, y, series)


def _precision_recall_chart(data: DatasetResults) -> Chart | None:
    positive, series = data.info.positive, []
    for model, rows in data.predictions.dropna(subset="p_positive").groupby("model", sort=False):
        is_positive, is_flagged = (rows.true == positive).to_numpy(), (rows.predicted == positive).to_numpy()
        if not is_positive.any():
            continue
        precision, recall = precision_recall(is_positive, rows.p_positive.to_numpy(dtype=float))
        kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, MAX_POINTS)))
        # Steps, not slopes: no threshold gives the points between two others.
        steps = zip(np.append(0, recall[kept]), recall[kept], precision[kept], strict=False)
        line = [point for start, end, level in steps for point in ((start, level), (end, level))]
        decision = [(is_flagged[is_positive].mean(), is_positive[is_flagged].mean())] if is_flagged.any() else []
        series.append(Series(str(model), line, decision))
    caption = "Over all thresholds, with the splits pooled. The dot is the model's own decision."
    x, y = linear_axis("recall", [0, 1]), linear_axis("precision", [0, 1])
    return Chart("precision-recall", f"Precision and recall for {positive}", caption, x, y, series) if series else None


def _reliability_chart(data: DatasetResults) -> Chart | None:
    """For two classes, of the positive one's probability; for more, of the predicted one's."""
    if data.has_soft_labels:  # the top label's probability is then beside the point
        return None
    positive, series = data.info.positive, []
    column = "p_predicted" if positive is None else "p_positive"
    for model, rows in data.predictions.dropna(subset=column).groupby("model", sort=False):
        came_true = rows.true == (rows.predicted if positive is None else positive)
        points = calibration_curve(came_true.to_numpy(), rows[column].to_numpy(dtype=float))
        series.append(Series(str(model), points, faint=points))
    caption = "With the splits pooled. On the dashed line, probabilities can be believed; calibrate: true aims there."
    x = linear_axis(f"probability given to {'the answer' if positive is None else positive}", [0, 1])
    y, ideal = linear_axis("share for which it is true", [0, 1]), [((0.0, 0.0), (1.0, 1.0))]
    return (
        Chart("reliability", "Reliability of the probabilities", caption, x, y, series, guides=ideal)
        if series
        else None
    )


def _learning_chart(data: DatasetResults) -> Chart | None:
    metric, spec = data.metric, data.metric_spec
    done = data.runs[data.runs.status == "ok"].dropna(subset=metric)
    if done.train_share.nunique() < 2:
        return None
    means, series = done.groupby(["model", "train_share"])[["n_train", metric]].mean().astype(float), []
    for model in done.model.unique():
        points = list(means.loc[model].itertuples(index=False))
        series.append(Series(model, points, points))
    leaders = (spec.sign * means[metric]).unstack("model")[done.model.unique()].idxmax(axis=1)
    n_train = means.n_train.groupby("train_share").mean()
    new_leaders = leaders[leaders != leaders.shift()]
    story = f"{leaders.iloc[0]} leads at every size."
    if len(new_leaders) > 1:
        turns = (f"{model} leads from {n_train[share]:,.0f} rows" for share, model in new_leaders.items())
        story = f"The curves cross: {', then '.join(turns)}."
    x, y = linear_axis("training rows", means.n_train), linear_axis(spec.title, means[metric])
    return Chart("learning", "Learning curves", f"Means over the splits. {story}", x, y, series)
