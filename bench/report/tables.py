"""The tables that the terminal, Markdown and HTML reports share, as rows of text."""

from typing import Any

import pandas as pd

from bench.analysis.tables import AnalysedRun
from bench.catalogue.metrics import METRICS
from bench.report.formats import NOTHING, counted, duration, megabytes, p_cell, score

Table = tuple[list[str], list[list[str]]]  # the header and the rows
LEAST_SHOWN_SECONDS = 1e-4
PHASES = ("tune", "features", "fit", "predict")


def setting(facts: dict[str, Any], n_splits: int) -> str:
    """Such as `400 images, 40 classes, 10 stratified holdouts`."""
    split = facts["split"]
    noun = {"images": "image", "text": "text"}.get(facts["kind"], "row")
    manner = "stratified " * split["stratify"] + "grouped " * split["grouped"]
    splits = {
        "given": "its own test part",
        "holdout": counted(n_splits, f"{manner}holdout"),
        "kfold": f"{len(split['seeds'])} × {manner}{split['folds']}-fold",
        "time": f"{counted(n_splits, 'later period')} by {split.get('by') or 'order'}{', grouped' * split['grouped']}",
    }
    return f"{counted(facts['shape'][0], noun)}, {len(facts['classes'])} classes, {splits[split['method']]}"


def score_table(results: AnalysedRun, dataset: str, wide: bool) -> Table:
    """Mean scores and median times. Columns that no model has are left out; a model never is."""
    summary, metric = results.summary[results.summary.dataset == dataset], results.manifest["config"]["metric"]
    bounds = zip(summary[f"{metric}_low"], summary[f"{metric}_high"], strict=True)
    columns = {
        "model": list(summary.model),
        METRICS[metric].title: [score(value) for value in summary[metric]],
        "95% interval": [NOTHING if pd.isna(low) else f"{low:.3f} to {high:.3f}" for low, high in bounds],
    }
    if (summary.status != "ok").any():
        columns["status"] = [
            f"{row.status} ({row.n_ok}/{row.n_splits} ok)" if 0 < row.n_ok < row.n_splits else row.status
            for row in summary.itertuples()
        ]
    others = [name for name in (METRICS if wide else ("accuracy", "balanced_accuracy")) if name != metric]
    shown = [(name, METRICS[name].title if wide else name.partition("_")[0], score) for name in others]
    if summary.n_test_copies.sum():
        shown.append(("accuracy_without_copies", "accuracy without copies" if wide else "no copies", score))
    shown += [(f"{phase}_seconds", phase, duration) for phase in PHASES]
    if wide:
        shown += [("peak_mb", "peak memory", megabytes), ("model_mb", "model size", megabytes)]
    for name, title, form in shown:
        negligible = name == "features_seconds" and summary[name].max() < LEAST_SHOWN_SECONDS
        if summary[name].notna().any() and not negligible:
            columns[title] = [form(value) for value in summary[name]]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    if pd.notna(optimal := summary.bayes_optimal_accuracy.max()):
        rows.append(
            ["(Bayes-optimal)", *(score(optimal) if title == "accuracy" else "" for title in list(columns)[1:])]
        )
    return list(columns), rows


def pearson_table(results: AnalysedRun, dataset: str) -> Table | None:
    summary = results.summary[results.summary.dataset == dataset]
    if summary.pearson.isna().all():
        return None
    labels = results.manifest["datasets"][dataset]["classes"]
    # From the cells, since in the summary `pearson_low` is the interval and not a label named `low`.
    runs = results.runs[(results.runs.dataset == dataset) & (results.runs.train_share == 1)]
    means = runs.groupby("model", sort=False)[[*(f"pearson_{label}" for label in labels), "pearson"]].mean()
    return ["model", *labels, "mean"], [[model, *map(score, row)] for model, row in means.iterrows()]


def pair_table(results: AnalysedRun, dataset: str) -> Table:
    rows = []
    for pair in results.comparisons[results.comparisons.dataset == dataset].itertuples():
        tested = pd.notna(pair.p_value)
        rows.append(
            [
                f"{pair.model_a} − {pair.model_b}",
                NOTHING if pd.isna(pair.difference) else f"{pair.difference:+.3f}",
                f"{pair.low:+.3f} to {pair.high:+.3f}" if tested else NOTHING,
                p_cell(pair.p_value),
                pair.test,
                pair.verdict,
            ]
        )
    return ["pair", "difference", "95% interval", "p (Holm)", "test", "verdict"], rows


def class_tables(results: AnalysedRun, dataset: str) -> dict[str, Table]:
    by_model = {}
    for model, rows in results.per_class[results.per_class.dataset == dataset].groupby("model", sort=False):
        values = rows[["class", "precision", "recall", "f1", "support"]].itertuples(index=False)
        body = [[name, *map(score, scores), f"{support:,}"] for name, *scores, support in values]
        by_model[str(model)] = (["class", "precision", "recall", "F1", "support"], body)
    return by_model


def score_and_cost_tables(results: AnalysedRun, dataset: str) -> list[Table]:
    """The wide table, cut where the times begin."""
    header, rows = score_table(results, dataset, wide=True)
    cut = next((place for place, title in enumerate(header) if title in PHASES), len(header))
    costs = ([header[0], *header[cut:]], [[row[0], *row[cut:]] for row in rows if any(row[cut:])])
    return [(header[:cut], [row[:cut] for row in rows]), *[costs] * (cut < len(header))]
