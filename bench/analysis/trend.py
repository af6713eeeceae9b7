"""A run as lines of a history, and what changed between the runs of one."""

import json
import secrets
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import pandas as pd
import xxhash

from bench.analysis.tables import AnalysedRun
from bench.results.columns import PHASES
from bench.results.history import CAUSES
from bench.results.records import data_records

DECIMALS = 6
OF_A_MODEL = ["config", "code"]


def history_rows(run: AnalysedRun) -> pd.DataFrame:
    manifest, metric, records = run.manifest, run.manifest["config"]["metric"], data_records(run.manifest)
    rows = run.summary.assign(
        score=run.summary[metric], low=run.summary[f"{metric}_low"], high=run.summary[f"{metric}_high"]
    )
    models = [(records[row.dataset], records[row.dataset].models[row.model]) for row in rows.itertuples()]
    return rows.assign(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        run=f"x{secrets.token_hex(8)}",
        commit=manifest["git_commit"] or "",
        metric=metric,
        seconds=rows[["tune_seconds", *PHASES]].astype(float).sum(axis=1, min_count=1),
        data=[_checksum(manifest["datasets"][name]["fingerprint"]) for name in rows.dataset],
        config=[_checksum([data.settings, model.settings, metric]) for data, model in models],
        code=[_checksum(model.code) for _, model in models],
        versions="; ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
        machine=f"{manifest['cpu']} x{manifest['threads']}{', side by side' * bool(run.runs.contended.any())}",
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
