"""What a measurement was made on."""

import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import bench
from bench.identity.modules import library_versions


@cache
def cpu_name() -> str:
    with suppress(OSError):
        facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
        # Virtual machines give several generations of processor one name; the numbers tell them apart.
        numbers = "/".join(facts[key] for key in ("cpu family", "model", "CPU part") if key in facts)
        return f"{facts.get('model name', platform.machine())} ({numbers})"
    return platform.processor() or platform.machine()


def versions() -> dict[str, str]:
    return {"nbknn-bench": bench.__version__, "python": platform.python_version()} | library_versions()


def git_commit(folder: str) -> str | None:
    """The commit of the repository that holds the config, if any."""
    command = ["git", "-C", folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
