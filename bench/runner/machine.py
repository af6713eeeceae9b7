"""What a measurement was made on."""

import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import xxhash

import bench

LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "numkong", "opencv-python-headless", "scikit-image")
MEASURED_CODE = ("models", "features", "pipeline", "runner")


@cache
def cpu_name() -> str:
    with suppress(OSError):
        facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
        # Virtual machines give several generations of processor one name; the numbers tell them apart.
        numbers = "/".join(facts[key] for key in ("cpu family", "model", "CPU part") if key in facts)
        return f"{facts.get('model name', platform.machine())} ({numbers})"
    return platform.processor() or platform.machine()


@cache
def versions() -> dict[str, str]:
    found = {"nbknn-bench": bench.__version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


@cache
def own_code() -> str:
    """A fingerprint of the code that produces an outcome; it changes between releases, too."""
    root = Path(bench.__file__).parent
    files = [root / "metrics.py", *(file for part in MEASURED_CODE for file in (root / part).rglob("*.py"))]
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in sorted(files)))


def git_commit(folder: str) -> str | None:
    """The commit of the repository that holds the config, if any."""
    command = ["git", "-C", folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
