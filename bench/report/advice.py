"""What to do next, given a verdict."""

from collections.abc import Iterator

import pandas as pd

from bench.analysis.choices import is_tuned
from bench.analysis.families import pair_of, ranked_models
from bench.analysis.statistics import ALPHA
from bench.analysis.tables import AnalysedRun, contenders, families
from bench.catalogue.loaders import PYTHON_DATA
from bench.catalogue.metrics import METRICS
from bench.console import shell_quoted
from bench.report.cautions import Gravity
from bench.report.formats import FAMILY_TITLES
from bench.report.recipes import FAR_BEHIND
from bench.report.verdicts import NOTABLE_FACTOR, Verdict, verdict_for
from bench.results.records import stored_recipes

PREMATURE = "Deal with the first caution and run again, before you choose a model."


def next_steps(results: AnalysedRun, dataset: str, verdict: Verdict) -> tuple[str, str]:
    """The advice, and the command that saves the model which it names; or no command, if it names none."""
    two, kinds = contenders(results, dataset), families(results, dataset)
    if _is_premature(verdict) or not two:
        return PREMATURE, ""
    ranked = ranked_models(results.summary, dataset, results.manifest["config"]["metric"])
    if kinds[ranked.index[0]] == "trivial":
        return f"Use neither, as {ranked.index[0]} does as well without reading the data. Look for better features.", ""
    if _is_hopeless(verdict):
        return "Look for better features, as neither does much better than the commonest class.", ""
    if verdict.pair is None:
        model, advice = two[0], "Add auto_nb and auto_knn to `models`, to have something to compare."
    elif verdict.outcome in two:
        model, advice = verdict.outcome, f"Use {verdict.outcome}."
    else:
        seconds = ranked.predict_seconds[two]
        is_even = seconds.max() < NOTABLE_FACTOR * seconds.min()
        model = two[0] if is_even else str(seconds.idxmin())
        reason = "scores at least as well, at about the same speed" if is_even else "predicts faster"
        choice = f"use {model}, which {reason}"
        advice = f"Either will do, so {choice}."
        if verdict.outcome == "undecided":
            title = METRICS[verdict.pair["metric"]].title
            widest = max(abs(verdict.pair["low"]), abs(verdict.pair["high"]))
            risk = f"The gap in {title} may be up to {widest:.3f}. If that" if pd.notna(widest) else "If the gap"
            advice = f"{risk} matters, test on more data; if not, {choice}."
    return " ".join([advice, *_better_options(results, dataset, two)]), _train_command(results, dataset, model)


def overall_advice(results: AnalysedRun, winner: str) -> str:
    """For several data sets."""
    verdicts, pairs = [verdict_for(results, dataset) for dataset in results.runs.dataset.unique()], results.verdicts
    if any(map(_is_premature, verdicts)):
        return PREMATURE
    if 2 * (hopeless := sum(map(_is_hopeless, verdicts))) > len(verdicts):
        return f"Look for better features: on {hopeless} data sets, neither does much better than the commonest class."
    if winner:
        return f"On new data like these, start with {winner}."
    if pairs.empty:
        return "Go by each data set's own verdict, below."
    seconds = results.summary.set_index(["dataset", "model"]).predict_seconds
    is_nb = [seconds[row.dataset, row.nb] < seconds[row.dataset, row.knn] for row in pairs.itertuples()]
    count, family = max((sum(is_nb), "nb"), (len(is_nb) - sum(is_nb), "knn"))
    cost = f"{FAMILY_TITLES[family]} predicts faster on {count} of {len(pairs)}"
    return f"Go by each data set's own verdict, below, and where that is open, by cost: {cost}."


def _is_premature(verdict: Verdict) -> bool:
    return any(gravity <= Gravity.UNFINISHED for gravity, _ in verdict.graded)


def _is_hopeless(verdict: Verdict) -> bool:
    """Whether both models are useless. That is judged by their labels, which a ranking metric looks past."""
    goes_by_labels = verdict.pair is not None and METRICS[verdict.pair["metric"]].needs == "labels"
    return goes_by_labels and [gravity for gravity, _ in verdict.graded].count(Gravity.USELESS) == 2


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
        yield f"Fixed settings may undersell a family, so try {names} too."


def _train_command(results: AnalysedRun, dataset: str, model: str) -> str:
    config = results.manifest["config"]
    has_objects = stored_recipes(results.manifest, dataset)[model]["source"]
    is_one = len(config["datasets"]) == 1
    if has_objects or any(each["loader"] == PYTHON_DATA for each in config["datasets"] if each["name"] == dataset):
        return f"bench.train(results, {'' if is_one else f'dataset={dataset!r}, '}model={model!r})"
    which = [] if is_one else ["--dataset", dataset]
    return f"python -m bench train FOLDER {' '.join(map(shell_quoted, [*which, '--model', model]))} --out model.skops"
