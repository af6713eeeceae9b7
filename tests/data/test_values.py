"""What a cell means: dates, non-values, dashes and labels."""

import numpy as np
import pytest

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
    rows = "".join(f'{number % 7},"{label}"\n' for number, label in enumerate(labels))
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
