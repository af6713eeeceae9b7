"""The questions put to a data set itself, on its first split, once its cells are done."""

from contextlib import suppress

import pandas as pd

from bench.errors import Unsuitable
from bench.notes import collect_notes
from bench.runner.plan import Planned
from bench.runner.probes.causes import experiments
from bench.runner.probes.columns import has_columns
from bench.runner.probes.projection import project
from bench.runner.splits import make_splits


def survey(planned: Planned) -> dict[str, pd.DataFrame]:
    """Its rows of `projection.csv` and `diagnosis.csv`."""
    work, cell, tried = planned.work, planned.cells[0], []
    with collect_notes():  # the plan has shown them
        rows = make_splits(work.dataset, work.groups, work.split, cell.seed)[cell.fold]
        with suppress(Unsuitable):  # too few groups or times to divide
            tried = list(experiments(work, rows.train, cell.metric, cell.seed)) if has_columns(work.dataset) else []
        places = project(work.dataset, rows)
    keys = {"dataset": cell.dataset, "seed": cell.seed, "fold": cell.fold}
    return {"projection": places.assign(**keys), "diagnosis": pd.DataFrame(tried).assign(**keys, model="")}
