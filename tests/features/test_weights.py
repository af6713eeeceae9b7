"""Finding an encoder's files, against a stand-in for the hub."""

import shutil
from contextlib import nullcontext
from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pytest

import bench
from bench.features import embed
from bench.pipeline.recipe import Recipe, Step
from bench.runner.workload import pin_to_run
from tests.helpers import write

COMMIT = "a" * 40
FILES = ["config.json", "vocab.txt", "model.safetensors", "1_Pooling/config.json", "2_Dense/pytorch_model.bin"]
NEEDLESS = ["pytorch_model.bin", "tf_model.h5", "onnx/config.json", "modeling.py", "README.md"]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    client, root = pytest.importorskip("huggingface_hub"), tmp_path / "hub/models--some--model"
    state = SimpleNamespace(is_online=True, asked=0, snapshot=root / "snapshots" / COMMIT)

    def model_info(*_, **__):
        state.asked += 1
        if not state.is_online:
            raise ConnectionError("no route")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in FILES + NEEDLESS])

    def snapshot_download(name, revision, allow_patterns):
        write(root / "refs/main", COMMIT)
        for file in allow_patterns:
            write(state.snapshot / file, "{}")
        return str(state.snapshot)

    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(root.parent))
    monkeypatch.setattr(client, "model_info", model_info)
    monkeypatch.setattr(client, "snapshot_download", snapshot_download)
    monkeypatch.setattr(embed, "library_versions", dict)
    return state


def test_only_what_is_needed_is_downloaded_and_only_once(hub):
    assert embed.pinned("some/model") == embed.pinned(f"some/model@{COMMIT}") == f"some/model@{COMMIT}"
    downloaded = {file.relative_to(hub.snapshot).as_posix() for file in hub.snapshot.rglob("*") if file.is_file()}
    assert (downloaded, hub.asked) == (set(FILES), 1)
    (hub.snapshot / "vocab.txt").unlink()
    assert (embed.folder_of("some/model") / "vocab.txt").exists()


def test_offline_a_cached_one_works_and_any_other_is_named(hub, tmp_path, monkeypatch):
    embed.pinned("some/model")
    hub.is_online = False
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "another"))
    assert embed.folder_of("some/model") == hub.snapshot
    for name in ("some/other", f"some/model@{'b' * 40}"):
        with pytest.raises(bench.UserError, match=r"is not in the cache.*\(no route\)"):
            embed.pinned(name)


def test_training_from_a_run_takes_the_revision_that_it_scored(hub, monkeypatch):
    monkeypatch.setattr("bench.runner.workload.library_versions", dict)
    embed.pinned("some/model")
    scored = f"some/model@{'b' * 40}"
    shutil.copytree(hub.snapshot, hub.snapshot.with_name("b" * 40))
    recipe = Recipe("knn", steps=(Step("embed", {"model": "some/model"}),))
    texts = SimpleNamespace(kind="text", has_images_or_text=True)
    assert pin_to_run(recipe, texts, ["."], [scored]).steps[0].params == {"model": scored}


def test_a_folder_is_found_beside_the_config_and_known_by_its_content(hub, tmp_path):
    write(tmp_path / "project/mine/config.json", "{}")
    first = embed.pinned("mine", ["/", str(tmp_path / "project")])
    write(tmp_path / "project/mine/README.md", "notes")
    assert embed.pinned(first) == first
    write(tmp_path / "project/mine/model.safetensors", "other")
    mistakes = {first: "holds other weights", str(tmp_path): "holds no encoder", "./gone": "no such folder"}
    for name, words in (mistakes | {"two words": "neither a folder nor a name"}).items():
        with pytest.raises(bench.UserError, match=words):
            embed.pinned(name)


def test_without_the_extra_the_message_names_its_command(monkeypatch):
    def version(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(embed, "version", version)
    with pytest.raises(bench.UserError, match=r'torch is not installed.*pip install "nbknn-bench\[embeddings\]"'):
        embed.library_versions.__wrapped__()


def test_the_revision_stays_when_another_program_moves_the_branch(hub):
    first = embed.pinned("some/model")
    shutil.copytree(hub.snapshot, hub.snapshot.with_name("b" * 40))
    write(hub.snapshot.parent.parent / "refs/main", "b" * 40)
    assert embed.pinned("some/model") == first


@pytest.mark.parametrize(
    ("torch", "file", "is_safe"),
    [
        ("2.9.1", "pytorch_model.bin", False),
        ("2.10.0+cpu", "pytorch_model.bin", True),
        ("2.7.0", "model.safetensors", True),
    ],
)
def test_pickled_weights_need_a_torch_that_loads_them_safely(tmp_path, monkeypatch, torch, file, is_safe):
    monkeypatch.setattr(embed, "library_versions", lambda: {"torch": torch})
    write(tmp_path / "2_Dense" / file, "")
    with nullcontext() if is_safe else pytest.raises(bench.UserError, match="torch 2.10 or later"):
        embed.check_weights(tmp_path)
