"""Why a job waits, and waiting for it.

Each wait is a generator that yields a `Listen` where it would block, and is sent the events that came.
`Client` and `AsyncClient` differ only in how they block.
"""

import math
import time
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from depute.config.home import machine_queue
from depute.events import Event, EventType
from depute.job import Job, State
from depute.overview import Worker
from depute.store.jobs import Jobs, Obstacles
from depute.store.needs import describe_need
from depute.store.streams import Listen, Streams

T = TypeVar("T")
Steps = Generator[Listen | T, list[Event], None]

#: How often a quiet wait looks up, to see that its stack is still there.
LOOK_UP_SECONDS = 5
#: What `wait --alerts` returns on.
ALERTS = frozenset(
    {EventType.STALLED, EventType.FAILOVER, EventType.PARKED, EventType.REATTACHED, EventType.NEEDS_INPUT}
)
NO_WORKER = "a worker: "


def reason_to_wait(job: Job, obstacles: Obstacles, workers: Sequence[Worker]) -> str | None:
    if job.state == State.RUNNING:
        if not any(worker.name == job.worker for worker in workers):
            return (
                f"{NO_WORKER}{job.worker} is gone or cut off, and the job goes on when it is back."
                f" If it never will be: depute cancel --lost {job.id}"
            )
        return job.waiting_for
    if obstacles.paused:
        return "`depute resume`: the queue is paused"
    if job.waiting_for:
        return job.waiting_for
    if obstacles.awaits:
        return f"job {', '.join(obstacles.awaits)} to end"
    if not any(job.queue in worker.queues for worker in workers):
        command = "up" if (job.queue or "").startswith(machine_queue("")) else f"worker --queue {job.queue}"
        return f"{NO_WORKER}none serves its queue. Start one with `depute {command}`"
    if obstacles.blocked and obstacles.blocked[0] != job.id:
        return f"{describe_need(obstacles.blocked[1])}, where job {obstacles.blocked[0]} goes first"
    return f"its turn: {obstacles.ahead} queued ahead" if obstacles.ahead else "a free worker: it is next"


@dataclass(frozen=True)
class Waited:
    #: Every job that was asked about, as it stands.
    jobs: list[Job]
    #: The alert that cut the wait short.
    alert: Event | None = None
    timed_out: bool = False


def _standing_alert(jobs: Jobs, job: Job, kinds: Collection[EventType]) -> Event | None:
    """An open question; or a stall from before the wait began, unless an earlier wait has reported it."""
    for alert in reversed(job.alerts):
        if alert.type in kinds and alert.type == EventType.NEEDS_INPUT and job.open_questions:
            return alert
        if alert.type in kinds and alert.type == EventType.STALLED and job.stalled:
            return alert if jobs.annotate(job.id, _reported=alert.id) else None
    return None


def wait_for_jobs(
    jobs: Jobs,
    streams: Streams,
    ids: Sequence[str],
    *,
    first: bool,
    alerts: Collection[EventType],
    timeout: float | None,
) -> Generator[Listen, list[Event], Waited]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    cursor = streams.alerts_cursor()  # Before the records, so that no end falls between the two.
    unfinished = [job for job in jobs.read(ids, brief=True) if not job.ended]
    alert = next(filter(None, (_standing_alert(jobs, job, alerts) for job in unfinished)), None)
    wanted, pending = set(ids), {job.id for job in unfinished}

    def done() -> bool:
        return bool(alert or not pending or (first and pending != wanted))

    while not done() and (left := deadline - time.monotonic()) > 0:
        for event in (yield Listen.to_alerts(cursor, min(left, LOOK_UP_SECONDS))):
            cursor = event.cursor or cursor
            if event.job in pending and event.type == EventType.FINISHED:
                pending.remove(event.job)
            elif event.job in pending and event.type in alerts:
                alert = event
                jobs.annotate(event.job, _reported=event.id)
    return Waited([jobs.get(job_id) for job_id in ids], alert, timed_out=not done())


def read_events(jobs: Jobs, job_id: str, cursor: str, *, follow: bool, tick: float | None) -> Steps[Event]:
    while True:
        # Asked first: all the events of a job that has ended are there to be read.
        ended = not follow or jobs.ended([job_id]).get(job_id, True)
        while events := (yield Listen.to_job(job_id, cursor, 0 if ended else tick or LOOK_UP_SECONDS)):
            for event in events:
                yield event
                if event.type == EventType.FINISHED:
                    return
            cursor = events[-1].cursor or cursor
        if ended:
            return
        if tick:
            yield Event(type=EventType.TICK, job=job_id)
