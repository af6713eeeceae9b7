"""List the candidates that `auto_nb` and `auto_knn` try: recipes that a config could name, with values to tune.

To add one, add a `yield` to the function for its form of data: `on_columns` (tables and rows of numbers), `on_counts`
(text), `on_wide_rows` (images and wide tables) or `on_embeddings`. For example, in `on_columns`:

    yield candidate("TAN on four bins", "tan", step("bins", n_bins=4), alpha=[1, 3])

That is a unique title, a model, any steps, and the model's parameters; each value in a list is tried. Names come from
`MODELS` and `STEPS` in bench/registry.py, and the model's family there decides which `auto_` model tries it.
For KNN, write `knn(title, *steps)`, which also tunes k and the votes. The step `coordinates` standardises a table.
Outside `on_columns`, put {} in the title for the form's name, such as "word pairs". Guard a costly candidate with an
`if` on `size`, and put it next to those that start with the same steps, so that they share the work.
After a `compare`, `candidates.csv` has its scores, or the error for which it was passed over. If the scores in
results/baselines/auto change, save that baseline again (docs/how-to/gate.md).
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from bench.models.bins import text_columns
from bench.pipeline.recipe import Recipe, Step
from bench.registry import MODELS, Family
from bench.utils.rows import DataKind, Features, sample_rows

Steps = tuple[Step, ...]
Form = tuple[str, Steps, Iterator["Candidate"]]  # a form of the data: its name, the steps that make it, what to try

KNN_GRID = {"n_neighbors": [3, 6, 12, 25, 50, 100], "weights": ["linear", "cubic", "distance"]}
WIDE = 50  # columns of numbers; from here on, projections are worth a try
MAX_BINNED_CELLS = 20_000_000  # a wide table with more is only projected
MAX_BINNED_COLUMNS = 2000
MAX_PAIRED_COLUMNS = 100  # where the rows are fewer still, and so show no more than chance in most pairs
MAX_PAIR_WORK = 1e9  # rows * columns^2 * classes
MIN_ROWS_FOR_FINE_PAIRS = 1500  # fewer leave most pairs of 16 bins empty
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
class DataSize:
    """Measures the training rows. Size decides the effort, never the clock, so that a rerun gives the same result."""

    rows: int
    classes: int
    min_fold_rows: int  # those that the smallest inner fold learns from
    has_soft_labels: bool = False  # so every row has a weight in every class
    columns: int = 0  # of numbers and categories
    numbers: int = 0

    @property
    def max_neighbours(self) -> int:
        """The largest k worth trying. One far past a class's size would only blur the classes."""
        useful = self.rows if self.has_soft_labels else max(3, 2 * self.rows // self.classes)
        return max(1, min(useful, self.min_fold_rows - 1))


@dataclass(frozen=True)
class Candidate:
    """Names a recipe to try."""

    title: str  # in which {} stands for the form of the samples
    recipe: Recipe


def candidates_for(
    family: Family, kind: DataKind, X: Features, size: DataSize, pretrained: bool | str = False
) -> list[Candidate]:
    """List a family's candidates for X. `pretrained` adds those on the default or the named encoder's vectors."""
    if kind == "table":
        size = replace(size, columns=X.shape[1] - len(text_columns(X)), numbers=X.select_dtypes("number").shape[1])
    elif kind == "numbers":
        size = replace(size, columns=X.shape[1], numbers=X.shape[1])
    forms = list(_forms(kind, X, size))
    if pretrained:
        forms += _encoded_forms(kind, X, size, pretrained)
    return [
        Candidate(template.title.format(name), _limit_neighbours(template.recipe, size).after(steps))
        for name, steps, templates in forms
        for template in templates
        if MODELS[template.recipe.model].family == family
    ]


def candidate(title: str, model: str, *steps: Step, **params: object) -> Candidate:
    """Make a candidate of a registered model after these steps. A parameter that is a list has each value tried."""
    grid = {name: tuple(values) for name, values in params.items() if isinstance(values, list)}
    fixed = {name: value for name, value in params.items() if name not in grid}
    return Candidate(title, Recipe(model, fixed, steps, grid=grid))


def knn(title: str, *steps: Step, **params: object) -> Candidate:
    """Make a KNN candidate that is tuned over `KNN_GRID`."""
    return candidate(f"KNN on {title}", "knn", *steps, **KNN_GRID | params)


def step(name: str, /, **params: object) -> Step:
    """Name a registered step, with its options."""
    return Step(name, params)


def on_columns(size: DataSize) -> Iterator[Candidate]:
    """Yield the candidates for columns of numbers and categories."""
    has_pairs = 1 < size.columns <= max(size.rows, MAX_PAIRED_COLUMNS)
    if has_pairs and size.rows * size.columns**2 * size.classes <= MAX_PAIR_WORK:
        yield candidate("weighted TAN on eight bins", "weighted_nb", step("bins", n_bins=8), tree=True, alpha=3)
        yield candidate("AODE on five bins", "aode", step("bins", n_bins=5), alpha=2)
        if size.numbers and size.rows >= MIN_ROWS_FOR_FINE_PAIRS:
            yield candidate("AODE on 16 bins", "aode", step("bins", n_bins=16), alpha=2)
    fine_bins, standard = step("bins", n_bins=32), step("coordinates")
    yield candidate("weighted NB on smoothed bins", "weighted_nb", fine_bins, numbers="kernel", alpha=3)
    if size.numbers:
        yield candidate("weighted mixed NB", "weighted_nb", fine_bins, numbers="normal", alpha=3)
    metric = "manhattan" if size.rows**2 * size.columns <= MAX_MANHATTAN_WORK else "euclidean"
    yield knn("standardised columns", standard, metric=metric)
    if size.columns > MAX_NCA_COLUMNS:
        yield knn("PCA and NCA", standard, step("fast_pca", n_components=MAX_NCA_COLUMNS), step("nca"))
    elif size.numbers == size.columns:  # whitening unties numbers that move together, but blows up a rare category
        yield knn("columns whitened and mixed by NCA", standard, step("shrunk_lda", all_axes=True), step("nca"))
    else:
        yield knn("columns mixed by NCA", standard, step("nca"))
    if 1 < size.numbers < WIDE:  # a wide table gets LDA after PCA
        yield candidate("Gaussian NB after LDA", "gaussian_nb", standard, step("shrunk_lda", shrinkage=0.001))
        yield knn("columns after LDA", standard, step("shrunk_lda", shrinkage=0.001))
    if 1 < size.numbers == size.columns < WIDE:  # here the classes may also differ in their spread
        whitened = step("shrunk_lda", shrinkage=0.001, all_axes=True, by_spread=True)
        yield candidate("weighted NB on whitened columns", "weighted_nb", standard, whitened, numbers="normal")
    yield knn("columns weighted by mutual information", step("coordinates", kind="informed"), metric=metric)
    yield knn("class frequencies", step("coordinates", kind="frequencies"))


def on_counts(size: DataSize, is_richest: bool = True) -> Iterator[Candidate]:
    """Yield the candidates for counts of terms. KNN on TF-IDF seldom helps, so only the richest terms get it."""
    presence, tfidf = step("term_weights", kind="presence"), step("term_weights", kind="tfidf")
    yield candidate("multinomial NB on {}", "multinomial_nb", presence, alpha=[0.05, 0.5])
    if size.classes <= FEW_CLASSES:
        yield candidate("Bernoulli NB on {}", "bernoulli_nb", alpha=[0.01, 0.1, 1])
    yield candidate("multinomial NB on TF-IDF of {}", "multinomial_nb", tfidf, alpha=[0.01, 0.05, 0.25])
    if size.classes > 2:  # of two classes, it is the multinomial model
        yield candidate("complement NB on TF-IDF of {}", "complement_nb", tfidf, alpha=0.3)
    yield knn("{} weighted by information", step("term_weights", kind="informed"), metric="cosine")
    if is_richest:
        yield knn("TF-IDF of {}", tfidf, metric="cosine")


def on_wide_rows(size: DataSize, **pca_options: object) -> Iterator[Candidate]:
    """Yield the candidates for images and other wide rows, which PCA first reduces to a few dozen axes."""
    pca = step("fast_pca", **pca_options)
    yield knn("{} after PCA", pca)
    yield knn("{} after PCA and whitening", pca, step("shrunk_lda", shrinkage=0.5, all_axes=True), metric="cosine")
    metric = "cosine" if size.classes > FEW_CLASSES else "euclidean"  # on few axes, angles say little
    for shrinkage in (0.1, 0.5):
        title = f"{{}} after PCA and LDA with shrinkage {shrinkage}"
        lda = step("shrunk_lda", shrinkage=shrinkage)
        yield candidate(f"Gaussian NB on {title}", "gaussian_nb", pca, lda, var_smoothing=[0.01, 1])
        yield knn(title, pca, lda, metric=metric)


def on_embeddings() -> Iterator[Candidate]:
    """Yield the candidates for embeddings, whose angles are meaningful without any step."""
    yield candidate("pooled NB on {}", "pooled_nb")
    yield knn("{}", metric="cosine", weights=["similarity", "linear", "cubic"])


def _limit_neighbours(recipe: Recipe, size: DataSize) -> Recipe:
    if "n_neighbors" not in recipe.grid:
        return recipe
    neighbours = tuple(k for k in recipe.grid["n_neighbors"] if k <= size.max_neighbours) or (1,)
    return replace(recipe, grid=recipe.grid | {"n_neighbors": neighbours})


def _forms(kind: DataKind, X: Features, size: DataSize) -> Iterator[Form]:
    if kind == "text":
        yield from _text_forms((), X, size, suffix="", words_only=False)
    elif kind == "images":
        yield from _image_forms(X, size)
    elif sparse.issparse(X):
        yield ("the counts", (), on_counts(size)) if X.min() >= 0 else ("the columns", (), on_wide_rows(size))
    elif size.columns:
        yield from _column_forms(X, size)
    if kind == "table":  # each column of text has its own candidates, which the blend joins to the others
        for name in text_columns(X):
            words_only = size.columns > FEW_COLUMNS and X[name].str.len().mean() < SHORT_TEXT
            yield from _text_forms((step("text_column", name=name),), X[name].dropna(), size, f" of {name}", words_only)


def _column_forms(X: pd.DataFrame | np.ndarray, size: DataSize) -> Iterator[Form]:
    is_wide = size.numbers >= WIDE
    if not is_wide or (size.columns <= MAX_BINNED_COLUMNS and size.rows * size.columns <= MAX_BINNED_CELLS):
        yield "the columns", (), on_columns(size)
    if not is_wide:
        return
    first: Steps = ()
    if isinstance(X, pd.DataFrame):
        others = list(X.select_dtypes(exclude="number"))
        first = (step("columns", drop=others),) if others else ()
        X = X.drop(columns=others).to_numpy(dtype=float)
    elif X.dtype.kind == "f" and np.isfinite(X.sum()):  # they may be embeddings
        yield "the columns", (), on_embeddings()
    yield "standardised columns", first, on_wide_rows(size, standardise=True)
    if size.numbers == size.columns:
        yield "the columns", first, on_wide_rows(size)
        sample = X[sample_rows(len(X), SAMPLED_ROWS)]
        if (sample >= 0).all() and (sample > 0).mean() <= MAX_FILLED:
            yield "the counts", first, on_counts(size)


def _text_forms(first: Steps, texts: Collection[str], size: DataSize, suffix: str, words_only: bool) -> Iterator[Form]:
    """Yield the ways to count terms that are affordable for this much text."""
    characters = sum(map(len, texts))
    min_df = 2 if characters > MAX_FOR_RARE_TERMS else 1
    min_df += min(3, characters * size.classes // MAX_CHARACTERS_TIMES_CLASSES)
    pruning = {"min_df": min_df} if min_df > 1 else {}
    terms: dict[str, dict[str, object]] = {"words": {}}
    if characters <= MAX_FOR_WORD_PAIRS and not words_only:
        terms["word pairs"] = {"ngram_range": (1, 2)}
    if characters <= MAX_FOR_CHARACTER_GRAMS and not words_only:
        terms["character n-grams"] = {"analyzer": "char_wb", "ngram_range": (1, 4)}
    for name, options in terms.items():
        is_richest = name == list(terms)[-1] and not words_only
        yield name + suffix, (*first, step("counts", **options, **pruning)), on_counts(size, is_richest)


def _image_forms(images: np.ndarray, size: DataSize) -> Iterator[Form]:
    has_shapes = min(images.shape[1:3]) >= MIN_SIDE_FOR_HOG
    has_colours = images.ndim == 4
    hog, colours = (step("hog"),), (step("color_histogram"),)
    yield "pixels", (step("thumbnail"),), on_wide_rows(size)
    if has_shapes:
        yield "HOG", hog, on_wide_rows(size)
    if has_colours:
        yield "colours", colours, on_wide_rows(size)
    if has_shapes and has_colours:
        yield "colours and HOG", (Step("union", {"weights": (1, 2)}, (colours, hog)),), on_wide_rows(size)


def _encoded_forms(kind: DataKind, X: Features, size: DataSize, pretrained: bool | str) -> Iterator[Form]:
    embed = step("embed") if pretrained is True else step("embed", model=pretrained)
    sources: dict[str, Steps] = {"embeddings": (embed,)} if kind in ("images", "text") else {}
    if kind == "table":
        sources = {f"embeddings of {name}": (step("text_column", name=name), embed) for name in text_columns(X)}
    for name, steps in sources.items():
        yield name, steps, on_embeddings()
        yield name, steps, on_wide_rows(size)
