"""Feature steps that learn nothing run once for a data set, and every cell is charged their time."""

from time import perf_counter
from typing import Any

from bench.data.dataset import Dataset
from bench.features.chain import Chain
from bench.notes import collect_notes

KEPT = 4


class SharedFeatures:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._outputs: dict[tuple[str, ...], tuple[Any, float, list[str]]] = {}

    def output_of(self, chain: Chain) -> tuple[Any, float, list[str]]:
        """The chain's output for all samples, the seconds that it took, and its warnings."""
        key = tuple(chain.labels)
        if (entry := self._outputs.pop(key, None)) is None:
            with collect_notes():
                chain.transform(self.dataset.X[:2])  # warm-up
            with collect_notes() as notes:
                start = perf_counter()
                output = chain.transform(self.dataset.X)
                seconds = perf_counter() - start
            entry = (output, seconds, notes)
        self._outputs[key] = entry  # last, as the most recently used
        if len(self._outputs) > KEPT:
            del self._outputs[next(iter(self._outputs))]
        return entry
