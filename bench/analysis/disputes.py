"""Where two models give different answers, and which is right there."""

import pandas as pd

EXAMPLES = 4  # for each of the two


def side_by_side(predictions: pd.DataFrame, dataset: str, first: str, second: str) -> pd.DataFrame:
    """A row for each test of a sample on a split that both finished, with their answers `first` and `second`."""
    rows = predictions[predictions.dataset == dataset]
    a, b = (rows[rows.model == model].set_index(["seed", "fold"]) for model in (first, second))
    a, b = a[a.index.isin(b.index.unique())], b[b.index.isin(a.index.unique())]
    both = a[["sample", "true"]].assign(first=a.predicted, second=b.predicted.to_numpy()).reset_index()
    is_first, is_second = both["first"] == both.true, both["second"] == both.true
    return both.assign(only_first=is_first & ~is_second, only_second=is_second & ~is_first)


def by_class(both: pd.DataFrame) -> pd.DataFrame:
    """The classes in which only one is ever right, the most one-sided first."""
    counts = both.groupby("true", sort=False).agg(
        tests=("sample", "size"), only_first=("only_first", "sum"), only_second=("only_second", "sum")
    )
    counts = counts.assign(gap=counts.only_first - counts.only_second, disputed=counts.only_first + counts.only_second)
    return counts[counts.disputed > 0].sort_values(["gap", "disputed"], ascending=False, key=abs, kind="stable")


def examples(both: pd.DataFrame) -> pd.DataFrame:
    """For each model, the samples that it alone gets right most steadily. Classes take turns by their shares."""
    disputed = both[both.only_first | both.only_second]
    lead = (disputed.only_first.astype(int) - disputed.only_second).groupby(disputed["sample"]).transform("sum")
    picked = []
    for is_own, sign in ((disputed.only_first, 1), (disputed.only_second, -1)):
        own = disputed.assign(times=sign * lead)[is_own].drop_duplicates("sample")
        own = own[own.times > 0].sort_values("times", ascending=False, kind="stable")
        turns = (own.groupby("true").cumcount() + 0.5) / own.groupby("true").times.transform("sum")
        picked.append(own.loc[turns.sort_values(kind="stable").index[:EXAMPLES]])
    return pd.concat(picked, ignore_index=True)
