"""A real stack with the actors installed, and a record of all that was done to it and promised by it."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

from depute.errors import Unreachable
from depute.operations.connection import connection_of
from depute_worker.stack.crew import set_crew
from depute_worker.stack.services import Service
from tests.chaos.mix import FOLDERS
from tests.stack import Stack

STALL_SECONDS = 0.4
SETTLE_SECONDS = 90
CLIENT_SECONDS = 120


def actor(role):
    return [sys.executable, "-S", str(Path(__file__).with_name("actor.py")), role]


class Arena:
    def __init__(self, stack, workers):
        self.stack, self.client, self.home = stack, stack.client, stack.client.home
        assert self.home.host  # It is written once, so that would be a step of the first job alone.
        self._ledger = stack.folder / "witness" / "ledger.jsonl"
        self._ledger.parent.mkdir()
        self._ledger.touch()
        self._ledger.with_name("acp.json").write_text("{}")
        #: By name: each job that was asked for, and every id that a client printed for it.
        self.parts, self.ids = {}, {}
        #: By name: the state that `depute wait` reported.
        self.reported = {}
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
        set_crew(self.home, workers, [])

    def add_folder(self, name):
        (self.stack.workspace / name).mkdir()
        (self.stack.workspace / name / "README").write_text("A project.\n")

    # Clients.

    def insist(self, *args, env=None, codes=(0,)):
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
            if process.returncode in codes and out:
                return out
            assert time.monotonic() < deadline, f"depute {args[0]} keeps failing: {err}"

    def submission(self, part):
        """The arguments and environment of the command that submits it."""
        roles = dict.fromkeys(role for role in part.script.launches if role != "check")
        args = ["submit", part.name, "--key", part.name, "-C", self.stack.workspace / part.folder]
        for role in roles:  # A model of its own, so that one job's refusal cools no other job's target.
            args += ["-m", f"{role}:{part.name}" if role in ("refuser", "limited") else role]
        if "check" in part.script.launches:
            args += ["--check", shlex.join(actor("check"))]
        if part.after:
            args += ["--after", self.ids[part.after][0]]
        seconds = 2 * STALL_SECONDS if part.kind == "stall" else part.seconds
        told = {"name": part.name, "kind": part.kind, "seconds": seconds, "holds": part.holds}
        told |= {"after": part.after, "workspace": str(self.stack.workspace)}
        env = {"CHAOS_PART": json.dumps(told | {"ledger": str(self._ledger)})}
        return [*map(str, args), *part.script.flags], env

    def submit(self, part):
        self.parts[part.name] = part
        args, env = self.submission(part)
        job_id = self.insist(*args, env=env).strip()
        self.ids[part.name] = [*self.ids.get(part.name, ()), job_id]
        return job_id

    def settle(self, seconds=SETTLE_SECONDS):
        """Wait for the jobs to end. Any that do not are for the judge to find."""
        with suppress(Unreachable):
            unfinished = [
                *connection_of(self.client).jobs.in_line(),
                *connection_of(self.client).jobs.running(),
            ]
            self.client.wait_many(unfinished, timeout=seconds)

    # Evidence.

    def ledger(self):
        lines = self._ledger.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def ledger_size(self):
        return self._ledger.stat().st_size

    # Processes. Nothing is signalled that has not come through `_own`.

    def _own(self, process):
        """By its HOME; or by its folder, since Redis overwrites its environment with its title."""
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                ours = process.environ().get("HOME") == str(self.stack.folder)
                return ours or (
                    process.name().endswith("-server") and Path(process.cwd()).parent == self.home.data
                )
        return False

    def processes(self, pids=None):
        found = []
        for pid in psutil.pids() if pids is None else filter(None, pids):
            with suppress(psutil.Error):
                found += filter(self._own, [psutil.Process(pid)])
        return found

    def services(self, pattern):
        locks = sorted(self.home.folder("stack").glob(f"{pattern}.lock"))
        return self.processes([Service(self.home, lock.stem).pid for lock in locks])

    def monitors(self):
        """Each live monitor, with the job id and run that it serves."""
        found = {}
        for process in self.processes():
            with suppress(psutil.Error):
                if (folder := Path(process.cwd())).parent.parent == self.home.data / "runs":
                    found[process] = (folder.parent.name, folder.name)
        return found

    def actors(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * ("DEPUTE_RUN" in process.environ())
        return found

    def close(self):
        try:
            self.stack.close()
        finally:
            for process in (left := self.processes()):
                with suppress(psutil.Error):
                    process.kill()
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
