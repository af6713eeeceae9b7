"""However a table is written, it is the same table."""

import csv
import gzip
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import UserError
from bench.data.tables import delimited
from tests.dialects import DIALECTS, random_table
from tests.helpers import labels_of, load, write

SEEDS = st.integers(0, 10_000)


def table(tmp_path, content, name="t.csv", **options):
    return load("table", path=write(tmp_path / name, content), **options)


def assert_holds(dataset, frame):
    pd.testing.assert_frame_equal(dataset.X.set_axis(frame.columns[:-1], axis=1), frame.iloc[:, :-1], check_exact=True)
    assert labels_of(dataset) == frame.label.tolist()


@st.composite
def drawn_tables(draw):
    """Columns of drawn kinds and cells, as the loader should give them, with the label last."""
    words = st.text("abcéß猫", min_size=1, max_size=5).map("w{}".format)
    awkward = st.sampled_from(["a,b", "c;d", '"so"', "it's", "5'", 'six"', "x|y", "two\nlines", "#", "=1", "3,400"])
    kinds = {
        "whole": st.integers(-999, 999).map(float),
        "fraction": st.integers(-(10**7), 10**7).map(lambda cents: (2 * cents + 1) / 100),
        "code": st.integers(0, 99).map("{:04}".format),
        "category": st.lists(words, min_size=1, max_size=2).map(" ".join),
        "text": st.lists(words | awkward, min_size=3, max_size=6).map(lambda parts: " ".join(["so", *parts, "end"])),
    }
    n, columns = draw(st.integers(6, 12)), {}
    for place, kind in enumerate(draw(st.lists(st.sampled_from(list(kinds)), min_size=2, max_size=5))):
        cells = pd.Series(draw(st.lists(kinds[kind], min_size=n, max_size=n, unique=kind == "text")))
        gaps = draw(st.sets(st.integers(2, n - 1), max_size=0 if kind == "text" else 2))
        columns[f"{kind} {place}"] = cells.mask(cells.index.isin(gaps))
    return pd.DataFrame(columns).assign(label=np.resize(["no", "yes"], n))


@settings(max_examples=120)
@given(drawn_tables(), DIALECTS, st.sampled_from('""\''), st.sampled_from([1, 1, 400]))
def test_a_drawn_table_reads_back_cell_for_cell(tmp_path, frame, dialect, quote, copies):
    def written(cell):
        if isinstance(cell, str) or pd.isna(cell):
            return cell if isinstance(cell, str) else dialect.blank or ("?" if dialect.delimiter == " " else "")
        return f"{cell:.0f}" if cell.is_integer() else dialect.number(cell)

    frame, text = pd.concat([frame] * copies, ignore_index=True), io.StringIO()
    if quote == "'":  # there, a cell that spans lines and holds the delimiter would look like swallowed rows
        frame = frame.replace("\n", " ", regex=True)
    quoting = csv.QUOTE_ALL if dialect.quote_all or quote == "'" else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=dialect.delimiter, quotechar=quote, quoting=quoting, lineterminator="\n")
    writer.writerows([frame.columns, *frame.map(written).to_numpy()])
    content = text.getvalue().replace("\n", dialect.newline).encode(dialect.encoding)
    texts = tuple(frame.filter(like="text")) if copies > 1 else ()  # which repeat too often to be taken for text
    dataset, _ = table(tmp_path, content, text=texts)
    assert labels_of(dataset) == frame.label.tolist()
    assert dataset.X.astype(object).fillna("gap").to_dict("list") == frame.iloc[:, :-1].astype(object).fillna(
        "gap"
    ).to_dict("list")


@settings(max_examples=60)
@given(SEEDS, DIALECTS)
def test_any_dialect_gives_the_same_data(tmp_path, seed, dialect):
    frame = random_table(seed)
    assert_holds(table(tmp_path, dialect.content(frame), label=dialect.label)[0], frame)


FAULTS = [
    "",
    "\n",
    "{0}{0}{0}{0}{0}\n",
    "1{0}2\n",
    "Total{0}{0}{0}{0}{0}\n",
    '1{0}"2\n',
    "x{0}1{0}{0}{0}{0}no\n",
    "#REF!{0}1{0}{0}{0}{0}no\n",
    "header",
    "quoted names",
    'Total{0}1{0}2{0}3{0}4{0}5\n""{0}""{0}""{0}""{0}""{0}""\n',
    " {0} {0} {0} {0} {0} \n",
    "1{0}2{0}3{0}4{0}5{0}6{0}7\n1{0}2{0}3{0}4{0}5\n",
]


@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=2)
@given(SEEDS, DIALECTS, st.sampled_from([258, 600, 2150, 2200]))
def test_a_long_file_gives_the_same_without_its_short_cuts(tmp_path, monkeypatch, fault, seed, dialect, place):
    head, rows = dialect.lines(random_table(seed, 2200))
    content = "".join([*head, *rows[:place], fault.format(dialect.delimiter), *rows[place:]])
    content = content.replace("quoted names", "".join(replace(dialect, quote_all=True).lines(FRAME)[0][-1:]))
    content = content.replace("header", "".join(head[-1:])).encode(dialect.encoding)

    def outcome():
        try:
            dataset, notes = table(tmp_path, content, label=dialect.label)
        except UserError as error:
            return str(error)
        return dataset.fingerprint(), replace(dataset.schema, layout=replace(dataset.schema.layout, encoding="")), notes

    quick = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(delimited, "SAMPLE_ROWS", 10**9)
        assert outcome() == quick


def test_a_long_file_is_parsed_at_once_and_messages_still_name_the_line(tmp_path, monkeypatch):
    rows = [f'{number / 7},"two\nlines",{number % 2:02}\n' for number in range(3000)]
    with monkeypatch.context() as patch:
        patch.setattr(delimited._File, "_shapes", None)
        dataset, _ = table(tmp_path, content := "x,note,y\n" + "".join(rows) + "\n")
    assert (dataset.X.x.tolist(), dataset.classes) == ([number / 7 for number in range(3000)], ("00", "01"))
    content = content.removesuffix("\n")
    with pytest.raises(UserError, match="line 6002: column 'x' holds numbers, but here has 'lots'"):
        table(tmp_path, content + "lots,b,00\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_large_file_is_read_where_it_lies_and_keeps_its_spellings(tmp_path, monkeypatch, newline):
    n = 150_000  # enough for pandas to split it among threads
    flags, grades = np.resize(["TRUE", "false"], n), np.resize(["1", "02", "3"], n)
    towns = np.append(np.resize(["Oslo", "Paris, Texas"], n - 1), "Łódź")
    frame = pd.DataFrame({"flag": flags, "town": towns, "grade": grades, "x": np.arange(n) / 7})
    content = ("\ufeffAn export" + newline * 2 + frame.to_csv(index=False, lineterminator=newline) + newline).encode()
    with monkeypatch.context() as patch:
        patch.setattr(delimited._File, "_shapes", None)
        dataset, _ = table(tmp_path, content, label=("grade",))
    assert labels_of(dataset) == grades.tolist()
    assert table(tmp_path, content[3:], label=("grade",))[0].schema.layout.encoding == "utf-8"
    assert dataset.X.to_dict("list") == frame.drop(columns="grade").to_dict("list")
    with pytest.raises(UserError, match=f"line {n + 4}: column 'x' holds numbers, but here has 'lots'"):
        table(tmp_path, content.rstrip() + f"{newline}TRUE,Oslo,3,lots".encode(), label=("grade",))
    latin = content.replace("Łódź".encode(), "Besançon".encode("cp1252"))[3:]
    assert table(tmp_path, latin, label=("grade",), encoding="cp1252")[0].X.town.iloc[-1] == "Besançon"
    assert "not UTF-8" in table(tmp_path, latin, label=("grade",))[1]


def test_a_row_that_ends_the_sample_is_no_footer(tmp_path):
    rows = [f"a,{number}.5,2" for number in range(3000)]
    rows[2098] = "b,,"
    dataset, notes = table(tmp_path, "\n".join(["y,x,z", *rows]), label=("y",))
    assert (len(dataset), notes) == (3000, "")


def test_a_long_stretch_of_digits_in_a_column_of_words_keeps_its_spelling(tmp_path):
    kinds = np.repeat(["none yet", "007", "7.50"], [3000, 600_000, 3000])
    dataset, _ = table(tmp_path, "x,kind\n" + "".join(f"1.5,{kind}\n" for kind in kinds))
    assert dict(zip(dataset.classes, np.bincount(dataset.y), strict=True)) == {
        "none yet": 3000,
        "007": 600_000,
        "7.50": 3000,
    }


FRAME = random_table(0)
PLAIN = FRAME.assign(day=pd.to_datetime(FRAME.day, unit="D").dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("orient", ["records", "lines", "columns", "index", "split", "table", "lists", "wrapped"])
def test_json_in_each_shape(tmp_path, orient):
    records = json.loads(PLAIN.to_json(orient="records"))
    text = {
        "lines": PLAIN.to_json(orient="records", lines=True),
        "lists": json.dumps({name: [record[name] for record in records] for name in PLAIN}),
        "wrapped": json.dumps({"version": 2, "rows": records}),
        "table": PLAIN.to_json(orient="table", index=False),
    }.get(orient) or PLAIN.to_json(orient=orient)
    assert_holds(table(tmp_path, text, "t.json")[0], FRAME)


def test_nested_json_and_its_limits(tmp_path):
    lines = [json.dumps({"user": {"age": number}, "label": "ab"[number % 2]}) for number in range(4)]
    assert table(tmp_path, "\n".join(lines), "t.jsonl")[0].X.to_dict("list") == {"user.age": [0, 1, 2, 3]}
    with pytest.raises(UserError, match="line 3: is not valid JSON"):
        table(tmp_path, "\n".join([*lines[:2], "{oops", *lines[2:]]), "t.jsonl")
    for deep in ("[" * 100_000, '[{"a":' + '{"a":' * 40 + "1" + "}" * 41 + "]"):
        with pytest.raises(UserError, match="limit of 30 levels"):
            table(tmp_path, deep, "t.json")


def test_packed_files_are_unpacked_anew_if_the_cache_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    packed = gzip.compress(PLAIN.to_json(orient="records", lines=True).encode())
    assert_holds(table(tmp_path, packed, "t.jsonl.gz")[0], FRAME)
    [unpacked] = (tmp_path / "cache").rglob("t.jsonl")
    write(unpacked, unpacked.read_text().replace("yes", "yet"))
    assert_holds(table(tmp_path, packed, "t.jsonl.gz")[0], FRAME)
    with zipfile.ZipFile(tmp_path / "twice.zip", "w") as archive:
        archive.writestr("t.jsonl.gz", packed)
    with pytest.raises(UserError, match="holds another archive"):
        load("table", path=tmp_path / "twice.zip")


def test_arff_as_weka_specifies_it(tmp_path):
    head = "% about\n@RELATION 'a b'\n@attribute\tseen\tdate \"dd/MM/yyyy\"\n@attribute n integer % how many\n"
    rows = "01/02/1970\t1.7\t'50% a'\n02/02/1970, 2, b % checked\n?,3,b,\n03/02/1970,?,b,{2}\n{0 01/01/1970, 1 4}\n"
    dataset, notes = table(tmp_path, head + "@attribute class{'50% a' b}\n@data\n" + rows, "t.arff")
    np.testing.assert_array_equal(dataset.X, [[31, 1.7], [32, 2], [np.nan, 3], [33, np.nan], [0, 4]])
    assert (labels_of(dataset), "weights, which are not used" in notes) == (["50% a", "b", "b", "b", "50% a"], True)


def test_libsvm(tmp_path):
    test = write(tmp_path / "t.t", "-1 4:2\n")
    dataset, _ = table(tmp_path, "+1 1:0.5 3:-1 # note\n-1 2:1e2\n1 qid:3 1:1\n", "t", test=test)
    assert dataset.X.tolist() == [[0.5, 0, -1, 0], [0, 100, 0, 0], [1, 0, 0, 0], [0, 0, 0, 2]]
    assert (labels_of(dataset), dataset.is_test.sum()) == (["1", "-1", "1", "-1"], 1)
    with pytest.raises(UserError, match="line 3: is not valid in the libsvm format"):
        table(tmp_path, "1 1:1\n2 1:2\n1 2:x\n2 1:1\n")
    with pytest.raises(UserError, match="limit"):
        table(tmp_path, "1 1:1\n2 2000000000:2\n")


@pytest.mark.parametrize("line", ["__label__{} {}\n", "{1} __label__{0}\n", "__label__{} , {}\n"])
def test_fasttext(tmp_path, line):
    rows = [("cold", "snow and ice"), ("warm", "sun, sand")]
    dataset, _ = load("text", path=write(tmp_path / "t.txt", "".join(line.format(*row) for row in rows)))
    assert list(zip(labels_of(dataset), dataset.X, strict=True)) == rows


def test_oranges_three_lines(tmp_path):
    content = "kind\tlegs\tsize\tname\nd\td\tc\tstring\nclass\t\t\tmeta\na\t2\t1.5\tann\nb\t4\t?\tbo\n"
    dataset, notes = table(tmp_path, content, "t.tab")
    assert (dataset.schema.columns, labels_of(dataset)) == ({"legs": "category", "size": "number"}, ["a", "b"])
    assert "left out name" in notes


def test_long_whole_numbers_and_a_named_index(tmp_path):
    big = 2**53 + np.arange(4)
    frame = pd.DataFrame(
        {"x": range(4), "y": pd.array([big[0], big[1], None, big[1]], "Int64")}, pd.Index(big, name="who")
    )
    frame.to_parquet(tmp_path / "t.parquet")
    for dataset, _ in (load("table", path=tmp_path / "t.parquet", group="who"), load("data", data=frame, group="who")):
        assert (dataset.classes, dataset.groups.tolist()) == ((str(big[0]), str(big[1])), [0, 1, 2])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1  2.5 \t a\n3 4.5   b\n 5\t6.5 a\n", {"column_1": [1, 3, 5], "column_2": [2.5, 4.5, 6.5]}),
        ("1\t2\ta\n3\t\t4\tb\n5\t6\ta\n", {"column_1": [1, 3, 5], "column_2": [2, 4, 6]}),
        ('1 2 3\t"a"\n4 5 6\t"b"\n7 8 9\t"a"\n', {"column_1": [1, 4, 7], "column_2": [2, 5, 8], "column_3": [3, 6, 9]}),
        ("x,x,x.1,y\n1,2,3,a\n4,5,6,b\n7,8,9,a\n", {"x": [1, 4, 7], "x.2": [2, 5, 8], "x.1": [3, 6, 9]}),
        ("x,y\n7,1,a\n3,2,b\n5,3,a\n", {"column_1": [7, 3, 5], "x": [1, 2, 3]}),
    ],
    ids=["runs", "doubled tab", "spaces and a tab", "repeated names", "header one short"],
)
def test_layouts(tmp_path, content, columns):
    dataset, _ = table(tmp_path, content)
    assert (dataset.X.to_dict("list"), labels_of(dataset)) == (columns, list("aba"))


@pytest.mark.parametrize("train_header", ["x,z,y\n", ""])
@pytest.mark.parametrize("test", ["x,z,y\n5,6,a\n7,8,b\n", "5,6,a\n7,8,b\n", "|a note\n5, 6, a.\n7, 8, b.\n"])
def test_a_test_file_follows_the_training_file(tmp_path, train_header, test):
    dataset, _ = table(tmp_path, train_header + "1,2,a\n3,4,b\n" * 2, test=write(tmp_path / "b.csv", test))
    assert (dataset.X.to_numpy().ravel().tolist(), labels_of(dataset)) == ([1, 2, 3, 4, *range(1, 9)], list("ababab"))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("a;'one; two'\nb;\"so\" it goes\na;it's\n", ["one; two", '"so" it goes', "it's"]),
        ("'a','don\\'t go, now'\n'b','a b'\n'a','c d'\n", ["don't go, now", "a b", "c d"]),
        ("a,'90s music\nb,the dogs'\na,'so'\n", ["'90s music", "the dogs'", "'so'"]),
        ('a§one\nb§two\na§"x§y"\n', ["one", "two", "x§y"]),
    ],
)
def test_single_quotes_come_off_only_where_they_quote(tmp_path, content, texts):
    options = {"label": ("column_1",), "header": False, "delimiter": "§" if "§" in content else None}
    assert load("text", path=write(tmp_path / "t.csv", content), **options)[0].X.tolist() == texts


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("first", ["1.5 ? a", "? ? a", "? u rare"])
def test_a_gap_in_the_first_row_does_not_make_it_a_header(tmp_path, delimiter, first):
    rows = [first, *(f"{n}.5 {'uv'[n % 2]} {'ab'[n % 2]}" for n in range(9))]
    assert len(table(tmp_path, "\n".join(rows).replace(" ", delimiter))[0]) == 10


def test_arff_drops_a_backslash_that_starts_no_escape(tmp_path):
    head = "@relation r\n@attribute s string\n@attribute c {a,b}\n@data\n"
    dataset, _ = table(tmp_path, head + "'C:\\dir\\users',a\n'it\\'s \\\\d 5\\%',b\n", "t.arff")
    assert dataset.X.s.tolist() == ["C:dirusers", "it's \\d 5%"]


def test_parquet_as_spark_writes_it(tmp_path):
    days = np.array(["9999-12-31", "1970-01-02"], "datetime64[us]")
    frame = pd.DataFrame({"ends": days, "label": np.float32([0.1, 0.2])})
    frame.to_parquet(tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    dataset, _ = load("table", path=tmp_path / "t.parquet")
    assert (dataset.X.ends.tolist(), dataset.classes) == ([2932896, 1], ("0.1", "0.2"))
