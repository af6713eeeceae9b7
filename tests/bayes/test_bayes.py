import io
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from bench import UserError
from bench.bayes.beta import Beta, parse_tosses, simulate, updates
from bench.bayes.network import load_network
from tests.helpers import cli, measure, write


@pytest.fixture(scope="module")
def asia():
    pytest.importorskip("pgmpy")
    return load_network("asia")


def test_one_head_in_eight(tmp_path):
    last = pd.read_csv(io.StringIO(cli("bayes", "coin", "--tosses", "HTTT TTTT", cwd=tmp_path).stdout)).iloc[-1]
    assert last.round(3).tolist() == [8, 1, 2, 8, 0.2, 0.028, 0.482]
    assert Image.open(tmp_path / "results/coin/coin.png").width > 500
    assert pd.read_csv(tmp_path / "results/coin/coin.csv").n.tolist() == [0, 1, 2, 3, 4, 5, 8]


@pytest.mark.parametrize("flag", ["--simulate", "--bias", "--seed"])
def test_observed_tosses_refuse_a_simulation_flag(tmp_path, flag):
    assert "not both" in cli("bayes", "coin", "--tosses", "HT", flag, "0", cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "results").exists()


def test_a_simulation_is_seeded_and_shows_the_usual_panels():
    table = updates(Beta(2, 3), simulate(500, 0.8, 1), [], 0.9)
    assert table.equals(updates(Beta(2, 3), simulate(500, 0.8, 1), [], 0.9))
    assert table.n.tolist() == [0, 1, 2, 3, 4, 5, 8, 15, 50, 500]
    np.testing.assert_allclose(table.low, stats.beta.ppf(0.05, 2 + table.heads, 3 + table.n - table.heads))
    assert Beta(2, 3).density(np.array(0.3)) == pytest.approx(stats.beta.pdf(0.3, 2, 3))
    with pytest.raises(UserError, match="toss 3"):
        parse_tosses("HTX")


@pytest.mark.parametrize(
    ("name", "target", "state", "given", "probability"),
    [
        ("asia", "lung", "yes", "smoke=yes xray=yes", 0.645991),
        ("alarm", "HYPOVOLEMIA", "TRUE", "BP=LOW CVP=HIGH", 0.837227),
        ("child", "Disease", "Fallot", "LowerBodyO2=<5 CO2Report=>=7.5 XrayReport=Asy/Patchy", 0.255788),
    ],
)
def test_reference_posteriors(asia, name, target, state, given, probability):
    network = load_network(name)
    assert network.posterior(target, network.evidence(given.split()))[state] == pytest.approx(probability, abs=1e-6)


@pytest.mark.slow
def test_the_commands(asia, tmp_path):
    query = ["query", "asia", "--given", "smoke=yes", "xray=yes", "--target", "lung", "--factorise", "--draw", "g.png"]
    text = cli("bayes", *query, cwd=tmp_path).stdout
    assert "P(lung=yes | smoke=yes, xray=yes) = 0.645991" in text
    assert "P(either | lung, tub)" in text
    assert Image.open(tmp_path / "g.png").height > 300
    text = cli("bayes", "separated", "asia", "tub", "smoke", "--given", "dysp").stdout
    assert "not d-separated given dysp" in text
    assert "collider at either has the observed descendant dysp" in text


def test_separation_agrees_with_networkx(asia):
    import networkx

    from bench.bayes.network import separation

    assert "collider at either is not observed" in separation(asia, "tub", "smoke", set()).reasons[0]
    assert "fork at smoke is observed" in separation(asia, "lung", "bronc", {"smoke"}).reasons[0]
    assert "chain at either is observed" in separation(asia, "tub", "xray", {"either"}).reasons[0]
    for pair in combinations(asia.states, 2):
        rest = [name for name in asia.states if name not in pair]
        for given in (set(some) for size in range(3) for some in combinations(rest, size)):
            assert separation(asia, *pair, given).separated == networkx.is_d_separator(asia.model, *pair, given)


CYCLE = "network n {\n}\n" + "".join(f"variable {v} {{\n  type discrete [ 2 ] {{ y, n }};\n}}\n" for v in "ab")
CYCLE += "".join(f"probability ( {v} | {p} ) {{\n  (y) 0.5, 0.5;\n  (n) 0.5, 0.5;\n}}\n" for v, p in ("ab", "ba"))


def test_clear_messages(asia, tmp_path, monkeypatch):
    for action, words in [
        (lambda: asia.posterior("smoke", {"tub": "yes", "either": "no"}), "impossible.*either=no"),
        (lambda: asia.posterior("asia", {"lung": "yes", "either": "no", "tub": "no"}), "impossible"),
        (lambda: asia.variable("lungs"), "Did you mean 'lung'"),
        (lambda: asia.evidence(["smoke=maybe"]), "no state 'maybe'.*yes, no"),
        (lambda: load_network("asya"), "Did you mean 'asia'"),
        (lambda: load_network(str(write(tmp_path / "c.bif", CYCLE))), "cycle"),
        (lambda: load_network(str(write(tmp_path / "j.bif", "junk"))), "not a valid BIF"),
    ]:
        with pytest.raises(UserError, match=words):
            action()
    monkeypatch.setitem(sys.modules, "pgmpy.readwrite", None)
    with pytest.raises(UserError, match=r"\[networks\]"):
        load_network("asia")


def test_samples_follow_the_network_and_the_optimal_label_is_the_posteriors_top(asia):
    drawn = asia.sample(200_000, 0)
    assert (drawn["lung"][(drawn["smoke"] == 0) & (drawn["xray"] == 0)] == 0).mean() == pytest.approx(0.646, abs=0.015)
    best = asia.most_probable_state("bronc", drawn)
    for row in range(10):
        given = {name: asia.states[name][drawn[name][row]] for name in drawn if name != "bronc"}
        assert best[row] == np.argmax(list(asia.posterior("bronc", given).values()))


def test_the_independence_assumption_has_a_cost(asia):
    entry = {"loader": "network", "network": "insurance", "target": "Accident", "samples": 3000}
    summary = measure(datasets=[entry], models=["categorical_nb", "tan"], split={"seeds": [0, 1]}).summary
    assert summary.accuracy[0] + 0.03 < summary.accuracy[1] < summary.bayes_optimal_accuracy[0] + 0.005


@pytest.mark.parametrize("name", ["asia", "cancer", "child", "sachs", "survey"])
def test_real_bif_files(asia, real, name):
    assert load_network(str(real(f"samples/networks/{name}.bif"))).parents == load_network(name).parents


def test_a_betas_mean():
    assert Beta(2, 3).updated(4, 1).mean == 0.6
