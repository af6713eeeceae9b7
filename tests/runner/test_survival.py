"""Hangs, crashes, kills and resuming, with real processes."""

import os
import shutil
import signal
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import psutil
import pytest

import bench
from bench.config.load import load_config
from bench.report.publish import publish_run
from bench.results.folder import open_for_writing
from bench.runner.plan import plan_run
from tests.helpers import COMMAND, ROOT, arrays_entry, blobs, cli, measure, wait_for, write, write_config

POSIX = sys.platform != "win32"
needs_posix = pytest.mark.skipif(not POSIX, reason="needs POSIX signals")


@pytest.fixture
def folder(tmp_path):
    shutil.copy(ROOT / "tests/troublemakers.py", tmp_path)
    return tmp_path


def trouble(name, **params):
    return {"model": "troublemakers.Trouble", "name": name, "params": params}


def start(folder, *arguments):
    """As from a terminal. Tests that a shell runs in the background would hand down an ignored Ctrl-C."""
    return subprocess.Popen(
        [*COMMAND, "run", *arguments],
        cwd=folder,
        encoding="utf-8",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=(lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) if POSIX else None,
    )


@pytest.mark.slow
@pytest.mark.skipif(POSIX, reason="the next test covers more")
def test_a_timeout_and_a_crash_on_windows(folder):
    models = [trouble("slow", seconds=600), trouble("gone", how="exit"), "knn"]
    write_config(folder, datasets=["digits"], models=models, split={"seeds": [0]}, timeout=10)
    cli("run", "config.yaml", cwd=folder, code=3)
    assert bench.load_results(folder / "results/config").runs.status.tolist() == ["timeout", "error", "ok"]


@pytest.mark.slow
@needs_posix
def test_bad_models_cost_only_their_own_cells(folder):
    bad = [trouble(how, how=how) for how in ("hang", "segfault", "raise", "killed", "memory")]
    bad.append(trouble("spawn", how="spawn", mark=folder / "pid"))
    write_config(folder, datasets=["digits"], models=["knn", *bad, "gaussian_nb"], split={"seeds": [0]}, timeout=4)
    done = cli("run", "config.yaml", cwd=folder, code=3)
    runs = bench.load_results(folder / "results/config").runs.set_index("model")
    assert runs.status.tolist() == ["ok", "timeout", "error", "error", "error", "error", "timeout", "ok"]
    orphan = int((folder / "pid").read_text())
    assert not psutil.pid_exists(orphan) or psutil.Process(orphan).status() == psutil.STATUS_ZOMBIE
    for model, cause in {
        "segfault": "SIGSEGV",
        "raise": "no good",
        "killed": "SIGKILL",
        "memory": "out of memory",
    }.items():
        assert cause in runs.message[model]
    assert runs.loc[["knn", "gaussian_nb"], ["accuracy", "fit_seconds", "peak_mb"]].notna().all(axis=None)
    assert "SIGSEGV" in (folder / "results/config/report.html").read_text()
    assert "chatter" not in done.stdout


@pytest.mark.parametrize("how", [pytest.param("Ctrl-C", marks=[pytest.mark.slow, needs_posix]), "kill"])
def test_a_stopped_run_leaves_no_worker_keeps_old_results_and_resumes(folder, how):
    mark, out, split = folder / "mark", folder / "out", {"seeds": [0]}
    write_config(folder, "old", datasets=["digits"], models=["majority"], split=split)
    with open_for_writing(out) as writable:
        publish_run(measure(folder / "old.yaml"), writable)
    # Only Linux can end an orphan that is stuck in native code.
    stuck = trouble("t", how="hang", mark=mark) if sys.platform == "linux" else trouble("t", seconds=600, mark=mark)
    write_config(folder, datasets=["digits"], models=["knn", stuck], split=split)
    run = start(folder, "config.yaml", "--out", out)
    try:
        wait_for(mark.exists)
        family = psutil.Process(run.pid).children(recursive=True)
        assert "another run" in cli("run", "old.yaml", "--out", out, cwd=folder, code=2).stderr
        run.send_signal(signal.SIGINT) if how == "Ctrl-C" else run.kill()
        errors = run.communicate(timeout=30)[1]
    finally:
        run.kill()
    killed = -9 if POSIX else 1
    assert (run.returncode, "Traceback" in errors) == (130 if how == "Ctrl-C" else killed, False)
    wait_for(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family))
    assert bench.load_results(out).runs.model.tolist() == ["majority"]
    write_config(folder, datasets=["digits"], models=["knn", trouble("t")], split=split)
    cli("run", "config.yaml", "--out", out, "--resume", cwd=folder)
    assert bench.load_results(out).runs.reused.tolist() == [True, False]


@pytest.mark.slow
def test_resume_jobs_and_a_fresh_run_agree(folder):
    config = {"datasets": ["digits"], "models": ["knn", "sklearn.tree.ExtraTreeClassifier"], "split": {"seeds": [0, 1]}}
    first = bench.run(config, folder / "out", jobs=2)
    resumed = bench.run(config | {"split": {"seeds": [0, 1, 2]}}, folder / "out", resume=True)
    fresh = bench.run(config | {"split": {"seeds": [0, 1, 2]}}, folder / "out")
    assert resumed.runs.reused.tolist() == resumed.runs.contended.tolist() == [True, True, False] * 2
    assert not fresh.runs.reused.any()
    pd.testing.assert_frame_equal(resumed.predictions, fresh.predictions)
    pd.testing.assert_frame_equal(first.predictions, fresh.predictions.query("seed < 2").reset_index(drop=True))


@pytest.mark.slow
@needs_posix
def test_a_full_disk_gets_a_message_and_resumes(folder):
    """A limit on file size fails writes as a full disk does."""
    import resource

    write_config(folder, datasets=[arrays_entry(folder, *blobs())], models=["knn"], split={"seeds": list(range(60))})
    done = subprocess.run(
        [*COMMAND, "run", "config.yaml"],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert (done.returncode, "Traceback" in done.stderr, "--resume" in done.stderr) == (2, False, True)
    cli("run", "config.yaml", "--resume", cwd=folder)
    runs = bench.load_results(folder / "results/config").runs
    assert 0 < runs.reused.sum() < 60 == (runs.status == "ok").sum()


def test_a_change_alters_the_keys_of_exactly_the_cells_it_affects(folder):
    X, y = np.random.default_rng(0).integers(0, 255, (30, 4, 4), dtype=np.uint8), np.arange(30) % 2
    write(folder / "keyed_helper.py", "K = 1\n")
    write(folder / "keyed_model.py", "import keyed_helper\nfrom troublemakers import Trouble\nclass M(Trouble): pass\n")

    def keys(X=X, y=y, k=3, engine="fast"):
        datasets = [arrays_entry(folder, X, y, "a"), arrays_entry(folder, *blobs(), "b")]
        models = [{"model": "knn", "params": {"n_neighbors": k}, "engine": engine}, "keyed_model.M"]
        config = load_config(write_config(folder, datasets=datasets, models=models))
        return {c.key: c.dataset + " " + c.model for planned in plan_run(config) for c in planned.cells}

    def affected(**change):
        cells = [name for key, name in keys(**change).items() if key not in before]
        assert len(cells) == 10 * len(set(cells))
        return sorted(set(cells))

    before, pixel, label = keys(), X.copy(), y.copy()
    pixel[5, 1, 1] += 1
    label[0] = 1
    assert affected() == []
    assert affected(X=pixel) == affected(y=label) == ["a M", "a knn"]
    assert affected(k=4) == affected(engine="sklearn") == ["a knn", "b knn"]
    write(folder / "keyed_helper.py", "K = 2\n")
    assert affected() == ["a M", "b M"]


SCRIPT = """
import sys
import numpy as np
from sklearn.neighbors import KNeighborsClassifier
import bench
import installed_package

class Masked(KNeighborsClassifier):
    def __init__(self, mask=None):
        super().__init__(1)
        self.mask = mask

    def fit(self, X, y):
        return super().fit(X * self.mask, y)

    def predict(self, X):
        return super().predict(X * self.mask)

column = int(sys.argv[1])
X, mask = np.random.default_rng(0).normal(size=(200, 1200)), np.eye(1200)[column]
X[:, 600] = np.sign(X[:, 600])
models = [
    {"name": "object", "model": Masked(mask)},
    {"name": "parameter", "model": Masked, "params": {"mask": mask}},
    {"name": "package", "model": "installed_package.Model"},
    {"name": "untouched", "model": Masked(np.eye(1200)[600])},
]
config = {"datasets": [(X, X[:, 600] > 0)], "models": models, "split": {"seeds": [0]}}
runs = bench.run(config, "out", resume=True, jobs=2).runs
print((runs.accuracy == 1).tolist(), runs.reused.tolist(), set(runs.status))
"""
PACKAGE = """
from sklearn.naive_bayes import GaussianNB
from .helper import COLUMN

class Model(GaussianNB):
    def fit(self, X, y):
        return super().fit(X[:, [COLUMN]], y)

    def predict(self, X):
        return super().predict(X[:, [COLUMN]])

    predict_proba = property()
"""


@pytest.mark.slow
def test_a_script_sends_its_own_class_and_resume_reuses_only_what_did_not_change(tmp_path):
    """The masks differ only where numpy's repr has its dots."""
    write(tmp_path / "script.py", SCRIPT)
    site = write(tmp_path / "site-packages/installed_package/__init__.py", PACKAGE).parent.parent

    def run(column):
        write(site / "installed_package/helper.py", f"COLUMN = {column}\n")
        command, environment = [sys.executable, "script.py", str(column)], os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run(601) == "[False, False, False, True] [False, False, False, False] {'ok'}"
    assert run(600) == "[True, True, True, True] [False, False, False, True] {'ok'}"


def test_an_object_whose_module_a_worker_cannot_import_is_a_users_error(monkeypatch):
    module = types.ModuleType("only_in_memory")
    exec("from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with pytest.raises(bench.UserError, match="'Mine' cannot be rebuilt in a worker.*only_in_memory"):
        bench.run({"datasets": [blobs()], "models": [module.Mine()]})
