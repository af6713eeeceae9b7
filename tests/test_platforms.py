"""What only macOS or Windows would run, with a stand-in for what those systems say."""

import io
import os
import shlex
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.cli.arguments import program, with_wildcards
from bench.console import shell_quoted
from bench.runner import machine, pools
from bench.utils import rows
from tests.helpers import LOANS, ONE_SPLIT, cli, trained, write


@pytest.mark.parametrize("chip", ["Apple M1", "Apple M4 Pro"])
def test_an_apple_chip_has_its_own_name(monkeypatch, chip):
    def sysctl(command, **_):
        assert command[1:] == ("-n", "machdep.cpu.brand_string")
        return subprocess.CompletedProcess(command, 0, f"{chip}\n".encode())

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(subprocess, "run", sysctl)
    assert machine.cpu_name.__wrapped__() == chip


@pytest.mark.parametrize("limit", [1, 3])
@pytest.mark.parametrize("holder", ["openmp", "nothing"])
def test_the_engine_keeps_to_the_limit_where_blas_is_not_seen(monkeypatch, holder, limit):
    seen = threadpoolctl.ThreadpoolController().select(user_api=holder)
    monkeypatch.setattr(rows, "_all_pools", lambda: seen)
    monkeypatch.setattr(rows, "_limited", rows._limited.__wrapped__)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "2" if seen else str(limit))
    together = threading.Barrier(limit, timeout=30)

    def block(_):
        together.wait()
        return threading.get_ident(), rows.thread_count()

    with seen.limit(limits=limit), rows.parallel(rows.MIN_ELEMENTS_FOR_THREADS) as each:
        used, nested = zip(*each(block, range(4 * limit)), strict=True)
    assert (len(set(used)), set(nested)) == (limit, {1})


@pytest.mark.parametrize("limit", [1, 64])
def test_a_worker_on_macos_starts_with_accelerates_limit(monkeypatch, limit):
    class Reporter:
        def fit(self, X, y):
            raise RuntimeError(f"limit={os.environ['VECLIB_MAXIMUM_THREADS']}.")

        def predict(self, X):
            return np.zeros(len(X))

    monkeypatch.setattr(pools, "THREADS_ARE_SET_AT_START", True)
    config = {"datasets": [LOANS], "models": [{"model": Reporter()}], "split": ONE_SPLIT, "timing": {"threads": limit}}
    assert f"limit={limit}." in bench.run(config).runs.message[0]


def test_wildcards_are_expanded_as_a_shell_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.csv", "a.csv", "._a.csv", "a.txt", "x [1].csv", "x 1.csv"):
        write(tmp_path / name, "")
    assert with_wildcards(["?.csv", "-", "digits", "*.none"]) == ["a.csv", "b.csv", "-", "digits", "*.none"]
    assert with_wildcards(["*.csv"]) == ["a.csv", "b.csv", "x 1.csv", "x [1].csv"]
    assert with_wildcards(["x [1].*"]) == ["x [1].csv"]


def test_commands_take_wildcards_for_files_but_not_for_columns(tmp_path):
    trained(LOANS, "mixed_nb").save(tmp_path / "m.skops")
    loans = pd.read_csv(LOANS["path"]).rename(columns={"loan_id": "new?.csv"})
    for number in (1, 2):
        loans[number::2].to_csv(tmp_path / f"new{number}.csv", index=False)
    printed = cli("predict", "m.skops", "new*.csv", "--keep", "new?.csv", cwd=tmp_path).stdout
    assert pd.read_csv(io.StringIO(printed))["new?.csv"].tolist() == [*loans.iloc[1::2, 0], *loans.iloc[2::2, 0]]
    assert "new1.csv" in cli("compare", "new*.csv", "--label", "absent", cwd=tmp_path, code=2).stderr


@pytest.mark.parametrize(
    ("argument", "written"),
    [
        (r"results\loans", r"results\loans"),
        (r"C:\my data\a&b's", '"C:\\my data\\a&b\'s"'),
        ("$(calc) it's", "'$(calc) it''s'"),
        ("a b\\", "'a b\\'"),
    ],
)
def test_a_command_to_paste_is_quoted_for_windows(monkeypatch, argument, written):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_quoted(argument) == written


@pytest.mark.skipif(sys.platform == "win32", reason="other quoting")
@given(st.text())
def test_a_command_to_paste_is_quoted_for_other_shells(argument):
    assert shlex.split(shell_quoted(argument)) == [argument]


@pytest.mark.parametrize(
    ("started", "name"), [("/x/bench/__main__.py", "python -m bench"), ("nbknn-bench.exe", "nbknn-bench")]
)
def test_hints_name_the_program_as_it_was_started(monkeypatch, started, name):
    monkeypatch.setattr(sys, "argv", [started])
    assert program() == name
