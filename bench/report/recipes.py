"""What the models that search chose, and how both families stand against the yardsticks, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from bench.analysis.families import pair_of, ranked_models
from bench.analysis.statistics import ALPHA
from bench.analysis.summary import full_cells, mean_over
from bench.analysis.tables import AnalysedRun, families
from bench.catalogue.metrics import METRICS
from bench.config.writing import OneLine, as_yaml
from bench.report.formats import FAMILY_TITLES, duration, score
from bench.results.columns import PHASES

FAR_BEHIND = 0.02
SHOWN_MEMBERS = 3
LEAST_SHOWN_WEIGHT = 0.1
SEEN_EVERY_ROW = (
    "best.yaml has these single recipes and the blends, to pin or edit. They were chosen on all the rows, so running "
    "them on this data would flatter them: the honest scores are the ones here."
)


def blends(results: AnalysedRun, dataset: str) -> dict[str, str]:
    """For each model that searched, its weightiest members over all the splits."""
    rows = results.candidates[results.candidates.dataset == dataset].dropna(subset="weight")
    words = {}
    for model, members in rows.groupby("model", sort=False):
        weights = members.groupby("candidate", sort=False).weight.sum().sort_values(ascending=False, kind="stable")
        shares = weights / weights.sum()
        shown = shares[:SHOWN_MEMBERS][lambda shares: shares >= min(LEAST_SHOWN_WEIGHT, shares.max())]
        words[str(model)] = ", ".join(f"{member} ({share:.0%})" for member, share in shown.items())
    return words


@dataclass(frozen=True)
class Chosen:
    """What is said of one `auto_` model. Only `compare` has a `single` recipe, as an entry of a config in YAML."""

    summary: str
    single: str


def chosen_recipes(results: AnalysedRun, dataset: str) -> list[Chosen]:
    facts, metric = results.manifest["datasets"][dataset], results.manifest["config"]["metric"]
    ranked, chosen = ranked_models(results.summary, dataset, metric), []
    for model, members in blends(results, dataset).items():
        if model in ranked.index and model not in facts["classic"]:
            row = ranked.loc[model]
            choosing, rest = duration(row.tune_seconds), duration(row[PHASES].sum())
            blend = (
                f"Over the splits, {model} relies on {members}. Choosing takes {choosing} a split, and the rest {rest}."
            )
            single = ""
            if entries := facts["best"].get(model):
                single = as_yaml(OneLine({"name": model.replace("auto", "simple")} | entries["simple"])).strip()
            chosen.append(Chosen(f"{blend} {_gain(results, dataset, model)}".strip(), single))
    return chosen


def _gain(results: AnalysedRun, dataset: str, model: str) -> str:
    """What the blend adds to the best single recipe, where each split chose both for itself."""
    metric, runs = results.manifest["config"]["metric"], full_cells(results.runs)
    cells = runs[(runs.dataset == dataset) & (runs.model == model)].dropna(subset=[metric, "single_score"])
    if cells.empty:
        return ""
    gains = METRICS[metric].sign * (cells[metric] - cells.single_score).to_numpy(dtype=float)
    gain = mean_over(results, cells, gains, metric)[0]
    alone = f"On the test rows, each split's best single recipe scores {score(cells.single_score.mean())}"
    if not round(gain.value, 3):
        return f"{alone}, so the blend adds nothing."
    doubt = "" if gain.low > 0 or gain.high < 0 else ", which may be chance"
    return f"{alone}: the blend {'adds' if gain.value > 0 else 'loses'} {abs(gain.value):.3f}{doubt}."


def recipe_lines(results: AnalysedRun, dataset: str) -> Iterator[str]:
    chosen = chosen_recipes(results, dataset)
    for each in chosen:
        if each.single:
            yield from (f"{each.summary} On all rows, the best single recipe is:", f"  {each.single}")
        else:
            yield each.summary
    if any(each.single for each in chosen):
        yield SEEN_EVERY_ROW


def encoder_lines(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[str]:
    """Each family's best with an encoder beside its best without, and all that each costs on one split."""
    metric, kinds = results.manifest["config"]["metric"], families(results, dataset)
    encoders = results.manifest["datasets"][dataset]["encoders"]

    def standing(model: str) -> str:
        seconds = ranked.loc[model, ["tune_seconds", *PHASES]].sum()
        return f"{score(ranked[metric][model])} in {duration(seconds)} a split ({model})"

    for family, title in FAMILY_TITLES.items():
        members = [model for model in ranked.index if kinds[model] == family]
        pretrained, classic = ([model for model in members if (model in encoders) == own] for own in (True, False))
        if pretrained and classic:
            yield f"{title} scores {standing(pretrained[0])} with an encoder, and {standing(classic[0])} without."


def yardstick_line(results: AnalysedRun, dataset: str, ranked: pd.DataFrame, rivals: list[str]) -> Iterator[str]:
    metric, kinds = results.manifest["config"]["metric"], families(results, dataset)
    if not rivals or (best := next((model for model in ranked.index if kinds[model] == "yardstick"), None)) is None:
        return
    claims = []
    for model in rivals:
        pair = pair_of(results.comparisons, dataset, best, model)
        if (gap := METRICS[metric].sign * pair["difference"]) >= FAR_BEHIND:
            sure = pair["p_unadjusted"] < ALPHA
            claims.append(f"{model} is {gap:.3f} behind it, which {'is far' if sure else 'may be chance'}")
    standing = "; ".join(claims) or f"{'neither family is' if len(rivals) > 1 else f'{rivals[0]} is not'} far behind it"
    yield f"The best yardstick is {best}, at {score(ranked[metric][best])}: {standing}."
