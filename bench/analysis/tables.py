"""A run with the tables that are derived from its raw ones."""

from functools import cached_property

import pandas as pd

from bench.analysis.classes import per_class_table
from bench.analysis.comparisons import blind_models, comparison_table
from bench.analysis.families import COLUMNS, family_verdict, ranked_models
from bench.analysis.summary import rank_table, summary_table
from bench.catalogue.models import MODELS, Family
from bench.results.store import StoredRun

DERIVED_TABLES = ("summary", "per_class", "comparisons", "verdicts", "ranks")


class AnalysedRun(StoredRun):
    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self.runs)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        return per_class_table(self.predictions, self.manifest["datasets"])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        config = self.manifest["config"]
        return comparison_table(self.runs, self.predictions, self.distributions, config["metric"], config["margin"])

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        config, rows = self.manifest["config"], []
        for dataset, runs in self.runs.groupby("dataset", sort=False):
            ranked, blind = list(ranked_models(self.summary, dataset, config["metric"]).index), set(blind_models(runs))
            rows.append(
                family_verdict(dataset, ranked, families(self, dataset), self.comparisons, config["margin"], blind)
            )
        return pd.DataFrame(filter(None, rows), columns=COLUMNS)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return rank_table(self.summary, self.manifest["config"]["metric"])


def families(run: StoredRun, dataset: str) -> dict[str, Family]:
    """Each model's family. Where a manifest does not record them, the built-in models' are still known."""
    if recorded := run.manifest["datasets"][dataset].get("families"):
        return recorded
    kinds = {model["name"]: model["recipe"]["model"] for model in run.manifest["config"]["models"]}
    return {name: MODELS[kind].family if kind in MODELS else "other" for name, kind in kinds.items()}
