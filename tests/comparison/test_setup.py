"""What `compare` works out from data alone."""

import gzip
import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bench.comparison.setup import plan_comparison
from bench.errors import UserError
from tests.helpers import load, write

N = 60
RNG = np.random.default_rng(0)
COLUMNS = {"height": RNG.normal(170, 9, N).round(1), "income": RNG.permutation(np.arange(N) * 1379 + 9001)}
YES_NO = np.array(["no", "yes"])[np.arange(N) % 2]
COLOURS = np.array(["red", "green", "blue"])[np.arange(N) % 3]


def plan(*data, **options):
    return plan_comparison(list(data), **options)


def entry(*data, **options):
    """The only data set's keys, and what is said of it."""
    comparison = plan(*data, **options)
    [keys], [decisions] = comparison.config["datasets"], comparison.decisions.values()
    return keys, " ".join(decisions)


def saved(folder, name="t.csv", header=True, **columns):
    return write(folder / name, pd.DataFrame(columns).to_csv(index=False, header=header))


@pytest.mark.parametrize(
    ("columns", "header", "label"),
    [
        ({"target": YES_NO, "colour": COLOURS, **COLUMNS}, True, "target"),
        ({"bought": YES_NO, **COLUMNS}, True, "bought"),
        ({**COLUMNS, "colour": COLOURS, "bought": YES_NO}, False, "column_4"),
    ],
)
def test_a_clear_label_is_taken_and_named(tmp_path, columns, header, label):
    keys, decisions = entry(saved(tmp_path, header=header, **columns))
    assert keys["label"] == label
    assert f"The label is '{label}'" in decisions


def test_an_unclear_label_is_refused_with_the_likely_columns(tmp_path):
    with pytest.raises(UserError, match=r"--label\. Likely: 'bought' \(2 values\).* 'colour' \(3 values\)"):
        plan(saved(tmp_path, bought=YES_NO, **COLUMNS, colour=COLOURS))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PassengerId", np.arange(N) + 1),
        ("Account number", RNG.permutation(N) * 977 + 15_000_000),
        ("ref", [f"{number:04d}-QX" for number in range(N)]),
    ],
)
def test_ids_are_left_out_and_whole_measurements_stay(tmp_path, name, values):
    keys, decisions = entry(saved(tmp_path, **COLUMNS, **{name: values}, label=YES_NO))
    assert keys["ignore"] == [name]
    assert f"Left out '{name}', which looks like an id" in decisions


BUNCHED = (55_000 + 6000 * np.random.default_rng(1).normal(size=N)).astype(int)
EVEN = np.random.default_rng(1).choice(np.arange(20_000, 99_000), N, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [("Gehalt", BUNCHED, False), ("Gehalt", np.sort(BUNCHED), False), ("salary", EVEN, False), ("Kunde", EVEN, True)],
)
def test_a_first_column_of_five_digits(tmp_path, name, values, is_id):
    keys, _ = entry(saved(tmp_path, **{name: values}, **COLUMNS, label=YES_NO))
    assert keys.get("ignore", []) == ([name] if is_id else [])


def test_short_phrases_beside_other_columns_are_text_but_codes_are_not(tmp_path):
    titles = [f"{'abcdefghij'[n % 10]}ish {'klmnopq'[n % 7]}pot" for n in np.arange(N) % (2 * N // 3)]
    seats = [f"PC {n}" for n in np.arange(N) % (2 * N // 3)]
    assert entry(saved(tmp_path, title=titles, seat=seats, **COLUMNS, label=YES_NO))[0]["text"] == ["title"]


def test_an_unlabelled_test_file_is_sent_to_predict(tmp_path):
    with pytest.raises(UserError, match=r"(?s)no column 'label'.*`predict`"):
        plan(saved(tmp_path, "a.csv", **COLUMNS, label=YES_NO), test=saved(tmp_path, "b.csv", **COLUMNS))


def test_the_label_of_libsvm_lines_may_be_named_as_in_a_config(tmp_path):
    file = write(tmp_path / "t.svm", "".join(f"{n % 2} 1:{n} 3:0.5\n" for n in range(N)))
    assert entry(file, label="column_1")[0] == entry(file)[0]
    with pytest.raises(UserError, match="libsvm format, so --label cannot apply"):
        plan(file, label="column_2")


def test_a_test_file_may_hold_the_id_too(tmp_path, recwarn):
    train, test = (saved(tmp_path, name, id=np.arange(N), **COLUMNS, label=YES_NO) for name in ("a.csv", "b.csv"))
    keys, _ = entry(train, test=test)
    assert (keys["test"], "split" in keys, len(recwarn)) == (str(test), False, 0)


def test_several_files_are_named_after_themselves(tmp_path):
    files = [saved(tmp_path / folder, "sales.csv", **COLUMNS, label=YES_NO) for folder in "ab"]
    comparison = plan(*files, "digits", seeds=2)
    assert [keys["name"] for keys in comparison.config["datasets"]] == ["sales", "sales_2", "digits"]
    assert comparison.config["datasets"][0]["split"] == {"seeds": [0, 1]}


def test_a_packed_table_is_read_as_the_table(tmp_path):
    plain = saved(tmp_path, **COLUMNS, label=YES_NO)
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.write(plain, "data/t.csv")
        archive.writestr("README.txt", "About the data")
    for packed in (tmp_path / "t.zip", write(tmp_path / "t.csv.gz", gzip.compress(plain.read_bytes()))):
        assert entry(packed)[0] == entry(plain)[0] | {"path": str(packed)}


def test_images_of_mixed_sizes_are_resized_in_a_folder_or_an_archive(tmp_path):
    for number in range(12):
        picture = io.BytesIO()
        Image.new("RGB", (20 + 10 * (number % 3), 24), (20 * number, 9, 99)).save(picture, "PNG")
        write(tmp_path / "pets" / "ab"[number % 2] / f"{number}.png", picture.getvalue())
    for path in (tmp_path / "pets", shutil.make_archive(tmp_path / "pets", "gztar", tmp_path, "pets")):
        keys, decisions = entry(path)
        assert (keys["name"], keys["loader"], keys["size"], keys["color"]) == ("pets", "images", [30, 24], True)
        assert "differ in size, and are resized to 30x24" in decisions


def test_folders_of_documents(tmp_path):
    for number in range(12):
        write(tmp_path / "ab"[number % 2] / f"{number}.txt", f"letter number {number}")
    assert entry(tmp_path)[0]["loader"] == "text"


def test_reference_models_run_only_where_they_are_cheap():
    def reference_models(rows, classes):
        models = plan(np.zeros((rows, 100), np.float32), np.arange(rows) % classes).config["models"]
        return [model["model"] for model in models if isinstance(model, dict)]

    assert reference_models(500, 2) == ["logistic", "boosting"]
    assert reference_models(500, 50) == ["logistic"]
    assert reference_models(5000, 100) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "lable"}, "no column 'lable' for --label.*'label'"),
        ({"label": "label", "ignore": "label"}, "only one of"),
        ({"metric": "acuracy"}, "'accuracy'"),
        ({"seeds": 0}, "--seeds is the number of splits"),
        ({"folds": 50}, "--folds 50 is too many for this data, which can fill at most 30"),
        ({"folds": 1}, "--folds is the number of splits, from 2"),
    ],
)
def test_mistakes_name_the_flag(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        plan(saved(tmp_path, **COLUMNS, label=YES_NO), **options)


@pytest.mark.parametrize(
    ("sizes", "options", "split"),
    [
        ([150, 150], {}, {"folds": 5, "seeds": [0, 1]}),
        ([400, 400], {}, {"folds": 5, "seeds": [0]}),
        ([2000, 40], {}, {"folds": 5, "seeds": [0]}),
        ([2000, 40], {"metric": "average_precision"}, {"folds": 5, "seeds": [0, 1]}),
        ([400, 400], {"folds": 10}, {"folds": 10, "seeds": [0]}),
        ([400, 400], {"seeds": 3}, {"seeds": [0, 1, 2]}),
        ([400, 400], {"folds": 4, "seeds": 3}, {"folds": 4, "seeds": [0, 1, 2]}),
        ([50, 3], {}, {"folds": 3, "seeds": [0, 1]}),
        ([50, 50, 3], {}, {"folds": 5, "seeds": [0, 1]}),
        ([50, 50, 3], {"metric": "macro_f1"}, {"folds": 3, "seeds": [0, 1]}),
        ([2] * 30, {}, {"folds": 2, "seeds": [0, 1]}),
        ([50, 50, 1], {}, {"folds": 5, "seeds": [0, 1], "stratify": False}),
    ],
)
def test_it_cross_validates_and_twice_on_small_data(sizes, options, split):
    y = RNG.permutation(np.arange(len(sizes)).repeat(sizes))
    assert entry(RNG.normal(size=(len(y), 3)), y, **options)[0]["split"] == split


@pytest.mark.parametrize(("n_groups", "folds", "seeds"), [(3, 3, [0]), (100, 5, [0, 1]), (600, 5, [0])])
def test_groups_count_in_place_of_rows(n_groups, folds, seeds):
    data = (RNG.normal(size=(1200, 3)), np.arange(1200) // 600, np.arange(1200) % n_groups)
    assert entry(data)[0]["split"] == {"folds": folds, "seeds": seeds}


def test_a_time_column_orders_the_splits_and_is_suggested(tmp_path):
    path = saved(tmp_path, Closed=pd.date_range("2024-01-01", periods=N), **COLUMNS, label=YES_NO)
    assert "'Closed' holds dates" in entry(path)[1]
    keys, decisions = entry(path, time="closed", positive="no")
    assert (keys["split"], keys["positive"]) == ({"method": "time", "by": "Closed", "folds": 5}, "no")
    assert "holds dates" not in decisions
    assert entry(path, time="closed", folds=3)[0]["split"]["folds"] == 3
    with pytest.raises(UserError, match="--time and --test"):
        plan(path, time="closed", test=path)


def test_imbalance_is_noticed_and_the_reference_models_follow_the_metric():
    frame = pd.DataFrame(COLUMNS).assign(label=np.where(np.arange(N) % 10, "no", "yes"))
    assert "10% of the samples are 'yes', and always answering 'no' has an accuracy of 0.900" in entry(frame)[1]
    assert "imbalanced" not in entry(frame, metric="mcc")[1] + entry(frame.assign(label=YES_NO))[1]
    for metric, threshold in {"mcc": "auto", "roc_auc": None}.items():
        assert plan(frame, metric=metric).config["models"][2].get("threshold") == threshold


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"label": YES_NO, **COLUMNS, "stars": COLOURS}, "label"),
        ({"bought": YES_NO, **COLUMNS}, "bought"),
        ({"x": COLOURS, "y": COLOURS[::-1], "class": YES_NO}, "class"),
        ({"review": [f"it was number {n}" for n in range(N)], "Target": YES_NO, "stars": COLOURS}, "Target"),
    ],
)
def test_compare_and_the_loaders_find_the_same_label(tmp_path, columns, label):
    file = saved(tmp_path, **columns)
    assert entry(file)[0]["label"] == label
    for loader in ["table", "text"] if "review" in columns else ["table"]:
        assert load(loader, path=file)[0].schema.label == (label,)


@pytest.mark.parametrize(
    "columns", [{"Class": COLOURS, "Survived": YES_NO}, {"sex": YES_NO, "rings": np.arange(300) % 30}]
)
def test_where_compare_asks_the_loader_takes_the_last_column(tmp_path, columns):
    file = saved(tmp_path, **{name: np.resize(values, 300) for name, values in columns.items()})
    with pytest.raises(UserError, match="not clear which column"):
        plan(file)
    assert load("table", path=file)[0].schema.label == (list(columns)[-1],)


@pytest.mark.parametrize(
    ("n_rows", "one_in", "options", "limit"),
    [
        (60_000, 2, {}, None),
        (200_000, 2, {}, 8000),
        (200_000, 2, {"seeds": 2}, 20_000),
        (200_000, 5, {"metric": "balanced_accuracy"}, 12_500),  # 40,000 * (1/0.2 + 1/0.8) / 4, in five folds
        (200_000, 100, {"metric": "balanced_accuracy"}, None),
        (400_000, 100, {"metric": "balanced_accuracy"}, 40_000),
    ],
)
def test_large_data_is_tested_on_as_many_rows_as_the_verdict_needs(n_rows, one_in, options, limit):
    keys, said = entry((np.arange(n_rows, dtype=float)[:, None], np.arange(n_rows) % one_in == 0), **options)
    assert keys["split"].get("max_test_rows") == limit
    assert (f"only a random {limit or 0:,} " in said) == bool(limit)
