"""What should give the reader of a verdict pause, and how much."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import Any

import pandas as pd

from bench.analysis.choices import is_tuned
from bench.analysis.families import ranked_models
from bench.analysis.tables import AnalysedRun, contenders, families
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.features.encoders.weights import short_name
from bench.report.formats import counted, score
from bench.results.records import stored_recipes

BARELY = 0.1  # a model that removes less than this share of the majority class's errors
POOR_RECALL = 0.75
FLATTERING_GAP = 0.05  # of accuracy over balanced accuracy
CLEAR_LEAD = 0.01  # in balanced accuracy
MOST_LEAKS = 5
NARROW_P = 0.025
MANY_COPIES = 0.05  # of the test samples
TOO_COMMON = "these recur too often to keep on one side, so their score is for samples that were seen before"


class Gravity(IntEnum):
    """The gravest first."""

    VOID = auto()  # the scores do not mean what they seem to
    UNFINISHED = auto()  # a model that might have won did not finish
    UNSURE = auto()  # the winner may be the wrong one
    USELESS = auto()
    FLATTERED = auto()
    INFLATED = auto()  # both scores may be too high
    ASIDE = auto()  # it does not touch the verdict


Caution = tuple[Gravity, str]


def cautions_for(results: AnalysedRun, dataset: str, pair: dict[str, Any] | None) -> list[Caution]:
    """`pair` is the verdict's. The gravest come first."""
    facts, metric = results.manifest["datasets"][dataset], results.manifest["config"]["metric"]
    found = [(Gravity.VOID, text) for text in leak_cautions(facts)]
    found += _cell_cautions(results, dataset)
    found += _narrow_win_cautions(results, dataset, pair) if pair else ()
    if METRICS[metric].needs != "shares":  # or the top label's accuracy is beside the point
        found += _class_cautions(results, dataset, ranked_models(results.summary, dataset, metric))
    found += [*_copy_cautions(results, dataset), *_encoder_cautions(facts)]
    return sorted(found, key=lambda caution: caution[0])


def pooled(by_dataset: dict[str, list[Caution]]) -> list[str]:
    """The gravest first, and equal ones as one. Among equally grave ones, the data sets take turns."""
    places: dict[str, list[str]] = defaultdict(list)
    order: dict[str, tuple[Gravity, int]] = {}
    for dataset, cautions in by_dataset.items():
        for turn, (gravity, text) in enumerate(cautions):
            places[text].append(dataset)
            order[text] = min(order.get(text, (gravity, turn)), (gravity, turn))
    return [f"{some(places[text], 3)}: {text}" for text in sorted(order, key=order.__getitem__)]


def leak_cautions(facts: dict[str, Any]) -> list[str]:
    """A sentence for each feature that looks like a leak. `facts` is a data set's part of the manifest."""
    cautions = {
        name: f"The column '{name}' alone gives the label of {share:.1%} of the rows, so it is likely a leak. Unless "
        "it is known before the label is, ignore it. If it names a subject with several rows, make it the group."
        for name, share in facts["leaks"].items()
    }
    for name, reason in facts["leak_reasons"].items():
        cautions.setdefault(name, f"The column '{name}' {reason}. Unless it says as much of a new row, ignore it.")
    return list(cautions.values())[:MOST_LEAKS]


def _cell_cautions(results: AnalysedRun, dataset: str) -> Iterator[Caution]:
    runs = results.runs[results.runs.dataset == dataset]
    for (model, status), cells in runs[runs.status != "ok"].groupby(["model", "status"], sort=False):
        planned = counted((runs.model == model).sum(), "cell")
        text = f"{model}: {status} in {len(cells):,} of {planned}: {cells.message.iloc[0]}"
        yield Gravity.ASIDE if status == "skipped" else Gravity.UNFINISHED, text


def _narrow_win_cautions(results: AnalysedRun, dataset: str, pair: dict[str, Any]) -> Iterator[Caution]:
    """Two neighbours decide each other's answers. A search adds enough noise among the splits to cover for that."""
    two, kinds = (pair["model_a"], pair["model_b"]), families(results, dataset)
    has_fixed_knn = any(kinds[model] == "knn" and not is_tuned(results, dataset, model) for model in two)
    if has_fixed_knn and pair["verdict"] in two and pair["test"] == "corrected t" and pair["p_value"] > NARROW_P:
        cause = "With a fixed k, KNN's score owes more to the luck of the sample than the splits show"
        yield Gravity.UNSURE, f"The win is narrow. {cause}, so rely on it only if p is under {NARROW_P}."


def _class_cautions(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[Caution]:
    """Ways in which accuracy flatters a model."""
    kinds, metric = families(results, dataset), METRICS[results.manifest["config"]["metric"]]
    classes_alike = metric.needs == "labels" and not metric.counts_hits  # so a model may rightly give up accuracy
    left_out = ("yardstick", "trivial") if classes_alike else ("yardstick",)
    twins = results.manifest["datasets"][dataset]["classic"]
    ranked = ranked.loc[[model for model in ranked.index if kinds[model] not in left_out and model not in twins]]
    by_accuracy = ranked.sort_values("accuracy", ascending=False, kind="stable")
    for index, (model, row) in enumerate(by_accuracy.iterrows()):
        below = by_accuracy.iloc[index + 1 :]
        below = below[(below.accuracy < row.accuracy) & (below.balanced_accuracy > row.balanced_accuracy + CLEAR_LEAD)]
        if len(below):
            other = below.balanced_accuracy.idxmax()
            yield (
                Gravity.FLATTERED,
                (
                    f"Accuracy and balanced accuracy disagree: {model} is ahead of {other} on accuracy "
                    f"({score(row.accuracy)} against {score(below.accuracy[other])}) but behind on balanced accuracy "
                    f"({score(row.balanced_accuracy)} against {score(below.balanced_accuracy[other])})."
                ),
            )
            break
    thresholds = {model: recipe["threshold"] for model, recipe in stored_recipes(results.manifest, dataset).items()}
    per_class, two = results.per_class[results.per_class.dataset == dataset], contenders(results, dataset)
    for model, row in ranked.iterrows():
        if kinds[model] == "trivial":
            continue
        is_aside = model not in two
        recalls = per_class[per_class.model == model].dropna(subset="recall")
        weakest = recalls.sort_values("recall").iloc[0]
        if weakest.recall < POOR_RECALL and row.accuracy - row.balanced_accuracy > FLATTERING_GAP:
            missed = f"{1 - weakest.recall:.0%} of the class '{weakest['class']}'"
            text = f"{model} misses {missed}, despite its accuracy of {score(row.accuracy)}."
            yield Gravity.ASIDE if is_aside else Gravity.FLATTERED, text
        balances = classes_alike or thresholds[model] not in (None, "accuracy")
        own, blind = (row.balanced_accuracy, 1 / len(recalls)) if balances else (row.accuracy, row.majority_accuracy)
        if own - blind < min(BARELY * (1 - blind), blind):
            how = "barely beats" if own > blind else "does no better than"
            scores = f"{'balanced accuracy ' * balances}{score(own)} against {score(blind)}"
            text = f"{model} {how} always answering the commonest class ({scores})."
            yield Gravity.ASIDE if is_aside else Gravity.USELESS, text


def _copy_cautions(results: AnalysedRun, dataset: str) -> Iterator[Caution]:
    summary = results.summary[results.summary.dataset == dataset]
    copies, tested = summary.n_test_copies.mean(), summary.n_test.mean()
    if copies > 0:
        count = f"{copies:,.0f}" if copies >= 10 else f"{copies:.2g}"
        is_asked_for = results.manifest["datasets"][dataset]["split"]["duplicates"] == "report"
        advice = "`duplicates` is set to `report`, and `auto` keeps copies on one side" if is_asked_for else TOO_COMMON
        text = (
            f"{count} of {tested:,.0f} test samples{' on average' if summary.n_splits.max() > 1 else ''} "
            f"have a copy in training; {advice}."
        )
        gaps = (summary.accuracy - summary.accuracy_without_copies)[summary.model.isin(contenders(results, dataset))]
        is_swayed = gaps.isna().all() or gaps.max() > FLATTERING_GAP  # KNN above all answers from the copies
        yield Gravity.VOID if is_swayed else Gravity.INFLATED if copies >= MANY_COPIES * tested else Gravity.ASIDE, text


def _encoder_cautions(facts: dict[str, Any]) -> Iterator[Caution]:
    if names := dict.fromkeys(short_name(each) for own in facts["encoders"].values() for each in own):
        text = f"If this data set is public, {some(names)} may have seen it in training, and score too well."
        yield Gravity.INFLATED, text
