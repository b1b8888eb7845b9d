"""Why a job waits, and waiting for it.

Each wait is a generator that yields a `Listen` where it would block, and is sent the events that came.
`Client` and `AsyncClient` differ only in how they block.
"""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from pydantic_core import from_json

from depute.config.caller import calling_job
from depute.config.home import machine_queue
from depute.errors import Conflict, WaitTimeout
from depute.events import Event, EventType, checked_cursor
from depute.formats.text import one_line
from depute.job import Job, State, Waited
from depute.operations.connection import Connection, Steps
from depute.overview import Worker
from depute.store.jobs import Jobs, Obstacles
from depute.store.needs import waiting_on
from depute.store.streams import Listen, Streams
from depute.waits import Waiting, WaitReason

#: How often a quiet wait looks up, to see that its stack is still there.
LOOK_UP_SECONDS = 5
#: How often a job that waits for others looks whether it is itself in their way.
NESTED_LOOK_UP_SECONDS = 0.5
_UNTIL_AN_END = (WaitReason.WORKSPACE, WaitReason.BACKEND, WaitReason.DEPENDENCIES)


def with_waiting(connection: Connection, jobs: Sequence[Job]) -> list[Job]:
    """The jobs, with `waiting` as it is now."""
    ids = [job.id for job in jobs if not job.ended]
    obstacles = dict(zip(ids, connection.jobs.obstacles(ids), strict=True)) if ids else {}
    workers = connection.fleet.workers() if ids else []

    def reason(job: Job) -> Waiting | None:
        if job.state == State.RUNNING:
            return _while_running(job, workers)
        return _while_queued(job, obstacles[job.id], workers)

    return [job if job.ended else job.model_copy(update={"waiting": reason(job)}) for job in jobs]


def whole(connection: Connection, job_id: str) -> Job:
    """With its structured value, also where that holds a secret and is only on this machine's disk."""
    job = connection.jobs.get(job_id)
    if job.masked and job.output is None:
        with suppress(FileNotFoundError):
            return job.model_copy(
                update={"output": from_json(connection.home.output_file(job.id).read_bytes())}
            )
    return job


def _while_running(job: Job, workers: Sequence[Worker]) -> Waiting | None:
    if not any(worker.name == job.worker for worker in workers):
        return Waiting(reason=WaitReason.WORKER_GONE, subject=job.worker, jobs=(job.id,))
    if job.questions:
        return Waiting(reason=WaitReason.REPLY, subject=one_line(job.questions[0].text, 200))
    return job.waiting


def _while_queued(job: Job, obstacles: Obstacles, workers: Sequence[Worker]) -> Waiting:
    if obstacles.paused:
        return Waiting(reason=WaitReason.PAUSED)
    if job.waiting:
        return job.waiting
    if job.parked_until:  # Format 1 stored the reason only in words.
        return Waiting(reason=WaitReason.PARKED, until=job.parked_until)
    if job.at and job.at > datetime.now(UTC):
        return Waiting(reason=WaitReason.SCHEDULED, until=job.at)
    if obstacles.awaits:
        return Waiting(reason=WaitReason.DEPENDENCIES, jobs=tuple(obstacles.awaits))
    if not any(job.queue in worker.queues for worker in workers):
        named = not (job.queue or "").startswith(machine_queue(""))
        return Waiting(reason=WaitReason.NO_WORKER, subject=job.queue if named else None)
    if obstacles.blocked and obstacles.blocked[0] != job.id:
        holder, need = obstacles.blocked
        return waiting_on(need, holder)
    return Waiting(reason=WaitReason.TURN, ahead=obstacles.ahead)


def _callers(jobs: Jobs) -> set[str]:
    """The job that this process is part of, and those that delegated it, as far as they are running."""
    found, job_id = set(), calling_job()
    while job_id and jobs.ended([job_id]).get(job_id) is False:
        found.add(job_id)
        job_id = jobs.record(job_id).submitted_by
    return found


def _stuck_behind(connection: Connection, job: Job, callers: set[str]) -> Job | None:
    """The job with its reason, if it cannot start until one of `callers` has ended."""
    [job] = with_waiting(connection, [job])
    ahead, seen = [job], {job.id}
    for each in ahead:
        if each.state != State.QUEUED or not each.waiting:
            continue
        if each.waiting.reason == WaitReason.TURN:
            busy_with = {worker.job for worker in connection.fleet.workers() if each.queue in worker.queues}
            if busy_with and busy_with <= callers:
                return job
        elif each.waiting.reason in _UNTIL_AN_END:
            if callers.intersection(each.waiting.jobs):
                return job
            ahead += with_waiting(
                connection, connection.jobs.read([*{*each.waiting.jobs} - seen], brief=True)
            )
            seen.update(each.waiting.jobs)
    return None


def _refuse_endless_wait(connection: Connection, job_ids: Collection[str], *, first: bool = False) -> None:
    """A job keeps its worker and its workspace while it waits for another."""
    if not (callers := _callers(connection.jobs)):
        return
    stuck = [_stuck_behind(connection, job, callers) for job in connection.jobs.read([*job_ids], brief=True)]
    if (job := next(filter(None, stuck), None)) and (all(stuck) or not first):
        raise Conflict(
            f"Job {job.id} cannot start until the job that waits for it has ended: it waits for"
            f" {job.waiting_for}. It stays queued, and runs afterwards. For a result now, cancel it and do"
            " the task yourself, or give it a worktree and have the user start another worker."
        )


def _standing_alert(jobs: Jobs, job: Job, kinds: Collection[EventType]) -> Event | None:
    """An open question; or a stall from before the wait began, unless an earlier wait has reported it."""
    for alert in reversed(job.alerts):
        if alert.type in kinds and alert.type == EventType.NEEDS_INPUT and job.open_questions:
            return alert
        if alert.type in kinds and alert.type == EventType.STALLED and job.stalled:
            return alert if jobs.mark_reported(job.id, alert) else None
    return None


def _lasting_stall(job: Job, waited: float) -> Event | None:
    """Its stall again, after a wait as long as the silence that raised it. At once, a caller would spin."""
    stall = next((alert for alert in reversed(job.alerts) if alert.type == EventType.STALLED), None)
    if not (job.stalled and stall and stall.at):
        return None
    silence = stall.at - (job.last_output_at or job.started_at or stall.at)
    if waited < silence.total_seconds():
        return None
    return stall.model_copy(update={"text": f"It is still silent. Earlier: {stall.text}"})


def wait_for_jobs(
    connection: Connection,
    job_ids: Sequence[str],
    *,
    first: bool = False,
    alerts: Collection[EventType] = (),
    timeout: float | None,
) -> Steps[Waited]:
    jobs, streams = connection.jobs, connection.streams
    ids = list(dict.fromkeys(map(jobs.resolve, job_ids)))
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    cursor = streams.alerts_cursor()  # Before the records, so that no end falls between the two.
    unfinished = [job for job in jobs.read(ids, brief=True) if not job.ended]
    alert = next(filter(None, (_standing_alert(jobs, job, alerts) for job in unfinished)), None)
    wanted, pending = set(ids), {job.id for job in unfinished}

    def done() -> bool:
        return bool(alert or not pending or (first and pending != wanted))

    began = looked = time.monotonic()
    pause = NESTED_LOOK_UP_SECONDS if calling_job() else LOOK_UP_SECONDS
    while not done() and (left := deadline - time.monotonic()) > 0:
        _refuse_endless_wait(connection, pending, first=first)
        for event in (yield Listen.to_alerts(cursor, min(left, pause))):
            cursor = event.cursor or cursor
            if event.job in pending and event.type == EventType.FINISHED:
                pending.remove(event.job)
            elif event.job in pending and event.type in alerts:
                alert = event
                jobs.mark_reported(event.job, event)
        # Old alerts are dropped, so a waiter that was suspended may have missed an end.
        if time.monotonic() - looked >= LOOK_UP_SECONDS:
            pending = {job_id for job_id, ended in jobs.ended([*pending]).items() if not ended}
            looked = time.monotonic()
            if EventType.STALLED in alerts and not alert:
                running = jobs.read([*pending.intersection(jobs.running())], brief=True)
                alert = next(filter(None, (_lasting_stall(job, looked - began) for job in running)), None)
    yield Waited(
        with_waiting(connection, [whole(connection, job_id) for job_id in ids]), alert, timed_out=not done()
    )


def ended_job(waited: Waited) -> Job:
    [job] = waited.jobs
    if not job.ended:
        raise WaitTimeout(f"Job {job.id} is still {job.state}. Wait again, or cancel it.")
    return job


def read_events(
    connection: Connection, prefix: str, cursor: str, *, follow: bool, tick: float | None
) -> Steps[Event]:
    jobs = connection.jobs
    job_id = jobs.resolve(prefix)
    while True:
        # Asked first: all the events of a job that has ended are there to be read.
        ended = not follow or jobs.ended([job_id]).get(job_id, True)
        heard = yield Listen.to_job(job_id, cursor, 0 if ended else tick or LOOK_UP_SECONDS)
        events = connection.streams.without_gap(job_id, cursor, heard)
        for event in events:
            yield event
            if event.type == EventType.FINISHED:
                return
        if events:
            cursor = events[-1].cursor or cursor
        elif ended:
            return
        else:
            _refuse_endless_wait(connection, [job_id])
            if tick:
                yield Event(type=EventType.TICK, job=job_id)


def read_alerts(streams: Streams, after: str | None, tick: float | None) -> Steps[Event]:
    cursor = checked_cursor(after or streams.alerts_cursor())
    alerts: list[Event] = []
    while True:
        if tick and not alerts:
            yield Event(type=EventType.TICK, cursor=cursor)
        alerts = yield Listen.to_alerts(cursor, tick or LOOK_UP_SECONDS)
        for alert in alerts:
            cursor = alert.cursor or cursor
            yield alert
