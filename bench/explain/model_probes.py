"""Probe a fitted model for `explain`: which columns or words it relies on, and whether more rows would help it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from math import ceil

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.console import warn
from bench.data.dataset import Dataset
from bench.errors import Unsuitable
from bench.explain import dataset_probes as probes
from bench.features.embed import embed_steps
from bench.features.text import Terms
from bench.models.bins import text_columns
from bench.pipeline.pipeline import Pipeline
from bench.registry import REFERENCE
from bench.results.store import SPLIT_KEYS
from bench.runner.measure import Cell, Measurer, Outcome
from bench.runner.plan import DatasetPlan
from bench.runner.splits import SplitRows, subsample_by_class
from bench.utils.rows import Samples, sample_rows, take
from bench.utils.spelling import PLAIN_WORD, lowered, unicode_word, words_of

MAX_PROBED_SPLITS = 3
ENOUGH_PROBED_ROWS = 300
SMALL_CLASS = 30  # training rows
MAX_FEATURES = 30
MAX_ALTERED_ROWS = 4000  # for one model and split
MAX_SHUFFLES = 3
CHARACTERS_AS_A_ROW = 200  # longer text counts as several rows
COLUMNS_AS_A_ROW = 250  # and so does a wider row
MAX_DOCUMENTS = 2000
MAX_CHARACTERS = 4000  # of a document; the rest is not read
MAX_WITH_A_WORD = 40
MIN_WITH_A_WORD = 3


@dataclass(frozen=True)
class Change:
    """Some of the data set's rows, with a feature and without it. A row may come several times."""

    feature: str
    rows: np.ndarray
    without: Samples
    with_it: np.ndarray | None = None  # if that is not just the rows


def with_probes(planned: DatasetPlan) -> DatasetPlan:
    """Add a probe for each model that a verdict may be about, on the first split or the first few small ones.

    A probe is a cell of its own, so that its failure cannot cost a score.
    """
    splits = list(dict.fromkeys((cell.seed, cell.fold) for cell in planned.cells))
    splits = splits[: min(MAX_PROBED_SPLITS, ceil(ENOUGH_PROBED_ROWS / planned.n_test))]
    models = [model for model, family in planned.families.items() if family not in (REFERENCE, "trivial")]
    cells, added = [], []
    for cell in planned.cells:
        is_probed = cell.train_share == 1 and cell.model in models and (cell.seed, cell.fold) in splits
        cells.append(replace(cell, keeps_choice=is_probed))
        if is_probed:
            added.append(replace(cell, key=f"probe {cell.metric} {cell.key}", task=probe_model, follows=cell.key))
    return replace(planned, cells=cells, probes=added)


def probe_tables(planned: DatasetPlan, outcomes: dict[str, Outcome]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Survey the data set, and yield the rows from that and from the models' probes, by the name of their table."""
    if not any(outcomes[cell.key].arrays for cell in planned.cells):
        return
    try:
        yield from probes.survey(planned).items()
    except Exception as error:  # the scores matter more
        warn(f"{planned.settings.name}, `explain`: {type(error).__name__}: {error}")
    for cell in planned.probes:
        keys = {key: getattr(cell, key) for key in SPLIT_KEYS}
        tables = outcomes.get(cell.key, Outcome({})).row
        for name in ("reliance", "diagnosis"):
            yield name, pd.DataFrame([keys | row for row in tables.get(name, ())])


def probe_model(measurer: Measurer, cell: Cell) -> dict[str, object]:
    """Measure one model's rows of `reliance.csv` and `diagnosis.csv`, on one split."""
    builder, dataset = measurer.builder, measurer.work.dataset
    recipe = measurer.chosen_recipe(cell)
    rows = measurer.split_of(cell)
    prepared = builder.shared_output(recipe).values

    def fitted(train: np.ndarray) -> tuple[Pipeline, Pipeline]:
        whole = builder.pipeline(recipe)
        rest = whole.divide()[1]  # what follows the shared steps
        rest.fit(take(prepared, train), builder.labels[train])
        return whole, rest

    tables: dict[str, object] = {"reliance": [], "diagnosis": []}
    has_small_classes = np.median(np.unique(dataset.y[rows.train], return_counts=True)[1]) <= SMALL_CLASS
    has_features = dataset.kind != "images" and not embed_steps(builder.chain(recipe))  # an encoder would take too long
    if not has_features and not has_small_classes:
        return tables
    whole, rest = fitted(rows.train)
    if has_features:
        is_given = builder.given is not None and builder.is_raw(recipe)
        samples, pipeline = (prepared, rest) if is_given else (dataset.X, whole)
        tables["reliance"] = list(reliance(dataset, samples, rows, pipeline))
    if has_small_classes:
        with suppress(Unsuitable, ValueError):  # half may be too few to learn from at all
            halved = fitted(subsample_by_class(rows.train, dataset.y, 0.5, cell.seed))[1]
            hits = [model.predict(take(prepared, rows.test)).codes == dataset.y[rows.test] for model in (halved, rest)]
            measured = probes.gain(measurer.work, rows.test, hits[0], hits[1], probes.nearest_accuracy(cell.metric))
            tables["diagnosis"] = [{"cause": "few_samples", "columns": ""} | measured]
    return tables


def reliance(dataset: Dataset, samples: Samples, split: SplitRows, pipeline: Pipeline) -> Iterator[dict[str, object]]:
    """Measure how far the true class's probability falls without each column or word, as rows of `reliance.csv`.

    `samples` are the data set's, in the form that the fitted `pipeline` takes.
    """
    changes = []
    if isinstance(samples, np.ndarray) and samples.ndim == 1:
        changes = list(_without_words(dataset, samples, split))
    elif dataset.kind != "images" and not sparse.issparse(samples) and 0 < samples.shape[-1] <= probes.MAX_COLUMNS:
        changes = list(_with_shuffled_columns(dataset, samples, split))
    if not changes:
        return
    used = np.unique(np.concatenate([change.rows for change in changes]))
    parts = [(change.rows, change.without) for change in changes]
    is_text = changes[0].with_it is not None
    parts += [(change.rows, change.with_it) for change in changes] if is_text else [(used, take(samples, used))]
    probabilities = _true_probabilities(dataset, parts, pipeline)
    for number, change in enumerate(changes):
        before = probabilities[len(changes) + number] if is_text else probabilities[-1][used.searchsorted(change.rows)]
        rows, inverse = np.unique(change.rows, return_inverse=True)
        falls = np.bincount(inverse, before - probabilities[number]) / np.bincount(inverse)
        label = dataset.classes[np.bincount(dataset.y[rows], falls).argmax()] if is_text and falls.max() > 0 else ""
        error = float(falls.std(ddof=1) / np.sqrt(len(rows))) if len(rows) > 1 else np.nan
        mean = float(falls.mean())
        yield {"feature": change.feature, "rows": len(rows), "fall": mean, "error": error, "label": label}


def _true_probabilities(dataset: Dataset, parts: list[tuple[np.ndarray, Samples]], model: Pipeline) -> list[np.ndarray]:
    """Predict each part's probabilities of the true classes, in one call, as a call may cost more than its rows."""
    rows, samples = zip(*parts, strict=True)
    X = pd.concat(samples, ignore_index=True) if isinstance(samples[0], pd.DataFrame) else np.concatenate(samples)
    true = dataset.y[np.concatenate(rows)]
    probabilities = model.predict(X).soft_predictions[np.arange(len(true)), true]
    return np.split(probabilities, np.cumsum(list(map(len, rows)))[:-1])


def _with_shuffled_columns(dataset: Dataset, samples: Samples, split: SplitRows) -> Iterator[Change]:
    """Shuffle each column among the test rows, as permutation importance does (Breiman, 2001)."""
    names = probes.names_of(samples)
    random = np.random.default_rng(0)
    columns = _informative_columns(dataset, names, split.train)
    texts = text_columns(dataset.X) if dataset.kind == "table" else []
    characters = sum(dataset.X[name].iloc[split.test].str.len().sum() for name in texts) / len(split.test)
    cost = max(1, len(names) / COLUMNS_AS_A_ROW) + characters / CHARACTERS_AS_A_ROW
    max_rows = max(2, int(MAX_ALTERED_ROWS / len(columns) / cost))
    rows = _repeated_sample(split.test, max_rows)
    for column in columns:
        altered = take(samples, rows).copy()
        donors = random.permutation(len(rows))
        if isinstance(altered, pd.DataFrame):
            altered.isetitem(column, altered.iloc[donors, column].set_axis(altered.index))
        else:
            altered[:, column] = altered[donors, column]
        yield Change(names[column], rows, altered)


def _repeated_sample(rows: np.ndarray, max_rows: int) -> np.ndarray:
    rows = rows[sample_rows(len(rows), max_rows)]
    return np.tile(rows, min(max_rows // len(rows), MAX_SHUFFLES))


def _informative_columns(dataset: Dataset, names: list[str], train: np.ndarray) -> list[int]:
    """Pick the columns to probe: of too many, any text and those most linked to the class in the training rows."""
    links = {}
    if len(names) > MAX_FEATURES and probes.has_columns(dataset):
        rows = probes.sample_of(dataset, train)
        columns = probes.columns_of(dataset, rows)
        links = dict(zip(columns.names, columns.links(np.arange(len(rows)), dataset.y[rows]), strict=True))
    return sorted(range(len(names)), key=lambda column: -links.get(names[column], np.inf))[:MAX_FEATURES]


def _without_words(dataset: Dataset, samples: np.ndarray, split: SplitRows) -> Iterator[Change]:
    """Delete each word from test documents that have it, after a random share of their other words.

    That samples its Shapley value. From a whole document, a confident model would miss no single word.
    """
    random = np.random.default_rng(0)
    train, test = (rows[sample_rows(len(rows), MAX_DOCUMENTS)] for rows in (split.train, split.test))
    documents = {row: samples[row][:MAX_CHARACTERS] for row in np.append(train, test)}
    cost = 1 + np.mean(list(map(len, documents.values()))) / CHARACTERS_AS_A_ROW
    train, test = (rows[sample_rows(len(rows), int(2 * MAX_ALTERED_ROWS / cost))] for rows in (train, test))
    bag = Terms("word", "unicode", (1, 1)).transform(documents[row] for row in np.append(train, test))
    is_in = (bag.counts > 0).astype(float)
    tested = is_in[len(train) :].tocsc()
    common = np.flatnonzero(np.diff(tested.indptr) >= MIN_WITH_A_WORD)
    ranked = np.argsort(-_information(is_in[: len(train)][:, common], dataset.y[train]), kind="stable")
    max_rows = int(np.clip(MAX_ALTERED_ROWS / MAX_FEATURES / cost, MIN_WITH_A_WORD, MAX_WITH_A_WORD))
    for term in common[ranked[:MAX_FEATURES]]:
        word = bag.terms[term]
        rows = _repeated_sample(test[tested.indices[tested.indptr[term] : tested.indptr[term + 1]]], max_rows)
        with_it = np.array([_thinned(documents[row], word, random) for row in rows], dtype=object)
        yield Change(word, rows, np.array([_without({word}, text) for text in with_it], dtype=object), with_it)


def _information(is_in: sparse.csr_array, y: np.ndarray) -> np.ndarray:
    """Measure how much each word's presence tells of the class. `is_in` is (n_documents, n_words)."""
    codes = np.unique(y, return_inverse=True)[1]
    return np.bincount(codes) @ special.rel_entr(probes.class_means(is_in, codes), is_in.mean(axis=0) + probes.TINY)


def _thinned(document: str, kept_word: str, random: np.random.Generator) -> str:
    others = sorted(set(words_of(lowered(document))) - {kept_word})
    return _without(set(compress(others, random.random(len(others)) < random.random())), document)


def _without(words: set[str], document: str) -> str:
    pattern = PLAIN_WORD if document.isascii() else unicode_word()
    return pattern.sub(lambda match: "" if lowered(match[0]) in words else match[0], document)
