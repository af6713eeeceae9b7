"""The example workflow's comment, against a stand-in for `gh`."""

import os
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.helpers import ROOT, write

# It lists the comment 7 once one has been posted.
GH = """#!/bin/bash
case "$*" in
  *--paginate*) if [ -f posted ]; then echo 7; fi ;;
  *) echo "$4 $5" >> calls; cp "${7#body=@}" posted ;;
esac
"""


@pytest.mark.skipif(not shutil.which("bash") or not shutil.which("awk"), reason="needs bash and awk")
def test_one_comment_is_posted_and_then_kept_up_to_date(tmp_path):
    steps = YAML(typ="safe").load(ROOT / ".github/workflows/bench.yml")["jobs"]["regression"]["steps"]
    [step] = (step for step in steps if "comment" in step.get("name", ""))
    assert step["continue-on-error"] and "head.repo.full_name == github.repository" in step["if"]
    write(tmp_path / "bin/gh", GH).chmod(0o755)
    names = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RUNNER_TEMP": str(tmp_path)}
    names |= {"GITHUB_REPOSITORY": "o/r", "PULL": "3"}

    def comment():
        subprocess.run(["bash", "-e", "-c", step["run"]], cwd=tmp_path, env=names, check=True)
        return (tmp_path / "posted").read_text()

    assert "ended without a result" in comment()
    write(tmp_path / "results/ci/regression.md", "FAILED $(touch x)\n")
    write(tmp_path / "results/ci/summary.md", "é long line\n" * 20_000)
    text = comment()
    assert text.startswith("<!-- nbknn-bench -->") and "FAILED $(touch x)" in text and len(text) < 65_536
    assert (tmp_path / "calls").read_text() == "POST repos/o/r/issues/3/comments\nPATCH repos/o/r/issues/comments/7\n"
