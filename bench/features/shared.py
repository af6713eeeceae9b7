"""The feature store: what costly steps gave for each sample, kept on disk between runs.

An entry is one batch: the samples' fingerprints, their rows of numbers, and the seconds that each took. Its file is
named after the step and after a checksum of its own bytes. The store only ever saves time, so whatever is damaged
or cannot be written is computed again.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import Any

import joblib
import numpy as np
import xxhash

from bench.console import counter
from bench.errors import UserError, collect_notes
from bench.features.chain import Chain, Fork, Transformer
from bench.utils.files import cache_home, replacing
from bench.utils.fingerprints import Fingerprints
from bench.utils.rows import blocks, take

LIMIT_VARIABLE = "BENCH_FEATURES_MB"
DEFAULT_LIMIT_MB = 2048


@dataclass(frozen=True)
class Batch:
    keys: np.ndarray
    values: np.ndarray
    seconds: np.ndarray


def size_limit() -> int:
    """In bytes."""
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise UserError(f"{LIMIT_VARIABLE} must be a whole number of MB, or 0 for no store; got {text!r}.")
    return int(text) * 2**20


class FeatureStore:
    """`conditions` are what a time depends on, such as the CPU. Where it is `timed`, only their entries serve."""

    def __init__(self, conditions: object, timed: bool = True) -> None:
        self.conditions, self.timed = conditions, timed
        self.folder, self.limit = cache_home() / "features", size_limit()
        self._fingerprints = Fingerprints()

    def transform(self, step: Transformer, X: Any) -> tuple[np.ndarray, float]:
        """The step's output, and the seconds that all of it took, whenever that was."""
        keys = np.array([self._fingerprints.of(getattr(sample, "checksum", sample)) for sample in X], dtype=bytes)
        keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        own_key = self._fingerprints.of(step.identity())
        step_key = f"{own_key}-{self._fingerprints.of(self.conditions)}"
        values, seconds = np.empty(0), np.full(len(keys), np.nan)

        def place(batch: Batch) -> None:
            nonlocal values
            if not len(values):
                values = np.empty((len(keys), *batch.values.shape[1:]), batch.values.dtype)
            found, wanted = _positions(keys, batch.keys)
            values[found], seconds[found] = batch.values[wanted], batch.seconds[wanted]

        for batch in self._stored(step_key if self.timed else own_key, keys):
            place(batch)
        missing = np.flatnonzero(np.isnan(seconds))
        missing = missing[np.argsort(first[missing])]
        room, show = self._make_room(), counter(step.activity, len(missing))
        for block in blocks(len(missing), step.batch):
            if step.activity and not block.start:
                show(0)
            place(batch := _compute(step, take(X, first[missing[block]]), keys[missing[block]]))
            room -= self._write(step_key, batch)
            if room < 0:
                room = self._make_room()
            if step.activity:
                show(block.stop)
        return values[inverse], float(seconds[inverse].sum())

    def _stored(self, start: str, keys: np.ndarray) -> Iterator[Batch]:
        """The sound entries whose names start so, and that hold any of these samples."""
        for file in sorted(self.folder.glob(f"{start}-*.npz")):
            try:
                with np.load(file) as entry:
                    if not len(_positions(keys, entry["keys"])[0]):
                        continue
                if file != self._file(file.stem.rpartition("-")[0], data := file.read_bytes()):
                    raise ValueError("the checksum differs")
                batch = Batch(**np.load(BytesIO(data)))
            except Exception:  # damage can surface anywhere in the reader
                with suppress(OSError):
                    file.unlink()
                continue
            with suppress(OSError):
                os.utime(file)  # marks it as recently used
            yield batch

    def _file(self, step_key: str, data: bytes) -> Path:
        return self.folder / f"{step_key}-{xxhash.xxh3_128_hexdigest(data)}.npz"

    def _write(self, step_key: str, batch: Batch) -> int:
        """The number of bytes written."""
        np.savez(buffer := BytesIO(), **vars(batch))
        data = buffer.getvalue()
        if len(data) > self.limit:
            return 0
        with suppress(OSError), replacing(self._file(step_key, data)) as draft:
            draft.write_bytes(data)
        return len(data)

    def _make_room(self) -> int:
        """Delete the files that were used longest ago until the rest are within the limit. The bytes left."""
        files = []
        for file in self.folder.glob("*"):
            with suppress(OSError):  # another run may be deleting too
                status = file.stat()
                files.append((status.st_mtime_ns, status.st_size, file))
        room = self.limit - sum(size for _, size, _ in files)
        for _, size, file in sorted(files):
            if room >= 0:
                break
            with suppress(OSError):
                file.unlink()
            room += size
        return room


def _compute(step: Transformer, samples: Any, keys: np.ndarray) -> Batch:
    step.warm_up()
    start = perf_counter()
    values = step.transform(samples)
    return Batch(keys, values, np.full(len(keys), (perf_counter() - start) / len(keys)))


def _positions(sorted_keys: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the keys that both have lie in each."""
    nearest = np.minimum(np.searchsorted(sorted_keys, others), len(sorted_keys) - 1)
    shared = np.flatnonzero(sorted_keys[nearest] == others)
    return nearest[shared], shared


# JOINED: Steps that learn nothing run once on all of a data set. Whoever uses their output is charged their full time.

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
