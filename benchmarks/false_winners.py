"""How often a winner is named between two sides that are equally good, and between two that are not.

Every trial is a whole run on fresh data. Each model sees its own columns, and all columns are drawn alike, so neither
side is better until the second one's columns are made more telling.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import signal, stats
from sklearn.preprocessing import FunctionTransformer

from bench.report.publish import Results
from bench.stats.intervals import ALPHA, mcnemar
from benchmarks.rig import header, measure, row

WIDTH = 5  # columns for one model
PLAIN_GAP, WIDER_GAP = 0.5, 0.9  # between the classes' means in a column, in standard deviations
ROWS_A_PATIENT = 20
MEMORY = 0.95  # the correlation of a drifting value from one row to the next
POWER_SHARE = 4  # as many trials without a difference as with one

Drawn = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # noise, labels and groups


def own_columns(part: int) -> FunctionTransformer:
    return FunctionTransformer(np.take, kw_args={"indices": part * WIDTH + np.arange(WIDTH), "axis": 1})


def independent(random: np.random.Generator, width: int, rows: int = 300, one_in: int = 2) -> Drawn:
    return random.normal(size=(rows, width)), (random.permutation(rows) % one_in == 0).astype(int), None


def patients(random: np.random.Generator, width: int, count: int = 100) -> Drawn:
    """The label is the patient's, and so is most of the noise."""
    groups = np.arange(count).repeat(ROWS_A_PATIENT)
    noise = 0.9 * random.normal(size=(count, width))[groups] + 0.44 * random.normal(size=(len(groups), width))
    return noise, groups % 2, groups


def drifting(random: np.random.Generator, width: int, rows: int = 3000) -> Drawn:
    """The labels come in spells, and half of the noise drifts."""
    slow = signal.lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], random.normal(size=(rows, width + 1)), axis=0)
    return (slow[:, 1:] + random.normal(size=(rows, width))) / np.sqrt(2), (slow[:, 0] > 0).astype(int), None


@dataclass(frozen=True)
class Scenario:
    draw: Callable[[np.random.Generator, int], Drawn]
    split: dict[str, Any]
    metric: str = "accuracy"
    model: dict[str, Any] = field(default_factory=lambda: {"model": "gaussian_nb"})
    models_a_side: int = 1
    trials: int = 1000
    rival: dict[str, Any] = field(default_factory=dict)  # what differs in the second side's models
    handicap: float = 0  # added to the second side's gap, so that such another model scores alike


ONE, FIVE, TEN = ({"seeds": list(range(count))} for count in (1, 5, 10))
LARGER, RARE = partial(independent, rows=1000), partial(independent, rows=3000, one_in=50)
THRESHOLDED = {"model": "gaussian_nb", "threshold": "auto"}
TUNED = {"model": "knn", "tune": {"n_neighbors": [1, 5, 15, 45]}}
SCENARIOS = {
    "300 rows, ten holdouts": Scenario(independent, TEN),
    "300 rows, five holdouts": Scenario(independent, FIVE),
    "300 rows, ten holdouts, 5-NN": Scenario(independent, TEN, model={"model": "knn"}),
    "300 rows, ten holdouts, against 5-NN": Scenario(independent, TEN, rival={"model": "knn"}, handicap=0.12),
    "300 rows, ten holdouts, the best of three a side": Scenario(independent, TEN, models_a_side=3, trials=500),
    "1,000 rows, one split": Scenario(LARGER, ONE),
    "1,000 rows, one split, ROC AUC": Scenario(LARGER, ONE, "roc_auc"),
    "1,000 rows, one split, log loss": Scenario(LARGER, ONE, "log_loss"),
    "100 patients, one split": Scenario(patients, ONE),
    "100 patients, one split, ROC AUC": Scenario(patients, ONE, "roc_auc"),
    "30 patients, one split, log loss": Scenario(partial(patients, count=30), ONE, "log_loss"),
    "100 patients, five holdouts": Scenario(patients, FIVE),
    "30 patients, ten holdouts": Scenario(partial(patients, count=30), TEN),
    "3,000 drifting rows, five periods": Scenario(drifting, {"method": "time"}),
    "3,000 drifting rows, the last fifth": Scenario(drifting, {"method": "time", "test_size": 0.2}),
    "2% of 3,000 rows, five holdouts, average precision": Scenario(RARE, FIVE, "average_precision"),
    "2% of 3,000 rows, one split, average precision": Scenario(RARE, ONE, "average_precision"),
    "2% of 3,000 rows, five holdouts, balanced accuracy, thresholds": Scenario(
        RARE, FIVE, "balanced_accuracy", THRESHOLDED, trials=500
    ),
    "2% of 3,000 rows, one split, MCC, thresholds": Scenario(RARE, ONE, "mcc", THRESHOLDED, trials=500),
    "300 rows, ten holdouts, KNN with k tuned": Scenario(independent, TEN, model=TUNED, trials=500),
    "300 rows, five holdouts, `auto_nb`": Scenario(independent, FIVE, model={"model": "auto_nb"}, trials=400),
    "300 rows, five holdouts, `auto_knn`": Scenario(independent, FIVE, model={"model": "auto_knn"}, trials=400),
}


def run_of(scenario: Scenario, gap: float, seed: int) -> Results:
    """The sides pass for Naive Bayes and KNN, so that they meet in the headline. `gap` is the second's."""
    count = scenario.models_a_side
    noise, y, groups = scenario.draw(np.random.default_rng(seed), 2 * count * WIDTH)
    X = noise + y[:, None] * np.repeat([PLAIN_GAP, gap + scenario.handicap], count * WIDTH)
    sides = [scenario.model] * count + [scenario.model | scenario.rival] * count
    models = [model | {"name": f"m{part}", "features": [own_columns(part)]} for part, model in enumerate(sides)]
    dataset = {"name": "d", "data": (X, y, groups), "split": scenario.split | {"duplicates": "ignore"}}
    results = measure(datasets=[dataset], models=models, metric=scenario.metric)
    results.info.datasets["d"].families = {f"m{n}": "nb" if n < count else "knn" for n in range(2 * count)}
    return results


def trial(scenario: Scenario, gap: float, seed: int) -> tuple[str, float, float]:
    """The verdict, the difference, and for accuracy the p-value of the usual test for independent rows or splits."""
    results, usual = run_of(scenario, gap, seed), np.nan
    [verdict] = results.verdicts.itertuples()
    if scenario.metric == "accuracy":
        a, b = (results.runs.accuracy[results.runs.model == name].to_numpy() for name in (verdict.nb, verdict.knn))
        hits = (results.predictions.true == results.predictions.predicted).to_numpy()
        usual = stats.ttest_rel(a, b).pvalue if len(a) > 1 else mcnemar(*hits.reshape(2, -1)).p_value
    return verdict.verdict, verdict.difference, usual


def main() -> None:
    header("data and splits", "trials", "false winners", "by the usual test", "a real difference", "is found")
    with Parallel(-1) as parallel:
        for name, scenario in SCENARIOS.items():
            equal, unequal = (
                list(zip(*parallel(delayed(trial)(scenario, gap, seed) for seed in range(count)), strict=True))
                for gap, count in ((PLAIN_GAP, scenario.trials), (WIDER_GAP, scenario.trials // POWER_SHARE))
            )
            usual = f"{np.mean(np.less(equal[2], ALPHA)):.1%}" if scenario.metric == "accuracy" else ""
            false, found = np.isin(equal[0], ["nb", "knn"]).mean(), np.isin(unequal[0], ["knn"]).mean()
            row(name, f"{scenario.trials:,}", f"{false:.1%}", usual, f"{abs(np.mean(unequal[1])):.2f}", f"{found:.0%}")
