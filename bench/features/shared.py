"""Steps that learn nothing run once on all of a data set. Whoever uses their output is charged their full time."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import Any

import joblib

from bench.atomic import replacing
from bench.features.chain import Chain, Fork, Transformer
from bench.features.store import FeatureStore
from bench.identity.values import Fingerprints
from bench.notes import collect_notes

KEPT_OPEN = 8  # outputs that have a file; the others are mapped again when they are needed


@dataclass(frozen=True)
class Output:
    values: Any
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # what another machine needs, to have the values without computing them


class SharedFeatures:
    """Outputs go to files whose names start with `stem`, where other processes find them. With none, to memory.

    `originals` are the images of X as they came.
    """

    def __init__(
        self, X: Any, store: FeatureStore | None = None, stem: Path | None = None, originals: Any = None
    ) -> None:
        self.X, self.store, self.stem, self.originals = X, store, stem, originals
        self._fingerprints = Fingerprints()
        self._in_memory: dict[str, Output] = {}
        self._read = lru_cache(KEPT_OPEN)(_read)

    def output_of(self, chain: Chain) -> Output:
        return self._output(chain.steps)

    def key_of(self, chain: Chain) -> str:
        """The same for chains that give the same output."""
        return self._key(chain.steps)

    def _key(self, steps: list[Transformer]) -> str:
        return self._fingerprints.of([_identity(step) for step in steps])

    def _output(self, steps: list[Transformer]) -> Output:
        if not steps:
            return Output(self.X)
        key = self._key(steps)
        if key in self._in_memory:
            return self._in_memory[key]
        if self.stem is None or steps[-1].is_view:
            self._in_memory[key] = self._compute(steps)
            return self._in_memory[key]
        file = self.stem.with_name(f"{self.stem.name}-{key}")
        if not file.exists():
            output = self._compute(steps)
            with replacing(file) as draft:
                joblib.dump(replace(output, files=()), draft)
        return self._read(file)

    def _compute(self, steps: list[Transformer]) -> Output:
        """The last step's output, from those of the steps before it."""
        *earlier, step = steps
        is_original = step.is_encoder and not earlier and self.originals is not None
        before = Output(self.originals) if is_original else self._output(earlier)
        if isinstance(step, Fork):
            inputs = [self._output([*earlier, *part.steps]) for part in step.parts]
            # A saved model, too, encodes a sample once however many branches read it.
            charged = {
                self._key(part.steps) if any(each.is_encoder for each in part.steps) else place: output.seconds
                for place, (part, output) in enumerate(zip(step.parts, inputs, strict=True))
            }
            spent = before.seconds + sum(seconds - before.seconds for seconds in charged.values())
        else:
            inputs, spent = [before], before.seconds
        with collect_notes() as notes:
            values, seconds = self._run(step, [each.values for each in inputs])
        all_notes = dict.fromkeys([*(note for each in inputs for note in each.notes), *notes])
        return Output(values, spent + seconds, tuple(all_notes), tuple(file for each in inputs for file in each.files))

    def _run(self, step: Transformer, inputs: list[Any]) -> tuple[Any, float]:
        if step.costly and self.store:
            return step.through(self.store.transform, *inputs)
        step.warm_up()
        start = perf_counter()
        values = step.join(inputs) if isinstance(step, Fork) else step.transform(*inputs)
        return values, perf_counter() - start


def _identity(step: Transformer) -> Any:
    """The step without its labels: `hog` and `hog(orientations=9)` are one step."""
    if not isinstance(step, Fork):
        return step
    return type(step), vars(step) | {"parts": [list(map(_identity, part.steps)) for part in step.parts]}


def _read(file: Path) -> Output:
    return replace(joblib.load(file, mmap_mode="r"), files=(file,))
