import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import bench
from bench.report import export
from bench.report.blocks import Table
from bench.report.export import latex, latex_table
from bench.report.publish import publish_run
from bench.results.folder import open_for_writing
from tests.helpers import ONE_SPLIT, blobs, cli, measure, write

CLASSES = ["50%_a&b", r"\input{x}$#~^", '[猫]--ą"<|>']


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, (X, y) = tmp_path_factory.mktemp("export"), blobs(gap=0.7)
    dataset = {"name": "../a b", "data": (X, np.array(CLASSES)[y])}
    with open_for_writing(home / "run") as out:
        publish_run(measure(datasets=[dataset], models=["gaussian_nb", "knn"], explain=True, split=ONE_SPLIT), out)
    assert "warning" not in cli("report", home / "run", "--export", home / "paper").stderr
    return home


@pytest.mark.slow
def test_figures_come_as_svg_and_pdf_and_names_stay_text(home):
    svgs = sorted((home / "paper").glob("*.svg"))
    assert {"scores", "confusion", "map", "reliance"} <= {file.stem.rpartition("-")[2] for file in svgs}
    assert all(file.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for file in svgs)
    [map_file] = (home / "paper").glob("*-knn-map.svg")
    assert set(CLASSES[:2]) <= {text.strip() for text in ElementTree.parse(map_file).getroot().itertext()}
    assert "猫" in (home / "paper/captions.md").read_text("utf-8")
    [table] = (home / "paper").glob("*-knn-classes.md")
    assert "<td>50%_a&amp;b</td>" in MarkdownIt("gfm-like", {"linkify": False}).render(table.read_text())
    assert sorted(path.name for path in home.iterdir()) == ["paper", "run"]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_the_tables_compile(home, tmp_path, engine):
    if not shutil.which(engine) or not shutil.which("pdftotext"):
        pytest.skip(f"needs {engine} and pdftotext")
    letters = ["".join(map(chr, range(start, start + 16))) for start in range(32, 0x300, 16)]
    tables = [file.read_text() for file in (home / "paper").glob("*.tex")]
    body = "\n\n".join([*tables, latex_table(Table(["letters"], [[row] for row in letters]))])
    write(tmp_path / "paper.tex", f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}")
    done = subprocess.run(
        [engine, "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, (tmp_path / "paper.log").read_text(errors="replace")[-2000:]
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path).decode(errors="replace")
    assert "50%_a&b" in text.replace("% a", "%_a")  # the default font draws an underscore as a rule


@given(st.text(st.characters(codec="ascii")))
def test_no_special_character_reaches_latex_bare(text):
    rest = latex(text)
    for command in ("$-$", *(f"\\{character}" for character in "#$%&_{}")):
        rest = rest.replace(command, "")
    assert not set(rest) & set("#$%&_~^<>|\n")
    assert rest.count("{") == rest.count("}")


def test_an_export_replaces_only_its_own_files(tmp_path, monkeypatch):
    results, files = None, {"a.tex": "1", "b.tex": "1"}
    monkeypatch.setattr(
        export, "_write", lambda _, folder: [write(folder / name, text) for name, text in files.items()]
    )
    write(tmp_path / "mine.tex", "mine")
    export.export_run(results, tmp_path)
    files = {"a.tex": "2"}
    export.export_run(results, tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.glob("*.tex")} == {"a.tex": "2", "mine.tex": "mine"}
    write(tmp_path / "a.tex", "edited")
    with pytest.raises(bench.UserError, match="already holds a.tex"):
        export.export_run(results, tmp_path)
    assert (tmp_path / "a.tex").read_text() == "edited"
