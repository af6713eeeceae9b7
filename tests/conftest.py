import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests import encoders

os.environ["HF_HUB_OFFLINE"] = "1"  # no test downloads
# Tests run side by side, and spinning threads starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
gc.set_threshold(100_000)  # as the command line does

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


class Clock:
    """Time that passes only when a test says so."""

    now = 0.0

    def spend(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in ("features.shared", "pipeline.pipeline", "runner.measure"):
        monkeypatch.setattr(f"bench.{module}.perf_counter", lambda: clock.now)
    return clock


@pytest.fixture(scope="session")
def real():
    """The path of something under BENCH_DATA. Skips the test if it is not there, so that nothing is downloaded."""

    def locate(*names):
        paths = [Path(os.environ.get("BENCH_DATA", "/nonexistent"), name).absolute() for name in names]
        if not all(path.exists() for path in paths):
            pytest.skip(f"needs {', '.join(names)} in BENCH_DATA")
        return paths[0]

    return locate


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return encoders.save_text_encoder(tmp_path_factory.mktemp("encoders") / "words")


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    return encoders.save_image_encoder(tmp_path_factory.mktemp("encoders") / "sight")
