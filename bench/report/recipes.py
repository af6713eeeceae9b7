"""What the models that search chose, and how both families stand against the yardsticks, in words."""

from collections.abc import Iterator

import pandas as pd

from bench.analysis.families import pair_of
from bench.analysis.statistics import ALPHA
from bench.analysis.tables import AnalysedRun, families
from bench.catalogue.metrics import METRICS
from bench.report.formats import FAMILY_TITLES, duration, score
from bench.results.columns import PHASES

FAR_BEHIND = 0.02
SHOWN_MEMBERS = 3
LEAST_SHOWN_WEIGHT = 0.1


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


def recipe_lines(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[str]:
    for model, members in blends(results, dataset).items():
        if model in ranked.index and model not in results.manifest["datasets"][dataset].get("classic", ()):
            row = ranked.loc[model]
            choosing, rest = duration(row.tune_seconds), duration(row[PHASES].sum())
            yield f"{model} relies on {members}. Choosing takes {choosing} a split, and the rest {rest}."


def encoder_lines(results: AnalysedRun, dataset: str, ranked: pd.DataFrame) -> Iterator[str]:
    """Each family's best with an encoder beside its best without, and all that each costs on one split."""
    metric, kinds = results.manifest["config"]["metric"], families(results, dataset)
    encoders = results.manifest["datasets"][dataset].get("encoders", {})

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
