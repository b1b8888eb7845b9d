"""What the benchmarks of the core share: a stack, an instant agent, a stopwatch and the table."""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.stack import Stack, until

TOOLS = Path(__file__).parents[2] / ".tools"
WORKSPACE_FILES = 200
RESULT = '{"type":"result","subtype":"success","is_error":false,"result":"Done.","session_id":"s"}'


class Rig(Stack):
    """Durable writes and diffs are on, as they are by default. The workspace is a small git repository."""

    def __init__(self, folder):
        super().__init__(folder)
        (bin_folder := self.folder / "bin").mkdir()
        self.env["PATH"] = f"{bin_folder}:{self.env['PATH']}"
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

    def call(self, *argv):
        return subprocess.run(
            argv, env=self.env, cwd=self.workspace, check=True, capture_output=True, input=b""
        )

    def starts(self):
        return [float(line) for line in self.stamps.read_text().split()]

    def to_start(self, submit):
        """Seconds from the call of `submit` to the agent's start."""
        before, began = len(self.starts()), time.time()
        submit()
        return until(lambda: self.starts()[before:])[0] - began

    def warm_up(self):
        self.cli("run", "Warm up")
        until(lambda: "click" not in self.cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr)


@contextmanager
def rig():
    with tempfile.TemporaryDirectory() as folder:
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


def medians(rounds, *measures, pause=0.0):
    """Taken in turn, so that a change in the machine's load falls on all alike."""
    samples = [[] for _ in measures]
    for number in range(rounds):
        for taken, measure in zip(samples, measures, strict=True):
            time.sleep(pause * (1 + number / rounds))  # Uneven, so that no poller is always met at one phase.
            taken.append(measure())
    return [statistics.median(taken) for taken in samples]


def show(what, figure, target, met):
    print(f"{'met   ' if met else 'MISSED'} {what}: {figure} (target: {target})", flush=True)


def show_ratio(what, ours, peer, theirs, most):
    figure = f"{ours * 1000:.1f} ms, {peer} {theirs * 1000:.1f} ms, ratio {ours / theirs:.3f}"
    show(what, figure, f"at most {most}", ours / theirs <= most)


def show_seconds(what, seconds, most):
    show(what, f"{seconds:.2f} s", f"under {most} s", seconds < most)
