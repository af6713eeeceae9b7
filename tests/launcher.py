"""Start `python -m bench` by forking a process that has imported the large libraries, and nothing of ours.

Importing them takes most of a short command's time. Each command still has its own process, streams and exit.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

SERVER = Path(__file__).with_name("fork_server.py")
STREAMS = ("stdin", "stdout", "stderr")
MAX_SECONDS = 300


@cache
def _server():
    return subprocess.Popen([sys.executable, "-P", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def launch(arguments, cwd, stdin):
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in STREAMS]
        for file, text in zip(files, (stdin or "", "", ""), strict=True):
            file.write_text(text, "utf-8")
        order = [arguments, os.path.abspath(cwd or "."), dict(os.environ), list(map(str, files)), MAX_SECONDS]
        print(json.dumps(order), file=_server().stdin, flush=True)
        code = int(_server().stdout.readline())
        return subprocess.CompletedProcess(arguments, code, *(file.read_text("utf-8") for file in files[1:]))
