"""`summary.md`: the short form, for a pull request."""

from bench.analysis.tables import AnalysedRun
from bench.report.across import across_for
from bench.report.diagnosis import diagnosis_lines
from bench.report.formats import markdown, markdown_table
from bench.report.recipes import recipe_lines
from bench.report.tables import pearson_table, score_table, setting
from bench.report.verdicts import verdict_for


def summary_markdown(results: AnalysedRun) -> str:
    parts = [f"# {markdown(results.manifest['config']['name'])}"]
    if overall := across_for(results):
        parts += ["## Across data sets", f"**{markdown(overall.sentence)}**", *map(markdown, overall.details)]
        parts += [markdown_table(*table) for table in overall.tables.values()]
    for dataset, rows in results.summary.groupby("dataset", sort=False):
        verdict, facts = verdict_for(results, dataset), results.manifest["datasets"][dataset]
        parts += [f"## {markdown(dataset)}", f"**{markdown(verdict.sentence)}**"]
        parts += map(markdown, [*verdict.details, *diagnosis_lines(results, dataset), " ".join(facts["decisions"])])
        parts += map(markdown, recipe_lines(results, dataset))
        parts.append("\n".join(f"- Note: {markdown(caution)}" for caution in verdict.cautions))
        tables = [score_table(results, dataset, wide=False), pearson_table(results, dataset)]
        parts += [markdown_table(*table) for table in tables if table]
        parts.append(f"{setting(facts, rows.n_splits.max())}. Scores are means; times are medians.")
    return "\n\n".join(filter(None, parts)) + "\n"
