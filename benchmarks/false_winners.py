"""How often a winner is named between two sides that are equally good, and between two that are not.

Every trial is a whole run on fresh data. Each model sees its own columns, and all columns are drawn alike, so neither
side is better until the second one's columns are made more telling. A model's true score is its mean over the trials.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal, stats
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import FunctionTransformer, scale

from bench.comparison.setup import INNER_FOLDS
from bench.registry import METRICS
from bench.report.publish import Results
from bench.stats.influence import ModelPredictions
from bench.stats.intervals import ALPHA
from benchmarks.rig import header, measure, row

WIDTH = 5  # columns for one model
PLAIN_GAP, WIDER_GAP = 0.5, 0.9  # between the classes' means in a column, in standard deviations
ROWS_A_PATIENT = 20
MEMORY = 0.95  # the correlation of a drifting value from one row to the next
TRIALS_WITH_A_GAP = 200
DIGITS, CANCER = load_digits(return_X_y=True), load_breast_cancer(return_X_y=True)

Drawn = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # samples, labels and groups


def independent(random: np.random.Generator, gaps: np.ndarray, rows: int = 300, one_in: int = 2) -> Drawn:
    noise, y = random.normal(size=(rows, len(gaps))), (random.permutation(rows) % one_in == 0).astype(int)
    return noise + y[:, None] * gaps, y, None


def patients(random: np.random.Generator, gaps: np.ndarray, count: int = 100) -> Drawn:
    """The label is the patient's, and so is most of the noise."""
    groups = np.arange(count).repeat(ROWS_A_PATIENT)
    noise = 0.9 * random.normal(size=(count, len(gaps)))[groups] + 0.44 * random.normal(size=(len(groups), len(gaps)))
    return noise + (groups % 2)[:, None] * gaps, groups % 2, groups


def drifting(random: np.random.Generator, gaps: np.ndarray, rows: int = 3000) -> Drawn:
    """The labels come in spells, and half of the noise drifts."""
    slow = signal.lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], random.normal(size=(rows, len(gaps) + 1)), axis=0)
    y = (slow[:, 0] > 0).astype(int)
    return (slow[:, 1:] + random.normal(size=(rows, len(gaps)))) / np.sqrt(2) + y[:, None] * gaps, y, None


def skewed(random: np.random.Generator, gaps: np.ndarray) -> Drawn:
    """Log-normal columns, and a class of one in three."""
    y = (random.random(300) < 1 / 3).astype(int)
    return random.lognormal(y[:, None] * gaps), y, None


def categorical(random: np.random.Generator, gaps: np.ndarray) -> Drawn:
    """Four categories in each column, one of them rare."""
    X, y, _ = independent(random, gaps)
    return np.digitize(X, [-2, 0, 1]), y, None


def many_classes(random: np.random.Generator, gaps: np.ndarray, rows: int = 400) -> Drawn:
    """Twelve classes, of which the commonest has five times the rows of the rarest."""
    frequencies = np.linspace(1, 5, 12)
    y = np.append(np.arange(12).repeat(2), random.choice(12, rows - 24, p=frequencies / frequencies.sum()))
    means = np.random.default_rng(0).normal(scale=2, size=(12, WIDTH))
    return random.normal(size=(rows, len(gaps))) + np.tile(means, len(gaps) // WIDTH)[y] * gaps, y, None


def blurred(random: np.random.Generator, gaps: np.ndarray, rows: int = 600) -> Drawn:
    """Both sides see the same real rows through noise of their own, so they often err together."""
    chosen = random.choice(len(DIGITS[1]), rows, replace=False)
    sides = [DIGITS[0][chosen] + random.normal(scale=2.5 / gap, size=(rows, 64)) for gap in gaps[::WIDTH]]
    return np.hstack(sides), DIGITS[1][chosen], None


def shuffled(table: tuple[np.ndarray, np.ndarray], random: np.random.Generator, _: np.ndarray) -> Drawn:
    """Both sides see the same real columns, which say nothing about the shuffled labels."""
    return np.tile(scale(table[0][:600]), 2), random.permutation(table[1][:600]), None


@dataclass(frozen=True)
class Scenario:
    draw: Callable[[np.random.Generator, np.ndarray], Drawn]
    split: dict[str, Any]
    metric: str = "accuracy"
    model: dict[str, Any] = field(default_factory=lambda: {"model": "gaussian_nb"})
    models_a_side: int = 1
    trials: int = 500
    rival: dict[str, Any] = field(default_factory=dict)  # what differs in the second side's models
    handicap: float = 0  # added to the second side's gap, so that such another model scores alike
    has_signal: bool = True
    tune_folds: int = 5


def knn(k: int) -> dict[str, Any]:
    return {"model": "knn", "params": {"n_neighbors": k}}


ONE, FIVE, TEN = ({"seeds": list(range(count))} for count in (1, 5, 10))
ONCE, TWICE = ({"folds": 5, "seeds": list(range(count))} for count in (1, 2))  # `compare` on large and on small data
LARGER, RARE = partial(independent, rows=1000), partial(independent, rows=3000, one_in=50)
FEW_PATIENTS = partial(patients, count=30)
THRESHOLDED = {"model": "gaussian_nb", "threshold": "auto"}
TUNED = {"model": "knn", "tune": {"n_neighbors": [1, 5, 15, 45]}}
Thorough = partial(Scenario, trials=1000)
Auto = partial(Scenario, trials=300, tune_folds=INNER_FOLDS)
Shuffled = partial(Scenario, rival=knn(5), has_signal=False)
SCENARIOS = {
    "300 rows, folds twice, `auto_nb`": Auto(independent, TWICE, model={"model": "auto_nb"}),
    "300 rows, folds twice, `auto_knn`": Auto(independent, TWICE, model={"model": "auto_knn"}),
    "300 rows, folds twice": Scenario(independent, TWICE),
    "300 rows, folds twice, 1-NN": Thorough(independent, TWICE, model=knn(1)),
    "300 rows, folds twice, 5-NN": Thorough(independent, TWICE, model=knn(5)),
    "300 rows, folds twice, 25-NN": Thorough(independent, TWICE, model=knn(25)),
    "1,000 rows, folds once": Scenario(LARGER, ONCE),
    "1,000 rows, folds once, 5-NN": Thorough(LARGER, ONCE, model=knn(5)),
    "5,000 rows, folds once, 200 test rows in each, 5-NN": Scenario(
        partial(independent, rows=5000), ONCE | {"max_test_rows": 200}, model=knn(5)
    ),
    "300 rows, ten holdouts": Scenario(independent, TEN),
    "300 rows, five holdouts": Scenario(independent, FIVE),
    "300 rows, ten holdouts, 5-NN": Thorough(independent, TEN, model=knn(5)),
    "300 rows, ten holdouts, against 5-NN": Scenario(independent, TEN, rival=knn(5), handicap=0.12),
    "300 rows, ten holdouts, KNN with k tuned": Scenario(independent, TEN, model=TUNED),
    "300 rows, ten holdouts, the best of three a side": Scenario(independent, TEN, models_a_side=3),
    "1,000 rows, one split": Scenario(LARGER, ONE),
    "1,000 rows, one split, ROC AUC": Scenario(LARGER, ONE, "roc_auc"),
    "1,000 rows, one split, log loss": Scenario(LARGER, ONE, "log_loss"),
    "100 patients, folds twice": Scenario(patients, TWICE),
    "100 patients, folds twice, 5-NN": Scenario(patients, TWICE, model=knn(5)),
    "100 patients, five holdouts": Scenario(patients, FIVE),
    "100 patients, one split": Scenario(patients, ONE),
    "100 patients, one split, ROC AUC": Scenario(patients, ONE, "roc_auc"),
    "30 patients, ten holdouts": Scenario(FEW_PATIENTS, TEN),
    "30 patients, one split, log loss": Scenario(FEW_PATIENTS, ONE, "log_loss"),
    "3,000 drifting rows, five periods": Scenario(drifting, {"method": "time"}),
    "3,000 drifting rows, the last fifth": Scenario(drifting, {"method": "time", "test_size": 0.2}),
    "2% of 3,000 rows, folds twice, average precision": Scenario(RARE, TWICE, "average_precision"),
    "2% of 3,000 rows, five holdouts, average precision": Scenario(RARE, FIVE, "average_precision"),
    "2% of 3,000 rows, one split, average precision": Scenario(RARE, ONE, "average_precision"),
    "2% of 3,000 rows, folds twice, balanced accuracy, thresholds": Scenario(
        RARE, TWICE, "balanced_accuracy", THRESHOLDED
    ),
    "2% of 3,000 rows, folds twice, MCC, thresholds": Scenario(RARE, TWICE, "mcc", THRESHOLDED),
    "2% of 3,000 rows, one split, MCC, thresholds": Scenario(RARE, ONE, "mcc", THRESHOLDED),
    "skewed columns, folds twice": Scenario(skewed, TWICE),
    "skewed columns, folds once, 5-NN, Brier score": Scenario(skewed, ONCE, "brier", knn(5)),
    "categories, folds twice, `tan`": Scenario(categorical, TWICE, model={"model": "tan"}),
    "categories, folds once, 5-NN": Scenario(categorical, ONCE, model=knn(5)),
    "12 uneven classes, folds twice, macro F1": Scenario(many_classes, TWICE, "macro_f1"),
    "12 uneven classes, folds once, 1-NN": Scenario(many_classes, ONCE, model=knn(1)),
    "600 digits in noise, folds once, 5-NN": Scenario(blurred, ONCE, model=knn(5)),
    "600 digits, shuffled labels, folds once, against 5-NN": Shuffled(partial(shuffled, DIGITS), ONCE),
    "breast cancer, shuffled labels, folds twice, against 5-NN, ROC AUC": Shuffled(
        partial(shuffled, CANCER), TWICE, "roc_auc"
    ),
}


def run_of(scenario: Scenario, gap: float, seed: int) -> Results:
    """The sides pass for Naive Bayes and KNN, so that they meet in the headline. `gap` is the second's."""
    count = scenario.models_a_side
    data = scenario.draw(np.random.default_rng(seed), np.repeat([PLAIN_GAP, gap + scenario.handicap], count * WIDTH))
    sides = [scenario.model] * count + [scenario.model | scenario.rival] * count
    models = []
    for part, columns in enumerate(np.split(np.arange(data[0].shape[1]), len(sides))):
        own_columns = FunctionTransformer(np.take, kw_args={"indices": columns, "axis": 1})
        models.append(sides[part] | {"name": f"m{part}", "features": [own_columns]})
    dataset = {"name": "d", "data": data, "split": scenario.split | {"duplicates": "ignore"}}
    results = measure(datasets=[dataset], models=models, metric=scenario.metric, tune_folds=scenario.tune_folds)
    results.info.datasets["d"].families = {f"m{n}": "nb" if n < count else "knn" for n in range(2 * count)}
    return results


class Trial(NamedTuple):
    """The verdict, a plain paired t-test's p-value, and the first model's score with its interval."""

    verdict: str
    difference: float
    plain_p: float
    score: float
    low: float
    high: float


def judged(results: Results) -> Trial:
    [verdict], metric = results.verdicts.itertuples(), results.info.config.metric
    cells = dict(iter(results.runs.groupby("model")))
    first, second = cells[verdict.nb][metric], cells[verdict.knn][metric]
    plain_p = stats.ttest_rel(first, second).pvalue if len(first) > 1 else np.nan
    evidence = ModelPredictions.of(results, cells["m0"].dropna(subset=metric)).evidence(metric)
    own = evidence.own_score(METRICS[metric])  # as in the summary, without the other metrics
    return Trial(verdict.verdict, verdict.difference, plain_p, own.value, own.low, own.high)


def trial(scenario: Scenario, gap: float, seed: int) -> Trial:
    return judged(run_of(scenario, gap, seed))


def show(name: str, equal: pd.DataFrame, unequal: pd.DataFrame) -> None:
    false, true_score = equal.verdict.isin(["nb", "knn"]).mean(), equal.score.mean()
    plain = f"{(equal.plain_p < ALPHA).mean():.1%}" if equal.plain_p.notna().any() else ""
    covered = ((equal.low <= true_score) & (true_score <= equal.high)).mean()
    rest = ["", "", ""]  # shuffled labels are no sample of anything, and have no gap to find
    if len(unequal):
        rest = [f"{covered:.1%}", f"{abs(unequal.difference.mean()):.2f}", f"{(unequal.verdict == 'knn').mean():.0%}"]
    row(name, f"{len(equal):,}", f"{false:.1%}", plain, *rest)


def main() -> None:
    header("data and splits", "trials", "false winners", "by a plain t-test", "covered", "a real gap", "is found")
    with Parallel(-1) as parallel:
        for name, scenario in SCENARIOS.items():
            counts = {PLAIN_GAP: scenario.trials, WIDER_GAP: TRIALS_WITH_A_GAP if scenario.has_signal else 0}
            equal, unequal = (
                pd.DataFrame(parallel(delayed(trial)(scenario, gap, seed) for seed in range(count)))
                for gap, count in counts.items()
            )
            show(name, equal, unequal)
