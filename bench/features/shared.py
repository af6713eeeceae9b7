"""Compute features once: `SharedFeatures` shares them within a run, and `FeatureStore` keeps them between runs.

Steps that learn nothing run once on all of a data set, and whoever uses their output is charged their full time.
The store only ever saves time, so whatever is damaged or cannot be written is computed again.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from time import perf_counter

import joblib
import numpy as np
import xxhash

from bench.console import counter
from bench.errors import UserError, collect_notes
from bench.features.chain import Chain, Fork, Transformer
from bench.utils.files import cache_home, replacing
from bench.utils.fingerprints import Fingerprints
from bench.utils.rows import Features, Samples, blocks, take

LIMIT_VARIABLE = "BENCH_FEATURES_MB"
DEFAULT_LIMIT_MB = 2048
MAX_OPEN_OUTPUTS = 8  # outputs that have a file; the others are mapped again when they are needed


@dataclass(frozen=True)
class Output:
    """What a chain gave for all samples, with the time that it took and its warnings."""

    values: Features
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # what another machine needs, to have the values without computing them


class SharedFeatures:
    """Run steps that learn nothing on all of X, once each. `originals` are the images of X as they came.

    Outputs go to files whose names start with `stem`, where other processes find them; without a stem, to memory.
    """

    def __init__(
        self, X: Samples, store: "FeatureStore | None" = None, stem: Path | None = None, originals: Features = None
    ) -> None:
        self.X, self.store, self.stem, self.originals = X, store, stem, originals
        self._fingerprints = Fingerprints()
        self._in_memory: dict[str, Output] = {}
        self._read = lru_cache(MAX_OPEN_OUTPUTS)(_read)

    def output_of(self, chain: Chain) -> Output:
        """Return what the chain gives for all of X, computing it only if nobody has yet."""
        return self._output(chain.steps)

    def key_of(self, chain: Chain) -> str:
        """Make a key that is the same for chains that give the same output."""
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
        """Compute the last step's output from those of the steps before it."""
        *earlier, step = steps
        reads_originals = step.is_encoder and not earlier and self.originals is not None
        before = Output(self.originals) if reads_originals else self._output(earlier)
        inputs, spent = [before], before.seconds
        if isinstance(step, Fork):
            inputs = [self._output([*earlier, *part.steps]) for part in step.parts]
            charged = {}
            for position, (part, output) in enumerate(zip(step.parts, inputs, strict=True)):
                # A saved model, too, encodes a sample once however many branches read it.
                has_encoder = any(inner.is_encoder for inner in part.steps)
                charged[self._key(part.steps) if has_encoder else position] = output.seconds - before.seconds
            spent += sum(charged.values())
        with collect_notes() as notes:
            values, seconds = self._run(step, [output.values for output in inputs])
        earlier_notes = [note for output in inputs for note in output.notes]
        files = tuple(file for output in inputs for file in output.files)
        return Output(values, spent + seconds, tuple(dict.fromkeys(earlier_notes + notes)), files)

    def _run(self, step: Transformer, inputs: list[Features]) -> tuple[Features, float]:
        if step.costly and self.store:
            return step.transform_cached(self.store.transform, *inputs)
        step.warm_up()
        start = perf_counter()
        values = step.join(inputs) if isinstance(step, Fork) else step.transform(*inputs)
        return values, perf_counter() - start


def _identity(step: Transformer) -> object:
    """Strip a step of its labels: `hog` and `hog(orientations=9)` are one step."""
    if not isinstance(step, Fork):
        return step
    return type(step), vars(step) | {"parts": [list(map(_identity, part.steps)) for part in step.parts]}


def _read(file: Path) -> Output:
    return replace(joblib.load(file, mmap_mode="r"), files=(file,))


@dataclass(frozen=True)
class Batch:
    """An entry of the store: some samples' fingerprints, their rows of numbers, and the seconds that each took."""

    keys: np.ndarray
    values: np.ndarray
    seconds: np.ndarray


def size_limit() -> int:
    """Read the store's size limit from the environment, in bytes."""
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise UserError(f"{LIMIT_VARIABLE} must be a whole number of MB, or 0 for no store; got {text!r}.")
    return int(text) * 2**20


class FeatureStore:
    """Keep on disk what costly steps gave for each sample, in files named after the step and their own checksum.

    `conditions` are what a time depends on, such as the CPU. If `timed`, only entries made under the same ones serve.
    """

    def __init__(self, conditions: object, timed: bool = True) -> None:
        self.conditions, self.timed = conditions, timed
        self.folder, self.limit = cache_home() / "features", size_limit()
        self._fingerprints = Fingerprints()

    def transform(self, step: Transformer, X: Samples) -> tuple[np.ndarray, float]:
        """Return the step's output and the seconds that it took, now or earlier. Only new samples are computed."""
        keys = np.array([self._fingerprints.of(getattr(sample, "checksum", sample)) for sample in X], dtype=bytes)
        keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        step_key = self._fingerprints.of(step.identity())
        timed_key = f"{step_key}-{self._fingerprints.of(self.conditions)}"
        values, seconds = np.empty(0), np.full(len(keys), np.nan)

        def fill_in(batch: Batch) -> None:
            nonlocal values
            if not len(values):
                values = np.empty((len(keys), *batch.values.shape[1:]), batch.values.dtype)
            rows, batch_rows = _positions(keys, batch.keys)
            values[rows], seconds[rows] = batch.values[batch_rows], batch.seconds[batch_rows]

        for batch in self._stored(timed_key if self.timed else step_key, keys):
            fill_in(batch)
        missing = np.flatnonzero(np.isnan(seconds))
        missing = missing[np.argsort(first[missing])]
        room = self._make_room()
        show_progress = counter(step.activity, len(missing))
        for block in blocks(len(missing), step.batch):
            if step.activity and not block.start:
                show_progress(0)
            batch = _compute_batch(step, take(X, first[missing[block]]), keys[missing[block]])
            fill_in(batch)
            room -= self._write(timed_key, batch)
            if room < 0:
                room = self._make_room()
            if step.activity:
                show_progress(block.stop)
        return values[inverse], float(seconds[inverse].sum())

    def _stored(self, prefix: str, keys: np.ndarray) -> Iterator[Batch]:
        """Yield the entries under this prefix that hold any of these samples, and delete damaged ones."""
        for file in sorted(self.folder.glob(f"{prefix}-*.npz")):
            try:
                with np.load(file) as entry:
                    if not len(_positions(keys, entry["keys"])[0]):
                        continue
                data = file.read_bytes()
                if file != self._file(file.stem.rpartition("-")[0], data):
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
        """Store a batch, and return the number of bytes written."""
        buffer = BytesIO()
        np.savez(buffer, **vars(batch))
        data = buffer.getvalue()
        if len(data) > self.limit:
            return 0
        with suppress(OSError), replacing(self._file(step_key, data)) as draft:
            draft.write_bytes(data)
        return len(data)

    def _make_room(self) -> int:
        """Delete the least recently used files until the rest are within the limit, and return the bytes left."""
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


def _compute_batch(step: Transformer, samples: Samples, keys: np.ndarray) -> Batch:
    step.warm_up()
    start = perf_counter()
    values = step.transform(samples)
    return Batch(keys, values, np.full(len(keys), (perf_counter() - start) / len(keys)))


def _positions(sorted_keys: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the keys that both arrays have, and return their positions in each."""
    nearest = np.minimum(np.searchsorted(sorted_keys, others), len(sorted_keys) - 1)
    shared = np.flatnonzero(sorted_keys[nearest] == others)
    return nearest[shared], shared
