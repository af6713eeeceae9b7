"""A reusable process in which cells run, so that a hang or a crash costs one cell and not the run."""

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
from typing import TYPE_CHECKING, Any

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from bench.errors import UserError
from bench.runner import child

if TYPE_CHECKING:
    from bench.runner.cell import Cell, Outcome

# loky would take a worker that holds a large data set for a leak, and replace it.
ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# Idle threads spin by default. On a busy machine they then starve the ones with work, tenfold. A user's setting wins.
IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}
MARK = "BENCH_WORKER"  # inherited by whatever a model starts, even if that leaves its parent
ACCELERATE_THREADS = "VECLIB_MAXIMUM_THREADS"
THREADS_ARE_SET_AT_START = sys.platform == "darwin"  # Apple's BLAS reads that variable once, and has no other limit
EXIT_CODE = re.compile(r"\{(\w+\(-?\d+\))\}")  # as loky words it, such as {SIGSEGV(-11)}


class Worker:
    """On Linux the process also dies with the thread that started it, so call from threads that last."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._pool: Any = None
        self._mark = uuid.uuid4().hex
        self._ready: Future[None] | None = None
        self._threads = cpu_count()

    def start(self) -> Any:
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
        """The files of the shared features that this cell's model needs, or the failure to make them."""
        return self._call(child.prepare, cell, data, threads, timeout)

    def measure(self, cell: "Cell", data: Path, threads: int, timeout: float | None) -> "Outcome":
        return self._call(child.measure, cell, data, threads, timeout)

    def lend(self, task: Callable[[], Any]) -> Callable[[], Any]:
        """Start other work once the cells are done, and return what waits for it. If that fails, it is done here."""
        future = None
        with suppress(BrokenProcessPool):
            future = self._pool and self._pool.submit(task)
        return lambda: task() if future is None or future.exception() else future.result()

    def begin(self, cell: "Cell", data: Path, threads: int) -> "Callable[[], Outcome]":
        """Start a cell that is not timed, and return what waits for it."""
        from bench.runner.cell import Outcome

        future = self.start().submit(child.measure, cell, data, threads)
        return lambda: Outcome.failure("error", str(future.exception())) if future.exception() else future.result()

    def _call(self, task: Callable[..., Any], cell: "Cell", data: Path, threads: int, timeout: float | None) -> Any:
        from bench.runner.cell import Outcome

        if THREADS_ARE_SET_AT_START and threads != self._threads:
            self._threads = threads
            self._kill()
        pool = self.start()
        try:
            assert self._ready is not None
            self._ready.result()
            return pool.submit(task, cell, data, threads).result(timeout)
        except TimeoutError:
            outcome = Outcome.failure("timeout", f"stopped at the timeout of {timeout:g} seconds")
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
    """Again and again, as they may be starting others."""
    while marked := [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(MARK) == mark
    ]:
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if psutil.wait_procs(marked, timeout=0.05)[1] == marked:
            return


def _cause_of(crash: BrokenProcessPool) -> str:
    found = EXIT_CODE.search(str(crash))
    if found and found[1].startswith("SIGKILL"):
        return "was killed (SIGKILL), most likely for running out of memory"
    return f"crashed: {found[1] if found else 'no exit code'}"


def _without_interrupts(pool: Any) -> "Future[None]":
    """Start the process with Ctrl-C blocked, or one during its start-up would print a traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        return pool.submit(child.get_ready)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return pool.submit(child.get_ready)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
