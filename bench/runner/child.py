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


def settle(parent: int) -> None:
    """Make sure that this process dies with the run, and leaves stdout and Ctrl-C to it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    if sys.platform == "linux":
        # The kernel delivers this even if a model is stuck in native code that holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, the kernel should end a cell rather than the run
            Path("/proc/self/oom_score_adj").write_text("1000")
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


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


def import_for_later() -> None:
    """Import what `compare` will need of this process, which is idle while the data is read."""
    for module in ("sklearn.ensemble", "sklearn.linear_model", "matplotlib.backends.backend_agg", "matplotlib.figure"):
        import_module(module)
    gc.freeze()


@lru_cache(maxsize=1)
def _measurer(file: Path, threads: int) -> "Measurer":
    import joblib

    from bench.features.shared import FeatureStore
    from bench.runner.machine import cpu_name
    from bench.runner.measure import Measurer

    try:
        work = joblib.load(file, mmap_mode="r")
    except (ImportError, AttributeError) as error:
        advice = "Turn values of your own classes into text or numbers"
        raise UserError(f"a data set cannot be rebuilt in a worker process ({error}). {advice}.") from None
    return Measurer(work, FeatureStore((cpu_name(), threads)), file)


@lru_cache(maxsize=1)
def _limit_threads(threads: int, _modules_loaded: int) -> None:
    """Limit the thread pools, and do so again whenever an import may have brought another."""
    import cv2
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads)
    cv2.setNumThreads(threads)


def _ready_for(cell: "Cell", file: Path, threads: int) -> "Measurer":
    search_also(cell.folders)
    measurer = _measurer(file, threads)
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
