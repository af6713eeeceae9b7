"""Draw the report's blocks: as HTML that needs no network or script, in the terminal, and as `summary.md`."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from functools import cache
from typing import IO

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

import bench
from bench.report.blocks import Block, Bullets, Table, Text, styles_for, walk
from bench.report.heatmaps import Png, heatmaps_of
from bench.report.sections import brief_of_dataset, overall, page_of
from bench.report.sections.provenance import describe_setting
from bench.stats.analysis import AnalysedRun
from bench.utils.wording import markdown, markdown_table, visible


def report_html(run: AnalysedRun, heatmaps: Mapping[str, Png]) -> str:
    """Write the page. Its blocks are made first, while another process may still be drawing the `heatmaps`."""
    title, date = run.info.config.name, run.info.created[:10]
    return page_html(list(page_of(run)), run.runs.model.unique(), title, date, "report", heatmaps)


def notebook_html(run: AnalysedRun) -> str:
    """Write the page as a fragment whose style stays inside it."""
    styles, heatmaps = styles_for(run.runs.model.unique()), heatmaps_of(run)
    return (
        _templates().get_template("notebook.html").render(blocks=list(page_of(run)), styles=styles, heatmaps=heatmaps)
    )


def page_html(
    blocks: list[Block], models: Iterable[str], title: str, date: str, kind: str, heatmaps: Mapping[str, Png]
) -> str:
    """Write a whole page of any `kind`. Each of the `models` keeps one colour throughout."""
    template = _templates().get_template("page.html")
    return template.render(
        blocks=blocks, styles=styles_for(models), title=title, date=date, kind=kind, heatmaps=heatmaps
    )


@cache
def _templates() -> Environment:
    """Users' text stays text: it is escaped, and its control characters are shown as escapes."""
    templates = Environment(
        loader=PackageLoader("bench.report"),
        bytecode_cache=FileSystemBytecodeCache(pattern=f"nbknn-bench-{bench.__version__}-%s"),  # compiling is slow
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    return templates


def print_results(run: AnalysedRun, file: IO[str] | None = None) -> None:
    """Print each data set's results, and last the verdict over all of them."""
    console = _console(file)
    for name, data in run.datasets.items():
        console.print(RichText.assemble("\n", (visible(name), "bold"), f": {visible(describe_setting(data.info))}"))
        for block in walk(brief_of_dataset(data)):
            _print_block(console, block)
    if blocks := list(overall.brief(run)):
        for block in [Text("Across data sets", "headline"), *blocks]:
            _print_block(console, block)


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print text, bullets and tables."""
    console = _console(None)
    for block in blocks:
        _print_block(console, block)


def _console(file: IO[str] | None) -> Console:
    """No line is ever cut short: on a narrow terminal, a wrapped line is better than a hidden figure."""
    return Console(file=file, highlight=False, markup=False, emoji=False, force_jupyter=False, width=10_000)


def _print_block(console: Console, block: Block) -> None:
    if isinstance(block, Text):
        start = {"recipe": "  ", "headline": "\n"}.get(block.style, "")
        text = start + visible(f"{block.label} {block.text}".strip())
        console.print(RichText(text, "bold" if block.style in ("sentence", "headline") else ""), soft_wrap=True)
    elif isinstance(block, Bullets):
        for item in block.items:
            console.print(f"  - {visible(item)}", soft_wrap=True)
    elif isinstance(block, Table) and block.in_terminal:
        table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, title in enumerate(block.header):
            table.add_column(RichText(visible(title)), justify="right" if index else "left", no_wrap=True)
        for row in block.rows:
            table.add_row(*(RichText(visible(cell)) for cell in row))
        console.print(table)


def summary_markdown(run: AnalysedRun) -> str:
    """Write `summary.md`: first the verdict over all data sets, and then each one's results."""
    parts = [f"# {markdown(run.info.config.name)}"]
    if blocks := list(overall.brief(run)):
        parts += ["## Across data sets", *map(_block_markdown, blocks)]
    for name, data in run.datasets.items():
        parts += [
            f"## {markdown(name)}",
            f"{markdown(describe_setting(data.info))}. Scores are means; times are for one split.",
        ]
        parts += map(_block_markdown, walk(brief_of_dataset(data)))
    return "\n\n".join(filter(None, parts)) + "\n"


def _block_markdown(block: Block) -> str:
    if isinstance(block, Text):
        text = markdown(f"{block.label} {block.text}")
        return {"sentence": f"**{text}**", "headline": f"### {text}"}.get(block.style, text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {markdown(item)}" for item in block.items)
    return markdown_table(block.header, block.rows) if isinstance(block, Table) else ""
