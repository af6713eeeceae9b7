"""Who wins: every pair of models on a data set, compared on the splits that both finished."""

from itertools import combinations

import numpy as np
import pandas as pd

from bench.analysis.statistics import ALPHA, Estimate, corrected_mean, holm, mcnemar, resampled
from bench.analysis.summary import full_cells
from bench.catalogue.metrics import METRICS

COLUMNS = ["dataset", "model_a", "model_b", "difference", "low", "high", "p_value", "verdict"]
COLUMNS += ["metric", "test", "n_splits", "p_unadjusted", "fit_ratio", "predict_ratio"]
MOSTLY = 0.5
CLOCK_TICK = 1e-9  # seconds


def comparison_table(
    runs: pd.DataFrame, predictions: pd.DataFrame, distributions: pd.DataFrame, metric: str, margin: float
) -> pd.DataFrame:
    """`difference` is a's score less b's, and the ratios are a's time over b's."""
    rows = []
    for dataset, planned in runs.groupby("dataset", sort=False):
        scored = full_cells(planned).dropna(subset=metric).set_index(["seed", "fold"])
        cells = {model: scored[scored.model == model] for model in planned.model.unique()}
        pairs, blind = [], set(blind_models(planned))
        for a, b in combinations(cells, 2):
            both = cells[a].index.intersection(cells[b].index)
            first, second = cells[a].loc[both], cells[b].loc[both]
            if len(both) == 1:
                samples = distributions if METRICS[metric].needs == "shares" else predictions
                seed, fold = both[0]
                split = samples[(samples.dataset == dataset) & (samples.seed == seed) & (samples.fold == fold)]
                estimate, test = _on_one_split(split[split.model == a], split[split.model == b], metric)
                if test == "none":
                    estimate = Estimate(float(first[metric].iloc[0] - second[metric].iloc[0]))
            elif len(both):
                differences = (first[metric] - second[metric]).to_numpy(dtype=float)
                estimate, test = (corrected_mean(differences, first.n_train.mean(), first.n_test.mean()), "corrected t")
            else:
                estimate, test = Estimate(np.nan), "none"
            pairs.append(
                {"dataset": dataset, "model_a": a, "model_b": b, "metric": metric, "test": test}
                | {"difference": estimate.value, "low": estimate.low, "high": estimate.high}
                | {"p_unadjusted": estimate.p_value, "n_splits": len(both)}
                | {f"{phase}_ratio": _ratio(first, second, f"{phase}_seconds") for phase in ("fit", "predict")}
            )
        for pair, p_value in zip(pairs, holm(np.array([pair["p_unadjusted"] for pair in pairs])), strict=True):
            pair["p_value"] = p_value
            rows.append(pair | {"verdict": verdict_of(pair, margin, blind)})
    return pd.DataFrame(rows, columns=COLUMNS)


def _ratio(first: pd.DataFrame, second: pd.DataFrame, column: str) -> float:
    return time_ratio(first[column].median(), second[column].median()) if len(first) else np.nan


def time_ratio(first: float, second: float) -> float:
    return max(first, CLOCK_TICK) / max(second, CLOCK_TICK)


def _on_one_split(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> tuple[Estimate, str]:
    spec = METRICS[metric]
    if spec.needs == "probabilities":
        return Estimate(np.nan), "none"  # the stored predictions do not hold every probability
    if spec.needs == "shares":
        columns = (first.true_share, first.predicted_share, second.predicted_share)
        true, a, b = (column.to_numpy(dtype=float).reshape(-1, first.label.nunique()) for column in columns)
        return resampled(spec.score, true, a, b, len(true)), "permutation"
    true, a, b = pd.factorize(pd.concat([first.true, first.predicted, second.predicted]))[0].reshape(3, -1)
    if spec.counts_hits:
        return mcnemar(a == true, b == true), "McNemar"
    sizes = np.unique(true, return_counts=True)[1]  # a row of the rarest class moves an average over classes most
    return resampled(spec.score, true, a, b, len(sizes) * sizes.min()), "permutation"


def blind_models(runs: pd.DataFrame) -> dict[str, float]:
    """Of one data set's runs: the models to which most test documents are empty, with that share."""
    cells = full_cells(runs)
    shares = (cells.n_test_empty.astype(float) / cells.n_test.astype(float)).groupby(cells.model, sort=False).mean()
    return shares[shares > MOSTLY].to_dict()


def verdict_of(pair: dict, margin: float, blind: set[str]) -> str:
    if blind & {pair["model_a"], pair["model_b"]}:
        return "undecided"
    if -margin <= pair["low"] and pair["high"] <= margin:
        return "equivalent"
    if pair["p_value"] < ALPHA:
        return pair["model_a"] if METRICS[pair["metric"]].sign * pair["difference"] > 0 else pair["model_b"]
    return "undecided"
