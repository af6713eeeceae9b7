import pytest

from bench.utils.fingerprints import module_fingerprint
from tests.helpers import write

FILES = {
    "own_model.py": "import own_package.part\nclass M:\n    def fit(self):\n        import own_lazy\n",
    "own_lazy.py": "raise SystemExit\n",
    "own_package/__init__.py": "",
    "own_package/part.py": "from . import sibling\nfrom .inner import deeper\n",
    "own_package/sibling.py": "try:\n    pass\nexcept ImportError:\n    import own_fallback\n",
    "own_fallback.py": "import importlib, tabnanny\ndef f(): importlib.import_module('own_named')\n",
    "own_named.py": "",
    "tabnanny.py": "",  # the name of a standard module
    "own_package/inner/__init__.py": "",
    "own_package/inner/deep.py": "from ..cousin import K\n",
    "own_package/inner/deeper/__init__.py": "from .. import deep\n",
    "own_package/cousin.py": "K = 1\n",
}


@pytest.mark.parametrize("place", ["project", "site-packages"])
@pytest.mark.parametrize("name", FILES)
def test_the_fingerprint_follows_every_import_without_running_any(tmp_path, monkeypatch, place, name):
    for path, source in FILES.items():
        write(tmp_path / place / path, source)
    monkeypatch.syspath_prepend(tmp_path / place)
    before = module_fingerprint("own_model")
    write(tmp_path / place / "unrelated.py", "")
    assert module_fingerprint("own_model") == before
    write(tmp_path / place / name, FILES[name] + "CHANGED = 1\n")
    assert module_fingerprint("own_model") != before


@pytest.mark.parametrize(
    ("source", "knowable"),
    [
        ("from importlib import import_module\ndef f(name): import_module(name)", False),
        ("import sys\ndef f():\n    sys.path.append('lib')\n    import own_far", False),
        ("import sys\nsys.path.append('lib')\nimport json", True),
        ("try:\n    import own_optional\nexcept ImportError:\n    pass", True),
    ],
)
def test_code_that_hides_what_it_imports_is_new_every_time(tmp_path, monkeypatch, source, knowable):
    monkeypatch.syspath_prepend(write(tmp_path / "own_model.py", source).parent)
    assert (module_fingerprint("own_model") == module_fingerprint("own_model")) == knowable


def test_all_of_an_installed_package_counts_as_it_may_import_by_computed_names(tmp_path, monkeypatch):
    write(tmp_path / "site-packages/own_plugins/__init__.py", "")
    helper = write(tmp_path / "site-packages/own_plugins/helper.py", "K = 1\n")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    before = module_fingerprint("own_plugins")
    write(helper, "K = 2\n")
    assert module_fingerprint("own_plugins") != before
