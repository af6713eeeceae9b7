"""No command changes a file that it did not write."""

import json

import pytest
from typer.testing import CliRunner

from bench import UserError
from bench.cli import app
from tests.helpers import ROOT, write

RUN = ROOT / "tests/fixtures/format_1/run"
NAMES = ["notes.txt", "runs.csv", "report.html", "summary.md", "config.yaml", "confusion/heights.png", "regression.md"]
NAMES += ["junit.xml", "coin.csv", "coin.png", "baseline.json", "model.skops", "faces.yaml"]
MANIFEST = json.dumps({"format_version": 1, "files": NAMES, "config": {}, "datasets": {}})


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", ROOT / "configs/heights.yaml", "--out", "."],
        ["run", ROOT / "configs/heights.yaml", "--out", ".", "--resume", "--baseline", RUN],
        ["compare", ROOT / "datasets/heights.csv", "--out", "."],
        ["report", "."],
        ["check", ".", RUN],
        ["baseline", RUN, "."],
        ["baseline", RUN, "manifest.json"],
        ["train", ROOT / "configs/heights.yaml", "--model", "gaussian_nb", "--out", "model.skops"],
        ["bayes", "coin", "--out", "."],
        ["init"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_folder_full_of_foreign_files(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    before = {name: f"my own {name}" for name in NAMES} | {"manifest.json": MANIFEST}
    for name, text in before.items():
        write(tmp_path / name, text)
    assert isinstance(CliRunner().invoke(app, list(map(str, arguments))).exception, UserError)
    assert {name: (tmp_path / name).read_text() for name in before} == before


def test_coin_writes_over_only_its_own_files(tmp_path):
    def coin():
        return CliRunner().invoke(app, ["bayes", "coin", "--tosses", "HT", "--steps", "2", "--out", str(tmp_path)])

    assert [coin().exit_code, coin().exit_code] == [0, 0]
    write(tmp_path / "coin.png", "mine")
    assert (isinstance(coin().exception, UserError), (tmp_path / "coin.png").read_text()) == (True, "mine")
