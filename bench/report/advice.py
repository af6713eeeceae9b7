"""What to do next, given a verdict."""

import shlex
from collections.abc import Iterator

import pandas as pd

from bench.analysis.choices import is_tuned
from bench.analysis.families import pair_of, ranked_models
from bench.analysis.statistics import ALPHA
from bench.analysis.tables import AnalysedRun, contenders, families
from bench.catalogue.loaders import PYTHON_DATA
from bench.catalogue.metrics import METRICS
from bench.report.cautions import Gravity
from bench.report.recipes import FAR_BEHIND
from bench.report.verdicts import NOTABLE_FACTOR, Verdict


def next_steps(results: AnalysedRun, dataset: str, verdict: Verdict) -> tuple[str, str]:
    """The advice, and the command that saves the model which it names; or no command, if it names none."""
    two, kinds = contenders(results, dataset), families(results, dataset)
    gravest = min((gravity for gravity, _ in verdict.graded), default=Gravity.ASIDE)
    if gravest <= Gravity.UNFINISHED or not two:
        return "Deal with the first caution and run again, before you choose a model.", ""
    ranked = ranked_models(results.summary, dataset, results.manifest["config"]["metric"])
    if kinds[ranked.index[0]] == "trivial":
        return f"Use neither, as {ranked.index[0]} does as well without reading the data. Look for better features.", ""
    if verdict.pair is None:
        model, advice = two[0], "Add auto_nb and auto_knn to `models`, to have something to compare."
    elif verdict.outcome in two:
        model, advice = verdict.outcome, f"Use {verdict.outcome}."
    else:
        seconds = ranked.predict_seconds[two]
        is_even = seconds.max() < NOTABLE_FACTOR * seconds.min()
        model = two[0] if is_even else str(seconds.idxmin())
        choice = f"use {model}, which {'has the higher mean' if is_even else 'predicts faster'}"
        advice = f"Either will do, so {choice}."
        if verdict.outcome == "undecided":
            widest = max(abs(verdict.pair["low"]), abs(verdict.pair["high"]))
            risk = f"One may be up to {widest:.3f} better. If that" if pd.notna(widest) else "If the gap"
            advice = f"{risk} matters, test on more data; if not, {choice}."
    return " ".join([advice, *_better_options(results, dataset, two)]), _train_command(results, dataset, model)


def _better_options(results: AnalysedRun, dataset: str, two: list[str]) -> Iterator[str]:
    kinds, metric = families(results, dataset), results.manifest["config"]["metric"]
    if (leader := ranked_models(results.summary, dataset, metric).index[0]) not in two:
        pair = pair_of(results.comparisons, dataset, leader, two[0])
        if (gap := METRICS[metric].sign * pair["difference"]) >= FAR_BEHIND and pair["p_unadjusted"] < ALPHA:
            yield f"If any kind of model will do, {leader} is {gap:.3f} better still."
    rivals = {kinds[model] for model in two} & {"nb", "knn"}
    tuned = {kind for model, kind in kinds.items() if is_tuned(results, dataset, model)}
    if len(rivals) == 2 and (fixed := sorted(rivals - tuned, reverse=True)):
        names = " and ".join(f"auto_{family}" for family in fixed)
        yield f"These are fixed recipes: add {names} to `models` before you rule out a family."


def _train_command(results: AnalysedRun, dataset: str, model: str) -> str:
    config = results.manifest["config"]
    has_objects = any(each["recipe"].get("source") for each in config["models"] if each["name"] == model)
    is_one = len(config["datasets"]) == 1
    if has_objects or any(each["loader"] == PYTHON_DATA for each in config["datasets"] if each["name"] == dataset):
        return f"bench.train(results, {'' if is_one else f'dataset={dataset!r}, '}model={model!r})"
    which = [] if is_one else ["--dataset", dataset]
    return f"python -m bench train FOLDER {shlex.join([*which, '--model', model])} --out model.skops"
