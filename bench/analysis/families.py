"""Naive Bayes or KNN: each family's best model on a data set, and the verdict between the two."""

from typing import Any

import pandas as pd

from bench.analysis.comparisons import verdict_of
from bench.catalogue.metrics import METRICS
from bench.catalogue.models import Family

COLUMNS = ["dataset", "nb", "knn", "difference", "low", "high", "p_value", "verdict"]


def ranked_models(summary: pd.DataFrame, dataset: str, metric: str) -> pd.DataFrame:
    """The summary's rows that have a score, by model, the best first."""
    rows = summary[summary.dataset == dataset].set_index("model").dropna(subset=metric)
    return rows.sort_values(metric, ascending=METRICS[metric].sign < 0, kind="stable")


def pair_of(comparisons: pd.DataFrame, dataset: str, first: str, second: str) -> dict[str, Any]:
    """Their row of `comparisons`, turned so that the difference is the first's score less the second's."""
    rows = comparisons[comparisons.dataset == dataset]
    pair = rows[rows.model_a.isin([first, second]) & rows.model_b.isin([first, second])].iloc[0].to_dict()
    if pair["model_a"] == first:
        return pair
    turned = {"difference": 0 - pair["difference"], "low": -pair["high"], "high": -pair["low"]}
    return pair | turned | {"model_a": first, "model_b": second}


def family_verdict(
    dataset: str,
    ranked: list[str],
    families: dict[str, Family],
    comparisons: pd.DataFrame,
    margin: float,
    blind: set[str],
) -> dict[str, Any] | None:
    """None unless both families have a score. Other models play no part, not even in the correction of p.

    Each family's best was picked by its test score, so p is multiplied by the number of pairs that might have met.
    """
    nbs, knns = ([model for model in ranked if families[model] == family] for family in ("nb", "knn"))
    if not nbs or not knns:
        return None
    pair = pair_of(comparisons, dataset, nbs[0], knns[0])
    pair["p_value"] = min(pair["p_unadjusted"] * len(nbs) * len(knns), 1.0)
    verdict = verdict_of(pair, margin, blind)
    return pair | {"nb": nbs[0], "knn": knns[0], "verdict": {nbs[0]: "nb", knns[0]: "knn"}.get(verdict, verdict)}
