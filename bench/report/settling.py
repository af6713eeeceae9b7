"""What it would take to settle an undecided comparison, in words."""

from math import ceil, floor, log10
from typing import Any

import pandas as pd

from bench.analysis.statistics import quantile
from bench.analysis.summary import full_cells, overlap_weight
from bench.results.store import StoredRun

FOR_POWER = 2  # data on which the interval just leaves out 0 shows a difference half the time; twice that, 4 times in 5
MOST_GROWTH = 100
MANY_SEEDS = 20


def settling_line(run: StoredRun, dataset: str, pair: dict[str, Any]) -> str:
    """An interval narrows with the square root of the data."""
    if pd.isna(pair["p_value"]):
        return "No test is possible: that takes two groups and two samples of each class among the same test rows."
    facts, margin = run.manifest["datasets"][dataset], run.manifest["config"]["margin"]
    cells = full_cells(run.runs[run.runs.dataset == dataset])
    gap, reach = abs(pair["difference"]), (pair["high"] - pair["low"]) / 2
    room, outcome = max((gap, "name the winner"), (margin - gap, "show that they are equivalent"))
    if reach**2 * FOR_POWER > MOST_GROWTH * room**2:
        return f"Even {MOST_GROWTH} times the data might not settle it, so choose by cost."
    factor = _roughly(max(1, reach / room) ** 2 * FOR_POWER)
    is_given, grouped = facts["split"]["method"] == "given", facts["split"]["grouped"]
    size = f"{_roughly(factor * (cells.n_test.max() if is_given else facts['shape'][0])):,} {'test ' * is_given}samples"
    more = f"about {factor} times the data ({size}{', in new groups' * grouped})"
    if facts["split"]["method"] == "holdout" and 1 < (seeds := pair["n_splits"]) < MANY_SEEDS:
        n_test = cells.n_test.mean()
        overlap = overlap_weight(facts, pair["metric"], n_test)[0] * n_test / cells.n_train.mean()
        now, then = (quantile(count - 1) * (1 / count + overlap) ** 0.5 for count in (seeds, MANY_SEEDS))
        if reach * then / now < room:
            return f"If the difference holds, {MANY_SEEDS} seeds may {outcome}; with {seeds}, that takes {more}."
    return f"If the difference holds, {more} would {outcome}."


def _roughly(number: float) -> int:
    """Rounded up to two significant digits, and a whole number."""
    unit = 10 ** max(0, floor(log10(number)) - 1)
    return ceil(number / unit) * unit
