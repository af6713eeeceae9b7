"""What every registered step must do. A new one is enrolled by its line in the catalogue."""

import numpy as np
import pandas as pd
import pytest

from bench.pipeline.builder import assemble
from bench.pipeline.recipe import Step
from bench.registry import STEPS, step_factory
from tests.helpers import LIBRARY_TREES, ONE_SPLIT, measure, reopened, trained

LABELS = np.arange(30) % 2


@pytest.fixture(autouse=True)
def small_default_encoder(request, monkeypatch):
    if "embed" in request.node.name:
        monkeypatch.setattr("bench.features.embed.TEXT_ENCODER", str(request.getfixturevalue("text_encoder")))


def kind_of(name):
    if name == "term_weights":
        return "text"
    takes = getattr(step_factory(name), "takes", "numbers")
    return "numbers" if takes in ("columns", "bins") else takes


def samples_of(kind):
    """Two classes that any sensible step keeps apart: red bars that lie, and blue ones that stand."""
    random = np.random.default_rng(0)
    if kind == "text":
        phrases = ("win a free prize", "see you at lunch")
        return np.array([f"{phrases[y]} {'abcde'[n % 5]}" for n, y in enumerate(LABELS)], object)
    if kind == "table":
        return pd.DataFrame({"review": samples_of("text") + [f" {n}" for n in range(30)], "mark": LABELS * 1.0})
    images = random.integers(0, 20, (30, 8, 8, 3), dtype=np.uint8)
    images[LABELS == 0, 2:4, :, 0] = images[LABELS == 1, :, 2:4, 2] = 255
    return images if kind == "images" else random.random((30, 12)) + 5 * LABELS[:, None]


@pytest.mark.parametrize("name", STEPS)
def test_keeps_what_tells_the_classes_apart(name):
    data = (samples_of(kind_of(name)), LABELS)
    runs = measure(datasets=[data], models=[{"model": "knn", "features": [name]}], split=ONE_SPLIT).runs
    assert (runs.message[0], runs.accuracy[0]) == ("", 1)


@pytest.mark.parametrize("name", STEPS)
def test_once_fitted_it_treats_each_row_alone(name):
    """Or test rows would inform each other. A step that claims to learn nothing must not need the fit either."""
    X, chain = samples_of(kind_of(name)), assemble((Step(name),), kind_of(name))
    whole = chain.fit_transform(X, LABELS)
    if not any(step.learns for step in chain.steps):
        chain = assemble((Step(name),), kind_of(name))
    tolerance = 1e-5 if name == "embed" else 1e-9  # a batch's padding moves the last digits
    assert abs(chain.transform(X[3:4]) - whole[3:4]).max() < tolerance


@pytest.mark.parametrize("step", [*STEPS, {"union": ["hog", ["color_histogram", "scale"]]}], ids=str)
@pytest.mark.parametrize("engine", ["fast", "sklearn"])
def test_is_saved(tmp_path, step, engine):
    X = samples_of(kind_of(step) if isinstance(step, str) else "images")
    model = {"model": "knn", "features": [step], "params": {"weights": "distance", "n_neighbors": 20}}
    live = trained((X[:24], LABELS[:24]), model, engine=engine)
    saved = reopened(live, tmp_path, trust=LIBRARY_TREES if engine == "sklearn" else ())
    assert (saved.predict_proba(X[24:]) == live.predict_proba(X[24:])).all()
    assert live.predict(X[24:]).tolist() == [0, 1] * 3
