import json
import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.mark.slow
def test_damaged_files_give_a_result_or_a_refusal(tmp_path):
    pytest.importorskip("resource")
    done = subprocess.run([sys.executable, "-m", "tests.fuzzing", tmp_path, "0", "12"], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    outcome = json.loads(done.stdout)
    assert outcome["faults"] == []
    assert min(outcome["results"], outcome["refusals"]) > 100
