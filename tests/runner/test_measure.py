import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

from bench.pipeline.labels import Labels, Prediction
from bench.runner import machine
from bench.stats.summary import confusions
from tests.helpers import ONE_SPLIT, ROOT, arrays_entry, blobs, load, measure

CLASSIC = {"seeds": [22], "stratify": False}


@pytest.mark.parametrize("engine", ["fast", "sklearn"])
def test_classic_digits(engine):
    runs = measure(datasets=["digits"], models=["gaussian_nb", "knn"], split=CLASSIC, engine=engine).runs
    assert (runs.accuracy * 360).round().tolist() == [296, 356]
    assert set(runs.engine) == {engine}


@pytest.mark.slow
def test_the_classic_config_on_real_data(real):
    real("17flowers", "faces94", "sms")
    results = measure(ROOT / "configs/classic.yaml")
    assert {k: v.toarray().tolist() for k, v in confusions(results.predictions, "sms", ["ham", "spam"]).items()} == {
        "gaussian_nb": [[859, 114], [20, 122]],
        "knn": [[973, 0], [74, 68]],
        "multinomial_nb": [[966, 7], [16, 126]],
    }
    runs = results.runs.set_index("dataset")
    assert runs.accuracy["17flowers"].tolist() == pytest.approx([0.24, 0.14], abs=0.02)
    assert runs.accuracy["faces94"].tolist() == pytest.approx([0.982, 0.995], abs=0.001)
    assert set(runs.n_test_exact_copies["sms"]) == {122}


def test_the_sms_vocabulary_is_built_after_the_split(real):
    from sklearn.model_selection import train_test_split

    from bench.pipeline.builder import assemble
    from bench.pipeline.recipe import Step

    real("sms")
    shared, learned = assemble((Step("counts", {"tokens": "ascii"}),), "text").divide()
    bag = shared.transform(load("sms")[0].X)
    train = train_test_split(np.arange(5574), test_size=0.2, random_state=22)[0]
    assert (len(bag.terms), learned.fit_transform(bag[train], None).shape[1]) == (7785, 6915)


@pytest.mark.slow
def test_fashion_mnist_on_its_own_split(real):
    real("fashion_mnist")
    assert measure(ROOT / "configs/fashion.yaml").runs.accuracy.tolist() == [0.5856, 0.8554]


def test_emotions_beat_the_published_result(real):
    real("emotions")
    runs = measure(ROOT / "configs/emotions.yaml").runs
    assert runs.pearson.min() > 0.215
    assert runs.filter(like="pearson_").mean(axis=1).tolist() == pytest.approx(runs.pearson.tolist())


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_metrics_agree_with_scikit_learn(seed, n_classes):
    random = np.random.default_rng(seed)
    true, votes = np.arange(30) % n_classes, random.integers(0, 3, (30, n_classes)) + np.eye(n_classes)[0]
    probabilities, soft_labels = votes / votes.sum(axis=1, keepdims=True), random.dirichlet(np.ones(n_classes), 30)
    predicted = probabilities.argmax(axis=1)
    labels, answer = (
        Labels(true, soft_labels, n_classes, None),
        Prediction(predicted, 30, n_classes, range(n_classes), lambda: probabilities),
    )
    expected = {
        "accuracy": theirs.accuracy_score(true, predicted),
        "balanced_accuracy": theirs.balanced_accuracy_score(true, predicted),
        "macro_f1": theirs.f1_score(true, predicted, average="macro"),
        "roc_auc": theirs.roc_auc_score(
            true, probabilities[:, 1] if n_classes == 2 else probabilities, multi_class="ovr"
        ),
        "log_loss": theirs.log_loss(true, probabilities),
        "pearson": np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(soft_labels.T, probabilities.T, strict=True)]),
    }
    assert {metric: labels.score(metric, answer) for metric in expected} == pytest.approx(expected)


def test_a_pair_that_cannot_work_is_skipped_and_the_rest_run(tmp_path):
    models = ["multinomial_nb", {"model": "knn", "params": {"n_neighbors": 500}}, "boosted_nb", "gaussian_nb"]
    results = measure(datasets=[arrays_entry(tmp_path, *blobs())], models=models, split=ONE_SPLIT)
    assert results.summary.status.tolist() == ["skipped", "skipped", "skipped", "ok"]
    for message, cause in zip(results.summary.message, ["negative", "96 training rows", "two classes"], strict=False):
        assert cause in message
    assert (results.per_class.model.nunique(), len(results.comparisons), len(results.ranks)) == (4, 6, 4)


@pytest.mark.parametrize("engine", ["fast", "sklearn"])
def test_constant_features_are_an_error_not_a_score(tmp_path, engine):
    entry = arrays_entry(tmp_path, np.ones((20, 3)), np.arange(20) % 2)
    runs = measure(datasets=[entry], models=["gaussian_nb", "knn"], split=ONE_SPLIT, engine=engine).runs
    assert (set(runs.status), runs.accuracy.isna().all(), "constant" in runs.message[0]) == ({"error"}, True, True)


def test_the_engine_falls_back_and_says_so():
    models = [{"model": "knn", "params": {"metric": "chebyshev"}}, {"model": "gaussian_nb", "params": {"ddof": 1}}]
    for engine in ("fast", "sklearn"):
        runs = measure(datasets=["digits"], models=models, split=ONE_SPLIT, engine=engine).runs
        assert (runs.engine.tolist(), set(runs.status)) == (["sklearn", "fast"], {"ok"})


def test_knn_warns_when_a_column_swamps_the_rest():
    entry = {"loader": "table", "path": ROOT / "datasets/heights.csv"}
    runs = measure(
        datasets=[entry], models=["knn", {"model": "knn", "name": "s", "features": ["scale"]}], split=ONE_SPLIT
    ).runs
    assert ("'weight' swamps" in runs.message[0], runs.message[1]) == (True, "")


def test_a_class_missing_from_the_test_part_keeps_its_place(tmp_path):
    X, y = blobs(60)
    entry = arrays_entry(tmp_path, X, y, X_test=X[y < 2] + 0.5, y_test=y[y < 2])
    results = measure(datasets=[entry], models=["knn"])
    assert confusions(results.predictions, "data", ["0", "1", "2"])["knn"].shape == (3, 3)
    assert results.per_class.recall.isna().tolist() == [False, False, True]


@pytest.mark.parametrize("kernel", [True, False])
def test_each_cell_has_its_own_peak_memory(monkeypatch, kernel):
    if not kernel:
        monkeypatch.setattr(machine, "_reset_kernel_mark", lambda: False)
    hungry = {"model": "tests.troublemakers.Trouble", "params": {"how": "hungry"}}
    runs = measure(datasets=["faces"], models=[hungry, "knn"], split=ONE_SPLIT).runs
    assert runs.peak_mb[0] > (190 if kernel else 60) > 50 > runs.peak_mb[1]
    assert runs.model_mb[1] == pytest.approx(320 * 92 * 112 / 2**20, rel=0.01)


@pytest.mark.parametrize("step", ["scale", "pca"])
def test_a_step_that_works_in_place_changes_nothing(tmp_path, step):
    X, y = blobs(100)
    models = [{"model": "knn", "name": f"{copy}", "features": [{step: {"copy": copy}}]} for copy in (True, False)]
    results = measure(
        datasets=[arrays_entry(tmp_path, 50 + 9 * X, y)], models=models, timing={"repeats": 2}, split=ONE_SPLIT
    )
    assert results.runs.log_loss[0] == results.runs.log_loss[1]


def test_each_phase_is_timed_apart_and_probabilities_are_off_the_clock(clock):
    def taking(seconds, method):
        return lambda *arguments: clock.spend(seconds) or method(*arguments)

    fit, predict = taking(10, GaussianNB.fit), taking(100, GaussianNB.predict)
    slow = type("Slow", (GaussianNB,), {"fit": fit, "predict": predict})
    slow.predict_proba = taking(1000, GaussianNB.predict_proba)
    step = FunctionTransformer(taking(1, np.asarray))
    model = {"model": slow(), "features": [step], "tune": {"var_smoothing": [0.1, 1]}}
    runs = measure(datasets=[blobs()], models=[model], split={"seeds": [0, 1]}, timing={"repeats": 3}).runs
    times = runs[["features_seconds", "fit_seconds", "predict_seconds", "tune_seconds"]]
    assert times.values.tolist() == [[2, 10, 100, 5 * (2 + 2 * 110)]] * 2
    assert (runs.roc_auc > 0.9).all()
