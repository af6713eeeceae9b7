"""The questions put to one model on one split."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bench.console import warn
from bench.data.dataset import Dataset
from bench.errors import Unsuitable
from bench.explain.dataset_probes import (
    MAX_COLUMNS,
    TINY,
    class_means,
    columns_of,
    gain,
    has_columns,
    most_rows,
    names_of,
    share_of_hits,
    survey,
)
from bench.features.embed import embed_steps
from bench.features.tables import text_columns
from bench.features.text import Terms
from bench.pipeline.pipeline import Pipeline
from bench.registry import REFERENCE
from bench.results.store import SPLIT_KEYS
from bench.runner.measure import Cell, Measurer, Outcome
from bench.runner.plan import Planned
from bench.runner.splits import SplitRows, subsample_by_class
from bench.utils.rows import spread_rows, take
from bench.utils.spelling import PLAIN_WORD, lowered, unicode_word, words_of

MAX_PROBED_SPLITS = 3
ENOUGH_PROBED_ROWS = 300
SMALL_CLASS = 30  # training rows


def with_probes(planned: Planned) -> Planned:
    """Add a probe for each model that a verdict may be about, on the first split or the first few small ones.

    A probe is a cell of its own, so that its failure cannot cost a score.
    """
    splits = list(dict.fromkeys((cell.seed, cell.fold) for cell in planned.cells))
    splits = splits[: min(MAX_PROBED_SPLITS, ceil(ENOUGH_PROBED_ROWS / planned.n_test))]
    models = [model for model, family in planned.families.items() if family not in (REFERENCE, "trivial")]
    cells, probes = [], []
    for cell in planned.cells:
        is_probed = cell.train_share == 1 and cell.model in models and (cell.seed, cell.fold) in splits
        cells.append(replace(cell, keeps_choice=is_probed))
        if is_probed:
            probes.append(replace(cell, key=f"probe {cell.metric} {cell.key}", task=probe_model, follows=cell.key))
    return replace(planned, cells=cells, probes=probes)


def probe_tables(planned: Planned, outcomes: dict[str, Outcome]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Survey the data set, and yield the rows from that and from the models' probes, by the name of their table."""
    if not any(outcomes[cell.key].arrays for cell in planned.cells):
        return
    try:
        yield from survey(planned).items()
    except Exception as error:  # the scores matter more
        warn(f"{planned.settings.name}, `explain`: {type(error).__name__}: {error}")
    for cell in planned.probes:
        keys, found = {key: getattr(cell, key) for key in SPLIT_KEYS}, outcomes.get(cell.key, Outcome({})).row
        for name in ("reliance", "diagnosis"):
            yield name, pd.DataFrame([keys | row for row in found.get(name, ())])


def probe_model(measurer: Measurer, cell: Cell) -> dict[str, Any]:
    """Measure one model's rows of `reliance.csv` and `diagnosis.csv`, on one split."""
    work, builder = measurer.work, measurer.builder
    recipe, rows = measurer.chosen_recipe(cell), measurer.split_of(cell)
    dataset, prepared = work.dataset, builder.shared_output(recipe).values

    def fitted(train: np.ndarray) -> tuple[Pipeline, Pipeline]:
        rest = (whole := builder.pipeline(recipe)).divide()[1]
        rest.fit(take(prepared, train), builder.labels[train])
        return whole, rest

    found: dict[str, list[dict[str, Any]]] = {"reliance": [], "diagnosis": []}
    has_small_classes = np.median(np.unique(dataset.y[rows.train], return_counts=True)[1]) <= SMALL_CLASS
    has_features = dataset.kind != "images" and not embed_steps(builder.chain(recipe))  # an encoder would take too long
    if not has_features and not has_small_classes:
        return found
    whole, rest = fitted(rows.train)
    if has_features:
        is_given = builder.given is not None and builder.is_raw(recipe)
        samples, pipeline = (prepared, rest) if is_given else (dataset.X, whole)
        found["reliance"] = list(reliance(dataset, samples, rows, lambda X: pipeline.predict(X).soft_predictions))
    if has_small_classes:
        with suppress(Unsuitable, ValueError):  # half may be too few to learn from at all
            halved = fitted(subsample_by_class(rows.train, dataset.y, 0.5, cell.seed))[1]
            hits = [each.predict(take(prepared, rows.test)).codes == dataset.y[rows.test] for each in (halved, rest)]
            measured = gain(work, rows.test, hits[0], hits[1], share_of_hits(cell.metric))
            found["diagnosis"] = [{"cause": "few_samples", "columns": ""} | measured]
    return found


# JOINED: What a fitted model relies on: how far its probability for the true class falls without a column or a word.

MAX_FEATURES = 30
MAX_ASKED = 4000  # altered rows for one model and split
MAX_SHUFFLES = 3
CHARACTERS_AS_A_ROW = 200  # longer text counts as several rows
MAX_DOCUMENTS = 2000
LONGEST_DOCUMENT = 4000  # characters; the rest is not read
MAX_WITH_A_WORD = 40
MIN_WITH_A_WORD = 3

Ask = Callable[[Any], np.ndarray]


@dataclass(frozen=True)
class Change:
    """Some of the data set's rows, with a feature and without it. A row may come several times."""

    feature: str
    rows: np.ndarray
    without: Any
    with_it: Any = None  # if that is not just the rows


def reliance(dataset: Dataset, samples: Any, split: SplitRows, ask: Ask) -> Iterator[dict[str, Any]]:
    """SplitRows of `reliance.csv`. `samples` are the data set's as the model takes them, and `ask` gives its soft_predictions."""
    if isinstance(samples, np.ndarray) and samples.ndim == 1:
        changes = list(_without_words(dataset, samples, split))
    elif dataset.kind != "images" and not sparse.issparse(samples) and 0 < samples.shape[-1] <= MAX_COLUMNS:
        changes = list(_with_shuffled_columns(dataset, samples, split))
    else:
        return
    if not changes:
        return
    used = np.unique(np.concatenate([change.rows for change in changes]))
    parts = [(change.rows, change.without) for change in changes]
    is_text = changes[0].with_it is not None
    parts += [(change.rows, change.with_it) for change in changes] if is_text else [(used, take(samples, used))]
    answers = _true_chances(dataset, parts, ask)
    for number, change in enumerate(changes):
        before = answers[len(changes) + number] if is_text else answers[-1][used.searchsorted(change.rows)]
        rows, places = np.unique(change.rows, return_inverse=True)
        falls = np.bincount(places, before - answers[number]) / np.bincount(places)
        helped = dataset.classes[np.bincount(dataset.y[rows], falls).argmax()] if is_text and falls.max() > 0 else ""
        error = float(falls.std(ddof=1) / np.sqrt(len(rows))) if len(rows) > 1 else np.nan
        yield {
            "feature": change.feature,
            "rows": len(rows),
            "fall": float(falls.mean()),
            "error": error,
            "label": helped,
        }


def _true_chances(dataset: Dataset, parts: list[tuple[np.ndarray, Any]], ask: Ask) -> list[np.ndarray]:
    """For each part's rows and samples. The model is asked once, as a call may cost more than its rows."""
    rows, samples = zip(*parts, strict=True)
    joined = pd.concat(samples, ignore_index=True) if isinstance(samples[0], pd.DataFrame) else np.concatenate(samples)
    true = dataset.y[np.concatenate(rows)]
    return np.split(ask(joined)[np.arange(len(true)), true], np.cumsum(list(map(len, rows)))[:-1])


def _with_shuffled_columns(dataset: Dataset, samples: Any, split: SplitRows) -> Iterator[Change]:
    """Each value is replaced by another held-out row's."""
    names, random, places = names_of(samples), np.random.default_rng(0), _telling_columns(dataset, samples, split.train)
    texts = text_columns(dataset.X) if dataset.kind == "table" else []
    characters = sum(dataset.X[name].iloc[split.test].str.len().sum() for name in texts) / len(split.test)
    most = max(2, int(MAX_ASKED / len(places) / (1 + characters / CHARACTERS_AS_A_ROW)))
    rows = split.test[spread_rows(len(split.test), most)]
    rows = np.tile(rows, min(most // len(rows), MAX_SHUFFLES))
    for place in places:
        altered, donors = take(samples, rows).copy(), random.permutation(len(rows))
        if isinstance(altered, pd.DataFrame):
            altered.isetitem(place, altered.iloc[donors, place].set_axis(altered.index))
        else:
            altered[:, place] = altered[donors, place]
        yield Change(names[place], rows, altered)


def _telling_columns(dataset: Dataset, samples: Any, train: np.ndarray) -> list[int]:
    """Of too many, any text and those that are most linked to the class in the training rows."""
    names, links = names_of(samples), {}
    if len(names) > MAX_FEATURES and has_columns(dataset):
        rows = train[spread_rows(len(train), most_rows(dataset))]
        columns = columns_of(dataset, rows)
        links = dict(zip(columns.names, columns.links(np.arange(len(rows)), dataset.y[rows]), strict=True))
    return sorted(range(len(names)), key=lambda place: -links.get(names[place], np.inf))[:MAX_FEATURES]


def _without_words(dataset: Dataset, samples: np.ndarray, split: SplitRows) -> Iterator[Change]:
    """Each word is deleted from held-out documents that have it, after a random share of their other words.

    That samples its Shapley value. From a whole document, a sure model would miss no single word.
    """
    random = np.random.default_rng(0)
    train, test = (rows[spread_rows(len(rows), MAX_DOCUMENTS)] for rows in (split.train, split.test))
    documents = {row: samples[row][:LONGEST_DOCUMENT] for row in np.append(train, test)}
    cost = 1 + np.mean(list(map(len, documents.values()))) / CHARACTERS_AS_A_ROW
    train, test = (rows[spread_rows(len(rows), int(2 * MAX_ASKED / cost))] for rows in (train, test))
    bag = Terms("word", "unicode", (1, 1)).transform(documents[row] for row in np.append(train, test))
    is_in = (bag.counts > 0).astype(float)
    tested = is_in[len(train) :].tocsc()
    common = np.flatnonzero(np.diff(tested.indptr) >= MIN_WITH_A_WORD)
    telling = np.argsort(-_information(is_in[: len(train)][:, common], dataset.y[train]), kind="stable")
    most = int(np.clip(MAX_ASKED / MAX_FEATURES / cost, MIN_WITH_A_WORD, MAX_WITH_A_WORD))
    for term in common[telling[:MAX_FEATURES]]:
        rows, word = test[tested.indices[tested.indptr[term] : tested.indptr[term + 1]]], bag.terms[term]
        rows = rows[spread_rows(len(rows), most)]
        rows = np.tile(rows, min(most // len(rows), MAX_SHUFFLES))
        with_it = np.array([_thinned(documents[row], word, random) for row in rows], dtype=object)
        yield Change(word, rows, np.array([_without({word}, text) for text in with_it], dtype=object), with_it)


def _information(is_in: sparse.csr_array, y: np.ndarray) -> np.ndarray:
    """For each word, how much its presence tells of the class, over all the documents."""
    codes = np.unique(y, return_inverse=True)[1]
    return np.bincount(codes) @ special.rel_entr(class_means(is_in, codes), is_in.mean(axis=0) + TINY)


def _thinned(document: str, spared: str, random: np.random.Generator) -> str:
    others = sorted(set(words_of(lowered(document))) - {spared})
    return _without(set(compress(others, random.random(len(others)) < random.random())), document)


def _without(words: set[str], document: str) -> str:
    def kept(found: re.Match[str]) -> str:
        return "" if lowered(found[0]) in words else found[0]

    return (PLAIN_WORD if document.isascii() else unicode_word()).sub(kept, document)
