"""A real kernel runs the example notebook, the examples of docs/how-to/python.md, and classes of a notebook's own."""

import re
import shutil
import sys

import pytest

from tests.helpers import ROOT

OWN_CLASS = """
from sklearn.base import BaseEstimator, TransformerMixin

POWER = 1


class Burden(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(amount=(X.amount / X.income) ** POWER)


def reused():
    model = {"name": "<b>$1-$2", "model": make_pipeline(Burden(), mine)}
    config = {"datasets": [{"data": frame, "label": "repaid"}], "models": [model], "split": {"seeds": [0]}}
    results = bench.run(config, "out", resume=True)
    assert results.runs.status[0] == "ok" and "<b>" not in results._repr_html_()
    return bool(results.runs.reused[0])
"""


@pytest.mark.slow
def test_a_notebook_passes_its_own_objects_and_displays_the_result(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copy(ROOT / "datasets/loans.csv", tmp_path)
    manual = (ROOT / "docs/how-to/python.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    sources = [
        "\n".join(examples),
        OWN_CLASS + "first = reused()",
        "\n\n" + OWN_CLASS + "again = reused()",  # the same class, typed anew on other lines
        "import sys\nPOWER = 2\nprint(first, again, reused(), hasattr(mine, 'classes_'), sys.prefix)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=200)

    *streams, shown = notebook.cells[0].outputs
    assert {output.output_type for output in streams} <= {"stream"}
    assert not re.search("(?i)widget|warning", "".join(output.text for output in streams))
    page = shown.data["text/html"]
    assert re.search(r"(mine|mixed_nb) (beats|leads|and) (mine|mixed_nb)", page)
    assert [part in page for part in ("<table", "<svg", 'class="matrix', "<script")] == [True, True, True, False]
    assert (tmp_path / "model.skops").exists()
    printed = "".join(output.text for output in notebook.cells[-1].outputs if output.name == "stdout")
    assert printed == f"False True False False {sys.prefix}\n"


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples/compare.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("int((answers.cultivar == answers.predicted).sum())"))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=200)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)
    _, compared, _, scaled, _, right = (output.data for output in outputs if "data" in output)
    assert all(name in compared["text/html"] for name in ("auto_nb", "auto_knn", "unscaled_knn"))
    assert "scaled_knn beats knn" in scaled["text/html"]
    assert right["text/plain"] == "5"
    assert (tmp_path / "results/wine/report.html").exists()
