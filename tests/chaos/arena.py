"""A real stack with the actors installed, and a record of all that was done to it and promised by it."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import psutil

from depute.errors import Unreachable
from depute.operations.connection import connection_of
from depute_worker.stack.crew import set_crew
from tests.chaos.ledger import Ledger
from tests.chaos.mix import FOLDERS, PROJECT
from tests.chaos.processes import Processes, kill_all
from tests.chaos.project import Project
from tests.stack import Stack

STALL_SECONDS = 0.4
SETTLE_SECONDS = 90
CLIENT_SECONDS = 120


def actor(role):
    return [sys.executable, "-S", str(Path(__file__).parent / "cast" / "actor.py"), role]


class Arena:
    def __init__(self, stack, workers):
        self.stack, self.client, self.home = stack, stack.client, stack.client.home
        assert self.home.host  # It is written once, so that would be a step of the first job alone.
        self._witness = stack.folder / "witness"
        self._witness.mkdir()
        (self._witness / "acp.json").write_text("{}")
        #: What the actors did, and what the user did.
        self.ledger, self.user_ledger = (Ledger(self._witness / f"{who}.jsonl") for who in ("actors", "user"))
        self.processes, self.project = Processes(stack), None
        #: By name: each job that was asked for, and every id that a client printed for it.
        self.parts, self.ids = {}, {}
        #: By name: the state that `depute wait` reported.
        self.reported = {}
        #: By run id: the names of each workflow's jobs.
        self.workflows = {}
        #: The job id and run of each monitor that was killed.
        self.killed_monitors = set()
        self.disk_was_full = False
        self.clients = set()
        for folder in FOLDERS:
            self.add_folder(folder)
        backends = {role: {"driver": "claude"} for role in ("agent", "refuser", "limited")} | {
            "solo": {"driver": "claude", "exclusive": True},
            "quiet": {"driver": "claude", "stall": STALL_SECONDS},
            "acp": {"driver": "acp"},
        }
        stack.configure(backends={role: entry | {"command": actor(role)} for role, entry in backends.items()})
        stack.configure(sandbox={"writable": [str(self._witness)]})
        set_crew(self.home, workers, [])

    def add_folder(self, name):
        (self.stack.workspace / name).mkdir()
        (self.stack.workspace / name / "README").write_text("A project.\n")

    def add_project(self):
        """The arena has to lie outside the temporary folders, which every job may write."""
        # With another HOME, the user's git is no process of the stack's, and is never killed.
        env = self.stack.env | {"HOME": str(self._witness)}
        self.project = Project(self.stack.workspace / PROJECT, self.stack.folder / "bystander", env)
        # No free checkout or idle shadow outlasts a `gc`, and most finished jobs are read from the archive.
        self.stack.configure(retention={"disk": 1, "memory": 100_000})

    # Clients.

    def ask(self, *args, env=None, codes=(0, 1)):
        """Run a command until it has an answer, as a script would whose clients get killed."""
        deadline = time.monotonic() + CLIENT_SECONDS
        while True:
            with self.stack.spawn(*args, env=env) as process:
                self.clients.add(process)
                try:
                    out, err = process.communicate(timeout=CLIENT_SECONDS)
                finally:
                    self.clients.discard(process)
                    process.kill()
            assert "Traceback" not in err, err
            assert "This is a bug" not in err, err
            if process.returncode in codes:
                return subprocess.CompletedProcess(args, process.returncode, out, err)
            if process.returncode == -signal.SIGKILL:  # That is no failure of its own.
                deadline = time.monotonic() + CLIENT_SECONDS
            assert time.monotonic() < deadline, f"depute {args[0]} keeps failing: {err}"

    def insist(self, *args, env=None, codes=(0,)):
        """Until it has printed a result, too."""
        deadline = time.monotonic() + CLIENT_SECONDS
        while not (done := self.ask(*args, env=env, codes=codes)).stdout:
            assert time.monotonic() < deadline, f"depute {args[0]} prints nothing: {done.stderr}"
        return done.stdout

    def options(self, part):
        roles = dict.fromkeys(role for role in part.script.launches if role != "check")
        # A model of its own, so that one job's refusal cools no other job's target.
        chain = [f"{role}:{part.name}" if role in ("refuser", "limited") else role for role in roles]
        options = {"workspace": str(self.stack.workspace / part.folder), "chain": chain}
        if "check" in part.script.launches:
            options["check"] = shlex.join(actor("check"))
        if part.after:
            options["after"] = self.ids[part.after][0]
        if part.follows:
            options["from"] = self.ids[part.follows][0]
        return options | part.script.options

    def telling(self, part):
        """The variable from which its actors learn their part."""
        told = asdict(part) | {
            "seconds": 2 * STALL_SECONDS if part.kind == "stall" else part.seconds,
            "holds": part.holds,
            "conversation": part.conversation,
            "contributes": part.folder == PROJECT and part.in_worktree,
            "workspace": str(self.stack.workspace),
            "ledger": str(self.ledger.path),
            "off_limits": self._off_limits(part),
        }
        return {"CHAOS_PART": json.dumps(told)}

    def _off_limits(self, part):
        """Relative to the workspace, since depute turns a variable's paths towards the job's worktree."""
        if not self.project:
            return []
        folders = [self.project.bystander, *([] if part.holds == PROJECT else [self.project.folder])]
        return [os.path.relpath(folder, self.stack.workspace) for folder in folders]

    def submission(self, part):
        """The arguments and environment of the command that submits it."""
        options = self.options(part)
        flags = [f"--model={target}" for target in options.pop("chain")]
        flags += [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
        return ["submit", part.name, "--key", part.name, *flags], self.telling(part)

    def submit(self, part):
        self.parts[part.name] = part
        args, env = self.submission(part)
        job_id = self.insist(*args, env=env).strip()
        self.ids[part.name] = [*self.ids.get(part.name, ()), job_id]
        return job_id

    def label(self, name):
        return f"{name} ({', '.join([self.parts[name].kind, *self.ids.get(name, ())[:1]])})"

    def excuses_no_evidence(self, job):
        return job.changes is None and self.disk_was_full and bool(job.changes_note)

    def settle(self, seconds=SETTLE_SECONDS):
        """Wait for the jobs to end. Any that do not are for the judge to find."""
        with suppress(Unreachable):
            unfinished = [
                *connection_of(self.client).jobs.in_line(),
                *connection_of(self.client).jobs.running(),
            ]
            self.client.wait_many(unfinished, timeout=seconds)

    def close(self):
        try:
            self.stack.close()
        finally:
            kill_all(left := self.processes.all())
            psutil.wait_procs(left, timeout=1)


@contextmanager
def open_arena(folder, workers, home_bytes=None):
    """With `home_bytes`, the stack's home is a disk of that size. `PermissionError` if it cannot be."""
    stack = Stack(folder)
    stack.env |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    with _small_disk(stack.home, home_bytes), mock.patch.dict(os.environ, stack.env, clear=True):
        arena = Arena(stack, workers)
        try:
            yield arena
        finally:
            arena.close()


@contextmanager
def _small_disk(folder, size):
    if size is None:
        yield
        return
    command = ["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder]
    if (mounted := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise PermissionError(mounted.stderr.strip())
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
