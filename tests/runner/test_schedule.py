"""`compare` on several cores: one split alone, the others side by side, and the same answers however they run."""

import os

import numpy as np
import pandas as pd
import pytest

import bench
from bench import api
from bench.comparison.setup import plan_comparison
from bench.config.load import load_config
from bench.runner import schedule
from bench.runner.measure import Outcome
from bench.runner.plan import plan_run
from tests.helpers import ROOT, blobs, cli, write

LOANS = ROOT / "datasets/loans.csv"
SECONDS = {"majority": 3, "auto_nb": 1}


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(api, "cpu_count", lambda: 2)


def test_the_costs_come_from_the_split_that_ran_alone(two_cores):
    results = bench.compare(blobs(), seeds=3)
    assert results.runs.contended.tolist() == [True, True, False] * 5
    alone = results.runs.query("seed == 2").set_index("model")
    costs = ["tune_seconds", "fit_seconds", "predict_seconds"]
    pd.testing.assert_frame_equal(results.summary.set_index("model")[costs], alone[costs].astype(float))
    ratio = alone.predict_seconds.auto_nb / alone.predict_seconds.auto_knn
    assert results.comparisons.predict_ratio[0] == pytest.approx(ratio)
    assert not results.has_rough_times and len(results.reliance)


@pytest.mark.parametrize(("n_bytes", "repeats"), [(1000, [3, 3, 1, 1, 1]), (2**21, [1] * 5)])
def test_tiny_families_are_timed_thrice_and_then_the_longest_cells_go_first(tmp_path, n_bytes, repeats):
    [planned] = plan_run(load_config(plan_comparison([blobs()], seeds=2).config))
    (file := tmp_path / "data").write_bytes(bytes(n_bytes))
    needs = {(cell.dataset, cell.model): [file] for cell in planned.cells}
    outcomes = {cell.key: Outcome({"fit_seconds": SECONDS.get(cell.model, 2)}) for cell in planned.cells}
    (alone, _), (others, _) = schedule.alone_then_together(planned.cells, planned.cells, needs, outcomes, 2)
    assert (others[0].model, others[-1].model) == ("majority", "auto_nb")
    assert [cell.repeats for cell in alone] == repeats and {cell.repeats for cell in others} == {1}


@pytest.mark.slow
def test_large_data_runs_one_cell_at_a_time(two_cores, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_BYTES_SIDE_BY_SIDE", 1000)
    assert not bench.compare(blobs(), seeds=2, explain=False).runs.contended.any()


@pytest.mark.slow
def test_forked_workers_give_what_a_single_fresh_one_does(tmp_path):
    cli("compare", LOANS, "--label", "repaid", "--seeds", 3, "--out", tmp_path / "forked", fresh=True)
    bench.compare(LOANS, label="repaid", seeds=3, jobs=1, out=tmp_path / "single")
    forked, single = (bench.load_results(tmp_path / name) for name in ("forked", "single"))
    assert forked.runs.contended.any() == (api.cpu_count() > 1) and not single.runs.contended.any()
    for table in ("predictions", "reliance", "candidates"):
        pd.testing.assert_frame_equal(getattr(forked, table), getattr(single, table), atol=1e-5)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_an_interrupted_comparison_says_so_leaves_its_config_and_resumes(tmp_path):
    model = """
import os, pathlib, signal, time
from sklearn.naive_bayes import GaussianNB

class Impatient(GaussianNB):
    def fit(self, X, y):
        if pathlib.Path("interrupt").exists():
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(60)
        return super().fit(X, y)
"""
    write(tmp_path / "mine.py", model)
    X, y = blobs()
    np.savez(tmp_path / "d.npz", X=X, y=y)
    command = ["compare", "d.npz", "--seeds", 1, "--also", "mine.Impatient", "--no-explain", "--out", "run"]
    switch = write(tmp_path / "interrupt", "")
    assert "Interrupted. Add --resume" in cli(*command, cwd=tmp_path, code=130).stderr
    config = (tmp_path / "run/config.yaml").read_text()
    assert "mine.Impatient" in config
    switch.unlink()
    cli(*command, "--resume", cwd=tmp_path)
    assert bench.load_results(tmp_path / "run").runs.reused.tolist() == [True, True, False, False, False, False]
    assert (tmp_path / "run/config.yaml").read_text() == config
