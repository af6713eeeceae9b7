"""Measure cells inside a worker process. Heavy imports wait until the process is tied to its parent's life."""

import ctypes
import gc
import os
import platform
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from bench.errors import UserError
from bench.utils.imports import search_also

if TYPE_CHECKING:
    from bench.runner.measure import Cell, Measurer, Outcome

PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# loky would take a worker that holds a large data set for a leak, and replace it.
NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# Idle threads spin by default. On a busy machine they then starve the ones with work, tenfold.
IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}


def environment() -> dict[str, str]:
    """Give the variables that a worker's libraries must find as they load. A user's setting for threads wins."""
    return NO_LEAK_CHECK | {key: os.environ.get(key, value) for key, value in IDLE_THREADS_SLEEP.items()}


def prepare_to_fork() -> bool:
    """Import a worker's libraries into this process, so that workers can be forks of it. Tell whether they can.

    Only the command line may ask, before it loads any of them: a fork hangs if its parent has ever used OpenMP.
    """
    if sys.platform != "linux":
        return False
    os.environ.update(environment())
    get_ready()
    return True


def settle(parent: int, variables: dict[str, str]) -> None:
    """Make sure that this process dies with the run, and leaves stdout and Ctrl-C to it."""
    os.environ.update(variables)  # a fork has only its parent's
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    if sys.platform == "linux":
        # The kernel delivers this even if a model is stuck in native code that holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, the kernel should end a cell rather than the run
            Path("/proc/self/oom_score_adj").write_text("1000")
        if os.getppid() != parent:
            os._exit(1)
        _reuse_freed_memory()
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _reuse_freed_memory() -> None:
    """Stop glibc from handing each temporary array back to the kernel, which would have to clear it for the next.

    It raises these thresholds as far by itself, but only as it frees ever larger blocks.
    """
    with suppress(AttributeError):  # not glibc
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**26)


def _exit_after(parent: int) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


@cache
def get_ready() -> None:
    """Import the libraries ahead of the cells, so that no cell's timeout pays for them."""
    gc.disable()
    import sklearn.model_selection  # noqa: F401

    import bench.runner.measure  # noqa: F401

    gc.freeze()  # so that a collection during a timed call need not walk the libraries
    gc.enable()


def import_for_later(*modules: str) -> None:
    """Import what will be needed of this process, while it is idle."""
    for module in modules:
        import_module(module)
    gc.freeze()


@lru_cache(maxsize=1)
def _measurer(file: Path) -> "Measurer":
    import joblib

    from bench.runner.measure import Measurer

    try:
        work = joblib.load(file, mmap_mode="r")
    except (ImportError, AttributeError) as error:
        advice = "Turn values of your own classes into text or numbers"
        raise UserError(f"a data set cannot be rebuilt in a worker process ({error}). {advice}.") from None
    return Measurer(work, stem=file)


@lru_cache(maxsize=1)
def _limit_threads(threads: int, _modules_loaded: int) -> None:
    """Limit the thread pools, and do so again whenever an import may have brought another."""
    import cv2
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)
    cv2.setNumThreads(threads)


def _ready_for(cell: "Cell", file: Path, threads: int) -> "Measurer":
    from bench.features.shared import FeatureStore
    from bench.runner.machine import cpu_name

    search_also(cell.folders)
    measurer = _measurer(file)
    measurer.builder.features.store = FeatureStore((cpu_name(), threads))
    recipe = cell.packed.recipe
    with suppress(Exception):  # measuring meets the same fault, and reports it
        measurer.builder.pipeline(recipe)  # imports what the recipe names
    _limit_threads(threads, len(sys.modules))
    return measurer


def prepare(cell: "Cell", file: Path, threads: int) -> list[Path]:
    """Compute the shared features of the cell's model, and return their files. `file` holds the workload."""
    return _ready_for(cell, file, threads).prepare(cell.packed.recipe)


def measure(cell: "Cell", file: Path, threads: int) -> "Outcome":
    """Measure the cell, and record the machine that did."""
    from bench.runner.machine import cpu_name

    outcome = _ready_for(cell, file, threads).measure(cell)
    outcome.row.update(host=platform.node(), cpu=cpu_name(), threads=threads)
    return outcome
