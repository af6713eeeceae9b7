"""What a model's tuning tried and chose, over the splits. Its scores are from inner folds, not from test rows."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nan

import pandas as pd

from bench.stats.analysis import DatasetResults
from bench.utils.wording import counted

SPLIT = ["seed", "fold"]
SETTING_TITLES = {"n_neighbors": "k", "alpha": "smoothing (alpha)", "var_smoothing": "smoothing (var_smoothing)"}
MAX_CURVES = 4
MAX_VALUES = 3
STEADY_SHARE = 0.8  # of the splits


@dataclass(frozen=True)
class Tuning:
    """One model's rows of `candidates`, with `params` as dicts. `sign` is -1 if a lower score is better."""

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

    def values_picked(self) -> Iterator[tuple[str, Counter[str]]]:
        """Yield each setting that had rivals, with how often each of its values was picked."""
        for setting in self._settings:
            texts = [str(params[setting]) if setting in params else None for params in self.rows.params]
            values = pd.Series(texts, self.rows.index)
            had_rivals = values.groupby(self.rows.candidate).transform("nunique") > 1
            if counts := Counter(values[had_rivals].reindex(self.picks.index).dropna()):
                yield setting, counts

    def best_scores(self) -> pd.DataFrame:
        """Tabulate each candidate's best score on each split, with the best candidate first."""
        best = (self.sign * self.rows.score).groupby([self.rows[key] for key in ("candidate", *SPLIT)]).max()
        table = best.unstack(SPLIT)
        return self.sign * table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]

    def curves(self) -> Iterator[tuple[str, dict[str, pd.Series]]]:
        """Yield each numeric setting with a curve for each candidate, the weightiest first.

        A curve is the mean score at each value, with the other settings at their best.
        """
        weights = self.rows.groupby("candidate", sort=False).weight.sum().sort_values(ascending=False, kind="stable")
        for setting in self._settings:
            values = [_number(params.get(setting)) for params in self.rows.params]
            rows = self.rows.assign(value=values, score=self.sign * self.rows.score)
            best = rows.groupby(["candidate", "value", *SPLIT]).score.max()
            means = self.sign * best.groupby(["candidate", "value"]).mean().dropna()
            varied = [name for name in weights.index if name in means.index and len(means[name]) > 1]
            if varied:
                yield setting, {name: means[name] for name in varied[:MAX_CURVES]}

    @property
    def _settings(self) -> list[str]:
        return list(dict.fromkeys(setting for params in self.rows.params for setting in params))


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < inf else nan


def tuning_of(data: DatasetResults, model: str) -> Tuning | None:
    """Look up what the model tried, if the run has a record of that."""
    rows = data.rows_of(data.run.candidates, model)
    if rows.empty:
        return None
    parsed = {text: json.loads(text) for text in rows.params.unique()}
    rows = rows.assign(params=[parsed[text] for text in rows.params]).astype({"weight": float, "score": float})
    return Tuning(rows, data.metric_spec.sign)


def choice_line(data: DatasetResults, model: str) -> str:
    """Say what the model chose, and how steadily."""
    if (tuning := tuning_of(data, model)) is None:
        chosen = tuned_values(data, model)
        return f"Chose {chosen}." if chosen else f"Fixed: {' → '.join(data.info.pipelines[model])}."
    picks, sentences = tuning.picks, []
    counts = Counter(picks.candidate if tuning.is_blend else picks.params.map(str))
    if tuning.is_blend:
        recipes = counted(tuning.rows.candidate.nunique(), "recipe")
        sentences.append(f"Of {recipes}, it gave the most weight to {_how_often(counts, len(picks))}.")
    values = [
        f"{SETTING_TITLES.get(setting, setting)} = {_how_often(picked, len(picks))}"
        for setting, picked in tuning.values_picked()
    ]
    if values:
        sentences.append(f"It chose {'; '.join(values)}.")
    if len(picks) > 1:
        is_steady = max(counts.values()) >= STEADY_SHARE * len(picks)
        steadiness = "is steady" if is_steady else "varies with the split, so read little into it"
        sentences.insert(1, f"That choice {steadiness}.")
    return " ".join(sentences)


def _how_often(counts: Counter[str], n_splits: int) -> str:
    (first, n_first), *others = counts.most_common(MAX_VALUES)
    if n_first == n_splits:
        return f"{first} in all {n_splits} splits" if n_splits > 1 else first
    return " or ".join([f"{first} ({n_first} of {n_splits} splits)", *(f"{value} ({n})" for value, n in others)])


def tuned_values(data: DatasetResults, model: str) -> str:
    """List the chosen values from `runs`, which every format has: such as `n_neighbors=3 (7 of 10)`."""
    chosen = [json.loads(text) for text in data.cells.tuned[data.cells.model == model] if text]
    texts = [", ".join(f"{key}={value}" for key, value in values.items()) for values in chosen]
    return "; ".join(f"{text} ({count} of {len(texts)})" for text, count in Counter(texts).most_common(MAX_VALUES))
