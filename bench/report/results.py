"""What `run` and `load_results` return."""

import os
from pathlib import Path

from bench.analysis.tables import DERIVED_TABLES, AnalysedRun
from bench.results.store import RAW_TABLES


class Results(AnalysedRun):
    """A run's manifest, and its tables as DataFrames named like their files. In a notebook it shows itself."""

    def __repr__(self) -> str:
        return f"Results of {len(self.runs)} cells, with the tables {', '.join(RAW_TABLES + DERIVED_TABLES)}"

    def _repr_html_(self) -> str:
        from bench.report.html import notebook_html

        return notebook_html(self)


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Read the run that was written to this folder."""
    return Results.read(Path(folder).expanduser())
