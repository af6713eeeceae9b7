import pandas as pd
import pytest

from bench import UserError
from tests.helpers import labels_of, load, measure, write

LINES = [
    ("ham", '"Open quote at the café'),
    ("spam", "Win £100 now, or never"),
    ("ham", 'ends here"'),
    ("spam", "a b c"),
]
TABBED = "".join(f"{label}\t{text}\n" for label, text in LINES)
QUOTED = "".join('{},"{}"\n'.format(label, text.replace('"', '""')) for label, text in LINES)


@pytest.mark.parametrize(
    "content",
    [
        TABBED,
        "label\ttext\n" + TABBED,
        TABBED.replace("\n", "\r\n\r\n"),
        "".join(f"{text}\t{label}\n" for label, text in LINES),
        TABBED.encode("utf-8-sig"),
        TABBED.encode("utf-16"),
        QUOTED,
        "Label,Message\n" + QUOTED,
        "My messages\n\nv1,v2\n" + QUOTED,
    ],
)
def test_every_form_gives_the_same_rows(tmp_path, content):
    dataset, _ = load("text", path=write(tmp_path / "m.txt", content))
    assert list(zip(labels_of(dataset), dataset.X, strict=True)) == LINES


@pytest.mark.parametrize(
    ("encoding", "plain_lines", "sentence"),
    [
        ("cp1252", 15_000, "Voilà, the café’s naïve résumé costs £5 — très cher"),
        ("gbk", 100, "今天天气很好，我们一起去公园散步吧"),
    ],
)
def test_an_encoding_is_found_even_late_in_the_file_and_is_named(tmp_path, encoding, plain_lines, sentence):
    content = "ham\tplain words here\n" * plain_lines + f"spam\t{sentence}\n" * 30
    path = write(tmp_path / "m.txt", content.encode(encoding))
    dataset, notes = load("text", path=path)
    assert dataset.X[-1] == sentence
    assert "not UTF-8" in notes
    assert load("text", path=path, encoding=encoding)[1] == ""


def test_labels_stay_text(tmp_path):
    names = ["NA", "None", "null", "01", "1"]
    dataset, _ = load("text", path=write(tmp_path / "m.txt", "".join(f"{n}\tsome words for {n}\n" for n in names * 2)))
    assert labels_of(dataset) == names * 2


def test_spellings_of_one_label_merge_with_a_warning(tmp_path):
    path = write(tmp_path / "m.txt", "spam\ta b c\nSpam\td e f\nspam \tg h i\nham\tj k l\nham\tm n o\n")
    dataset, notes = load("text", path=path)
    assert dataset.classes == ("ham", "spam")
    assert "'Spam'" in notes
    assert load("text", path=path, exact_case=True)[0].classes == ("Spam", "ham", "spam")


@pytest.mark.parametrize("start", [TABBED, "ham\tone two three\nspam\tfour five six\n" * 2])
def test_a_line_without_a_tab_is_refused(tmp_path, start):
    with pytest.raises(UserError, match="line 5"):
        load("text", path=write(tmp_path / "m.txt", start + "spam forgot the tab\nham\tfine again here\n"))


@pytest.mark.parametrize("row", ['{label}\t"{text}"\n', '"{text}"\t{label}\n', '{label}\t"{text}"\tx\n'])
def test_a_spreadsheets_tab_separated_cell_may_span_lines(tmp_path, row):
    rows = [(label, f"first line {n}\nsecond line") for n, label in enumerate(["ham", "spam"] * 3)]
    dataset, _ = load("text", path=write(tmp_path / "m.tsv", "".join(row.format(label=a, text=b) for a, b in rows)))
    assert list(zip(labels_of(dataset), dataset.X, strict=True)) == rows


def test_a_folder_for_each_class(tmp_path):
    for name in ("pos/1.txt", "neg/1.txt", "README"):
        write(tmp_path / name, f"in {name}")
    dataset, notes = load("text", path=tmp_path)
    assert (dataset.X.tolist(), labels_of(dataset)) == (["in neg/1.txt", "in pos/1.txt"], ["neg", "pos"])
    assert "README" in notes


def test_sms_as_courses_and_kaggle_hand_it_out(real):
    assert len(load("text", path=real("samples/SMSCollection.txt"))[0]) == 5574
    dataset, notes = load("text", path=real("samples/spam.csv"))
    assert (len(dataset), dataset.classes) == (5572, ("ham", "spam"))
    assert "50 rows" in notes
    assert "not UTF-8" in notes


@pytest.mark.parametrize("words", [("天气", "赚钱"), ("αγώνας", "γεύμα"), ("погода", "деньги")])
@pytest.mark.parametrize("more", [{}, {"size": 1.5}], ids=["text", "table"])
def test_words_in_any_script_count_by_default(words, more):
    rows = [
        {"text": f"one {words[n % 2]} and {'xyz'[n % 3] * (n // 2 + 1)}", **more, "label": n % 2} for n in range(40)
    ]
    summary = measure(datasets=[pd.DataFrame(rows)], models=["multinomial_nb"], split={"seeds": [0]}).summary
    assert summary.accuracy.tolist() == [1]
