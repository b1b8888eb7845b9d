"""A real depute in a folder of its own: Redis, supervisor, worker, and fake agents to run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import tomlkit

from depute import Client
from depute.config.backends import BUILT_IN, locate
from depute.job import Job
from depute.operations.connection import connection_of
from depute_worker.process.run import stop_all
from depute_worker.stack.services import Service, stop_stack

DEPUTE = str(Path(sys.executable).with_name("depute"))
FAKES = Path(__file__).parent / "fakes"
PATIENCE_SECONDS = 40
OUTSIDE_TMP = "/srv" if os.access("/srv", os.W_OK) else Path.home()


def until(condition, seconds=PATIENCE_SECONDS):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


@contextmanager
def folder_outside_tmp():
    """Every job may write the temporary folders, so the sandbox shows only elsewhere."""
    with tempfile.TemporaryDirectory(prefix=".depute-test-", dir=OUTSIDE_TMP) as name:
        yield Path(name).resolve()


def kinds(job):
    """How each attempt failed."""
    return [attempt.failure and attempt.failure.kind for attempt in job.attempts]


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(pid, number=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.kill(pid, number)
    until(lambda: gone(pid))


class Stack:
    """Nothing starts until a command needs it. With `redis`, a URL, only `cli("up")` starts workers."""

    def __init__(self, folder, redis=None, uid=None):
        """With `uid`, for root only, the commands and so the stack run as that user."""
        self.uid = uid
        self.folder = Path(folder).resolve()
        self.home = self.folder / "depute"
        self.home.mkdir(parents=True)
        #: A clean environment, with none of this machine's credentials in it.
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.folder),
            "DEPUTE_HOME": str(self.home),
            "LANG": "C.UTF-8",
        } | ({"DEPUTE_REDIS_URL": redis} if redis else {})
        self.client = Client(home=self.home, redis=redis or "")
        self.store = connection_of(self.client)
        self.begin(self.folder)

    def begin(self, folder):
        """Start over with a new trusted workspace, no agents and an empty config."""
        self.scratch = Path(folder).resolve()
        self.workspace = self.scratch / "workspace"
        self.workspace.mkdir()
        self.ledger = self.scratch / "ledger.jsonl"
        self.ledger.touch()
        for remembered in ("trusted", "cache"):
            shutil.rmtree(self.home / remembered, ignore_errors=True)
        self.config = {}
        self.configure(trusted=[str(self.workspace)])

    def configure(self, **sections):
        """Merge into `config.toml`, one level deep."""
        for key, value in sections.items():
            self.config[key] = self.config.get(key, {}) | value if isinstance(value, dict) else value
        (self.home / "config.new").write_text(tomlkit.dumps(self._fake_default() | self.config))
        (self.home / "config.new").replace(self.home / "config.toml")

    def _fake_default(self):
        """A real CLI on a developer's machine would be the default, ahead of the test's own backends."""
        installed = any(locate(known.program, self.env) for known in BUILT_IN.values())
        own = list(self.config.get("backends", {}))
        return {"chain": own[:1]} if installed and own else {}

    def agent(self, name, script="ok()", *, driver="claude", **backend):
        """Install a backend that runs `script`, with `fakes/agent.py`'s names and `launch`, its count."""
        path = self.scratch / f"{name}.agent.py"
        start = f"launch = begin({str(self.ledger)!r}, {name!r})\n" + (
            "init()\n" if driver == "claude" else ""
        )
        prelude = f"import sys\nsys.path.insert(0, {str(FAKES)!r})\nfrom agent import *\n{start}"
        path.write_text(prelude + textwrap.dedent(script))
        command = [sys.executable, "-S", str(path)]
        if self.uid:  # To whom a program in root's folders would look absent.
            command.insert(0, "/usr/bin/env")
        self.configure(backends={name: {"driver": driver, "command": command, **backend}})
        return name

    def acp_agent(self, name, *, driver="acp", backend=None, **script):
        """Install `fakes/acp_agent.py` as a backend. Returns a function that lists what it has received."""
        path, ledger = self.scratch / f"{name}.json", self.scratch / f"{name}.ledger"
        ledger.touch()
        path.write_text(json.dumps({"ledger": str(ledger), **script}))
        command = [sys.executable, str(FAKES / "acp_agent.py"), str(path)]
        self.configure(backends={name: {"driver": driver, "command": command, **(backend or {})}})
        return lambda: _json_lines(ledger)

    def gate(self, name="gate"):
        """A file for an agent to `wait_for`, outside the workspace. `touch()` opens it."""
        return self.scratch / name

    def log(self, name="log"):
        """An empty file outside the workspace, which a job may write. It could not make one there."""
        (self.scratch / name).touch()
        return self.scratch / name

    def launches(self, backend=None):
        return [entry for entry in _json_lines(self.ledger) if backend in (None, entry["backend"])]

    # Through the library.

    def submit(self, task="Do it", **options):
        if "chain" not in options and not options.keys() & {"from_", "continue_"}:
            options["chain"] = list(self.config["backends"])
        return self.client.submit(task, **{"workspace": self.workspace, **options})

    def wait(self, job):
        return self.client.wait(job.id, timeout=PATIENCE_SECONDS)

    def run(self, task="Do it", **options):
        return self.wait(self.submit(task, **options))

    def until_job(self, job, condition):
        """The job, once `condition` holds of it."""
        return until(lambda: condition(now := self.client.get(job.id)) and now)

    def events(self, job, kind=None):
        return [event for event in self.client.events(job.id) if kind in (None, event.type)]

    # Through the command.

    def _command(self, args):
        if self.uid is None:
            return [DEPUTE, *map(str, args)]
        # It may fail on a file that has just gone.
        subprocess.run(["chown", "-Rhf", f"{self.uid}:{self.uid}", self.folder, self.scratch])
        user = [f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        # Python may be installed where only root can read. This gives no right to write.
        reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        return ["setpriv", *user, *reading, DEPUTE, *map(str, args)]

    def cli(self, *args, code=0, env=None, **options):
        """Run `depute` in the workspace, and check its exit code unless `code` is None."""
        options = {"cwd": self.workspace, "timeout": 100, "text": True, **options}
        stdin = {} if options.keys() & {"input", "stdin"} else {"stdin": subprocess.DEVNULL}
        argv = self._command(args)
        done = subprocess.run(argv, env=self.env | (env or {}), capture_output=True, **stdin, **options)
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    def cli_job(self, *args, **options):
        """The job that a command prints with `--json`."""
        return Job.model_validate_json(self.cli(*args, "--json", **options).stdout)

    def spawn(self, *args, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.workspace, "text": True, **pipes, **options}
        return subprocess.Popen(self._command(args), env=self.env | (env or {}), **options)

    # Processes.

    def pid(self, service="worker-1"):
        """Of `worker-N`, `redis`, `supervisor` or `warm`, once it runs."""
        return until(lambda: Service(self.client.home, service).pid)

    def kill(self, service="worker-1"):
        """SIGKILL. The supervisor restarts all but itself."""
        kill(self.pid(service))

    def monitor_pid(self, job, run=1):
        started = self.client.home.run_folder(job.id, run) / "started"
        return json.loads(until(lambda: started.exists() and started.read_text()))["monitor"]

    def clear(self):
        """End and remove every job, and leave the stack running."""
        client = self.client
        for job_id in [*self.store.jobs.in_line(), *self.store.jobs.running()]:
            client.cancel(job_id)
        client.wait_many(self.store.jobs.running(), timeout=PATIENCE_SECONDS)
        self.store.jobs.remove(self.store.jobs.oldest(0, 0))
        client.clear_cooldowns()
        client.resume()
        self.store.link.send(lambda redis: [redis.delete(key) for key in redis.keys("depute:usage:*")])

    def close(self):
        self.store.link.close()
        stop_stack(self.client.home)
        for job_folder in self.client.home.folder("runs").iterdir():
            stop_all(job_folder)


def _json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines(keepends=True) if line.endswith("\n")]
