"""What a cell means: dates, non-values, dashes and labels."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import UserError
from bench.runner.workload import _positive_class
from tests.helpers import labels_of, load, measure, write

NAN = np.nan


def column(tmp_path, cells, **options):
    """The values of a feature with these cells, and the warnings."""
    rows = "".join(f'"{cell}",{number % 2}\n' for number, cell in enumerate(cells))
    dataset, notes = load("table", path=write(tmp_path / "t.csv", "x,y\n" + rows), **options)
    return dataset.X.x.tolist(), notes


def labelled(tmp_path, labels, **options):
    rows = "".join(f'{number / 7},"{label}"\n' for number, label in enumerate(labels))
    return load("table", path=write(tmp_path / "t.csv", "x,y\n" + rows), **options)


@pytest.mark.parametrize(
    ("spelling", "days"),
    [
        ("1970-02-13", 43),
        ("1970/2/13", 43),
        ("13.02.70", 43),
        ("2/13/1970", 43),
        ("13-Feb-70", 43),
        ("13FEB1970", 43),
        ("Friday, February 13th, 1970", 43),
        ("1970年2月13日", 43),
        ("Feb 1970", 31),
        ("1970-02-13T18:00:00+06:00", 43.5),
        ("2/13/1970 6:00 PM", 43.75),
        ("Fri Feb 13 06:00:00 +0000 1970", 43.25),
        ("43 days 06:00:00", 43.25),
        ("6:00", 0.25),
        ("6:00 pm", 0.75),
        ("1970-Feb-13", 43),
        ("02/1970", 31),
        ("1970-02", 31),
        ("13 Feb 1970 18:00 GMT+06:00", 43.5),
        ("Fri Feb 13 06:00:00 EST 1970", 43.25),
        ("Feb 13, 1970 at 6:00 a.m.", 43.25),
        ("13. 2. 1970", 43),
        ("1970.02.13 06:00:00,0", 43.25),
    ],
)
def test_a_date_is_days_since_1970(tmp_path, spelling, days):
    assert column(tmp_path, [spelling] * 2)[0] == [days] * 2


def test_eight_digits_are_dates_only_if_all_of_them_can_be(tmp_path):
    cells = list(range(19700101, 19700113))
    assert column(tmp_path, cells)[0] == list(range(12))
    assert column(tmp_path, [*cells, 19700231])[0] == [*cells, 19700231]


def test_day_and_month_are_never_guessed_in_silence(tmp_path):
    cells = ["01/02/1970", "03/01/1970"]
    with pytest.raises(UserError, match="line 2: in column 'x', '01/02/1970' may start with the day.*`day_first"):
        column(tmp_path, cells)
    assert [column(tmp_path, cells, day_first=order)[0] for order in (True, False)] == [[31, 2], [1, 59]]
    assert column(tmp_path, cells, categorical=("x",))[0] == cells
    with pytest.raises(UserError, match="may start with the day"):
        column(tmp_path, [*cells, "13/01/1970", "01/13/1970"])


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["2012-13", "2013-14"], ["10-14", "15-19"], ["May", "June"]])
def test_versions_seasons_ranges_and_months_stay_categories(tmp_path, cells):
    assert column(tmp_path, cells)[0] == cells


@pytest.mark.parametrize(
    "cell", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "#NV", "####", "Err:502", "inf", "unknown", "..", "n.d."]
)
def test_a_non_value_among_numbers_is_missing_and_counted(tmp_path, cell):
    values, notes = column(tmp_path, [*np.arange(25) / 2, *[cell] * 30])
    np.testing.assert_array_equal(values, [*np.arange(25) / 2, *[NAN] * 30])
    assert f"has 30 cell(s) such as {cell!r} (t.csv, line 27)" in notes


def test_unknown_among_a_few_grades_is_a_category(tmp_path):
    assert column(tmp_path, ["1", "2", "unknown"] * 5)[0][:3] == ["1", "2", "unknown"]


@pytest.mark.parametrize(
    ("dash", "options", "value", "words"),
    [
        (" $ -   ", {}, 0, "accounting"),
        (" -   ", {}, 0, "accounting"),
        ("-", {}, NAN, "if they are zeros, set `missing: []`"),
        ("-", {"missing": ()}, 0, "accounting"),
        (" -   ", {"missing": ("-",)}, NAN, ""),
    ],
)
def test_the_accounting_formats_dash(tmp_path, dash, options, value, words):
    values, notes = column(tmp_path, ["1,200.50", dash, "3.00"], **options)
    np.testing.assert_array_equal(values, [1200.5, value, 3])
    assert words in notes


@pytest.mark.parametrize("one", ["1.0", "+1", "1.000000000000000000e+00", "1,0"])
def test_one_number_is_one_label_and_1_is_positive(tmp_path, one):
    assert labels_of(labelled(tmp_path, ["1", "1", one, "0.0"])[0]) == ["1", "1", "1", "0"]
    dataset, _ = labelled(tmp_path, [one, one, "-1"])
    assert _positive_class(dataset, None) == _positive_class(dataset, "1.0") == dataset.y[0]


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        (["hid", "hId", "hed", "hEd"] * 5, 4),
        (["a", "A", "b"] * 5, 3),
        (["hid", "hed"] * 20 + ["hId"], 2),
        (["spam", "Spam", "SPAM", "ham"] * 5, 2),
        (["y", "Y", "n", "N"] * 5, 2),
    ],
)
def test_case_tells_classes_apart_only_where_it_is_no_slip(tmp_path, labels, count):
    assert len(labelled(tmp_path, labels)[0].classes) == count
    assert len(labelled(tmp_path, labels, exact_case=False)[0].classes) == 2


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ([f"{5 + number % 15 / 10}" for number in range(60)], "continuous measurement"),
        (["red", "blue", "red;blue"] * 5, "lists of labels"),
        (["['a', 'b']", "['c']"] * 5, "lists of labels"),
        (["a", "b", "#REF!"] * 5, "left out 5 row"),
    ],
)
def test_doubtful_labels_are_named(tmp_path, labels, words):
    assert words in labelled(tmp_path, labels)[1]


@pytest.mark.parametrize("labels", [["[0, 5)", "[5, 9)"], ["Paris, France", "Lyon, France"], ["0.5", "1.0", "1.5"]])
def test_ordinary_labels_are_kept_without_a_word(tmp_path, labels):
    dataset, notes = labelled(tmp_path, labels * 5)
    assert (set(dataset.classes), notes) == (set(labels), "")


def test_classes_in_the_first_column_are_pointed_out(tmp_path):
    rows = "".join(f"{'AB'[number % 2]},{number % 5},{number % 3}\n" for number in range(12))
    assert "'column_1' is a feature. Set `label`" in load("table", path=write(tmp_path / "t.data", rows))[1]


def test_a_class_with_no_test_row_and_negative_test_counts_are_named(tmp_path):
    X, y = np.arange(100)[:, None], ["a", "b"] * 49 + ["rare"] * 2
    results = measure(datasets=[{"name": "d", "data": (X, y)}], models=["knn"], split={"seeds": [0]})
    assert "no split has a test row of the class 'rare'" in results.manifest["datasets"]["d"]["notes"][0]
    train, test = write(tmp_path / "a.csv", "x,z,y\n1,5,a\n6,2,b\n"), write(tmp_path / "b.csv", "-4,1,a\n3,1,b\n")
    models = ["multinomial_nb", {"model": "complement_nb", "engine": "sklearn"}, "gaussian_nb"]
    runs = measure(datasets=[{"loader": "table", "path": train, "test": test}], models=models).runs
    assert runs.message.str.contains("negative values").tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0:05", "42:37", "125:00"], [5, 2557, 7500]),
        (["59:30", "1:02:15"], [3570, 3735]),
        (["1:23.5", "2:00.25"], [83.5, 120.25]),
        (["9:30", "100:00:30", "-0:00:30"], [34200, 360030, -30]),
        (["1h 30m", "45 min", "2h5m", "PT1M30S"], [5400, 2700, 7500, 90]),
    ],
)
def test_durations_are_numbers_however_long(tmp_path, cells, seconds):
    np.testing.assert_allclose(np.multiply(column(tmp_path, cells)[0], 86_400), seconds)


@given(st.integers(1951, 2010), st.integers(0, 39), st.sampled_from(["%d/%m/%y", "%d-%b-%y", "%b %d, %y"]))
def test_years_of_two_digits_stay_in_order(tmp_path, first, span, form):
    days = [date(year, 3, 25) for year in range(first, first + span + 1)] * 2
    values, notes = column(tmp_path, [day.strftime(form) for day in days])
    assert values == [(day - date(1970, 1, 1)).days for day in days]
    assert f"read as {first} to {first + span}" in notes


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0", "1", "2", "3+"], [0, 1, 2, 3]),
        (["<5", "5", "10", ">10", "10 or more", "≤ 4"], [4.5, 5, 10, 10.5, 10, 4]),
        (["<0,01", "0,01", "2,5"], [0.005, 0.01, 2.5]),
        (["1,000+", "10+", "5,000,000+"], [1000, 10, 5e6]),
    ],
)
def test_a_bound_is_a_number_in_its_order(tmp_path, cells, values):
    parsed, notes = column(tmp_path, cells)
    assert (parsed, "bound(s)" in notes) == (pytest.approx(values), True)


@pytest.mark.parametrize(
    "cells", [["<30", "30-50", "50+"], ["A+", "B+", "O"], ["<=50K", ">50K"], ["3,400", "Up", "It"]]
)
def test_words_stay_words_beside_a_bound_or_a_doubtful_number(tmp_path, cells):
    assert column(tmp_path, cells * 3)[0] == cells * 3


def test_zero_padded_codes_are_categories_unless_they_are_named_as_numbers(tmp_path):
    codes = ["391", "030", "004", "508"]
    assert column(tmp_path, codes)[0] == codes
    assert column(tmp_path, codes, numeric=("x",))[0] == [391, 30, 4, 508]
    assert column(tmp_path, ["07", "12", "45"])[0] == [7, 12, 45]
    assert column(tmp_path, ["007.5", "012.0"])[0] == [7.5, 12]
    late = [f"{99_999 - number:05}" for number in range(0, 99_000, 30)]
    assert (
        load("table", path=write(tmp_path / "t.csv", "x,y\n" + "".join(f"{code},{code[-2] < '5'}\n" for code in late)))[
            0
        ].X.x.tolist()
        == late
    )


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Yes", "No"] * 9 + ["Y", "n"], ("No", "Yes")),
        (["TRUE", "FALSE"] * 9 + ["1", "0", "yes", "no"], ("FALSE", "TRUE")),
        (["yes", "no", "maybe"] * 9 + ["y"], ("maybe", "no", "yes")),
        (["Ναι", "Όχι"] * 9 + ["ΝΑΙ", "ΟΧΙ"], ("Όχι", "Ναι")),
        (["T", "F", "N"] * 9, ("F", "N", "T")),
        (["yes", "no", "up", "down", "y", "n"] * 9, ("down", "n", "no", "up", "y", "yes")),
        (["0", "1"] * 9 + ["NA", "None", "nan", "-"], ("0", "1")),
        (["NA", "EU"] * 9, ("EU", "NA")),
        (["1", "None"] * 9, ("1", "None")),
    ],
)
def test_spellings_of_yes_and_no_and_of_a_gap_are_no_classes(tmp_path, labels, classes):
    dataset, notes = labelled(tmp_path, labels)
    assert (dataset.classes, bool(notes)) == (classes, len(classes) < len(set(labels)))
