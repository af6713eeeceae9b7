"""Write a run's files into its folder."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from bench.analysis.classes import confusions, natural_order
from bench.analysis.gate.check import check
from bench.analysis.gate.findings import Check
from bench.analysis.tables import DERIVED_TABLES, AnalysedRun
from bench.errors import UserError
from bench.locations import CONFIG_FILES
from bench.report.gate import junit_xml, regression_markdown
from bench.report.heatmaps import Png, heatmap_png
from bench.report.markdown import summary_markdown
from bench.results.baseline import Baseline
from bench.results.csv_files import write_confusions
from bench.results.folder import MANIFEST, RunFolder, open_for_writing, read_manifest
from bench.results.store import RAW_TABLES, confusion_stems

Lend = Callable[[Png], Png]
CHECK_FILES = ("regression.md", "junit.xml")


def run_files(datasets: list[str]) -> list[str]:
    """Every file that a run may write."""
    pictures = [stem + suffix for stem in confusion_stems(datasets).values() for suffix in (".png", ".csv")]
    return [MANIFEST, "report.html", "summary.md", *(f"{name}.csv" for name in RAW_TABLES + DERIVED_TABLES), *pictures]


def publish_run(
    results: AnalysedRun,
    folder: RunFolder,
    configs: Callable[[], dict[str, str]] | None = None,
    lend: Lend = lambda task: task,
) -> None:
    """The `configs` that `compare` wrote here outlive a later `run`, which may well be of one of those very files.

    They may have to be waited for, and `lend` may have the pictures drawn elsewhere; meanwhile, the tables are written.
    """
    heatmaps = _start_heatmaps(results, lend)
    kept = folder.own_files().intersection(CONFIG_FILES) if configs is None else ()
    with folder.replacing(results.manifest, keep=kept) as staged:
        results.write_tables(RAW_TABLES + DERIVED_TABLES, staged)
        for name, text in configs().items() if configs else ():
            (staged / name).write_text(text, encoding="utf-8")
        _write_reports(results, heatmaps, staged)


def rebuild_reports(path: Path) -> AnalysedRun:
    read_manifest(path)  # before the lock creates anything there
    with open_for_writing(path) as folder:
        results = AnalysedRun.read(path)
        with folder.replacing(results.manifest, keep=results.manifest["files"]) as staged:
            results.write_tables(DERIVED_TABLES, staged)
            _write_reports(results, _start_heatmaps(results, lambda task: task), staged)
    return results


def withdraw_check(path: Path) -> None:
    """Before a new check. Should that end in an error, CI must not post the last one's verdict in its place."""
    if RunFolder(path).own_files().isdisjoint(CHECK_FILES):
        return
    with open_for_writing(path) as folder:
        for name in folder.own_files().intersection(CHECK_FILES):
            (path / name).unlink(missing_ok=True)
        with suppress(UserError):  # a damaged manifest is for the run to replace, or the check to report
            manifest = read_manifest(path)
            with folder.replacing(manifest, keep=set(manifest["files"]).difference(CHECK_FILES)):
                pass


def publish_check(path: Path, baseline: Baseline) -> Check:
    read_manifest(path)
    with open_for_writing(path) as folder:
        results = AnalysedRun.read(path)
        outcome = check(results, baseline)
        with folder.replacing(results.manifest, keep=results.manifest["files"]) as staged:
            (staged / "regression.md").write_text(regression_markdown(outcome), encoding="utf-8")
            (staged / "junit.xml").write_bytes(junit_xml(outcome.findings))
    return outcome


def _start_heatmaps(results: AnalysedRun, lend: Lend) -> dict[str, Png]:
    heatmaps: dict[str, Png] = {}
    for dataset, facts in results.manifest["datasets"].items():
        if matrices := confusions(results.predictions, dataset, classes := natural_order(facts["classes"])):
            heatmaps[dataset] = cache(lend(partial(heatmap_png, dataset, classes, matrices)))
    return heatmaps


def _write_reports(results: AnalysedRun, heatmaps: dict[str, Png], staged: Path) -> None:
    from bench.report.html import report_html

    (staged / "summary.md").write_text(summary_markdown(results), encoding="utf-8")
    (staged / "report.html").write_text(report_html(results, heatmaps), encoding="utf-8")
    for dataset, stem in confusion_stems(list(results.manifest["datasets"])).items():
        if dataset in heatmaps:
            classes = natural_order(results.manifest["datasets"][dataset]["classes"])
            (staged / stem).parent.mkdir(exist_ok=True)
            write_confusions(confusions(results.predictions, dataset, classes), classes, staged / f"{stem}.csv")
            (staged / f"{stem}.png").write_bytes(heatmaps[dataset]())
