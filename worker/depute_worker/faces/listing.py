"""Many jobs, and the queue as a whole, as text."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from depute.formats.text import one_line, printable
from depute.formats.units import spoken, time_of_day
from depute.job import Job
from depute.overview import Conversation, Status, UsageRow
from depute.report import MARKS, describe_cost, describe_failure, silence


def table(rows: Sequence[Sequence[object]]) -> str:
    """`None`, the unknown, shows as a dash."""
    cells = [["-" if cell is None else printable(one_line(str(cell), 300)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def age(moment: datetime) -> str:
    return " ".join(spoken(max(round((datetime.now(UTC) - moment).total_seconds()), 0)).split()[:2]) + " ago"


def _condition(job: Job) -> str:
    if job.questions:
        return "needs input"
    if job.stalled:
        return f"silent for {spoken(silence(job) or 0)}"
    if job.parked_until:
        return "parked"
    outcome = describe_failure(job.failure) if job.failure else job.state
    return f"{outcome}, {job.review}" if job.review else outcome


def _target(job: Job) -> str | None:
    return job.attempts[-1].target if job.attempts else next(iter(job.chain), None)


def job_table(jobs: Sequence[Job]) -> str:
    rows = [
        (
            job.id,
            f"{MARKS[job.state]} {_condition(job)}",
            _target(job),
            age(job.created_at),
            one_line(job.title, 60),
        )
        for job in jobs
    ]
    return table([("ID", "STATE", "TARGET", "SUBMITTED", "TASK"), *rows])


def _status_lines(status: Status) -> Iterator[str]:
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
        yield f"\n{job_table(jobs)}\n"
    for job in [*status.running, *status.queued[:5]]:
        if job.waiting_for:
            yield f"{job.id} waits for {job.waiting_for}"
        elif job.stalled:
            yield f"! {job.id}: {next(a.text for a in reversed(job.alerts) if a.type == 'stalled')}"
    for each in status.cooldowns:
        yield f"Cooling until {time_of_day(each.until)}: {each.target} ({describe_failure(each.failure)})"
    if status.cooldowns:
        yield "To try them again now: depute resume --cooldowns"


def status_text(status: Status) -> str:
    return printable("\n".join(_status_lines(status))).rstrip()


def usage_table(rows: Sequence[UsageRow]) -> str:
    head = ("DAY", "TARGET", "ATTEMPTS", "SUCCESS", "FIRST OUTPUT", "TOKENS IN", "TOKENS OUT", "COST")
    body = [
        (
            *(row.day, row.target, row.attempts, f"{row.success_rate:.0%}"),
            None if row.first_output_seconds is None else spoken(row.first_output_seconds),
            *(None if tokens is None else f"{tokens:,}" for tokens in (row.input_tokens, row.output_tokens)),
            None if row.cost_usd is None else describe_cost(row.cost_usd),
        )
        for row in rows
    ]
    return table([head, *body])


def conversation_table(conversations: Sequence[Conversation]) -> str:
    rows = [
        (c.label, c.workspace, c.last_job.id, age(c.last_job.created_at), c.last_job.title)
        for c in conversations
    ]
    return table([("LABEL", "WORKSPACE", "LAST JOB", "USED", "TASK"), *rows]) if rows else "No conversations."


def _turn(job: Job) -> str:
    said = [job.task, *(message.text for message in job.messages)]
    asked = "".join(f"> {line}\n" for text in said if text for line in text.splitlines())
    return f"── {job.id} · {_target(job)} · {job.state}\n{asked}\n{job.answer or ''}".rstrip()


def thread_text(turns: Sequence[Job]) -> str:
    return printable("\n\n".join(map(_turn, turns)))
