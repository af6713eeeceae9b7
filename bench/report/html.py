"""`report.html`: one file that needs no network and no script."""

import json
from base64 import b64encode
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.analysis.classes import confusions, top_confusions
from bench.analysis.summary import full_cells
from bench.report import charts, tables
from bench.report.console import visible
from bench.report.formats import score
from bench.report.verdicts import verdict_for
from bench.results.store import Results

# Distinct under the common kinds of colour blindness, as far as ten colours can be.
COLOURS = ["#2166ac", "#e07b00", "#1b9e77", "#c2458f", "#7a5cc7", "#56b4e9", "#8c6d31", "#d1352b", "#6b7280", "#9aa800"]
MOST_IN_A_GRID = 20  # classes; more are shown as the PNG


def report_html(results: Results, heatmaps: dict[str, Path]) -> str:
    environment = Environment(
        loader=PackageLoader("bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    models = results.runs.model.unique()
    return environment.get_template("report.html").render(
        manifest=results.manifest,
        sections=[_section(results, name, heatmaps.get(name)) for name in results.runs.dataset.unique()],
        colours={model: COLOURS[index % len(COLOURS)] for index, model in enumerate(models)},
        ranks=tables.rank_rows(results),
        contended=results.runs.contended.any(),
        reused=int(results.runs.reused.sum()),
    )


def _section(results: Results, dataset: str, heatmap: Path | None) -> dict[str, Any]:
    facts, metric = results.manifest["datasets"][dataset], results.manifest["config"]["metric"]
    runs, summary = (table[table.dataset == dataset] for table in (results.runs, results.summary))
    predictions, classes = results.predictions[results.predictions.dataset == dataset], facts["classes"]
    cells, scored = full_cells(runs).dropna(subset=metric), summary.dropna(subset=metric)
    figures = [charts.precision_recall_chart(predictions, facts["positive"]), charts.learning_chart(runs, metric)]
    if len(scored):
        single = summary.n_splits.max() == 1
        first = charts.posterior_chart(cells) if single else charts.spread_chart(cells, scored, metric)
        figures = [first, charts.cost_chart(scored, metric), *figures]
    matrices, as_grid = confusions(predictions, dataset, classes), len(classes) <= MOST_IN_A_GRID
    warned = runs[(runs.status == "ok") & (runs.message != "")].drop_duplicates("model")
    return {
        "name": dataset,
        "facts": facts,
        "setting": tables.setting(facts, summary.n_splits.max()),
        "verdict": verdict_for(results, dataset),
        "scores": tables.score_table(results, dataset, wide=True),
        "pearson": tables.pearson_table(results, dataset),
        "pairs": tables.pair_table(results, dataset),
        "charts": [chart for chart in figures if chart],
        "grids": {model: matrix.tolist() for model, matrix in matrices.items()} if as_grid else {},
        "heatmap": b64encode(heatmap.read_bytes()).decode() if heatmap and not as_grid else "",
        "confusions": {model: top_confusions(matrix, classes) for model, matrix in matrices.items()},
        "per_class": _per_class(results.per_class[results.per_class.dataset == dataset]),
        "mistakes": results.mistakes[results.mistakes.dataset == dataset].to_dict("records"),
        "engines": dict(zip(summary.model, summary.engine, strict=True)),
        "tuned": {model: _choices(group.tuned) for model, group in cells[cells.tuned != ""].groupby("model")},
        "notes": [*facts["notes"], *(f"{row.model}: {row.message}" for row in warned.itertuples())],
    }


def _per_class(table: pd.DataFrame) -> dict[str, tables.Table]:
    by_model = {}
    for model, rows in table.groupby("model", sort=False):
        values = rows[["class", "precision", "recall", "f1", "support"]].itertuples(index=False)
        body = [[name, *map(score, scores), f"{support:,}"] for name, *scores, support in values]
        by_model[str(model)] = (["class", "precision", "recall", "F1", "support"], body)
    return by_model


def _choices(tuned: pd.Series) -> str:
    """Such as `n_neighbors=3 (7 splits); n_neighbors=1 (3)`."""
    texts = (", ".join(f"{key}={value}" for key, value in json.loads(text).items()) for text in tuned)
    return "; ".join(f"{text} ({count} of {len(tuned)})" for text, count in Counter(texts).most_common(3))
