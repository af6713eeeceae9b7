"""DataFrames, arrays, estimators and steps that are passed in Python."""

import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from bench import UserError
from bench.utils.options import Prototype
from tests.helpers import LOANS, ONE_SPLIT, blobs, measure

FRAME = pd.read_csv(LOANS["path"]).drop(columns=LOANS["ignore"])
X, Y = FRAME.drop(columns="repaid"), FRAME.repaid
BY_NAME = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["income", "rate"]),
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["housing"]),
)
ADD_RATIO = FunctionTransformer(lambda frame: frame.assign(ratio=(frame.amount / frame.income).fillna(0)))
RATIO = make_column_transformer((StandardScaler(), ["ratio"]))
TEXTS = pd.Series([f"{'FREE prize' if n % 3 else 'see you'} at {n % 7}th" for n in range(60)], name="text")


def ours(dataset, model):
    results = measure(datasets=[dataset], models=[model], split=ONE_SPLIT)
    assert results.runs.status[0] == "ok", results.runs.message[0]
    return results.runs.log_loss[0]


def theirs(X, y, model):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y)
    return pytest.approx(log_loss(y_test, clone(model).fit(X_train, y_train).predict_proba(X_test)))


@pytest.mark.parametrize(
    "dataset",
    [
        FRAME,
        (X, Y),
        {"data": FRAME.set_axis(FRAME.index[::-1] // 2)[FRAME.columns[::-1]], "label": "repaid"},
        {"data": pd.concat([FRAME[:3].assign(repaid=None), FRAME])},
        LOANS,
    ],
    ids=["frame", "pair", "odd index", "unlabelled rows", "file"],
)
def test_a_pipeline_that_selects_by_name_scores_as_in_scikit_learn(dataset):
    pipeline = make_pipeline(BY_NAME, GaussianNB())
    assert ours(dataset, pipeline) == theirs(X, Y, pipeline)
    assert not hasattr(pipeline, "classes_") and not hasattr(BY_NAME, "transformers_")


@pytest.mark.parametrize(
    "model",
    [
        {"model": "gaussian_nb", "features": [ADD_RATIO, RATIO]},
        {"model": make_pipeline(RATIO, GaussianNB()), "features": [ADD_RATIO]},
        {"model": GaussianNB, "features": [make_pipeline(ADD_RATIO, RATIO)]},
        GridSearchCV(make_pipeline(ADD_RATIO, RATIO, GaussianNB()), {"gaussiannb__var_smoothing": [1e-9]}),
    ],
    ids=["steps", "a step and a pipeline", "a pipeline as a step", "a search"],
)
def test_column_names_pass_from_one_object_to_the_next(model):
    assert ours(FRAME, model) == theirs(X, Y, make_pipeline(ADD_RATIO, RATIO, GaussianNB()))


def test_the_label_the_group_and_ignored_columns_never_reach_a_model():
    seen = []
    spy = make_pipeline(FunctionTransformer(lambda frame: seen.append(list(frame)) or frame[["amount"]]), GaussianNB())
    data = FRAME.assign(g=FRAME.index // 3).fillna({"amount": 0})
    ours({"data": data, "label": "repaid", "group": "g", "ignore": ["rate", "purpose"]}, spy)
    assert seen[-1] == ["income", "amount", "years_employed", "housing"]


def test_a_test_frame_is_matched_by_name():
    pipeline, test = make_pipeline(BY_NAME, GaussianNB()), FRAME[200:][FRAME.columns[::-1]]
    results = measure(datasets=[{"data": FRAME[:200], "test": test}], models=[pipeline])
    assert results.predictions.predicted.tolist() == clone(pipeline).fit(X[:200], Y[:200]).predict(X[200:]).tolist()


@pytest.mark.parametrize("data", [TEXTS, list(TEXTS), TEXTS.to_frame()], ids=["series", "list", "frame"])
def test_a_vectorizer_gets_the_strings(data):
    y, pipeline = np.arange(60) % 3 > 0, make_pipeline(TfidfVectorizer(lowercase=False), MultinomialNB())
    assert ours((data, y), pipeline) == theirs(TEXTS, y, pipeline)
    assert ours((data, y), {"model": "multinomial_nb", "features": [pipeline[0]]}) == theirs(TEXTS, y, pipeline)


@pytest.mark.parametrize("vectorizer", ["tfidf", TfidfVectorizer()], ids=["ours", "theirs"])
def test_a_step_may_clean_the_text(vectorizer):
    y, first_word = np.arange(60) % 3 > 0, FunctionTransformer(lambda texts: [text.split()[0] for text in texts])
    expected = theirs(TEXTS, y, make_pipeline(first_word, TfidfVectorizer(), MultinomialNB()))
    assert ours((TEXTS, y), {"model": "multinomial_nb", "features": [first_word, vectorizer]}) == expected


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, pd.DataFrame])
def test_arrays_in_any_form(form):
    X, y = blobs()
    assert ours((form(X), y), KNeighborsClassifier(20)) == theirs(X, y, KNeighborsClassifier(20))


class Owners(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["housing"] == "own"


def test_a_bare_classifier_gets_numbers_unless_it_asks_for_the_samples():
    models = [Owners(), {"model": Owners(), "name": "raw", "raw": True}]
    results = measure(datasets=[FRAME], models=models, split=ONE_SPLIT)
    assert (results.runs.status.tolist(), "`raw: true`" in results.runs.message[0]) == (["error", "ok"], True)
    rows = results.predictions
    assert (rows.predicted == "yes").tolist() == (FRAME.housing[rows["sample"].astype(int)] == "own").tolist()


def test_an_earlier_fit_is_not_used_and_a_frozen_one_is_warned_of():
    X, y = blobs(gap=0)
    fitted = KNeighborsClassifier(1).fit(X, y)
    results = measure(datasets=[(X, y)], models=[fitted, FrozenEstimator(fitted)], split=ONE_SPLIT)
    assert results.runs.accuracy[0] < 0.6 < results.runs.accuracy[1]
    [note] = results.manifest["datasets"]["data"]["notes"]
    assert "'FrozenEstimator' holds a frozen" in note


def test_randomness_is_seeded_inside_a_pipeline_and_the_original_is_left_alone():
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(5))
    seeded = clone(pipeline).set_params(randomforestclassifier__random_state=0)
    assert (ours(blobs(gap=0.3), pipeline), pipeline[-1].random_state) == (theirs(*blobs(gap=0.3), seeded), None)


@pytest.mark.parametrize(
    "model",
    [
        {"model": Pipeline([("c", GaussianNB())]), "params": {"c": RandomForestClassifier(2)}},
        {"model": Pipeline([("c", GaussianNB())]), "tune": {"c": [RandomForestClassifier(2)]}},
        GridSearchCV(Pipeline([("c", GaussianNB())]), {"c": [RandomForestClassifier(2)]}),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 12)}, cv=KFold(2, shuffle=True)),
    ],
    ids=["params", "tune", "grid", "splitter"],
)
def test_randomness_is_seeded_wherever_it_hides(model):
    assert len({ours(blobs(gap=0.1), model) for _ in range(3)}) == 1


def test_an_ensemble_that_hides_predict_until_it_is_fitted():
    stack = make_pipeline(StandardScaler(), StackingClassifier([("nb", GaussianNB())]))
    assert ours(blobs(), stack) == theirs(*blobs(), stack)


def test_a_subclass_may_choose_its_k_while_it_fits():
    class Choosy(KNeighborsClassifier):
        def fit(self, X, y):
            self.n_neighbors = 20
            return super().fit(X, y)

    assert ours(blobs(), Choosy(None)) == ours(blobs(), Choosy(999)) == theirs(*blobs(), KNeighborsClassifier(20))


def test_vectorizers_in_a_union_or_a_vote_get_the_strings_of_a_frame():
    y, union = np.arange(60) % 3 > 0, make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char"))
    vote = VotingClassifier([("a", make_pipeline(union, MultinomialNB()))], voting="soft")
    assert ours((TEXTS.to_frame(), y), vote) == theirs(TEXTS, y, vote)


def test_a_missing_text_is_empty():
    y, gaps = np.arange(60) % 3 > 0, TEXTS.mask(TEXTS.index % 10 == 0)
    assert ours((gaps, y), "multinomial_nb") == ours((gaps.fillna(""), y), "multinomial_nb")


def test_an_objects_parameters_are_set_tuned_and_checked():
    pipeline, key = make_pipeline(StandardScaler(), KNeighborsClassifier()), "kneighborsclassifier__n_neighbors"
    expected = theirs(*blobs(), clone(pipeline).set_params(**{key: 30}))
    assert ours(blobs(), {"model": pipeline, "params": {key: 30}}) == expected
    assert ours(blobs(), {"model": pipeline, "tune": {key: [30]}}) == expected
    for params, words in (({key[:-1]: 3}, f"Did you mean '{key}'"), ({key: 0}, "must be an int")):
        with pytest.raises(UserError, match=words):
            ours(blobs(), {"model": pipeline, "params": params})


def test_a_global_choice_of_pandas_output_goes_with_the_object():
    with config_context(transform_output="pandas"):
        prototype = Prototype(make_pipeline(SimpleImputer(), StandardScaler()))
    assert list(prototype().fit_transform(FRAME[["income", "rate"]])) == ["income", "rate"]


def test_a_shuffled_y_is_warned_of():
    results = measure(datasets=[(X, Y.sort_values())], models=["majority"], split=ONE_SPLIT)
    assert "paired by position" in results.manifest["datasets"]["data"]["notes"][0]


def uses_a_lock():
    lock = threading.Lock()
    return make_pipeline(FunctionTransformer(lambda X: lock and X), GaussianNB())


@pytest.mark.parametrize(
    ("dataset", "model", "words"),
    [
        (FRAME, uses_a_lock(), "cannot be sent to a worker.*lock"),
        (FRAME, KNeighborsClassifier(metric_params={"lock": threading.Lock()}), "cannot be cloned.*lock"),
        (FRAME, StandardScaler(), "needs `fit` and `predict`"),
        (FRAME, "__main__.Mine", "pass Mine itself"),
        (FRAME, {"model": "knn", "features": ["scale"], "raw": True}, "scale is first"),
        ({"data": FRAME, "label": "repayed"}, "knn", "Did you mean 'repaid'"),
        ({"data": X, "label": Y}, "knn", r"data: \(X, y\)"),
        ({"data": (X, Y), "label": "repaid"}, "knn", "not for"),
        ({"data": "loans.csv"}, "knn", "`loader` and `path`"),
        ((X, Y[1:]), "knn", "one label"),
        ((X, Y.mask(Y.index == 7)), "knn", "missing at row 7"),
        ({"data": [X]}, "knn", "must be a DataFrame"),
        (([{"a": 1}, {"a": 2}], [0, 1]), "knn", "row 0 of X is of type dict"),
        (FRAME[:0], "knn", "no rows"),
        ((sparse.csr_array([[1, np.nan], [1, 2]]), [0, 1]), "knn", "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes(dataset, model, words):
    with pytest.raises(UserError, match=words):
        ours(dataset, model)


@pytest.mark.parametrize("step", [StandardScaler(), "sklearn.preprocessing.StandardScaler"], ids=["object", "path"])
def test_a_step_that_needs_numbers_gets_the_encoded_table(step):
    whole = make_pipeline(StandardScaler(), KNeighborsClassifier())
    assert ours(FRAME, {"model": "knn", "features": [step]}) == ours(FRAME, {"model": whole, "raw": False})


def test_a_step_that_needs_numbers_gets_the_word_counts():
    data = (TEXTS, np.arange(60) % 2)
    assert ours(data, {"model": "knn", "features": [StandardScaler()]}) == ours(
        data, {"model": "knn", "features": "scale"}
    )


def test_images_from_python_keep_their_shape_and_those_from_a_loader_are_rows():
    shapes = []
    flatten = FunctionTransformer(lambda X: shapes.append(X.shape[1:]) or X.reshape(len(X), -1))
    for dataset in ((np.random.default_rng(0).integers(0, 9, (30, 5, 5), np.uint8), np.arange(30) % 2), "digits"):
        ours(dataset, make_pipeline(flatten, GaussianNB()))
    assert list(dict.fromkeys(shapes)) == [(5, 5), (64,)]


def test_a_bunch_and_labels_from_a_frames_columns():
    assert ours(load_wine(), GaussianNB()) == theirs(*load_wine(return_X_y=True), GaussianNB())
    assert ours({"data": FRAME, "label": FRAME.columns[-1:]}, "mixed_nb") == ours(FRAME, "mixed_nb")
