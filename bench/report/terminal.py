"""Results on stdout."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from bench.analysis.tables import AnalysedRun
from bench.console import visible
from bench.report.across import across_for
from bench.report.diagnosis import diagnosis_lines
from bench.report.recipes import recipe_lines
from bench.report.tables import Table, pearson_table, score_table, setting
from bench.report.verdicts import verdict_for


def print_results(results: AnalysedRun) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for dataset, facts in results.manifest["datasets"].items():
        if not facts["pipelines"]:
            continue
        n_splits = results.summary.n_splits[results.summary.dataset == dataset].max()
        console.print(Text.assemble("\n", (visible(dataset), "bold"), f": {setting(facts, n_splits)}"))
        for decision in facts["decisions"]:
            console.print(visible(decision), soft_wrap=True)
        for table in filter(None, [score_table(results, dataset, wide=False), pearson_table(results, dataset)]):
            _print_table(console, table)
        verdict = verdict_for(results, dataset)
        console.print(Text(visible(verdict.sentence), "bold"), soft_wrap=True)
        for detail in [*verdict.details, *diagnosis_lines(results, dataset), *recipe_lines(results, dataset)]:
            console.print(visible(detail), soft_wrap=True)
        for caution in verdict.cautions:
            console.print(f"  - {visible(caution)}", soft_wrap=True)
    if overall := across_for(results):
        if "ranks" in overall.tables:
            _print_table(console, overall.tables["ranks"])
        console.print(Text(visible(overall.sentence), "bold"), soft_wrap=True)
        for detail in overall.details:
            console.print(visible(detail), soft_wrap=True)


def _print_table(console: Console, content: Table) -> None:
    """Never cut short: on a narrow terminal a wrapped line is better than a hidden figure."""
    header, rows = content
    table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        table.add_column(Text(visible(title)), justify="right" if index else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(visible(cell)) for cell in row))
    Console(file=console.file, width=10_000).print(table)
