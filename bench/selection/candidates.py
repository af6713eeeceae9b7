"""What `auto_nb` and `auto_knn` try. Each candidate is a recipe that a config could name, with values to tune.

A list holds the candidates of both families for one form of the samples, and `_forms` says which forms the data has.
Candidates that start with the same steps follow each other, so that they share the work.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.catalogue.models import MODELS, Family
from bench.features.tables import text_columns
from bench.pipeline.recipe import Recipe, Step
from bench.rows import Kind, spread_rows

WIDE = 50  # columns of numbers; from here on, projections are worth a try
MAX_BINNED_CELLS = 20_000_000  # a wide table with more is only projected
MAX_BINNED_COLUMNS = 2000
MAX_PAIR_WORK = 1e9  # rows * columns^2 * classes
MAX_MANHATTAN_WORK = 5e8  # rows^2 * columns; the Euclidean search is several times as quick
MAX_NCA_COLUMNS = 64
MAX_FILLED = 0.2  # of a wide matrix that holds counts
SAMPLED_ROWS = 500
FEW_CLASSES = 10
FEW_COLUMNS = 4
SHORT_TEXT = 40  # characters; beside more than a few columns, such a name or title is counted by its words alone
MIN_SIDE_FOR_HOG = 8
# The most characters, in all the documents together.
MAX_FOR_RARE_TERMS = 150_000  # past it, terms of one document are most of the work and little of the gain
MAX_FOR_CHARACTER_GRAMS = 3_000_000
MAX_FOR_WORD_PAIRS = 20_000_000
# Weighing every term for every class takes memory, so with many classes only common terms count.
MAX_CHARACTERS_TIMES_CLASSES = 100_000_000


@dataclass(frozen=True)
class Size:
    """Of the training rows. It alone decides the effort, so that a rerun gives the same answer."""

    rows: int
    classes: int
    min_fold_rows: int  # those that the smallest inner fold learns from
    has_soft_labels: bool = False  # so every row speaks of every class
    columns: int = 0  # of numbers and categories
    numbers: int = 0

    @property
    def suits_pairs(self) -> bool:
        return self.columns > 1 and self.rows * self.columns**2 * self.classes <= MAX_PAIR_WORK

    @property
    def suits_manhattan(self) -> bool:
        return self.rows**2 * self.columns <= MAX_MANHATTAN_WORK

    @property
    def suits_nca(self) -> bool:
        return self.columns <= MAX_NCA_COLUMNS

    @property
    def suits_lda(self) -> bool:
        """A wide table gets it after PCA."""
        return 1 < self.numbers < WIDE

    @property
    def all_numbers(self) -> bool:
        return self.numbers == self.columns

    @property
    def few_classes(self) -> bool:
        return self.classes <= FEW_CLASSES

    @property
    def max_neighbours(self) -> int:
        """A k far past a class's size would only blur the classes."""
        useful = self.rows if self.has_soft_labels else max(3, 2 * self.rows // self.classes)
        return max(1, min(useful, self.min_fold_rows - 1))


@dataclass(frozen=True)
class Candidate:
    """In the title, `{}` stands for the form of the samples."""

    title: str
    recipe: Recipe
    when: Callable[[Size], Any]


def candidate(
    title: str, model: str, steps: Sequence[Step] = (), when: Callable[[Size], Any] = lambda size: True, **params: Any
) -> Candidate:
    """A parameter that is a list has its values tried in turn."""
    grid = {name: tuple(values) for name, values in params.items() if isinstance(values, list)}
    fixed = {name: value for name, value in params.items() if name not in grid}
    return Candidate(title, Recipe(model, fixed, tuple(steps), grid=grid), when)


def knn(title: str, steps: Sequence[Step] = (), **params: Any) -> Candidate:
    usual: dict[str, Any] = {
        "n_neighbors": [3, 6, 12, 25, 50, 100],
        "weights": ["linear", "cubic", "distance"],
    }
    return candidate(f"KNN on {title}", "knn", steps, **usual | params)


def step(name: str, /, **params: Any) -> Step:
    return Step(name, params)


FIVE_BINS, EIGHT_BINS, FINE_BINS = (step("bins", n_bins=n_bins) for n_bins in (5, 8, 32))
STANDARD, INFORMED, NCA = step("coordinates"), step("coordinates", kind="informed"), step("nca")
PRESENCE, TFIDF = step("term_weights", kind="presence"), step("term_weights", kind="tfidf")
LDA, LIGHT_LDA, HEAVY_LDA = (step("shrunk_lda", shrinkage=shrinkage) for shrinkage in (0.001, 0.1, 0.5))
WHITEN = step("shrunk_lda", all_axes=True)

COLUMNS = [
    candidate(
        "weighted TAN on eight bins", "weighted_nb", [EIGHT_BINS], lambda size: size.suits_pairs, tree=True, alpha=3
    ),
    candidate("AODE on five bins", "aode", [FIVE_BINS], lambda size: size.suits_pairs, alpha=2),
    candidate("weighted NB on smoothed bins", "weighted_nb", [FINE_BINS], numbers="kernel", alpha=3),
    candidate("weighted mixed NB", "weighted_nb", [FINE_BINS], lambda size: size.numbers, numbers="normal", alpha=3),
    candidate("Gaussian NB after LDA", "gaussian_nb", [STANDARD, LDA], lambda size: size.suits_lda),
    knn("standardised columns", [STANDARD], metric="manhattan", when=lambda size: size.suits_manhattan),
    knn("standardised columns", [STANDARD], when=lambda size: not size.suits_manhattan),
    # Whitening unties numbers that move together, but it would blow up a rare category.
    knn(
        "columns whitened and mixed by NCA",
        [STANDARD, WHITEN, NCA],
        when=lambda size: size.suits_nca and size.all_numbers,
    ),
    knn("columns mixed by NCA", [STANDARD, NCA], when=lambda size: size.suits_nca and not size.all_numbers),
    knn(
        "PCA and NCA",
        [STANDARD, step("fast_pca", n_components=MAX_NCA_COLUMNS), NCA],
        when=lambda size: not size.suits_nca,
    ),
    knn("columns after LDA", [STANDARD, LDA], when=lambda size: size.suits_lda),
    knn(
        "columns weighted by mutual information", [INFORMED], metric="manhattan", when=lambda size: size.suits_manhattan
    ),
    knn("columns weighted by mutual information", [INFORMED], when=lambda size: not size.suits_manhattan),
    knn("class frequencies", [step("coordinates", kind="frequencies")]),
]
COUNTS = [
    candidate("multinomial NB on {}", "multinomial_nb", [PRESENCE], alpha=[0.05, 0.5]),
    candidate("Bernoulli NB on {}", "bernoulli_nb", [], lambda size: size.few_classes, alpha=[0.01, 0.1, 1]),
    candidate("multinomial NB on TF-IDF of {}", "multinomial_nb", [TFIDF], alpha=[0.01, 0.05, 0.25]),
    # Of two classes, it is the multinomial model.
    candidate("complement NB on TF-IDF of {}", "complement_nb", [TFIDF], lambda size: size.classes > 2, alpha=0.3),
    knn("{} weighted by information", [step("term_weights", kind="informed")], metric="cosine"),
]
RICHEST_COUNTS = [knn("TF-IDF of {}", [TFIDF], metric="cosine")]  # on the poorer terms, it seldom helps
COMPONENTS = [
    candidate("Gaussian NB on {} after PCA and light LDA", "gaussian_nb", [LIGHT_LDA], var_smoothing=[0.01, 1]),
    candidate("Gaussian NB on {} after PCA and heavy LDA", "gaussian_nb", [HEAVY_LDA], var_smoothing=[0.01, 1]),
    knn("{} after PCA"),
    knn("{} after PCA and whitening", [step("shrunk_lda", shrinkage=0.5, all_axes=True)], metric="cosine"),
    # Few classes leave LDA too few axes for angles to say much.
    knn("{} after PCA and light LDA", [LIGHT_LDA], when=lambda size: size.few_classes),
    knn("{} after PCA and heavy LDA", [HEAVY_LDA], when=lambda size: size.few_classes),
    knn("{} after PCA and light LDA", [LIGHT_LDA], metric="cosine", when=lambda size: not size.few_classes),
    knn("{} after PCA and heavy LDA", [HEAVY_LDA], metric="cosine", when=lambda size: not size.few_classes),
]
VECTORS = [
    candidate("pooled NB on {}", "pooled_nb"),
    knn("{}", metric="cosine", weights=["similarity", "linear", "cubic"]),
]

Form = tuple[str, tuple[Step, ...], list[Candidate]]  # its name, the steps that make it, and what to try on it


def candidates_for(family: Family, kind: Kind, X: Any, size: Size, pretrained: bool | str = False) -> list[Candidate]:
    """`pretrained` adds those on an encoder's vectors: the default's, or the named one's."""
    if kind == "table":
        columns, numbers = X.shape[1] - len(text_columns(X)), X.select_dtypes("number").shape[1]
        size = replace(size, columns=columns, numbers=numbers)
    elif kind == "numbers":
        size = replace(size, columns=X.shape[1], numbers=X.shape[1])
    forms = [*_forms(kind, X, size), *(_encoded_forms(kind, X, pretrained) if pretrained else ())]
    return [
        replace(each, title=each.title.format(name), recipe=_within(each.recipe, size).after(steps))
        for name, steps, candidates in forms
        for each in candidates
        if MODELS[each.recipe.model].family == family and each.when(size)
    ]


def _within(recipe: Recipe, size: Size) -> Recipe:
    if "n_neighbors" not in recipe.grid:
        return recipe
    neighbours = tuple(k for k in recipe.grid["n_neighbors"] if k <= size.max_neighbours) or (1,)
    return replace(recipe, grid=recipe.grid | {"n_neighbors": neighbours})


def _forms(kind: Kind, X: Any, size: Size) -> Iterator[Form]:
    if kind == "text":
        yield from _text_forms((), X, size)
    elif kind == "images":
        yield from _image_forms(X)
    elif sparse.issparse(X):
        yield ("the counts", (), COUNTS + RICHEST_COUNTS) if X.min() >= 0 else _components("the columns", ())
    elif size.columns:
        yield from _column_forms(X, size)
    # Each column of text has candidates of its own, which the blend joins to those of the other columns.
    for name in text_columns(X) if kind == "table" else ():
        words_only = size.columns > FEW_COLUMNS and X[name].str.len().mean() < SHORT_TEXT
        yield from _text_forms((step("text_column", name=name),), X[name].dropna(), size, f" of {name}", words_only)


def _column_forms(X: pd.DataFrame | np.ndarray, size: Size) -> Iterator[Form]:
    is_wide = size.numbers >= WIDE
    if not is_wide or (size.columns <= MAX_BINNED_COLUMNS and size.rows * size.columns <= MAX_BINNED_CELLS):
        yield "the columns", (), COLUMNS
    if not is_wide:
        return
    first: tuple[Step, ...] = ()
    if isinstance(X, pd.DataFrame):
        others = list(X.select_dtypes(exclude="number"))
        first, X = (step("columns", drop=others),) if others else (), X.drop(columns=others).to_numpy(dtype=float)
    elif X.dtype.kind == "f" and np.isfinite(X.sum()):  # they may be embeddings
        yield "the columns", (), VECTORS
    yield _components("standardised columns", first, standardise=True)
    if size.all_numbers:
        yield _components("the columns", first)
        sample = X[spread_rows(len(X), SAMPLED_ROWS)]
        if (sample >= 0).all() and (sample > 0).mean() <= MAX_FILLED:
            yield "the counts", first, COUNTS + RICHEST_COUNTS


def _text_forms(
    first: tuple[Step, ...], documents: Any, size: Size, of: str = "", words_only: bool = False
) -> Iterator[Form]:
    """The ways to count terms that this much text can afford."""
    characters = sum(map(len, documents))
    min_df = 1 + (characters > MAX_FOR_RARE_TERMS) + min(3, characters * size.classes // MAX_CHARACTERS_TIMES_CLASSES)
    terms: dict[str, dict[str, Any]] = {"words": {}}
    if characters <= MAX_FOR_WORD_PAIRS and not words_only:
        terms["word pairs"] = {"ngram_range": (1, 2)}
    if characters <= MAX_FOR_CHARACTER_GRAMS and not words_only:
        terms["character n-grams"] = {"analyzer": "char_wb", "ngram_range": (1, 4)}
    for name, options in terms.items():
        counts = step("counts", **options | ({"min_df": min_df} if min_df > 1 else {}))
        yield (
            name + of,
            (*first, counts),
            COUNTS + RICHEST_COUNTS if name == list(terms)[-1] and not words_only else COUNTS,
        )


def _image_forms(images: np.ndarray) -> Iterator[Form]:
    has_shapes, has_colours = min(images.shape[1:3]) >= MIN_SIDE_FOR_HOG, images.ndim == 4
    hog, colours = (step("hog"),), (step("color_histogram"),)
    yield _components("pixels", (step("thumbnail"),))
    if has_shapes:
        yield _components("HOG", hog)
    if has_colours:
        yield _components("colours", colours)
    if has_shapes and has_colours:
        yield _components("colours and HOG", (Step("union", {"weights": (1, 2)}, (colours, hog)),))


def _encoded_forms(kind: Kind, X: Any, pretrained: bool | str) -> Iterator[Form]:
    embed = step("embed") if pretrained is True else step("embed", model=pretrained)
    sources: dict[str, tuple[Step, ...]] = {"embeddings": (embed,)} if kind in ("images", "text") else {}
    if kind == "table":
        sources = {f"embeddings of {name}": (step("text_column", name=name), embed) for name in text_columns(X)}
    for name, steps in sources.items():
        yield name, steps, VECTORS
        yield _components(name, steps)


def _components(name: str, steps: tuple[Step, ...], **options: Any) -> Form:
    """Both families meet images and other wide rows on a few dozen axes."""
    return name, (*steps, step("fast_pca", **options)), COMPONENTS
