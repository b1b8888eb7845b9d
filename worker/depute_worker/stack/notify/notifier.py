"""Sending a machine's alerts, on a thread of its own so that no job ever waits for it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import structlog

from depute.config.settings import Notify, Settings
from depute.errors import Unreachable, Unreadable
from depute.events import START, Event, EventType
from depute.formats.files import write_whole
from depute.formats.locks import wait_for_lock
from depute.job import Job, State
from depute.operations.connection import Connection
from depute.store.jobs import Jobs
from depute_worker.stack.notify.channels import Channel, NotSent, channels_of
from depute_worker.stack.notify.notices import Notice, notice_of, summary_of

log = structlog.get_logger()

PAUSES_SECONDS = (0, 1, 5)
LISTEN_SECONDS = 20
#: In a rush of short jobs, alerts are taken a few at a time.
GATHER_SECONDS = 0.25


def notify_for_ever(connection: Connection, settings: Callable[[], Settings]) -> NoReturn:
    """One worker of a home does it. The cursor moves after the sending, so no crash drops an alert."""
    folder = connection.home.folder("notifier")
    with wait_for_lock(folder / "lock"):
        cursor = _recall(folder / "cursor")
        while True:
            alerts, latest = connection.streams.alerts_for(connection.home.machine, cursor, LISTEN_SECONDS)
            notify = settings().notify
            if channels := channels_of(notify):
                for alert, notices in _notices(connection.jobs, alerts):
                    _send(notices, channels, notify)
                    _remember(folder / "cursor", alert.cursor or cursor)
            if latest != cursor:
                _remember(folder / "cursor", cursor := latest)
                time.sleep(GATHER_SECONDS)


def has_caught_up(connection: Connection) -> bool:
    """Whether every alert so far has been dealt with."""
    return _recall(connection.home.folder("notifier") / "cursor") == connection.streams.alerts_cursor()


def _recall(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text() or START
    return START


def _remember(file: Path, cursor: str) -> None:
    with suppress(OSError):  # On a full disk the cursor in memory has to do.
        write_whole(file, cursor.encode(), durable=False)


def _notices(jobs: Jobs, alerts: Sequence[Event]) -> Iterator[tuple[Event, list[Notice]]]:
    summaries: dict[str, Notice | None] = {}
    for alert in alerts:
        finished = alert.type == EventType.FINISHED
        for job in _read(jobs, alert.job or "", brief=not finished):
            notices = [notice_of(alert, job)]
            if finished and job.batch:
                if job.batch not in summaries:
                    summaries[job.batch] = _summary(jobs, job.batch)
                summary = summaries[job.batch]
                # Only with its last job, so that it is sent once, by one machine, however late.
                if summary and summary.facts["job"] == job.id:
                    notices.append(summary)
            yield alert, notices


def _read(jobs: Jobs, job_id: str, *, brief: bool) -> list[Job]:
    """An archive that cannot be read costs the notice its answer, and no more."""
    try:
        return jobs.read([job_id], brief=brief)
    except (Unreachable, Unreadable):
        return jobs.read([job_id], brief=True)


def _summary(jobs: Jobs, batch: str) -> Notice | None:
    """Once all of the batch has ended."""
    if any(jobs.find(state=state, batch=batch, limit=1) for state in (State.QUEUED, State.RUNNING)):
        return None
    members = [job for job in jobs.read(jobs.in_batch(batch), brief=True) if not job.retried_as]
    if not members or not all(job.ended for job in members):
        return None
    return summary_of(batch, jobs.as_they_stand(members), last=max(members, key=_end))


def _end(job: Job) -> tuple[object, int]:
    return job.finished_at, job.number


def _send(notices: Sequence[Notice], channels: Sequence[Channel], notify: Notify) -> None:
    for notice in notices:
        for channel in channels:
            if notice.type in notify.on and (notice.for_people or not channel.to_people):
                _insist(channel, notice)


def _insist(channel: Channel, notice: Notice) -> None:
    for pause in PAUSES_SECONDS:
        time.sleep(pause)
        try:
            return channel.send(notice)
        except NotSent as error:
            log.warning("notifier failed", alert=notice.id, channel=channel.name, error=str(error))
            if error.final:
                return None
    return None
