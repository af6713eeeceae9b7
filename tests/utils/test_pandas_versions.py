"""What must not depend on the version of pandas. Most of it can fail only under the lowest."""

import warnings
from datetime import date

import numpy as np
import pandas as pd

from bench.data.dataset import Notation
from bench.data.tables.notations import to_days
from bench.features.tables import Uncategorise
from bench.results.store import read_csv, write_csv
from bench.utils.spelling import as_strings
from tests.helpers import load, write


def test_a_missing_value_does_not_become_a_word():
    assert as_strings([1, None, "a", np.nan, pd.NA]).fillna("?").tolist() == ["1", "?", "a", "?", "?"]
    table = pd.DataFrame({"shop": pd.Categorical(["a", None])})
    assert Uncategorise().transform(table).shop.fillna("?").tolist() == ["a", "?"]
    assert table.shop.dtype == "category"


def test_every_digit_of_a_float_is_read(tmp_path):
    numbers = np.random.default_rng(0).random(3000)
    write_csv(pd.DataFrame({"x": numbers, "y": ["a", "b"] * 1500}), tmp_path / "a.csv")
    assert read_csv(tmp_path / "a.csv").x.tolist() == numbers.tolist()
    assert load("table", path=tmp_path / "a.csv", label="y")[0].X.x.tolist() == numbers.tolist()


def test_dates_of_any_century_are_read():
    days = [date(9999, 12, 31), date(1600, 2, 29), date(1, 1, 1), date(2024, 2, 29)]
    expected = [(day - date(1970, 1, 1)).days for day in days]
    assert to_days([*map(str, days)], Notation()).tolist() == expected
    assert to_days(["29/2/1600 6:00 PM", "2024-02-29 00:00:00.000000001"], Notation(day_first=True)).tolist() == [
        expected[1] + 0.75,
        expected[3],
    ]
    assert np.isnan(to_days(["1500-02-29", "9999-13-01", "soon"], Notation())).all()


def test_a_table_with_text_has_one_fingerprint(tmp_path):
    """Or a baseline would hold only under the pandas that made it."""
    rows = "".join(f"{n},{'ab'[n % 2]},{'' if n == 3 else f'one two three {n}'},{n % 2}\n" for n in range(12))
    with warnings.catch_warnings(action="ignore"):
        dataset = load("table", path=write(tmp_path / "a.csv", "n,shop,note,y\n" + rows))[0]
    assert dataset.fingerprint() == "0caa3b8c49859731393ab2dbef805f8b"
