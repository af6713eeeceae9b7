"""Run cells on Dask distributed. Each Dask worker gets the same isolated process as a local run."""

import multiprocessing
import shutil
import tempfile
import threading
import time
import uuid
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loky import cpu_count

import bench
from bench.errors import UserError, import_extra
from bench.runner.pools import Worker, WorkerLost

if TYPE_CHECKING:
    from distributed import Future

    from bench.runner.measure import Cell, Outcome

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30  # how long a cluster may be without workers
POLL_SECONDS = 0.5
CHUNK_BYTES = 2**26


class RemoteWorker:
    """Holds a run's process and data on one Dask worker. Dask drops it, and so ends them, when the client goes."""

    def __init__(self, version: str) -> None:
        from distributed import get_worker

        if version != bench.__version__:
            raise RuntimeError(f"it has nbknn-bench {bench.__version__}, not {version}")
        multiprocessing.current_process().daemon = False  # Dask's flag would forbid a child process
        self.folder = Path(tempfile.mkdtemp(prefix="nbknn-bench-", dir=get_worker().local_directory))
        self.worker = Worker()
        self.waiter = ThreadPoolExecutor(1)
        self.clean_up = weakref.finalize(self, _clean_up, self.worker, self.folder)

    def receive(self, name: str, offset: int, chunk: bytes) -> None:
        """Write one chunk of a data file."""
        with (self.folder / name).open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(chunk)

    def measure(self, cell: "Cell", name: str, threads: int | None, timeout: float | None) -> "Outcome":
        """Measure a cell on the workload in the file `name`, and stop if the task is cancelled."""
        from distributed import get_worker
        from distributed.worker import thread_state

        host = get_worker()
        threads = threads or min(host.state.nthreads, cpu_count())
        future = self.waiter.submit(self.worker.measure, cell, self.folder / name, threads, timeout)
        while True:
            with suppress(TimeoutError):
                return future.result(POLL_SECONDS)
            if host.state.tasks[thread_state.key].state == "cancelled":  # the run was stopped or killed
                self.clean_up()
                raise CancelledError


def _clean_up(worker: Worker, folder: Path) -> None:
    worker.close()
    shutil.rmtree(folder, ignore_errors=True)


class ClusterPool:
    """A pool whose slots are the addresses of Dask workers. Data goes through the scheduler, once to each worker."""

    def __init__(self, address: str) -> None:
        distributed = import_extra("distributed", "cluster", "--scheduler")
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"no Dask scheduler answers at {address} ({error}). Start `dask scheduler`.") from None
        self.remotes: dict[str, Future] = {}  # of each slot's `RemoteWorker`
        self.sent: set[tuple[str, Path]] = set()
        self.stopped = threading.Event()
        self.here = self.spare = Worker()
        warnings.filterwarnings("ignore", "Sending large graph")
        if not self.slots():
            self.close()
            raise UserError(f"the scheduler at {address} has no workers. Start `dask worker {address}`.")
        self.here.start()

    def _addresses(self) -> list[str]:
        """List the workers that take tasks. One that is retiring cannot end until its `RemoteWorker` is let go."""
        workers = {}
        with suppress(OSError, RuntimeError, AttributeError):  # the scheduler is gone
            if self.client.status == "running":
                workers = self.client.sync(self.client.scheduler.identity)["workers"]
        addresses = sorted(address for address, worker in workers.items() if worker["status"] in ("running", "paused"))
        for slot in set(self.remotes.copy()).difference(addresses):
            self._forget(slot)
        return addresses

    def _forget(self, slot: str) -> None:
        if (remote := self.remotes.pop(slot, None)) is not None:
            remote.release()
        self.sent -= {entry for entry in self.sent.copy() if entry[0] == slot}

    def slots(self) -> list[str]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (addresses := self._addresses()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return addresses

    def measure(
        self, slot: str, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        if (remote := self.remotes.get(slot)) is None:
            remote = self.remotes[slot] = self._finish(slot, RemoteWorker, bench.__version__)
        for path in files:
            if (slot, path) in self.sent:
                continue
            with path.open("rb") as file:
                for offset in range(0, path.stat().st_size, CHUNK_BYTES):
                    self._finish(slot, RemoteWorker.receive, remote, path.name, offset, file.read(CHUNK_BYTES))
            self.sent.add((slot, path))
        outcome = self._finish(slot, RemoteWorker.measure, remote, cell, files[0].name, threads, timeout, fetch=True)
        outcome.row["contended"] = True  # other work may share the machine
        return outcome

    def _finish(self, slot: str, function: Callable[..., object], *arguments: object, fetch: bool = False) -> Any:
        """Run a task on that one worker, and wait only while the worker takes tasks, as this one cannot move."""
        done = threading.Event()
        future = self.client.submit(function, *arguments, workers=[slot], key=f"nbknn-{uuid.uuid4().hex}")
        future.add_done_callback(lambda _: done.set())
        while not self.stopped.is_set():
            if done.wait(POLL_SECONDS):
                if future.status == "error" and slot in self._addresses():
                    error = future.exception()
                    if not isinstance(error, UserError):
                        error = f"{error}. Install the same nbknn-bench there, and give it disk space."
                    raise UserError(f"the Dask worker at {slot} failed: {error}")
                if future.status == "finished":
                    with suppress(TimeoutError, CancelledError, OSError):
                        return future.result(timeout=CONNECT_SECONDS) if fetch else future
                break
            if slot not in self._addresses():
                break
        future.release()
        self._forget(slot)
        raise WorkerLost

    def close(self) -> None:
        self.stopped.set()
        self.here.close()
        self.client.close()
