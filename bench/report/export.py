"""A run's figures as SVG and PDF, and its tables as LaTeX and Markdown."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bench.analysis.classes import confusions, natural_order
from bench.analysis.diagnosis import relied_on
from bench.analysis.tables import AnalysedRun, contenders
from bench.errors import UserError, some
from bench.report import tables
from bench.report.across import across_for, critical_difference_chart, difference_chart
from bench.report.chart import Chart, looks_for
from bench.report.charts import lead_chart, score_charts
from bench.report.choices import choice_charts
from bench.report.figures import draw_chart
from bench.report.formats import markdown, markdown_table, score
from bench.report.heatmaps import draw_heatmaps
from bench.report.latex import latex_table
from bench.report.why import Dispute, map_charts, reliance_chart
from bench.results.folder import checksum_of
from bench.results.store import file_stems

LISTING = ".bench-export.json"
ACROSS = "across"
FIGURES = ("svg", "pdf")


def export_run(results: AnalysedRun, destination: Path) -> int:
    """Returns the number of files. They replace an earlier export's, but never one that has been edited since."""
    try:
        destination.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{destination}: cannot be made a folder ({error.strerror}). Choose another.") from None
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=destination) as name:
        _write(results, draft := Path(name))
        new, earlier = {file.name: checksum_of(file) for file in sorted(draft.iterdir())}, _listing(destination)
        present = {file.name: file for file in destination.iterdir() if file.name in new or file.name in earlier}
        ours = {
            name
            for name, file in present.items()
            if file.is_file() and checksum_of(file) in (earlier.get(name), new.get(name))
        }
        if foreign := sorted(present.keys() & new.keys() - ours):
            message = f"already holds {some(foreign)}, which no export wrote as it is, and this one would overwrite"
            raise UserError(f"{destination}: {message}. Move them, or choose another folder.")
        for stale in ours - new.keys():
            present[stale].unlink()
        (draft / LISTING).write_text(json.dumps(new, indent=1) + "\n", encoding="utf-8")
        for file in [*new, LISTING]:
            (draft / file).replace(destination / file)
    return len(new)


def _listing(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / LISTING).read_bytes()))
    return {}


def _write(results: AnalysedRun, folder: Path) -> None:
    datasets, looks, captions = list(results.runs.dataset.unique()), looks_for(results.runs.model.unique()), []
    *prefixes, last = file_stems([*datasets, ACROSS])

    def write(prefix: str, charts: list[Chart | None], texts: dict[str, tables.Table | None]) -> None:
        drawn = list(filter(None, charts))
        for chart, stem in zip(drawn, file_stems([chart.key for chart in drawn]), strict=True):
            numbered = draw_chart(chart, looks, *(folder / f"{prefix}-{stem}.{kind}" for kind in FIGURES))
            key = "".join(f" {number} is {name}." for number, name in numbered.items())
            captions.append(f"- `{prefix}-{stem}`: {markdown(f'{chart.title}. {chart.caption}{key}')}\n")
        for table, stem in zip(texts.values(), file_stems(list(texts)), strict=True):
            if table and table[1]:
                (folder / f"{prefix}-{stem}.tex").write_text(latex_table(table), encoding="utf-8")
                (folder / f"{prefix}-{stem}.md").write_text(markdown_table(*table) + "\n", encoding="utf-8")

    if across := across_for(results):
        write(last, [difference_chart(results), critical_difference_chart(results)], dict(across.tables))
    for dataset, prefix in zip(datasets, prefixes, strict=True):
        write(prefix, _charts(results, dataset), dict(_tables(results, dataset)))
        classes = natural_order(results.manifest["datasets"][dataset]["classes"])
        if matrices := confusions(results.predictions, dataset, classes):
            draw_heatmaps(dataset, classes, matrices, *(folder / f"{prefix}-confusion.{kind}" for kind in FIGURES))
    (folder / "captions.md").write_text("".join(captions), encoding="utf-8")


def _charts(results: AnalysedRun, dataset: str) -> list[Chart | None]:
    two = contenders(results, dataset)
    why = [reliance_chart(results, dataset, two), *map_charts(results, dataset, two)]
    choices = [chart for model in two for chart in choice_charts(results, dataset, model)]
    return [lead_chart(results, dataset), *score_charts(results, dataset), *why, *choices]


def _tables(results: AnalysedRun, dataset: str) -> Iterator[tuple[str, tables.Table | None]]:
    yield "summary", tables.score_table(results, dataset, wide=False)
    yield from zip(("scores", "costs"), tables.score_and_cost_tables(results, dataset), strict=False)
    yield "pairs", tables.pair_table(results, dataset)
    yield "pearson", tables.pearson_table(results, dataset)
    yield from ((f"{model}-classes", table) for model, table in tables.class_tables(results, dataset).items())
    if len(two := contenders(results, dataset)) == 2:
        yield "disagreements", Dispute(results, dataset, *two).table
    for model in two:
        rows = [
            [str(row.Index), score(row.fall), score(row.error)]
            for row in relied_on(results, dataset, model).itertuples()
        ]
        yield f"{model}-reliance", (["feature", "fall", "standard error"], rows)
