"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import bench
from bench.runner import cluster as cluster_module
from tests.helpers import COMMAND, LOANS, ROOT, blobs, measure, wait_for, write_config

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    shutil.copy(ROOT / "tests/troublemakers.py", tmp_path)

    def launch(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    file = tmp_path / "scheduler.json"
    processes = [launch("scheduler", "--port", "0", "--scheduler-file", file)]
    try:
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads", "1", "--local-directory", tmp_path / "spill"]
        processes += [launch("worker", address, *options), launch("worker", address, *options, "--no-nanny")]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address
    finally:
        for process in processes:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                member.kill()
            process.wait()


@pytest.mark.slow
def test_same_predictions_though_a_worker_is_killed_and_timeouts_hold(cluster, tmp_path, monkeypatch):
    mark, sent, plain = tmp_path / "mark", [], cluster_module.ClusterPool._finish

    def spy(self, slot, function, *arguments, **options):
        if function is cluster_module.RemoteWorker.receive:
            sent.append((slot, arguments[1]))
        return plain(self, slot, function, *arguments, **options)

    monkeypatch.setattr(cluster_module.ClusterPool, "_finish", spy)
    healthy = {"datasets": ["digits", {"loader": "faces", "split": {"seeds": [0]}}], "models": ["knn", "gaussian_nb"]}
    slow = {"model": "troublemakers.Trouble", "datasets": ["digits"], "params": {"seconds": 0.3, "mark": mark}}
    hang = {"model": "troublemakers.Trouble", "name": "hang", "datasets": ["faces"], "params": {"how": "hang"}}
    config = write_config(tmp_path, **healthy | {"models": [*healthy["models"], slow, hang], "timeout": 5})
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(bench.run, config, scheduler=cluster)
        wait_for(lambda: running.done() or mark.exists())
        dask_worker = psutil.Process(int(mark.read_text())).parent()
        assert dask_worker in psutil.Process().children(recursive=True)
        dask_worker.kill()
        results = running.result(120)
    assert results.runs[results.runs.status != "ok"][["model", "status"]].values.tolist() == [["hang", "timeout"]]
    ours = results.predictions.query("model != 'Trouble'").reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, measure(**healthy).predictions)
    assert len(sent) == len(set(sent)) >= 2


@pytest.mark.slow
def test_same_predictions_though_a_worker_is_retired_in_mid_run(cluster, tmp_path):
    slow = {"model": "troublemakers.Trouble", "params": {"seconds": 0.5, "mark": (mark := tmp_path / "mark")}}
    healthy = {"datasets": ["digits"], "models": ["knn", "gaussian_nb"]}
    config = write_config(tmp_path, **healthy | {"models": [slow, *healthy["models"]]})
    with distributed.Client(cluster, set_as_default=False) as client:
        running = ThreadPoolExecutor(1).submit(bench.run, config, scheduler=cluster)
        wait_for(lambda: running.done() or mark.exists())
        busy = psutil.Process(int(mark.read_text())).parent().pid
        [address] = (address for address, pid in client.run(os.getpid).items() if pid == busy)
        retiring = ThreadPoolExecutor(1).submit(client.retire_workers, [address], close_workers=True)
        assert (list(retiring.result(60)), running.done()) == ([address], False)
        results = running.result(120)
    assert set(results.runs.status) == {"ok"}
    ours = results.predictions.query("model != 'Trouble'").reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, measure(**healthy).predictions)


@pytest.mark.slow
def test_objects_their_classes_and_shared_features_are_sent(cluster):
    class Logged(GaussianNB):
        def fit(self, X, y):
            warnings.warn(f"{X.shape[1]} columns", stacklevel=1)
            return super().fit(X, y)

    by_name = make_pipeline(make_column_transformer((SimpleImputer(), ["income", "rate"])), Logged())
    config = {
        "datasets": [pd.read_csv(LOANS["path"]), "digits"],
        "models": [
            {"model": by_name, "datasets": ["data"]},
            {"model": "knn", "features": [{"union": [["hog", "scale"], []]}], "datasets": ["digits"]},
        ],
        "split": {"seeds": [0, 1]},
    }
    results = bench.run(config, scheduler=cluster)
    assert results.runs.message.tolist() == ["2 columns"] * 2 + [""] * 2
    pd.testing.assert_frame_equal(results.predictions, measure(**config).predictions)


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_or_data_on_the_cluster(cluster, tmp_path):
    hang = {"model": "troublemakers.Trouble", "params": {"how": "hang", "mark": (mark := tmp_path / "mark")}}
    write_config(tmp_path, datasets=["digits"], models=[hang], split={"seeds": [0]})
    run = subprocess.Popen([*COMMAND, "run", "config.yaml", "--scheduler", cluster], cwd=tmp_path)
    try:
        wait_for(mark.exists)
    finally:
        run.kill()
        run.wait()
    wait_for(lambda: not psutil.pid_exists(int(mark.read_text())))
    wait_for(lambda: not list((tmp_path / "spill").rglob("nbknn-bench-*")))


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(bench.UserError, match="no Dask scheduler"):
            bench.run({"datasets": ["digits"], "models": ["knn"]}, scheduler=address)


@pytest.mark.slow
def test_compare_gives_the_same_answer_on_a_cluster(cluster):
    remote, local = (bench.compare(blobs(), seeds=2, **options) for options in ({"scheduler": cluster}, {}))
    assert remote.runs.contended.all() and remote.info.datasets["data"].best == local.info.datasets["data"].best
    for table in ("predictions", "reliance"):
        pd.testing.assert_frame_equal(getattr(remote, table), getattr(local, table), atol=1e-5)
