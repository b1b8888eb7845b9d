"""A job's progress on stderr: a line for each event and, on a terminal, a live line below them."""

import os
import signal
import sys
import threading
import time
from itertools import cycle
from typing import NoReturn

import click

from depute.client import Client
from depute.errors import Unreachable
from depute.events import START, Event, EventType
from depute.formats.text import one_line, printable
from depute.formats.units import spoken
from depute.job import Job, State
from depute.report import describe_event, silence
from depute.waits import Waiting
from depute_worker.faces.cli.common import say
from depute_worker.faces.entry import in_background
from depute_worker.faces.tables import cut

LOOK_UP_SECONDS = 1
FRAME_SECONDS = 0.15
NO_WORKER_SECONDS = 60
NOTABLE_SILENCE_SECONDS = 5
_ERASE_LINE = "\r\x1b[K"

#: The warm process has no terminal of its own to ask, so its caller tells it.
caller_in_background = threading.Event()


class _Detached(BaseException):
    """Like `KeyboardInterrupt`, it is raised wherever the process is, and must pass every handler there."""


def _detach(*_: object) -> NoReturn:
    signal.signal(signal.SIGQUIT, signal.SIG_IGN)  # Or a key that is held would interrupt the leaving.
    raise _Detached


class _LiveLine:
    """It sets no mode and leaves the cursor visible, so even a SIGKILL leaves the terminal as it was."""

    def __init__(self, *, wanted: bool) -> None:
        self.on = wanted and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._frames = cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

    def draw(self, state: str, keys: str, *, alarming: bool) -> None:
        if self.on:
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            line = f"{cut(f'{next(self._frames)} {state}', max(room - len(keys), 2))}{keys}"
            self._write(click.style(cut(line, room), fg="red" if alarming else None, dim=not alarming))

    def erase(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if self.on and not (in_background() or caller_in_background.is_set()):  # The line is the shell's.
            click.echo(_ERASE_LINE + text, nl=False, err=True)


class ProgressView:
    def __init__(self, client: Client, job: Job, *, quiet: bool, detachable: bool = True) -> None:
        self._client, self._job, self._quiet, self._detachable = client, job, quiet, detachable
        self._began = self._served = self._looked = time.monotonic()
        self._cursor = START
        self._live = _LiveLine(wanted=not quiet)
        self._told_waiting: Waiting | None = None

    def attend(self) -> bool:
        """Whether it stayed until the job ended. Ctrl-C cancels the job, and Ctrl-\\ leaves it running.

        Both keys are signals, so no key is read, and what is typed ahead still reaches the shell.
        """
        job_id = self._job.id
        signal.signal(signal.SIGQUIT, _detach if self._detachable else signal.default_int_handler)
        try:
            self._follow_or_cancel()
        except _Detached:
            say(f"Detached. Job {job_id} goes on. To follow it: depute logs -f {job_id}")
            return False
        finally:
            signal.signal(signal.SIGQUIT, signal.SIG_IGN)
        return True

    def _follow_or_cancel(self) -> None:
        try:
            if not self._quiet:
                say(f"Job {self._job.id}")
            self._follow()
        except KeyboardInterrupt:
            self._client.cancel(self._job.id)
            say("Cancelling…")
            self._follow()

    def _follow(self) -> None:
        """Until the job ends. After an interruption it goes on from where it was."""
        tick = FRAME_SECONDS if self._live.on else LOOK_UP_SECONDS
        try:
            self._draw()
            for event in self._client.events(self._job.id, after=self._cursor, follow=True, tick=tick):
                self._cursor = event.cursor or self._cursor
                if event.type != EventType.TICK:
                    self._show(event)
                elif time.monotonic() - self._looked >= LOOK_UP_SECONDS:
                    self._look_up()
                self._draw()
        finally:
            self._live.erase()

    def _show(self, event: Event) -> None:
        self._served = time.monotonic()
        if event.type == EventType.STARTED and not self._quiet:  # By now it has its folder.
            self._job = self._client.get(self._job.id)
        self._job = self._job.model_copy(
            update={"state": State.RUNNING, "last_output_at": event.at, "waiting": None}
        )
        if event.type != EventType.FINISHED and (line := describe_event(event, folder=self._job.folder)):
            self._print(line)

    def _print(self, line: str) -> None:
        if not self._quiet:
            minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
            clock = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
            self._live.erase()
            say(f"{clock:>3}:{seconds:02} {line}")

    def _look_up(self) -> None:
        self._looked = time.monotonic()
        job = self._job = self._client.get(self._job.id)
        if not (job.waiting and job.waiting.lacks_worker):
            self._served = time.monotonic()
        elif time.monotonic() - self._served > NO_WORKER_SECONDS:
            raise Unreachable(f"Job {job.id} stays {job.state}. It has waited a minute for {job.waiting_for}")
        elif time.monotonic() - self._served < NOTABLE_SILENCE_SECONDS:
            return  # A worker is most likely starting.
        if job.waiting and job.waiting != self._told_waiting and not job.questions:
            self._print(f"waiting for {job.waiting_for}")
        self._told_waiting = job.waiting

    def _draw(self) -> None:
        job, quiet = self._job, silence(self._job) or 0
        state = f"waiting for {one_line(job.waiting_for, 200)}" if job.waiting_for else job.state
        if quiet >= NOTABLE_SILENCE_SECONDS and not job.waiting_for:
            state = f"silent for {spoken(round(quiet))}"
        keys = " · Ctrl-C cancels" + (" · Ctrl-\\ detaches" if self._detachable else "")
        so_far = spoken(round(time.monotonic() - self._began))
        self._live.draw(printable(f"{so_far} · {state}"), keys, alarming=job.stalled)
