"""Run cells in worker processes, so that a hang or a crash costs one cell and not the run.

Local and cluster runs differ only in their `Pool`.
"""

import multiprocessing
import os
import re
import signal
import sys
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from bench.errors import UserError
from bench.runner import child

if TYPE_CHECKING:
    from bench.runner.measure import Cell, Outcome

MARK = "BENCH_WORKER"  # inherited by whatever a model starts, even if that leaves its parent
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"
THREADS_ARE_SET_AT_START = sys.platform == "darwin"  # Apple's BLAS reads that variable once, and has no other limit
EXIT_CODE = re.compile(r"\{(\w+\(-?\d+\))\}")  # as loky words it, such as {SIGSEGV(-11)}

T = TypeVar("T")


class Worker:
    """A reusable process for cells. On Linux it dies with the thread that started it, so use threads that last."""

    def __init__(self, threads: int | None = None) -> None:
        self._lock = threading.Lock()
        self._closed = False
        self._pool: ProcessPoolExecutor | None = None
        self._mark = uuid.uuid4().hex
        self._ready: Future[None] | None = None
        self._threads = threads or cpu_count()

    def start(self, fork: bool = False) -> ProcessPoolExecutor:
        """Start the process, without waiting for its imports. See `child.prepare_to_fork` before you `fork`."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the run has stopped")
            if self._pool is None:
                environment = child.environment() | {MARK: self._mark, ACCELERATE_THREADS: str(self._threads)}
                context = multiprocessing.get_context("fork") if fork else None
                self._pool = ProcessPoolExecutor(
                    1, context=context, initializer=child.settle, initargs=(os.getpid(), environment), env=environment
                )
                self._ready = _without_interrupts(self._pool)
            return self._pool

    def prepare(self, cell: "Cell", data: Path, threads: int, timeout: float | None) -> "list[Path] | Outcome":
        """Make the shared features that this cell's model needs, and return their files or the failure."""
        return self._call(child.prepare, cell, data, threads, timeout)

    def measure(self, cell: "Cell", data: Path, threads: int, timeout: float | None) -> "Outcome":
        """Measure the cell and wait for it. A timeout or a crash is an outcome too."""
        return self._call(child.measure, cell, data, threads, timeout)

    def lend(self, task: Callable[[], T]) -> Callable[[], T]:
        """Start other work once the cells are done, and return what waits for it. If that fails, it is done here."""
        future = None
        with suppress(BrokenProcessPool):
            future = self._pool and self._pool.submit(task)
        return lambda: task() if future is None or future.exception() else future.result()

    def begin(self, cell: "Cell", data: Path, threads: int) -> "Callable[[], Outcome]":
        """Start a cell that is not timed, and return what waits for it."""
        from bench.runner.measure import Outcome

        future = self.start().submit(child.measure, cell, data, threads)
        return lambda: Outcome.failure("error", str(future.exception())) if future.exception() else future.result()

    def _call(
        self, task: Callable[..., T], cell: "Cell", data: Path, threads: int, limit: float | None
    ) -> "T | Outcome":
        from bench.runner.measure import Outcome

        if THREADS_ARE_SET_AT_START and threads != self._threads:
            self._threads = threads
            self._kill()
        pool = self.start()
        try:
            assert self._ready is not None
            self._ready.result()
            return pool.submit(task, cell, data, threads).result(limit)
        except TimeoutError:
            outcome = Outcome.failure("timeout", f"stopped at the timeout of {limit:g} seconds")
        except BrokenProcessPool as error:
            outcome = Outcome.failure("error", f"the worker process {_cause_of(error)}")
        except UserError as error:
            raise UserError(str(error)) from None  # without the worker's traceback
        self._kill()
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._kill()

    def _kill(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            with suppress(psutil.Error):
                pool.shutdown(kill_workers=True)
            _kill_marked(self._mark)


def _kill_marked(mark: str) -> None:
    """Kill the processes that carry the mark, again and again, as they may be starting others."""
    while True:
        running = psutil.process_iter(["environ"])
        marked = [process for process in running if (process.info["environ"] or {}).get(MARK) == mark]
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if not marked or psutil.wait_procs(marked, timeout=0.05)[1] == marked:
            return


def _cause_of(crash: BrokenProcessPool) -> str:
    code = EXIT_CODE.search(str(crash))
    if code and code[1].startswith("SIGKILL"):
        return "was killed (SIGKILL), most likely for running out of memory"
    return f"crashed: {code[1] if code else 'no exit code'}"


def _without_interrupts(pool: ProcessPoolExecutor) -> "Future[None]":
    """Start the process with Ctrl-C blocked, or one during its start-up would print a traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        return pool.submit(child.get_ready)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return pool.submit(child.get_ready)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class WorkerLost(Exception):
    """The machine that had the cell went away, so another may try it."""


class Pool(Protocol):
    """The workers of a run, on this machine or on a cluster."""

    here: Worker  # on this machine, where the data and the feature store are
    spare: Worker  # on this machine too, for work beside that of `here`; it may be the same one

    def slots(self) -> list[Any]:
        """List the places where one cell at a time can run now."""

    def measure(
        self, slot: Any, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        """Run the cell and wait for it. `files` are its workload's, and then those of its shared features."""

    def close(self) -> None: ...


class LocalPool:
    """A pool of workers on this machine. The first `jobs` of them take cells, and share its threads."""

    def __init__(self, size: int, fork: bool = False) -> None:
        self.jobs = size
        self.here = Worker()
        self.workers = [self.here, *(Worker(max(1, cpu_count() // size)) for _ in range(size - 1))]
        started = self.workers[: cpu_count()]
        self.spare = started[-1]
        for worker in started:
            worker.start(fork)

    def slots(self) -> list[Worker]:
        return self.workers[: self.jobs]

    def measure(
        self, slot: Worker, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        outcome = slot.measure(cell, files[0], max(1, (threads or cpu_count()) // self.jobs), timeout)
        outcome.row["contended"] = self.jobs > 1
        return outcome

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
