"""What `run` returns, and the writing of its files into the run's folder."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from io import StringIO
from pathlib import Path

from pydantic import JsonValue

from bench.config.load import Config
from bench.report.heatmaps import Png, heatmaps_of
from bench.report.writers import notebook_html, print_results, report_html, summary_markdown
from bench.results.folder import MANIFEST, RunFolder, open_for_writing, read_manifest
from bench.results.store import RAW_TABLES, confusion_stems, write_confusions
from bench.stats.analysis import DERIVED_TABLES, AnalysedRun
from bench.utils.files import CONFIG_FILES

Lend = Callable[[Png], Png]  # starts a task, perhaps in another process, and gives the function that waits for it


@dataclass(frozen=True, repr=False, eq=False)
class Results(AnalysedRun):
    """A run's manifest, and its tables as DataFrames named like their files. In a notebook it shows itself."""

    config: Config | None = None  # for `train`, as the manifest only describes the user's objects
    folder: Path | None = None  # that it was read from

    @property
    def manifest(self) -> dict[str, JsonValue]:
        """For users: the content of `manifest.json`. Our own code reads `info`, which is the same with types."""
        return self.info.model_dump()

    def __getstate__(self) -> dict[str, object]:
        """The user's objects may be large, or impossible to pickle."""
        return vars(self) | {"config": None}

    def __repr__(self) -> str:
        return f"Results of {len(self.runs)} cells, with the tables {', '.join(RAW_TABLES + DERIVED_TABLES)}"

    def __str__(self) -> str:
        """What the command prints."""
        print_results(self, text := StringIO())
        return text.getvalue().strip()

    def _repr_html_(self) -> str:
        return notebook_html(self)


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Read the run that was written to this folder."""
    folder = Path(folder).expanduser()
    return replace(Results.read(folder), folder=folder.absolute())


def run_files(datasets: list[str]) -> list[str]:
    """List every file that a run on these data sets may write."""
    pictures = [stem + suffix for stem in confusion_stems(datasets).values() for suffix in (".png", ".csv")]
    return [MANIFEST, "report.html", "summary.md", *(f"{name}.csv" for name in RAW_TABLES + DERIVED_TABLES), *pictures]


def publish_run(
    run: AnalysedRun,
    folder: RunFolder,
    configs: Callable[[], dict[str, str]] | None = None,
    lend: Lend = lambda task: task,
) -> None:
    """Write all of a run's files. The tables go first, as `configs` and the pictures may have to be waited for.

    The configs that `compare` wrote here outlive a later `run`, which may well be of one of those very files.
    """
    heatmaps = {name: cache(lend(draw)) for name, draw in heatmaps_of(run).items()}
    kept = folder.own_files().intersection(CONFIG_FILES) if configs is None else ()
    with folder.replacing(run.info, keep=kept) as staged:
        run.write_tables(RAW_TABLES + DERIVED_TABLES, staged)
        for name, text in configs().items() if configs else ():
            (staged / name).write_text(text, encoding="utf-8")
        _write_reports(run, heatmaps, staged)


def rebuild_reports(path: Path) -> AnalysedRun:
    """Write anew all that follows from the raw files in a run's folder."""
    read_manifest(path)  # before the lock creates anything there
    with open_for_writing(path) as folder:
        run = AnalysedRun.read(path)
        with folder.replacing(run.info, keep=run.info.files) as staged:
            run.write_tables(DERIVED_TABLES, staged)
            _write_reports(run, {name: cache(draw) for name, draw in heatmaps_of(run).items()}, staged)
    return run


def _write_reports(run: AnalysedRun, heatmaps: Mapping[str, Png], staged: Path) -> None:
    (staged / "summary.md").write_text(summary_markdown(run), encoding="utf-8")
    (staged / "report.html").write_text(report_html(run, heatmaps), encoding="utf-8")
    stems = confusion_stems(list(run.info.datasets))
    for name, draw in heatmaps.items():
        data = run.datasets[name]
        (staged / stems[name]).parent.mkdir(exist_ok=True)
        write_confusions(data.confusions, data.classes, staged / f"{stems[name]}.csv")
        (staged / f"{stems[name]}.png").write_bytes(draw())
