"""The answer for one data set in plain sentences: who wins, at what cost, and what should give pause."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.analysis.comparisons import time_ratio
from bench.analysis.statistics import ROUNDING
from bench.analysis.tables import AnalysedRun, families
from bench.catalogue.metrics import METRICS
from bench.report.formats import counted, p_text, score

BARELY = 0.1  # a model that removes less than this share of the majority class's errors
POOR_RECALL = 0.75
FLATTERING_GAP = 0.05  # of accuracy over balanced accuracy
CLEAR_LEAD = 0.01  # in balanced accuracy
NOTABLE_FACTOR = 1.2  # between two times


@dataclass(frozen=True)
class Verdict:
    outcome: str  # the winner's name, equivalent, undecided, or empty if there is nothing to compare
    sentence: str
    cautions: list[str]


def verdict_for(results: AnalysedRun, dataset: str) -> Verdict:
    metric = results.manifest["config"]["metric"]
    summary = results.summary[results.summary.dataset == dataset].set_index("model")
    ranked = summary.dropna(subset=metric).sort_values(metric, ascending=METRICS[metric].sign < 0, kind="stable")
    # Where the score is on shares, the top label's accuracy is beside the point.
    cautions = [] if METRICS[metric].needs == "shares" else list(_class_cautions(results, dataset, ranked))
    cautions += _data_cautions(results, dataset, summary)
    name = METRICS[metric].title
    if ranked.empty:
        return Verdict("", f"No model has a score for {name}.", cautions)
    if len(ranked) == 1:
        sentence = f"{ranked.index[0]} has {name} {score(ranked[metric].iloc[0])}, and no rival with a score."
        return Verdict("", sentence, cautions)
    top, rivals = list(ranked.index[:2]), _best_of_each_family(results, dataset, ranked)
    if len(rivals) == 2 and rivals != top:
        cautions.insert(0, f"Naive Bayes or KNN? {_compared(results, dataset, ranked.loc[rivals])[1]}")
    return Verdict(*_compared(results, dataset, ranked), cautions)


def _best_of_each_family(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> list[str]:
    """The best Naive Bayes and the best KNN, the better one first."""
    best: dict[str, str] = {}
    for model, family in ((model, families(results, dataset)[model]) for model in ranked.index):
        if family in ("nb", "knn"):
            best.setdefault(family, model)
    return list(best.values())


def _compared(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> tuple[str, str]:
    """The outcome and the sentence for the first two of these models."""
    metric = results.manifest["config"]["metric"]
    name, (best, second) = METRICS[metric].title, ranked.index[:2]
    pairs = results.comparisons[results.comparisons.dataset == dataset]
    pair = pairs[pairs.model_a.isin([best, second]) & pairs.model_b.isin([best, second])].iloc[0]
    if pair.verdict == second:  # on the splits that both finished
        best, second = second, best
    evidence = f"{name} {score(ranked[metric][best])} against {score(ranked[metric][second])}"
    if pd.notna(pair.p_value):
        sign = 1 if pair.model_a == best else -1
        low, high = sorted([sign * pair.low, sign * pair.high])
        interval = f"95% interval {low:+.3f} to {high:+.3f}"
        evidence += f" (difference {sign * pair.difference:+.3f}, {interval}, {p_text(pair.p_value)})"
    lead = f"ties with {second}, so" if abs(pair.difference) < ROUNDING else f"leads {second}, but"
    claims = {
        "equivalent": f"{best} and {second} are equivalent within {results.manifest['config']['margin']:g}",
        "undecided": f"{best} {lead} the data cannot tell them apart",
    }
    claim = claims.get(pair.verdict, f"{best} beats {second}{', the next best' if len(ranked) > 2 else ''}")
    cost = " and ".join(_cost(ranked.loc[best], ranked.loc[second], phase) for phase in ("fit", "predict"))
    cost = cost.replace(" and about as fast to", " and to") if cost.startswith("about") else cost
    return pair.verdict, f"{claim}: {evidence}; {best} is {cost}."


def _cost(first: Any, second: Any, phase: str) -> str:
    ratio = time_ratio(first[f"{phase}_seconds"], second[f"{phase}_seconds"])
    factor = max(ratio, 1 / ratio)
    if factor < NOTABLE_FACTOR:
        return f"about as fast to {phase}"
    return f"{factor:,.{0 if factor >= 10 else 1}f}x {'slower' if ratio > 1 else 'faster'} to {phase}"


def _class_cautions(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[str]:
    """Ways in which accuracy flatters a model."""
    by_accuracy = ranked.sort_values("accuracy", ascending=False, kind="stable")
    for index, (model, row) in enumerate(by_accuracy.iterrows()):
        below = by_accuracy.iloc[index + 1 :]
        below = below[(below.accuracy < row.accuracy) & (below.balanced_accuracy > row.balanced_accuracy + CLEAR_LEAD)]
        if len(below):
            other = below.balanced_accuracy.idxmax()
            yield (
                f"Accuracy and balanced accuracy disagree: {model} is ahead of {other} on accuracy "
                f"({score(row.accuracy)} against {score(below.accuracy[other])}) but behind on balanced accuracy "
                f"({score(row.balanced_accuracy)} against {score(below.balanced_accuracy[other])})."
            )
            break
    per_class = results.per_class[results.per_class.dataset == dataset]
    for model, row in ranked.iterrows():
        if families(results, dataset)[model] == "trivial":
            continue
        weakest = per_class[per_class.model == model].sort_values("recall").iloc[0]
        if weakest.recall < POOR_RECALL and row.accuracy - row.balanced_accuracy > FLATTERING_GAP:
            missed = f"{1 - weakest.recall:.0%} of the class '{weakest['class']}'"
            yield f"{model} misses {missed}, despite its accuracy of {score(row.accuracy)}."
        lead = row.accuracy - row.majority_accuracy
        if lead < min(BARELY * (1 - row.majority_accuracy), row.majority_accuracy):
            how = "barely beats" if lead > 0 else "does no better than"
            scores = f"{score(row.accuracy)} against {score(row.majority_accuracy)}"
            yield f"{model} {how} always answering the commonest class ({scores})."


def _data_cautions(results: AnalysedRun, dataset: str, summary: pd.DataFrame) -> Iterator[str]:
    copies, tested = summary.n_test_copies.mean(), summary.n_test.mean()
    if copies > 0:
        count = f"{copies:,.0f}" if copies >= 10 else f"{copies:.2g}"
        yield (
            f"{count} of {tested:,.0f} test samples{' on average' if summary.n_splits.max() > 1 else ''} "
            "have a copy in training; `split: {duplicates: group}` keeps copies on one side."
        )
    if pd.notna(optimal := summary.bayes_optimal_accuracy.max()):
        yield f"The true network scores {score(optimal)} on the same test rows: the Bayes-optimal accuracy."
    runs = results.runs[results.runs.dataset == dataset]
    for (model, status), cells in runs[runs.status != "ok"].groupby(["model", "status"], sort=False):
        planned = counted((runs.model == model).sum(), "cell")
        yield f"{model}: {status} in {len(cells):,} of {planned}: {cells.message.iloc[0]}"
