"""`status`, `list`, `logs` and `usage`."""

import codecs
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from depute.client import Client
from depute.errors import BadInput
from depute.events import EventType
from depute.formats.text import printable
from depute.job import LONG_FIELDS, Job, State
from depute.report import describe_event
from depute_worker.faces.cli.common import (
    JobId,
    coloured,
    columns,
    connect,
    detailed_option,
    job_to_read_argument,
    json_option,
    say,
    show,
    show_jobs,
)
from depute_worker.faces.cli.job_options import batch_option
from depute_worker.faces.listing import job_table, status_text, usage_table

RAW_TICK_SECONDS = 0.25


@click.command()
@click.argument("job_id", metavar="[ID]", type=JobId(only_reads=True), required=False)
@detailed_option
@json_option
def status(job_id: str | None, detailed: bool, as_json: bool) -> None:
    """Show one job's report; or, with no ID, the workers, the queue and the cool-downs.

    The ID `last` means this folder's latest job.
    """
    client = connect()
    if job_id is not None:
        show_jobs(client, [client.get(job_id)], as_json, detailed)
    else:
        overview = client.status()
        show(overview, as_json, lambda: status_text(overview, columns()))


@click.command("list")
@click.option("--state", type=click.Choice([state.value for state in State], case_sensitive=False))
@click.option("--pending", is_flag=True, help="Only results that await your decision.")
@click.option("-C", "--workspace", metavar="DIR", help="Only the jobs of this folder and those below it.")
@click.option("--label", metavar="NAME", help="Only jobs with this label.")
@batch_option
@click.option("--search", help="Only jobs with all these words in their task, id, workspace or label.")
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True)
@click.option("--before", metavar="ID", type=JobId(), help="The page that follows this job.")
@json_option
def list_jobs(
    state: str | None,
    pending: bool,
    workspace: str | None,
    label: str | None,
    batch: str | None,
    search: str | None,
    limit: int,
    before: str | None,
    as_json: bool,
) -> None:
    """List jobs, newest first. JSON leaves out the long fields."""
    client = connect()
    edge = client.get(before).number if before else None
    jobs = client.list(
        state=state,
        pending=pending,
        workspace=workspace,
        label=label,
        batch=batch,
        search=search,
        before=edge,
        limit=limit,
    )
    brief = [job.model_dump(exclude=set(LONG_FIELDS)) for job in jobs] if as_json else None
    show(brief, as_json, lambda: job_table(jobs, columns()) if jobs else "No jobs.")
    if len(jobs) == limit and not as_json:
        say(f"More: --before {jobs[-1].id}")


@click.command()
@job_to_read_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@click.option(
    "--raw", is_flag=True, help="What the CLI and the check printed, unmasked, from this machine's disk."
)
@json_option
def logs(job_id: str, follow: bool, raw: bool, as_json: bool) -> None:
    """Show a job's timeline: thinking, tools, text and alerts. The default is this folder's latest job."""
    client = connect()
    job = client.get(job_id)
    if raw:
        return _show_raw(client, job, follow)
    for event in client.events(job.id, follow=follow):
        if event.type == EventType.STARTED and not job.ended:  # By now it has its folder.
            job = client.get(job.id)
        if as_json:
            show(event.model_dump(exclude_none=True), True, str)
        elif event.at and (line := describe_event(event, 4000, job.folder)):
            click.echo(f"{event.at.astimezone():%H:%M:%S} {coloured(line)}")
    return None


def _raw_files(client: Client, job: Job) -> Iterator[Path]:
    runs = ["setup", *(f"{attempt.number}{part}" for attempt in job.attempts for part in ("", "-check"))]
    firsts = [client.home.run_folder(job.id, run) for run in runs]
    folders = [each for first in firsts for each in (first, *sorted(first.parent.glob(f"{first.name}.*")))]
    paths = (folder / stream for folder in folders for stream in ("stdout", "stderr"))
    return (path for path in paths if path.exists())


def _show_raw(client: Client, job: Job, follow: bool) -> None:
    if job.started_at and job.machine != client.home.machine:
        raise BadInput(f"The raw output of job {job.id} is on its worker's machine. Leave out --raw.")
    if job.ended and any(each.seconds for each in job.attempts) and not any(_raw_files(client, job)):
        raise BadInput(f"The raw output of job {job.id} was removed to free the disk. Leave out --raw.")
    shown: dict[Path, int] = {}
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def catch_up() -> None:
        for path in _raw_files(client, client.get(job.id)):
            stream = sys.stderr if path.name == "stderr" else sys.stdout
            with path.open("rb") as file:
                file.seek(shown.get(path, 0))
                while block := file.read(2**20):
                    click.echo(
                        printable(decoder.decode(block)) if stream.isatty() else block, stream, nl=False
                    )
                shown[path] = file.tell()

    catch_up()
    if follow:
        for _ in client.events(job.id, follow=True, tick=RAW_TICK_SECONDS):
            catch_up()


@click.command()
@click.option("--days", type=click.IntRange(1, 400), default=7, show_default=True)
@click.option("--cursor", is_flag=True, help="Instead, ask Cursor how much of your plan is used.")
@json_option
def usage(days: int, cursor: bool, as_json: bool) -> None:
    """Show what was used, by day and target.

    That is attempts, the share that succeeded, the time to the first output (latency), tokens in and out,
    and cost. A dash is unknown.
    """
    client = connect()
    if cursor:
        from depute_worker.machine.cursor_quota import cursor_quota

        if (quota := cursor_quota(client.home)) is None:
            raise BadInput(
                "That reads Cursor's token, so it is off. To allow it: depute config set cursor_quota true"
            )
        return show(quota, as_json, quota.text)
    rows = client.usage(days)
    return show(
        rows, as_json, lambda: usage_table(rows, columns()) if rows else "Nothing has run in that time."
    )
