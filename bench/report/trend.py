"""The page that `history` draws."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.trend import changes, version_changes
from bench.atomic import replacing
from bench.catalogue.metrics import METRICS
from bench.errors import UserError, some
from bench.report.chart import Axis, Chart, Series, linear_axis, time_axis
from bench.report.formats import NOTHING, capitalised, counted, score
from bench.report.pages import render
from bench.report.tables import Table
from bench.results.history import read_history

LETTERS = {"data": "D", "config": "C", "code": "S", "versions": "V", "machine": "M"}
LEGEND = "Dashed lines mark a change of D data, C config, S your source code, V library versions"
MOST_RUNS = 200  # of a data set; the latest are shown
MOST_WITH_DOTS = 40
DATE_MARKS = 3
COMMIT_DIGITS = 8
MARK = b'<meta name="generator" content="nbknn-bench history">'


def publish_trend(file: Path, page: Path) -> list[str]:
    """Returns each data set's latest change, in words."""
    if (table := read_history(file)).empty:
        raise UserError(f"{file}: has no runs yet. Add one with `run CONFIG --history {file}`.")
    if page.exists() and not (page.is_file() and (not page.stat().st_size or MARK in page.read_bytes())):
        raise UserError(f"{page}: is not a page that `history` wrote, and would be overwritten. Choose another --out.")
    sections = [_section(str(name), rows) for name, rows in table.groupby("dataset", sort=False)]
    date = f"{table.created.max():%Y-%m-%d}"
    with replacing(page) as draft:
        text = render("trend.html", table.model.unique(), title=file.stem, date=date, sections=sections)
        draft.write_text(text, encoding="utf-8")
    return [f"{each['name']}: {each['sentence']}" for each in sections]


def _section(name: str, rows: pd.DataFrame) -> dict[str, Any]:
    runs = rows.drop_duplicates("run").set_index("run")
    runs = runs.assign(place=range(count := len(runs)))[-MOST_RUNS - 1 :]
    changed = changes(rows[rows.run.isin(runs.index)])
    runs = runs.assign(changed=_in_words(runs, changed))[-MOST_RUNS:]
    rows = rows[rows.run.isin(runs.index)].assign(place=lambda own: own.run.map(runs.place))
    x = _run_axis(runs)

    def events(causes: list[str]) -> list[tuple[float, str]]:
        letters = ("".join(LETTERS[cause] for cause in causes if changed[cause][run]) for run in runs.index[1:])
        return [(place - 0.5, text) for place, text in zip(runs.place[1:], letters, strict=True) if text]

    charts = []
    for metric, own in rows.dropna(subset="score").groupby("metric", sort=False):
        y, caption = linear_axis(_title(metric), own.score), f"Means over the splits. {LEGEND}."
        chart = Chart("scores", capitalised(y.title), caption, x, y, _series(own, "score"))
        charts.append(replace(chart, events=events(list(LETTERS)[:-1])))
    if len(timed := rows.dropna(subset="seconds")):
        y, caption = time_axis("time", timed.seconds), f"Tuning, features, fit and predict. {LEGEND}, M machine."
        chart = Chart("times", "Time for one split", caption, x, y, _series(timed, "seconds"))
        charts.append(replace(chart, events=events(list(LETTERS))))
    setting = f"{counted(count, 'run')}{f', of which the last {MOST_RUNS} are shown' * (count > MOST_RUNS)}"
    return {
        "name": name,
        "setting": setting,
        "sentence": _latest(rows, runs),
        "charts": charts,
        "table": _table(rows, runs),
    }


def _title(metric: Any) -> str:
    return METRICS[metric].title if metric in METRICS else str(metric)


def _in_words(runs: pd.DataFrame, changed: pd.DataFrame) -> list[str]:
    words = []
    for run, before, now in zip(runs.index, runs.versions.shift().fillna(""), runs.versions, strict=True):
        versions = f"versions ({some(version_changes(before, now), 3)})" if before != now else "versions"
        words.append(", ".join(versions if cause == "versions" else cause for cause in LETTERS if changed[cause][run]))
    return words


def _run_axis(runs: pd.DataFrame) -> Axis:
    """Runs stand evenly, as several often fall on one day."""
    form = "%H:%M" if runs.created.dt.date.nunique() == 1 else "%Y-%m-%d"
    marked = runs.iloc[np.unique(np.linspace(0, len(runs) - 1, DATE_MARKS).round().astype(int))]
    marks = {float(run.place): run.created.strftime(form) for run in marked.itertuples()}
    pad = max(0.5, 0.05 * len(runs))
    return Axis("runs in order (UTC)", runs.place.min() - pad, runs.place.max() + pad, marks)


def _series(rows: pd.DataFrame, column: str) -> list[Series]:
    points = {model: list(zip(own.place, own[column], strict=True)) for model, own in rows.groupby("model", sort=False)}
    return [Series(str(model), own, own[-1:], own * (len(own) <= MOST_WITH_DOTS)) for model, own in points.items()]


def _latest(rows: pd.DataFrame, runs: pd.DataFrame) -> str:
    """The last run against the one before."""
    now, before = (rows[rows.place == runs.place.max() - back].set_index("model") for back in (0, 1))
    metric, parts = now.metric.iloc[0], []
    for model, row in now.iterrows():
        gap = row.score - before.score[before.metric == metric].get(model, np.nan)
        move = "" if pd.isna(gap) else " (unchanged)" if gap == 0 else f" ({gap:+.{3 if abs(gap) >= 5e-4 else 6}f})"
        parts.append(f"{model} {score(row.score) if pd.notna(row.score) else row.status}{move}")
    cause = f" Changed since the run before: {runs.changed.iloc[-1] or 'nothing that is recorded'}." * (len(runs) > 1)
    return f"Latest {_title(metric)}: {some(parts, 8)}.{cause}"


def _table(rows: pd.DataFrame, runs: pd.DataFrame) -> Table:
    """The latest first."""
    cells = [score(row.score) + f" ({row.status})" * (row.status != "ok") for row in rows.itertuples()]
    scores = (
        rows.assign(cell=cells).pivot(index="run", columns="model", values="cell")[rows.model.unique()].fillna(NOTHING)
    )
    body = [
        [f"{run.created:%Y-%m-%d %H:%M}", _short(run.commit), _title(run.metric), *scores.loc[run.Index], run.changed]
        for run in runs[::-1].itertuples()
    ]
    return ["run (UTC)", "commit", "metric", *scores, "changed"], body


def _short(commit: str) -> str:
    return commit[:COMMIT_DIGITS] + "-dirty" * commit.endswith("-dirty")
