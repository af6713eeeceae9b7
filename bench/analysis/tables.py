"""A run with the tables that are derived from its raw ones."""

from functools import cached_property
from typing import Any

import pandas as pd

from bench.analysis.across import Field, across_table, rank_table
from bench.analysis.classes import per_class_table
from bench.analysis.comparisons import comparison_table
from bench.analysis.families import COLUMNS, best_two, family_pair, verdict_row
from bench.analysis.remembering import remembered
from bench.analysis.summary import best_first, summary_table
from bench.catalogue.models import MODELS, Family
from bench.results.store import StoredRun

DERIVED_TABLES = ("summary", "per_class", "comparisons", "verdicts", "ranks", "across")


class AnalysedRun(StoredRun):
    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        return per_class_table(self.predictions, self.manifest["datasets"])

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return comparison_table(self)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        pairs = (rivals(self, dataset) for dataset in self.runs.dataset.unique())
        return pd.DataFrame(map(verdict_row, filter(None, pairs)), columns=COLUMNS)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return rank_table(field_of(self))

    @cached_property
    def across(self) -> pd.DataFrame:
        return across_table(field_of(self))


def field_of(run: AnalysedRun) -> Field:
    """A mean over only some of the splits is no match for the others."""
    metric, summary = run.manifest["config"]["metric"], run.summary
    summary = summary.assign(**{metric: summary[metric].where(summary.n_ok == summary.n_splits)})
    kinds = {model: kind for dataset in run.manifest["datasets"] for model, kind in families(run, dataset).items()}
    return Field.of(summary, metric, kinds)


def rivals(run: AnalysedRun, dataset: str) -> dict[str, Any] | None:
    """A data set's row of `verdicts`, in the shape of one of `comparisons`."""
    config = run.manifest["config"]
    picks = _picks(run, dataset, best_first(run, dataset))
    return family_pair(dataset, picks, families(run, dataset), run.comparisons, config["margin"])


@remembered
def contenders(run: StoredRun, dataset: str) -> list[str]:
    """The models that the verdict is about, the better first: each family's best, or else the best two."""
    ranked = best_first(run, dataset)
    return best_two(ranked, families(run, dataset), _picks(run, dataset, ranked))


def _picks(run: StoredRun, dataset: str, ranked: list[str]) -> list[str]:
    """A classic twin is there to be looked at, and is no further pick, unless its family has nothing else."""
    others = [model for model in ranked if model not in run.manifest["datasets"][dataset]["classic"]]
    kinds = families(run, dataset)
    return [model for model in ranked if model in others or kinds[model] not in map(kinds.get, others)]


def families(run: StoredRun, dataset: str) -> dict[str, Family]:
    """Each model's family. Where a manifest does not record them, the built-in models' are still known."""
    if recorded := run.manifest["datasets"][dataset]["families"]:
        return recorded
    kinds = {model["name"]: model["recipe"]["model"] for model in run.manifest["config"]["models"]}
    return {name: MODELS[kind].family if kind in MODELS else "other" for name, kind in kinds.items()}
