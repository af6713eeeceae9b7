"""The `openml` loader, against a stand-in on loopback."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bench import UserError
from tests.helpers import labels_of, load, write

ARFF = """@relation r
@attribute row numeric
@attribute x numeric
@attribute town {a,b}
@attribute share {'10% or less','10% to 20%'}
@data
1,0.5,a,'10% or less'
2,1.5,b,'10% to 20%'
3,2.5,a,?
4,3.5,b,'10% or less'
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("bench.data.archives.RETRIES", 0)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr("bench.data.named.SITE", address := f"http://127.0.0.1:{server.server_port}")
    about = {"format": "ARFF", "url": f"{address}/r.arff", "md5_checksum": hashlib.md5(ARFF.encode()).hexdigest()}
    roles = {"is_target": "share", "is_row_identifier": "row", "is_ignore": ""}
    columns = [
        {"name": name} | {role: str(name == column).lower() for role, column in roles.items()}
        for name in ("row", "x", "town", "share")
    ]
    responses = {
        "7": {"data_set_description": about},
        "features/7": {"data_features": {"feature": columns}},
        "list/data_name/shares/limit/2/status/active": {"data": {"dataset": [{"did": 7, "version": 1}]}},
    }
    for endpoint, response in responses.items():
        write(tmp_path / "site/api/v1/json/data" / endpoint, json.dumps(response))
    yield write(tmp_path / "site/r.arff", ARFF)
    server.shutdown()
    server.server_close()


def test_classes_with_a_percent_sign_stay_apart_and_the_download_is_kept(site):
    dataset, notes = load("openml", dataset="Shares")
    assert (labels_of(dataset), list(dataset.X)) == (["10% or less", "10% to 20%", "10% or less"], ["x", "town"])
    assert "1 row(s) with no label" in notes
    site.unlink()
    assert load("openml", id=7)[0].fingerprint() == dataset.fingerprint()


def test_a_gap_in_the_default_target_does_not_stop_another_label(site):
    dataset, _ = load("openml", id=7, label=("town",), group="row", ignore=("x",))
    assert (labels_of(dataset), list(dataset.X), dataset.groups.tolist()) == (list("abab"), ["share"], [0, 1, 2, 3])


def test_a_cut_download_is_refused_and_not_kept(site):
    write(site, ARFF[:-20])
    with pytest.raises(UserError, match="OpenML 7: .* cut short"):
        load("openml", id=7)
    write(site, ARFF)
    assert len(load("openml", id=7)[0]) == 3
    with pytest.raises(UserError, match="OpenML 8: cannot be fetched"):
        load("openml", id=8)
