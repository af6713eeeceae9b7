"""Which columns `compare` groups by, leaves out or uses."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.comparison.setup import plan_comparison
from bench.config.load import load_config
from bench.errors import UserError
from bench.runner.workload import load_workload
from tests.helpers import ONE_SPLIT, cli, measure, write

N = 400
SPELLINGS = {
    "subject": lambda n: n,
    "Proband": lambda n: f"P-{n:03d}",
    "contact": lambda n: f"someone{n}@example.org",
    "who": lambda n: f"{['Ab', 'Cd', 'Ef', 'Gh', 'Ij'][n % 5]} von {chr(65 + n // 5 % 26)}{'aeiou'[n // 130]}berg",
    "card": lambda n: 10**19 + 7 * n,
    "Konto": lambda n: f"{10**19 + 7 * n:,}.0",
}


@pytest.fixture
def audit(tmp_path):
    def keys_and_lines(frame, **flags):
        comparison = plan_comparison([write(tmp_path / "t.csv", frame.to_csv(index=False))], label="label", **flags)
        return comparison.config["datasets"][0], " ".join(comparison.decisions["t"])

    return keys_and_lines


def noise(y, seed=0, **columns):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(y), 3)).round(3)).add_prefix("x")
    return frame.assign(**columns, label=y)


def visits(n_subjects=100, times=6, width=5, spread=0.1, seed=0):
    """A frame whose label is noise, and each row's subject."""
    random = np.random.default_rng(seed)
    subjects = random.permutation(np.repeat(np.arange(n_subjects), times))
    X = random.normal(size=(n_subjects, width))[subjects] + spread * random.normal(size=(len(subjects), width))
    labels = random.permutation(np.arange(n_subjects) % 2)[subjects]
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(label=labels), subjects.tolist()


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("shape", [(100, 6, 5, 0.1), (200, 2, 8, 0.5), (12, 40, 3, 0.3), (60, 5, 20, 1.0)])
def test_an_entity_is_the_group_whatever_its_name_and_type(audit, name, shape):
    frame, subjects = visits(*shape)
    keys, output = audit(frame.assign(**{name: list(map(SPELLINGS[name], subjects))}))
    assert (keys["group"], f"--keep {name} makes it a feature" in output) == (name, True)


def test_an_entity_whose_label_changes_is_the_group_too(audit):
    frame, subjects = visits()
    assert audit(frame.assign(k=subjects, label=np.arange(len(frame)) % 2))[0]["group"] == "k"


def test_of_nested_entities_the_outer_is_the_group(audit):
    frame, people = visits(40, 12, spread=0.1)
    sessions = 3 * np.array(people) + np.arange(len(frame)) % 3
    frame.iloc[:, :5] += np.random.default_rng(1).normal(0, 0.5, (120, 5))[sessions]
    assert audit(frame.assign(inner=sessions, outer=people))[0]["group"] == "outer"


def test_a_product_with_its_price_and_weight_stays_a_feature(audit):
    random = np.random.default_rng(0)
    products, sizes = random.integers(30, size=900), random.normal(size=(30, 2)).round(2)
    y = (products + (random.random(900) < 0.1)) % 2
    assert "group" not in audit(noise(y, k=products, price=sizes[products, 0], weight=sizes[products, 1]))[0]


def test_oversampling_makes_no_column_an_entitys(audit):
    random = np.random.default_rng(0)
    frame = noise(np.arange(N) < 40, age=random.integers(18, 80, N), town=random.integers(50, size=N))
    assert "group" not in audit(frame.iloc[np.r_[:N, random.integers(40, size=320)]])[0]


def test_the_writer_of_texts_is_the_group(audit):
    random, writers = np.random.default_rng(0), np.arange(N) % 80
    words = np.array(["".join(letters) for letters in random.choice(list("abcdefgh"), (900, 5))])
    texts = [" ".join([*random.choice(words[:100], 8), *random.choice(words[100 + 5 * n :][:5], 3)]) for n in writers]
    assert audit(pd.DataFrame({"k": writers, "post": texts, "label": writers % 2}))[0]["group"] == "k"


def test_keep_reverses_the_group_and_a_second_id_is_left_out(audit):
    frame, subjects = visits()
    keys, _ = audit(frame.assign(k=subjects), keep="k")
    assert ("group" in keys, "ignore" in keys, keys["split"]["duplicates"]) == (False, False, "report")
    keys, _ = audit(frame.assign(patient=subjects, file_id=np.multiply(subjects, 3)))
    assert (keys["group"], keys["ignore"]) == ("patient", ["file_id"])
    with pytest.raises(UserError, match="cannot be a feature, as --keep asks"):
        audit(frame, keep="x0", ignore="x0")


@pytest.mark.parametrize("kind", ["blanks", "measurement"])
def test_a_column_that_cannot_be_the_group_stays_a_feature_and_still_ties_its_rows(audit, kind):
    frame, subjects = visits(spread=0.4)
    column = pd.Series(subjects).mask(frame.index < 9) if kind == "blanks" else np.sin(subjects).round(6)
    keys, _ = audit(frame.assign(k=column))
    work = load_workload(load_config({"datasets": [keys], "models": ["knn"]}).datasets[0])
    assert "k" in work.dataset.X
    assert pd.Series(work.groups).groupby(column).nunique().max() == 1


def test_an_entity_is_found_beside_y_and_by_run():
    frame, subjects = visits(spread=0.5)
    X = frame.drop(columns="label").assign(k=subjects)
    kept, _, groups = plan_comparison([(X, frame.label)]).config["datasets"][0]["data"]
    assert ("k" in kept, list(groups)) == (False, subjects)
    results = measure(datasets=[(X, frame.label)], models=["knn"], split=ONE_SPLIT)
    assert "Rows with the same 'k' are near copies" in str(results)


@pytest.mark.parametrize("spell", [lambda codes: codes, lambda codes: [f"D{code}" for code in codes]])
def test_a_code_is_a_category_unless_its_name_suggests_people_who_keep_their_label(audit, spell):
    codes = np.random.default_rng(0).integers(30, size=N)
    keys, output = audit(noise(codes % 2, diagnosis_id=spell(codes), chapter=codes // 6))
    assert ("group" in keys, keys["categorical"], "--group diagnosis_id" in output) == (False, ["diagnosis_id"], True)
    assert audit(noise(codes % 2, patient_id=spell(codes)))[0]["group"] == "patient_id"
    assert "group" not in audit(noise(np.arange(N) % 2, patient_id=spell(codes)))[0]


RISING = np.random.default_rng(0).integers(1, 40, N).cumsum()


@pytest.mark.parametrize("flipped", [0, 0.04])
@pytest.mark.parametrize(
    "column",
    [RISING, 90_000 - RISING, RISING / 7, pd.Timestamp("2020-01-01") + pd.to_timedelta(RISING // 20, "D")],
    ids=["rising", "falling", "fractions", "dates"],
)
def test_a_column_that_follows_sorted_labels_is_left_out(audit, column, flipped):
    y = (np.arange(N) * 3 // N + (np.random.default_rng(0).random(N) < flipped)) % 3
    keys, output = audit(noise(y, k=column))
    assert (keys["ignore"], "order of the rows" in output, "--keep k uses it" in output) == (["k"], True, True)
    assert "ignore" not in audit(noise(y, k=column), keep="k")[0]


@pytest.mark.parametrize("column", [np.arange(N) % 50, np.arange(N) % 133, np.arange(N) % 20, RISING])
@pytest.mark.parametrize("name", ["Id", "k"])
def test_a_counter_is_left_out_and_is_no_group(audit, name, column):
    keys, _ = audit(noise(np.random.default_rng(1).integers(2, size=N), **{name: column}))
    assert ("group" in keys, keys["ignore"]) == (False, [name])


def test_a_cycle_that_goes_with_the_label_stays(audit):
    assert "ignore" not in audit(noise(np.arange(N) % 24 > 17, Stunde=np.arange(N) % 24))[0]


@pytest.mark.parametrize("order", [["k"], ["label"], ["label", "k"]])
def test_a_good_feature_stays_however_the_file_is_sorted(audit, order):
    random = np.random.default_rng(0)
    feature = random.normal(size=N)
    frame = noise(feature + random.normal(0, 0.3, N) > 0, seed=1, k=feature.round(3))
    assert "ignore" not in audit(frame.sort_values(order))[0]


def test_a_measurement_that_decides_the_label_stays_in_a_file_that_is_sorted_by_it(audit):
    scores = np.sort(np.random.default_rng(1).normal(50, 10, N)).round(1)
    assert "ignore" not in audit(noise(scores > 50, k=scores))[0]


def test_texts_stay_in_a_file_that_is_sorted_by_label_but_batches_do_not(audit):
    texts = [f"this is about the {word} again" for word in pd.util.hash_array(np.arange(N)).astype(str)]
    keys, _ = audit(noise(np.arange(N) * 2 // N, note=texts, batch=[f"run {n // 20}" for n in range(N)]))
    assert keys["ignore"] == ["batch"]


@pytest.mark.parametrize(("n_classes", "share"), [(2, 0.7), (2, 0.2), (4, 1.0)])
@pytest.mark.parametrize(
    ("values", "blank"),
    [
        (["price", "moved", "rival"], None),
        (["price", "moved", "rival"], "none"),
        (np.arange(1, 90) / 4, np.nan),
        (np.arange(1, 90) / 4, 0),
        ([f"2024-03-{day}" for day in range(10, 30)], None),
        ([f"left for the offer {n} of a rival" for n in range(900)], ""),
    ],
    ids=["category", "none", "number", "zero", "date", "text"],
)
def test_a_column_that_one_class_fills_is_left_out(audit, values, blank, n_classes, share):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=N)
    keys, output = audit(noise(y, k=np.where((y == 1) & (random.random(N) < share), random.choice(values, N), blank)))
    assert (keys["ignore"], "filled in for the class '1' alone" in output) == (["k"], True)


def test_blanks_that_only_lean_to_a_class_and_a_telling_flag_stay(audit):
    random = np.random.default_rng(0)
    y, draws = random.random(N) < 0.3, random.random(N)
    cabin = np.where(draws < np.where(y, 0.6, 0.15), "C", None)
    frame = noise(y, cabin=cabin, rare=np.where(~y & (draws < 0.02), 1, None), symptom=1 * (y & (draws < 0.7)))
    assert "ignore" not in audit(frame)[0]


def test_run_uses_the_columns_that_it_is_given_and_names_the_leak():
    y = np.arange(N) % 2
    frame = noise(y, reason=np.where(y & (np.arange(N) % 3 > 0), "price", None))
    assert "'reason' is filled in for the class '1' alone" in str(
        measure(datasets=[frame], models=["mixed_nb"], split=ONE_SPLIT)
    )


def test_the_command_names_no_winner_on_noise_and_its_flags_reverse_that(tmp_path):
    frame, subjects = visits(n_subjects=80)
    write(tmp_path / "t.csv", frame.assign(k=subjects).to_csv(index=False))
    scores = []
    for flags in ([], ["--keep", "k"]):
        printed = cli("compare", "t.csv", "--seeds", 3, "--no-explain", *flags, cwd=tmp_path).stdout
        assert flags or ("Rows with the same 'k'" in printed and "cannot tell them apart" in printed)
        scores.append(bench.load_results(tmp_path / "results/t").summary.accuracy[1])
    assert scores[0] < 0.65 < 0.85 < scores[1]
