import pytest

from bench.imports import code_fingerprint
from tests.helpers import write

FILES = {
    "own_model.py": "import own_package.part\nclass M:\n    def fit(self):\n        import own_lazy\n",
    "own_lazy.py": "raise SystemExit\n",
    "own_package/__init__.py": "",
    "own_package/part.py": "from . import sibling\n",
    "own_package/sibling.py": "",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    for name, source in FILES.items():
        write(folder / name, source)
    return folder


@pytest.mark.parametrize("name", FILES)
def test_the_fingerprint_follows_every_local_import(folder, monkeypatch, name):
    monkeypatch.syspath_prepend(folder)
    before = code_fingerprint("own_model.M")
    assert code_fingerprint("own_model.M") == before
    write(folder / name, FILES[name] + "CHANGED = 1\n")
    assert code_fingerprint("own_model.M") != before
