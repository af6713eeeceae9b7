"""The answer for one data set in plain sentences: who wins, at what cost, and what should give pause."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bench.analysis.comparisons import blind_models, time_ratio
from bench.analysis.families import pair_of, picked, ranked_models
from bench.analysis.statistics import ROUNDING
from bench.analysis.tables import AnalysedRun, families, rivals
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.report.formats import counted, p_text, score
from bench.report.recipes import encoder_cautions, encoder_lines, recipe_lines, yardstick_line
from bench.report.settling import settling_line

BARELY = 0.1  # a model that removes less than this share of the majority class's errors
POOR_RECALL = 0.75
FLATTERING_GAP = 0.05  # of accuracy over balanced accuracy
CLEAR_LEAD = 0.01  # in balanced accuracy
MOST_LEAKS = 5
NARROW_P = 0.025
NOTABLE_FACTOR = 1.2  # between two times


@dataclass(frozen=True)
class Verdict:
    outcome: str  # the winner's name, equivalent, undecided, or empty if there is nothing to compare
    sentence: str
    cautions: list[str]
    details: list[str] = field(default_factory=list)  # the recipes, and the standing against the yardsticks


def verdict_for(results: AnalysedRun, dataset: str) -> Verdict:
    """Naive Bayes against KNN where both have a score, and otherwise the best two models."""
    metric = results.manifest["config"]["metric"]
    summary = results.summary[results.summary.dataset == dataset].set_index("model")
    ranked, name = ranked_models(results.summary, dataset, metric), METRICS[metric].title
    blind = blind_models(results.runs[results.runs.dataset == dataset])
    cautions = leak_cautions(results.manifest["datasets"][dataset].get("leaks", {})) + _empty_cautions(blind)
    if METRICS[metric].needs != "shares":  # or the top label's accuracy is beside the point
        cautions += _class_cautions(results, dataset, ranked)
    cautions += [*encoder_cautions(results, dataset), *_data_cautions(results, dataset, summary)]
    if ranked.empty:
        return Verdict("", f"No model has a score for {name}.", cautions)
    details = [*encoder_lines(results, dataset, ranked), *recipe_lines(results, dataset, ranked)]
    if len(ranked) == 1:
        sentence = f"{ranked.index[0]} has {name} {score(ranked[metric].iloc[0])}, and no rival with a score."
        return Verdict("", sentence, cautions, details)
    families_pair, kinds = rivals(results, dataset), families(results, dataset)
    pair = families_pair or _among_all(results, dataset, *ranked.index[:2], blind=blind)
    two = [model for model in ranked.index if model in (pair["model_a"], pair["model_b"])]
    if pair["verdict"] == "undecided" and pair["n_splits"] and not blind.keys() & two:
        details.insert(0, settling_line(results, dataset, pair))
    details += yardstick_line(results, dataset, ranked, [model for model in two if kinds[model] in ("nb", "knn")])
    if (leader := ranked.index[0]) not in two and kinds[leader] == "other":
        details.append(_sentence(results, ranked, _among_all(results, dataset, leader, two[0], blind=blind), blind))
    cautions += _narrow_win_cautions(results, dataset, pair)
    next_best = ", the next best" * (not families_pair and len(ranked) > 2)
    return Verdict(pair["verdict"], _sentence(results, ranked, pair, blind, next_best), cautions, details)


def _among_all(results: AnalysedRun, dataset: str, *two: str, blind: dict[str, float]) -> dict[str, Any]:
    """Their row of `comparisons`, with the interval widened as Holm's correction raised its p-value."""
    pair = pair_of(results.comparisons, dataset, *two)
    picks = pair["p_value"] / pair["p_unadjusted"] if pair["p_unadjusted"] > 0 else 1
    return picked(pair, picks, results.manifest["config"]["margin"], set(blind))


def _sentence(
    results: AnalysedRun, ranked: pd.DataFrame, pair: dict[str, Any], blind: dict[str, float], next_best: str = ""
) -> str:
    metric = results.manifest["config"]["metric"]
    best, second = (model for model in ranked.index if model in (pair["model_a"], pair["model_b"]))
    if pair["verdict"] == second:  # on the splits that both finished
        best, second = second, best
    evidence = f"{METRICS[metric].title} {score(ranked[metric][best])} against {score(ranked[metric][second])}"
    if best in blind or second in blind:
        return f"There is no verdict on {best} and {second}, as most documents are empty to a model: {evidence}."
    if pd.notna(pair["p_value"]):
        sign = 1 if pair["model_a"] == best else -1
        low, high = sorted([sign * pair["low"], sign * pair["high"]])
        interval = f"95% interval {low:+.3f} to {high:+.3f}"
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


def leak_cautions(leaks: dict[str, float]) -> list[str]:
    return [
        f"The column '{name}' alone gives the label of {share:.1%} of the rows, so it is likely a leak. Unless it is "
        "known before the label is, ignore it. If it names a subject with several rows, make it the group."
        for name, share in list(leaks.items())[:MOST_LEAKS]
    ]


def _narrow_win_cautions(results: AnalysedRun, dataset: str, pair: dict[str, Any]) -> list[str]:
    """Two neighbours decide each other's answers. A search adds enough noise among the splits to cover for that."""
    two, kinds = (pair["model_a"], pair["model_b"]), families(results, dataset)
    choosers = results.manifest["datasets"][dataset].get("choosers", ())
    has_fixed_knn = any(kinds[model] == "knn" and model not in choosers for model in two)
    if has_fixed_knn and pair["verdict"] in two and pair["test"] == "corrected t" and pair["p_value"] > NARROW_P:
        cause = "With a fixed k, KNN's score owes more to the luck of the sample than the splits show"
        return [f"The win is narrow. {cause}, so rely on it only if p is under {NARROW_P}."]
    return []


def _empty_cautions(blind: dict[str, float]) -> list[str]:
    if not blind:
        return []
    way_out = "For any script but a to z, use auto_nb and auto_knn, or `features: [counts]`"
    return [f"{max(blind.values()):.0%} of the test documents are empty to {some(blind)}. {way_out}."]


def _class_cautions(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[str]:
    """Ways in which accuracy flatters a model."""
    kinds, metric = families(results, dataset), METRICS[results.manifest["config"]["metric"]]
    classes_alike = metric.needs == "labels" and not metric.counts_hits  # so a model may rightly give up accuracy
    left_out = ("yardstick", "trivial") if classes_alike else ("yardstick",)
    twins = results.manifest["datasets"][dataset].get("classic", ())
    ranked = ranked.loc[[model for model in ranked.index if kinds[model] not in left_out and model not in twins]]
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
    thresholds = {model["name"]: model["recipe"].get("threshold") for model in results.manifest["config"]["models"]}
    per_class = results.per_class[results.per_class.dataset == dataset]
    for model, row in ranked.iterrows():
        if kinds[model] == "trivial":
            continue
        recalls = per_class[per_class.model == model].dropna(subset="recall")
        weakest = recalls.sort_values("recall").iloc[0]
        if weakest.recall < POOR_RECALL and row.accuracy - row.balanced_accuracy > FLATTERING_GAP:
            missed = f"{1 - weakest.recall:.0%} of the class '{weakest['class']}'"
            yield f"{model} misses {missed}, despite its accuracy of {score(row.accuracy)}."
        balances = classes_alike or thresholds[model] not in (None, "accuracy")
        own, blind = (row.balanced_accuracy, 1 / len(recalls)) if balances else (row.accuracy, row.majority_accuracy)
        if own - blind < min(BARELY * (1 - blind), blind):
            how = "barely beats" if own > blind else "does no better than"
            scores = f"{'balanced accuracy ' * balances}{score(own)} against {score(blind)}"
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
