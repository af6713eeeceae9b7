"""What `explain` measures, on data whose causes are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench.api import plan_with_probes
from bench.config.load import load_config
from bench.explain.choices import choice_line, tuning_of
from bench.explain.dataset_probes import survey
from bench.explain.diagnosis import diagnose, relied_on
from bench.explain.disagreements import Disagreement
from bench.report.sections.why import map_charts
from bench.runner.measure import Measurer
from bench.stats.summary import natural_order
from benchmarks import diagnosis as made_up
from tests.helpers import ONE_SPLIT, blobs, measure

PLAIN = ["gaussian_nb", "knn"]


def explained(data, models=PLAIN, **config):
    return measure(datasets=[data], models=models, explain=True, **{"split": ONE_SPLIT} | config)


def planned(data, models=PLAIN):
    [plan] = plan_with_probes(load_config({"datasets": [data], "models": models, "explain": True, "split": ONE_SPLIT}))
    return plan


@pytest.mark.parametrize(
    ("case", "causes"),
    [
        ("clean, 200 rows", set()),
        ("clean, 500 rows, 30 weak columns", set()),
        ("no signal, a class of 20 among 200 rows", set()),
        ("a column copied 10 times with noise, 500 rows", {"dependent columns"}),
        ("100 noise columns, 500 rows", {"irrelevant columns"}),
        ("a class of 12 among 500 rows", {"too few samples"}),
    ],
)
def test_the_diagnosis_names_the_planted_cause_and_no_other(case, causes):
    assert made_up.causes_in(made_up.CASES[case](np.random.default_rng(0))) == causes


def test_a_category_under_other_names_is_dependent():
    random, y = np.random.default_rng(0), np.arange(500) % 2
    frame = pd.DataFrame({name: np.where(random.random(500) < 0.3 + 0.3 * y, "a", "b") for name in "pqrs"})
    frame = frame.assign(**{f"p{n}": frame.p.map({"a": "z", "b": "y"}) for n in range(6)}, y=y)
    results = explained({"name": "data", "data": frame, "label": "y"}, ["mixed_nb", "knn"])
    assert [cause.kind for cause in diagnose(results.datasets["data"])] == ["dependent columns"]
    assert json.loads(results.diagnosis["columns"][0]) == {f"p{n}": "p" for n in range(6)}


def test_small_classes_hold_back_a_model_that_estimates_variances():
    y = np.arange(240) % 40
    X = np.random.default_rng(0).normal(size=(240, 30)) + np.random.default_rng(1).normal(size=(40, 30))[y] * 1.5
    results = explained(
        (X, y), ["gaussian_nb", {"model": "knn", "params": {"n_neighbors": 1}}], split={"seeds": [0, 1, 2]}
    )
    assert [cause.claim for cause in diagnose(results.datasets["data"])] == [
        "Too few samples per class hold back gaussian_nb."
    ]


def test_the_experiments_never_see_a_test_row():
    plan = planned(made_up.noisy(np.random.default_rng(0), 200, 20))
    before = survey(plan)
    X = plan.work.dataset.X.copy()
    X[before["projection"]["sample"].astype(int)] = 7
    after = survey(replace(plan, work=replace(plan.work, dataset=replace(plan.work.dataset, X=X))))
    assert len(before["diagnosis"]) == 1
    pd.testing.assert_frame_equal(after["diagnosis"], before["diagnosis"])


def test_reliance_is_measured_on_held_out_rows():
    """On its own training rows, 1-NN would seem to rely on the noise as well."""
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 3)) + np.outer(y, [0, 8, 0])
    table = relied_on(explained((X, y), [{"model": "knn", "params": {"n_neighbors": 1}}]).datasets["data"], "knn")
    assert table.index[table.is_clear].tolist() == ["column 1"]
    assert table.fall.iloc[0] == pytest.approx(0.5, abs=0.07)  # half the donors are of the other class


def test_words_point_to_their_classes_even_where_each_could_be_spared():
    random, y = np.random.default_rng(0), np.arange(300) % 2
    filler = [" ".join(random.choice(["the", "a", "it", "so"], 5)) for _ in y]
    texts = [f"{('Dull, slow', 'GREAT fun!')[code]} {rest}" for code, rest in zip(y, filler, strict=True)]
    table = relied_on(
        explained((texts, np.array(["bad", "good"])[y]), ["multinomial_nb"]).datasets["data"], "multinomial_nb"
    )
    assert table.label[table.is_clear].to_dict() == {"dull": "bad", "slow": "bad", "great": "good", "fun": "good"}


@pytest.mark.parametrize(("gap", "parts"), [(0.5, True), (0, False)])
def test_the_map_parts_the_classes_only_if_they_differ(gap, parts):
    X, y = blobs(300, columns=300, classes=2, gap=gap)
    results = explained((X, y))
    area = roc_auc_score(y[results.projection["sample"].astype(int)], results.projection.x)
    assert (abs(area - 0.5) > 0.25) == parts
    [chart] = (chart for chart in map_charts(results.datasets["data"]) if chart.key == "knn-map")
    assert len(chart.crosses) == round(60 * (1 - results.runs.accuracy[1]))
    assert "projection" in chart.caption


def test_nothing_is_measured_unless_asked_and_asking_changes_no_cell():
    plain, asked = measure(datasets=[blobs()], models=PLAIN, split=ONE_SPLIT), explained(blobs())
    assert [len(plain.projection), len(plain.reliance), len(plain.diagnosis)] == [0, 0, 0]
    pd.testing.assert_frame_equal(plain.predictions, asked.predictions)


def test_a_probe_in_another_process_makes_the_same_choices():
    plan = planned(blobs(gap=0.7), [{"model": "knn", "tune": {"n_neighbors": [1, 15]}}])
    same = Measurer(plan.work)
    same.measure(plan.cells[0])
    assert same.measure(plan.probes[0]).row == Measurer(plan.work).measure(plan.probes[0]).row


def test_disagreements_are_counted_and_shown():
    frame = pd.DataFrame(blobs(200, gap=0.6)[0], columns=list("abcd")).assign(y=np.arange(200) % 3)
    results = measure(datasets=[{"name": "d", "data": frame, "label": "y"}], models=PLAIN, split={"seeds": [0, 1]})
    wide = results.predictions.pivot(
        index=["seed", "sample", "true"], columns="model", values="predicted"
    ).reset_index()
    nb, knn = wide.gaussian_nb == wide.true, wide.knn == wide.true
    disagreement = Disagreement(results.datasets["d"])
    assert (disagreement.first, disagreement.second) == ("knn", "gaussian_nb")
    assert f"on {(wide.knn != wide.gaussian_nb).sum()} of 80" in disagreement.sentence
    assert f"knn is right {(knn & ~nb).sum()} times, gaussian_nb {(nb & ~knn).sum()}" in disagreement.sentence
    assert disagreement.by_class.only_second.to_dict() == (nb & ~knn).groupby(wide.true).sum().to_dict()
    for example in disagreement.stored_examples().query("only_second").itertuples():
        assert example.sample in set(wide["sample"][nb & ~knn])
        assert example.text.startswith(f"a: {frame.a[int(example.sample)]:.12g}")


def test_the_curve_of_k_takes_the_other_settings_at_their_best():
    grid = {"n_neighbors": [1, 3, 15], "weights": ["uniform", "distance"]}
    results = measure(datasets=[blobs(gap=0.7)], models=[{"model": "knn", "tune": grid}], split={"seeds": [0, 1]})
    [(name, curves)] = tuning_of(results.datasets["data"], "knn").curves()
    scores = results.candidates.score.to_numpy().reshape(2, 3, 2)
    assert (name, curves["knn"].tolist()) == ("n_neighbors", pytest.approx(scores.max(axis=2).mean(axis=0)))
    assert {json.loads(text)["n_neighbors"] for text in results.runs.tuned} == {15}
    assert "k = 15 in all 2 splits" in choice_line(results.datasets["data"], "knn")
    failed = replace(results, candidates=results.candidates.assign(score=np.nan))
    assert not list(tuning_of(failed.datasets["data"], "knn").curves())


@pytest.mark.parametrize(
    "names", [["s1", "s2", "s10"], ["-2", "-1", "0.25", "0.5", "10"], ["1", "a", "B2", "b10", "c"]]
)
def test_classes_sort_naturally(names):
    results = measure(datasets=[(blobs()[0], np.resize(names, 120))], models=["knn"], split=ONE_SPLIT)
    assert natural_order(results.manifest["datasets"]["data"]["classes"]) == names
    assert results.per_class["class"].tolist() == names
    hits = results.predictions.eval("true == predicted").groupby(results.predictions.true).mean()
    assert results.per_class.recall.tolist() == hits[names].tolist()
