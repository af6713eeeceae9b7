"""What `run` and `load_results` return."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.analysis.tables import DERIVED_TABLES, AnalysedRun
from bench.results.store import RAW_TABLES


@dataclass(frozen=True, repr=False, eq=False)
class Results(AnalysedRun):
    """A run's manifest, and its tables as DataFrames named like their files. In a notebook it shows itself."""

    config: Any = None  # for `train`, as the manifest only describes the user's objects
    folder: Path | None = None  # that it was read from

    def __getstate__(self) -> dict[str, Any]:
        """Those objects may be large, or impossible to pickle."""
        return vars(self) | {"config": None}

    def __repr__(self) -> str:
        return f"Results of {len(self.runs)} cells, with the tables {', '.join(RAW_TABLES + DERIVED_TABLES)}"

    def __str__(self) -> str:
        """Each data set's verdict."""
        from bench.report.diagnosis import diagnosis_lines
        from bench.report.recipes import recipe_lines
        from bench.report.verdicts import verdict_for

        def lines(dataset: str) -> list[str]:
            verdict, decisions = verdict_for(self, dataset), self.manifest["datasets"][dataset]["decisions"]
            causes = [*diagnosis_lines(self, dataset), *recipe_lines(self, dataset)]
            return [f"{dataset}: {verdict.sentence}", *verdict.details, *causes, *decisions, *verdict.cautions]

        return "\n".join("\n  ".join(lines(dataset)) for dataset in self.manifest["datasets"])

    def _repr_html_(self) -> str:
        from bench.report.html import notebook_html

        return notebook_html(self)


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Read the run that was written to this folder."""
    folder = Path(folder).expanduser()
    return replace(Results.read(folder), folder=folder.absolute())
