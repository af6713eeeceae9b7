"""Fit plus predict on one split, in milliseconds, against scikit-learn, FAISS and scikit-learn-intelex.

We take the data as the loaders give it. The others get pixels as float32, converted before the clock starts.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.neighbors import KNeighborsClassifier

from bench import models
from bench.data.loaders import load_dataset
from benchmarks.peers import Factory, Split, brute_force_peers, holdout, race
from benchmarks.rig import header, row

FLOAT_TABLES = [(150, 4), (569, 30), (5000, 8), (5000, 20), (5000, 200), (20_000, 50), (5000, 768)]


def images(name: str) -> Split:
    dataset = load_dataset(name, {})
    X = np.array(dataset.X).reshape(len(dataset), -1)
    if dataset.is_test is None:
        return holdout(X, dataset.y)
    return X[~dataset.is_test], dataset.y[~dataset.is_test], X[dataset.is_test]


def large_sets() -> None:
    peers = {"scikit-learn": KNeighborsClassifier, **brute_force_peers()}
    header("task", "ours", *peers, "against scikit-learn", "against the best other", "same predictions")
    for name, rounds in (("17flowers", 9), ("faces94", 7), ("fashion_mnist", 3)):
        split = images(name)
        for model, ours, others, turns in (
            ("5-NN", models.KNN, peers, rounds),
            ("Gaussian NB", models.GaussianNB, {"scikit-learn": naive_bayes.GaussianNB}, 5),
        ):
            times, same = race(ours, others, split, turns)
            ratios = {peer: times[peer] / times["ours"] for peer in others}
            theirs = f"{ratios.pop('scikit-learn'):.1f}x"
            cells = [f"{times[peer]:,.0f}" if peer in times else "" for peer in ("ours", *peers)]
            row(f"{model}, {name}", *cells, theirs, f"{min(ratios.values()):.1f}x" if ratios else "", same)


def small_tasks() -> Iterator[tuple[str, Factory, Factory, Split]]:
    dense = {"digits": images("digits")}
    for n, width in FLOAT_TABLES:
        y = np.arange(n) % 3
        dense[f"{n:,} × {width} floats"] = holdout(np.random.default_rng(0).normal(0.3 * y[:, None], 1, (n, width)), y)
    for name, split in dense.items():
        yield f"5-NN, {name}", models.KNN, KNeighborsClassifier, split
        yield f"Gaussian NB, {name}", models.GaussianNB, naive_bayes.GaussianNB, split
    sms = load_dataset("sms", {})
    counts = CountVectorizer(token_pattern="[a-z]+", dtype=float).fit_transform(sms.X)
    split, weighted = holdout(counts, sms.y), holdout(TfidfTransformer().fit_transform(counts), sms.y)
    yield "5-NN, SMS counts", models.KNN, KNeighborsClassifier, split
    for metric in ("cosine", "manhattan"):
        ours, theirs = partial(models.KNN, metric=metric), partial(KNeighborsClassifier, metric=metric)
        yield f"5-NN, SMS TF-IDF, {metric}", ours, theirs, weighted
    yield "multinomial NB, SMS counts", models.MultinomialNB, naive_bayes.MultinomialNB, split
    yield "Bernoulli NB, SMS counts", models.BernoulliNB, naive_bayes.BernoulliNB, split


def small_sets() -> None:
    header("task", "ours", "scikit-learn", "against scikit-learn", "same predictions")
    for name, ours, theirs, split in small_tasks():
        times, same = race(ours, {"scikit-learn": theirs}, split, rounds=7, calls=5)
        ratio = times["scikit-learn"] / times["ours"]
        row(name, f"{times['ours']:.1f}", f"{times['scikit-learn']:.1f}", f"{ratio:.1f}x", same)


def main() -> None:
    large_sets()
    print()
    small_sets()
