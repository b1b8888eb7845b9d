"""Commands that act on a job or on the queue."""

from collections.abc import Sequence
from typing import Any, Literal

import click

from depute.errors import BadInput
from depute.formats.text import counted
from depute.job import State
from depute_worker.faces.cli.common import JobId, connect, job_argument, json_option, say, show, show_jobs
from depute_worker.faces.cli.job_options import batch_option, given, job_options, read_task

CANCEL_SECONDS = 15

question_option = click.option("--question", metavar="ID", help="Which request, if there are several.")


@click.command()
@click.argument("job_ids", metavar="[ID]...", type=JobId(), nargs=-1)
@batch_option
@click.option("--queued", is_flag=True, help="Take every job that is queued, or only the batch's.")
@click.option("--lost", is_flag=True, help="Give up, as lost, a job whose machine will not come back.")
@json_option
def cancel(job_ids: Sequence[str], batch: str | None, queued: bool, lost: bool, as_json: bool) -> None:
    """Stop jobs, with every process that they started. Their edits stay, and are measured."""
    if not (job_ids or batch or queued):
        raise BadInput("Name the jobs to cancel, or give --batch or --queued.")
    client = connect()
    if batch:  # With it, --queued spares the batch's running jobs, and reaches no others.
        states = [State.QUEUED] if queued else [State.QUEUED, State.RUNNING]
        job_ids = [*job_ids, *(job.id for job in client.batch(batch) if job.state in states)]
    elif queued:
        job_ids = [*job_ids, *client.queued_ids()]
    if not job_ids:
        say("There is nothing to cancel.")
    if lost:
        for job_id in job_ids:
            client.give_up(job_id)
    else:
        client.cancel_many(job_ids)
    waited = client.wait_many(job_ids, timeout=CANCEL_SECONDS)
    show_jobs(client, waited.jobs, as_json)
    if waited.timed_out:
        say("The cancel is recorded, and takes effect when the job's worker answers.")


@click.command()
@job_argument
@click.argument("text", default="")
@click.option("--later", is_flag=True, help="Do not interrupt: make it the next turn.")
@job_options("chain", "mode")
@json_option
def steer(job_id: str, text: str, later: bool, as_json: bool, **flags: Any) -> None:
    """Tell a queued or running job TEXT (- reads stdin), or change its targets or mode.

    A running agent is interrupted and goes on in the same conversation.
    """
    job = connect().steer(job_id, read_task(text, None), later=later, **given(flags))
    show(job, as_json, lambda: f"Job {job.id} will be told {'after this turn' if later else 'at once'}.")


def _respond(
    job_id: str,
    decision: Literal["approve", "deny", "answer"],
    text: str,
    question: str | None,
    as_json: bool,
) -> None:
    job = connect().respond(job_id, decision, text, question=question)
    show(job, as_json, lambda: f"Sent to job {job.id}.")


@click.command()
@job_argument
@question_option
@json_option
def approve(job_id: str, question: str | None, as_json: bool) -> None:
    """Allow the one request that the job is waiting on."""
    _respond(job_id, "approve", "", question, as_json)


@click.command()
@job_argument
@question_option
@json_option
def deny(job_id: str, question: str | None, as_json: bool) -> None:
    """Refuse the request, or skip the question, that the job is waiting on."""
    _respond(job_id, "deny", "", question, as_json)


@click.command()
@job_argument
@click.argument("text")
@question_option
@json_option
def answer(job_id: str, text: str, question: str | None, as_json: bool) -> None:
    """Answer the question that the job is waiting on."""
    _respond(job_id, "answer", text, question, as_json)


@click.command()
@job_argument
@click.option("--front/--back", default=True, help="Which end of the queue. The default is the front.")
@click.option(
    "--priority", type=int, metavar="N", help="Instead, put it last among the jobs of this priority."
)
@json_option
def move(job_id: str, front: bool, priority: int | None, as_json: bool) -> None:
    """Move a queued job."""
    job = connect().move(job_id, "front" if front else "back", priority=priority)
    show(
        job,
        as_json,
        lambda: f"Job {job.id} " + (f"waits for {job.waiting_for}" if job.waiting_for else job.state),
    )


@click.command()
@json_option
def pause(as_json: bool) -> None:
    """Start no more jobs until `depute resume`. Running ones go on."""
    connect().pause()
    show({"paused": True}, as_json, lambda: "Paused. Running jobs go on; `depute resume` starts the rest.")


@click.command()
@click.option("--cooldowns", is_flag=True, help="Also end every cool-down, and wake the parked jobs.")
@json_option
def resume(cooldowns: bool, as_json: bool) -> None:
    """Start jobs again after `depute pause`."""
    client = connect()
    if cooldowns:
        client.clear_cooldowns()
    queued = client.status().counts["queued"]  # Afterwards a worker may have taken some.
    client.resume()
    show({"paused": False}, as_json, lambda: f"Resumed, with {counted(queued, 'job')} queued.")
