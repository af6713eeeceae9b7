"""The causes that the probes' measurements support, each with its evidence and its remedy. A weak result is none."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import pandas as pd
from scipy import special

from bench.errors import some
from bench.explain.choices import tuning_of
from bench.registry import METRICS
from bench.stats.analysis import DatasetResults
from bench.utils.wording import counted, quoted, score

# For each cause: the least gain in a score, and the least number of standard errors. The first two are tried only
# where the columns themselves already point to them.
MIN_EFFECTS = {"dependent": (0.01, 2.0), "irrelevant": (0.02, 2.0), "few_samples": (0.05, 3.0)}
MIN_IRRELEVANT_SHARE = 0.2
MAX_SMALL_CLASS = 40  # samples
MAX_SMALL_SHARE = 1 / 3  # of the size of a typical sample's class
MIN_RECALL_GAP = 0.2
MIN_AUC = 0.7  # with no signal, a small class is missed however many samples it has
FALSE_ALARM_RATE = 0.01
CLEAR_ERRORS = 2.0  # standard errors
SURE_ERRORS = 3.0  # of many idle columns, one or two pass at 2
MIN_FALL = 0.005
MAX_NAMED = 4


@dataclass(frozen=True)
class Cause:
    """Something that holds a model back, in three sentences."""

    kind: str
    claim: str
    evidence: str
    remedy: str


@dataclass(frozen=True)
class Effect:
    """A score before and after a cause is taken away. `model` is empty for a plain one that is not the run's."""

    cause: str
    model: str
    metric: str
    before: float
    after: float
    columns: dict[str, str]  # that were left out, each with the one that it repeats, if any


def diagnose(data: DatasetResults) -> list[Cause]:
    """List what holds the contenders back. The list is empty where no measurement is clear."""
    effects, causes = list(_clear_effects(data)), []
    for cause, family, describe in (("dependent", "nb", _dependent), ("irrelevant", "knn", _irrelevant)):
        models = [model for model in data.contenders if data.families[model] == family]
        causes += [describe(data, effect, models[0]) for effect in effects if effect.cause == cause and models]
    if halved := [effect for effect in effects if effect.cause == "few_samples"]:
        causes.append(_all_classes_small(data, halved))
    return [*causes, *_some_classes_small(data)]


def _clear_effects(data: DatasetResults) -> Iterator[Effect]:
    """For each cause and model, the first score that shows it."""
    rows = data.rows_of(data.run.diagnosis)
    rows = rows[rows.model.isin(["", *data.contenders])]
    for (cause, model), measured in rows.groupby(["cause", "model"], sort=False):
        columns = json.loads(measured["columns"].iloc[0] or "[]")
        if cause == "irrelevant" and len(columns) < MIN_IRRELEVANT_SHARE * data.info.shape[1]:
            continue
        min_gain, min_errors = MIN_EFFECTS[cause]
        for metric, splits in measured.groupby("metric", sort=False):
            before, after = splits.before.mean(), splits.after.mean()
            gain, error = METRICS[metric].sign * (after - before), np.linalg.norm(splits.error) / len(splits)
            if gain >= min_gain and gain >= min_errors * error:
                left_out = columns if isinstance(columns, dict) else dict.fromkeys(columns, "")
                yield Effect(cause, model, metric, before, after, left_out)
                break


def _dependent(data: DatasetResults, effect: Effect, model: str) -> Cause:
    pairs = some((f"'{column}' repeats '{twin}'" for column, twin in effect.columns.items()), MAX_NAMED)
    subject = "1 column moves" if len(effect.columns) == 1 else f"{len(effect.columns):,} columns move"
    evidence = f"Within the classes, {subject} with another ({pairs}), so the same evidence counts again."
    evidence += f" {_experiment(effect, 'Naive Bayes on five bins')}"
    harm, advice = "hurt plain Naive Bayes", "Try without the repeats, or use auto_nb."
    if effect.metric == "log_loss":
        harm, advice = "make plain Naive Bayes overconfident", "If you use its probabilities, set `calibrate: true`."
    return Cause("dependent columns", f"Dependent columns {harm}.", evidence, _no_need(data, effect, model) or advice)


def _irrelevant(data: DatasetResults, effect: Effect, model: str) -> Cause:
    """A column may matter only together with another, which the experiment cannot see but a model may."""
    falls = pd.concat([relied_on(data, contender) for contender in data.contenders])
    needed = set(falls.index[falls.fall > SURE_ERRORS * falls.error]).intersection(effect.columns)
    names = quoted(sorted(effect.columns, key=needed.__contains__), MAX_NAMED)
    subject = "1 column has" if len(effect.columns) == 1 else f"{len(effect.columns):,} columns have"
    evidence = f"Taken alone, {subject} no link to the class ({names}), and noise goes into every distance."
    evidence += f" {_experiment(effect, '5-NN')}"
    advice = "Try without the irrelevant ones, or use auto_knn."
    if needed:
        advice += f" Keep {quoted(sorted(needed))}, which a model relies on all the same."
    remedy = _no_need(data, effect, model) or advice
    return Cause("irrelevant columns", "Irrelevant columns hurt plain KNN.", evidence, remedy)


def _experiment(effect: Effect, model: str) -> str:
    change = f"from {score(effect.before)} to {score(effect.after)}"
    return f"Without them, a stand-in {model} goes {change} in {METRICS[effect.metric].title}, on inner folds."


def _no_need(data: DatasetResults, effect: Effect, model: str) -> str:
    """Why the run's own model may need no remedy, if there is a reason."""
    if (tuning := tuning_of(data, model)) and tuning.is_blend:
        return f"{model} tries recipes that allow for them."
    scored, spec = data.ranked[effect.metric][model], METRICS[effect.metric]
    if spec.sign * (scored - effect.after) >= 0:
        return f"{model} has {spec.title} {score(scored)} as it is, so it may gain little without them."
    return ""


def _all_classes_small(data: DatasetResults, halved: list[Effect]) -> Cause:
    typical, metric = counted(median_low(data.info.sizes), "sample"), METRICS[halved[0].metric].title
    falls = "; ".join(f"{effect.model} from {score(effect.after)} to {score(effect.before)}" for effect in halved)
    claim = f"Too few samples per class hold back {' and '.join(effect.model for effect in halved)}."
    evidence = f"Half the classes have {typical} or fewer, and with half the training rows the {metric} falls: {falls}."
    return Cause("too few samples", claim, evidence, "More samples should help, and may change the winner.")


def _some_classes_small(data: DatasetResults) -> Iterator[Cause]:
    """Find the small classes that both contenders find far less often than the larger ones. A sample counts once."""
    if not data.contenders or not data.info.sizes:
        return
    sizes = pd.Series(data.info.sizes, data.info.classes)
    small = sizes[sizes <= min(MAX_SMALL_CLASS, MAX_SMALL_SHARE * (sizes**2).sum() / sizes.sum())]
    if small.empty or data.ranked.roc_auc[data.contenders].max() < MIN_AUC:
        return
    rows = data.predictions[data.predictions.model.isin(data.contenders)]
    hits = (rows.true == rows.predicted).groupby([rows.true, rows["sample"], rows.model]).mean().unstack("model")
    is_small = hits.index.isin(small.index, level="true")
    usual_recall = hits[~is_small].groupby("true").mean().mean().max()
    missed = []
    for name, of_class in hits[is_small].groupby("true"):
        recall, n_samples = of_class.mean().max(), len(of_class)
        p_value = special.bdtr(round(recall * n_samples), n_samples, min(usual_recall, 1 - 1 / len(hits)))
        if usual_recall - recall >= MIN_RECALL_GAP and p_value < FALSE_ALARM_RATE / len(small):
            n_tested = (rows.true == name).groupby([rows.model, rows.seed, rows.fold]).sum().mean()
            missed.append((recall, name, round(small[name] - n_tested)))
    if missed:
        missed.sort()
        names = quoted((name for _, name, _ in missed), MAX_NAMED)
        found = some((f"{recall:.0%} of '{name}' ({n:,} to train on)" for recall, name, n in missed), MAX_NAMED)
        claim = f"Too few samples in the {'class' if len(missed) == 1 else 'classes'} {names}."
        evidence = f"Even the better model finds only {found}, against {usual_recall:.0%} of a larger class."
        yield Cause(
            "too few samples", claim, evidence, "More samples may help, unless it looks just like another class."
        )


def relied_on(data: DatasetResults, model: str) -> pd.DataFrame:
    """Pool each feature's `fall` over the splits, the largest first. It `is_clear` if chance does not explain it."""
    rows = data.rows_of(data.run.reliance, model)
    features = rows.assign(fall=rows.fall * rows["rows"], error=(rows.error * rows["rows"]) ** 2).groupby("feature")
    sums = features[["rows", "fall", "error"]].sum().astype(float)
    table = pd.DataFrame({"fall": sums.fall / sums["rows"], "error": sums.error**0.5 / sums["rows"]})
    table["label"] = features.label.first()
    table["is_clear"] = (table.fall > CLEAR_ERRORS * table.error) & (table.fall > MIN_FALL)
    return table.sort_values("fall", ascending=False, kind="stable")
