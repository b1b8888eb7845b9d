"""What the benchmarks of the core share: a stack, an instant agent, and a stopwatch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.benchmarks.verdicts import conclude
from tests.stack import Stack, until

#: What follows a task's first line, for searches to read.
TASK_BODY = (
    "the monthly report drops orders whose customer has no billing address, and totals are rounded for each"
    " line instead of once. reproduce it in tests/test_report.py, then mend shop/report.py without changing"
    " any public signature. keep json as the default format, use only the standard library, and mention the"
    " change in our changelog. run pytest before you finish; explain anything surprising that you noticed."
)
TOOLS = Path(__file__).parents[2] / ".tools"
WORKSPACE_FILES = 200
RESULT = '{"type":"result","subtype":"success","is_error":false,"result":"Done.","session_id":"s"}'


class Rig(Stack):
    """Durable writes and diffs are on, as they are by default. The workspace is a small git repository."""

    def __init__(self, folder):
        super().__init__(folder)
        (bin_folder := self.folder / "bin").mkdir()
        self.env["PATH"] = f"{bin_folder}:{self.env['PATH']}"
        self._without_warm = {"DEPUTE_COLD": "1"}
        self.stamps = self.folder / "stamps"
        self.stamps.touch()
        #: Notes when it started, and answers as Claude Code would.
        self.program = self.script("claude", f"echo '{RESULT}'")
        self.configure(chain=["claude"])
        for number in range(WORKSPACE_FILES):
            (self.workspace / f"file{number}.py").write_text(f"value = {number}\n")
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            self.call("git", *identity, *step)

    def script(self, name, body):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/bash\necho $EPOCHREALTIME >> {self.stamps}\n{body}\n")
        path.chmod(0o755)
        self.configure(backends={name: {"driver": "claude", "command": [str(path)]}})
        return path

    def call(self, *argv, warm=True):
        env = self.env if warm else self.env | self._without_warm
        return subprocess.run(argv, env=env, cwd=self.workspace, check=True, capture_output=True, input=b"")

    def starts(self):
        return [float(line) for line in self.stamps.read_text().split()]

    def to_start(self, submit):
        """Seconds from the call of `submit` to the agent's start."""
        before, began = len(self.starts()), time.time()
        submit()
        return until(lambda: self.starts()[before:])[0] - began

    def warm_up(self):
        self.cli("run", "Warm up")
        until(lambda: not self._imports_for_itself({}))
        assert self._imports_for_itself(self._without_warm)

    def _imports_for_itself(self, env):
        return "click" in self.cli("list", env=env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr


@contextmanager
def rig(new_folder=tempfile.TemporaryDirectory):
    with new_folder() as folder:
        made = Rig(folder)
        with mock.patch.dict(os.environ, made.env, clear=True):
            try:
                yield made
            finally:
                made.close()


def timed(action, *args):
    began = time.perf_counter()
    action(*args)
    return time.perf_counter() - began


def samples(rounds, *measures, pause=0.0):
    """Taken in turn, so that a change in the machine's load falls on all alike."""
    taken = [[] for _ in measures]
    for number in range(rounds):
        for values, measure in zip(taken, measures, strict=True):
            time.sleep(pause * (1 + number / rounds))  # Uneven, so that no poller is always met at one phase.
            values.append(measure())
    return taken


def medians(rounds, *measures, pause=0.0):
    return [statistics.median(values) for values in samples(rounds, *measures, pause=pause)]


def chosen(*benchmarks):
    """Those that the command line names, or all."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"No benchmark is called {', '.join(sorted(unknown))}. Choose from: {', '.join(by_name)}.")
    return [by_name[name] for name in sys.argv[1:] or by_name]


def run_group(*benchmarks):
    """Each gets a stack of its own that is up and warm."""
    for benchmark in chosen(*benchmarks):
        with rig() as stack:
            stack.warm_up()
            benchmark(stack)
    conclude()
