"""`open`."""

import os
import shlex
from pathlib import Path

import click

from depute_worker.faces.cli.common import connect, job_to_read_argument, json_option, say, show


@click.command("open")
@job_to_read_argument
@json_option
def open_(job_id: str, as_json: bool) -> None:
    """Print a folder that holds a job's result, as in: cd "$(depute open ID)"

    It is the job's worktree, made again if another job has had it since. It stays until the job is removed.
    For a job that ran in place, it is the workspace. The default is this folder's latest job.
    """
    from depute_worker.machine.opening import activation_script, open_result

    folder = str(open_result(connect(), job_id))
    show({"folder": folder}, as_json, lambda: folder)
    if script := activation_script(Path(folder), os.environ):
        say(f"! Your own Python is active. To run the code there, first: . {shlex.quote(script)}")
