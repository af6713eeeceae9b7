"""How often a winner is named between two models that are equally good."""

import numpy as np
from scipy import stats

from bench.analysis.statistics import ALPHA, corrected_mean
from bench.models import GaussianNB

ROWS, TEST_ROWS, COLUMNS, HOLDOUTS = 300, 60, 5, 10


def false_winner_rates(n_datasets: int) -> tuple[float, float]:
    """By the corrected test and by a plain paired t-test.

    Each model sees its own half of the columns. The halves are drawn alike, so neither model is better.
    """
    random, corrected, plain = np.random.default_rng(0), 0, 0
    for _ in range(n_datasets):
        y = np.arange(ROWS) % 2
        halves = random.normal(0.5 * y[:, None], size=(2, ROWS, COLUMNS))
        differences = []
        for _ in range(HOLDOUTS):
            test, train = np.split(random.permutation(ROWS), [TEST_ROWS])
            first, second = ((GaussianNB().fit(X[train], y[train]).predict(X[test]) == y[test]).mean() for X in halves)
            differences.append(first - second)
        corrected += corrected_mean(np.array(differences), ROWS - TEST_ROWS, TEST_ROWS).p_value < ALPHA
        plain += stats.ttest_1samp(differences, 0).pvalue < ALPHA
    return corrected / n_datasets, plain / n_datasets


def main() -> None:
    corrected, plain = false_winner_rates(2000)
    print(f"False winners in 2,000 data sets: {corrected:.1%} corrected, {plain:.1%} by a plain t-test")
