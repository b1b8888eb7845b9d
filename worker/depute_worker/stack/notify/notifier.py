"""Sending a machine's alerts, on threads of their own so that no job ever waits for it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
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
from depute.store.search import Criteria
from depute_worker.stack.notify.channels import Channel, NotSent, channels_of
from depute_worker.stack.notify.notices import Notice, notice_of, summary_of

log = structlog.get_logger()

PAUSES_SECONDS = (0, 1, 5)
LISTEN_SECONDS = 20
#: In a rush of short jobs, alerts are taken a few at a time.
GATHER_SECONDS = 0.25


def notify_for_ever(
    connection: Connection, settings: Callable[[], Settings], start: Callable[[Callable[[], None]], None]
) -> NoReturn:
    """One worker of a home does it. `start` gives each channel a thread, so a dead one delays no other.

    This thread only keeps the cursor from which a channel that is added to the config begins.
    """
    folder = connection.home.folder("notifier")
    with wait_for_lock(folder / "lock"):
        cursor = latest = _recall(folder / "cursor")
        served: set[str] = set()
        wanted = {_cursor_file(folder, channel.name) for channel in channels_of(settings().notify)}
        for file in set(folder.glob("cursor of *")) - wanted:
            file.unlink()
        while True:
            for name in {channel.name for channel in channels_of(settings().notify)} - served:
                file = _cursor_file(folder, name)
                own = _recall(file) if file.exists() else cursor
                _remember(file, own)
                start(partial(_serve_channel, connection, settings, name, own))
                served.add(name)
            if latest != cursor:
                _remember(folder / "cursor", cursor := latest)
                time.sleep(GATHER_SECONDS)
            _, latest = connection.streams.alerts_for(connection.home.machine, cursor, LISTEN_SECONDS)


def _serve_channel(connection: Connection, settings: Callable[[], Settings], name: str, cursor: str) -> None:
    """Its cursor moves after the sending, so no crash drops an alert."""
    file = _cursor_file(connection.home.folder("notifier"), name)
    while True:
        alerts, latest = connection.streams.alerts_for(connection.home.machine, cursor, LISTEN_SECONDS)
        for alert, notices in _notices(connection.jobs, alerts):
            notify = settings().notify  # A backlog goes to the address as it has been mended.
            for channel in channels_of(notify):
                if channel.name == name:
                    send(notices, notify, channel)
            _remember(file, alert.cursor or cursor)
        if latest != cursor:
            _remember(file, cursor := latest)
            time.sleep(GATHER_SECONDS)


def has_caught_up(connection: Connection) -> bool:
    """Whether every alert so far has been dealt with."""
    folder, latest = connection.home.folder("notifier"), connection.streams.alerts_cursor()
    return _recall(folder / "cursor") == latest and all(
        _recall(file) == latest for file in folder.glob("cursor of *")
    )


def _cursor_file(folder: Path, channel_name: str) -> Path:
    return folder / f"cursor of {channel_name}"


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
    if any(jobs.find(Criteria(state=state, batch=batch), limit=1) for state in (State.QUEUED, State.RUNNING)):
        return None
    members = [job for job in jobs.read(jobs.in_batch(batch), brief=True) if not job.retried_as]
    if not members or not all(job.ended for job in members):
        return None
    return summary_of(batch, jobs.as_they_stand(members), last=max(members, key=_end))


def _end(job: Job) -> tuple[object, int]:
    return job.finished_at, job.number


def send(notices: Sequence[Notice], notify: Notify, channel: Channel) -> None:
    for notice in notices:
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
