"""Find near copies: rows, texts or images that are the same case with small changes, such as added noise."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from bench.features.numeric import centre_and_spread
from bench.models.bins import is_number
from bench.utils.rows import blocks, parallel, sample_rows
from bench.utils.spelling import words_of

# Rows of a table.
MIN_ROWS = 30
MAX_COLUMNS = 64  # rows that are near in all columns are near in a sample of them
AXES_PER_CATEGORY = 3
MAX_ROWS_FOR_SCALE = 20_000
LEAF_SIZE = 1500
N_JUDGED_LEAVES = 3
N_TREES = 4
N_NEIGHBOURS = 64
MIN_CLUSTERS_PER_CLASS = 4  # a larger cluster is the class itself, or a kind within it
# A gap is the ratio of the distances before and after it. The first bounds judge the table, the second link its rows.
CLEAR_GAP, CLEAR_P = 0.6, 0.01
LIKELY_GAP, LIKELY_P = 0.8, 0.1
FAR = 1e6  # between rows with no column in common
MIN_FRACTION = 0.03  # of the rows, beyond chance
CHANCE_FACTOR = 3
MIN_LABEL_Z = 3
MIN_GAIN = 0.15  # in the agreement of labels; any gain will do where the gaps are wide
WIDE_GAP = 0.2
RADIUS_FACTOR = 4  # times the lower quartile of the clusters' radii; the upper ones include the data's own clusters

# Texts.
MIN_WORDS = 4  # shorter texts, such as "OK!" and "ok", match by chance
MIN_WORDS_FOR_AN_EDIT = 10
MIN_WORDS_FOR_EDITS = 15
SHARED_WORDS = 0.85  # of the longer text's
SHARED_PAIRS = 0.35  # for two texts to be compared; three edits in 20 words leave about half
N_BANDS, BAND_WIDTH = 20, 2
CHARACTERS_AT_ONCE = 2**17
HASH_BASE = 0x9E3779B97F4A7C15
DIGIT = 2  # a type of character; a letter is 1, and any other 0

# Images.
MIN_SIDE = 16  # below this, different samples look alike by chance
THUMBNAIL = 32
N_SIMILAR = 4
SIGNATURE_GAP = 0.03
# Gaps are root-mean-square differences, in units of the image's contrast.
SAME_THUMBNAIL = 0.012
CLOSE_THUMBNAIL = 0.05
SAME_DETAIL = 0.992  # a correlation
MAX_TINT = 6  # grey levels by which the channels' balance may differ


@dataclass(frozen=True)
class Gaps:
    """The least likely gap among each row's neighbours. The shapes are (n_rows,) unless given."""

    neighbours: np.ndarray  # (n_rows, k), the nearest first
    distances: np.ndarray  # (n_rows, k)
    n_inside: np.ndarray  # how many come before the gap
    ratio: np.ndarray
    p_value: np.ndarray

    def rows_with(self, ratio: float, p_value: float) -> np.ndarray:
        """Select the rows whose gap is at least this wide and this unlikely."""
        return np.flatnonzero((self.ratio <= ratio) & (self.p_value <= p_value))


def near_rows(table: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Find the pairs (n_pairs, 2) of near copies in a table whose rows all differ.

    Near copies form a small cluster with a gap around it. Chance leaves gaps too, so a table has near copies only if
    it has far more such clusters than with each column shuffled, and if their rows share labels as copies would.
    """
    pairs = [np.empty((0, 2), dtype=int)]
    if len(y) < MIN_ROWS:
        return pairs[0]
    random = np.random.default_rng(0)
    points, column_of_axis = _as_points(table.iloc[:, sample_rows(table.shape[1], MAX_COLUMNS)], random)
    max_inside = np.bincount(y)[y] // MIN_CLUSTERS_PER_CLASS - 1
    max_radius = _radius_of_copies(points, column_of_axis, y, max_inside, random)
    if max_radius is None:
        return pairs[0]
    for _ in range(N_TREES if len(y) > LEAF_SIZE else 1):
        for leaf in _leaves(points, np.arange(len(y)), random):
            gaps = _find_gaps(points[leaf], max_inside[leaf])
            rows = gaps.rows_with(LIKELY_GAP, LIKELY_P)
            is_inside = np.arange(gaps.neighbours.shape[1]) < gaps.n_inside[rows, None]
            source, rank = np.nonzero(is_inside & (gaps.distances[rows] <= max_radius))
            pairs.append(leaf[np.column_stack([rows[source], gaps.neighbours[rows[source], rank]])])
    return np.concatenate(pairs)


def near_texts(texts: np.ndarray) -> np.ndarray:
    """Find the pairs (n_pairs, 2) of texts that differ only in case, punctuation, numbers or, if long, a few words.

    No two texts are compared unless they share a key. A short text's keys are sums of its words' hashes. A long one's
    are also bands of a MinHash signature of its word pairs (Broder, 1997).
    """
    characters = sum(map(len, texts))
    parts = blocks(len(texts), CHARACTERS_AT_ONCE * len(texts) // max(characters, 1))
    with parallel(characters) as map_blocks:
        keyed = map_blocks(lambda part: _text_keys(texts[part], part.start), parts)
    keys, owners, signatures, long_texts = map(np.concatenate, zip(*keyed, strict=True))
    proposed = []
    for band in np.split(signatures, N_BANDS, axis=1):
        candidates = equal_neighbours(pd.util.hash_array(band.sum(axis=1, dtype=np.uint64)))
        agreement = (signatures[candidates[:, 0]] == signatures[candidates[:, 1]]).mean(axis=1)
        proposed.append(long_texts[candidates[agreement >= SHARED_PAIRS]])
    edited = np.unique(np.concatenate(proposed), axis=0)
    is_copy = np.array([_share_most_words(*texts[pair]) for pair in edited], dtype=bool)
    pairs = owners[equal_neighbours(keys)]
    return np.concatenate([pairs[pairs[:, 0] != pairs[:, 1]], edited[is_copy]])


def near_images(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Find the pairs (n_pairs, 2) among `rows` that are one picture saved twice, and not two pictures of one thing.

    A short signature proposes a few neighbours for each image. A pair is a copy if its thumbnails agree almost to the
    grey level, or if they agree closely and so does the fine detail. Two frames of a video share a thumbnail but not
    their sensor noise, so they fail both tests.
    """
    if min(images.shape[1:3]) < MIN_SIDE or len(rows) < 2:
        return np.empty((0, 2), dtype=int)
    signatures = _in_parallel(partial(_image_signatures, images), rows)
    # A fixed number of neighbours keeps the cost near linear, even if thousands of images look alike.
    tree = cKDTree(signatures[:, :4, :4].reshape(len(rows), -1)[:, 1:], balanced_tree=False)
    neighbours = np.empty((len(rows), N_SIMILAR + 1), dtype=int)
    in_order = tree.data[tree.indices]  # neighbouring queries then walk the same part of the tree
    neighbours[tree.indices] = tree.query(in_order, N_SIMILAR + 1, eps=1, distance_upper_bound=2 * SIGNATURE_GAP)[1]
    source, rank = np.nonzero((neighbours < len(rows)) & (neighbours != np.arange(len(rows))[:, None]))
    pairs = np.sort(np.column_stack([source, neighbours[source, rank]]))
    close = [
        pairs[block][_image_gaps(signatures[pairs[block]]) <= CLOSE_THUMBNAIL] for block in blocks(len(pairs), 4096)
    ]
    pairs = rows[np.unique(np.concatenate([pairs[:0], *close]), axis=0)]
    return _in_parallel(partial(_copies_among, images), pairs) if len(pairs) else pairs


def _radius_of_copies(
    points: np.ndarray, column_of_axis: np.ndarray, y: np.ndarray, max_inside: np.ndarray, random: np.random.Generator
) -> float | None:
    """Estimate, from the first few leaves, how far apart near copies lie at most. None if there are none."""
    n_rows = n_by_chance = 0
    leaf_ratios, leaf_radii, leaf_gains = [], [], []
    for leaf in islice(_leaves(points, np.arange(len(y)), random), N_JUDGED_LEAVES):
        gaps = _find_gaps(points[leaf], max_inside[leaf])
        labels = y[leaf]
        rows = gaps.rows_with(CLEAR_GAP, CLEAR_P)
        last_inside, first_outside = (gaps.neighbours[rows, gaps.n_inside[rows] + step] for step in (-1, 0))
        leaf_gains.append((labels[last_inside] == labels[rows]).astype(int) - (labels[first_outside] == labels[rows]))
        leaf_ratios.append(gaps.ratio[rows])
        leaf_radii.append(gaps.distances[rows, gaps.n_inside[rows] - 1])
        n_rows += len(leaf)
        if len(rows) >= MIN_FRACTION * len(leaf):
            orders = np.column_stack([random.permutation(leaf) for _ in range(column_of_axis.max() + 1)])
            shuffled = np.take_along_axis(points, orders[:, column_of_axis], axis=0)
            n_by_chance += len(_find_gaps(shuffled, max_inside[leaf]).rows_with(CLEAR_GAP, CLEAR_P))
    # A gain is 1 where only the neighbour before the gap has the row's label, and -1 where only the next one has.
    ratios, gains = np.concatenate(leaf_ratios), np.concatenate(leaf_gains)
    if len(ratios) < CHANCE_FACTOR * n_by_chance + MIN_FRACTION * n_rows:
        return None
    is_significant = gains.sum() > MIN_LABEL_Z * np.sqrt(np.abs(gains).sum())
    if not is_significant or (gains.mean() < MIN_GAIN and np.median(ratios) > WIDE_GAP):
        return None
    return RADIUS_FACTOR * float(np.quantile(np.concatenate(leaf_radii), 0.25))


def _as_points(table: pd.DataFrame, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised coordinates (n_rows, n_axes), and the column of each axis. Categories get random places.

    A blank is NaN, and plays no part in a distance.
    """
    widths = [1 if is_number(column) else AXES_PER_CATEGORY for _, column in table.items()]
    column_of_axis = np.repeat(np.arange(len(widths)), widths)
    points = np.empty((len(column_of_axis), len(table)), np.float32)
    sample = sample_rows(len(table), MAX_ROWS_FOR_SCALE)
    for (_, column), axes in zip(table.items(), np.split(points, np.cumsum(widths)[:-1]), strict=True):
        if is_number(column):
            values, codes = column.to_numpy(dtype=float)[:, None], None
        else:
            codes = pd.factorize(column)[0]
            places = random.normal(size=(codes.max() + 1, AXES_PER_CATEGORY))
            values = np.vstack([places, np.full(AXES_PER_CATEGORY, np.nan)])
        centre, spread = centre_and_spread(values[sample if codes is None else codes[sample]])
        values = values - centre
        values /= np.where(spread > 0, spread * np.sqrt(len(axes)), 1)
        axes[:] = values.T if codes is None else values.T.astype(np.float32).take(codes, axis=1)
    return points.T, column_of_axis


def _leaves(points: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the leaves of a random projection tree. Near copies mostly share one, so only its pairs are measured.

    The leaves decide the splits, so they must be alike on every CPU: no BLAS, and no reliance on a partition's order.
    """
    if len(rows) <= LEAF_SIZE:
        yield rows
        return
    along = np.zeros(len(rows), np.float32)
    for axis, weight in zip(points.T, random.standard_normal((points.shape[1],), dtype=np.float32), strict=True):
        values = axis.take(rows)
        values[np.isnan(values)] = 0
        along += weight * values
    is_low = np.zeros(len(rows), dtype=bool)
    is_low[np.argpartition(along, len(rows) // 2)[: len(rows) // 2]] = True
    for half in (rows[is_low], rows[~is_low]):
        yield from _leaves(points, half, random)


def _squared_distances(points: np.ndarray) -> np.ndarray:
    """Measure each pair on the axes that both have, and scale that up. scikit-learn takes several times as long."""
    is_present = ~np.isnan(points)
    values, present = np.where(is_present, points, 0).astype(float), is_present.astype(float)
    squared = np.hstack([values**2, present, -2 * values]) @ np.hstack([present, values**2, values]).T
    if not is_present.all():
        in_common = present @ (present.T / points.shape[1])
        squared[in_common == 0] = FAR
        np.divide(squared, in_common, out=squared, where=in_common > 0)
    return squared


def _find_gaps(points: np.ndarray, max_inside: np.ndarray) -> Gaps:
    """Find each point's least likely gap. Among uniform points in d dimensions, P(j-th ratio < t) is t^(jd)."""
    squared = _squared_distances(points)
    np.fill_diagonal(squared, np.inf)
    k = min(N_NEIGHBOURS, len(points) // 3)
    nearest = np.argpartition(squared, k, axis=1)[:, :k]
    neighbours = np.take_along_axis(nearest, np.take_along_axis(squared, nearest, 1).argsort(axis=1), 1)
    log_distances = np.log(np.take_along_axis(squared, neighbours, 1).clip(min=1e-10)) / 2

    growth = np.median(log_distances[:, -1] - log_distances[:, k // 4])  # over four times the neighbours
    dimension = np.log(4) / max(growth, np.log(4) / points.shape[1])
    n_inside = np.arange(1, k)
    log_ratios = -np.diff(log_distances, axis=1)
    is_possible = (n_inside <= max_inside[:, None]) & (log_ratios <= np.log(LIKELY_GAP))
    log_p = np.where(is_possible, dimension * n_inside * log_ratios, 0)
    rows = np.arange(len(points))
    best = log_p.argmin(axis=1)
    ratio, p_value = np.exp(log_ratios[rows, best]), np.exp(log_p[rows, best])
    return Gaps(neighbours, np.exp(log_distances), n_inside[best], ratio, p_value)


def _share_most_words(first: str, second: str) -> bool:
    """Compare the words, numbers included, or else reports that are written to one pattern would be copies."""
    bags = [Counter(words_of(text.casefold())) for text in (first, second)]
    return (bags[0] & bags[1]).total() >= SHARED_WORDS * max(bag.total() for bag in bags)


def equal_neighbours(hashes: np.ndarray) -> np.ndarray:
    """Find pairs of positions (n_pairs, 2) that chain each hash to its equals, from the first to the last.

    Sorting values is far quicker than sorting positions, so each position takes the place of its hash's lowest bits.
    """
    if not len(hashes):
        return np.empty((0, 2), dtype=int)
    bits = len(hashes).bit_length()
    tagged = hashes >> bits << bits
    tagged |= np.arange(len(hashes), dtype=np.uint64)
    tagged.sort()
    is_alike = (tagged[1:] ^ tagged[:-1]) < 2**bits
    places = (tagged[np.append(is_alike, False) | np.append(False, is_alike)] & (2**bits - 1)).view(np.int64)
    keys = hashes.take(places)
    order = np.argsort(keys, stable=True)  # they are in order, but for a rare hash that only begins alike
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    return np.column_stack([places[order[repeats]], places[order[repeats + 1]]])


def _text_keys(texts: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
    """Return the keys and the number of each one's text; then the long texts' signatures and their numbers.

    A text's keys are its sum, and its sum with each one word left out.
    """
    hashes, lengths = _word_hashes([text.casefold() for text in texts])
    owner = np.repeat(np.arange(len(texts)), lengths)
    totals = np.zeros(len(texts), dtype=np.uint64)
    np.add.at(totals, owner, hashes)
    whole = np.flatnonzero(lengths >= MIN_WORDS)
    editable = lengths[owner] >= MIN_WORDS_FOR_AN_EDIT
    keys = np.concatenate([totals[whole], (totals[owner] - hashes)[editable]])
    is_long = lengths >= MIN_WORDS_FOR_EDITS
    signatures = _text_signatures(hashes[is_long[owner]], lengths[is_long])
    return keys, first + np.concatenate([whole, owner[editable]]), signatures, first + np.flatnonzero(is_long)


def _text_signatures(hashes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Compute the MinHash signatures (n_texts, n_functions): each function's least hash of a text's word pairs."""
    starts = np.cumsum(lengths) - lengths
    previous = np.roll(hashes, 1)
    previous[starts] = 0
    pairs = pd.util.hash_array(previous * np.uint64(3) + hashes).astype(np.uint32)
    multipliers = np.random.default_rng(0).integers(2**32, size=N_BANDS * BAND_WIDTH, dtype=np.uint32) | 1
    return np.minimum.reduceat(multipliers[:, None] * pairs, starts, axis=1).T


def _word_hashes(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Hash each word, and count each text's words. A word is a run of letters, or any run of digits."""
    characters = np.array([" ".join(["", *texts, ""])]).view(np.uint32)
    alphabet = np.arange(characters.max() + 1, dtype=np.uint32).view("U1")
    char_type = (np.strings.isalnum(alphabet).view(np.uint8) + np.strings.isdecimal(alphabet)).take(characters)
    edges = np.flatnonzero(char_type[1:] != char_type[:-1]) + 1
    words = np.flatnonzero(char_type[edges])
    starts, stops = edges[words], edges[words + 1]
    hashes = np.where(char_type[starts] == DIGIT, 1, _span_hashes(characters, starts, stops))
    ends = np.cumsum([len(text) + 1 for text in texts])
    return pd.util.hash_array(hashes), np.diff(np.searchsorted(starts, ends), prepend=0)


def _span_hashes(characters: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Hash each span to a polynomial in its characters, modulo 2**64, from two running sums (Karp and Rabin, 1987)."""
    powers = np.cumprod(np.full(len(characters), HASH_BASE, np.uint64))
    running = np.cumsum(characters * powers)
    # Dividing by the power at its start makes a span's hash the same wherever it stands.
    inverse_powers = powers[-starts] * np.uint64(pow(HASH_BASE, -len(powers), 2**64))
    return (running[stops - 1] - running[starts - 1]) * inverse_powers


def _in_parallel(work: Callable[[np.ndarray], np.ndarray], items: np.ndarray) -> np.ndarray:
    """Apply `work` to blocks of items in threads, which helps as OpenCV releases the GIL."""
    with parallel(len(items) * THUMBNAIL**2) as map_blocks:
        return np.concatenate(map_blocks(work, [items[block] for block in blocks(len(items), 256)]))


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def _thumbnails(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Make grey thumbnails (n_rows, side, side), each with mean 0 and length 1."""
    side = min(THUMBNAIL, *images.shape[1:3])
    small = [cv2.resize(_grey(images[row]), (side, side), interpolation=cv2.INTER_AREA) for row in rows]
    thumbnails = np.array(small, dtype=np.float32)
    thumbnails -= thumbnails.mean(axis=(1, 2), keepdims=True)
    return thumbnails / np.maximum(np.linalg.norm(thumbnails, axis=(1, 2), keepdims=True), 1e-6)


def _image_signatures(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Take each thumbnail's 8x8 lowest DCT coefficients. Their gap is at most the thumbnails' gap."""
    thumbnails = _thumbnails(images, rows)
    side = thumbnails.shape[1]
    waves = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(side) + 0.5) / side)
    waves = (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
    return waves @ thumbnails @ waves.T


def _image_gaps(pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=(1, 2))


def _copies_among(images: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    rows, position = np.unique(pairs, return_inverse=True)
    thumbnails = _thumbnails(images, rows)[position.reshape(pairs.shape)]
    gaps = _image_gaps(thumbnails)
    keep = (gaps <= CLOSE_THUMBNAIL) & thumbnails[:, 0].any(axis=(1, 2))  # blank images have nothing to match
    for index in np.flatnonzero(keep):
        first, second = images[pairs[index]]
        same = gaps[index] <= SAME_THUMBNAIL or (_detail(first) * _detail(second)).sum() >= SAME_DETAIL
        keep[index] = same and _same_tint(first, second)
    return pairs[keep]


def _detail(image: np.ndarray) -> np.ndarray:
    grey = _grey(image).astype(np.float32)
    band = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2)
    return band / max(float(np.sqrt((band * band).sum())), 1e-6)


def _same_tint(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare the colour balance, as one shape in two colours is two pictures."""
    return first.ndim == 2 or bool(np.ptp(np.subtract(cv2.mean(first), cv2.mean(second))[:3]) <= MAX_TINT)
