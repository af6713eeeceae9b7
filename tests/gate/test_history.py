import shutil
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.gate.history import append_history, changes, check_history, history_rows, publish_trend, read_history
from tests.helpers import ONE_SPLIT, ROOT, blobs, cli, measure, write

pytestmark = pytest.mark.filterwarnings("ignore:added `")
NAME = '=a,"b"<i>'


@cache
def run(seed=0, k=5):
    models = [{"model": "knn", "name": NAME, "params": {"n_neighbors": k}}, "gaussian_nb"]
    return measure(datasets=[blobs(gap=0.7, seed=seed)], models=models, split=ONE_SPLIT)


def add(file, **changed):
    append_history(file, history_rows(run(**changed)))


def test_scores_and_names_come_back_and_each_row_is_one_line(tmp_path):
    add(file := tmp_path / "new/history.csv")
    assert read_history(file).model.tolist() == [NAME, "gaussian_nb"]
    assert pd.read_csv(file).score.tolist() == pytest.approx(run().summary.accuracy, abs=1e-6)
    assert (len(file.read_text().splitlines()), "'=a" in file.read_text()) == (3, True)


def test_changes_of_data_config_and_versions_are_marked(tmp_path):
    for changed in ({}, {}, {"seed": 1}, {"seed": 1, "k": 9}):
        add(file := tmp_path / "h.csv", **changed)
    rows = history_rows(run(seed=1, k=9))
    append_history(file, rows.assign(versions=rows.versions.str.replace(r"numpy [^;]*", "numpy 99", regex=True)))
    append_history(file, read_history(file)[-1:].assign(run="fewer", created="2100-01-01"))
    marks = [list(row.index[row]) for _, row in changes(read_history(file)).iterrows()]
    assert marks == [[], [], ["data"], ["config"], ["versions"], ["config"]]
    assert "before: config." in cli("history", file, "--out", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    assert [page.count(f">{letter}</text>") for letter in "DCVM"] == [2, 4, 2, 0]
    assert "<i>" not in page and "→ 99" in page


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("runs_before", [0, 1])
def test_two_branches_merge_cleanly(tmp_path, runs_before):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True)

    def commit(runs):
        for _ in range(runs):
            add(tmp_path / "my [runs].csv")
        git("add", ".")
        git("commit", "--allow-empty", "-m", "runs")

    git("init", "-b", "main")
    commit(runs_before)
    git("checkout", "-b", "other")
    commit(1)
    git("checkout", "main")
    commit(2)
    git("merge", "other", "-m", "both")
    assert read_history(tmp_path / "my [runs].csv").run.nunique() == runs_before + 3


def test_writers_take_turns(tmp_path):
    rows = [history_rows(run()) for _ in range(8)]
    with ThreadPoolExecutor(8) as writers:
        list(writers.map(append_history, [tmp_path / "h.csv"] * 8, rows))
    assert len(pd.read_csv(tmp_path / "h.csv")) == 16
    assert (tmp_path / ".gitattributes").read_text() == "/h.csv merge=union\n"


def test_a_writer_that_dies_halfway_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    add(file := tmp_path / "h.csv")
    before = file.read_bytes()

    def die(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_text", die)
        add(file)
    assert file.read_bytes() == before


def test_a_file_as_a_spreadsheet_or_a_merge_left_it_is_added_to(tmp_path):
    add(file := tmp_path / "h.csv")
    header, *rows = (f"{line},note" for line in file.read_text().splitlines())
    lines = [
        header,
        "<<<<<<< HEAD",
        rows[0],
        "=======",
        header,
        *rows,
        ">>>>>>> other",
        ",,,",
        ",".join(rows[1].split(",")[:3]),
    ]
    write(file, ("\ufeff" + "\r\n".join(lines)).encode())
    with pytest.warns(UserWarning, match="line 10: is left out, as it has 3 cells"):
        add(file)
        table = read_history(file)
    assert table.note.tolist() == ["note", "note", "", ""]
    assert "\r\n".join(lines).encode() in file.read_bytes()


def test_other_files_are_left_alone(tmp_path):
    mine = write(tmp_path / "mine.csv", "a,b\n1,2\n")
    add(file := tmp_path / "h.csv")
    for refused in (check_history, add, lambda page: publish_trend(file, page), lambda _: publish_trend(file, file)):
        with pytest.raises(bench.UserError, match="is not a"):
            refused(mine)
    assert mine.read_text() == "a,b\n1,2\n"
    with pytest.raises(bench.UserError, match="Upgrade"):
        check_history(write(file, file.read_text().replace(",1\n", ",2\n")))


def test_format_1_opens(tmp_path):
    with warnings.catch_warnings(action="error"):
        [line] = publish_trend(ROOT / "tests/fixtures/history_1.csv", tmp_path / "page.html")
    assert line == "loans: Latest accuracy: mixed_nb 0.750 (unchanged), knn 0.744 (-0.002). " + (
        "Changed since the run before: data, config."
    )
