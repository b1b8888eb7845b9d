"""`demo`: the real queue, in a temporary folder, with a scripted agent."""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from depute.client import Client
from depute.errors import DeputeError
from depute.events import EventType
from depute.job import State
from depute.report import describe_event, report
from depute_worker.faces.cli.common import coloured
from depute_worker.machine import config_file, demo_agent
from depute_worker.process.run import stop_all
from depute_worker.stack.services import stop_stack

GIVE_UP_SECONDS = 60


def _narrate(text: str) -> None:
    click.secho(text, bold=True)


@click.command()
def demo() -> None:
    """Watch a job fail over, stall, and survive its worker's death. Needs no account and no agent CLI."""
    _narrate("The queue, Redis and the worker below are real. The agent is a script: no model is called.\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="depute-demo-") as name:
        client = Client(home=Path(name, "home"), redis="", source="cli")
        try:
            _play(client, Path(name))
        finally:
            stop_stack(client.home)
            for job_folder in client.home.folder("runs").iterdir():
                stop_all(job_folder)


def _play(client: Client, folder: Path) -> None:
    (workspace := folder / "app").mkdir()
    (folder / "launches").touch()
    agent = {
        "driver": "claude",
        "command": [sys.executable, "-I", demo_agent.__file__],
        "env": {"DEMO_CUES": str(folder)},
        "writable": [str(folder / "launches")],
    }
    config_file.update(
        client.home, {"backends.scripted": agent, "limits.stall": 2, "trusted": [str(workspace)]}
    )
    job = client.submit(
        "Add CSV export", workspace=workspace, chain=["scripted:busy-model", "scripted:slow-model"]
    )
    began = time.monotonic()
    for event in client.events(job.id, follow=True, tick=1):
        if (elapsed := time.monotonic() - began) > GIVE_UP_SECONDS:
            raise DeputeError("The demo is stuck. Run `depute doctor`.")
        if line := describe_event(event):
            click.echo(f"{elapsed:5.1f} s  {coloured(line)}")
        if event.type == EventType.TOOL_START and event.tool == "Bash":
            [worker] = client.status().workers
            _narrate(f"{'':9}Killing the worker with SIGKILL, in the middle of the run.")
            os.kill(worker.pid, signal.SIGKILL)
        elif event.id:
            (folder / event.type).touch()  # The agent's cue to go on.
    job, launches = client.get(job.id), (folder / "launches").read_text().count("\n")
    click.echo(f"\n{coloured(report(job).partition('Resume:')[0])}")
    if job.state != State.SUCCEEDED or launches != 1:
        raise DeputeError(
            f"The demo went wrong: the job {job.state} after {launches} launches. Run `depute doctor`."
        )
    _narrate('The second model was launched once, and nothing was lost. Now, in a project: depute run "TASK"')
