"""Describe the machine and software that a measurement was made on, and measure memory and model size."""

import ctypes
import pickle
import platform
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

import cloudpickle
import psutil

import bench
from bench.utils.fingerprints import library_versions

MB = 2**20
SAMPLING_SECONDS = 0.01


@cache
def cpu_name() -> str:
    """Name the processor, closely enough to tell whether two timings are comparable."""
    if sys.platform == "darwin":  # where `platform.processor` calls every Apple chip `arm`
        return _output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError):
        cpuinfo = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
        # Virtual machines give several generations of processor one name; the numbers tell them apart.
        numbers = "/".join(cpuinfo[key] for key in ("cpu family", "model", "CPU part") if key in cpuinfo)
        return f"{cpuinfo.get('model name', platform.machine())} ({numbers})"
    return platform.processor() or platform.machine()


def versions() -> dict[str, str]:
    """List the versions of this package, Python and the libraries."""
    return {"nbknn-bench": bench.__version__, "python": platform.python_version()} | library_versions()


def git_commit(folder: str) -> str | None:
    """Find the commit of the repository that holds the config, if any."""
    return _output_of("git", "-C", folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def _output_of(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, timeout=10, check=True).stdout.decode().strip()
    except (OSError, subprocess.SubprocessError):
        return None


class PeakMemory:
    """Measures the peak rise of the process's resident memory within the block, native buffers included.

    Linux keeps that mark itself, so nothing runs beside the timed code. Elsewhere a thread samples it.
    """

    mb = 0.0

    def __enter__(self) -> Self:
        self._sampler: threading.Thread | None = None
        if _reset_kernel_mark():
            self._start = _kernel_mark()
        else:
            self._start = self._peak = psutil.Process().memory_info().rss
            self._done = threading.Event()
            self._sampler = threading.Thread(target=self._sample, daemon=True)
            self._sampler.start()
        return self

    def _sample(self) -> None:
        process = psutil.Process()
        last = False
        while not last:
            last = self._done.wait(SAMPLING_SECONDS)
            self._peak = max(self._peak, process.memory_info().rss)

    def __exit__(self, *_: object) -> None:
        if self._sampler:
            self._done.set()
            self._sampler.join()
        self.mb = max(0, (self._peak if self._sampler else _kernel_mark()) - self._start) / MB


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _reset_kernel_mark() -> bool:
    if sys.platform != "linux":
        return False
    with suppress(AttributeError):  # not glibc
        _libc().malloc_trim(0)  # or this cell would reuse, unseen, what an earlier one freed
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def _kernel_mark() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def size_mb(model: object) -> float | None:
    """Find the size that the model would have if saved, without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    try:
        rest = cloudpickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    except Exception:  # a user's estimator may hold anything
        return None
    return (len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)) / MB
