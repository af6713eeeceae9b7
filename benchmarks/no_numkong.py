"""5-NN on pixels where NumKong is not installed: fit plus predict on one split, in milliseconds."""

from unittest.mock import patch

from sklearn.neighbors import KNeighborsClassifier

from bench import models
from bench.models.search import distances
from benchmarks.engines import images
from benchmarks.peers import race
from benchmarks.rig import header, row


def main() -> None:
    header("data", "ours", "scikit-learn", "against it", "same predictions")
    for name, rounds in (("17flowers", 7), ("faces94", 5), ("fashion_mnist", 3)):
        with patch.object(distances, "numkong", None):
            times, same = race(models.KNN, {"scikit-learn": KNeighborsClassifier}, images(name), rounds)
        ours, theirs = times["ours"], times["scikit-learn"]
        row(name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}x", same)
