"""Hand cells to workers as they fall idle. Local and cluster runs differ only in their pool."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from loky import cpu_count

from bench.runner.worker import Worker

if TYPE_CHECKING:
    from bench.runner.cell import Cell, Outcome

MOST_LOSSES = 3  # a cell that is on this many machines as they vanish is taken to be the cause
MOST_WORKERS = 1024

# By data set and model: the files that its cells need, or the failure that they all share.
Needs = dict[tuple[str, str], "list[Path] | Outcome"]


class WorkerLost(Exception):
    """The machine that had the cell went away, so another may try it."""


class Pool(Protocol):
    here: Worker  # on this machine, where the data and the feature store are

    def slots(self) -> list[Any]:
        """The places where one cell at a time can run now."""

    def measure(
        self, slot: Any, cell: "Cell", files: list[Path], threads: int | None, timeout: float | None
    ) -> "Outcome":
        """Run the cell and wait for it. `files` are its workload's, and then those of its shared features."""

    def close(self) -> None: ...


class LocalPool:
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
    is_pointless: Callable[["Cell"], bool] = lambda _: False,
) -> None:
    """Call `finished` for each cell, before its worker gets the next one.

    A cell that `is_pointless` by the time of its turn is dropped.
    """
    from bench.runner.cell import Outcome

    pending: deque[tuple[Cell, int]] = deque()
    for cell in cells:
        if isinstance(failure := needs[cell.dataset, cell.model], Outcome):
            if not is_pointless(cell):
                finished(cell, failure)
        else:
            pending.append((cell, 0))
    running: dict[Future[Outcome], tuple[Any, Cell, int]] = {}
    with ThreadPoolExecutor(MOST_WORKERS) as waiters:
        try:
            while pending or running:
                if pending and is_pointless(pending[0][0]):
                    pending.popleft()
                    continue
                busy = [slot for slot, _, _ in running.values()]
                for slot in (slot for slot in pool.slots() if pending and slot not in busy):
                    cell, losses = pending.popleft()
                    files = cast(list[Path], needs[cell.dataset, cell.model])
                    future = waiters.submit(pool.measure, slot, cell, files, threads, timeout)
                    running[future] = (slot, cell, losses)
                if not running:  # the pool has waited for a worker, in vain
                    for cell, _ in pending:
                        finished(cell, Outcome.failure("error", "the cluster has no workers left"))
                    return
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    _, cell, losses = running.pop(future)
                    if not isinstance(future.exception(), WorkerLost):
                        finished(cell, future.result())
                    elif losses + 1 < MOST_LOSSES:
                        pending.appendleft((cell, losses + 1))
                    else:
                        finished(cell, Outcome.failure("error", f"{MOST_LOSSES} workers were lost while running it"))
        except BaseException:
            pool.close()  # first, so that the waiting threads return
            raise
