"""What a model that chooses its own preparation is given, and what it gives back. See `bench.auto`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.features.chain import Chain
from bench.models.base import Classifier
from bench.pipeline.folds import Fold
from bench.pipeline.labels import Labels
from bench.rows import Kind

Candidate = dict[str, Any]  # a row of `candidates.csv`


@dataclass(frozen=True)
class Problem:
    """Training rows, and nothing else. `after` gives them after steps that learn nothing; with none, as they are."""

    kind: Kind
    after: Callable[[Chain], Any]
    labels: Labels
    folds: list[Fold]  # positions among these rows
    metric: str


@dataclass(frozen=True)
class Found:
    """The steps and the model, unfitted; the members in words, with their weights; and all that was tried."""

    chain: Chain
    model: Classifier
    members: dict[str, float]
    candidates: list[Candidate]

    @property
    def words(self) -> str:
        if len(self.members) == 1:
            return next(iter(self.members))
        return " + ".join(f"{weight:.0%} {member}" for member, weight in self.members.items())


class Searcher(Classifier):
    """The harness lets it search as a cell's tuning, and then measures and saves what it found."""

    takes = "samples"

    def chains(self, kind: Kind, X: Any, n_classes: int) -> list[Chain]:
        """Every chain that it may try on such samples, so that their shared steps can run beforehand."""
        raise NotImplementedError

    def search(self, problem: Problem) -> Found:
        raise NotImplementedError
