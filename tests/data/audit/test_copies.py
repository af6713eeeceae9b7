import re
from collections import Counter
from itertools import combinations, pairwise
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.data.audit import near_copies
from bench.data.audit.copies import component_numbers, find_copies
from bench.data.dataset import Dataset
from tests.helpers import arrays_entry, blobs, load, measure


def clusters(kind, X):
    table = find_copies(Dataset(kind, X, np.zeros(len(X), int), ("a",))).clusters()
    return [(rows.kind.iloc[0], rows.row.tolist()) for _, rows in table.groupby("cluster")]


def test_texts():
    texts = ["Call 0800 123 to win now", "ok", "call 0900 555 to WIN now!", "ok", "OK!", "see you at the station"]
    texts += [f"you have won a free holiday to {place} please reply today" for place in ("Spain", "Italy")]
    assert clusters("text", np.array(texts, object)) == [("exact", [1, 3]), ("near", [0, 2]), ("near", [6, 7])]


@pytest.mark.parametrize(("n_words", "n_edits", "are_copies"), [(20, 2, True), (80, 8, True), (20, 6, False)])
def test_long_texts_with_a_few_edits(n_words, n_edits, are_copies):
    random = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in random.choice(list("abcdefgh"), (2000, 6))])
    texts = []
    for sentence in random.choice(words, (50, n_words)):
        texts.append(" ".join(sentence))
        sentence[random.choice(n_words, n_edits, replace=False)] = random.choice(words, n_edits)
        texts.append(" ".join(["Re:", *sentence]))
    assert clusters("text", np.array(texts, object)) == [("near", [n, n + 1]) for n in range(0, 100 * are_copies, 2)]


def word_bags(text):
    words = ["0" if word.isdecimal() else word for word in re.findall(r"[^\W\d_]+|\d+", text.casefold())]
    shortened = [Counter(words) - Counter([word]) for word in words if len(words) >= 10]
    return [Counter(words), *shortened] if len(words) >= 4 else []


PIECES = st.sampled_from([" ab", " ba", " AB", "ß ", " SS ", "7", " ١٢", "_", "½ ", "\0", "\ud800", " 語"])


@given(st.lists(st.lists(PIECES, max_size=3), min_size=1, max_size=12), st.integers(0, 11), st.integers(1, 200))
def test_near_texts_are_those_that_comparing_every_pair_finds(endings, shared, at_once):
    texts = np.array(["ab " * shared + "".join(ending) for ending in endings], dtype=object)
    bags = list(map(word_bags, texts))
    pairs = [(a, b) for a, b in combinations(range(len(texts)), 2) if any(bag in bags[b] for bag in bags[a])]
    with patch.object(near_copies, "CHARACTERS_AT_ONCE", at_once):
        found = near_copies.near_texts(texts)
    assert (
        component_numbers(len(texts), found).tolist()
        == component_numbers(len(texts), np.array(pairs, int).reshape(-1, 2)).tolist()
    )


def test_different_photographs_of_a_person_are_not_copies_but_a_resaved_one_is():
    faces = load("faces")[0].X
    assert clusters("images", faces) == []
    resaved = cv2.imdecode(cv2.imencode(".jpg", faces[7], [cv2.IMWRITE_JPEG_QUALITY, 92])[1], cv2.IMREAD_GRAYSCALE)
    brighter = cv2.add(faces[9], 5)
    found = clusters("images", np.concatenate([faces, [faces[3], resaved, brighter]]))
    assert found == [("exact", [3, 400]), ("near", [7, 401]), ("near", [9, 402])]


def test_the_leak_is_measured_and_grouping_stops_it(tmp_path):
    X, y = blobs(100, gap=0)
    entry = arrays_entry(tmp_path, np.tile(X, (2, 1)), np.tile(y, 2))
    model = {"model": "knn", "params": {"n_neighbors": 1}}
    leaky = measure(datasets=[entry], models=[model], split={"duplicates": "report"}).summary.iloc[0]
    assert leaky.accuracy > 0.75 > 0.5 > leaky.accuracy_without_copies
    grouped = measure(datasets=[entry], models=[model]).summary.iloc[0]
    assert (grouped.n_test_copies, grouped.accuracy < 0.5) == (0, True)


@pytest.mark.parametrize(("name", "min_clusters", "max_clusters"), [("17flowers", 60, 70), ("faces94", 0, 0)])
@pytest.mark.slow
def test_real_images(real, name, min_clusters, max_clusters):
    real(name)
    dataset = load(name)[0]
    table = find_copies(dataset).clusters()
    assert min_clusters <= table.cluster.nunique() <= max_clusters
    assert (table.assign(y=dataset.y[table.row]).groupby("cluster").y.nunique() == 1).all()


def test_sms_has_403_surplus_copies(real):
    real("sms")
    exact = find_copies(load("sms")[0]).clusters().query("kind == 'exact'")
    assert len(exact) - exact.cluster.nunique() == 403


def test_one_picture_in_two_tints_is_two_pictures():
    grey = load("faces")[0].X[0] // 2 + 60
    pair = np.array([np.dstack([grey + 30, grey, grey - 30]), np.dstack([grey - 30, grey, grey + 30])])
    assert clusters("images", pair) == []
    assert clusters("images", np.array([pair[0], pair[0] + 3])) == [("near", [0, 1])]


@given(st.lists(st.sampled_from([0, 1, 2, 2**40, 2**40 + 1, 2**64 - 2, 2**64 - 1]), max_size=12))
def test_equal_hashes_are_chained_though_others_differ_only_in_their_last_bits(hashes):
    places = [[place for place, other in enumerate(hashes) if other == value] for value in sorted(set(hashes))]
    expected = [list(pair) for equal in places for pair in pairwise(equal)]
    assert near_copies.equal_neighbours(np.array(hashes, np.uint64)).tolist() == expected
