"""Find the columns that say more of the label in this file than they will of a new row's.

Two kinds are sure enough for `compare` to leave out: one that follows the order of the rows, and one that is filled in
for a single class. A column that merely predicts the label very well may be honest, so that only gets a caution.
"""

import numpy as np
import pandas as pd
from scipy import special

from bench.data.dataset import Dataset
from bench.data.tables.columns import ID_NAME, MEASURE_NAME, MOSTLY_UNIQUE_SHARE, is_counter, is_evenly_spread, name_key
from bench.models.bins import FEW_VALUES, is_number, level_counts, mdl_cuts
from bench.utils.rows import sample_rows
from bench.utils.spelling import is_text

MAX_ROWS = 5000
MIN_ROWS_OF_OTHER_CLASSES = 15  # outside the commonest class; fewer can be matched by chance
MAX_MISTAKES_LEFT = 0.05  # of those made by always predicting the commonest class

MIN_TREND = 0.6
MIN_RISING_VALUES = 8
MIN_ROWS_PER_STRETCH = 3
RISING, RISING_WITHIN_CLASSES = 0.99, 0.9  # correlations with the row's position
# The changes of label from one row to the next, as a fraction of those in a shuffled file.
SORTED, IN_RUNS = 0.05, 0.35
MAX_JOINED_FILES = 8  # a counter that starts more often may count something real, such as hours
N_RANGES, CYCLE_SIGNIFICANCE = 6, 0.01

PLACEHOLDERS = ("none", "not applicable", "n.a.", "-", "--", "–", "—")
MAX_STRAYS = 0.05  # how often the other classes have it filled in, as a fraction of how often the one class has
MIN_AMOUNTS = 10  # different ones, for 0 to stand for a blank
SIGNIFICANCE = 1e-4


def find_leaks(dataset: Dataset, groups: np.ndarray | None = None) -> dict[str, float]:
    """Find the columns that give the label away alone, each with its accuracy."""
    if dataset.kind != "table":
        return {}
    # One row of each group, as a value that only tells the groups apart says nothing of a new one.
    rows = np.arange(len(dataset)) if groups is None else np.unique(groups, return_index=True)[1]
    rows = rows[sample_rows(len(rows), MAX_ROWS)]
    y = dataset.y[rows]
    baseline_mistakes = len(y) - np.bincount(y).max()
    if baseline_mistakes < MIN_ROWS_OF_OTHER_CLASSES:
        return {}
    columns = dataset.X.iloc[rows].items()
    mistakes = {name: _mistakes(column, y, baseline_mistakes) for name, column in columns if not is_text(column)}
    return {
        name: 1 - count / len(y) for name, count in mistakes.items() if count <= MAX_MISTAKES_LEFT * baseline_mistakes
    }


def plain_measurements(table: pd.DataFrame) -> set[str]:
    """Find the columns of fractions with no blanks and no trend, so that a wide table can skip the slower checks."""
    sample = table.iloc[sample_rows(len(table), MAX_ROWS)].select_dtypes("number")
    X = sample.to_numpy()
    positions = np.arange(len(sample)) - (len(sample) - 1) / 2
    is_high = np.greater(X, np.median(X, axis=0))
    trend = np.abs(positions @ is_high) / np.abs(positions / 2).sum().clip(min=1)  # 1 if the later half is the higher
    is_plain = (np.abs(X) > 0).all(axis=0) & (X % 1 > 0).any(axis=0) & (trend < MIN_TREND)
    return set(sample.columns[is_plain])


def follows_sorted_labels(column: pd.Series, y: np.ndarray, is_date: bool) -> bool:
    """Tell whether a column rises or falls with the rows of a file whose classes come one after another.

    The file need not be wholly sorted. But a file that is sorted by a good feature also has its labels in runs, so
    that is enough only for a column that looks like a clock or a serial number.
    """
    frequencies = np.bincount(y) / len(y)
    changes = np.count_nonzero(np.diff(y))
    extra_changes = changes - (np.count_nonzero(frequencies) - 1)
    shuffled_changes = len(y) * (1 - (frequencies**2).sum())
    if extra_changes > IN_RUNS * shuffled_changes:
        return False
    numbers = _numbers(column)
    ranks = numbers.rank()
    if ranks.nunique() < max(MIN_RISING_VALUES, 2 * len(frequencies)) or not _has_trend(ranks, RISING):
        return False
    is_steady = ranks.nunique() >= MOSTLY_UNIQUE_SHARE * len(y) and _has_trend(numbers, RISING)
    is_serial = ranks.nunique() >= MOSTLY_UNIQUE_SHARE * len(y) and not (numbers % 1).any()
    if column.dtype.kind == "f" and not (is_date or is_serial or is_evenly_spread(numbers.dropna())):
        return False  # it bunches as a measurement does, so the file is sorted by that
    is_clock = is_date or (is_steady and not MEASURE_NAME.search(name_key(column.name)))
    if extra_changes > SORTED * shuffled_changes and not is_clock:
        return False
    # A good feature rises from class to class too. But its classes overlap, and it need not rise within each.
    present = ranks.dropna()
    changes_by_value = np.count_nonzero(np.diff(y[present.sort_values(kind="stable").index]))
    positions = pd.Series(np.arange(len(y)))
    centred = [series - series.groupby(y).transform("mean") for series in (ranks, positions)]
    is_in_step = changes_by_value <= changes + SORTED * shuffled_changes
    return bool(is_in_step and abs(centred[0].corr(centred[1])) >= RISING_WITHIN_CLASSES)


def numbers_the_rows(column: pd.Series, y: np.ndarray) -> bool:
    """Tell whether a column is a counter, which may start again, or a serial number that rises evenly by row."""
    key = name_key(column.name)
    if is_counter(column):
        n_restarts = np.count_nonzero(np.diff(column) < 0)
        is_cycle = MAX_JOINED_FILES <= n_restarts <= np.count_nonzero(np.diff(y))  # and the file is not sorted
        return bool(ID_NAME.fullmatch(key)) or not (is_cycle and _goes_with_label(column, y))
    if not is_number(column) or MEASURE_NAME.search(key):
        return False
    numbers = _numbers(column)
    if not _has_trend(numbers, RISING):
        return False
    is_distinct = numbers.nunique() >= max(MOSTLY_UNIQUE_SHARE * len(numbers), 2 * MIN_RISING_VALUES)
    return is_distinct and not (numbers % 1).any()


def _goes_with_label(column: pd.Series, y: np.ndarray) -> bool:
    """Test by Pearson's chi-squared whether the classes differ between equal ranges of the column."""
    counts = pd.crosstab(pd.cut(column, N_RANGES, labels=False).to_numpy(), y).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    degrees = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(special.chdtrc(degrees, ((counts - expected) ** 2 / expected).sum()) < CYCLE_SIGNIFICANCE)


def _numbers(column: pd.Series) -> pd.Series:
    """Convert to numbers. Categories count up as they first appear, so they rise if each fills a stretch of rows.

    Words that hardly repeat would always rise, so they get no numbers.
    """
    if is_number(column):
        return pd.Series(column.to_numpy(), dtype=float)
    codes = pd.Series(pd.factorize(column)[0], dtype=float)
    return codes.where((codes >= 0) & (codes.max() < len(codes) / MIN_ROWS_PER_STRETCH))


def _has_trend(numbers: pd.Series, min_correlation: float) -> bool:
    """Tell whether the numbers rise or fall with the row's position."""
    present = numbers.dropna()
    return present.max() > present.min() and abs(np.corrcoef(present, present.index)[0, 1]) >= min_correlation


def class_that_fills(column: pd.Series, y: np.ndarray) -> int | None:
    """Find the one class for which this column is filled in, as a reason for leaving is for those who left."""
    is_filled, max_strays = _filled_rows(column)
    if is_filled.all() or not is_filled.any():
        return None
    sizes, filled = np.bincount(y), np.bincount(y[is_filled], minlength=y.max() + 1)
    code = int(filled.argmax())
    n_filled = filled.sum()
    n_others = len(y) - sizes[code]
    n_strays = n_filled - filled[code]
    if not n_others or n_strays / n_others > max_strays * filled[code] / sizes[code] or n_strays > filled[code] / 4:
        return None
    # So few strays are unlikely by chance if either the filled rows or the other classes' rows are many.
    p_among_filled = special.bdtr(n_strays, n_filled, n_others / len(y))
    p_among_others = special.bdtr(n_strays, n_others, n_filled / len(y))
    return code if min(p_among_filled, p_among_others) < SIGNIFICANCE else None


def _filled_rows(column: pd.Series) -> tuple[np.ndarray, float]:
    """Find the rows with a value, and the strays to allow: none if a blank is spelt out, as that may be a value."""
    is_filled = column.notna().to_numpy()
    if is_text(column):
        return is_filled & ~column.str.strip().str.lower().isin(["", *PLACEHOLDERS]).to_numpy(), MAX_STRAYS
    if column.dtype == "category":
        blanks = [value for value in column.cat.categories if value.lower() in PLACEHOLDERS]
        has_blanks = blanks and len(column.cat.categories) - len(blanks) > 1
    else:
        blanks = [0]
        has_blanks = is_filled.all() and (column == 0).any() and column.nunique() > MIN_AMOUNTS
    return (is_filled & ~column.isin(blanks).to_numpy(), 0) if has_blanks else (is_filled, MAX_STRAYS)


def _mistakes(column: pd.Series, y: np.ndarray, baseline_mistakes: int) -> int:
    """Count the mistakes of predicting from a row's value, or its range of numbers. Being missing is a value too."""
    levels = pd.factorize(column, use_na_sentinel=False)[0]
    if column.dtype.kind != "f" or levels.max() < FEW_VALUES:
        return _mistakes_by(levels, y)
    values, is_present = column.to_numpy(), column.notna().to_numpy()
    as_codes = _mistakes_by(levels, y) if (values == np.rint(values))[is_present].all() else baseline_mistakes
    in_order = y[np.lexsort((y, values))]
    if (in_order[1:] != in_order[:-1]).sum() > baseline_mistakes / 2:  # so nearly every column skips the binning
        return as_codes
    ranges = np.where(is_present, np.searchsorted(mdl_cuts(values[is_present], y[is_present]), values) + 1, 0)
    return min(as_codes, _mistakes_by(ranges, y))


def _mistakes_by(levels: np.ndarray, y: np.ndarray) -> int:
    """Count the mistakes of predicting each level's commonest class."""
    counts = level_counts(levels[:, None], y, levels.max() + 1, y.max() + 1)
    right = counts.max(axis=1)[counts.sum(axis=1) > 1]  # a value of one row knows only that row
    return int(len(y) - right.sum())
