import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from bench import models


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", models.__all__)
def test_passes_scikit_learns_checks(name):
    results = check_estimator(getattr(models, name)(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    "model", [models.KNN(0), models.KNN("3"), models.GaussianNB(ddof=-1), models.MultinomialNB(alpha=-1)], ids=repr
)
def test_a_bad_parameter_is_named_with_its_value(model):
    with pytest.raises(ValueError, match=r"(n_neighbors|ddof|alpha).*got"):
        model.fit(np.eye(4), [0, 1, 0, 1])
