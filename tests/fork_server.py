"""The process that `tests.launcher` forks: an order in on each line, and an exit code out."""

import json
import os
import runpy
import signal
import sys
from importlib import import_module

LIBRARIES = ("pandas", "sklearn.pipeline", "sklearn.model_selection", "matplotlib.figure", "skops.io")


def become(arguments, cwd, environment, streams, seconds):
    for number, file in enumerate(streams):
        os.dup2(os.open(file, os.O_RDWR), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:], sys.path[:0] = arguments, [cwd]
    signal.alarm(seconds)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for tests in the background
    runpy.run_module("bench", run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    for library in LIBRARIES:
        import_module(library)
    for line in sys.stdin:
        if not (child := os.fork()):
            become(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
