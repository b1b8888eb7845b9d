"""Many jobs, and the queue as a whole, as text."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from depute.formats.text import one_line, printable
from depute.formats.units import abridged, roughly, spoken, time_of_day
from depute.job import Job, State
from depute.overview import Conversation, Status, UsageRow
from depute.report import MARKS, describe_cost, describe_failure, describe_size, silence
from depute_worker.faces.tables import table

#: From this many columns on, a table has room to spell everything out. So has one that need fit no width.
ROOMY = 110


def _is_roomy(width: int | None) -> bool:
    return width is None or width >= ROOMY


def age(moment: datetime) -> str:
    return roughly((datetime.now(UTC) - moment).total_seconds())


def from_home(text: str) -> str:
    """With `~` for the home folder, wherever a path in it begins."""
    home = re.escape(os.path.expanduser("~").rstrip("/"))
    return re.sub(rf"(?<!\S){home}(?=/|$)", "~", text) if home else text


def _condition(job: Job, roomy: bool) -> str:
    if job.questions:
        return "needs input"
    if job.stalled:
        return f"silent for {roughly(silence(job) or 0)}"
    if job.parked_until:
        return "parked"
    outcome = describe_failure(job.failure) if job.failure else job.state
    return f"{outcome}, {job.review}" if job.review and roomy else job.review or outcome


def mark(job: Job) -> str:
    return "!" if job.state == State.SUCCEEDED and (job.cautions or job.not_landed) else MARKS[job.state]


def target_of(job: Job) -> str | None:
    return job.attempts[-1].target if job.attempts else next(iter(job.chain), None)


def job_table(jobs: Sequence[Job], width: int | None = None) -> str:
    roomy = _is_roomy(width)
    rows = [
        (
            job.id,
            f"{mark(job)} {_condition(job, roomy)}",
            *([target_of(job)] if roomy else []),
            job.size and (describe_size(job.size) if job.size.files else "none"),
            None if job.usage.cost_usd is None else describe_cost(job.usage.cost_usd),
            age(job.created_at),
            job.title if width else one_line(job.title, 60),
        )
        for job in jobs
    ]
    return table(
        [("ID", "STATE", *(["TARGET"] if roomy else []), "SIZE", "COST", "AGE", "TASK"), *rows], width
    )


def _status_lines(status: Status, width: int | None) -> Iterator[str]:
    for worker in status.workers:
        doing = f"job {worker.job}" if worker.job else "idle"
        yield f"Worker {worker.name} on {worker.host} (pid {worker.pid}): {doing}"
    if not status.workers:
        yield "No worker is running. `depute up` starts one."
    counts = ", ".join(f"{count:,} {state}" for state, count in status.counts.items() if count)
    yield f"Jobs: {counts or 'none yet'}" + (
        ". The queue is paused: `depute resume`" if status.paused else ""
    )
    if jobs := [*status.running, *status.queued]:
        yield f"\n{job_table(jobs, width)}\n"
    for job in [*status.running, *status.queued[:5]]:
        if job.waiting_for:
            yield f"{job.id} waits for {job.waiting_for}"
        elif job.stalled:
            yield f"! {job.id}: {next(a.text for a in reversed(job.alerts) if a.type == 'stalled')}"
    for each in status.cooldowns:
        yield f"Cooling until {time_of_day(each.until)}: {each.target} ({describe_failure(each.failure)})"
    if status.cooldowns:
        yield "To try them again now: depute resume --cooldowns"


def status_text(status: Status, width: int | None = None) -> str:
    return printable("\n".join(_status_lines(status, width))).rstrip()


def usage_table(rows: Sequence[UsageRow], width: int | None = None) -> str:
    if _is_roomy(width):
        head = ("DAY", "TARGET", "ATTEMPTS", "SUCCESS", "FIRST OUTPUT", "TOKENS IN", "TOKENS OUT", "COST")
    else:
        head = ("DAY", "TARGET", "ATTEMPTS", "OK", "LATENCY", "IN", "OUT", "COST")
    count: Callable[[int], str] = "{:,}".format if _is_roomy(width) else abridged
    body = [
        (
            *(row.day, row.target, row.attempts),
            None if row.success_rate is None else f"{row.success_rate:.0%}",
            None if row.first_output_seconds is None else spoken(row.first_output_seconds),
            *(None if tokens is None else count(tokens) for tokens in (row.input_tokens, row.output_tokens)),
            None if row.cost_usd is None else describe_cost(row.cost_usd),
        )
        for row in rows
    ]
    return table([head, *body], width, wrap=True)


def conversation_table(conversations: Sequence[Conversation], width: int | None = None) -> str:
    head = ("LABEL", "WORKSPACE", "LAST JOB", "AGE", "TASK")
    rows = [
        (
            *(each.label, from_home(each.workspace) if width else each.workspace),
            *(each.last_job.id, age(each.last_job.created_at), each.last_job.title),
        )
        for each in conversations
    ]
    return table([head, *rows], width) if rows else "No conversations."


def _turn(job: Job, lay_out: Callable[[str], str]) -> str:
    said = [job.task, *(message.text for message in job.messages)]
    asked = "".join(f"> {line}\n" for text in said if text for line in text.splitlines())
    opening = printable(f"── {job.id} · {target_of(job)} · {job.state}\n{asked}")
    return f"{opening}\n{lay_out(job.answer or '')}".rstrip()


def thread_text(turns: Sequence[Job], lay_out: Callable[[str], str] = printable) -> str:
    """`lay_out` makes an answer fit to show."""
    return "\n\n".join(_turn(job, lay_out) for job in turns)
