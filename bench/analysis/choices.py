"""What a model's tuning tried and chose, over the splits. Its scores are from inner folds, not from test rows."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bench.catalogue.metrics import METRICS
from bench.results.records import stored_recipes
from bench.results.store import StoredRun

SPLIT = ["seed", "fold"]
MOST_CURVES = 4


@dataclass(frozen=True)
class Tried:
    """One model's rows of `candidates`, with `params` as dicts."""

    rows: pd.DataFrame
    sign: int

    @property
    def is_blend(self) -> bool:
        return bool(self.rows.weight.notna().any())

    @property
    def picks(self) -> pd.DataFrame:
        """For each split, what was chosen; of a blend, its weightiest member."""
        chosen = self.rows[self.rows.chosen.astype(bool)].sort_values("weight", ascending=False, kind="stable")
        return chosen.drop_duplicates(SPLIT)

    def values_picked(self) -> dict[str, Counter[str]]:
        """For each setting that had rivals, how often each value was picked."""
        counts, picks = {}, self.picks
        for name in self._settings:
            values = self._values(name)
            had_rivals = values.groupby(self.rows.candidate).transform("nunique") > 1
            counts[name] = Counter(values[had_rivals].reindex(picks.index).dropna())
        return {name: own for name, own in counts.items() if own}

    def best_scores(self) -> pd.DataFrame:
        """A row for each candidate, the best first, with its best setting's score on each split."""
        best = (self.sign * self.rows.score).groupby([self.rows[key] for key in ("candidate", *SPLIT)]).max()
        table = best.unstack(SPLIT)
        return self.sign * table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]

    def curves(self) -> Iterator[tuple[str, dict[str, pd.Series]]]:
        """For each numeric setting: by candidate, the mean score at each value, with the other settings at their best.

        The weightiest candidates come first.
        """
        weights = self.rows.groupby("candidate", sort=False).weight.sum().sort_values(ascending=False, kind="stable")
        for name in self._settings:
            numbers = self.rows.params.map(lambda params, name=name: _number(params.get(name))).astype(float)
            keys = [self.rows.candidate, numbers.rename("value"), *(self.rows[key] for key in SPLIT)]
            means = self.sign * (self.sign * self.rows.score).groupby(keys).max().groupby(["candidate", "value"]).mean()
            curves = {each: means[each] for each in weights.index if each in means.index and len(means[each]) > 1}
            if curves:
                yield name, dict(list(curves.items())[:MOST_CURVES])

    @property
    def _settings(self) -> list[str]:
        return list(dict.fromkeys(name for params in self.rows.params for name in params))

    def _values(self, name: str) -> pd.Series:
        return self.rows.params.map(lambda params: str(params[name]) if name in params else None)


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < float("inf") else None


def is_tuned(run: StoredRun, dataset: str, model: str) -> bool:
    """Whether it chose among settings. A run of format 1 has a grid, but no candidates."""
    has_grid = bool(stored_recipes(run.manifest, dataset)[model]["grid"])
    return has_grid or bool(((run.candidates.dataset == dataset) & (run.candidates.model == model)).any())


def tried_by(run: StoredRun, dataset: str, model: str) -> Tried | None:
    rows = run.candidates[(run.candidates.dataset == dataset) & (run.candidates.model == model)]
    if rows.empty:
        return None
    parsed = {text: json.loads(text) for text in rows.params.unique()}
    rows = rows.assign(params=[parsed[text] for text in rows.params]).astype({"weight": float, "score": float})
    return Tried(rows, METRICS[run.manifest["config"]["metric"]].sign)
