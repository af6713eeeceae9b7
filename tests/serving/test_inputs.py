"""`predict` reads by what training showed, and labels every row."""

import gzip
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import UserError
from tests.dialects import DIALECTS, random_table
from tests.helpers import COMMAND, arrays_entry, blobs, cli, load, predicted, reopened, trained, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def on_table(tmp_path, content, name="t.csv", loader="table", model="mixed_nb", **options):
    return trained({"loader": loader, "path": write(tmp_path / name, content), **options}, model)


@settings(max_examples=25)
@given(st.integers(0, 10_000), DIALECTS)
def test_the_training_file_and_each_of_its_rows_get_the_fitted_pipelines_answers(tmp_path, seed, dialect):
    frame = random_table(seed, 24)
    fitted = on_table(tmp_path, dialect.content(frame), label=dialect.label)
    expected = fitted.apply(load("table", path=tmp_path / "t.csv", label=dialect.label)[0].X)
    model, (head, rows) = reopened(fitted, tmp_path), dialect.lines(frame)
    singles = [
        write(tmp_path / f"{n}.csv", "".join([*head, row]).encode(dialect.encoding)) for n, row in enumerate(rows[:8])
    ]
    pd.testing.assert_frame_equal(predicted(model, tmp_path / "t.csv")[0], expected)
    pd.testing.assert_frame_equal(predicted(model, *singles)[0], expected[:8])


def test_thousands_stay_thousands(tmp_path):
    model = on_table(tmp_path, "price;y\n3.100;high\n2.900,50;high\n3.000;high\n3,1;low\n2,9;low\n4;low\n")
    assert predicted(model, write(tmp_path / "new.csv", "price\n3.100\n3,2\n"))[0].predicted.tolist() == ["high", "low"]
    assert predicted(model, write(tmp_path / "new.csv", "price\n3.1\n"))[0].predicted.tolist() == ["low"]
    assert model.predict([{"price": "3.100"}, {"price": 3.1}][:1]).tolist() == ["high"]
    with pytest.raises(UserError, match="line 3: '3.100' in column 'price' may be a fraction or thousands"):
        predicted(model, write(tmp_path / "new.csv", "price\n3.1\n3.100\n"))


DAMAGE = "damage,age,price,y\n" + "Partial,1,5,n\nTotal,9,7,p\nMinor,2,6,n\n" * 3


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("Minor,1,5\nTotal,4,90\n", 2),
        ("Minor,1,5\nPartial,,\n", 2),
        (",,5\n,,\nMinor,1,5\n\n", 3),
        ("Minor,1,5\nSource: our own books\n", 1),
    ],
)
@pytest.mark.parametrize("header", ["damage,age,price\n", ""])
def test_every_row_gets_one_answer(tmp_path, header, rows, count):
    assert len(predicted(on_table(tmp_path, DAMAGE), write(tmp_path / "new.csv", header + rows))[0]) == count


def test_without_a_header_the_labels_place_is_skipped(tmp_path):
    model = on_table(tmp_path, "a 1 9\nb 9 1\na 2 8\nb 8 2\n", "t.data", label="column_1")
    for rows in ("? 1 9\n? 9 1\n", "1 9\n9 1\n", "1,9\n9,1\n"):
        assert predicted(model, write(tmp_path / "new.data", rows))[0].predicted.tolist() == ["a", "b"]


def test_a_short_file_is_read_in_trainings_encoding(tmp_path):
    model = on_table(tmp_path, "动物,y\n猫,a\n狗,b\n".encode("gbk"), encoding="gbk", header=True)
    for encoding in ("gbk", "utf-8"):
        assert predicted(model, write(tmp_path / "n.csv", "动物\n狗\n".encode(encoding)))[0].predicted.tolist() == ["b"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("t.txt", "{}\t{}\n"),
        ("t.data", "{1},{0}\n"),
        ("t.csv", "{},{}\n"),
        ("t.txt", "__label__{} {}\n"),
        ("t.jsonl.gz", '{{"label": "{}", "text": "{}"}}\n'),
    ],
)
def test_a_file_of_texts_is_read_as_in_training(tmp_path, name, line):
    rows = [("spam", "win free cash"), ("ham", "no spam at lunch"), ("spam", "free ham"), ("ham", "at noon")] * 2
    content = "".join(line.format(*row) for row in rows).encode()
    content = gzip.compress(content) if name.endswith(".gz") else content
    model = on_table(tmp_path, content, name, "text", "multinomial_nb")
    expected = model.apply(np.array([text for _, text in rows], dtype=object))
    pd.testing.assert_frame_equal(predicted(model, tmp_path / name)[0], expected)


X, Y = blobs(30)
PICTURES = np.random.default_rng(0).integers(0, 255, (30, 4, 5), dtype=np.uint8)


@pytest.mark.parametrize(
    "samples", [X, np.where(X > 3, np.nan, X), PICTURES, np.array([f"n{'x' * n}" for n in range(30)])]
)
def test_the_npz_that_it_was_trained_on(tmp_path, samples):
    entry = arrays_entry(tmp_path, samples, Y)
    model = trained(entry, {"model": "knn", "params": {"n_neighbors": 1}})
    pd.testing.assert_frame_equal(
        predicted(model, entry["path"])[0], model.apply(load("arrays", path=entry["path"])[0].X)
    )


def test_libsvm_rows_keep_trainings_features(tmp_path):
    model = on_table(tmp_path, "1 1:5\n2 2:5 3:1\n1 1:4\n2 2:4\n", "t.svm", model="multinomial_nb")
    assert predicted(model, write(tmp_path / "n.svm", "0 2:9\n1:3 7:1\n"))[0].predicted.tolist() == ["2", "1"]


def test_a_redirect_gets_utf8_whatever_the_systems_encoding(tmp_path):
    on_table(tmp_path, "x,y\n1,猫\n2,猫\n8,犬\n9,犬\n").save(tmp_path / "m")
    done = subprocess.run(
        [*COMMAND, "predict", tmp_path / "m", "-", "--brief"],
        input=b"x\n1\n",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert done.stdout.decode() == "sample,y\n0,猫\n"


WEIGHTS = "kg;label\n" + "".join(f"{1 + 4 * (n % 2)},{n}5;{('light', 'heavy')[n % 2]}\n" for n in range(10))


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_typed_number_is_never_parsed_again(tmp_path, options):
    model, new = on_table(tmp_path, WEIGHTS, **options), pd.DataFrame({"kg": [1.125, "1,2", 5.125]}, dtype=object)
    new.to_excel(tmp_path / "new.xlsx", index=False)
    new.to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    new.to_json(tmp_path / "new.json", orient="split", index=False)
    for name in ("new.xlsx", "new.jsonl", "new.json"):
        assert predicted(model, tmp_path / name)[0].predicted.tolist() == ["light", "light", "heavy"]
    assert model.predict(new).tolist() == ["light", "light", "heavy"]
    new.assign(label=["light", "light", "heavy"]).to_excel(tmp_path / "test.xlsx", index=False)
    dataset, _ = load("table", path=tmp_path / "t.csv", test=tmp_path / "test.xlsx", **options)
    assert dataset.X.kg.tolist()[-3:] == [1.125, 1.2, 5.125]


@pytest.mark.parametrize(
    ("first", "second", "new"),
    [("07/31/60", "01/01/79", "01/01/61"), ("1:05", "59:30", "3:00"), ("007", "020", 7), ("1", "5+", "<2")],
    ids=["century", "minutes", "code", "bound"],
)
def test_one_new_cell_is_read_as_training_read_its_column(first, second, new):
    frame = pd.DataFrame({"x": [first, second] * 6, "label": ["first", "second"] * 6})
    model = trained(frame, {"model": "knn", "params": {"weights": "distance"}})
    assert model.predict_proba({"x": new})[0, 0] == 1


def test_the_sheet_to_answer_is_never_chosen_in_silence(tmp_path):
    past = pd.DataFrame({"x": [1, 2, 8, 9], "y": list("aabb")})

    def book(**sheets):
        with pd.ExcelWriter(path := tmp_path / "t.xlsx") as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, index=False)
        return path

    model = trained({"loader": "table", "path": book(Past=past, Open=past[["x"]][:1]), "sheet": "Past"}, "gaussian_nb")
    predictions, notes = predicted(model, tmp_path / "t.xlsx")
    assert (len(predictions), "read the sheet 'Open'" in notes, "not 'Past'" in notes) == (1, True, True)
    assert "read the sheet 'Past', as in training, and not 'Older'" in predicted(model, book(Older=past, Past=past))[1]
    with pytest.raises(UserError, match="Set `sheet` to one of: May, June"):
        predicted(model, book(Past=past, May=past[["x"]], June=past.assign(y=None)))


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,21,",
        "TOTAL:,,21,",
        "Total,,21,\nAverage,,3.5,",
        ",Total,21,",
        ",,21,",
        ",,,\nGrand total,,21,\nSource: CRM,,,",
    ],
)
def test_a_totals_row_that_training_skipped_gets_no_answer(tmp_path, footer):
    rows = "".join(f"k{n},{'uv'[n % 2]},{n},{'ab'[n > 3]}\n" for n in range(1, 7))
    model = on_table(tmp_path, f"id,kind,x,y\n{rows}{footer}\n", ignore="id")
    assert len(predicted(model, tmp_path / "t.csv")[0]) == 6


def test_a_last_row_that_only_reads_like_a_statistic_gets_an_answer(tmp_path):
    model = on_table(tmp_path, "grade,x,y\n" + "average,1,a\ngood,9,b\n" * 3)
    assert len(predicted(model, write(tmp_path / "new.csv", "grade,x,y\ngood,8,\naverage,2,\n"))[0]) == 2


def test_ids_and_labels_come_out_as_they_went_in_unless_they_could_run(tmp_path):
    on_table(tmp_path, "x,y\n1,+ve\n2,+ve\n8,-ve\n9,-ve\n").save(tmp_path / "m.skops")
    safe, runnable = ["-Xq3_a0", "@home", "+44 20", "'=a", "-", "-1e-5"], ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x!A0"]
    write(tmp_path / "new.csv", "id,x\n" + "".join(f"{name},1\n" for name in safe + runnable))
    done = cli("predict", "m.skops", "new.csv", "--keep", "id", "--brief", cwd=tmp_path)
    assert done.stdout.splitlines()[1:] == [f"{name},+ve" for name in safe + [f"'{name}" for name in runnable]]
    assert "4 cell(s) got an apostrophe" in done.stderr
