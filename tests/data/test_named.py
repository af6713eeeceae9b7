import hashlib
import io
import re
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from bench import UserError
from bench.data.archives import SOURCES, Source, content_digest, fetch
from tests.helpers import load, write

CONTENT = b"ham\thello\nspam\twin\n"
DIGEST = hashlib.sha256(f"SMSSpamCollection {hashlib.sha256(CONTENT).hexdigest()}".encode()).hexdigest()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Publish an archive on loopback, and return its address."""
    monkeypatch.setenv("BENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    (site := tmp_path / "site").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(name, member="SMSSpamCollection", content=CONTENT):
        if name.endswith(".zip"):
            with zipfile.ZipFile(site / name, "w") as archive:
                archive.writestr(member, content)
        else:
            with tarfile.open(site / name, "w:gz") as archive:
                archive.add(write(tmp_path / "member", content), member)
        return f"http://127.0.0.1:{server.server_port}/{name}"

    yield publish
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_download_then_reuse(serve, tmp_path, monkeypatch, name):
    url = serve(name, "inner/SMSSpamCollection")
    checksum = "md5:" + hashlib.md5((tmp_path / "site" / name).read_bytes()).hexdigest()
    monkeypatch.setitem(SOURCES, "sms", Source({url: checksum}, "SMSSpamCollection", DIGEST))
    assert load("sms")[0].X.tolist() == ["hello", "win"]
    (tmp_path / "site" / name).unlink()
    assert len(load("sms")[0]) == 2
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["sms"]


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
@pytest.mark.parametrize(
    ("archive", "checksum", "words"),
    [
        ({}, "md5:" + "0" * 32, "MD5"),
        ({"content": b"other"}, None, "not the published"),
        ({"member": "../../../escaped"}, None, "outside"),
        ({"content": b"x" * 2000}, None, "limit"),
    ],
)
def test_a_bad_download_leaves_nothing(serve, tmp_path, monkeypatch, name, archive, checksum, words):
    monkeypatch.setattr("bench.data.archives.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match=words):
        fetch("sms", Source({serve(name, **archive): checksum}, "SMSSpamCollection", DIGEST))
    assert not list((tmp_path / "data").iterdir())
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("fault", ["busy", "cut short"])
def test_a_download_is_tried_three_times(serve, monkeypatch, fault):
    source, answer, faults = (
        Source({serve("a.zip"): None}, "SMSSpamCollection", DIGEST),
        SimpleHTTPRequestHandler.do_GET,
        5,
    )

    def flaky(self):
        nonlocal faults
        if (faults := faults - 1) < 0:
            answer(self)
        elif fault == "busy":
            self.send_error(503)
        else:
            with self.send_head() as file:
                self.wfile.write(file.read(10))

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", flaky)
    with pytest.raises(UserError, match="fetching it failed"):
        fetch("sms", source)
    assert faults == 2
    assert (fetch("sms", source) / "SMSSpamCollection").read_bytes() == CONTENT


@pytest.mark.parametrize("left", [".DS_Store", "inner/Thumbs.db", "inner/._SMSSpamCollection", "notes.txt"])
def test_what_else_is_in_the_folder_stays_and_does_not_block_a_download(serve, tmp_path, left):
    other = write(tmp_path / "data/sms" / left, "mine")
    folder = fetch("sms", Source({serve("a.zip", "inner/SMSSpamCollection"): None}, "*SMSSpamCollection", DIGEST))
    assert ((folder / "inner/SMSSpamCollection").read_bytes(), other.read_text()) == (CONTENT, "mine")


def test_offline_gives_the_url_and_the_folder(serve, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/a.zip"
        with pytest.raises(UserError, match=f"no connection.*{url}.*{re.escape(str(tmp_path / 'data/sms'))}"):
            fetch("sms", Source({url: None}, "SMSSpamCollection", DIGEST))


@pytest.mark.parametrize("name", SOURCES)
def test_the_recorded_digests_fit_the_real_data(real, name):
    assert content_digest(real(name), SOURCES[name].members) == SOURCES[name].content


def test_digits_are_scikit_learns():
    dataset, theirs = load("digits")[0], load_digits()
    assert (theirs.images == dataset.X).all()
    assert (dataset.y == theirs.target).all()


def test_faces_match_the_official_archive(real):
    dataset = load("faces")[0]
    with zipfile.ZipFile(real("samples/att_faces.zip")) as archive:
        official = np.array([Image.open(io.BytesIO(archive.read(name))) for name in dataset.samples], dtype=int)
    assert ((official != dataset.X).sum(), np.abs(official - dataset.X).max()) == (342, 3)


def test_emotions(real):
    real("emotions")
    dataset = load("emotions")[0]
    assert np.bincount(dataset.is_test).tolist() == [246, 1000]
    assert dataset.soft_labels[0] == pytest.approx(np.array([22, 2, 60, 0, 64, 0]) / 148)
    assert any("Beckham & Posh" in text for text in dataset.X)
