"""`report.html`, and its short form for a notebook. Neither needs a network or a script."""

import json
from base64 import b64encode
from collections import Counter
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.analysis.answers import answers_in
from bench.analysis.classes import confusions, top_confusions
from bench.analysis.summary import full_cells
from bench.analysis.tables import AnalysedRun
from bench.bayes.beta import Beta
from bench.console import visible
from bench.report import charts, tables
from bench.report.formats import score
from bench.report.heatmaps import draw_heatmaps
from bench.report.recipes import blends
from bench.report.verdicts import verdict_for

# Distinct under the common kinds of colour blindness, as far as ten colours can be.
COLOURS = ["#2166ac", "#e07b00", "#1b9e77", "#c2458f", "#7a5cc7", "#56b4e9", "#8c6d31", "#d1352b", "#6b7280", "#9aa800"]
MOST_IN_A_GRID = 20  # classes; more are shown as the PNG


def report_html(results: AnalysedRun, heatmaps: dict[str, Path]) -> str:
    return _render(
        "report.html",
        results,
        sections=[_section(results, name, heatmaps.get(name)) for name in results.runs.dataset.unique()],
        reused=int(results.runs.reused.sum()),
    )


def notebook_html(results: AnalysedRun) -> str:
    """The verdicts, scores and pictures, as a fragment whose style stays inside it."""
    sections = []
    for dataset in results.runs.dataset.unique():
        section, classes = _overview(results, dataset), results.manifest["datasets"][dataset]["classes"]
        picture = BytesIO()
        if matrices := confusions(results.predictions, dataset, classes):
            draw_heatmaps(dataset, classes, matrices, picture)
        sections.append(section | {"heatmap": b64encode(picture.getvalue()).decode()})
    return _render("notebook.html", results, sections=sections)


def _render(template: str, results: AnalysedRun, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    return environment.get_template(template).render(
        manifest=results.manifest,
        colours=dict(zip(results.runs.model.unique(), cycle(COLOURS))),
        ranks=tables.rank_rows(results),
        contended=results.runs.contended.any(),
        **values,
    )


def _overview(results: AnalysedRun, dataset: str) -> dict[str, Any]:
    facts, metric = results.manifest["datasets"][dataset], results.manifest["config"]["metric"]
    runs, summary = (table[table.dataset == dataset] for table in (results.runs, results.summary))
    predictions = results.predictions[results.predictions.dataset == dataset]
    cells, scored = full_cells(runs).dropna(subset=metric), summary.dropna(subset=metric)
    figures = [charts.precision_recall_chart(predictions, facts["positive"])]
    if summary.pearson.isna().all():  # or the top label's chance is beside the point
        figures.append(charts.reliability_chart(predictions, facts["positive"]))
    figures.append(charts.learning_chart(runs, metric))
    if len(scored):
        single = summary.n_splits.max() == 1
        first = (
            charts.posterior_chart(_beliefs(results, cells)) if single else charts.spread_chart(cells, scored, metric)
        )
        figures = [first, charts.cost_chart(scored, metric), *figures]
    warned = runs[(runs.status == "ok") & (runs.message != "")].drop_duplicates("model")
    return {
        "name": dataset,
        "facts": facts,
        "setting": tables.setting(facts, summary.n_splits.max()),
        "verdict": verdict_for(results, dataset),
        "scores": tables.score_table(results, dataset, wide=True),
        "pearson": tables.pearson_table(results, dataset),
        "charts": [chart for chart in figures if chart],
        "notes": [*facts["notes"], *(f"{row.model}: {row.message}" for row in warned.itertuples())],
    }


def _beliefs(results: AnalysedRun, cells: pd.DataFrame) -> dict[str, Beta]:
    answers = {cell.model: answers_in(results, cell, "accuracy") for _, cell in cells.iterrows()}
    return {model: own.belief() for model, own in answers.items() if own}


def _section(results: AnalysedRun, dataset: str, heatmap: Path | None) -> dict[str, Any]:
    classes, summary = results.manifest["datasets"][dataset]["classes"], results.summary
    cells, summary = full_cells(results.runs[results.runs.dataset == dataset]), summary[summary.dataset == dataset]
    matrices, as_grid = confusions(results.predictions, dataset, classes), len(classes) <= MOST_IN_A_GRID
    return _overview(results, dataset) | {
        "pairs": tables.pair_table(results, dataset),
        "grids": {model: matrix.tolist() for model, matrix in matrices.items()} if as_grid else {},
        "heatmap": b64encode(heatmap.read_bytes()).decode() if heatmap and not as_grid else "",
        "confusions": {model: top_confusions(matrix, classes) for model, matrix in matrices.items()},
        "per_class": _per_class(results.per_class[results.per_class.dataset == dataset]),
        "mistakes": results.mistakes[results.mistakes.dataset == dataset].to_dict("records"),
        "engines": dict(zip(summary.model, summary.engine, strict=True)),
        "tuned": {model: _choices(group.tuned) for model, group in cells[cells.tuned != ""].groupby("model")}
        | blends(results, dataset),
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
