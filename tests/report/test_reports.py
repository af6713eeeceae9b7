import shutil
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scipy import sparse

import bench
from bench.gate.baseline import baseline_of
from bench.gate.check import publish_check
from bench.report.heatmaps import draw_heatmaps
from bench.report.publish import publish_run, rebuild_reports
from bench.results.folder import open_for_writing
from tests.helpers import arrays_entry, blobs, measure

CLASSES = ["$0-$10", "$$", "<b>", "=1+1", "a/b", "猫", "true"]
MODEL = "<script>*x*|[a](b)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with awkward names, two classes and many, a learning curve and a skipped model."""
    home = tmp_path_factory.mktemp("report")
    X, y = blobs(210, classes=7)
    datasets = [
        arrays_entry(home, X, np.array(CLASSES)[y]) | {"name": "../x"},
        arrays_entry(home, X, y > 4, "two"),
        arrays_entry(home, *blobs(300, classes=30), "many"),
    ]
    models = [{"model": "knn", "name": MODEL}, "gaussian_nb", "multinomial_nb", "complement_nb"]
    models.append({"model": "knn", "name": "far", "params": {"n_neighbors": 999}})
    with warnings.catch_warnings(action="error", category=UserWarning), open_for_writing(home / "out") as out:
        warnings.simplefilter("ignore", DeprecationWarning)
        config = {"learning_curve": [0.3], "split": {"seeds": [0, 1, 2]}, "explain": True}
        publish_run(measure(datasets=datasets, models=models, **config), out)
    return home / "out"


def test_names_stay_text(folder):
    assert set(bench.load_results(folder).predictions.query("dataset == '../x'").true) == set(CLASSES)
    assert "'=1+1" in (folder / "per_class.csv").read_text()
    assert not list(folder.parent.glob("x*")) + list(folder.glob("x*"))
    assert "<script>" not in (folder / "report.html").read_text()
    page = MarkdownIt("gfm-like", {"linkify": False}).render((folder / "summary.md").read_text())
    assert "<td>&lt;script&gt;*x*|[a](b)</td>" in page


def test_the_check_is_valid_xml(folder):
    publish_check(folder, baseline_of(bench.load_results(folder)))
    suite = ElementTree.parse(folder / "junit.xml").find("testsuite")
    assert f"../x.{MODEL}" in {case.get("classname") for case in suite}
    assert (suite.get("failures"), int(suite.get("tests"))) == ("0", len(suite))


def test_reports_are_rebuilt_from_the_raw_files_alone(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    derived = ["report.html", "summary.md", "summary.csv", "per_class.csv", "comparisons.csv", "across.csv"]
    derived.append("confusion/two.png")
    for name in derived:
        (copy / name).unlink()
    rebuild_reports(copy)
    assert [name for name in derived if (copy / name).read_bytes() != (folder / name).read_bytes()] == []


def test_rows_of_a_confusion_are_true_classes(folder, tmp_path):
    rows = bench.load_results(folder).predictions.query("dataset == 'many' and model == 'gaussian_nb'")
    counts = pd.read_csv(folder / "confusion/many.csv").query("model == 'gaussian_nb'").iloc[:, 2:]
    assert counts.sum(axis=1).tolist() == [6] * 30
    assert counts.sum().tolist() == np.bincount(rows.predicted.astype(int), minlength=30).tolist()
    draw_heatmaps("d", ["a", "b"], {"m": sparse.csr_array([[0, 5], [0, 5]])}, tmp_path / "h.png")
    dark = np.asarray(Image.open(tmp_path / "h.png").convert("RGB")).astype(int) @ [-1, 0, 1] > 90
    wide = dark[dark.sum(axis=1) > 50]
    assert len(wide) > 1.5 * wide.sum(axis=1).mean()  # a dark column, not a dark row


@pytest.mark.parametrize("n_classes", [2, 152, 900])
def test_a_heatmap_keeps_a_sane_size(tmp_path, n_classes):
    draw_heatmaps(
        "d",
        [f"c{n}" for n in range(n_classes)],
        {"m": sparse.eye_array(n_classes, dtype=int, format="csr")},
        tmp_path / "h.png",
    )
    assert 300 < min(Image.open(tmp_path / "h.png").size) < 1200


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_wide_and_narrow(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for width in (1280, 360):
            page, events = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("request", lambda request, events=events: events.append(request.url))
            page.on("console", lambda message, events=events: events.append(message.text))
            page.goto(address := (folder / "report.html").as_uri())
            assert [event for event in events if not event.startswith("data:")] == [address]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
            assert page.locator(".verdict").first.bounding_box()["y"] < 200
            first = page.locator(".verdict").first
            assert (first.locator("figure").count(), first.locator("li:visible").count()) == (1, 3)
            assert first.locator("li").count() > 3 and first.locator("figure").bounding_box()["y"] < 600
            page.emulate_media(media="print")
            assert first.locator("li").last.evaluate("item => item.checkVisibility()")
            page.emulate_media(media="screen")
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            text = page.inner_text("body")
            for words in (*CLASSES, MODEL, "Learning curves", "Precision and recall", "Spread over", "negative values"):
                assert words in text
            assert "nan" not in text.lower().replace("provenance", "")
        browser.close()
