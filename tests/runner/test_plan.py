import numpy as np
import pytest

import bench
from bench.config.load import load_config
from bench.runner import plan
from tests.helpers import ONE_SPLIT, blobs, measure, trained

X = blobs(60)[0]


@pytest.mark.parametrize(
    ("classes", "named", "positive"),
    [
        (["a", "a", "b"], None, "b"),
        (["b", "b", "a"], None, "a"),
        (["Yes", "Yes", "No"], None, "Yes"),
        (["a", "a", "b"], "A", "a"),
        (["a", "b", "c"], None, None),
    ],
)
def test_the_positive_class_is_the_named_the_usual_or_the_rarer_one(classes, named, positive):
    results = measure(datasets=[{"data": (X, classes * 20), "positive": named}], models=["knn"], split=ONE_SPLIT)
    assert results.manifest["datasets"]["data"]["positive"] == positive
    if positive:
        assert ((results.predictions.p_positive > 0.5) == (results.predictions.predicted == positive)).all()


@pytest.mark.parametrize(("classes", "words"), [(["a", "b", "c"], "needs two classes"), (["b", "b", "c"], "no class")])
def test_a_positive_class_that_cannot_be(classes, words):
    with pytest.raises(bench.UserError, match=words):
        measure(datasets=[{"data": (X, classes * 20), "positive": "a"}], models=["knn"])


def test_the_cells_are_each_split_share_and_model_of_a_data_set_up_to_a_limit(monkeypatch):
    datasets = [{"name": name, "data": (X, np.arange(60) % 2)} for name in "ab"]
    models = ["knn", {"model": "majority", "datasets": ["b"]}]
    config = load_config({"datasets": datasets, "models": models, "learning_curve": [0.2, 0.5]})
    assert [len(planned.cells) for planned in plan.plan_run(config)] == [30, 60]
    monkeypatch.setattr(plan, "MAX_CELLS", 59)
    with pytest.raises(bench.UserError, match="'b' has more than the limit"):
        list(plan.plan_run(config))


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}])
def test_jobs_that_make_no_sense(options):
    with pytest.raises(bench.UserError, match="--jobs"):
        bench.run({"datasets": ["digits"], "models": ["knn"]}, **options)


@pytest.mark.parametrize(("params", "expected"), [({}, 0), ({"pos_label": 1}, 1)])
def test_a_model_is_told_the_positive_class_unless_it_has_its_own(params, expected):
    model = trained({"data": (abs(X), ["a", "b"] * 30), "positive": "a"}, {"model": "boosted_nb", "params": params})
    assert model.pipeline.model.estimator.pos_label == expected
