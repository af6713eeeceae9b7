"""The candidates for documents, and for any other sparse counts."""

from collections.abc import Iterable

from bench.auto.views import Size, Steps, View, knn_view, nb_view
from bench.features.term_weights import TermWeights
from bench.features.text import Counts
from bench.models.counting import BernoulliNB, ComplementNB, MultinomialNB

# The most characters, in all the documents together.
MOST_FOR_RARE_TERMS = 150_000  # past it, terms of one document are most of the work and little of the gain
MOST_FOR_CHARACTER_GRAMS = 3_000_000
MOST_FOR_WORD_PAIRS = 20_000_000
# Weighing every term for every class takes memory, so with many classes only common terms count.
MOST_CHARACTERS_TIMES_CLASSES = 100_000_000
FEW_CLASSES = 10


def countings(first: Steps, documents: Iterable[str], size: Size, of: str = "") -> dict[str, Steps]:
    """The ways to count terms that this much text can afford."""
    characters = sum(map(len, documents))
    least = 1 + (characters > MOST_FOR_RARE_TERMS) + min(3, characters * size.classes // MOST_CHARACTERS_TIMES_CLASSES)
    kinds = {"words": Counts(min_df=least)}
    if characters <= MOST_FOR_WORD_PAIRS:
        kinds["word pairs"] = Counts(ngram_range=(1, 2), min_df=least)
    if characters <= MOST_FOR_CHARACTER_GRAMS:
        kinds["character n-grams"] = Counts("char_wb", ngram_range=(1, 4), min_df=least)
    return {words + of: (*first, counts.cutter(), counts) for words, counts in kinds.items()}


def nb_views(words: str, counted: Steps, size: Size) -> list[View]:
    present, tfidf = ((*counted, TermWeights(kind)) for kind in ("presence", "tfidf"))
    views = [
        nb_view(f"multinomial NB on {words}", present, MultinomialNB, alpha=(0.01, 0.1, 0.3, 1)),
        nb_view(f"multinomial NB on TF-IDF of {words}", tfidf, MultinomialNB, alpha=(0.01, 0.03, 0.1, 0.3)),
    ]
    if size.classes <= FEW_CLASSES:
        views.append(nb_view(f"Bernoulli NB on {words}", present, BernoulliNB, alpha=(0.01, 0.1, 1)))
    if size.classes > 2:  # of two classes, it is the multinomial model
        views.append(nb_view(f"complement NB on TF-IDF of {words}", tfidf, ComplementNB, alpha=(0.3,)))
    return views


def knn_views(countings: dict[str, Steps], size: Size) -> list[View]:
    """TF-IDF rarely wins, so it is tried only on the richest terms."""
    richest, counted = list(countings.items())[-1]
    informed = [
        knn_view(f"{words} weighted by information", (*steps, TermWeights("informed")), "cosine", size)
        for words, steps in countings.items()
    ]
    return [*informed, knn_view(f"TF-IDF of {richest}", (*counted, TermWeights("tfidf")), "cosine", size)]
