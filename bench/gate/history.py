"""Keep a history of scores, and draw its trend. It is a CSV to commit, with a line for each run, data set and model.

Lines stand alone and their order means nothing, so git can merge two histories by keeping the lines of both.
"""

import csv
import io
import json
import re
import secrets
import shutil
import warnings
from datetime import UTC, datetime
from itertools import pairwise
from math import inf, nan
from pathlib import Path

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
from bench.results.store import PHASES, unescape_formula, write_csv
from bench.stats.analysis import AnalysedRun
from bench.utils.files import read_text, replacing
from bench.utils.spelling import TEXT
from bench.utils.wording import NOTHING, capitalised, counted, score

FORMAT_VERSION = newest_version("history")
NUMBERS = ["score", "low", "high", "n_splits", "accuracy", "balanced_accuracy", "macro_f1", "seconds"]
CAUSES = ["data", "config", "code", "versions", "machine"]
MODEL_CAUSES = ["config", "code"]  # those that differ from model to model within a run
KEYS = ["run", "dataset", "model"]
COLUMNS = ["created", "run", "commit", "dataset", "model", "status", "metric", *NUMBERS, *CAUSES, "format_version"]
DECIMALS = 6
MAX_BYTES = 2**27
LOCK_WAIT_SECONDS = 120
NO_ROW = re.compile(r"[,\s]*$|([<=>|])\1{6}( |$)")  # blank, or the mark of a conflict

LETTERS = {"data": "D", "config": "C", "code": "S", "versions": "V", "machine": "M"}
LEGEND = "Dashed lines mark a change of D data, C config, S your source code, V library versions"
MAX_RUNS = 200  # of a data set; the latest are shown
MAX_WITH_DOTS = 40
MAX_UNFOLDED_RUNS = 12
DATE_MARKS = 3
COMMIT_DIGITS = 8
GENERATOR_TAG = b'<meta name="generator" content="nbknn-bench history">'


def check_history(path: Path) -> None:
    """Refuse, before a run starts, a path that `append_history` would refuse after it."""
    if path.exists():
        _parse(path, read_text(path, limit=MAX_BYTES))
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise UserError(f"{path}: cannot be made, as {folder} is a file.")


def read_history(path: Path) -> pd.DataFrame:
    """Load a history, the oldest run first."""
    table = _parse(path, read_text(path, limit=MAX_BYTES))
    return table.drop_duplicates(KEYS).sort_values("created", kind="stable", ignore_index=True)


def append_history(path: Path, rows: pd.DataFrame) -> None:
    """Add lines. The file is replaced whole under a lock, so a kill leaves it as it was, and a second writer waits."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=LOCK_WAIT_SECONDS), replacing(path) as draft:
            text = read_text(path, limit=MAX_BYTES) if path.exists() else ""
            header = list(_parse(path, text).columns)
            text = text.rstrip("\n") + "\n" if text.strip() else ""
            lines = io.StringIO(text)
            lines.seek(len(text))
            write_csv(rows.assign(format_version=FORMAT_VERSION).reindex(columns=header), lines, header=not text)
            has_returns = bool(text) and b"\r\n" in path.read_bytes()
            draft.write_text(lines.getvalue(), encoding="utf-8", newline="\r\n" if has_returns else "\n")
            if path.exists():
                shutil.copymode(path, draft)
            _ask_git_for_union(path)
    except Timeout:
        raise UserError(f"{path}: another run has held it for {LOCK_WAIT_SECONDS} seconds. Try again.") from None


def _ask_git_for_union(path: Path) -> None:
    """Have git keep both sides' lines in a merge. Otherwise two branches that each add some would conflict."""
    attributes = path.with_name(".gitattributes")
    rule = "/" + re.sub(r"[\s\\*?\[\"]", "?", path.name) + " merge=union"
    before = attributes.read_bytes() if attributes.exists() else b""
    line = rule.encode(errors="surrogateescape")
    if line not in before.splitlines():
        line_break = b"\n" if before and not before.endswith(b"\n") else b""
        with attributes.open("ab") as file:
            file.write(line_break + line + b"\n")
        warnings.warn(f"added `{rule}` to {attributes}. Commit it too, so that branches merge cleanly.", stacklevel=2)


def _parse(path: Path, text: str) -> pd.DataFrame:
    """Parse a history. A merge may have repeated the header, or left its marks around lines that are all wanted."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if not NO_ROW.match(line)}
    try:
        cells = {number: next(csv.reader([line])) for number, line in lines.items()}
    except csv.Error as error:
        raise UserError(f"{path}: is not a history of nbknn-bench ({error}). Name another file.") from None
    header = next(iter(cells.values()), COLUMNS)
    lost = [name for name in COLUMNS if name not in header]
    if lost or len(set(header)) < len(header):
        why = f"lacks the column `{lost[0]}`" if lost else "names a column twice"
        advice = "Name another file, or save this one as `run` wrote it, with commas"
        raise UserError(f"{path}: is not a history of nbknn-bench, as its first line {why}. {advice}.")
    rows = {}
    for number, row in cells.items():
        if len(row) != len(header):
            _warn_skipped(path, number, f"it has {len(row)} cells, not {len(header)}")
        elif row != header:
            rows[number] = list(map(unescape_formula, row))
    return _typed(path, pd.DataFrame(rows.values(), list(rows), header, dtype=TEXT))


def _typed(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    newest = pd.to_numeric(table.format_version, errors="coerce").max()
    if newest > FORMAT_VERSION:
        advice = f"this release reads up to {FORMAT_VERSION}. Upgrade nbknn-bench"
        raise UserError(f"{path}: has format {newest:g}, but {advice}.")
    for name in ("created", "format_version", *NUMBERS):
        if name == "created":
            values = pd.to_datetime(table[name], errors="coerce", utc=True, format="ISO8601")
        else:
            values = pd.to_numeric(table[name], errors="coerce").astype(float).replace([inf, -inf], nan)
        is_damaged = values.isna() & ((table[name] != "") | (name not in NUMBERS))
        for number in table.index[is_damaged]:
            _warn_skipped(path, number, f"`{name}` cannot be '{table[name][number]}'")
        table = table.assign(**{name: values})[~is_damaged]
    return table


def _warn_skipped(path: Path, number: int, why: str) -> None:
    """Warn of a damaged line, which stays in the file. One bad line should not stop every later run."""
    warnings.warn(f"{path}, line {number}: is left out, as {why}. Fix or delete it.", stacklevel=1)


def history_rows(run: AnalysedRun) -> pd.DataFrame:
    """Turn a run into lines of a history: one for each data set and model."""
    manifest, metric = run.info, run.info.config.metric
    rows, records = run.summary, data_records(manifest)
    side_by_side = ", side by side" if run.has_rough_times else ""
    models = [(records[row.dataset], records[row.dataset].models[row.model]) for row in rows.itertuples()]
    return rows.assign(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        run=f"x{secrets.token_hex(8)}",
        commit=manifest.git_commit or "",
        metric=metric,
        score=rows[metric],
        low=rows[f"{metric}_low"],
        high=rows[f"{metric}_high"],
        seconds=rows[["tune_seconds", *PHASES]].astype(float).sum(axis=1, min_count=1),
        data=[_checksum(manifest.datasets[name].fingerprint) for name in rows.dataset],
        config=[_checksum([data.settings, model.settings, metric]) for data, model in models],
        code=[_checksum(model.code) for _, model in models],
        versions="; ".join(f"{name} {version}" for name, version in manifest.versions.items()),
        machine=f"{manifest.cpu} x{manifest.threads}{side_by_side}",
    ).round(DECIMALS)


def _checksum(value: object) -> str:
    """Hash a value. The letter x keeps a spreadsheet from reading a hash such as 12e45678 as a number."""
    return "x" + xxhash.xxh32_hexdigest(json.dumps(value, sort_keys=True).encode())


def changes(rows: pd.DataFrame) -> pd.DataFrame:
    """Flag which `CAUSES` differ from the run before, for each run of one data set. Other models count as config."""
    runs = {run: lines.set_index("model")[CAUSES] for run, lines in rows.groupby("run", sort=False)}
    changed = [dict.fromkeys(CAUSES, False)]
    for before, now in pairwise(runs.values()):
        both = now.index.intersection(before.index)
        differs = before.iloc[0] != now.iloc[0]
        differs[MODEL_CAUSES] = (before.loc[both, MODEL_CAUSES] != now.loc[both, MODEL_CAUSES]).any()
        differs["config"] |= set(before.index) != set(now.index)
        changed.append(differs.to_dict())
    return pd.DataFrame(changed, list(runs))


def _version_changes(before: str, now: str) -> list[str]:
    old, new = (dict(library.rpartition(" ")[::2] for library in text.split("; ")) for text in (before, now))
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    return [f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}" for name in changed]


def publish_trend(file: Path, page: Path) -> list[str]:
    """Draw a history as an HTML page, and return each data set's latest change in words."""
    table = read_history(file)
    if table.empty:
        raise UserError(f"{file}: has no runs yet. Add one with `run CONFIG --history {file}`.")
    if page.exists() and not (page.is_file() and (not page.stat().st_size or GENERATOR_TAG in page.read_bytes())):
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
    n_runs = len(runs)
    runs = runs.assign(place=range(n_runs))[-MAX_RUNS - 1 :]
    changed = changes(rows[rows.run.isin(runs.index)])
    runs = runs.assign(changed=_in_words(runs, changed))[-MAX_RUNS:]
    rows = rows[rows.run.isin(runs.index)].assign(place=lambda shown: shown.run.map(runs.place))
    x = _run_axis(runs)

    def events(causes: list[str]) -> list[tuple[float, str]]:
        letters = ("".join(LETTERS[cause] for cause in causes if changed[cause][run]) for run in runs.index[1:])
        return [(place - 0.5, text) for place, text in zip(runs.place[1:], letters, strict=True) if text]

    charts = []
    for metric, scored in rows.dropna(subset="score").groupby("metric", sort=False):
        y = linear_axis(_title(metric), scored.score)
        caption = f"Means over the splits. {LEGEND}."
        marks = events([cause for cause in CAUSES if cause != "machine"])
        charts.append(Chart("scores", capitalised(y.title), caption, x, y, _series(scored, "score"), events=marks))
    timed = rows.dropna(subset="seconds")
    if len(timed):
        y = time_axis("time", timed.seconds)
        caption = f"Tuning, features, fit and predict. {LEGEND}, M machine."
        marks = events(CAUSES)
        charts.append(Chart("times", "Time for one split", caption, x, y, _series(timed, "seconds"), events=marks))
    latest, table = _latest_change(rows, runs), _runs_table(rows, runs)
    setting = counted(n_runs, "run")
    if n_runs > MAX_RUNS:
        setting += f", of which the last {MAX_RUNS} are shown"
    card = Group([Text(setting, "muted"), Text(name, "headline"), Text(latest, "sentence")])
    each_run = Group([table], title="Each run", is_open=len(table.rows) <= MAX_UNFOLDED_RUNS)
    return Group([card, in_rows(charts), each_run], "trend"), latest


def _title(metric: str) -> str:
    return METRICS[metric].title if metric in METRICS else str(metric)


def _in_words(runs: pd.DataFrame, changed: pd.DataFrame) -> list[str]:
    words = []
    for run, before, now in zip(runs.index, runs.versions.shift().fillna(""), runs.versions, strict=True):
        versions = f"versions ({some(_version_changes(before, now), 3)})" if before != now else "versions"
        words.append(", ".join(versions if cause == "versions" else cause for cause in LETTERS if changed[cause][run]))
    return words


def _run_axis(runs: pd.DataFrame) -> Axis:
    """Space the runs evenly, as several often fall on one day."""
    form = "%H:%M" if runs.created.dt.date.nunique() == 1 else "%Y-%m-%d"
    marked = runs.iloc[np.unique(np.linspace(0, len(runs) - 1, DATE_MARKS).round().astype(int))]
    marks = {float(run.place): run.created.strftime(form) for run in marked.itertuples()}
    pad = max(0.5, 0.05 * len(runs))
    return Axis("runs in order (UTC)", runs.place.min() - pad, runs.place.max() + pad, marks)


def _series(rows: pd.DataFrame, column: str) -> list[Series]:
    series = []
    for model, lines in rows.groupby("model", sort=False):
        points = list(zip(lines.place, lines[column], strict=True))
        series.append(Series(str(model), points, points[-1:], points if len(points) <= MAX_WITH_DOTS else []))
    return series


def _latest_change(rows: pd.DataFrame, runs: pd.DataFrame) -> str:
    """Word the last run's scores against those of the run before."""
    now, before = (rows[rows.place == runs.place.max() - back].set_index("model") for back in (0, 1))
    metric, parts = now.metric.iloc[0], []
    for model, row in now.iterrows():
        part = f"{model} {score(row.score) if pd.notna(row.score) else row.status}"
        gap = row.score - before.score[before.metric == metric].get(model, np.nan)
        if pd.notna(gap):
            decimals = 3 if abs(gap) >= 5e-4 else 6
            part += f" ({gap:+.{decimals}f})" if gap else " (unchanged)"
        parts.append(part)
    text = f"Latest {_title(metric)}: {some(parts, 8)}."
    if len(runs) > 1:
        text += f" Changed since the run before: {runs.changed.iloc[-1] or 'nothing that is recorded'}."
    return text


def _runs_table(rows: pd.DataFrame, runs: pd.DataFrame) -> Table:
    cells = [score(row.score) + ("" if row.status == "ok" else f" ({row.status})") for row in rows.itertuples()]
    scores = rows.assign(cell=cells).pivot(index="run", columns="model", values="cell")
    scores = scores[rows.model.unique()].fillna(NOTHING)
    body = []
    for run in runs[::-1].itertuples():
        commit = run.commit[:COMMIT_DIGITS] + ("-dirty" if run.commit.endswith("-dirty") else "")
        body.append([f"{run.created:%Y-%m-%d %H:%M}", commit, _title(run.metric), *scores.loc[run.Index], run.changed])
    return Table(["run (UTC)", "commit", "metric", *scores, "changed"], body)
