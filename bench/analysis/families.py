"""Naive Bayes or KNN: each family's best model on a data set, and the verdict between the two."""

from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.comparisons import verdict_of
from bench.analysis.statistics import Estimate
from bench.catalogue.metrics import METRICS
from bench.catalogue.models import Family

COLUMNS = ["dataset", "nb", "knn", "difference", "low", "high", "p_value", "verdict"]


def ranked_models(summary: pd.DataFrame, dataset: str, metric: str) -> pd.DataFrame:
    """The summary's rows that have a score, by model, the best first."""
    rows = summary[summary.dataset == dataset].set_index("model").dropna(subset=metric)
    return rows.sort_values(metric, ascending=METRICS[metric].sign < 0, kind="stable")


def best_two(ranked: list[str], families: dict[str, Family], picks: list[str]) -> list[str]:
    """Each family's best among the picks, or else the first two of all; in their ranked order."""
    best = [next((model for model in picks if families[model] == family), None) for family in ("nb", "knn")]
    return ranked[:2] if None in best else [model for model in ranked if model in best]


def pair_of(comparisons: pd.DataFrame, dataset: str, first: str, second: str) -> dict[str, Any]:
    """Their row of `comparisons`, turned so that the difference is the first's score less the second's."""
    rows = comparisons[comparisons.dataset == dataset]
    pair = rows[rows.model_a.isin([first, second]) & rows.model_b.isin([first, second])].iloc[0].to_dict()
    if pair["model_a"] == first:
        return pair
    turned = {"difference": 0 - pair["difference"], "low": -pair["high"], "high": -pair["low"]}
    return pair | turned | {"model_a": first, "model_b": second}


def picked(pair: dict[str, Any], picks: float, margin: float) -> dict[str, Any]:
    """The pair with a p-value, an interval and a verdict that allow for its being one of so many, and that agree."""
    plain = Estimate(pair["difference"], pair["low"], pair["high"], pair["p_unadjusted"])
    span, degrees = METRICS[pair["metric"]].span, pair["n_splits"] - 1 or np.inf
    estimate = plain.among(picks, degrees).within(-span, span) if picks > 1 else plain
    pair = pair | {"low": estimate.low, "high": estimate.high, "p_value": estimate.p_value}
    return pair | {"verdict": verdict_of(pair, margin)}


def family_pair(
    dataset: str, ranked: list[str], families: dict[str, Family], comparisons: pd.DataFrame, margin: float
) -> dict[str, Any] | None:
    """The best Naive Bayes against the best KNN, or None unless both families have a score.

    Each was picked by its test score, so any of the pairs might have met. Other models play no part.
    """
    nbs, knns = ([model for model in ranked if families[model] == family] for family in ("nb", "knn"))
    if not nbs or not knns:
        return None
    return picked(pair_of(comparisons, dataset, nbs[0], knns[0]), len(nbs) * len(knns), margin)


def verdict_row(pair: dict[str, Any]) -> dict[str, Any]:
    nb, knn = pair["model_a"], pair["model_b"]
    return pair | {"nb": nb, "knn": knn, "verdict": {nb: "nb", knn: "knn"}.get(pair["verdict"], pair["verdict"])}
