"""`run`, `submit`, `wait` and `retry`."""

import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import click

from depute.backlog.reading import read_backlog
from depute.client import Client
from depute.errors import BadInput, Untrusted, WaitTimeout
from depute.events import ALERTS
from depute.formats.text import printable
from depute.job import Job, State
from depute.report import describe_event
from depute.request import WIDENING
from depute_worker.faces.cli.backlog import remarks, show_entries
from depute_worker.faces.cli.common import (
    Duration,
    JobId,
    connect,
    detailed_option,
    json_option,
    say,
    show_jobs,
    verdict_code,
)
from depute_worker.faces.cli.consent import what_agents_can_do
from depute_worker.faces.cli.job_options import batch_option, given, job_options, read_task
from depute_worker.faces.cli.main import Part
from depute_worker.faces.cli.piped import check_stdin
from depute_worker.faces.cli.progress import ProgressView
from depute_worker.faces.entry import DECLINED

T = TypeVar("T")

MET_AN_ALERT = 4
DETACHED = 5

task_argument = click.argument("task", required=False)
file_option = click.option("--file", type=click.Path(readable=False), help="Read the task from this file.")
trust_option = click.option("--trust", is_flag=True, help="Trust the workspace, from now on.")


def _confirmed(question: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    if click.get_current_context().obj is Part.OPENING:  # The caller asks, since it has the terminal.
        sys.exit(DECLINED)
    return click.confirm(question, err=True)


def with_consent(client: Client, trust: bool, submit: Callable[[], T], sandbox: bool | None = None) -> T:
    while True:
        try:
            return submit()
        except Untrusted as error:
            question = (
                f"Agents will edit files and run commands, unattended.\n"
                f"{what_agents_can_do(client.home, sandbox)}\n"
                f"Let agents work in {printable(error.workspace)}?"
            )
            if not (trust or _confirmed(question)):
                raise
            client.trust(error.workspace)


@click.command()
@task_argument
@file_option
@job_options()
@trust_option
@click.option("--once", is_flag=True, help="For CI: leave no process behind, however the command ends.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@detailed_option
@json_option
def run(
    task: str | None,
    file: str | None,
    trust: bool,
    once: bool,
    quiet: bool,
    detailed: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Run TASK (- reads stdin), show its progress on stderr, and print the report.

    Ctrl-C or SIGTERM cancels the job. Ctrl-\\ detaches, with exit code 5: the job goes on, as it does when
    the terminal closes. It parks only if given --park.

    \b
      depute run "Add CSV export" -m opencode:some/model -m claude:sonnet --check "pytest -q"
    """
    client, options = connect(), given(flags)
    check_stdin([task, file], options)
    text = read_task(task, file)
    options.setdefault("park", 0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _submitter(client, partial(client.submit, text, **options), once) as send:
        job = with_consent(client, trust, send, flags["sandbox"])
        if not ProgressView(client, job, quiet=quiet, detachable=not once).attend():
            return DETACHED
        job = client.get(job.id)
        show_jobs(client, [job], as_json, detailed)
    return verdict_code([job])


def _submitter(
    client: Client, send: Callable[[], Job], once: bool
) -> AbstractContextManager[Callable[[], Job]]:
    if not once:
        return nullcontext(send)
    from depute_worker.faces.cli.once import leaving_nothing  # It imports the stack, which is slow.

    return leaving_nothing(client, send)


@click.command()
@task_argument
@file_option
@click.option(
    "--batch",
    "source",
    type=click.Path(readable=False),
    metavar="BACKLOG",
    help="Queue what is new in this file or folder (- reads stdin): all of it, or none.",
)
@click.option("--dry-run", is_flag=True, help="With --batch: show what would be queued, and queue nothing.")
@click.option("--again", is_flag=True, help="With --batch: also queue the items whose jobs have ended.")
@job_options()
@trust_option
@json_option
def submit(
    task: str | None,
    file: str | None,
    source: str | None,
    dry_run: bool,
    again: bool,
    trust: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Queue TASK (- reads stdin) and print its id. From then on the job survives any crash.

    A backlog is a Markdown list, a folder of task files, plain lines, a JSON array such as
    `gh issue list --json number,title,body` prints, or JSON lines such as {"task": "...", "priority": 5}.
    The options given here are every item's defaults.

    \b
      depute submit --batch TODO.md --worktree --at 23:00
      depute wait --batch TODO.md
    """
    if source is None and (dry_run or again):
        raise BadInput("--dry-run and --again are for a backlog. Give one with --batch.")
    if source is not None and (task is not None or file is not None):
        raise BadInput("A batch holds its own tasks. Give either --batch or a task.")
    client, options = connect(), given(flags)
    check_stdin([task, file, source], options)
    if source is None:
        text = read_task(task, file)
        job = with_consent(client, trust, lambda: client.submit(text, **options), flags["sandbox"])
        _show_ids(client, [job], as_json)
        return
    backlog = read_backlog(source)
    take_in = partial(client.submit_backlog, backlog, again=again, dry_run=dry_run, **options)
    intake = with_consent(client, trust, take_in, flags["sandbox"])
    if dry_run:
        show_entries(intake, as_json)
    else:
        _show_ids(client, intake.jobs, as_json)
    say("\n".join(remarks(backlog, intake, dry_run=dry_run)))


def _show_ids(client: Client, jobs: list[Job], as_json: bool) -> None:
    if client.paused():
        say("! The queue is paused. To start it: depute resume")
    if any(job.lands and not job.check and not job.ended for job in jobs):
        say("! With no check, this work will land untested. Give --check, or run: depute init")
    if as_json:
        show_jobs(client, jobs, as_json)
    elif jobs:
        click.echo("\n".join(job.id for job in jobs))


@click.command()
@click.argument("job_ids", metavar="[ID]...", type=JobId(only_reads=True), nargs=-1)
@batch_option
@click.option("--any", "first", is_flag=True, help="Return when the first one ends.")
@click.option(
    "--alerts", is_flag=True, help="Return on a stall, question or other alert too, with exit code 4."
)
@click.option("--timeout", type=Duration(), help="Give up after this long, with exit code 124.")
@detailed_option
@json_option
def wait(
    job_ids: tuple[str, ...],
    batch: str | None,
    first: bool,
    alerts: bool,
    timeout: float | None,
    detailed: bool,
    as_json: bool,
) -> int:
    """Wait until the jobs have ended, and print their reports. Never cancels them."""
    if not (job_ids or batch):  # No default, or `wait $(depute submit ...)` would hide a refusal.
        raise BadInput("Name the jobs to wait for, or give --batch. `last` is this folder's latest job.")
    client = connect()
    if batch:
        job_ids += tuple(job.id for job in client.batch(batch))
    waited = client.wait_many(job_ids, first=first, alerts=ALERTS if alerts else (), timeout=timeout)
    cut_short = waited.alert or waited.timed_out
    show_jobs(client, [job for job in waited.jobs if job.ended or cut_short], as_json, detailed)
    if waited.alert:
        say(f"{describe_event(waited.alert)} (job {waited.alert.job})")
        return MET_AN_ALERT
    if waited.timed_out:
        raise WaitTimeout("The wait ran out. The jobs go on.")
    return verdict_code(waited.jobs)


@click.command()
@click.argument("job_ids", metavar="[ID]...", type=JobId(), nargs=-1)
@click.option("--failed", is_flag=True, help="Take every failed job that has not been retried.")
@batch_option
@click.option(
    "--since", type=Duration(), default="24h", show_default=True, help="With --failed: how far back."
)
@job_options(
    "chain", "mode", "check", "repairs", "effort", "time_limit", "park", "priority", "max_cost", *WIDENING
)
@json_option
def retry(
    job_ids: tuple[str, ...], failed: bool, batch: str | None, since: float, as_json: bool, **flags: Any
) -> None:
    """Submit ended jobs again, as new jobs with this shell's environment, and print the new ids.

    Of a batch, it takes the jobs that have failed, however long ago.
    """
    if bool(job_ids) == bool(failed or batch):
        raise BadInput("Name the jobs to retry, or give --failed or --batch.")
    client, ids = connect(), list(job_ids)
    if batch:
        ids = [job.id for job in client.batch(batch) if job.state == State.FAILED and job.given_up]
    elif failed:
        ids = [job.id for job in client.failed_since(datetime.now(UTC) - timedelta(seconds=since))]
    if not ids:
        say(f"No job has failed in that {'batch' if batch else 'time'}, or all have been retried.")
    skip = None if job_ids else lambda error: say(f"! Not retried. {error}")
    _show_ids(client, client.retry_many(ids, skip=skip, **given(flags)), as_json)
