"""Run cells in worker processes, so that a hang or a crash costs one cell and not the run.

`dispatch` hands cells to workers as they fall idle. Local and cluster runs differ only in their `Pool`.
"""

import os
import re
import signal
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from bench.errors import UserError
from bench.runner import child

if TYPE_CHECKING:
    from bench.runner.measure import Cell, Outcome

# loky would take a worker that holds a large data set for a leak, and replace it.
ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# Idle threads spin by default. On a busy machine they then starve the ones with work, tenfold. A user's setting wins.
IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}
MARK = "BENCH_WORKER"  # inherited by whatever a model starts, even if that leaves its parent
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"
THREADS_ARE_SET_AT_START = sys.platform == "darwin"  # Apple's BLAS reads that variable once, and has no other limit
EXIT_CODE = re.compile(r"\{(\w+\(-?\d+\))\}")  # as loky words it, such as {SIGSEGV(-11)}
MAX_LOSSES = 3  # a cell that is on this many machines as they vanish is taken to be the cause
MAX_WORKERS = 1024

T = TypeVar("T")
# By data set and model: the files that its cells need, or the failure that they all share.
Needs = dict[tuple[str, str], "list[Path] | Outcome"]


class Worker:
    """A reusable process for cells. On Linux it dies with the thread that started it, so use threads that last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closed = False
        self._pool: ProcessPoolExecutor | None = None
        self._mark = uuid.uuid4().hex
        self._ready: Future[None] | None = None
        self._threads = cpu_count()

    def start(self) -> ProcessPoolExecutor:
        """Begin the process's imports now, without waiting for them."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the run has stopped")
            if self._pool is None:
                environment = ENVIRONMENT | {MARK: self._mark, ACCELERATE_THREADS: str(self._threads)}
                environment |= {key: os.environ.get(key, value) for key, value in IDLE_THREADS_SLEEP.items()}
                self._pool = ProcessPoolExecutor(1, initializer=child.settle, initargs=(os.getpid(),), env=environment)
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

    def slots(self) -> list[Any]:
        """List the places where one cell at a time can run now."""

    def measure(
        self, slot: Any, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        """Run the cell and wait for it. `files` are its workload's, and then those of its shared features."""

    def close(self) -> None: ...


class LocalPool:
    """A pool of `jobs` workers on this machine, which share its threads."""

    def __init__(self, jobs: int) -> None:
        self.workers = [Worker() for _ in range(jobs)]
        self.here = self.workers[0]
        for worker in self.workers[: cpu_count()]:
            worker.start()

    def slots(self) -> list[Worker]:
        return self.workers

    def measure(
        self, slot: Worker, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        jobs = len(self.workers)
        outcome = slot.measure(cell, files[0], max(1, (threads or cpu_count()) // jobs), timeout)
        outcome.row["contended"] = jobs > 1
        return outcome

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def prepare(
    pool: Pool,
    cells: Iterable["Cell"],
    workloads: dict[str, Path],
    threads: int | None,
    timeout: float | None,
    starting: Callable[["Cell"], None],
) -> Needs:
    """Run the steps that learn nothing, before any cell starts and with no other work beside them."""
    needs: Needs = {}
    for cell in cells:
        if (cell.dataset, cell.model) not in needs:
            starting(cell)
            made = pool.here.prepare(cell, workloads[cell.dataset], threads or cpu_count(), timeout)
            needs[cell.dataset, cell.model] = [workloads[cell.dataset], *made] if isinstance(made, list) else made
    return needs


def dispatch(
    pool: Pool,
    cells: Iterable["Cell"],
    needs: Needs,
    threads: int | None,
    timeout: float | None,
    finished: Callable[["Cell", "Outcome"], None],
    is_pointless: Callable[["Cell"], bool],
) -> None:
    """Run the cells, calling `finished` for each before its worker gets the next. Drop one that `is_pointless`."""
    from bench.runner.measure import Outcome

    pending: deque[tuple[Cell, list[Path], int]] = deque()  # with its files, and how many workers it has lost
    for cell in cells:
        files = needs[cell.dataset, cell.model]
        if not isinstance(files, Outcome):
            pending.append((cell, files, 0))
        elif not is_pointless(cell):
            finished(cell, files)
    running: dict[Future[Outcome], tuple[object, Cell, list[Path], int]] = {}
    with ThreadPoolExecutor(MAX_WORKERS) as waiters:
        try:
            while pending or running:
                if pending and is_pointless(pending[0][0]):
                    pending.popleft()
                    continue
                busy = [slot for slot, *_ in running.values()]
                for slot in pool.slots():
                    if pending and slot not in busy:
                        cell, files, losses = pending.popleft()
                        future = waiters.submit(pool.measure, slot, cell, files, threads, timeout)
                        running[future] = (slot, cell, files, losses)
                if not running:  # the pool has waited for a worker, in vain
                    for cell, *_ in pending:
                        finished(cell, Outcome.failure("error", "the cluster has no workers left"))
                    return
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    _, cell, files, losses = running.pop(future)
                    if not isinstance(future.exception(), WorkerLost):
                        finished(cell, future.result())
                    elif losses + 1 < MAX_LOSSES:
                        pending.appendleft((cell, files, losses + 1))
                    else:
                        finished(cell, Outcome.failure("error", f"{MAX_LOSSES} workers were lost while running it"))
        except BaseException:
            pool.close()  # first, so that the waiting threads return
            raise
