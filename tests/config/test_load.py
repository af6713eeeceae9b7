import pytest

from bench import UserError
from bench.cli.run_commands import example_names
from bench.config.load import load_config
from tests.helpers import ROOT, write

START = "datasets: [digits]\n"


def read(tmp_path, text):
    return load_config(write(tmp_path / "c.yaml", text))


def test_yaml_1_2_meaning(tmp_path):
    config = read(
        tmp_path,
        "datasets: [{loader: digits, name: no}, {loader: digits, name: 01}]\n"
        "models: [{model: gaussian_nb, name: on, params: {var_smoothing: 1e-9}, datasets: [01]}]\n"
        "split: {seeds: [010]}\n",
    )
    assert [dataset.name for dataset in config.datasets] == ["no", "01"]
    assert (config.models[0].name, config.models[0].datasets) == ("on", ("01",))
    assert config.models[0].recipe.params == {"var_smoothing": 1e-9}
    assert config.datasets[0].split.seeds == (10,)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (START + "models: [knn]\nmodels: [knn]", 3, "repeated"),
        (START + "modles: [knn]", 2, "'models'"),
        (START + "models:\n  - knn\n  - gausian_nb", 4, "'gaussian_nb'"),
        (START + "models:\n  - model: knn\n    params:\n      n_neighbours: 3", 5, "'n_neighbors'"),
        (START + "models:\n  - {model: knn, params: {n_neighbors: 0}}", 3, "n_neighbors"),
        (START + "models:\n  - {model: knn, params: {n_neighbors: true}}", 3, "n_neighbors"),
        (START + "models:\n  - {model: knn, params: {weights: far}}", 3, "distance"),
        (START + "models:\n  - {model: knn, n_neighbors: 3}", 3, "`params`"),
        (START + "models:\n  - knn\n  - knn", 4, "two models"),
        (START + "models:\n  - {model: knn, datasets: [digit]}", 3, "'digits'"),
        (START + "models:\n  - {model: knn, features: [scael]}", 3, "'scale'"),
        (START + "models:\n  - {model: knn, features: [{pca: {components: 2}}]}", 3, "'n_components'"),
        (START + "models:\n  - {model: knn, tune: {pca.n_components: [2]}}", 3, "no step 'pca'"),
        (START + "models:\n  - {model: knn, tune: {n_neighbors: [1, -1]}}", 3, "-1"),
        (START + "models: [sklearn.svm.SVK]", 2, "Did you mean"),
        (START + "models: [{model: sklearn.svm.SVC, params: {C: -1}}]", 2, "'C'"),
        (START + "models: [sklearn.linear_model.Ridge]", 2, "regressor"),
        (START + "models: [knn]\nsplit:\n  test_sise: 0.1", 4, "'test_size'"),
        (START + "models: [knn]\nsplit: {test_size: 1.5}", 3, "1.5"),
        (START + "models: [knn]\nsplit: {seeds: [1, 1]}", 3, "repeats"),
        (START + "models: [knn]\nmetric: f1", 3, "macro_f1"),
        (START + "models:\n\t- knn", 3, "tabs"),
        ("datasets: [digit]\nmodels: [knn]", 1, "'digits'"),
        ("datasets: [{loader: images}]\nmodels: [knn]", 1, "`path`"),
        ("datasets: [{loader: images, path: x, colour: true}]\nmodels: [knn]", 1, "'color'"),
        ("datasets: [{loader: text, path: '${NOT_SET_ANYWHERE}/x'}]\nmodels: [knn]", 1, "not set"),
        ("datasets: [my.csv]\nmodels: [knn]", 1, "loader: table"),
        (START + "models: [!!python/object/apply:os.getcwd []]", 2, "models"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, line, words):
    with pytest.raises(UserError, match=f"c.yaml, line {line}: .*{words}"):
        read(tmp_path, text)


def test_all_mistakes_are_reported_at_once(tmp_path):
    with pytest.raises(UserError, match=r"(?s)line 1.*line 2"):
        read(tmp_path, "datasets: [digit]\nmodels: [knm]")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))


@pytest.mark.parametrize(
    "text", [BOMB, "a: &a [*a]", "a: " + "[" * 50_000, "#" * 300_000], ids=["aliases", "loop", "depth", "size"]
)
def test_limits(tmp_path, text):
    with pytest.raises(UserError, match="limit"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    text = "datasets: [digits]\r\nmodels: [{model: knn, name: café}]\r\n"
    assert read(tmp_path, text.encode(encoding)).models[0].name == "café"


def test_two_merges_and_a_tagged_tuple(tmp_path):
    split = read(tmp_path, START + "models: knn\nsplit: {<<: {folds: 3}, <<: {seeds: !!python/tuple [1, 2]}}").split
    assert (split.folds, split.seeds) == (3, (1, 2))


def test_paths_and_anchors(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "here")
    text = "datasets:\n- &a {loader: text, path: '${PLACE}/a'}\n- {<<: *a, name: b, path: ~/b}\nmodels: knn"
    first, second = read(tmp_path, text).datasets
    assert first.options["path"] == tmp_path / "here/a"
    assert (second.loader, second.options["path"]) == ("text", tmp_path.home() / "b")


@pytest.mark.parametrize("name", example_names())
def test_every_example_is_valid(name):
    assert load_config(ROOT / f"configs/{name}.yaml").models


def test_short_forms_and_ambiguous_splits(tmp_path):
    config = read(
        tmp_path, "datasets: [{loader: faces, size: 64}, {loader: table, path: a, delimiter: '\\t'}]\nmodels: knn"
    )
    assert (config.datasets[0].options["size"], config.datasets[1].options["delimiter"]) == ((64, 64), "\t")
    with pytest.warns(UserWarning, match="is one split"):
        read(tmp_path, START + "models: knn\nsplit: {seeds: 10}")
    with pytest.raises(UserError, match="line 3.*Keep one"):
        read(tmp_path, START + "models: knn\nsplit: {folds: 5, test_size: 0.3}")
