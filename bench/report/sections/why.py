"""Why the two contenders score as they do: what `bench.explain` found, as text, tables and charts."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import pandas as pd

from bench.explain.choices import SETTING_TITLES, Tuning, choice_line, tuning_of
from bench.explain.diagnosis import CLEAR_ERRORS, diagnose, relied_on
from bench.explain.disagreements import Disagreement
from bench.report.blocks import (
    COLOURS,
    PALE,
    Axis,
    Block,
    Chart,
    Definitions,
    Group,
    Point,
    Sample,
    Series,
    Table,
    Text,
    in_rows,
    linear_axis,
    rows_axis,
    styles_for,
)
from bench.report.sections.confusions import gallery
from bench.stats.analysis import DatasetResults
from bench.utils.wording import capitalised, quoted, score

MAX_CLASSES = 8
MAX_FEATURES = 10
MAX_NAMED = 3
MAX_CANDIDATES = 8
MAX_MARKS = 7
WIDE_RANGE = 20  # from a setting's least value to its largest; it gets a logarithmic axis
EXPLAIN_HINT = "For a map of the mistakes, what each model relies on and a fuller diagnosis, run with --explain."


def brief(data: DatasetResults) -> Iterator[Block]:
    """Yield each cause that the diagnosis found."""
    for cause in diagnose(data):
        yield Text(f"{cause.evidence} {cause.remedy}", label=cause.claim, has_code=True)


def page(data: DatasetResults) -> Iterator[Block]:
    """Yield the diagnosis, how each contender works here, where they disagree, and what they tried."""
    if not data.contenders:
        return
    if causes := list(brief(data)):
        yield Group(causes, "card diagnosis", "Diagnosis")
    ways = []
    for model in data.contenders:
        warnings = [f"Warning: {data.model_warnings[model]}"] if model in data.model_warnings else []
        ways.append((model, [f"{choice_line(data, model)} {reliance_line(data, model)}", *warnings]))
    yield Group([Definitions(ways)], title="How each works here")
    yield in_rows(map_charts(data))
    disagreement = Disagreement(data) if len(data.contenders) == 2 else None
    yield in_rows([reliance_chart(data), _disagreement_card(disagreement) if disagreement else None])
    if disagreement:
        yield in_rows(_examples(disagreement))
    yield from _reliance_tables(data)
    yield in_rows(chart for model in data.contenders for chart in _choice_charts(data, model))
    if not data.run.info.config.explain:
        yield Text(EXPLAIN_HINT, "muted")


def _disagreement_card(disagreement: Disagreement) -> Group | None:
    shown = disagreement.by_class[:MAX_CLASSES][["tests", "only_first", "only_second"]]
    classes = [name for name in disagreement.data.classes if name in shown.index]
    if not classes:
        return None
    header = ["true class", "test answers", f"only {disagreement.first} right", f"only {disagreement.second} right"]
    rows = [[name, *(f"{count:,}" for count in shown.loc[name])] for name in classes]
    which = ", for the most one-sided classes" if len(disagreement.by_class) > MAX_CLASSES else ""
    table, note = Table(header, rows, "disagreements"), Text(f"Summed over the splits{which}.", "muted")
    return Group([Text(disagreement.sentence), table, note], title="Where they disagree")


def _examples(disagreement: Disagreement) -> Iterator[Group]:
    rows, first, second = disagreement.stored_examples(), disagreement.first, disagreement.second
    for right, wrong, won in ((first, second, rows[rows.only_first]), (second, first, rows[rows.only_second])):
        samples = [
            Sample(row.sample, row.true, row.second if right == first else row.first, row.text, row.image, wrong)
            for row in won.itertuples()
        ]
        if samples:
            yield Group([gallery(disagreement.data, samples)], "side", f"Only {right} gets these right", model=right)


def map_charts(data: DatasetResults) -> Iterator[Chart]:
    """Chart each contender's mistakes on the same points. Of many classes, those with the most get their own look."""
    places = data.rows_of(data.run.projection)
    if places.empty:
        return
    tested = data.predictions[data.predictions.model.isin(data.contenders)]
    tested = tested.merge(places, on=["dataset", "seed", "fold", "sample"])
    tested = tested.assign(is_wrong=tested.true != tested.predicted)
    mistakes = tested.groupby("true").is_wrong.sum().sort_values(ascending=False, kind="stable")
    named = mistakes.index if len(mistakes) <= len(COLOURS) else mistakes.index[: len(COLOURS) - 1]
    styles = styles_for(name for name in data.classes if name in named)
    x, y = (Axis("", places[side].min() - 0.05, places[side].max() + 0.05, {}) for side in "xy")
    caption = (
        "A projection of one split's test samples onto a plane that parts the classes. The models see more than "
        "two dimensions, so samples that touch here may be far apart."
    )
    if data.has_soft_labels:
        caption += " A mistake is a wrong top label."
    for model in data.contenders:
        rows = tested[tested.model == model]
        series = [Series(name, faint=_points(rows[rows.true == name]), style=style) for name, style in styles.items()]
        if rest := _points(rows[~rows.true.isin(named)]):
            series.insert(0, Series("other classes", faint=rest, style=PALE))
        crosses = _points(rows[rows.is_wrong])
        if len(rows):
            title = f"Map of {model}'s mistakes: {len(crosses):,} of {len(rows):,}"
            yield Chart(f"{model}-map", title, caption, x, y, series, crosses=crosses)


def _points(rows: pd.DataFrame) -> list[Point]:
    return list(zip(rows.x, rows.y, strict=True))


def reliance_line(data: DatasetResults, model: str) -> str:
    """Name the columns or words that the model relies on most."""
    if (table := relied_on(data, model)).empty:
        return ""
    noun = "word" if data.info.kind == "text" else "column"
    if names := list(table.index[table.is_clear][:MAX_NAMED]):
        return f"It relies most on the {noun if len(names) == 1 else f'{noun}s'} {quoted(names)}."
    return f"No single {noun} matters clearly to it."


def _reliance(data: DatasetResults) -> dict[str, pd.DataFrame]:
    measured = set(data.rows_of(data.run.reliance).model)
    return {model: relied_on(data, model) for model in data.contenders if model in measured}


def _reliance_tables(data: DatasetResults) -> Iterator[Group]:
    for model, table in _reliance(data).items():
        rows = [[str(row.Index), score(row.fall), score(row.error)] for row in table.itertuples()]
        figures = Table(["feature", "fall", "standard error"], rows, f"{model}-reliance")
        yield Group([figures], title=f"All that {model} relies on", is_open=False)


def reliance_chart(data: DatasetResults) -> Chart | None:
    """Chart what the contenders rely on. Features that clearly matter to either come first."""
    if not (tables := _reliance(data)):
        return None
    joined = pd.concat([table.assign(turn=range(len(table))) for table in tables.values()])
    features = joined.sort_values(["is_clear", "turn"], ascending=[False, True]).index.unique()[:MAX_FEATURES]
    shown = joined.loc[features].sort_values("fall", ascending=False, kind="stable")
    shown, series = shown[~shown.index.duplicated()], []
    for place, (model, table) in enumerate(tables.items()):
        heights = 0.18 * (len(tables) - 1 - 2 * place) - np.arange(len(shown))
        rows = table.reindex(shown.index).assign(y=heights).dropna(subset="fall")
        half_width = CLEAR_ERRORS * rows.error.fillna(0)
        spans = list(zip(rows.fall - half_width, rows.fall + half_width, rows.y, strict=True))
        series.append(Series(model, dots=list(zip(rows.fall, rows.y, strict=True)), spans=spans))
    ends = [end for bars in series for low, high, _ in bars.spans for end in (low, high)]
    x = linear_axis("fall in the probability of the true class", [0, *ends])
    y = rows_axis([f"{name} → {label}" if label else str(name) for name, label in shown.label.items()])
    title = "The columns that each relies on"
    caption = "The column is shuffled among test rows. Of columns that repeat each other, each may seem to matter less."
    if data.info.kind == "text":
        title = "The words that each relies on"
        caption = "The word is deleted from test documents that have it, along with random others (its Shapley value). "
        caption += "It points to the class that suffers most."
    zero = [((0.0, y.low), (0.0, y.high))]
    return Chart("reliance", title, f"{caption} Bars are two standard errors.", x, y, series, guides=zero)


def _choice_charts(data: DatasetResults, model: str) -> Iterator[Chart]:
    tuning = tuning_of(data, model)
    if tuning is None or tuning.rows.score.isna().all():
        return
    metric = f"inner {data.metric_spec.title}"
    if tuning.is_blend and tuning.rows.candidate.nunique() > 1:
        yield _candidate_chart(tuning, model, metric)
    caption = "On folds of the training rows, with any other setting at its best; means over the splits."
    if tuning.is_blend:
        caption += " It picks by the Brier score, so its choice may miss the peak."
    for setting, curves in tuning.curves():
        title, series = SETTING_TITLES.get(setting, setting), []
        for candidate, style in styles_for(curves).items():
            line = list(curves[candidate].items())
            series.append(
                Series(candidate, line, faint=line, style=style) if tuning.is_blend else Series(model, line, line)
            )
        scores = pd.concat(curves.values())
        x, y = _setting_axis(title, sorted(set(scores.index))), linear_axis(metric, scores)
        yield Chart(f"{model}-{setting}", f"{model}: score against {title}", caption, x, y, series, tuning.is_blend)


def _candidate_chart(tuning: Tuning, model: str, metric: str) -> Chart:
    best = tuning.best_scores().dropna(how="all")[:MAX_CANDIDATES]
    heights = -np.arange(len(best), dtype=float)
    dots = list(zip(best.mean(axis=1), heights, strict=True))
    spans = list(zip(best.min(axis=1), best.max(axis=1), heights, strict=True))
    x, y = linear_axis(metric, best.to_numpy()), rows_axis([capitalised(name) for name in best.index])
    title = f"{model}: the best recipes that it tried"
    caption = "Each recipe at its best setting, on folds of the training rows. The bar is the range over the splits."
    return Chart(f"{model}-recipes", title, caption, x, y, [Series(model, dots=dots, spans=spans)], has_legend=False)


def _setting_axis(title: str, values: list[float]) -> Axis:
    if values[0] <= 0 or values[-1] < WIDE_RANGE * values[0]:
        return linear_axis(title, values)
    low, high = np.log10([values[0], values[-1]])
    marks = {value: f"{value:g}" for value in values[:: ceil(len(values) / MAX_MARKS)]}
    return Axis(title, low - 0.05 * (high - low), high + 0.05 * (high - low), marks, logarithmic=True)
