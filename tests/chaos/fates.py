"""The tests' end of `doomed.py`."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def fated(env=None):
    """Yields a function that runs one worker or command to its end, and returns its exit code and steps."""
    command = [sys.executable, "-P", Path(__file__).with_name("doomed.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as forker:

        def live(**fate):
            print(json.dumps(fate), file=forker.stdin, flush=True)
            return json.loads(forker.stdout.readline())

        yield live
