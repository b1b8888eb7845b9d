"""`review`."""

import os
import shutil
import sys
from datetime import UTC, datetime, timedelta

import click

from depute.client import Client
from depute.config.trust import existing_folder
from depute.errors import BadInput
from depute.formats.text import counted
from depute.night import Night, Standing
from depute_worker.faces.cli.common import Duration, columns, connect, json_option, show
from depute_worker.faces.cli.job_options import batch_option
from depute_worker.faces.cli.main import Part
from depute_worker.faces.entry import HANDED_BACK
from depute_worker.faces.listing import from_home
from depute_worker.faces.terminal.summary import OTHER_LINES, next_steps, summary, tally

FEWEST_EXAMPLES = 5


@click.command()
@click.option("-C", "--workspace", metavar="DIR", help="This folder's jobs. The default is the current one.")
@click.option("--all", "everywhere", is_flag=True, help="Every folder's jobs.")
@batch_option
@click.option("--since", type=Duration(), help="How far back. Default: 18 hours before the latest job.")
@click.option(
    "--ids",
    "standing",
    type=click.Choice([standing.value for standing in Standing]),
    metavar="STANDING",
    help="Only print the ids of the jobs that are pending, or failed, and so on.",
)
@json_option
@click.pass_obj
def review(
    part: Part,
    workspace: str | None,
    everywhere: bool,
    batch: str | None,
    since: float | None,
    standing: str | None,
    as_json: bool,
) -> int:
    """Show the night in one screen: what has landed, is pending or has failed, and what it cost.

    On a terminal, then read each job that needs you, with its answer, check and diff. One key lands it,
    applies it, discards it, follows it up or skips it. Pending results are shown however old they are.
    """
    if (workspace and everywhere) or (batch and (workspace or everywhere or since is not None)):
        raise BadInput("Give only one of --workspace, --all and --batch. A batch takes no --since.")
    client, folder = connect(), None if everywhere else existing_folder(workspace or ".")
    moment = None if since is None else datetime.now(UTC) - timedelta(seconds=since)
    examples = max(shutil.get_terminal_size().lines - OTHER_LINES, FEWEST_EXAMPLES)

    def look() -> Night:
        return client.night(folder, since=moment, batch=batch, examples=examples)

    night, scope = look(), _scope(workspace, everywhere, batch, since)
    if standing:
        click.echo("".join(f"{job_id}\n" for job_id in night.standings.get(Standing(standing), ())), nl=False)
        return 0
    if part != Part.REST:
        folders = from_home(str(folder)) if folder else "All folders"
        place = f"Batch {batch}" if batch else folders
        show(night, as_json, lambda: summary(night, place, columns(), scope))
    if as_json or not night.needing_a_person or not _has_a_person():
        return 0
    if part == Part.OPENING:
        return HANDED_BACK
    if _walk_through(client, night):
        after = look()
        click.echo("\n".join(["", tally(after, columns()), *next_steps(after, scope)]))
    return 0


def _scope(workspace: str | None, everywhere: bool, batch: str | None, since: float | None) -> list[str]:
    """The options as they would be typed again."""
    valued = {"-C": workspace, "--batch": batch, "--since": None if since is None else f"{since:.0f}"}
    words = [word for option, value in valued.items() if value for word in (option, value)]
    return ["--all", *words] if everywhere else words


def _has_a_person() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _walk_through(client: Client, night: Night) -> bool:
    from depute_worker.faces.terminal.screen import wants_to_go_on  # These two are slow to import.
    from depute_worker.faces.terminal.walk import Walk

    click.echo()
    job_ids = night.needing_a_person
    if not wants_to_go_on(f"{counted(len(job_ids), 'job')} to read. Enter begins, q quits."):
        return False
    Walk(client, job_ids).go()
    return True
