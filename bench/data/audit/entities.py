"""Find the column that says whose row each row is, such as a patient's or a device's.

If one entity's rows are on both sides of a split, a model can score by recognising the entity. Such a column shows
itself in that rows which share its value are near copies in the other columns. Rows that share an ordinary category,
or a measurement, are no more alike than rows of the same class with the next value.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.audit.copies import first_identical, repeats_are_copies
from bench.data.tables.columns import ID_NAME, is_counter, is_evenly_spread, name_key
from bench.models.bins import is_number
from bench.utils.rows import count_groups, sample_rows
from bench.utils.spelling import is_text, lowered, words_of

ENTITY_NAME = re.compile(
    r"(.* )?(subj(ect)?|patient|participant|person|customer|client|user|member|student|employee|speaker|author|writer"
    r"|player|household|account|device|session|e ?mail)( ?(id|no\.?|nr\.?|num(ber)?|code|key|name|address))?|id"
)
MAX_ROWS = 20_000
MAX_PAIRS = 1000
MAX_COLUMNS = 40
MAX_CHARACTERS = 1000  # that are read of a text
MAX_NAME_LENGTH = 50  # in characters; a longer text says something of its own
LONG_NUMBER = 1e6
MIN_PAIRS = 10
MIN_ENTITIES, MIN_NAMED_ENTITIES = 10, 6
MIN_ENTITIES_PER_CLASS = 3  # with fewer, the column is more like another name for the label
MAX_FREQUENCY = 0.2  # of the rows; a commoner value, such as "unknown", is no entity
# Ratios of the distance between rows that share a value to the distance between rows that do not.
ALIKE = 0.85
NEAR_COPIES = 0.7
HALF_AS_FAR = 0.5  # for a measurement, as many a table's measurements are computed from each other
BEYOND_DOUBT = 0.25
TREND = 0.8  # rows with the next value, against any rows
MIN_ALIKE_COLUMNS = 0.8  # as a fraction
MIN_COVERAGE = 0.5  # the fraction of the rows whose value another row has too
MIN_Z, MIN_LABEL_Z = 3, 4  # standard errors
SAME_LABEL, ONE_LABEL = 0.6, 0.95  # in Cohen's kappa
MANY_ROWS = 12  # for each value

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]  # between two arrays of rows, in one column


@dataclass(frozen=True)
class Entity:
    """A column that marks entities, such as patients, with the reason for thinking so."""

    column: str
    codes: np.ndarray  # (n_rows,), -1 where a row has none
    evidence: str  # what the rows that share a value have in common
    is_measurement: bool  # such as each patient's height, which is a feature all the same


@dataclass(frozen=True)
class Likeness:
    """How alike the rows that share a value are in the other columns."""

    ratio: float  # of their distance to that of rows with the next value
    is_in_most_columns: bool


def find_entity(table: pd.DataFrame, y: np.ndarray) -> Entity | None:
    """Find the column that marks entities. Of several, take the clearest, or the outermost one that contains it."""
    # A sample of a large table must still hold pairs, and their number goes with the square of its size.
    rows = sample_rows(len(y), max(MAX_ROWS, int(30 * np.sqrt(len(y)))))
    sample, labels = table[_columns_to_check(table)].iloc[rows], y[rows]
    others = table.iloc[rows, sample_rows(table.shape[1], MAX_COLUMNS)]
    distances = {name: _distance_in(column) for name, column in others.items() if not ID_NAME.fullmatch(name_key(name))}
    # Copies share every value, which makes none of their columns an entity's mark.
    original = first_identical(others)
    is_distinct = original == np.arange(len(rows))
    has_copies = repeats_are_copies(others, labels, original)
    candidates = []
    for name in sample:
        column = sample[name]
        codes = _entity_codes(column)
        is_measurement = _is_measurement(column)
        if is_measurement or (has_copies and not _is_named(name)):
            codes = np.where(is_distinct, codes, -1)
        other_distances = {other: distance for other, distance in distances.items() if other != name}
        if verdict := _judge(column, codes, labels, other_distances, is_measurement):
            candidates.append((is_measurement, not _is_named(name), *verdict, name))
    entity = None
    for is_measurement, _, _, evidence, name in sorted(candidates):
        if entity is None or (not is_measurement and _contains(sample[name], sample[entity.column])):
            entity = Entity(name, _entity_codes(table[name]), evidence, is_measurement)
    return entity


def _contains(outer: pd.Series, inner: pd.Series) -> bool:
    """Tell whether each value of `inner` lies within one of `outer`, as a session does within a person."""
    pairs = pd.DataFrame({"outer": outer, "inner": inner}).dropna().drop_duplicates()
    return pairs.inner.is_unique and not pairs.outer.is_unique


def _is_named(name: str) -> bool:
    return bool(ENTITY_NAME.fullmatch(name_key(name)))


def _columns_to_check(table: pd.DataFrame) -> list[str]:
    """Limit a wide table to the columns with a telling name, then those that are not fractions, then the first."""
    if table.shape[1] <= MAX_COLUMNS:
        return list(table)
    first = table.iloc[:MIN_PAIRS].select_dtypes("number")
    fractions = set(first.columns[(first.to_numpy() % 1 > 0).any(axis=0)])
    return sorted(table, key=lambda name: (not _is_named(name), name in fractions))[:MAX_COLUMNS]


def _is_measurement(column: pd.Series) -> bool:
    """Tell measurements, which bunch or have fractions, from ids, which are whole, and long or evenly spread."""
    if _is_named(column.name) or ID_NAME.fullmatch(name_key(column.name)):
        return False
    if is_text(column):
        return bool(column.str.len().mean() > MAX_NAME_LENGTH)
    if not is_number(column) or not column.count():
        return False
    values = column.dropna()
    if (values % 1).any():
        return True
    first = values.min()
    counts_up = np.ptp(values) < 2 * values.nunique() and not 2 < first < 100  # unlike ages, which start at 18 or so
    return not (first >= LONG_NUMBER or (is_evenly_spread(values) and (counts_up or first >= 1000)))


def _entity_codes(column: pd.Series) -> np.ndarray:
    """Number the values in their order, if they are numbers. A blank or a very common value gets -1."""
    column = column.mask(column == "") if is_text(column) else column
    codes = pd.factorize(column, sort=is_number(column))[0]
    return np.where(np.bincount(codes + 1)[codes + 1] > MAX_FREQUENCY * len(codes), -1, codes)


def _judge(
    column: pd.Series, codes: np.ndarray, y: np.ndarray, distances: dict[str, Distance], is_measurement: bool
) -> tuple[float, str] | None:
    """Return the distance ratio and the evidence in words if this column marks entities, or else None."""
    is_named = _is_named(column.name)
    rows = np.flatnonzero(codes >= 0)
    n_values = count_groups(codes[rows])
    if n_values < (MIN_NAMED_ENTITIES if is_named else MIN_ENTITIES) or len(rows) - n_values < MIN_PAIRS:
        return None
    cells = pd.unique(y[rows] * np.int64(len(codes)) + codes[rows])
    if np.median(np.unique(cells // len(codes), return_counts=True)[1]) < MIN_ENTITIES_PER_CLASS:
        return None
    likeness = _likeness(_matched_rows(rows, codes, y), distances)
    if not likeness and not is_named:
        return None
    kappa, label_z = _label_agreement(codes[rows], y[rows])
    is_throughout = (np.bincount(codes[rows]) > 1)[codes[rows]].sum() >= MIN_COVERAGE * len(codes)
    if likeness and is_measurement and likeness.ratio > BEYOND_DOUBT:
        is_clear = likeness.ratio <= HALF_AS_FAR or (likeness.is_in_most_columns and is_throughout)
        if not is_clear or kappa < SAME_LABEL:
            return None
    if likeness and likeness.ratio <= NEAR_COPIES and likeness.is_in_most_columns and is_throughout:
        return likeness.ratio, "are near copies"
    # Short of that, the evidence is unclear. Where it matters, the cautious reading is that they are one entity's.
    # A product's many orders are alike too, in its price and weight alone. It decides their labels only mostly.
    is_like_a_product = likeness and not likeness.is_in_most_columns and len(rows) > MANY_ROWS * n_values
    shares_label = label_z >= MIN_LABEL_Z and kappa >= (ONE_LABEL if is_like_a_product else SAME_LABEL)
    if likeness and (is_named or shares_label):
        return likeness.ratio, "are alike"
    if is_named and label_z >= MIN_LABEL_Z and not is_counter(column):
        return 1.0, "tend to share their label"
    return None


def _matched_rows(rows: np.ndarray, codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Draw sets (4, n_sets) of one class: a row, one with its value, one with the next value, and one with any."""
    random = np.random.default_rng(0)
    rows = random.permutation(rows)
    rows = rows[np.argsort((y[rows] * np.int64(len(codes)) + codes[rows]) * len(rows) + np.arange(len(rows)))]
    labels = y[rows]
    is_start = np.append(True, (np.diff(codes[rows]) != 0) | (np.diff(labels) != 0))
    starts = np.append(np.flatnonzero(is_start), len(rows))
    block = np.cumsum(is_start) - 1
    same = np.flatnonzero(~is_start & (block < block[-1]))
    following = random.integers(starts[block[same] + 1], starts[block[same] + 2])
    anywhere = random.integers(labels.searchsorted(labels[same]), labels.searchsorted(labels[same], "right"))
    matched = rows[np.array([same - 1, same, following, anywhere])[:, labels[same] == labels[following]]]
    return matched[:, sample_rows(matched.shape[1], MAX_PAIRS)]


def _likeness(matched: np.ndarray, distances: dict[str, Distance]) -> Likeness | None:
    """Measure how alike rows that share a value are. None unless clearly more so than rows with the next value."""
    row, *partners = matched
    if len(row) < MIN_PAIRS or not distances:
        return None
    # Each is (n_columns, n_sets).
    same, following, anywhere = (np.array([apart(row, other) for apart in distances.values()]) for other in partners)
    gains = (following - same).sum(axis=0)
    if gains.mean() * np.sqrt(len(row)) <= MIN_Z * gains.std():
        return None
    ratio = float(same.sum() / following.sum())
    n_alike = (same.sum(axis=1) < ALIKE * following.sum(axis=1)).sum()
    is_one_alias = n_alike < 2 and (len(distances) > 1 or not same.any())  # such as a code's name
    is_trend = following.sum() < TREND * anywhere.sum()  # as along a measurement, where a step is a real difference
    if ratio > (BEYOND_DOUBT if is_trend else ALIKE) or is_one_alias:
        return None
    return Likeness(ratio, bool(n_alike >= MIN_ALIKE_COLUMNS * len(distances)))


def _distance_in(column: pd.Series) -> Distance:
    """Build the distance between rows in this column, scaled so that it is about 1 between unrelated rows."""
    if is_text(column):
        texts = column.fillna("").to_numpy()

        def words(row: int) -> set[str]:
            return set(words_of(lowered(texts[row][:MAX_CHARACTERS])))

        def unscaled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.array([1 / (1 + len(words(a) & words(b))) for a, b in zip(first, second, strict=True)])
    else:
        is_ordered = is_number(column)
        values = column.rank(na_option="top").to_numpy() if is_ordered else pd.factorize(column)[0]

        def unscaled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.abs(values[first] - values[second]) if is_ordered else values[first] != values[second]

    scale = unscaled(*np.random.default_rng(0).integers(len(column), size=(2, MAX_PAIRS))).mean() or 1
    return lambda first, second: unscaled(first, second) / scale


def _label_agreement(codes: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Compute Cohen's kappa between the labels of rows that share a value, and its z-score."""
    rows = np.random.default_rng(0).permutation(len(y))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    agree = (np.diff(y[rows]) == 0)[np.diff(codes[rows]) == 0]
    chance = min(((np.bincount(y) / len(y)) ** 2).sum(), 1 - 1e-9)
    kappa = (agree.mean() - chance) / (1 - chance)
    return float(kappa), float(kappa * np.sqrt(len(agree) * (1 - chance) / chance))
