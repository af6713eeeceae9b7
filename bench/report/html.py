"""`report.html`, and its short form for a notebook. Neither needs a network or a script."""

from base64 import b64encode
from typing import Any

from bench.analysis.classes import confusions, natural_order, top_confusions
from bench.analysis.tables import AnalysedRun, contenders
from bench.report import tables
from bench.report.across import across_for, critical_difference_chart, difference_chart
from bench.report.advice import next_steps, overall_advice
from bench.report.cautions import pooled
from bench.report.charts import lead_chart, score_charts
from bench.report.choices import choice_charts, choice_line, tuned_values
from bench.report.diagnosis import causes_across, diagnose
from bench.report.heatmaps import Png, heatmap_png
from bench.report.pages import render
from bench.report.recipes import SEEN_EVERY_ROW, blends, chosen_recipes
from bench.report.verdicts import headline, verdict_for
from bench.report.why import Dispute, map_charts, reliance_chart, reliance_line

MOST_IN_A_GRID = 20  # classes; more are shown as the PNG


def report_html(results: AnalysedRun, heatmaps: dict[str, Png]) -> str:
    names = results.runs.dataset.unique()
    overviews = {name: _overview(results, name) for name in names}  # first, while the heatmaps may still be drawn
    sections = [overviews[name] | _classes(results, name, heatmaps.get(name)) for name in names]
    return _render("report.html", results, sections, reused=int(results.runs.reused.sum()))


def notebook_html(results: AnalysedRun) -> str:
    """The verdicts, scores and pictures, as a fragment whose style stays inside it."""
    sections = []
    for dataset in results.runs.dataset.unique():
        classes = natural_order(results.manifest["datasets"][dataset]["classes"])
        matrices = confusions(results.predictions, dataset, classes)
        picture = heatmap_png(dataset, classes, matrices) if matrices else b""
        sections.append(_overview(results, dataset) | {"heatmap": b64encode(picture).decode()})
    return _render("notebook.html", results, sections)


def _render(template: str, results: AnalysedRun, sections: list[dict[str, Any]], **values: Any) -> str:
    values |= {"manifest": results.manifest, "contended": results.runs.contended.any(), "across": None}
    if across := across_for(results):
        values |= {
            "across": across,
            "across_causes": causes_across(results),
            "across_charts": list(filter(None, [difference_chart(results), critical_difference_chart(results)])),
            "across_cautions": pooled({each["name"]: each["verdict"].graded for each in sections}),
            "across_advice": overall_advice(results, across.winner),
        }
    return render(template, results.runs.model.unique(), sections=sections, **values)


def _overview(results: AnalysedRun, dataset: str) -> dict[str, Any]:
    facts, verdict = results.manifest["datasets"][dataset], verdict_for(results, dataset)
    runs, two = results.runs[results.runs.dataset == dataset], contenders(results, dataset)
    warned = runs[(runs.status == "ok") & (runs.message != "")].drop_duplicates("model")
    return {
        "name": dataset,
        "facts": facts,
        "setting": tables.setting(facts, results.summary.n_splits[results.summary.dataset == dataset].max()),
        "verdict": verdict,
        "headline": headline(results, dataset, verdict),
        "lead_chart": lead_chart(results, dataset),
        "next": next_steps(results, dataset, verdict),
        "causes": diagnose(results, dataset),
        "dispute": Dispute(results, dataset, *two) if len(two) == 2 else None,
        "ways": {
            model: f"{choice_line(results, dataset, model)} {reliance_line(results, dataset, model)}" for model in two
        },
        "warnings": dict(zip(warned.model, warned.message, strict=True)),
        "choice_charts": [chart for model in two for chart in choice_charts(results, dataset, model)],
        "reliance": reliance_chart(results, dataset, two),
        "maps": map_charts(results, dataset, two),
        "recipes": chosen_recipes(results, dataset),
        "recipes_note": SEEN_EVERY_ROW,
        "scores": tables.score_and_cost_tables(results, dataset),
        "pearson": tables.pearson_table(results, dataset),
        "charts": score_charts(results, dataset),
        "notes": [*facts["notes"], *(f"{row.model}: {row.message}" for row in warned.itertuples())],
    }


def _classes(results: AnalysedRun, dataset: str, heatmap: Png | None) -> dict[str, Any]:
    facts, summary = results.manifest["datasets"][dataset], results.summary[results.summary.dataset == dataset]
    classes = natural_order(facts["classes"])
    matrices, as_grid = confusions(results.predictions, dataset, classes), len(classes) <= MOST_IN_A_GRID
    return {
        "classes": classes,
        "pairs": tables.pair_table(results, dataset),
        "grids": {model: matrix.toarray().tolist() for model, matrix in matrices.items()} if as_grid else {},
        "heatmap": b64encode(heatmap()).decode() if heatmap and not as_grid else "",
        "confusions": {model: top_confusions(matrix, classes) for model, matrix in matrices.items()},
        "per_class": tables.class_tables(results, dataset),
        "mistakes": results.mistakes[results.mistakes.dataset == dataset].to_dict("records"),
        "engines": dict(zip(summary.model, summary.engine, strict=True)),
        "tuned": {model: tuned_values(results, dataset, model) for model in summary.model} | blends(results, dataset),
    }
