"""Where the two contenders give different answers, and which of them is right there."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from bench.explain.diagnosis import CLEAR_ERRORS
from bench.stats.analysis import DatasetResults
from bench.utils.spelling import TEXT
from bench.utils.wording import counted, quoted

N_EXAMPLES = 4  # for each of the two
MAX_NAMED_CLASSES = 3


class Disagreement:
    """The answers of a data set's two contenders, side by side. `first` is the better one."""

    def __init__(self, data: DatasetResults) -> None:
        self.data = data
        self.first, self.second = data.contenders

    @cached_property
    def answers(self) -> pd.DataFrame:
        """A row for each test of a sample, on the splits that both finished."""
        rows = self.data.predictions
        first = rows[rows.model == self.first].set_index(["seed", "fold"])
        second = rows[rows.model == self.second].set_index(["seed", "fold"])
        first, second = first[first.index.isin(second.index.unique())], second[second.index.isin(first.index.unique())]
        both = first[["sample", "true"]].assign(first=first.predicted, second=second.predicted.to_numpy()).reset_index()
        first_right, second_right = both["first"] == both.true, both["second"] == both.true
        return both.assign(only_first=first_right & ~second_right, only_second=second_right & ~first_right)

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Counts for the classes in which only one is ever right, the most one-sided first."""
        classes = self.answers.groupby("true", sort=False)
        counts = classes[["only_first", "only_second"]].sum().assign(tests=classes.size())
        counts["gap"] = counts.only_first - counts.only_second
        counts["disputed"] = counts.only_first + counts.only_second
        return counts[counts.disputed > 0].sort_values(["gap", "disputed"], ascending=False, key=abs, kind="stable")

    @property
    def sentence(self) -> str:
        """How often they disagree, who is right, and on which classes."""
        answers = self.answers
        if not (n_different := (answers["first"] != answers["second"]).sum()):
            return "They give the same answer for every test sample." if len(answers) else ""
        n_first, n_second = answers.only_first.sum(), answers.only_second.sum()
        text = "By the top label, they" if self.data.has_soft_labels else "They"
        text += f" disagree on {n_different:,} of {counted(len(answers), 'test answer')}: "
        text += f"{self.first} is right {counted(n_first, 'time')}, {self.second} {n_second:,}"
        if n_neither := n_different - n_first - n_second:
            text += f", and neither {n_neither:,}"
        gaps = self.by_class.gap
        return " ".join([f"{text}.", *self._gain(self.first, gaps), *self._gain(self.second, -gaps)])

    def _gain(self, model: str, gaps: pd.Series) -> Iterator[str]:
        """Name the few classes that make over half its gain, if there are such and chance would not give as much."""
        clear = gaps[gaps >= CLEAR_ERRORS * self.by_class.disputed**0.5].sort_values(ascending=False, kind="stable")
        half = gaps.clip(lower=0).sum() / 2
        top = clear[: min(MAX_NAMED_CLASSES, (clear.cumsum() <= half).sum() + 1)]
        if top.sum() > half:
            yield f"{model} gains most on {quoted(top.index)}."

    def stored_examples(self) -> pd.DataFrame:
        """Give the examples with their text or image. An earlier format has not stored what they look like."""
        stored = self.data.rows_of(self.data.run.disputes).drop_duplicates("sample")
        answers = self.answers[self.answers["sample"].isin(stored["sample"])] if len(stored) else self.answers
        return pick_examples(answers).merge(stored.astype(TEXT), "left", "sample").fillna({"text": "", "image": ""})


def pick_examples(answers: pd.DataFrame) -> pd.DataFrame:
    """Pick for each model the samples that it alone gets right most steadily. Classes take turns by their shares."""
    disputed = answers[answers.only_first | answers.only_second]
    lead = (disputed.only_first.astype(int) - disputed.only_second).groupby(disputed["sample"]).transform("sum")
    picked = []
    for is_won, sign in ((disputed.only_first, 1), (disputed.only_second, -1)):
        won = disputed.assign(times=sign * lead)[is_won].drop_duplicates("sample")
        won = won[won.times > 0].sort_values("times", ascending=False, kind="stable")
        turns = (won.groupby("true").cumcount() + 0.5) / won.groupby("true").times.transform("sum")
        picked.append(won.loc[turns.sort_values(kind="stable").index[:N_EXAMPLES]])
    return pd.concat(picked, ignore_index=True)
