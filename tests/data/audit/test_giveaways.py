"""A column that gives the label away is named beside the verdict."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ONE_SPLIT, measure

RNG = np.random.default_rng(0)
SUBJECTS = np.arange(200) // 5
Y = RNG.integers(0, 2, 40)[SUBJECTS]


@pytest.mark.parametrize(
    ("column", "is_leak"),
    [
        (np.where(Y, "closed", "open"), True),
        (Y * 10 + RNG.random(200), True),
        (np.where(Y, np.nan, RNG.random(200)), True),
        (SUBJECTS, True),
        (Y + RNG.normal(size=200), False),
        (RNG.permutation(200), False),
        (RNG.permutation(SUBJECTS), False),
    ],
    ids=["category", "range", "missing", "subject", "useful", "all differ", "unrelated subject"],
)
@pytest.mark.filterwarnings("ignore:.*looks like an id")
def test_only_a_leak_gets_the_caution(column, is_leak):
    frame = pd.DataFrame({"noise": RNG.random(200), "extra": column, "label": Y})
    results = measure(datasets=[{"data": frame}], models=["mixed_nb", "knn"], split=ONE_SPLIT)
    assert ("The column 'extra' alone gives the label of 100.0% of the rows" in str(results)) == is_leak
    assert str(results).count("likely a leak") == is_leak
