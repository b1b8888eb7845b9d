"""Sending a machine's alerts to `[notify]`, on a thread of its own so that no job ever waits for it."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import structlog

from depute.config.settings import Settings
from depute.events import START, Event, EventType
from depute.formats.files import write_whole
from depute.formats.text import shortened
from depute.operations.connection import Connection
from depute_worker.process.locks import wait_for_lock

log = structlog.get_logger()

ANSWER_LENGTH = 4000
SEND_SECONDS = 10
PAUSES_SECONDS = (0, 1, 5)
LISTEN_SECONDS = 20
#: In a rush of short jobs, alerts are taken a few at a time.
GATHER_SECONDS = 0.25


def notify_for_ever(connection: Connection, settings: Callable[[], Settings]) -> NoReturn:
    """One worker of a home does it. The cursor moves after the sending, so no crash drops an alert."""
    folder = connection.home.folder("notifier")
    with wait_for_lock(folder / "lock"):
        cursor = START
        with suppress(FileNotFoundError):
            cursor = (folder / "cursor").read_text() or START
        while True:
            alerts, latest = connection.streams.alerts_for(connection.home.machine, cursor, LISTEN_SECONDS)
            notify = settings().notify
            for alert in alerts if notify.command or notify.url else ():
                body = _body(connection, alert)
                if notify.command:
                    _insist(partial(_run, notify.command, body), alert)
                if notify.url:
                    _insist(partial(_post, notify.url, body), alert)
                _remember(folder / "cursor", alert.cursor or cursor)
            if latest != cursor:
                _remember(folder / "cursor", cursor := latest)
                time.sleep(GATHER_SECONDS)


def _remember(file: Path, cursor: str) -> None:
    with suppress(OSError):  # On a full disk the cursor in memory has to do.
        write_whole(file, cursor.encode(), durable=False)


def _body(connection: Connection, alert: Event) -> bytes:
    fields = alert.model_dump(mode="json", exclude_none=True, exclude={"cursor"})
    finished = alert.type == EventType.FINISHED
    for job in connection.jobs.read([alert.job or ""], brief=not finished):
        fields |= {"title": job.title, "workspace": job.workspace, "state": job.state}
        if job.answer:
            fields["answer"] = shortened(job.answer, ANSWER_LENGTH)
    return json.dumps(fields).encode() + b"\n"


def _insist(send: Callable[[], None], alert: Event) -> None:
    for pause in PAUSES_SECONDS:
        time.sleep(pause)
        try:
            return send()
        except Exception as error:  # Only its type is logged: a webhook's URL is a secret.
            log.warning("notifier failed", job=alert.job, alert=alert.id, error=type(error).__name__)
            if isinstance(error, subprocess.TimeoutExpired):
                return None  # It has most likely done its work, and then stayed.
    return None


def _run(command: list[str], body: bytes) -> None:
    argv = [os.path.expanduser(command[0]), *command[1:]]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, start_new_session=True, stdout=subprocess.DEVNULL
    ) as process:
        try:
            process.communicate(body, SEND_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def _post(url: str, body: bytes) -> None:
    from urllib.request import Request, urlopen  # Brings in the whole of TLS.

    urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=SEND_SECONDS).close()
