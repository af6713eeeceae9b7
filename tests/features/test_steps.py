import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import feature_selection
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from bench.features.images import ColorHistogram, Hog
from bench.features.numeric import Select
from bench.features.tables import Encode
from bench.features.text import Counts
from bench.pipeline.builder import assemble
from bench.pipeline.recipe import Step
from tests.helpers import ONE_SPLIT, blobs, measure

documents = st.lists(st.from_regex(r"[abcA]{3,5}( [abcA]{3,5}){1,4}", fullmatch=True), min_size=2, max_size=6)


def chain(kind, *steps):
    return assemble(steps, kind)


@pytest.mark.parametrize(("name", "theirs"), [("counts", CountVectorizer), ("tfidf", TfidfVectorizer)])
@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@given(documents, documents)
def test_text_steps_agree_with_scikit_learn(name, theirs, analyzer, train, test):
    params = {"analyzer": analyzer, "ngram_range": (1, 3)}
    ours = chain("text", Step(name, params))
    ours.fit_transform(train, None)
    np.testing.assert_allclose(ours.transform(test).toarray(), theirs(**params).fit(train).transform(test).toarray())


def test_words_in_any_script():
    steps = chain("text", Step("counts"))
    steps.fit_transform(["Привет café 天气 नमस्ते"], None)
    assert set(steps.names()) == {"привет", "café", "天", "气", "नमस्ते"}


def test_the_vocabulary_comes_from_training_rows_though_all_rows_are_cut_at_once():
    shared, learned = chain("text").divide()
    bag = shared.transform(["seen words", "only in test"])
    learned.fit_transform(bag[[0]], None)
    assert (learned.names(), learned.transform(bag[[1]]).nnz) == (["seen", "words"], 0)


def test_tables_are_imputed_and_encoded_from_training_rows():
    table = pd.DataFrame({"x": [1, 3, np.nan, 100, np.nan], "c": pd.Categorical(["a", "b", "a", "z", None])})
    assert Encode(Counts()).fit(table[:3], None).transform(table[3:]).tolist() == [[100, 0, 0], [2, 0, 0]]


def test_colour_histogram_of_two_colours():
    image = np.zeros((1, 4, 4, 3), np.uint8)
    image[..., 0], image[0, 0] = 255, (0, 0, 255)
    whole, centre = ColorHistogram(bins=(3, 1, 1)).transform(image).reshape(2, 3)
    assert (whole**2, centre.tolist()) == (pytest.approx([0.75, 0, 0.25]), [1, 0, 0])


def test_hog_has_unit_length_and_sees_direction():
    stripes = np.tile(np.arange(32) // 4 % 2 * 255, (32, 1)).astype(np.uint8)
    upright, lying = Hog().transform(np.array([stripes, stripes.T]))
    assert (upright @ upright, upright @ lying) == pytest.approx((1, 0), abs=1e-5)


def test_a_union_weighs_its_parts():
    X = np.array([[0.0], [2.0]])
    union = Step("union", {"weights": (1, 3)}, ((), (Step("scale"),)))
    assert chain("numbers", union).fit_transform(X, None).tolist() == [[0, -3], [2, 3]]


@pytest.mark.parametrize("name", ["counts", "tfidf", "color_histogram"])
def test_a_step_on_the_wrong_kind_of_data_is_skipped_with_a_reason(name):
    row = measure(datasets=["digits"], models=[{"model": "knn", "features": [name]}], split={"seeds": [0]}).runs.iloc[0]
    assert (row.status, name in row.message) == ("skipped", True)


@pytest.mark.parametrize("score", ["f_classif", "chi2"])
def test_select_keeps_the_columns_that_scikit_learn_would(score):
    X, y = np.random.default_rng(0).integers(0, 9, (60, 30)), np.arange(60) % 3
    theirs = feature_selection.SelectKBest(getattr(feature_selection, score), k=4).fit(X, y)
    assert Select(4, score).fit_transform(X, y).tolist() == theirs.transform(X).tolist()


@pytest.mark.parametrize(
    ("step", "words"), [({"select": {"score": "chi2"}}, "negative"), ({"lda": {"n_components": 3}}, "rows allow 2")]
)
def test_a_step_that_these_rows_rule_out_is_skipped(step, words):
    row = measure(datasets=[blobs()], models=[{"model": "knn", "features": [step]}], split=ONE_SPLIT).runs.iloc[0]
    assert (row.status, words in row.message) == ("skipped", True)


@given(st.lists(st.text("ab \n\0語", max_size=6), min_size=1, max_size=3), st.sampled_from(["word", "char", "char_wb"]))
def test_a_bag_of_words_comes_back_whole_from_a_file(texts, analyzer):
    bag = Counts(analyzer, ngram_range=(1, 2)).tokenizer().transform(texts)
    loaded = pickle.loads(pickle.dumps(bag))
    assert loaded.terms.tolist() == bag.terms.tolist()
    np.testing.assert_array_equal(loaded.counts.toarray(), bag.counts.toarray())
