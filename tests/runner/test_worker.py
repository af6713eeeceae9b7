import os
from functools import partial

from bench.runner.pools import Worker


def test_lent_work_runs_in_the_worker_or_here_if_that_is_gone():
    def here_only(parent):
        return "done" if os.getpid() == parent else os._exit(1)

    worker = Worker()
    assert worker.lend(os.getpid)() == os.getpid()
    try:
        worker.start()
        assert worker.lend(os.getpid)() != os.getpid()
        assert [worker.lend(partial(here_only, os.getpid()))() for _ in range(2)] == ["done", "done"]
    finally:
        worker.close()


def test_a_workers_idle_threads_sleep_unless_the_user_says_otherwise(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", "20")
    worker = Worker()
    try:
        worker.start()
        seen = [worker.lend(partial(os.getenv, name))() for name in ("OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT")]
    finally:
        worker.close()
    assert seen == ["passive", "20"]
