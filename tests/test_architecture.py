"""The code is laid out, and can be extended, as docs/architecture.md says."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROOT, arrays_entry, cli, write_config

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def test_no_import_runs_against_the_flow(monkeypatch):
    lint_imports = pytest.importorskip("importlinter.cli").lint_imports

    monkeypatch.chdir(ROOT)
    assert lint_imports(no_cache=True) == 0


def test_no_module_imports_an_extra_before_it_is_needed():
    program = """
import importlib, pkgutil, sys
import bench
for module in pkgutil.walk_packages(bench.__path__, "bench."):
    if module.name != "bench.__main__":
        importlib.import_module(module.name)
assert not {"networkx", "pgmpy", "distributed", "torch", "transformers", "huggingface_hub"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_the_table_of_layers_is_the_contract():
    [contract] = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    first_cells = re.findall(r"^\| (`.*?) \|", PAGE.partition("## What carries")[0], re.MULTILINE)
    assert ["__main__", *(" | ".join(re.findall(r"\w+", cell)) for cell in first_cells)] == contract["layers"]


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A copy of the project with the page's definitions and registry lines, and no other change."""
    copy = tmp_path_factory.mktemp("project")
    for folder in ("bench", "benchmarks", "tests", "datasets", "configs"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "pyproject.toml", copy)
    for path, definition in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        with (copy / path).open("a") as file:
            file.write(definition)
    for registry, path, line in re.findall(r"In `(\w+)` of `(\S+)`.*\n\n```text\n(.*)\n", PAGE):
        source = (copy / path).read_text("utf-8")
        (copy / path).write_text(
            re.sub(rf"\n({registry} = [{{[]|def {registry}\(.*)\n", rf"\g<0>{line}\n", source), "utf-8"
        )
    with (copy / "bench/report/sections/__init__.py").open("r+") as listing:
        text = listing.read().replace("scores, verdict", "scores, sizes, verdict")
        listing.seek(0)
        listing.write(text)
    return copy


@pytest.mark.slow
def test_the_examples_are_listed_validated_and_run(extended):
    listed = cli("list", cwd=extended).stdout
    assert {"poisson", "brightness", "worst_recall", "ramp", "rows=100"} <= set(listed.split())
    write_config(extended, datasets=["ramp"], models=[{"model": "poisson", "params": {"alpha": 0}}])
    assert "`alpha` of poisson should be greater than 0" in cli("validate", "config.yaml", cwd=extended, code=2).stderr
    datasets = ["ramp", {"loader": "digits", "features": ["brightness"]}]
    models = ["poisson", "knn", {"model": "knn", "name": "k9", "params": {"n_neighbors": 9}}]
    write_config(extended, datasets=datasets, models=models, metric="worst_recall", split={"seeds": [0, 1]})
    printed = cli("run", "config.yaml", cwd=extended).stdout
    assert re.search(r"(knn|k9) leads poisson.*: worst recall", printed)
    assert re.search(r"\n high +50\b", printed)
    assert "| high | 50 |" in (extended / "results/config/summary.md").read_text("utf-8")
    assert "Class sizes" in (extended / "results/config/report.html").read_text("utf-8")
    manifest = json.loads((extended / "results/config/manifest.json").read_text())
    assert manifest["datasets"]["ramp"]["families"]["poisson"] == "nb"


@pytest.mark.slow
def test_the_example_model_is_a_candidate_that_wins_on_counts_and_is_passed_over_on_signed_numbers(extended):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    counts = rng.poisson(rng.uniform(2, 4, (2, 30))[y])
    datasets = [arrays_entry(extended, counts, y, "counts"), arrays_entry(extended, counts - 3.0, y, "signed")]
    write_config(extended, "auto", datasets=datasets, models=["auto_nb"], split={"seeds": [0]})
    cli("run", "auto.yaml", cwd=extended)
    rows = pd.read_csv(extended / "results/auto/candidates.csv").query("candidate == 'Poisson NB'").set_index("dataset")
    assert rows.chosen["counts"].any() and not rows.chosen["signed"].any()
    assert rows.message["signed"].str.contains("needs counts").all()


@pytest.mark.slow
def test_the_examples_are_enrolled_in_the_conformance_tests_and_pass(extended):
    command = [sys.executable, "-m", "pytest", "-v", "tests/registry", "-k", "poisson or brightness or worst_recall"]
    done = subprocess.run(command, cwd=extended, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
    for test in ("checks[poisson]", "add_up[poisson-fast]", "is_saved[fast-brightness]", "gated[worst_recall]"):
        assert f"{test} PASSED" in done.stdout
