"""What the sentences, tables and pictures claim is what the numbers say."""

import shutil
from base64 import b64decode
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.ticker import MaxNLocator
from PIL import Image

from bench.gate.findings import Finding, headline, junit_xml
from bench.report.blocks import linear_axis
from bench.report.publish import rebuild_reports
from bench.report.sections.cautions import cautions_for
from bench.report.sections.verdict import next_steps
from bench.report.writers import report_html
from bench.utils.wording import duration
from tests.helpers import LOANS, ONE_SPLIT, ROOT, blobs, cautions_on, measure, verdict_on


def test_the_sentence_is_from_the_winners_side():
    results = measure(datasets=[blobs()], models=["majority", "knn"])
    results.runs[["fit_seconds", "predict_seconds"]] = np.repeat([[6.0, 1.0], [2.0, 20.0]], 10, axis=0)
    pair, sentence = results.comparisons.iloc[0], verdict_on(results)
    assert f"difference {-pair.difference:+.3f}, 95% interval {-pair.high:+.3f} to {-pair.low:+.3f}" in sentence
    assert sentence.endswith("knn is 3.0x faster to prepare and fit, and 20x slower to predict.")


def test_a_tie_is_no_lead():
    results = measure(datasets=[blobs()], models=["knn", {"model": "knn", "name": "same"}], split=ONE_SPLIT)
    assert verdict_on(results).startswith("knn ties with same, so")


@pytest.mark.parametrize(("accuracy", "cautions"), [(0.805, 1), (0.83, 0)])
def test_barely_is_a_tenth_of_the_majoritys_errors(accuracy, cautions):
    results = measure(datasets=[blobs(gap=9)], models=["knn", "gaussian_nb"], split=ONE_SPLIT)
    results.runs[["accuracy", "balanced_accuracy", "majority_accuracy"]] = [[accuracy, 0.8, 0.8], [0.9, 0.9, 0.8]]
    found = cautions_on(results)
    assert [text.startswith("knn barely beats") for text in found] == [True] * cautions


def test_each_data_set_has_its_own_failures_warnings_and_mistakes():
    datasets = [{"name": "signed", "data": blobs(gap=0.5)}, LOANS]
    results = measure(datasets=datasets, models=["knn", "gaussian_nb", "multinomial_nb"], split=ONE_SPLIT)
    assert ["negative" in str(cautions_on(results, name)) for name in ("signed", "table")] == [True, False]
    page = report_html(results, {})
    assert "swamps" in page and "the ranks are by family" in page
    first, second = page.split('id="data-2"')
    assert "income: " not in first and "income: " in second.partition("Most often misclassified")[2]


def test_a_mistakes_thumbnail_is_small_and_keeps_its_colours():
    images = np.zeros((20, 300, 150, 3), np.uint8)
    images[..., 0] = 230 + np.arange(20)[:, None, None]
    mistakes = measure(datasets=[(images, np.arange(20) % 2)], models=["knn"], split=ONE_SPLIT).mistakes
    picture = Image.open(BytesIO(b64decode(mistakes.image[0])))
    assert (picture.size, picture.getpixel((0, 0))) == ((56, 112), (230 + int(mistakes["sample"][0]), 0, 0))


def test_a_cell_that_gains_on_one_metric_and_loses_on_another_fails():
    findings = [Finding(kind, "d", "m", "seed 0", "") for kind in ("improvement", "regression")]
    assert headline(findings) == "Regression check FAILED: 1 regressed, 1 improved"
    assert ElementTree.fromstring(junit_xml(findings)).get("failures") == "1"


def test_durations():
    assert list(map(duration, [0.00123, 0.0456, 0.9999, 12.34, 4321])) == [
        *("1.2 ms", "45.6 ms", "1 s", "12.3 s", "4,321 s")
    ]


def test_a_leak_comes_first_and_holds_back_the_advice():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["lag", "change"])
    dataset = {"name": "d", "data": frame.assign(up=frame.change > 0), "label": "up"}
    results = measure(datasets=[dataset], models=["multinomial_nb", "gaussian_nb", "knn"], split=ONE_SPLIT)
    cautions = cautions_for(data := results.datasets["d"])
    assert ["leak" in cautions[0].text, "skipped" in cautions[-1].text] == [True, True]
    assert next_steps(data, cautions) == ("Deal with the first caution and run again, before you choose a model.", "")


def test_a_run_of_format_1_gets_todays_report(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/format_1/run", tmp_path / "run")
    rebuild_reports(folder)
    page = (folder / "report.html").read_text()
    assert all(words in page for words in ("No clear winner", "They disagree on 1 of 8", "run with --explain"))


@given(st.integers(-9999, 9999), st.integers(0, 9999), st.integers(-5, 5))
def test_an_axis_has_the_ticks_that_matplotlib_would_give_it(start, length, exponent):
    axis = linear_axis("", np.array([start, start + length]) * 10.0**exponent + 0.123 * 10.0**exponent)
    theirs = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(axis.low, axis.high)
    margin = (axis.high - axis.low) * 1e-4  # a tick on the very edge may go either way
    inside = [
        [tick for tick in ticks if axis.low + margin < tick < axis.high - margin] for ticks in (axis.marks, theirs)
    ]
    np.testing.assert_allclose(*inside, atol=margin)
    np.testing.assert_allclose(
        [float(text.replace(",", "")) for text in axis.marks.values()], list(axis.marks), atol=margin
    )
