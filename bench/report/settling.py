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
    seeds, narrowed = pair["n_splits"], reach * _narrowing(facts, cells, pair)
    now, with_seeds = (_more_data(facts, cells, each, room) for each in (reach, narrowed))
    if narrowed < min(room, reach):
        otherwise = f"; with {seeds}, that takes {now}" if now else ""
        return f"If the difference holds, {MANY_SEEDS} seeds may {outcome}{otherwise}."
    if now or with_seeds:
        return f"If the difference holds, {now or f'{MANY_SEEDS} seeds and {with_seeds}'} would {outcome}."
    return f"Even {MOST_GROWTH} times the data might not settle it, so choose by cost."


def _narrowing(facts: dict[str, Any], cells: pd.DataFrame, pair: dict[str, Any]) -> float:
    """The share of the interval that many seeds would leave."""
    if facts["split"]["method"] != "holdout" or not 1 < (seeds := pair["n_splits"]) < MANY_SEEDS:
        return 1
    n_test = cells.n_test.mean()
    overlap = overlap_weight(facts, pair["metric"], n_test)[0] * n_test / cells.n_train.mean()
    now, then = (quantile(count - 1) * (1 / count + overlap) ** 0.5 for count in (seeds, MANY_SEEDS))
    return then / now


def _more_data(facts: dict[str, Any], cells: pd.DataFrame, reach: float, room: float) -> str:
    """Nothing, if it is too much to ask for."""
    if reach**2 * FOR_POWER > MOST_GROWTH * room**2:
        return ""
    factor = _roughly(max(1, reach / room) ** 2 * FOR_POWER)
    is_given, grouped = facts["split"]["method"] == "given", facts["split"]["grouped"]
    size = f"{_roughly(factor * (cells.n_test.max() if is_given else facts['shape'][0])):,} {'test ' * is_given}samples"
    return f"about {factor} times the data ({size}{', in new groups' * grouped})"


def _roughly(number: float) -> int:
    """Rounded up to two significant digits, and a whole number."""
    unit = 10 ** max(0, floor(log10(number)) - 1)
    return ceil(number / unit) * unit
