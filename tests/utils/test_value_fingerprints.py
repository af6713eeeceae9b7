import pickle
import threading
from copy import deepcopy
from functools import partial
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from bench.utils.fingerprints import Fingerprints, Pickler
from tests.helpers import write


def of(value):
    return Fingerprints().of(value)


def closure(array):
    return lambda X: X * array


HOLDERS = {
    "array": lambda array: array,
    "list": lambda array: array.tolist(),
    "objects": lambda array: array.astype(object),
    "frame": lambda array: pd.DataFrame({"a": array, "b": array.astype(str)}),
    "categories": lambda array: pd.Series(array).astype("category"),
    "sparse": lambda array: sparse.csr_array(array[None]),
    "set": lambda array: set(array.tolist()),
    "object": lambda array: SimpleNamespace(inner=array),
    "closure": closure,
    "partial": lambda array: partial(np.multiply, array),
    "pipeline": lambda array: make_pipeline(FunctionTransformer(), KNeighborsClassifier(metric_params={"w": array})),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_one_value_in_the_middle_of_a_long_array_counts_wherever_it_is_held(holder):
    hold, changed = HOLDERS[holder], np.arange(3000.0)
    changed[1500] += 1e-9
    assert of(hold(np.arange(3000.0))) == of(hold(np.arange(3000.0))) != of(hold(changed))


plain = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.0, 1.0]) | st.text("1,<'", max_size=2)
nested = st.recursive(plain, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(plain, inner))


@given(st.lists(nested, max_size=20))
def test_values_share_a_fingerprint_only_if_they_are_the_same(values):
    assert [of(value) for value in values] == [of(deepcopy(value)) for value in values]
    assert len(set(map(of, values))) == len(set(map(repr, values)))


def test_shape_and_type_count_but_not_the_layout_in_memory():
    X = np.arange(6).reshape(2, 3)
    assert of(X) == of(np.asfortranarray(X))
    assert len({of(X), of(X.reshape(3, 2)), of(X.view(np.uint64))}) == 3


def test_a_cycle_ends_and_what_cannot_be_read_never_matches():
    first, second, lock = [], [], threading.Lock()
    first.append(first)
    second.append(second)
    assert (of(first) == of(second), of(lock) == of(lock)) == (True, False)


NOTEBOOK = """
import functools
import numpy as np
LIMIT = 1
unused = 1
@functools.lru_cache
def helper(x, shift=2): return np.abs(x) + shift
class Base:
    def fit(self): return 3
class Model(Base):
    size = 4
    @functools.cached_property
    def width(self): return 5
    @staticmethod
    def make(): return 6
    def predict(self, X): return [helper(x) > LIMIT for x in X]
"""


def typed(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return of(names["Model"]())


@pytest.mark.parametrize("part", ["LIMIT = 1", "shift=2", "return 3", "size = 4", "return 5", "return 6", "np.abs"])
def test_a_notebooks_class_counts_by_its_code_and_what_that_uses(part):
    assert typed(NOTEBOOK) == typed("\n# moved\n" + NOTEBOOK.replace("unused = 1", "unused = 2"))
    assert typed(NOTEBOOK) != typed(NOTEBOOK.replace(part, f"{part}0"))


def test_a_notebooks_cached_functions_and_properties_can_be_sent():
    names = {"__name__": "__main__"}
    exec(NOTEBOOK, names)
    Pickler(buffer := BytesIO()).dump(names["Model"]())
    model = pickle.loads(buffer.getvalue())
    assert (model.width, model.predict([0])) == (5, [True])


def test_a_notebooks_class_that_imports_by_name_is_new_every_time():
    source = "import importlib\nclass Model:\n    def fit(self): importlib.import_module(self.name)"
    assert typed(source) != typed(source)


def test_a_distribution_counts_by_its_shape_and_not_by_numpys_global_generator():
    before = of(deepcopy(stats.randint(1, 9)))
    np.random.rand()
    assert of(deepcopy(stats.randint(1, 9))) == before != of(stats.randint(1, 8))
    assert of(stats.rv_discrete(values=([1, 2], [0.5, 0.5]))) != of(stats.rv_discrete(values=([1, 3], [0.5, 0.5])))


@pytest.mark.parametrize(
    "source",
    [
        "import {0}.part\nclass Model:\n    def fit(self): return {0}.part.K",
        "from {0}.part import f\nclass Model:\n    def fit(self): return f()",
        "class Model:\n    def fit(self):\n        from {0} import part",
    ],
)
def test_a_module_that_a_notebooks_class_uses_counts(tmp_path, monkeypatch, source):
    package = f"used_{abs(hash(source))}"
    write(tmp_path / package / "__init__.py", "")
    part = write(tmp_path / package / "part.py", "K = 1\ndef f(): return K\n")
    monkeypatch.syspath_prepend(tmp_path)
    before = typed(source.format(package))
    assert typed(source.format(package)) == before
    write(part, "K = 2\ndef f(): return K\n")
    assert typed(source.format(package)) != before
