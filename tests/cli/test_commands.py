import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import bench
from bench.registry import LOADERS, MODELS, STEPS
from tests.helpers import ROOT, arrays_entry, blobs, cli, write, write_config

FILES = "runs.csv predictions.csv summary.csv per_class.csv comparisons.csv duplicates.csv manifest.json report.html"


def test_help_and_version_import_nothing_heavy():
    for flag, words in (("--help", "predict"), ("--version", bench.__version__)):
        done = subprocess.run([sys.executable, "-X", "importtime", "-m", "bench", flag], capture_output=True, text=True)
        assert (done.returncode, words in done.stdout) == (0, True)
        assert not [name for name in ("sklearn", "matplotlib", "pandas", "numpy") if name in done.stderr]


def test_list_shows_every_name_with_its_options():
    text = cli("list").stdout
    assert [name for name in [*LOADERS, *STEPS, *MODELS, "n_neighbors=5", "skip_unreadable"] if name not in text] == []


@pytest.mark.slow
def test_init_validate_run(tmp_path):
    cli("init", "faces", cwd=tmp_path)
    assert "30 cells" in cli("validate", "faces.yaml", cwd=tmp_path).stdout
    assert not (tmp_path / "results").exists()
    done, out = cli("run", "faces.yaml", cwd=tmp_path), tmp_path / "results/faces"
    assert ("1nn beats gaussian_nb" in done.stdout, "30/30" in done.stderr) == (True, True)
    assert all((out / name).stat().st_size for name in [*FILES.split(), "summary.md", "confusion/faces.png"])
    runs, predictions = pd.read_csv(out / "runs.csv"), pd.read_csv(out / "predictions.csv")
    assert runs.groupby("model").accuracy.mean().tolist() == pytest.approx([0.974, 0.899, 0.915], abs=0.01)
    assert predictions.groupby("model")["sample"].agg(tuple).nunique() == 1
    assert (runs[["fit_seconds", "predict_seconds", "threads"]] > 0).all(axis=None)
    assert cli("report", out).stdout.partition("Report:")[0] == done.stdout.partition("Report:")[0]


def test_init_brings_the_data_and_overwrites_nothing(tmp_path):
    cli("init", "loans", cwd=tmp_path)
    assert "category columns: housing, purpose" in cli("validate", "loans.yaml", cwd=tmp_path).stdout
    write(tmp_path / "loans.yaml", "mine")
    cli("init", "loans", cwd=tmp_path, code=2)
    assert (tmp_path / "loans.yaml").read_text() == "mine"


def test_the_gate_and_a_rerun_into_a_shared_folder(tmp_path):
    def run(k, name, *more, code=0):
        model, dataset = {"model": "knn", "params": {"n_neighbors": k}}, {"loader": "digits", "name": name}
        write_config(tmp_path, datasets=[dataset], models=[model], split={"seeds": [0, 1]})
        return cli("run", "config.yaml", "--out", "out", *more, cwd=tmp_path, code=code)

    mine = write(tmp_path / "out/confusion/mine.png", "mine")
    run(5, "a")
    cli("baseline", "out", "base", cwd=tmp_path)
    assert (tmp_path / "base/baseline.json").stat().st_size < 8000
    assert "this very run" in cli("check", "out", "out", cwd=tmp_path).stdout
    cli("check", "out", "nowhere", cwd=tmp_path, code=2)
    assert not (tmp_path / "out/regression.md").exists()
    assert "regression: a, knn, seed 0" in run(200, "a", "--baseline", "base", code=1).stdout
    assert "<failure" in (tmp_path / "out/junit.xml").read_text()
    run(5, "b")
    assert sorted(path.name for path in mine.parent.iterdir()) == ["b.csv", "b.png", "mine.png"]
    assert not (tmp_path / "out/junit.xml").exists()
    run(5000, "b", code=3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.yaml"], "absent.yaml: cannot be read"),
        (["run", "config.yaml", "--out", "taken"], "already holds summary.md"),
        (["run", "config.yaml", "--baseline", "nowhere"], "no baseline"),
        (["report", "taken"], "no finished run"),
        (["train", "config.yaml", "--model", "nb", "--out", "m"], "no model 'nb'"),
        (["init", "face"], "Did you mean 'faces'"),
        (["bayes", "coin", "--prior", "0", "1"], "above 0"),
    ],
)
def test_a_users_mistake_is_one_message_and_exit_2(tmp_path, arguments, words):
    write_config(tmp_path, datasets=["digits"], models=["knn"])
    write(tmp_path / "taken/summary.md", "mine")
    done = cli(*arguments, cwd=tmp_path, code=2)
    assert (words in done.stderr, done.stdout) == (True, "")


@pytest.mark.slow
def test_the_wheel_works_away_from_the_clone(tmp_path):
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")  # in the working folder, it comes before the clone
    cli("init", "clinic", cwd=tmp_path / "site")
    assert "categorical_nb" in cli("run", "clinic.yaml", cwd=tmp_path / "site").stdout
    assert (tmp_path / "site/bench/examples/configs/faces.yaml").exists()


def test_a_run_may_not_replace_its_own_baseline(tmp_path):
    done = cli("run", ROOT / "configs/faces.yaml", "--baseline", "results/faces", cwd=tmp_path, code=2)
    assert "its own baseline" in done.stderr


@pytest.mark.slow
def test_explain_is_added_to_a_finished_run_and_each_run_joins_the_history(tmp_path):
    models = ["gaussian_nb", "knn", "multinomial_nb"]  # the last is skipped, and so is not probed
    write_config(tmp_path, datasets=[arrays_entry(tmp_path, *blobs())], models=models, split={"seeds": [0, 1]})
    command = ["run", "config.yaml", "--out", "out", "--history", "h.csv"]
    cli(*command, cwd=tmp_path)
    assert "Map of" not in (tmp_path / "out/report.html").read_text()
    assert "`explain`" not in cli(*command, "--resume", "--explain", "--jobs", 2, cwd=tmp_path).stderr
    results = bench.load_results(tmp_path / "out")
    assert results.runs.reused.all() and set(results.reliance.model) == {"gaussian_nb", "knn"}
    assert "Map of" in (tmp_path / "out/report.html").read_text()
    assert "(unchanged)" in cli("history", "h.csv", cwd=tmp_path).stdout
    assert (tmp_path / "h.html").exists()
