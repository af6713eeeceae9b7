"""A run with the tables that are derived from its raw ones, and the same for one of its data sets."""

from dataclasses import asdict
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bench.pipeline.decision import Goal
from bench.registry import METRICS
from bench.results.store import StoredRun
from bench.stats.intervals import Design, Estimate, Evidence
from bench.stats.ranks import Standings, across_table, rank_table
from bench.stats.summary import confusions, full_cells, natural_order, per_class_table, summary_table
from bench.stats.verdicts import Pair, best_two, comparison_table

DERIVED_TABLES = ("summary", "per_class", "comparisons", "verdicts", "ranks", "across")
VERDICT_COLUMNS = ["dataset", "nb", "knn", "difference", "low", "high", "p_value", "verdict"]


class AnalysedRun(StoredRun):
    """A run whose derived tables are worked out when they are first asked for. Each is named like its file."""

    @cached_property
    def datasets(self) -> dict[str, "DatasetResults"]:
        """The data sets on which any model ran."""
        return {name: DatasetResults(self, name) for name in self.runs.dataset.unique()}

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self)

    @property
    def has_rough_times(self) -> bool:
        """Whether some model's costs come from cells that ran side by side, as none of its cells ran alone."""
        cells = full_cells(self.runs)
        return bool(cells.contended.astype(bool).groupby([cells.dataset, cells.model]).all().any())

    @cached_property
    def per_class(self) -> pd.DataFrame:
        return per_class_table(self.predictions, self.info.datasets)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return comparison_table(self)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        rows = []
        for pair in filter(None, (data.family_pair for data in self.datasets.values())):
            verdict = {pair.model_a: "nb", pair.model_b: "knn"}.get(pair.verdict, pair.verdict)
            rows.append(asdict(pair) | {"nb": pair.model_a, "knn": pair.model_b, "verdict": verdict})
        return pd.DataFrame(rows, columns=VERDICT_COLUMNS)

    @cached_property
    def standings(self) -> Standings:
        """Every model's score on every data set. A mean over only some of the splits does not count."""
        metric, summary = self.info.config.metric, self.summary
        complete = summary.assign(**{metric: summary[metric].where(summary.n_ok == summary.n_splits)})
        families = {model: family for data in self.datasets.values() for model, family in data.families.items()}
        return Standings.of(complete, metric, families)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return rank_table(self.standings)

    @cached_property
    def across(self) -> pd.DataFrame:
        return across_table(self.standings)


class DatasetResults:
    """One data set's part of a run. A section of the report gets this, and nothing else."""

    def __init__(self, run: AnalysedRun, name: str) -> None:
        self.run = run
        self.name = name
        self.info = run.info.datasets[name]
        self.metric = run.info.config.metric
        self.metric_spec = METRICS[self.metric]
        self.families = run.info.families_on(name)
        self.recipes = run.info.recipes_on(name)

    def rows_of(self, table: pd.DataFrame, model: str | None = None) -> pd.DataFrame:
        """Pick this data set's rows from any of the run's tables; with `model`, only that model's."""
        rows = table[table.dataset == self.name]
        return rows if model is None else rows[rows.model == model]

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.rows_of(self.run.runs)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The rows of `runs` that have scores and used all their training rows."""
        return full_cells(self.runs)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.rows_of(self.run.predictions)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.rows_of(self.run.summary)

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The rows of `summary` that have a score, by model, the best first."""
        return self.summary.set_index("model").loc[self.best_first]

    @cached_property
    def best_first(self) -> list[str]:
        """The models that have a score. Unlike `ranked`, this does not wait for the summary's intervals."""
        scores = self.cells[self.metric].dropna().groupby(self.cells.model, sort=False)
        means = {str(model): values.to_numpy(dtype=float).mean() for model, values in scores}
        return sorted(means, key=lambda model: -self.metric_spec.sign * means[model])

    @cached_property
    def contenders(self) -> list[str]:
        """The two models that the verdict is about, the better first: each family's best, or else the best two."""
        return best_two(self.best_first, self.families, self._eligible)

    @cached_property
    def _eligible(self) -> list[str]:
        """A `classic_` model only shows what an encoder adds, so it counts only if its family has no other."""
        regular = [model for model in self.best_first if model not in self.info.classic]
        represented = {self.families[model] for model in regular}
        return [model for model in self.best_first if model in regular or self.families[model] not in represented]

    def pair(self, first: str, second: str) -> Pair:
        """Look up the comparison of two models, as the first's score less the second's."""
        rows = self.rows_of(self.run.comparisons)
        rows = rows[rows.model_a.isin([first, second]) & rows.model_b.isin([first, second])]
        return Pair(**rows.iloc[0].to_dict()).led_by(first)

    def pair_among_all(self, first: str, second: str) -> Pair:
        """Look up a comparison, with its interval widened as much as Holm's correction raised its p-value."""
        pair = self.pair(first, second)
        n_pairs = pair.p_value / pair.p_unadjusted if pair.p_unadjusted > 0 else 1
        return pair.among(n_pairs, self.run.info.config.margin)

    @cached_property
    def family_pair(self) -> Pair | None:
        """The best Naive Bayes against the best KNN, if both families have a score.

        Each was picked by its test score, so any of the NB-KNN pairs might have met. Other models play no part.
        """
        nbs = [model for model in self._eligible if self.families[model] == "nb"]
        knns = [model for model in self._eligible if self.families[model] == "knn"]
        if not nbs or not knns:
            return None
        return self.pair(nbs[0], knns[0]).among(len(nbs) * len(knns), self.run.info.config.margin)

    @cached_property
    def headline_pair(self) -> Pair | None:
        """The comparison of the contenders, if there are two."""
        if len(self.contenders) < 2:
            return None
        return self.family_pair or self.pair_among_all(*self.contenders)

    def mean_difference(self, by_split: np.ndarray) -> Estimate:
        """Estimate a difference that is known only for each split as a whole, and not for its rows."""
        n_test = self.cells.n_test.mean()
        return Evidence(by_split, Design(n_test / self.info.shape[0], n_test)).estimate()

    @cached_property
    def goals(self) -> dict[str, Goal]:
        """What the threshold aims at, for each model where that is costs, a precision or a recall."""
        return {model: goal for model in self.best_first if isinstance(goal := self.recipes[model].threshold, dict)}

    def is_tuned(self, model: str) -> bool:
        """Tell whether the model chose among settings. A run of format 1 has a grid, but no candidates."""
        return bool(self.recipes[model].grid) or not self.rows_of(self.run.candidates, model).empty

    @cached_property
    def model_warnings(self) -> dict[str, str]:
        """The first warning of each model that finished with one."""
        warned = self.runs[(self.runs.status == "ok") & (self.runs.message != "")].drop_duplicates("model")
        return dict(zip(warned.model, warned.message, strict=True))

    @property
    def has_soft_labels(self) -> bool:
        return bool(self.runs.pearson.notna().any())

    @cached_property
    def classes(self) -> list[str]:
        """In the order for reading, which is not that of their numbers."""
        return natural_order(self.info.classes)

    @cached_property
    def confusions(self) -> dict[str, sparse.csr_array]:
        """Each model's confusion matrix, in the order of `classes`."""
        return confusions(self.predictions, self.name, self.classes)
