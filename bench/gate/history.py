"""A history: a CSV with a line for each run, data set and model, made to be committed.

Lines stand alone and their order means nothing, so git can merge two histories by keeping the lines of both.
"""

import csv
import io
import json
import re
import secrets
import shutil
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from filelock import FileLock, Timeout

from bench.errors import UserError, some
from bench.gate.baseline import data_records
from bench.registry import METRICS
from bench.report.blocks import Axis, Block, Chart, Group, Series, Table, Text, in_rows, linear_axis, time_axis
from bench.report.writers import page_html
from bench.results.migrations import newest_version
from bench.results.store import PHASES, restore, write_csv
from bench.stats.analysis import AnalysedRun
from bench.utils.files import read_text, replacing
from bench.utils.spelling import TEXT
from bench.utils.wording import NOTHING, capitalised, counted, score

FORMAT_VERSION = newest_version("history")
NUMBERS = ["score", "low", "high", "n_splits", "accuracy", "balanced_accuracy", "macro_f1", "seconds"]
CAUSES = ["data", "config", "code", "versions", "machine"]
KEYS = ["run", "dataset", "model"]
COLUMNS = ["created", "run", "commit", "dataset", "model", "status", "metric", *NUMBERS, *CAUSES, "format_version"]
MAX_BYTES = 2**27
PATIENCE_SECONDS = 120
NO_ROW = re.compile(r"[,\s]*$|([<=>|])\1{6}( |$)")  # blank, or the mark of a conflict


def check_history(path: Path) -> None:
    """Refuse a path that `append_history` would."""
    if path.exists():
        _parse(path, read_text(path, limit=MAX_BYTES))
    elif not (folder := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise UserError(f"{path}: cannot be made, as {folder} is a file.")


def read_history(path: Path) -> pd.DataFrame:
    """The oldest run first."""
    table = _parse(path, read_text(path, limit=MAX_BYTES))
    return table.drop_duplicates(KEYS).sort_values("created", kind="stable", ignore_index=True)


def append_history(path: Path, rows: pd.DataFrame) -> None:
    """The file is replaced whole under a lock, so a kill leaves it as it was, and a second writer waits its turn."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=PATIENCE_SECONDS), replacing(path) as draft:
            text = read_text(path, limit=MAX_BYTES) if path.exists() else ""
            header = list(_parse(path, text).columns)
            lines = io.StringIO(text := text.rstrip("\n") + "\n" if text.strip() else "")
            lines.seek(len(text))
            write_csv(rows.assign(format_version=FORMAT_VERSION).reindex(columns=header), lines, header=not text)
            has_returns = bool(text) and b"\r\n" in path.read_bytes()
            draft.write_text(lines.getvalue(), encoding="utf-8", newline="\r\n" if has_returns else "\n")
            if path.exists():
                shutil.copymode(path, draft)
            _ask_git_for_union(path)
    except Timeout:
        raise UserError(f"{path}: another run has held it for {PATIENCE_SECONDS} seconds. Try again.") from None


def _ask_git_for_union(path: Path) -> None:
    """Otherwise two branches that each add lines at the end would conflict."""
    attributes = path.with_name(".gitattributes")
    rule = "/" + re.sub(r"[\s\\*?\[\"]", "?", path.name) + " merge=union"
    before = attributes.read_bytes() if attributes.exists() else b""
    if (line := rule.encode(errors="surrogateescape")) not in before.splitlines():
        with attributes.open("ab") as file:
            file.write(b"\n" * (before[-1:] not in b"\n") + line + b"\n")
        warnings.warn(f"added `{rule}` to {attributes}. Commit it too, so that branches merge cleanly.", stacklevel=2)


def _parse(path: Path, text: str) -> pd.DataFrame:
    """A merge may have repeated the header, or left its marks around lines that are all wanted."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if not NO_ROW.match(line)}
    try:
        cells = {number: next(csv.reader([line])) for number, line in lines.items()}
    except csv.Error as error:
        raise UserError(f"{path}: is not a history of nbknn-bench ({error}). Name another file.") from None
    header = next(iter(cells.values()), COLUMNS)
    if (lost := [name for name in COLUMNS if name not in header]) or len(set(header)) < len(header):
        why = f"lacks the column `{lost[0]}`" if lost else "names a column twice"
        advice = "Name another file, or save this one as `run` wrote it, with commas"
        raise UserError(f"{path}: is not a history of nbknn-bench, as its first line {why}. {advice}.")
    rows = {number: list(map(restore, own)) for number, own in cells.items() if own != header}
    for number in [number for number, own in rows.items() if len(own) != len(header)]:
        _skip(path, number, f"it has {len(rows.pop(number))} cells, not {len(header)}")
    return _typed(path, pd.DataFrame(rows.values(), list(rows), header, dtype=TEXT))


def _typed(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if (newest := pd.to_numeric(table.format_version, errors="coerce").max()) > FORMAT_VERSION:
        advice = f"this release reads up to {FORMAT_VERSION}. Upgrade nbknn-bench"
        raise UserError(f"{path}: has format {newest:g}, but {advice}.")
    for name in ("created", "format_version", *NUMBERS):
        if name == "created":
            values = pd.to_datetime(table[name], errors="coerce", utc=True, format="ISO8601")
        else:
            values = pd.to_numeric(table[name], errors="coerce").astype(float).replace([inf, -inf], nan)
        is_damaged = values.isna() & ((table[name] != "") | (name not in NUMBERS))
        for number in table.index[is_damaged]:
            _skip(path, number, f"`{name}` cannot be '{table[name][number]}'")
        table = table.assign(**{name: values})[~is_damaged]
    return table


def _skip(path: Path, number: int, why: str) -> None:
    """The line stays in the file. One bad line should not stop every later run."""
    warnings.warn(f"{path}, line {number}: is left out, as {why}. Mend or delete it.", stacklevel=1)


# JOINED: A run as lines of a history, and what changed between the runs of one.

DECIMALS = 6
OF_A_MODEL = ["config", "code"]


def history_rows(run: AnalysedRun) -> pd.DataFrame:
    manifest, metric, records = run.info, run.info.config.metric, data_records(run.info)
    rows = run.summary.assign(
        score=run.summary[metric], low=run.summary[f"{metric}_low"], high=run.summary[f"{metric}_high"]
    )
    models = [(records[row.dataset], records[row.dataset].models[row.model]) for row in rows.itertuples()]
    return rows.assign(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        run=f"x{secrets.token_hex(8)}",
        commit=manifest.git_commit or "",
        metric=metric,
        seconds=rows[["tune_seconds", *PHASES]].astype(float).sum(axis=1, min_count=1),
        data=[_checksum(manifest.datasets[name].fingerprint) for name in rows.dataset],
        config=[_checksum([data.settings, model.settings, metric]) for data, model in models],
        code=[_checksum(model.code) for _, model in models],
        versions="; ".join(f"{name} {version}" for name, version in manifest.versions.items()),
        machine=f"{manifest.cpu} x{manifest.threads}{', side by side' * bool(run.runs.contended.any())}",
    ).round(DECIMALS)


def _checksum(value: Any) -> str:
    """The letter keeps a spreadsheet from reading one such as 12e45678 as a number."""
    return "x" + xxhash.xxh32_hexdigest(json.dumps(value, sort_keys=True).encode())


def changes(rows: pd.DataFrame) -> pd.DataFrame:
    """Of one data set's lines: by run, which causes differ from the run before. Other models are another config."""
    runs = {run: own.set_index("model")[CAUSES] for run, own in rows.groupby("run", sort=False)}
    changed = [dict.fromkeys(CAUSES, False)]
    for before, now in pairwise(runs.values()):
        both = now.index.intersection(before.index)
        differs = before.iloc[0] != now.iloc[0]
        differs[OF_A_MODEL] = (before.loc[both, OF_A_MODEL] != now.loc[both, OF_A_MODEL]).any()
        differs["config"] |= set(before.index) != set(now.index)
        changed.append(differs.to_dict())
    return pd.DataFrame(changed, list(runs))


def version_changes(before: str, now: str) -> list[str]:
    old, new = (dict(each.rpartition(" ")[::2] for each in text.split("; ")) for text in (before, now))
    return [
        f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


# JOINED: The page that `history` draws.

LETTERS = {"data": "D", "config": "C", "code": "S", "versions": "V", "machine": "M"}
LEGEND = "Dashed lines mark a change of D data, C config, S your source code, V library versions"
MAX_RUNS = 200  # of a data set; the latest are shown
MAX_WITH_DOTS = 40
MAX_UNFOLDED_RUNS = 12
DATE_MARKS = 3
COMMIT_DIGITS = 8
MARK = b'<meta name="generator" content="nbknn-bench history">'


def publish_trend(file: Path, page: Path) -> list[str]:
    """Returns each data set's latest change, in words."""
    if (table := read_history(file)).empty:
        raise UserError(f"{file}: has no runs yet. Add one with `run CONFIG --history {file}`.")
    if page.exists() and not (page.is_file() and (not page.stat().st_size or MARK in page.read_bytes())):
        raise UserError(f"{page}: is not a page that `history` wrote, and would be overwritten. Choose another --out.")
    datasets = {str(name): _section(str(name), rows) for name, rows in table.groupby("dataset", sort=False)}
    blocks: list[Block] = [group for group, _ in datasets.values()]
    date = f"{table.created.max():%Y-%m-%d}"
    with replacing(page) as draft:
        draft.write_text(page_html(blocks, table.model.unique(), file.stem, date, "history", {}), encoding="utf-8")
    return [f"{name}: {latest}" for name, (_, latest) in datasets.items()]


def _section(name: str, rows: pd.DataFrame) -> tuple[Group, str]:
    """Make one data set's part of the page, and word its latest change."""
    runs = rows.drop_duplicates("run").set_index("run")
    runs = runs.assign(place=range(count := len(runs)))[-MAX_RUNS - 1 :]
    changed = changes(rows[rows.run.isin(runs.index)])
    runs = runs.assign(changed=_in_words(runs, changed))[-MAX_RUNS:]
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
    setting, latest, table = counted(count, "run"), _latest(rows, runs), _table(rows, runs)
    if count > MAX_RUNS:
        setting += f", of which the last {MAX_RUNS} are shown"
    card = Group([Text(setting, "muted"), Text(name, "headline"), Text(latest, "sentence")])
    each_run = Group([table], title="Each run", is_open=len(table.rows) <= MAX_UNFOLDED_RUNS)
    return Group([card, in_rows(charts), each_run], "trend"), latest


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
    return [Series(str(model), own, own[-1:], own * (len(own) <= MAX_WITH_DOTS)) for model, own in points.items()]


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
    return Table(["run (UTC)", "commit", "metric", *scores, "changed"], body)


def _short(commit: str) -> str:
    return commit[:COMMIT_DIGITS] + "-dirty" * commit.endswith("-dirty")
