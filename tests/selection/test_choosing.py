"""`auto_nb` and `auto_knn` find what there is to find, and nothing where there is nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from bench.models import KNN, AutoKNN, AutoNB
from bench.selection import choice
from bench.selection.evaluator import Evaluator
from tests.helpers import ONE_SPLIT, blobs, measure, reopened, trained

FAMILIES = ["auto_nb", "auto_knn"]
N = 200
Y = np.arange(N) % 2


def table(y, rng):
    return pd.DataFrame(
        {
            "size": rng.normal(size=len(y)) + 3 * y,
            "turnover": rng.normal(1e6, 1e5, len(y)),
            "shop": [f"shop{number}" for number in rng.integers(0, len(y) // 3, len(y))],
        }
    )


def texts(y, rng):
    """Without spaces, as Chinese is written."""
    filler = list("我们今天的了在是有和人这中大为上个")
    return ["".join([*rng.choice(filler, 5), ("好吃", "难吃")[code], *rng.choice(filler, 3)]) for code in y]


def images(y, rng):
    pictures = rng.integers(0, 100, (len(y), 8, 8), dtype=np.uint8)
    pictures[y == 1, :2] += 80
    return pictures


KINDS = pytest.mark.parametrize("make", [table, texts, images])


def samples(make, y=Y, seed=0):
    return make(y, np.random.default_rng(seed))


def run(X, y, *groups, split=ONE_SPLIT, **more):
    return measure(datasets=[(X, y, *groups)], models=FAMILIES, split=split, **more)


@KINDS
def test_both_families_find_the_signal_and_stay_at_chance_once_the_labels_are_shuffled(make):
    X = samples(make)
    assert run(X, Y).runs.accuracy.min() >= 0.85
    shuffled = run(X, np.random.default_rng(1).permutation(Y), split={"folds": 2, "seeds": [0]})
    assert shuffled.summary.accuracy.between(0.39, 0.61).all()  # three standard errors
    assert shuffled.verdicts.verdict.item() == "undecided"


@KINDS
def test_no_choice_depends_on_a_test_row(make):
    """The test rows are swapped for others, with other labels. Every inner score stays the same to the last bit."""
    split = {"seeds": [0], "stratify": False, "duplicates": "ignore"}
    X, other = samples(make), samples(make, 1 - Y, seed=1)
    first = run(X, Y, split=split)
    is_test = np.isin(np.arange(N), first.predictions["sample"].astype(int))
    if make is table:
        changed = X.mask(pd.Series(is_test), other.assign(turnover=-other.turnover, shop="new"), axis=0)
    elif make is texts:
        changed = [f"新{new}" if swap else old for old, new, swap in zip(X, other, is_test, strict=True)]
    else:
        changed = np.where(is_test[:, None, None], 255 - other, X)
    second = run(changed, np.where(is_test, 1 - Y, Y), split=split)
    assert len(first.candidates) > 20
    pd.testing.assert_frame_equal(first.candidates, second.candidates, check_exact=True)
    assert first.runs.tuned.tolist() == second.runs.tuned.tolist()


def test_inner_folds_keep_groups_apart(monkeypatch):
    """Each patient's rows are alike, and the label is the patient's. Only a leak could score above chance."""
    rng, patients = np.random.default_rng(0), np.arange(240) // 4
    X, y = rng.normal(size=(60, 5))[patients] + rng.normal(0, 0.01, (240, 5)), patients % 2
    assert AutoKNN().fit(X, y).candidates_.score.max() > 0.9
    assert AutoKNN().fit(X, y, patients).candidates_.score.max() < 0.75

    seen, trials = [], Evaluator.trials
    monkeypatch.setattr(Evaluator, "trials", lambda self, recipe: seen.append(self) or trials(self, recipe))
    assert run(X, y, patients).candidates.score.max() < 0.75
    assert {len(validation) % 4 for evaluator in seen for _, validation in evaluator.folds} == {0}


def test_columns_that_only_matter_together():
    X = np.random.default_rng(0).integers(0, 2, (300, 4))
    results = run(X, X[:, 0] ^ X[:, 1])
    assert results.runs.accuracy.tolist() == [1, 1]
    chosen = results.candidates[results.candidates.chosen.astype(bool)]
    assert chosen.groupby("model").weight.sum().tolist() == pytest.approx([1, 1])


def test_balanced_accuracy_makes_them_predict_the_rare_class():
    rng = np.random.default_rng(0)
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = rng.normal(size=(1000, 2)) + 0.8 * y[:, None]
    plain, corrected = (run(X, y, metric=metric).runs.balanced_accuracy for metric in ("accuracy", "balanced_accuracy"))
    assert (corrected > plain + 0.05).all()


@pytest.mark.parametrize("model", [AutoNB(), AutoKNN()], ids=FAMILIES)
def test_they_are_plain_estimators_of_frames_and_strings(model):
    labels = np.array(["no", "yes"])[Y]
    assert cross_val_score(model, samples(table), labels, cv=2).min() > 0.85
    assert model.fit(samples(texts), labels).predict(["很好吃", "太难吃"]).tolist() == ["no", "yes"]
    assert ("NB" if isinstance(model, AutoNB) else "KNN") in model.recipe_


@pytest.mark.parametrize("model", FAMILIES)
def test_a_saved_model_predicts_and_explains_as_the_fitted_one(model, tmp_path):
    frame = samples(table).assign(review=[" ".join(text) for text in samples(texts)])
    fitted = trained({"data": frame.assign(label=Y), "label": "label"}, model)
    saved = reopened(fitted, tmp_path)
    np.testing.assert_array_equal(saved.predict_proba(frame), fitted.predict_proba(frame))
    assert (saved.predict(frame).astype(int) == Y).mean() > 0.95


def test_a_wide_table_is_judged_by_all_its_columns_but_not_by_their_pairs():
    y = np.arange(160) % 2
    spreads = 1 + np.outer(y, np.arange(600) < 60)  # the classes have the same means
    genes = pd.DataFrame(np.random.default_rng(0).normal(0, spreads)).add_prefix("g")
    results = measure(datasets=[(genes, y)], models=["auto_nb"], split=ONE_SPLIT | {"test_size": 100})
    assert results.runs.accuracy[0] > 0.9
    assert not results.candidates.candidate.str.contains("TAN|AODE").any()


def test_on_large_data_candidates_learn_from_a_sample_and_the_winner_from_all_rows(monkeypatch):
    sizes, plain = [], KNN._fit
    monkeypatch.setattr(KNN, "_fit", lambda self, X, codes: (sizes.append(len(X)), plain(self, X, codes))[1])
    monkeypatch.setattr(choice, "USUAL_FITTED_ROWS", 90)
    monkeypatch.setattr(choice, "FITTED_ROWS_OF_RAREST_CLASS", 1)
    assert measure(datasets=[blobs(n=600)], models=["auto_knn"], split=ONE_SPLIT).runs.accuracy[0] > 0.8
    assert sizes[-1] == 480 and max(size for size in sizes if size != 480) <= 100  # the warm-up has 100
