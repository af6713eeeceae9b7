import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import UserError
from bench.data.tables import sheet
from bench.data.tables.notations import parse_number
from tests.helpers import labels_of, load, measure, write

CLEAN = "size,price,colour,label\n1.5,1200,red,yes\n2.25,,blue,no\n-3,15000,red,no\n4,7,,yes\n"
EXPECTED = pd.DataFrame(
    {
        "size": [1.5, 2.25, -3, 4],
        "price": [1200, np.nan, 15000, 7],
        "colour": pd.Categorical(["red", "blue", "red", None]),
    }
)
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("15000", "15.000"),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf and empty rows": CLEAN.replace("\n", "\r\n,,,\r\n\r\n"),
    "title": "Prices in March\nExported by,us\n\n" + CLEAN,
    "excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "capitals": CLEAN.replace("label", "Label"),
    "padding": CLEAN.replace(",", " , "),
    "question marks": CLEAN.replace(",,", ",?,"),
    "nan": CLEAN.replace(",,", ",NaN,"),
    "money": CLEAN.replace("1200", '"$1,200"').replace("15000", '"$15,000.00"').replace("-3", "(3)"),
    "total": CLEAN + "Total,16207,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("-3,", "size,price,colour,label\n-3,"),
    "comment": "# exported today, by us, version two, final\n" + CLEAN,
    "r's row numbers": "".join(f"{n},{line}" if n else line for n, line in enumerate(CLEAN.splitlines(True))),
    "utf-16": CLEAN.encode("utf-16"),
}


def table(tmp_path, content, name="t.csv", **options):
    return load("table", path=write(tmp_path / name, content), **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("label", [(), ("label",)])
def test_every_form_gives_the_clean_result(tmp_path, form, label):
    dataset, _ = table(tmp_path, FORMS[form], label=label)
    pd.testing.assert_frame_equal(dataset.X, EXPECTED)
    assert labels_of(dataset) == ["yes", "no", "no", "yes"]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "arff"])
def test_other_formats(tmp_path, suffix):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), tmp_path / f"t.{suffix}"
    if suffix == "arff":
        head = "@relation t\n@attribute size real\n@attribute price real\n@attribute colour {red,blue}\n"
        write(path, head + "@attribute label {yes,no}\n@data\n" + CLEAN.partition("\n")[2].replace(",,", ",?,"))
    else:
        frame.to_excel(path, index=False, startrow=2) if suffix == "xlsx" else frame.to_parquet(path)
    pd.testing.assert_frame_equal(load("table", path=path)[0].X, EXPECTED)
    with pytest.raises(UserError, match="not.* valid"):
        load("table", path=write(path, "something else"))


def test_a_file_without_a_header_loses_no_row(tmp_path):
    dataset, notes = table(tmp_path, CLEAN.partition("\n")[2])
    assert len(dataset) == 4
    assert "no header" in notes


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("2.25", "two"), "line 3: column 'size'.*'two'"),
        (CLEAN.replace("-3,", "-3,0,"), "line 4: has 5 fields"),
        (CLEAN.replace("blue", '"blue'), "line 3: a quote"),
        ("a;label\n1,234;x\n2,345;y\n3,456;x\n", "line 2.*decimal"),
        ("a,label\n", "no rows"),
        ("a,b\n" + "".join(f"{n},{n}.5\n" for n in range(50)), "does not look like classes"),
        ("a,label\n1,x\n2,x\n", "only one class"),
    ],
)
def test_refusals_name_the_line_and_the_cause(tmp_path, content, words):
    with pytest.raises(UserError, match=words):
        table(tmp_path, content)


def test_codes_among_whole_numbers_are_categories_but_measurements_with_remarks_are_refused(tmp_path):
    def content(number, other):
        cells = [number.format(1000 + 37 * n) if n % 4 else other.format(500 + n) for n in range(80)]
        return "ticket,label\n" + "".join(f"{cell},{n % 2}\n" for n, cell in enumerate(cells))

    dataset, notes = table(tmp_path, content("{}", "PC {}"))
    assert (dataset.schema.columns, "60 numbers with 20 codes" in notes) == ({"ticket": "category"}, True)
    for number, other in [("{}", "about {}"), ("{}", "{} kg"), ("{}.5", "EST {}")]:
        with pytest.raises(UserError, match="holds numbers"):
            table(tmp_path, content(number, other))


@pytest.mark.parametrize(("cell", "has_unit"), [("{} kg", True), ("{}-AB", False)])
def test_a_unit_is_warned_of(tmp_path, cell, has_unit):
    content = "x,label\n" + "".join(f"{cell.format(n)},{n % 2}\n" for n in range(40))
    assert ("Remove the unit" in table(tmp_path, content)[1]) == has_unit


def test_an_empty_label_is_counted_and_samples_keep_their_row(tmp_path):
    dataset, notes = table(tmp_path, CLEAN.replace("blue,no", "blue,"))
    assert dataset.sample_names().tolist() == [0, 2, 3]
    assert "1 row(s) with no label, such as t.csv, line 3" in notes


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("n", str),
        ("k", lambda n: f"K{n * 7}"),
        ("t", lambda n: 1.7e9 + n * n),
        ("d", lambda n: f"2024-01-{n % 9 + 1:02}"),
    ],
)
def test_ids_and_dates_are_warned_of(tmp_path, name, cell):
    content = f"{name},x,label\n" + "".join(f"{cell(n)},{n % 5},{n % 2}\n" for n in range(40))
    assert f"column '{name}' looks like" in (notes := table(tmp_path, content)[1])
    assert "`ignore`" in notes
    assert table(tmp_path, content, ignore=(name,))[1] == ""


def test_options(tmp_path):
    content = "who,zip,note,y\nann,01,it was very good,p\nbo,1,not good at all,q\nAnn,01,we all liked it,p\n"
    test = write(tmp_path / "test.csv", "Y,note,zip,who\nq,far too long for me,2,cy\n")
    dataset, _ = table(tmp_path, content, label=("y",), group="who", categorical=("zip",), test=test)
    assert dataset.X.zip.tolist() == ["01", "1", "01", "2"]
    assert dataset.schema.columns == {"zip": "category", "note": "text"}
    assert (dataset.groups.tolist(), dataset.is_test.tolist()) == ([0, 1, 0, 2], [False, False, False, True])
    with pytest.raises(UserError, match="Did you mean 'note'"):
        table(tmp_path, content, ignore=("notes",))


def test_several_label_columns_become_soft_labels(tmp_path):
    dataset, notes = table(tmp_path, "x,joy,fear\n1,30,10\n2,0,0\n3,0,2\n", label=("joy", "fear"))
    assert (dataset.classes, dataset.soft_labels.tolist()) == (("fear", "joy"), [[0.25, 0.75], [1, 0]])
    assert "1 row" in notes


def test_an_oversized_table_is_refused(tmp_path):
    with pytest.raises(UserError, match="limit"):
        table(tmp_path, "1," * (sheet.MAX_COLUMNS + 1))


@given(st.integers(-(10**10), 10**10), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, marks[1]) == cents / 100


@pytest.mark.parametrize("name", ["car", "diabetes", "kr.vs.kp", "letter", "mushroom", "nursery", "segment", "vote"])
@pytest.mark.slow
def test_every_sample_table_runs(real, name):
    summary = measure(
        datasets=[{"loader": "table", "path": real(f"samples/tables/{name}.arff")}],
        models=["gaussian_nb", "mixed_nb", "discretized_nb", "knn"],
        split={"seeds": [0]},
    ).summary
    assert set(summary.status) == {"ok"}
    assert summary.accuracy.max() > summary.majority_accuracy.max()


def test_the_courses_emotion_tables(real):
    folder, label = real("samples/emotion_tables"), ("anger", "disgust", "fear", "joy", "sad", "surprise")
    entry = {"loader": "table", "path": folder / "train_set.csv", "test": folder / "validation_set.csv", "label": label}
    assert measure(datasets=[entry], models=["multinomial_nb"], metric="pearson").summary.pearson[0] > 0.3
    with pytest.raises(UserError, match="test_set.csv: no row has a label"):
        load("table", path=folder / "train_set.csv", test=folder / "test_set.csv", label=label)


def test_whole_numbers_written_as_floats_are_one_class(tmp_path):
    dataset, notes = table(tmp_path, "x,y\n1,0\n2,0.0\n3,1\n4,1.0\n5,01\n6,0\n7,1\n")
    assert labels_of(dataset) == ["0", "0", "1", "1", "01", "0", "1"]
    assert "'0' = '0.0'" in notes


@pytest.mark.parametrize("value", ["no", "1200"])
def test_a_value_given_as_the_label_does_not_make_its_row_the_header(tmp_path, value):
    with pytest.raises(UserError, match=f"no column '{value}'"):
        table(tmp_path, CLEAN + "5,1200,red,no\n", label=(value,))


def test_a_column_may_be_named_after_one_of_its_values(tmp_path):
    dataset, _ = table(tmp_path, "spam,colour\nspam,red\nham,blue\nspam,red\n", label=("spam",))
    assert labels_of(dataset) == ["spam", "ham", "spam"]


@pytest.mark.parametrize(
    ("header", "cells", "warning"),
    [
        ("a,b,y", "{n}.5 kg,1", "Remove the unit"),
        ("a,b,y", ",1", "'a' has no values"),
    ],
)
def test_doubtful_columns_are_named(tmp_path, header, cells, warning):
    rows = [f"{cells.format(n=n)},{n % 2}" for n in range(30)]
    assert warning in table(tmp_path, "\n".join([header, *rows]))[1]


def test_a_column_of_lists_is_left_out(tmp_path):
    pd.DataFrame({"vector": [[1, 2], [3, 4]], "x": [1, 2], "y": ["a", "b"]}).to_parquet(tmp_path / "t.parquet")
    dataset, notes = load("table", path=tmp_path / "t.parquet")
    assert (list(dataset.X), "'vector' holds lists" in notes) == (["x"], True)


def test_a_test_file_with_other_classes_or_random_splits_is_called_out(tmp_path):
    entry = {"loader": "table", "path": write(tmp_path / "a.csv", CLEAN), "test": tmp_path / "b.csv"}

    def notes(test, **more):
        write(entry["test"], test)
        return " ".join(measure(datasets=[entry], models=["mixed_nb"], **more).manifest["datasets"]["table"]["notes"])

    assert "class that training lacks: 'yes.'" in notes(CLEAN.replace("yes", "yes."))
    assert "pooled" in notes(CLEAN, split={"seeds": [0]})
    with pytest.raises(UserError, match="Spell the classes alike"):
        notes(CLEAN.replace("yes", "good").replace("no", "bad"))


def test_a_refusal_carries_the_warnings_before_it(tmp_path):
    entry = {"loader": "table", "path": write(tmp_path / "a.csv", "x,y\n1,a\n2,\n3,b\n4,\n")}
    with pytest.raises(UserError, match="left out 2 row"):
        measure(datasets=[entry], models=["knn"])


def test_ordinary_columns_get_no_warning(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"price": random.permutation(40) * 137, "colour": ["red", "blue"] * 20, "y": [0, 1] * 20})
    assert table(tmp_path, frame.to_csv(index=False))[1] == ""
    shuffled_ids = frame.assign(price=random.permutation(40)).to_csv(index=False)
    assert "'price' looks like an id" in table(tmp_path, shuffled_ids)[1]


def test_na_among_categories_is_missing_with_a_warning(tmp_path):
    assert "NA in column 'colour' counts as missing" in table(tmp_path, CLEAN.replace("blue", "NA"))[1]


def test_declared_categories_keep_their_case_and_a_plain_object_column_is_kept():
    frame = pd.DataFrame({"gene": pd.Categorical(list("aAaA")), "note": np.array([1, "x", "y", "x"], object)})
    dataset, _ = load("data", data=frame.assign(y=[0, 1, 0, 1]))
    assert (dataset.X.gene.tolist(), dataset.X.note.tolist()) == (list("aAaA"), list("1xyx"))


def test_the_class_of_a_distribution_is_its_top_label(tmp_path):
    dataset, _ = table(tmp_path, "x,joy,fear\n1,30,10\n3,0,2\n", label=("joy", "fear"))
    assert labels_of(dataset) == ["joy", "fear"]


def test_a_sheet_and_a_group_are_found_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for name, rows in (("first", 3), ("second", 4)):
            pd.read_csv(io.StringIO(CLEAN))[:rows].to_excel(book, sheet_name=name, index=False)
    assert load("table", path=path, sheet="second", group="SIZE")[0].groups.tolist() == [0, 1, 2, 3]
    with pytest.raises(UserError, match="Did you mean 'second'"):
        load("table", path=path, sheet="secnd")


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_wide_file_reads_as_its_columns_do_in_a_narrow_one(tmp_path, delimiter, decimal):
    random = np.random.default_rng(0)
    first = pd.DataFrame({"zip": [f"{n:05}" for n in range(995, 1025)], "day": pd.date_range("2024-01-01", periods=30)})
    first = first.assign(kind=list("ab?") * 10, dose=[1.5, np.nan, 3] * 10, label=[0, 1] * 15)
    genes = pd.DataFrame(random.normal(size=(30, 2000)).round(3)).add_prefix("g")
    (narrow, _), (wide, _) = (
        load("table", path=write(tmp_path / "t.csv", table.to_csv(index=False, sep=delimiter, decimal=decimal)))
        for table in (first, first.join(genes))
    )
    pd.testing.assert_frame_equal(wide.X, narrow.X.join(genes))
    assert (wide.classes, wide.y.tolist()) == (narrow.classes, narrow.y.tolist())
