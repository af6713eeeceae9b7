"""The answer over several data sets: sentences, tables and charts."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.analysis.across import FEWEST_FOR_FRIEDMAN, TOO_FEW, Field, cliques, fewest_needed
from bench.analysis.families import best_two
from bench.analysis.statistics import ALPHA
from bench.analysis.tables import AnalysedRun, field_of
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.report.chart import Axis, Chart, Look, Series, linear_axis, looks_for, rows_axis
from bench.report.formats import FAMILY_TITLES, NOTHING, counted, p_cell, p_text, quoted, score
from bench.report.tables import Table

OUTCOMES = {"nb": "Naive Bayes wins", "knn": "KNN wins", "equivalent": "a draw", "undecided": "no clear winner"}
MOST_RANK_MARKS = 10


@dataclass(frozen=True)
class Across:
    headline: str
    sentence: str
    winner: str  # or empty
    details: list[str]
    tables: dict[str, Table]


def across_for(results: AnalysedRun) -> Across | None:
    """None unless two models met, and two data sets have scores."""
    if (pairs := results.across).empty:
        return None
    field = field_of(results)
    headline, sentence, winner = _overall(pairs, field)
    details = [_friedman(pairs, field)]
    if joined := field.joined:
        meaning = f"{quoted(joined)} stand{'s' * (len(joined) == 1)} for that family's best on each"
        details.append(f"The data sets use different models, so the ranks are by family: {meaning}.")
    tables = {"ranks": _rank_table(field), "pairs": _pair_table(pairs), "scores": _score_table(field)}
    return Across(
        headline,
        f"{sentence} {_tally(results.verdicts)}".strip(),
        winner,
        details,
        {name: table for name, table in tables.items() if table},
    )


def _overall(pairs: pd.DataFrame, field: Field) -> tuple[str, str, str]:
    """The headline, its sentence and any winner: of each family's best by rank, and otherwise of the best two."""
    standing = pd.DataFrame({"missed": field.scores.isna().sum(), "rank": field.ranks.mean()})
    ranked = list(standing.loc[field.scores.columns].sort_values(["missed", "rank"]).index)
    two = best_two(ranked, field.families, ranked)
    pair = pairs[pairs.model_a.isin(two) & pairs.model_b.isin(two)].iloc[0]
    is_turned = pair.verdict == pair.model_b or (pair.verdict != pair.model_a and pair.losses > pair.wins)
    first, second = (pair.model_b, pair.model_a) if is_turned else (pair.model_a, pair.model_b)
    ahead, behind = (pair.losses, pair.wins) if is_turned else (pair.wins, pair.losses)
    level = f", level on {pair.ties}" * bool(pair.ties)
    tally = f"{_called(first, field, 'The')} is ahead of {_called(second, field)} on {ahead} of "
    tally += f"{counted(pair.n_datasets, 'data set')}{level}" + f" and behind on {behind}" * bool(behind)
    if pair.verdict == TOO_FEW:
        among = f"among {pairs.p_unadjusted.count()} pairs of models, " * (len(pairs) > 1)
        needed = f"{among}that takes at least {fewest_needed(pairs)}"
        return "Too few data sets for an overall winner", f"{tally}. These are too few to name a winner: {needed}.", ""
    test = f"Wilcoxon's test with Holm's correction, {p_text(pair.p_value)}"
    if pair.verdict == "undecided":
        return "No overall winner", f"{tally}, which may be chance ({test}).", ""
    is_of_families = {field.families[each] for each in two} == FAMILY_TITLES.keys()
    winner = FAMILY_TITLES[field.families[first]] if is_of_families else first
    return f"{winner} wins overall", f"{tally}, which is more than chance ({test}).", _called(first, field)


def _called(entrant: str, field: Field, article: str = "the") -> str:
    title = FAMILY_TITLES.get(field.families[entrant], entrant)
    return f"{article} best {title}" if entrant in field.joined else entrant


def _tally(verdicts: pd.DataFrame) -> str:
    names = verdicts.groupby("verdict").dataset.agg(list)
    parts = [
        f"{words} on {len(names[outcome])} ({some(names[outcome], 3)})"
        for outcome, words in OUTCOMES.items()
        if outcome in names
    ]
    return f"Taken one at a time: {'; '.join(parts)}." * bool(parts)


def _friedman(pairs: pd.DataFrame, field: Field) -> str:
    (count, size), p_value = field.ranks.shape, pairs.friedman_p.iloc[0]
    if pd.isna(p_value):
        return (
            f"Friedman's test and the critical difference take {FEWEST_FOR_FRIEDMAN} data sets that all models share."
        )
    found = "differ by more than chance" if p_value < ALPHA else "may differ by chance alone"
    trivial = [each for each in field.ranks if field.families[each] == "trivial"]
    easy = f", as they should with {some(trivial)} among them" * bool(trivial and p_value < ALPHA)
    return f"The ranks of {size} models on {count} data sets {found} (Friedman's test, {p_text(p_value)}){easy}."


def _rank_table(field: Field) -> Table | None:
    if len(ranks := field.ranks) < 2 or ranks.shape[1] < 2:
        return None
    means = ranks.mean().reindex(list(dict.fromkeys(field.entrants.values()))).sort_values(kind="stable")
    rows = [[str(name), NOTHING if pd.isna(rank) else f"{rank:.2f}"] for name, rank in means.items()]
    return ["model or family" if field.joined else "model", f"mean rank on {len(ranks)} data sets"], rows


def _pair_table(pairs: pd.DataFrame) -> Table:
    def row(pair: Any) -> list[str]:
        difference = NOTHING if pd.isna(pair.difference) else f"{pair.difference:+.3f}"
        counts = map(str, (pair.wins, pair.ties, pair.losses))
        return [f"{pair.model_a} − {pair.model_b}", *counts, difference, p_cell(pair.p_value), pair.verdict]

    header = ["pair", "wins", "ties", "losses", "median difference", "p (Holm)", "verdict"]
    return header, list(map(row, pairs.itertuples()))


def _score_table(field: Field) -> Table:
    return ["data set", *field.scores], [[str(name), *map(score, row)] for name, row in field.scores.iterrows()]


def difference_chart(results: AnalysedRun) -> Chart | None:
    """A row for each data set's verdict, with KNN's wins to the left."""
    if len(results.verdicts) < 2:
        return None
    spec = METRICS[results.manifest["config"]["metric"]]
    rows = results.verdicts.assign(lead=spec.sign * results.verdicts.difference).dropna(subset="lead")
    rows = rows.sort_values("lead", ascending=False, kind="stable", ignore_index=True)
    looks, series = looks_for(OUTCOMES) | {"undecided": Look("#6b7280", "D")}, []
    for outcome, words in OUTCOMES.items():
        if len(own := rows[rows.verdict == outcome]):
            known = own.dropna(subset="low")
            spans = list(zip(spec.sign * known.low, spec.sign * known.high, -known.index, strict=True))
            series.append(
                Series(words, dots=list(zip(own.lead, -own.index, strict=True)), spans=spans, look=looks[outcome])
            )
    x = linear_axis(
        f"Naive Bayes's lead in {spec.title}", [0, *rows.lead, *spec.sign * rows.low, *spec.sign * rows.high]
    )
    y = rows_axis(list(rows.dataset))
    caption = "Each family's best, with a 95% interval. Left of the dashed line, KNN is ahead."
    return Chart("differences", "Naive Bayes against KNN", caption, x, y, series, guides=[((0, y.low), (0, y.high))])


def critical_difference_chart(results: AnalysedRun) -> Chart | None:
    if results.across.empty or pd.isna(distance := results.across.critical_difference.iloc[0]):
        return None
    field = field_of(results)
    means = field.ranks.mean().sort_values(kind="stable")
    size, joined = len(means), cliques(means.to_numpy(), distance)
    names = [f"{name} ({rank:.2f})" for name, rank in means.items()]
    y = rows_axis([*names, *["not told apart"] * len(joined), f"critical difference ({distance:.2f})"])
    marks = {float(rank): str(rank) for rank in range(1, size + 1, -(-size // MOST_RANK_MARKS))}
    x = Axis("mean rank; 1 is best", 0.8, max(size, 1 + distance) + 0.2, marks)
    looks = looks_for(results.runs.model.unique())
    series = [
        Series(
            entrant, dots=[(rank, -row)], look=next(looks[each] for each in looks if field.entrants[each] == entrant)
        )
        for row, (entrant, rank) in enumerate(means.items())
    ]
    stems = [((rank, -float(row)), (rank, 0.6 - size - len(joined))) for row, rank in enumerate(means)]
    bars = [(low, high, -float(size + row)) for row, (low, high) in enumerate([*joined, (1, 1 + distance)])]
    caption = "A bar joins models whose mean ranks are closer than Nemenyi's critical difference. "
    caption += "Wilcoxon's test also weighs the size of each lead, so it may part two that are joined here."
    title = "Critical-difference diagram"
    return Chart("critical-difference", title, caption, x, y, series, has_legend=False, guides=stems, bars=bars)
