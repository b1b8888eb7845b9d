"""`mcp`, `acp`, `skill`, `connect` and `hook`."""

import sys
import textwrap
from pathlib import Path
from typing import Any, cast

import click

from depute.client import Client
from depute.config.caller import require_person
from depute.config.home import Home
from depute.errors import BadInput
from depute.formats.files import parse_object, read_text
from depute.formats.text import printable
from depute.options import Options
from depute.request import MAX_TASK_BYTES
from depute_worker.faces.cli.common import json_option, say, show
from depute_worker.faces.cli.job_options import given, job_options
from depute_worker.machine.hosts.connect import plan, setup_of
from depute_worker.machine.hosts.known import HOSTS
from depute_worker.machine.hosts.skill import bundled, install, usual_folders


@click.command()
def mcp() -> None:
    """Serve MCP on stdio. A host starts this, and jobs go on when it stops. See `depute connect`."""
    import asyncio

    from depute_worker.faces.mcp.server import serve  # The SDK is slow to import.

    asyncio.run(serve())


@click.command()
@job_options(
    "chain", "mode", "check", "worktree", "approvals", "effort", "time_limit", "max_cost", "priority"
)
def acp(**options: Any) -> None:
    """Be an editor's agent, over the Agent Client Protocol on stdio. The options hold for each prompt."""
    import asyncio

    from depute_worker.faces.acp.agent import serve  # The SDK is slow to import.

    asyncio.run(serve(cast(Options, given(options))))


@click.group()
def skill() -> None:
    """The skill that teaches an agent to split, delegate, supervise and review work."""


@skill.command("install")
@click.option("--project", is_flag=True, help="Install under the current folder, not your home.")
@click.option(
    "--dir",
    "folders",
    type=click.Path(file_okay=False, path_type=Path),
    multiple=True,
    help="Install in this skills folder instead. Repeatable.",
)
@json_option
def install_skill(project: bool, folders: tuple[Path, ...], as_json: bool) -> None:
    """Install or upgrade it in .claude/skills and .agents/skills. A copy that you changed is kept."""
    if project and folders:
        raise BadInput("--project and --dir both say where to install. Give one of them.")
    done = [install(folder) for folder in folders or usual_folders(project=project)]
    show(done, as_json, lambda: "\n".join(each.text() for each in done))


@skill.command("show")
def show_skill() -> None:
    """Print it, to read or to paste into the instructions of a host that has no skills."""
    click.echo(bundled(), nl=False)


@click.command("connect")
@click.argument("host", type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--undo", is_flag=True, help="Remove what this wrote.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what would be written.")
def connect_host(host: str, undo: bool, yes: bool, dry_run: bool) -> None:
    """Set up an agent or editor to delegate: the MCP server, the skill, and a /depute command.

    It shows what it will write and asks first. The rest of the host's config stays as it is.
    """
    require_person(Home.find(), "set up a host")
    edits = plan(host, undo=undo)
    for edit in edits:
        if edit.kept:
            say(f"! Kept {edit.file}, which has your changes.")
        if edit.changes:
            shown = textwrap.indent("\n".join(edit.changes), "    ")
            click.echo(printable(f"{'Remove from' if undo else 'Write to'} {edit.file}:\n{shown}"))
    if any(edit.changes for edit in edits):
        if dry_run:
            return
        if not (yes or sys.stdin.isatty()):
            raise BadInput("Nothing was written, since there is no terminal to ask on. Add --yes.")
        if not yes:
            click.confirm("Go on?", abort=True, err=True)
        for edit in plan(host, undo=undo):  # Afresh, since a running host writes its config too.
            if edit.changes:
                edit.write()
    say(f"✓ {host} is not connected." if undo else f"✓ {host} is connected. {setup_of(host).advice}")


QUEUED = (
    "The user's task has been queued with depute as job {id}: {title}\n"
    "Do not delegate it again, and do not do it yourself. Call depute's `wait` tool with that id until the"
    " job ends, and act on any stall or question. Then read its `diff`, and tell the user what changed, what"
    " was verified and what you would mend."
)


@click.command()
@click.argument("task", required=False)
def hook(task: str | None) -> None:
    """Queue the task of a host's /depute command, and print what its model should do next. Hosts run this.

    Without TASK it reads JSON on stdin, with `command_args` and `cwd`.
    """
    given = {"command_args": task}
    if task is None:
        given = parse_object(read_text(None, 2 * MAX_TASK_BYTES), "stdin")
    if text := str(given.get("command_args") or "").strip():
        # It is submitted as if over MCP, so that the `wait` tool finds it among the unseen jobs.
        job = Client(source="mcp").submit(
            text, workspace=given.get("cwd") or ".", park=0, join_unfinished=True
        )
        click.echo(QUEUED.format(id=job.id, title=printable(job.title)))
