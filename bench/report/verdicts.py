"""The answer for one data set in plain sentences: who wins, and at what cost."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bench.analysis.comparisons import time_ratio
from bench.analysis.families import pair_of, picked, ranked_models
from bench.analysis.remembering import remembered
from bench.analysis.statistics import ROUNDING
from bench.analysis.tables import AnalysedRun, contenders, families, rivals
from bench.catalogue.metrics import METRICS
from bench.report.cautions import Caution, cautions_for
from bench.report.formats import FAMILY_TITLES, counted, p_text, score
from bench.report.recipes import encoder_lines, yardstick_line
from bench.report.settling import settling_line

NOTABLE_FACTOR = 1.2  # between two times


@dataclass(frozen=True)
class Verdict:
    outcome: str  # the winner's name, equivalent, undecided, or empty if there is nothing to compare
    sentence: str
    graded: list[Caution]  # the gravest first
    details: list[str] = field(default_factory=list)  # such as the standing against the yardsticks
    pair: dict[str, Any] | None = None  # in the shape of a row of `comparisons`

    @property
    def cautions(self) -> list[str]:
        return [text for _, text in self.graded]


@remembered
def verdict_for(results: AnalysedRun, dataset: str) -> Verdict:
    """Naive Bayes against KNN where both have a score, and otherwise the best two models."""
    metric = results.manifest["config"]["metric"]
    ranked, name = ranked_models(results.summary, dataset, metric), METRICS[metric].title
    pair = _headline_pair(results, dataset)
    cautions = cautions_for(results, dataset, pair)
    if ranked.empty:
        return Verdict("", f"No model has a score for {name}.", cautions)
    details = list(encoder_lines(results, dataset, ranked))
    if pd.notna(optimal := ranked.bayes_optimal_accuracy.max()):
        details.append(f"The true network scores {score(optimal)} on the same test rows: the Bayes-optimal accuracy.")
    if pair is None:
        sentence = f"{ranked.index[0]} has {name} {score(ranked[metric].iloc[0])}, and no rival with a score."
        return Verdict("", sentence, cautions, details)
    two, kinds = contenders(results, dataset), families(results, dataset)
    if pair["verdict"] == "undecided" and pair["n_splits"]:
        details.insert(0, settling_line(results, dataset, pair))
    details += yardstick_line(results, dataset, ranked, [model for model in two if kinds[model] in ("nb", "knn")])
    if (leader := ranked.index[0]) not in two and kinds[leader] == "other":
        details.append(_sentence(results, ranked, _among_all(results, dataset, leader, two[0])))
    next_best = ", the next best" * ({kinds[model] for model in two} != {"nb", "knn"} and len(ranked) > 2)
    return Verdict(pair["verdict"], _sentence(results, ranked, pair, next_best), cautions, details, pair)


def _headline_pair(results: AnalysedRun, dataset: str) -> dict[str, Any] | None:
    if len(two := contenders(results, dataset)) < 2:
        return None
    return rivals(results, dataset) or _among_all(results, dataset, *two)


def headline(results: AnalysedRun, dataset: str, verdict: Verdict) -> str:
    """In two or three words."""
    two, kinds = contenders(results, dataset), families(results, dataset)
    if verdict.outcome not in two:
        return {"equivalent": "A draw", "undecided": "No clear winner"}.get(verdict.outcome, "Nothing to compare")
    is_of_families = {kinds[model] for model in two} == {"nb", "knn"}
    return f"{FAMILY_TITLES[kinds[verdict.outcome]] if is_of_families else verdict.outcome} wins"


def _among_all(results: AnalysedRun, dataset: str, *two: str) -> dict[str, Any]:
    """Their row of `comparisons`, with the interval widened as Holm's correction raised its p-value."""
    pair = pair_of(results.comparisons, dataset, *two)
    picks = pair["p_value"] / pair["p_unadjusted"] if pair["p_unadjusted"] > 0 else 1
    return picked(pair, picks, results.manifest["config"]["margin"])


def _sentence(results: AnalysedRun, ranked: pd.DataFrame, pair: dict[str, Any], next_best: str = "") -> str:
    metric = results.manifest["config"]["metric"]
    best, second = (model for model in ranked.index if model in (pair["model_a"], pair["model_b"]))
    if pair["verdict"] == second:  # on the splits that both finished
        best, second = second, best
    evidence = f"{METRICS[metric].title} {score(ranked[metric][best])} against {score(ranked[metric][second])}"
    if pd.notna(pair["p_value"]):
        sign = 1 if pair["model_a"] == best else -1
        low, high = sorted([sign * pair["low"], sign * pair["high"]])
        interval = f"95% interval {low:+.3f} to {high:+.3f}"
        if pair["n_splits"] < ranked.n_ok[[best, second]].max():
            evidence += f", tested on the {counted(pair['n_splits'], 'split')} that both finished"
        evidence += f" (difference {sign * pair['difference'] + 0:+.3f}, {interval}, {p_text(pair['p_value'])})"
    lead = f"ties with {second}, so" if abs(pair["difference"]) < ROUNDING else f"leads {second}, but"
    claims = {
        "equivalent": f"{best} and {second} are equivalent within {results.manifest['config']['margin']:g}",
        "undecided": f"{best} {lead} the data cannot tell them apart",
    }
    claim = claims.get(pair["verdict"], f"{best} beats {second}{next_best}")
    return f"{claim}: {evidence}; {best} is {_costs(ranked.loc[[best, second]])}."


def _costs(two: pd.DataFrame) -> str:
    """Beside its features and the choice of its settings, a model's last fit is no measure of its cost."""
    first = two[["tune_seconds", "features_seconds", "fit_seconds"]].sum(axis=1)
    what = "to tune, prepare and fit" if two.tune_seconds.notna().any() else "to prepare and fit"
    fit, predict = _factor(*first), _factor(*two.predict_seconds)
    return f"{fit} {what}, and {'' if fit == predict == 'about as fast' else predict + ' '}to predict"


def _factor(first: float, second: float) -> str:
    ratio = time_ratio(first, second)
    factor = max(ratio, 1 / ratio)
    if factor < NOTABLE_FACTOR:
        return "about as fast"
    return f"{factor:,.{0 if factor >= 10 else 1}f}x {'slower' if ratio > 1 else 'faster'}"
