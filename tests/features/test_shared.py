"""Steps that learn nothing run once for a sample."""

from collections import Counter

import numpy as np
import pytest
from ruamel.yaml import YAML

import bench
from bench.features.images import ColorHistogram, Hog
from bench.features.text import Terms
from tests.helpers import ONE_SPLIT, ROOT, measure, write

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (250, 12, 12, 3), np.uint8)
TEXTS = [f"message {n} {'free prize' if n % 2 else 'see you'}" for n in range(40)]


@pytest.fixture
def calls(monkeypatch):
    """How often each step, with each of its settings, meets each sample."""
    counter = Counter()

    def counting(plain):
        def transform(self, X):
            step = (type(self).__name__, str(vars(self)))
            counter.update((step, sample if isinstance(sample, str) else sample.tobytes()) for sample in X)
            return plain(self, X)

        return transform

    for kind in (Hog, ColorHistogram, Terms):
        monkeypatch.setattr(kind, "transform", counting(kind.transform))
    return counter


def samples_by_step(calls):
    assert set(calls.values()) == {1}
    return sorted((name, count) for (name, _), count in Counter(step for step, _ in calls).items())


@pytest.mark.slow
def test_in_the_tuned_config(calls):
    """Its own steps, models and grids, on small data in place of the named sets."""
    config, labels = YAML(typ="safe").load(ROOT / "configs/tuned.yaml"), np.arange(250) % 2
    _, flowers, sms = config["datasets"]
    config["datasets"] = [
        {"name": "faces", "data": (IMAGES[:130, ..., 0], labels[:130])},
        {"name": "17flowers", "data": (IMAGES, labels), "features": flowers["features"]},
        {"name": "sms", "data": (TEXTS, labels[:40]), "features": sms["features"]},
    ]
    runs = measure(**config, split={"seeds": [0, 1]}, tune_folds=2).runs
    assert set(runs.status) == {"ok"}
    assert samples_by_step(calls) == [("ColorHistogram", 250), ("Hog", 250), ("Terms", 40), ("Terms", 40)]


def test_in_unions_that_learn_in_tuning_in_curves_and_however_many_there_are(calls):
    models = [{"model": "knn", "name": f"{n}", "features": [{"hog": {"orientations": n}}]} for n in range(1, 13)]
    models += [{"model": "knn", "features": [{"union": [["hog", "scale"], "color_histogram"]}]}]
    models += [{"model": "gaussian_nb", "features": ["hog", "pca"], "tune": {"hog.orientations": [4, 9, 20]}}]
    more = {"split": {"seeds": [0, 1]}, "learning_curve": [0.5], "timing": {"repeats": 2}}
    assert set(measure(datasets=[(IMAGES[:30], np.arange(30) % 2)], models=models, **more).runs.status) == {"ok"}
    assert samples_by_step(calls) == [("ColorHistogram", 30)] + [("Hog", 30)] * 13


def test_in_a_tables_text_column(calls, tmp_path):
    table = write(tmp_path / "t.csv", "x,note,y\n" + "".join(f"{n % 3},{t},{n % 2}\n" for n, t in enumerate(TEXTS)))
    measure(datasets=[{"loader": "table", "path": table}], models=["knn", "multinomial_nb"])
    assert samples_by_step(calls) == [("Terms", 40)]


LOGGED = """
from bench.features.images import Hog

class Logged(Hog):
    costly = False

    def transform(self, X):
        with open(__file__ + ".log", "a") as log:
            print(len(X), file=log)
        return super().transform(X)
"""


def test_across_worker_processes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "logged_step.py", LOGGED).parent)
    dataset = {"data": (IMAGES[:30], np.arange(30) % 2), "features": ["logged_step.Logged"]}
    runs = bench.run({"datasets": [dataset], "models": ["knn", "gaussian_nb"]}, jobs=2).runs
    assert (set(runs.status), (tmp_path / "logged_step.py.log").read_text()) == ({"ok"}, "30\n")


def test_every_cell_pays_for_each_part_of_a_union_and_tuning_for_the_losers(monkeypatch, clock):
    for kind, cost in ((Hog, 100), (ColorHistogram, 7)):
        monkeypatch.setattr(kind, "transform", lambda s, X, c=cost, f=kind.transform: clock.spend(c) or f(s, X))
    union = {"model": "knn", "features": [{"union": [["hog", "scale"], "color_histogram"]}]}
    tuned = {"model": "gaussian_nb", "features": ["hog"], "tune": {"hog.orientations": [9]}}
    plain = {"model": "majority", "features": ["color_histogram"]}
    runs = measure(datasets=[(IMAGES[:30], np.arange(30) % 2)], models=[union, tuned, plain], split=ONE_SPLIT).runs
    assert (runs.features_seconds.tolist(), runs.tune_seconds[1], clock.now) == ([107, 100, 7], 0, 107)

    first = [{"model": "knn", "name": f"{n}", "features": [{"hog": {"orientations": n}}]} for n in (3, 4, 5)]
    tuned["tune"] = {"hog.orientations": [3, 4, 5], "var_smoothing": [0.1, 1]}
    runs = measure(datasets=[(IMAGES[:30], np.arange(30) % 2)], models=[*first, tuned], split=ONE_SPLIT).runs
    assert (runs.features_seconds[3], runs.tune_seconds[3]) == (100, 200)


def test_a_step_before_a_union_is_charged_once(monkeypatch, clock):
    monkeypatch.setattr(Hog, "transform", lambda s, X, f=Hog.transform: clock.spend(100) or f(s, X))
    model = {"model": "knn", "features": ["hog", {"union": [[], []]}]}
    assert measure(datasets=[(IMAGES[:30], np.arange(30) % 2)], models=[model]).summary.features_seconds[0] == 100
