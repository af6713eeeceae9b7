"""Decide which cells run when, and hand them to a pool's workers as those fall idle."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from loky import cpu_count

from bench.config.load import Config
from bench.pipeline.builder import is_auto_model
from bench.runner.measure import Cell, Outcome
from bench.runner.pools import Pool, WorkerLost

MAX_LOSSES = 3  # a cell that is on this many machines as they vanish is taken to be the cause
MAX_WORKERS = 1024
MAX_BYTES_TO_REPEAT = 2**20  # a model's data and shared features
STEADY_REPEATS = 3
MAX_BYTES_SIDE_BY_SIDE = 2**28  # a model's data and shared features, times the workers; a cell needs far more

# By data set and model: the files that its cells need, or the failure that they all share.
Needs = dict[tuple[str, str], list[Path] | Outcome]


def prepare(
    pool: Pool, config: Config, cells: Iterable[Cell], workloads: dict[str, Path], starting: Callable[[Cell], None]
) -> Needs:
    """Run the steps that learn nothing, before any cell starts and with no other work beside them."""
    needs: Needs = {}
    threads = config.timing.threads or cpu_count()
    for cell in cells:
        if (cell.dataset, cell.model) not in needs:
            starting(cell)
            made = pool.here.prepare(cell, workloads[cell.dataset], threads, config.timeout)
            needs[cell.dataset, cell.model] = [workloads[cell.dataset], *made] if isinstance(made, list) else made
    return needs


def alone_then_together(
    cells: list[Cell], missing: list[Cell], needs: Needs, outcomes: dict[str, Outcome], n_workers: int
) -> Iterator[tuple[list[Cell], int]]:
    """Yield the `missing` cells in stages, each with how many may run at once. Run one before you ask for the next.

    Each data set's last split runs alone, and gives the costs. The others run side by side, if the data is small,
    and the longest first, so that the workers finish together.
    """
    last = {cell.dataset: (cell.seed, cell.fold) for cell in cells if not cell.task}
    timed = {cell.key: cell for cell in cells if not cell.task and (cell.seed, cell.fold) == last[cell.dataset]}
    sizes = {key: sum(file.stat().st_size for file in files) for key, files in needs.items() if isinstance(files, list)}
    yield [_steadied(cell, sizes.get((cell.dataset, cell.model), 0)) for cell in missing if cell.key in timed], 1

    seconds = {(cell.dataset, cell.model): _seconds_of(outcomes[key]) for key, cell in timed.items()}
    others = [cell for cell in missing if cell.key not in timed]
    others.sort(key=lambda cell: -seconds[cell.dataset, cell.model])
    yield others, max(1, min(n_workers, MAX_BYTES_SIDE_BY_SIDE // max(sizes.values(), default=1)))


def _seconds_of(outcome: Outcome) -> float:
    """Estimate how long a cell ran. Features are left out, as it is charged for shared ones that it did not make."""
    return sum(outcome.row.get(f"{phase}_seconds", 0) for phase in ("tune", "fit", "predict"))


def _steadied(cell: Cell, n_bytes: int) -> Cell:
    """Time a family's cell more than once on tiny data, where a first pass is mostly the cost of fresh memory."""
    is_rough = n_bytes <= MAX_BYTES_TO_REPEAT and is_auto_model(cell.packed.recipe)
    return replace(cell, repeats=STEADY_REPEATS) if is_rough else cell


def dispatch(
    pool: Pool,
    config: Config,
    cells: Iterable[Cell],
    needs: Needs,
    outcomes: dict[str, Outcome],
    finished: Callable[[Cell, Outcome], None],
) -> None:
    """Run the cells in order. Each outcome goes into `outcomes`, and to `finished` before its worker gets the next.

    A cell that follows another waits for it and gets its choice, or is dropped if that one failed.
    """

    def finish(cell: Cell, outcome: Outcome) -> None:
        outcomes[cell.key] = outcome
        finished(cell, outcome)

    pending = deque((cell, 0) for cell in cells)  # each with the number of workers that it has lost
    running: dict[Future[Outcome], tuple[object, Cell, int]] = {}
    with ThreadPoolExecutor(MAX_WORKERS) as waiters:
        try:
            while pending or running:
                slots = pool.slots()
                idle = [slot for slot in slots if all(slot != busy for busy, *_ in running.values())]
                while idle and (ready := _take_ready(pending, outcomes)):
                    cell, losses = ready
                    followed, files = outcomes.get(cell.follows), needs[cell.dataset, cell.model]
                    if followed and followed.row["status"] != "ok":
                        continue
                    if isinstance(files, Outcome):
                        finish(cell, files)
                        continue
                    slot, cell = idle.pop(0), replace(cell, chosen=followed.chosen if followed else None)
                    future = waiters.submit(pool.measure, slot, cell, files, config.timing.threads, config.timeout)
                    running[future] = (slot, cell, losses)
                if not running and not slots:  # the pool has waited for a worker, in vain
                    for cell, _ in pending:
                        finish(cell, Outcome.failure("error", "the cluster has no workers left"))
                    return
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    _, cell, losses = running.pop(future)
                    if not isinstance(future.exception(), WorkerLost):
                        finish(cell, future.result())
                    elif losses + 1 < MAX_LOSSES:
                        pending.appendleft((cell, losses + 1))
                    else:
                        finish(cell, Outcome.failure("error", f"{MAX_LOSSES} workers were lost while running it"))
        except BaseException:
            pool.close()  # first, so that the waiting threads return
            raise


def _take_ready(pending: deque[tuple[Cell, int]], outcomes: dict[str, Outcome]) -> tuple[Cell, int] | None:
    """Take out the first cell that waits for no other."""
    for index, (cell, losses) in enumerate(pending):
        if not cell.follows or cell.follows in outcomes:
            del pending[index]
            return cell, losses
    return None
