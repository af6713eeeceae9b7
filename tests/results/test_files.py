import json
import os
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.gate.baseline import baseline_of, read_baseline, write_baseline
from bench.report.publish import publish_run
from bench.results.folder import locate, open_for_writing, read_manifest
from bench.results.journal import open_journal
from bench.results.store import confusion_stems, read_csv, write_csv
from tests.helpers import ROOT, write

OURS = {"format_version": 1, "versions": {"nbknn-bench": "1.0.0"}}
FIXTURES = ROOT / "tests/fixtures/format_1"


@given(st.lists(st.text("=+-@'\t1.,\"\r\nNA ", min_size=1, max_size=5), min_size=1, max_size=5))
def test_text_survives_a_csv_file(tmp_path, names):
    write_csv(pd.DataFrame({"seed": 0, "true": names}), tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv").true.tolist() == names


def test_a_spreadsheet_gets_no_formula_but_keeps_numbers(tmp_path):
    write_csv(pd.DataFrame({"=h": ["=1+1", "@x", "-1", "-a"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=h", "'=1+1", "'@x", "-1", "'-a"]


def test_names_never_steer_or_share_a_path():
    stems = confusion_stems(["faces", "Faces", "../x", "a/b", "a_b", "..", "NUL"])
    assert stems["faces"] == "confusion/faces"
    assert len({stem.lower() for stem in stems.values()}) == 7
    assert all(stem.count("/") == 1 and ".." not in stem for stem in stems.values())


def publish(path, **files):
    with open_for_writing(path) as folder, folder.replacing(read_manifest(FIXTURES / "run")) as staged:
        for name, text in files.items():
            write(staged / name, text)


@pytest.mark.parametrize("survives", range(5))
def test_a_crash_at_any_step_of_publishing_leaves_one_whole_set(tmp_path, monkeypatch, survives):
    publish(tmp_path, a="old", b="old", stale="old")
    steps = iter(range(survives))
    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, lambda *paths, real=os.replace: (next(steps), real(*paths)))
        try:
            publish(tmp_path, a="new", b="new")
        except (StopIteration, RuntimeError):
            assert survives < 4
    assert {locate(tmp_path, name).read_text() for name in "ab"} == {"new" if survives else "old"}
    publish(tmp_path, a="newer")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".bench", "a", "manifest.json"]


def test_other_files_are_never_overwritten_or_deleted(tmp_path):
    outside, mine = write(tmp_path / "outside", "mine"), write(tmp_path / "out/b", "mine")
    write(tmp_path / "out/manifest.json", json.dumps(OURS | {"files": ["../outside", str(outside)]}))
    publish(tmp_path / "out", a="run")
    with pytest.raises(bench.UserError, match="already holds b"):
        publish(tmp_path / "out", b="run")
    with pytest.raises(bench.UserError, match="left as it is"):
        write_baseline(read_baseline(FIXTURES / "baseline.json"), mine)
    assert mine.read_text() == outside.read_text() == "mine"


def test_format_1_results_and_baselines_open():
    results = bench.load_results(FIXTURES / "run")
    assert (
        results.summary.accuracy.tolist()
        == results.predictions.eval("true == predicted").groupby(results.predictions.model, sort=False).mean().tolist()
    )
    assert (len(results.runs), len(results.predictions), len(results.comparisons)) == (8, 16, 1)
    assert (
        read_baseline(FIXTURES / "baseline.json").cells.accuracy.tolist()
        == baseline_of(results).cells.accuracy.tolist()
    )


@pytest.mark.parametrize(
    "manifest", sorted(FIXTURES.parent.glob("*/*/manifest.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_every_stored_run_opens_whole_and_makes_a_report(manifest, tmp_path):
    results = bench.load_results(manifest.parent)
    for file in manifest.parent.glob("*.csv"):
        stored = read_csv(file)
        assert (
            getattr(results, file.stem)[stored.columns].astype(str).values.tolist()
            == stored.astype(str).values.tolist()
        )
    with open_for_writing(tmp_path) as folder:
        publish_run(results, folder)
    assert ("Map of" in (tmp_path / "report.html").read_text("utf-8")) == (manifest.parent.name == "explained_run")


def test_newer_or_damaged_files_get_a_message(tmp_path):
    folder = shutil.copytree(FIXTURES / "run", tmp_path / "run")
    write(folder / "runs.csv", "nonsense\n")
    with pytest.raises(bench.UserError, match="runs.csv: is missing or damaged"):
        bench.load_results(folder)
    with pytest.raises(bench.UserError, match="Upgrade"):
        bench.load_results(write(folder / "manifest.json", '{"format_version": 99}').parent)
    for text in ("{", '{"format_version": 1, "data": {}, "cells": []}'):
        with pytest.raises(bench.UserError, match="not a valid baseline"):
            read_baseline(write(tmp_path / "b.json", text))


def test_only_the_apostrophe_that_guards_a_formula_is_taken_off(tmp_path):
    assert read_csv(write(tmp_path / "t.csv", "true\n'tis\n'=1\n")).true.tolist() == ["'tis", "=1"]


@pytest.mark.parametrize("name", ["runs.csv", "predictions.csv"])
@pytest.mark.parametrize("cut", [lambda data: data[:-4], lambda data: data[: data.rindex(b"\n", 0, -1) + 1]])
def test_a_table_cut_short_is_refused_by_name_even_without_checksums(tmp_path, name, cut):
    folder = shutil.copytree(FIXTURES / "run", tmp_path / "run")
    write(folder / name, cut((folder / name).read_bytes()))
    with pytest.raises(bench.UserError, match=f"{name}: is.* damaged"):
        read_baseline(folder)


@pytest.mark.parametrize("name", ["runs.csv", "predictions.csv", "manifest.json"])
def test_a_changed_digit_is_noticed_but_converted_line_ends_are_no_damage(tmp_path, name):
    with open_for_writing(tmp_path) as folder:
        publish_run(bench.load_results(FIXTURES / "run"), folder)
    data = (tmp_path / name).read_bytes()
    write(tmp_path / name, data.replace(b"\n", b"\r\n"))
    assert len(bench.load_results(tmp_path).runs) == 8
    write(tmp_path / name, data.replace(b"4", b"5"))
    with pytest.raises(bench.UserError, match=f"{name}: is.* damaged"):
        bench.load_results(tmp_path)


@pytest.mark.parametrize("damage", [lambda data: b"rubbish" * 999, lambda data: data.replace(b"0.75", b"0.95")])
def test_a_damaged_journal_only_costs_its_cells(tmp_path, damage):
    with open_journal(tmp_path, fresh=True) as journal:
        journal.add("key", {"status": "ok", "accuracy": 0.75}, {})
    write(tmp_path / "cells.sqlite", damage((tmp_path / "cells.sqlite").read_bytes()))
    with open_journal(tmp_path, fresh=False) as journal:
        assert journal.reusable({"key"}) == {}
        journal.add("key", {"status": "ok", "accuracy": 0.75}, {})
        assert journal.reusable({"key"})["key"][0]["accuracy"] == 0.75


def test_a_config_that_was_written_ahead_is_the_runs_until_someone_edits_it(tmp_path):
    with open_for_writing(tmp_path) as folder:
        for text in ("first: 1\n", "second: 2\n"):
            folder.refuse_foreign(["config.yaml"])
            folder.write_ahead("config.yaml", text)
            assert (tmp_path / "config.yaml").read_text() == text
        write(tmp_path / "config.yaml", "mine: 3\n")
        with pytest.raises(bench.UserError, match=r"already holds config\.yaml"):
            folder.refuse_foreign(["config.yaml"])
