"""`demo`: an evening, night and morning of the real queue, in a temporary folder, with a scripted agent."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import tomlkit

from depute.client import Client
from depute.errors import DeputeError
from depute.events import EventType
from depute.job import Job
from depute.night import Standing
from depute.report import describe_event
from depute_worker.faces.cli.common import coloured, columns
from depute_worker.faces.tables import cut
from depute_worker.machine import demo_agent
from depute_worker.machine.config import editing
from depute_worker.process.run import stop_all
from depute_worker.stack.services import stop_stack

GIVE_UP_SECONDS = 90
FILES = {
    "TODO.md": (
        "- [ ] Add CSV export\n"
        "- [ ] Add an average to reports\n"
        "- [ ] Speed up the tests\n"
        "- [ ] Tidy the dates\n"
    ),
    "CHANGELOG.md": "# Changes\n\n",
    "app.py": "def total(rows):\n    return sum(rows)\n",
    "test_app.py": (
        "import unittest\n\nfrom app import total\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_total(self):\n"
        "        self.assertEqual(total([1, 2]), 3)\n"
        "        self.assertEqual(total([]), 0)\n"
    ),
}
#: These outrank the user's own, which might sign each commit or run hooks.
GIT_SETTINGS = {
    "user.name": "Demo",
    "user.email": "demo@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": os.devnull,
    "merge.ff": "true",
    "merge.verifySignatures": "false",
}
EXPECTED = {Standing.ANSWERED: 1, Standing.PENDING: 1, Standing.LANDED: 2}
_PROGRAMS = {"depute": [sys.executable, "-P", "-c", "from depute_worker.faces.entry import main; main()"]}


def _narrate(text: str) -> None:
    click.secho(text, bold=True)


@click.command()
def demo() -> None:
    """Watch a backlog become checked commits, through a rate limit, a stall, a crash and a conflict.

    It needs no account and no agent CLI.
    """
    _narrate("The queue, Redis, the workers and git are real. The agent is a script.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="depute-demo-") as name:
        client = Client(home=Path(name, "home"), redis="", source="cli")
        try:
            _Demo(client, Path(name)).play()
        finally:
            stop_stack(client.home)
            for job_folder in client.home.folder("runs").iterdir():
                stop_all(job_folder)


class _Demo:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder, self._workspace = client, folder, folder / "app"
        self._env = {
            name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "DEPUTE_"))
        }
        self._env |= {"DEPUTE_HOME": str(folder / "home"), "GIT_PAGER": "cat"}

    def play(self) -> None:
        self._set_up()
        _narrate("\nIn the evening, you queue a backlog.")
        self._type("cat TODO.md")
        self._type("depute submit --batch TODO.md --land night")
        _narrate("\nIn the night, two workers go through it. The first task has bad luck.")
        first, *others = self._client.batch(self._workspace / "TODO.md")
        self._watch(first, others)
        _narrate("\nIn the morning, you see what needs you, and take the rest.")
        self._type("depute review")
        self._type("git merge --quiet night")
        self._type("git log --oneline")
        self._verify()
        _narrate(
            "\nTwo tasks passed the check and landed. The one that weakened a test waits for\n"
            "you, as does the question. In a project of yours, start with: depute init"
        )

    def _set_up(self) -> None:
        check = shlex.join([sys.executable, "-B", "-m", "unittest"])
        (self._workspace / ".depute").mkdir(parents=True)
        for name, text in (FILES | {".depute/config.toml": tomlkit.dumps({"job": {"check": check}})}).items():
            (self._workspace / name).write_text(text)
        (self._folder / "launches").touch()
        agent = {
            "driver": "claude",
            "command": [sys.executable, "-I", demo_agent.__file__],
            "env": {"DEMO_CUES": str(self._folder)},
            "writable": [str(self._folder / "launches")],
        }
        settings = {"chain": ["scripted:busy-model", "scripted:slow-model"], "limits.stall": 2}
        editing.update(
            self._client.home, {"backends.scripted": agent, "trusted": [str(self._workspace)], **settings}
        )
        configuring = [f"git config {name} {value}" for name, value in GIT_SETTINGS.items()]
        for command in (
            "git init -b main",
            *configuring,
            "git add -f .",
            "git commit -m Start",
            "depute up --workers 2",
        ):
            self._run(command, quiet=True)

    def _type(self, command: str) -> None:
        click.secho(f"$ {command}", fg="cyan")
        self._run(command, quiet=False)

    def _run(self, command: str, *, quiet: bool) -> None:
        program, *arguments = shlex.split(command)
        done = subprocess.run(
            [*_PROGRAMS.get(program, [program]), *arguments],
            cwd=self._workspace,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if quiet else None,
        )
        if done.returncode:
            raise DeputeError(f"The demo went wrong: `{command}` failed. Run `depute doctor`.")

    def _watch(self, job: Job, others: list[Job]) -> None:
        began = time.monotonic()
        for event in self._client.events(job.id, follow=True, tick=1):
            elapsed = time.monotonic() - began
            if elapsed > GIVE_UP_SECONDS:
                raise DeputeError("The demo is stuck. Run `depute doctor`.")
            line = describe_event(event)
            if line and event.type != EventType.TOOL_END:
                click.echo(f"{elapsed:5.1f} s  {coloured(cut(line, columns() - 9))}")
            if event.type == EventType.TOOL_START and event.tool == "Bash":
                # Another task's line is then in the changelog first.
                self._client.wait_many([other.id for other in others], timeout=GIVE_UP_SECONDS)
                [worker] = [worker for worker in self._client.workers() if worker.job == job.id]
                _narrate(f"{'':9}Killing its worker with SIGKILL, in the middle of the run.")
                os.kill(worker.pid, signal.SIGKILL)
            elif event.id:
                (self._folder / event.type).touch()  # The agent's cue to go on.

    def _verify(self) -> None:
        counts = {name: len(ids) for name, ids in self._client.night(self._workspace).standings.items()}
        launches = (self._folder / "launches").read_text().count("\n")
        if counts != EXPECTED or launches != 1:
            ends = ", ".join(f"{count} {standing}" for standing, count in counts.items())
            raise DeputeError(f"The demo went wrong: {ends}, after {launches} launches. Run `depute doctor`.")
